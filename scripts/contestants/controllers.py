"""The races of `mpc_speed.py`, for Homeostat's MPC and for do-mpc on the equations from `to_casadi`.

    python controllers.py ours|do-mpc

For each problem's name on standard input it runs the closed loop on Homeostat's `Simulation`, and prints the cost,
the mean CPU time of a move and the worst violation of a limit as JSON.
"""

import json
import sys
import time
import warnings

import numpy as np

import homeostat_sim as sim

# The reactor of Klatt and Engell (1998), with the weights, limits and start of do-mpc's example `CSTR`.
REACTOR = {
    "model": {
        "time": "h",
        "ports": {"F": 5, "Q": 0},
        "states": {"Ca": 0.8, "Cb": 0.5, "TR": 134.14, "TK": 130},
        "signals": {"k1": "1.287e12 * exp(-9758.3 / (TR + 273.15))", "k3": "9.043e9 * exp(-8560 / (TR + 273.15))"},
        "rates": {
            "Ca": "F * (5.1 - Ca) - k1 * Ca - k3 * Ca ** 2",
            "Cb": "-F * Cb + k1 * (Ca - Cb)",
            "TR": "(k1 * (11 * Cb - 4.2 * Ca) + 41.85 * k3 * Ca ** 2 + 4032 * 0.215 * (TK - TR) / 10.01)"
            " / (0.9342 * 3.01) + F * (130 - TR)",
            "TK": "(Q + 4032 * 0.215 * (TR - TK)) / 10",
        },
    },
    "dt": 18,
    "steps": 50,
    "horizon": 20,
    "inputs": {"U.F": (5, 100), "U.Q": (-8500, 0)},
    "targets": {"U.Cb": 0.6},
    "move_cost": {"U.F": 0.1 / 100**2, "U.Q": 1e-3 / 2000**2},
    "limits": {"U.Ca": (0.1, 2), "U.Cb": (0.1, 2), "U.TR": (50, 140), "U.TK": (50, 140)},
}
# Johansson's four tanks (2000), in the setting with an inverse response.
TANKS = {
    "model": {
        "ports": {"v1": 3.15, "v2": 3.15},
        "states": {"h1": 12.6, "h2": 13, "h3": 4.8, "h4": 4.9},
        "signals": {f"q{i}": f"{a} * sqrt(1962 * h{i})" for i, a in enumerate((0.071, 0.057, 0.071, 0.057), 1)},
        "rates": {
            "h1": "(q3 - q1 + 0.43 * 3.14 * v1) / 28",
            "h2": "(q4 - q2 + 0.34 * 3.29 * v2) / 32",
            "h3": "(0.66 * 3.29 * v2 - q3) / 28",
            "h4": "(0.57 * 3.14 * v1 - q4) / 32",
        },
    },
    "dt": 10,
    "steps": 100,
    "horizon": 30,
    "inputs": {"U.v1": (0.5, 10), "U.v2": (0.5, 10)},
    "targets": {"U.h1": 15, "U.h2": 13},
    "move_cost": {"U.v1": 0.5, "U.v2": 0.5},
    "limits": {},
}


def train(reactors: int) -> dict:
    """Cooled reactors in series, with three states each. One input is the feed, and three cool a third each."""
    states, signals, rates = {}, {"c0": "1", "T0": "330"}, {}
    for i in range(1, reactors + 1):
        states |= {f"c{i}": 0.9**i, f"T{i}": 330, f"J{i}": 325}
        signals[f"r{i}"] = f"0.02 * exp(5000 * (1 / 330 - 1 / T{i})) * c{i}"
        rates[f"c{i}"] = f"F * (c{i - 1} - c{i}) - r{i}"
        rates[f"T{i}"] = f"F * (T{i - 1} - T{i}) + 60 * r{i} + 0.2 * (J{i} - T{i})"
        rates[f"J{i}"] = f"0.2 * (T{i} - J{i}) + 0.5 * (u{3 * (i - 1) // reactors} - J{i})"
    ports = {"F": 0.2, "u0": 323, "u1": 323, "u2": 323}
    return {
        "model": {"time": "min", "ports": ports, "states": states, "signals": signals, "rates": rates},
        "dt": 60,
        "steps": 60,
        "horizon": 60,
        "inputs": {"U.F": (0.1, 0.4)} | {f"U.u{i}": (300, 345) for i in range(3)},
        "targets": {f"U.T{reactors * i // 3}": 330 + 3 * i for i in (1, 2, 3)} | {f"U.c{reactors}": 0.3},
        "weights": {f"U.c{reactors}": 1000},
        "move_cost": {"U.F": 1000} | {f"U.u{i}": 0.05 for i in range(3)},
        "limits": {},
    }


