"""The fits of `fit_speed.py`, each written once, for Homeostat and for SciPy on a model compiled by Numba.

    python fits.py ours|scipy PROBLEM RECORD

For each line on standard input it fits the problem, and prints as JSON its CPU time, the RMS error, and both of
those along the way. The first time includes importing and compiling.
"""

import itertools
import json
import sys
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Problem:
    """One input `u`, held over each row. `parameters` are (guess, low, high); `priors` are deviations around 0."""

    states: dict[str, str]
    rates: dict[str, str]
    outputs: list[str]
    parameters: dict[str, tuple[float, float, float]]
    dt: float
    rows: int
    truth: dict[str, float]
    noise: float
    levels: tuple[float, float]  # of the input
    signals: dict[str, str] = field(default_factory=dict)
    limits: tuple[float, float] | None = None
    priors: dict[str, float] = field(default_factory=dict)
    substeps: int = 1  # of the peer's RK4: the fewest that keep its error well below the noise


def tanks(count: int) -> Problem:
    """Schoukens and Noël's cascaded tanks. Past 8 parameters, the rates gain products of Chebyshev polynomials."""
    parameters = {f"k{i}": (0.05, 0.001, 0.5) for i in range(1, 5)}
    parameters |= {"k5": (0.5, 0, 2), "x10": (5, 0.5, 10), "x20": (5.2, 0.5, 10), "bias": (0, -3, 3)}
    signals = {"net": "k4 * u - k1 * sqrt(x1)", "a1": "x1 / 5 - 1", "b1": "x2 / 5 - 1", "c1": "u / 3.5 - 1"}
    powers = sorted(itertools.product(range(8), repeat=3), key=sum)[1:]
    terms: list[list[str]] = [[], []]
    for i in range(count - 8):
        factors = [f"{letter}{power}" for letter, power in zip("abc", powers[i // 2], strict=True) if power]
        for letter, power in ((name[0], int(name[1])) for name in factors if name not in signals):
            before = f"{letter}{power - 2}" if power > 2 else "1"
            signals[f"{letter}{power}"] = f"2 * {letter}1 * {letter}{power - 1} - {before}"
        terms[i % 2].append(" * ".join([f"w{i}", *factors]))
        parameters[f"w{i}"] = (0, -0.5, 0.5)
    for tank, own in enumerate(terms):
        for first in range(0, len(own), 20):
            signals[f"s{tank}_{first}"] = " + ".join(own[first : first + 20])
    more = ["".join(f" + {name}" for name in signals if name.startswith(f"s{tank}_")) for tank in (0, 1)]
    overflow = "(k5 * net if x1 >= 10 and net > 0 else 0)"
    return Problem(
        states={"x1": "x10", "x2": "x20"},
        signals=signals | {"y": "x2 + bias"},
        rates={"x1": f"net{more[0]}", "x2": f"k2 * sqrt(x1) - k3 * sqrt(x2) + {overflow}{more[1]}"},
        outputs=["y"],
        parameters=parameters,
        priors={name: 0.002 for name in parameters if name[0] == "w" and count > 21},
        limits=(0, 10),
        dt=4,
        rows=1024,
        truth={"k1": 0.04, "k2": 0.065, "k3": 0.07, "k4": 0.035, "k5": 0.7, "x10": 6, "x20": 5.8, "bias": -0.6},
        noise=0.035,
        levels=(0.5, 5.5),
    )


REACTOR = Problem(
    states={"c": "0.88", "T": "324"},
    signals={"r": "k * exp(E * (1 / 330 - 1 / T)) * c", "y": "50 * c"},
    rates={"c": "(1 - c) / 60 - r", "T": "(350 - T) / 60 + H * r + UA * (u - T)"},
    outputs=["y", "T"],
    parameters={"k": (0.002, 1e-4, 0.02), "E": (7000, 4000, 12000), "H": (150, 50, 300), "UA": (0.05, 0.01, 0.2)},
    truth={"k": 0.0036, "E": 8750, "H": 209, "UA": 0.035},
    dt=6,
    rows=600,
    noise=0.2,
    levels=(290, 301),
)
FERMENTER = Problem(
    states={"X": "X0", "S": "5", "P": "10"},
    signals={"mu": "top * S / (Ks + S + S * S / Ki) * (1 - P / 50)"},
    rates={"X": "(mu - u) * X", "S": "u * (20 - S) - mu * X / Y", "P": "(a * mu + b) * X - u * P"},
    outputs=["X", "S", "P"],
    parameters={"top": (0.6, 0.1, 2), "Ks": (2, 0.1, 10), "Ki": (40, 5, 200), "Y": (0.5, 0.1, 1)}
    | {"a": (1.5, 0, 5), "b": (0.1, 0, 1), "X0": (4, 1, 10)},
    truth={"top": 0.48, "Ks": 1.2, "Ki": 22, "Y": 0.4, "a": 2.2, "b": 0.2, "X0": 6},
    dt=0.2,
    rows=500,
    noise=0.1,
    levels=(0.1, 0.24),
    substeps=2,
)
ROD = Problem(
    states={f"T{i}": "20" for i in range(1, 13)},
    signals={"T0": "u", "T13": "20", "g13": "0.02"},
    rates={f"T{i}": f"g{i} * (T{i - 1} - T{i}) + g{i + 1} * (T{i + 1} - T{i}) - h * (T{i} - 20)" for i in range(1, 13)},
    outputs=["T2", "T4", "T6", "T8", "T10", "T12"],
    parameters={f"g{i}": (0.1, 0.02, 0.3) for i in range(1, 13)} | {"h": (0.002, 0, 0.01)},
    truth={f"g{i}": 0.12 + 0.06 * np.sin(i) for i in range(1, 13)} | {"h": 0.001},
    dt=2,
    rows=1000,
    noise=0.05,
    levels=(20, 100),
)
PROBLEMS = {f"tanks {count}": tanks(count) for count in (8, 21, 200)}
for _name, _problem in {"reactor": REACTOR, "fermenter": FERMENTER, "rod": ROD}.items():
    PROBLEMS |= {_name: _problem, f"{_name} x10": replace(_problem, rows=10 * _problem.rows)}


def scenario_of(problem: Problem, record: Path) -> dict:
    limits = dict(zip(("min", "max"), problem.limits or (), strict=False))
    model = {
        "parameters": {name: guess for name, (guess, _, _) in problem.parameters.items()},
        "ports": {"u": 0},
        "states": {name: {"initial": first, **limits} for name, first in problem.states.items()},
        "signals": problem.signals,
        "rates": problem.rates,
    }
    source = {"kind": "file", "path": str(record), "column": "u", "interpolation": "hold"}
    return {
        "duration": problem.rows * problem.dt,
        "dt": problem.dt,
        "init": "none",
        "models": {"m": model},
        "units": [{"id": "U", "template": "m"}],
        "exogenous": [{"target": "U.u", "source": source}],
    }


def ours(problem: Problem, record: Path):
    import homeostat_sim as sim

    def work(note):
        found = sim.fit(
            scenario_of(problem, record),
            record,
            match={f"U.{name}": name for name in problem.outputs},
            parameters={f"U.{name}": (low, high) for name, (_, low, high) in problem.parameters.items()},
            priors={f"U.{name}": (0, deviation) for name, deviation in problem.priors.items()},
            progress=lambda now: note(float(np.sqrt(np.mean(np.square([*now.rmse.values()]))))),
        )
        return float(np.sqrt(np.mean([each.rmse**2 for each in found.comparisons.values()])))

    return work


def numba_source(problem: Problem) -> str:
    """RK4 on scalars, as quick as such a model can be written."""
    states, names = list(problem.states), list(problem.parameters)
    clipped = "min(max({}, %r), %r)" % problem.limits if problem.limits else "{}"  # noqa: UP031
    lines = [f"def equations(p, u, {', '.join(states)}):"]
    lines += [f"    {name} = p[{i}]" for i, name in enumerate(names)]
    lines += [f"    {name} = {clipped.format(name)}" for name in states]
    lines += [f"    {name} = {text}" for name, text in problem.signals.items()]
    lines += [f"    return {', '.join([*problem.rates.values(), *problem.outputs])}"]
    lines += ["equations = njit(equations, inline='never')", "@njit", "def run(p, inputs):"]
    lines += [f"    out, dt = np.empty(({len(problem.outputs)}, len(inputs))), {problem.dt / problem.substeps}"]
    lines += [
        f"    {x} = {f'p[{names.index(first)}]' if first in names else float(first)}"
        for x, first in problem.states.items()
    ]
    lines += ["    for row in range(len(inputs)):", f"        for part in range({problem.substeps}):"]
    for stage, share in enumerate((0, 0.5, 0.5, 1)):
        at = (f"{x} + {share} * dt * r{stage - 1}[{i}]" if share else x for i, x in enumerate(states))
        lines += [f"            r{stage} = equations(p, inputs[row], {', '.join(at)})"]
    lines += [f"            if part == 0: out[{i}, row] = r0[{len(states) + i}]" for i in range(len(problem.outputs))]
    for i, x in enumerate(states):
        lines += [
            f"            {x} = " + clipped.format(f"{x} + dt / 6 * (r0[{i}] + 2 * (r1[{i}] + r2[{i}]) + r3[{i}])")
        ]
    return "\n".join([*lines, "    return out"])


def scipy(problem: Problem, record: Path):
    from numba import njit
    from scipy.optimize import least_squares

    scope = {"njit": njit, "np": np, "sqrt": np.sqrt, "exp": np.exp}
    exec(numba_source(problem), scope)
    _, inputs, *measured = np.loadtxt(record, delimiter=",", skiprows=1).T.copy()
    measured, (guess, low, high) = np.array(measured), np.array([*problem.parameters.values()], float).T
    held = [i for i, name in enumerate(problem.parameters) if name in problem.priors]
    # It is told the size of the noise, which `fit` has to find out.
    weights = problem.noise / np.array([*problem.priors.values()])

    def residuals(p):
        errors = (scope["run"](p, inputs) - measured).ravel()
        return np.concatenate([errors, p[held] * weights]) if held else errors

    def work(note):
        found = least_squares(residuals, guess, bounds=(low, high))
        return float(np.sqrt(np.mean(found.fun[: measured.size] ** 2)))

    return work


if __name__ == "__main__":
    began, work = time.process_time(), None
    for _ in sys.stdin:
        work = work or {"ours": ours, "scipy": scipy}[sys.argv[1]](PROBLEMS[sys.argv[2]], Path(sys.argv[3]))
        path = []
        error = work(lambda error: path.append([time.process_time() - began, error]))  # noqa: B023
        print(json.dumps([time.process_time() - began, error, path]), flush=True)
        began = time.process_time()
