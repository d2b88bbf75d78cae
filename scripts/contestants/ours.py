"""Homeostat's side of study_speed.py, and the loop that one would write with NumPy alone."""

from importlib.resources import files

import numpy as np
import yaml
from common import COOLANT, GAINS, INTEGRAL_TIMES, serve, workloads
from our_plants import JOBS, ONE_THREAD

import homeostat_sim as sim
from homeostat_sim.gym import PlantEnv, PlantVectorEnv

TASK = {"actions": {"R1.Tc": (295, 302)}, "observations": ["R1.CA", "R1.T"], "reward": "-(R1.CA - 0.85)**2"}
PI_LOOP = {
    "duration": 60,
    "dt": 0.01,
    "init": "none",
    "custom": [
        {"id": "C", "op": "pid", "lo": -1e9, "hi": 1e9, "inputs": {"pv": "G", "sp": 1}},
        {"id": "G", "op": "fopdt", "tau": 4, "theta": 1, "inputs": {"u": "C"}},
    ],
}


def example(name):
    return yaml.safe_load((files("homeostat_sim") / "examples" / f"{name}.yaml").read_text())


def reactor():
    scenario = example("exothermic_cstr") | {"dt": 6, "expect": []}
    scenario["models"]["stirred_tank"]["states"] = {"CA": {"initial": 0.8, "min": 0}, "T": {"initial": 330}}
    return scenario


def stepping():
    simulation, inputs = sim.Simulation(reactor(), inputs=["R1.Tc"]), COOLANT.tolist()

    def run():
        simulation.reset()
        for coolant in inputs:
            simulation.step(6, {"R1.Tc": coolant})
            state = simulation["R1.CA"], simulation["R1.T"]
        return len(inputs), state[1]

    return run


def environment(count=None):
    env = PlantVectorEnv(reactor(), num_envs=count, **TASK) if count else PlantEnv(reactor(), **TASK)
    actions = [np.full(env.action_space.shape, coolant) for coolant in COOLANT]

    def run():
        env.reset()
        for action in actions:
            observation = env.step(action)[0]
        return len(actions) * (count or 1), observation.flat[-1]

    return run


def tunings():
    grid = {"C.Kc": GAINS, "C.Ti": INTEGRAL_TIMES}
    return lambda: (1, sim.sweep(PI_LOOP, grid, measures=["C.iae"], options=ONE_THREAD)["C.iae"].min())


def numpy_tunings():
    gain, integral_time = (axis.ravel() for axis in np.meshgrid(GAINS, INTEGRAL_TIMES))
    reset, closed = gain * 0.01 / integral_time, -np.expm1(-0.01 / 4)

    def run():
        (y, integral, total), past = np.zeros((3, len(gain))), np.zeros((100, len(gain)))
        for step in range(6000):
            error = 1 - y
            total += np.abs(error)
            y += closed * (past[step % 100] - y)
            past[step % 100] = gain * error + integral
            integral += reset * error
        return 1, total.min() * 0.01

    return run


def robertson():
    rates = {"a": "-0.04 * a + 1e4 * b * c", "b": "0.04 * a - 1e4 * b * c - 3e7 * b**2", "c": "3e7 * b**2"}
    models = {"m": {"states": {"a": {"initial": 1}, "b": {"initial": 0}, "c": {"initial": 0}}, "rates": rates}}
    plant = sim.load({"duration": 4001, "init": "none", "models": models, "units": [{"id": "R", "template": "m"}]})
    return lambda: (1, sim.simulate(plant, options=ONE_THREAD)["R.a"][-1])


def eastman():
    plant = sim.load(example("tennessee_eastman"))
    return lambda: (1, sim.simulate(plant, options=ONE_THREAD)["TT-9"].mean())


if __name__ == "__main__":
    serve(
        stepping=stepping,
        environment=environment,
        environments=lambda: environment(256),
        tunings=tunings,
        numpy_tunings=numpy_tunings,
        robertson=robertson,
        eastman=eastman,
        **JOBS,
        **workloads(lambda path: sim.simulate(path, options=ONE_THREAD)),
    )
