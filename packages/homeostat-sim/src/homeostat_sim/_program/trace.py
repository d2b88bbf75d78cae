"""A traced plant: the graph of values behind each signal, and the memory that it refers to."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._problems import Invalid
from homeostat_sim._program.values import Real, Value, lift

if TYPE_CHECKING:
    from homeostat_sim._program.routine import Call

# For fitting: no random noise, and sensors do not round. A Kalman filter keeps the "gaussian" noise.
Quiet = bool | Literal["gaussian"]
STEP = Value("step")
SETTLING = Value("settling")
STOPPED = Value("stopped")  # holds in a lane that has shut down


@dataclass(frozen=True)
class Knob:
    """A number that events can change. That of a `state` is NaN, unless it takes the place of the state's `initial`."""

    address: str
    value: float
    kind: Literal["number", "duration", "mode", "switch", "state"] = "number"
    low: float = -math.inf
    high: float = math.inf
    combine: Literal["set", "sum", "product"] = "set"
    idle: float | None = None  # left at this value for the whole run, it is compiled away
    while_unset: str | None = None  # the signal that a change starts from while the value is NaN
    acts_later: bool = True  # false for a parameter that only first values use

    def check(self, number: float) -> None:
        """Raises Invalid for a value that this knob cannot take."""
        if self.low <= number <= self.high and math.isfinite(number):
            return
        low = "above 0" if 0 < self.low < 1e-300 else f"at least {self.low:g}"
        wanted = " and ".join([low] * math.isfinite(self.low) + [f"at most {self.high:g}"] * math.isfinite(self.high))
        raise Invalid("out_of_range", f"{self.address} would be {number:g}", f"Keep it {wanted or 'finite'}.")


class State(Value):
    """A value kept between steps. Assign `next`."""

    __slots__ = ("dt", "initial", "name", "next", "settles")

    def __init__(self, name: str, initial: Real, dt: float, settles: bool) -> None:
        super().__init__("state")
        self.name, self.initial, self.dt, self.settles = name, lift(initial), dt, settles
        self.next: Value = self

    @property
    def hold(self) -> str:
        """For a state that may be a mere total: the address of the knob that keeps it still while settling."""
        return f"{self.name}:hold"


class Continuous(State):
    """A state of a differential equation. Assign `rate`, per second; the solver assigns `next`."""

    __slots__ = ("high", "is_guess", "limits", "low", "pinned", "rate", "signal", "span", "unit")

    def __init__(
        self, unit: str, name: str, initial: Real, limits: tuple[float, float], dt: float, span: Value
    ) -> None:
        """It moves on by `span` seconds in each step."""
        super().__init__(f"{unit}:x_{name}", initial, dt, settles=True)
        self.unit, self.signal, (self.low, self.high), self.span = unit, f"{unit}.{name}", limits, span
        self.limits = lift(self.low), lift(self.high)  # as `low` and `high`, but following a parameter that sets one
        self.rate = lift(0)
        self.pinned = lift(0)  # it stands still while this holds
        self.is_guess = True  # whether the user expects settling to move it


class Unknown(Value):
    """The value between `low` and `high` that makes `residual` zero. Assign those three."""

    __slots__ = ("high", "low", "name", "residual")

    def __init__(self, name: str) -> None:
        super().__init__("unknown")
        self.name = name
        self.residual = self.low = self.high = lift(0)


@dataclass(frozen=True)
class Jump:
    """At the moment that `when` becomes true, some states of one unit take new values, all worked out before any."""

    name: str
    when: Value
    sets: dict[Continuous, Value]


@dataclass(frozen=True)
class CoupledSystem:
    """States that are integrated together, in the order of the call's workspace."""

    call: "Call"
    states: tuple[Continuous, ...]
    root_calls: "dict[Call, int]"  # the searches inside its equations, each with its first slot in that workspace
    jumps: tuple[Jump, ...]
    inputs: tuple[Value, ...]


@dataclass(eq=False)
class Ring:
    """A circular buffer. Reads see it as it was before this step's one write."""

    length: int
    fill: Value
    lag: float | str  # for the causal graph: seconds, or the signal that holds them
    settles: bool = True  # false for times and counts, which go on changing in a steady plant
    position: Value = field(init=False)
    value: Value = field(init=False)

    def read(self, position: Real) -> Value:
        return Value("read", (lift(position),), self)

    def write(self, position: Real, value: Real) -> None:
        self.position, self.value = lift(position), lift(value)


@dataclass(frozen=True)
class Feed:
    """A number for each step that comes from outside the kernel: noise, or a recorded series."""

    name: str
    kind: Literal["normal", "uniform", "series"]
    series: Callable[[NDArray[np.float64]], NDArray[np.float64]] | None = None
    wanders: bool = False  # its block remembers each draw, so it is a disturbance and not the noise on a reading


@dataclass
class Trace:
    signals: dict[str, Value] = field(default_factory=dict)
    knobs: dict[str, Knob] = field(default_factory=dict)
    must_be_finite: set[str] = field(default_factory=set)
    bookkeeping: list[str] = field(default_factory=list)  # hidden signals kept for labels, such as transit times
    interrupts: list[Value] = field(default_factory=list)  # the kernel returns after a step where one holds
    quiet: Quiet = False
    horizon: int = 1  # the longest time, in steps, for which a change can stay out of sight

    continuous: list[Continuous] = field(default_factory=list)
    unknowns: list[Unknown] = field(default_factory=list)
    jumps: list[Jump] = field(default_factory=list)
    tolerance: float = 1e-7  # of the solver
    settles: bool = True  # whether the plant is settled before it runs
    instant: dict[str, None] = field(default_factory=dict)  # the signals that follow their causes within a step
    integrators: dict[State, Value] = field(default_factory=dict)  # the operator's states, each with its input
    # What a linear model takes in place of a block's arithmetic. See `Scope.linearised` and `Scope.in_continuous_time`.
    linear_forms: dict[Value, Value] = field(default_factory=dict)
    continuous_forms: dict[Value, Value] = field(default_factory=dict)
    totals: dict[Continuous, set[Continuous]] = field(default_factory=dict)  # see `hold_totals`; each with its causes
    # Filled in by `_solver`.
    systems: list[CoupledSystem] = field(default_factory=list)
    replacements: dict[Value, Value] = field(default_factory=dict)  # what to compute in a value's place


def wire(signal: str) -> Value:
    return Value("wire", (), signal)
