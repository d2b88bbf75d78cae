"""A state-space model in continuous time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from homeostat_sim._engine.slopes import LinearEquations, Slopes, eliminated, linear_equations, name_of
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._linear.point import OperatingPoint, operating_point
from homeostat_sim._plant.load import Scenario
from homeostat_sim._plant.plant import Plant
from homeostat_sim._problems import Problem, ScenarioError, quote, suggest, wrong_argument
from homeostat_sim._program.trace import State, Unknown, wire
from homeostat_sim._program.values import Value
from homeostat_sim._run.tables import require
from homeostat_sim._studies.simulation import Snapshot

if TYPE_CHECKING:
    import control

_HIGHEST_PADE = 10


@dataclass(frozen=True, eq=False)
class LinearModel:
    """dx/dt = rates + a·x + b·u and y = c·x + d·u, in seconds, where x, u and y are deviations from `point`.

    `point` has the value of each state, input and output by name, and `rates` is zero if that is a steady state.
    `dead_times` has the seconds that Padé approximations stand for, by block.
    """

    a: Floats = field(repr=False)
    b: Floats = field(repr=False)
    c: Floats = field(repr=False)
    d: Floats = field(repr=False)
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    point: Mapping[str, float] = field(repr=False)
    rates: Floats = field(repr=False)
    dead_times: Mapping[str, float]
    warnings: tuple[Problem, ...]

    def to_control(self) -> "control.StateSpace":
        """python-control allows no dot in a name, so each becomes an underscore."""
        names = {
            kind: _numbered([name.replace(".", "_") for name in getattr(self, kind)])
            for kind in ("states", "inputs", "outputs")
        }
        return require("control", "control").ss(self.a, self.b, self.c, self.d, **names, remove_useless_states=False)


def linearize(
    scenario: "Scenario | Plant",
    *,
    inputs: Sequence[str],
    outputs: Sequence[str],
    at: Snapshot | None = None,
    pade: int = 3,
) -> LinearModel:
    """The plant near its start, or near a snapshot of a `Simulation` of it. Its loops stay closed.

    An input is an address that events take, or any other signal, which is then cut off from what drives it:
    `TIC-1.out` opens that loop. Each dead time becomes a Padé approximation of order `pade`. Noise, rounding and
    friction are left out. Raises ScenarioError, or RunError if the plant cannot start or has no slope there.
    """
    for what, names in (("inputs", inputs), ("outputs", outputs)):
        if isinstance(names, str) or not isinstance(names, Sequence) or not all(isinstance(n, str) for n in names):
            raise wrong_argument(what, "a list of names", names)
    if not isinstance(pade, int) or not 0 <= pade <= _HIGHEST_PADE:
        raise ValueError(f"pade must be a whole number from 0 to {_HIGHEST_PADE}, not {quote(pade)}")
    point = operating_point(scenario, at)
    if problems := list(_wrong_names(point.plant, inputs, outputs)):
        raise ScenarioError(problems)
    given, read = {name: _input(point, name) for name in inputs}, {name: wire(name) for name in outputs}
    slopes = Slopes(point, given.values(), continuous=True)
    equations = linear_equations(slopes, read, keep=point.trace.continuous)

    states, delays = ([equations.variables[i] for i in part] for part in (equations.places(State), equations.delays))
    seconds = [slopes.delay(delay) for delay in delays]
    dead_times = dict(zip(_numbered([*map(name_of, delays)]), seconds, strict=True))
    weights, added = _with_pade(equations, seconds, pade), [f"{d}:pade{k}" for d in dead_times for k in range(pade)]
    n, values = len(states) + len(added), {name_of(state): state for state in states} | given | read
    return LinearModel(
        a=weights[:n, :n],
        b=weights[:n, n:],
        c=weights[n:, :n],
        d=weights[n:, n:],
        states=(*map(name_of, states), *added),
        inputs=tuple(inputs),
        outputs=tuple(outputs),
        point=dict.fromkeys(added, 0.0) | {name: point(value) for name, value in values.items()},
        rates=np.array([point(slopes.equation(state)) for state in states] + [0.0] * len(added)),
        dead_times=dead_times,
        warnings=tuple(
            _no_effect(name) for name, column in zip(inputs, weights.T[n:], strict=True) if not column.any()
        ),
    )


def _wrong_names(plant: Plant, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Problem]:
    known_inputs = dict.fromkeys([*plant.initial, *plant.signals])
    for what, names, known in (("inputs", inputs, known_inputs), ("outputs", outputs, plant.signals)):
        for i, name in enumerate(names):
            if name not in known:
                reason = f"there is no {'signal' if known is plant.signals else 'address or signal'} {quote(name)}"
                yield Problem("unknown_signal", f"{what}[{i}]", None, reason, suggest(name, known))
            elif name in names[:i]:
                yield Problem("duplicate_key", f"{what}[{i}]", None, f"{name} is named twice", "Keep one.")


def _input(point: OperatingPoint, name: str) -> Value:
    is_knob = name in point.plant.initial and point.trace.knobs[name].kind != "state"
    return Value("knob", (), name) if is_knob else wire(name)


def _no_effect(name: str) -> Problem:
    fix = "Look for a limit, a mode or a missing wire in its way. To open a loop, take its `.out` as the input."
    return Problem("no_effect", "inputs", None, f"at this point, {name} acts on no state or output", fix)


def _numbered(names: Sequence[str]) -> list[str]:
    """The second of a name gets :2."""
    return [f"{name}:{names[:i].count(name) + 1}" if name in names[:i] else name for i, name in enumerate(names)]


def _with_pade(equations: LinearEquations, seconds: Sequence[float], order: int) -> Floats:
    """[[a, b], [c, d]], with the approximations' states after the plant's."""
    size, added = len(equations.variables), order * len(seconds)
    weights = np.insert(np.insert(equations.weights, [size] * added, 0, axis=0), [size] * added, 0, axis=1)
    a, c, d = _pade(order)
    for k, (row, delay) in enumerate(zip(equations.delays, seconds, strict=True)):
        own = slice(size + k * order, size + (k + 1) * order)
        weights[own, own] = a / delay
        weights[own][:1] += weights[row] * order / delay
        weights[row] *= d
        weights[row, own] += c
        weights[row, row] -= 1
    return eliminated(weights, [*equations.places(Unknown), *equations.delays])


def _pade(order: int) -> tuple[Floats, Floats, float]:
    """a, c and d for a dead time of 1, where b is `order` times the first unit vector. That scale keeps them small."""
    powers = np.arange(order, -1, -1)
    denominator = np.array([math.comb(order, k) * math.factorial(2 * order - k) * float(order) ** k for k in powers])
    denominator /= denominator[0]
    numerator, a = denominator * (-1.0) ** powers, np.eye(order, k=-1)
    a[:1] = -denominator[1:]
    return a * order, numerator[1:] - numerator[0] * denominator[1:], float(numerator[0])