PROBLEMS = {"do-mpc's CSTR": REACTOR, "Four tanks": TANKS, "30 states, 60 steps": train(10)}


def scenario_of(problem):
    timing = {"duration": problem["dt"] * problem["steps"], "dt": problem["dt"], "init": "none"}
    return timing | {"models": {"m": problem["model"]}, "units": [{"id": "U", "template": "m"}]}


def tracking(problem, value):
    weights = problem.get("weights", {})
    return sum(weights.get(name, 1) * (value(name) - target) ** 2 for name, target in problem["targets"].items())


def ours(problem, states):
    weights = problem.get("weights", {})
    terms = [f"{weights.get(name, 1)} * ({name} - {target}) ** 2" for name, target in problem["targets"].items()]
    terms += [f"100 * max({name} - {high}, {low} - {name}, 0) ** 2" for name, (low, high) in problem["limits"].items()]
    mpc = sim.MPC(
        scenario_of(problem),
        inputs=problem["inputs"],
        cost=" + ".join(terms),
        horizon=problem["horizon"] * problem["dt"],
        readings=states,
        move_cost=problem["move_cost"],
    )
    return lambda values: mpc.step(dict(zip(states, values, strict=True)))


def do_mpc(problem, states):
    """Nominal, without the example's tree of scenarios, which would make it nine times as large."""
    import casadi
    import do_mpc

    from homeostat_sim.casadi import to_casadi

    dae, model = to_casadi(scenario_of(problem), inputs=list(problem["inputs"])), do_mpc.model.Model("continuous")
    x, u = (
        {name: model.set_variable(kind, name) for name in names}
        for kind, names in (("_x", dae.states), ("_u", dae.inputs))
    )
    rates = casadi.Function("f", [dae["x"], dae["u"]], [dae["ode"]])(
        casadi.vertcat(*x.values()), casadi.vertcat(*u.values())
    )
    for i, name in enumerate(dae.states):
        model.set_rhs(name, rates[i])
    model.setup()
    mpc = do_mpc.controller.MPC(model)
    mpc.set_param(n_horizon=problem["horizon"], t_step=problem["dt"], collocation_deg=2, collocation_ni=1)
    mpc.settings.supress_ipopt_output()
    cost = tracking(problem, lambda name: model.x[name])
    mpc.set_objective(mterm=cost, lterm=cost)
    for name, first in zip(dae.states, dae.x0, strict=True):
        mpc.scaling["_x", name] = 100 if first > 100 else 1
    for name, (low, high) in problem["inputs"].items():
        mpc.scaling["_u", name] = size = max(abs(low), abs(high))
        mpc.bounds["lower", "_u", name], mpc.bounds["upper", "_u", name] = low, high
        mpc.set_rterm(**{name: problem["move_cost"][name] * size**2})  # it weighs the scaled inputs
    for name, (low, high) in problem["limits"].items():
        mpc.bounds["lower", "_x", name] = low
        if name == "U.TR":
            mpc.set_nl_cons(name, model.x[name], ub=high, soft_constraint=True, penalty_term_cons=100)
        else:
            mpc.bounds["upper", "_x", name] = high
    mpc.setup()
    mpc.x0, mpc.u0 = dae.x0, dae.u0
    mpc.set_initial_guess()
    return lambda values: dict(zip(dae.inputs, mpc.make_step(np.array(values)).ravel().tolist(), strict=True))


def closed_loop(problem, controller):
    states = [f"U.{name}" for name in problem["model"]["states"]]
    move, plant = controller(problem, states), sim.Simulation(scenario_of(problem), inputs=list(problem["inputs"]))
    last, cost, spent, beyond = {name: plant[name] for name in problem["inputs"]}, 0.0, [], 0.0
    for _ in range(problem["steps"]):
        values, began = [plant[name] for name in states], time.process_time()
        moves = move(values)
        spent.append(time.process_time() - began)
        cost += tracking(problem, plant.__getitem__)
        cost += sum(weight * (moves[name] - last[name]) ** 2 for name, weight in problem["move_cost"].items())
        beyond = max([beyond, *(max(plant[n] - high, low - plant[n]) for n, (low, high) in problem["limits"].items())])
        plant.step(problem["dt"], last := moves)
    return cost, float(np.mean(spent)), beyond


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        print(
            "=",
            json.dumps(closed_loop(PROBLEMS[line.strip()], {"ours": ours, "do-mpc": do_mpc}[sys.argv[1]])),
            flush=True,
        )
