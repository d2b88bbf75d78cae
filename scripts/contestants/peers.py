"""The other side of study_speed.py. Each runs in an environment that has its own package alone."""

from importlib.util import find_spec

import numpy as np
from common import COOLANT, TOLERANCES, serve, workloads


def casadi_stepping():
    import casadi

    ca, t, coolant = (casadi.SX.sym(name) for name in ("ca", "t", "coolant"))
    reaction = 7.2e10 * casadi.exp(-8750 / t) * ca
    rates = casadi.vertcat(1 - ca - reaction, 350 - t + 50000 / 239 * reaction + 500 / 239 * (coolant - t))
    step = casadi.integrator(
        "step", "cvodes", {"x": casadi.vertcat(ca, t), "p": coolant, "ode": rates}, 0, 0.1, TOLERANCES
    )

    def run():
        state = casadi.DM([0.8, 330])
        for value in COOLANT.tolist():
            state = step(x0=state, p=value)["xf"]
        return len(COOLANT), state[1]

    return run


def casadi_robertson():
    import casadi

    x = casadi.SX.sym("x", 3)
    slow, fast = 0.04 * x[0] - 1e4 * x[1] * x[2], 3e7 * x[1] ** 2
    problem = {"x": x, "ode": casadi.vertcat(-slow, slow - fast, fast)}
    solve = casadi.integrator("solve", "cvodes", problem, 0, np.arange(4001.0), TOLERANCES)
    return lambda: (1, solve(x0=[1, 0, 0])["xf"].full()[0, -1])


def pcgym_environment():
    import pcgym

    count = len(COOLANT) + 1
    env = pcgym.make_env(
        {
            "model": "cstr",
            "N": count,
            "tsim": 0.1 * count,
            "SP": {"Ca": [0.85] * count},
            "x0": np.array([0.8, 330, 0.85]),
            "a_space": {"low": np.array([295]), "high": np.array([302])},
            "o_space": {"low": np.array([0.7, 300, 0.8]), "high": np.array([1, 350, 0.9])},
            "normalise_a": False,
            "normalise_o": False,
        }
    )

    def run():
        env.reset()
        for coolant in COOLANT:
            observation = env.step(np.array([coolant]))[0]
        return len(COOLANT), observation[1]

    return run


def tep_studio_eastman():
    from tep_studio import ClosedLoopSimulation

    def run():
        rows = ClosedLoopSimulation(horizon=48.0).run(record_every=100).results  # every three minutes
        return 1, np.mean([row.measurements[8] for row in rows])

    return run


def baseline(path):
    import homeostat

    homeostat.simulate(path)


if __name__ == "__main__":
    jobs = (casadi_stepping, casadi_robertson, pcgym_environment, tep_studio_eastman)
    on_plants = {}
    if find_spec("casadi"):
        import casadi_plants

        on_plants = casadi_plants.JOBS
    serve(**{job.__name__: job for job in jobs}, **workloads(baseline), **on_plants)
