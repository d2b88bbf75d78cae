"""CasADi's side of the races on the scenarios in plants/, written as its users would write them for speed."""

import ast
import re

import casadi
import numpy as np
from common import FEEDS, TOLERANCES, grid, plant

FUNCTIONS = {"exp": casadi.exp, "min": casadi.fmin, "max": casadi.fmax, "choose": casadi.if_else}


class _Choices(ast.NodeTransformer):
    def visit_IfExp(self, node):
        parts = [self.visit(part) for part in (node.test, node.body, node.orelse)]
        return ast.Call(ast.Name("choose", ast.Load()), parts, [])


def _elements(key):
    """A key such as `x`, `x[3]` or `x[i in 2..5]`, as pairs of a name and an index."""
    name, first, last = re.fullmatch(r"(\w+)(?:\[(?:i in )?(\d+)(?:\.\.(\d+))?\])?", key).groups()
    return [(name, i) for i in range(int(first), int(last or first) + 1)] if first else [(name, None)]


def equations(name, free=()):
    """A scenario's one model, in seconds: its DAE with the `free` ports as `p`, its first values, and its names."""
    (model,) = plant(name)["models"].values()
    given = model.get("parameters", {}) | model.get("ports", {}) | {port: casadi.SX.sym(port) for port in free}
    names = FUNCTIONS | {key: dict(enumerate(x, 1)) if isinstance(x, list) else x for key, x in given.items()}

    def value(text, i):
        return eval(ast.unparse(_Choices().visit(ast.parse(str(text), mode="eval"))), names | {"i": i})

    def define(name, i, symbol):
        names[name] = symbol if i is None else names.get(name, {}) | {i: symbol}

    states, first = {}, []
    for key, state in model["states"].items():
        for name, i in _elements(key):
            first.append(value(state["initial"] if isinstance(state, dict) else state, i))
            states[name, i] = casadi.SX.sym(name)
            define(name, i, states[name, i])
    for key, text in model.get("signals", {}).items():
        for name, i in _elements(key):
            define(name, i, value(text, i))
    rates = {(name, i): value(text, i) for key, text in model["rates"].items() for name, i in _elements(key)}
    ode = casadi.vertcat(*map(rates.get, states)) / {"s": 1, "h": 3600}[model.get("time", "s")]
    return {"x": casadi.vertcat(*states.values()), "p": casadi.vertcat(*map(names.get, free)), "ode": ode}, first, names


def steady_states(name, signal, side):
    """Newton's method from the last point. It does not test stability."""
    axes = FEEDS[name]
    problem, first, names = equations(name, axes)
    solve = casadi.rootfinder(
        "solve", "newton", {"x": problem["x"], "p": problem["p"], "g": problem["ode"]}, {"abstol": 1e-14}
    )
    read = casadi.Function("read", [problem["x"], problem["p"]], [names[signal]])
    points = [[a, b] for a in grid(name, side)[0].tolist() for b in grid(name, side)[1].tolist()]
    start = casadi.integrator("start", "cvodes", problem, 0, 1e7)(x0=first, p=points[0])["xf"]

    def run():
        x, found = start, []
        for point in points:
            found.append(x := solve(x, point))
        return 1, np.mean(read(casadi.horzcat(*found), np.transpose(points)).full())

    return run


def bsm1():
    """By running it for 200 days, since Newton's method fails on the settler's corners."""
    problem, first, names = equations("bsm1")
    solve = casadi.integrator("solve", "cvodes", problem, 0, 200 * 86400, TOLERANCES | {"max_num_steps": 10**6})
    read = casadi.Function("read", [problem["x"]], [names["SNH"][5]])
    return lambda: (1, read(solve(x0=first)["xf"]))


def trajectory(name, state, rows):
    problem, first, _ = equations(name)
    solve = casadi.integrator(
        "solve", "cvodes", problem, 0, np.linspace(0, 1000 * plant(name)["dt"], rows + 1), TOLERANCES
    )
    return lambda: (1, solve(x0=first)["xf"].full()[state, -1])


def _integrate(x, ode, first, state):
    solve = casadi.integrator("solve", "cvodes", {"x": x, "ode": ode}, 0, np.arange(200) * 0.05, TOLERANCES)
    return 1, solve(x0=first)["xf"].full()[state, -1]


def tubular_reactor(n=1000):
    x = casadi.SX.sym("x", 2 * n)
    c, t = x[:n], x[n:]

    def transport(y, inlet):
        gradient = y[1:] - y[:-1]
        return n * (casadi.vertcat(inlet, y[:-1]) - y) + n * n / 50 * casadi.diff(casadi.vertcat(0, gradient, 0))

    rate = 0.2 * c * casadi.exp(t / (1 + t / 20))
    ode = casadi.vertcat(transport(c, 1) - rate, transport(t, 0) + 3 * rate - 2 * t)
    return _integrate(x, ode, np.repeat([1, 0], n), n - 1)


def brusselator(n):
    x = casadi.SX.sym("x", 2 * n)
    u, v = x[:n], x[n:]

    def diffusion(y, end):
        return (n + 1) ** 2 / 50 * casadi.diff(casadi.vertcat(end, y, end), 2)

    ode = casadi.vertcat(1 + u**2 * v - 4 * u + diffusion(u, 1), 3 * u - u**2 * v + diffusion(v, 3))
    return _integrate(x, ode, np.r_[1 + np.sin(2 * np.pi * np.arange(1, n + 1) / (n + 1)), np.full(n, 3)], n // 2 - 1)


JOBS = {
    "williams_otto": lambda: steady_states("williams_otto", "profit", 30),
    "bsm1": bsm1,
    "pollution": lambda: trajectory("pollution", 0, 1000),
    "cold_tubular_reactor": lambda: tubular_reactor,
    "fermenter": lambda: steady_states("fermenter", "P", 30),
    "fermenter_10": lambda: steady_states("fermenter", "P", 95),
    "hires": lambda: trajectory("hires", 0, 1000),
    "hires_10": lambda: trajectory("hires", 0, 10000),
    "cold_brusselator": lambda: lambda: brusselator(100),
    "cold_brusselator_10": lambda: lambda: brusselator(1000),
}
