"""A traced plant: the graph of values behind each signal, and the memory that it refers to."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._problems import Invalid
from homeostat_sim._program.values import Real, Value, lift

STEP = Value("step")
SETTLING = Value("settling")


@dataclass(frozen=True)
class Knob:
    """A number that events can change."""

    address: str
    value: float
    kind: Literal["number", "duration", "mode", "switch"] = "number"
    low: float = -math.inf
    high: float = math.inf
    combine: Literal["set", "sum", "product"] = "set"
    idle: float | None = None  # left at this value for the whole run, it is compiled away
    while_unset: str | None = None  # the signal that a change starts from while the value is NaN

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


@dataclass(eq=False)
class Ring:
    """A circular buffer. Reads see it as it was before this step's one write."""

    length: int
    fill: Value
    lag: float | str  # for the causal graph: seconds, or the signal that holds them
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


@dataclass
class Trace:
    signals: dict[str, Value] = field(default_factory=dict)
    knobs: dict[str, Knob] = field(default_factory=dict)
    must_be_finite: set[str] = field(default_factory=set)
    failures: dict[str, Invalid] = field(default_factory=dict)  # signals that stop the run when they hold
    bookkeeping: list[str] = field(default_factory=list)  # hidden signals kept for labels, such as transit times
    interrupts: list[Value] = field(default_factory=list)  # the kernel returns after a step where one holds
    horizon: int = 1  # the longest time, in steps, for which a change can stay out of sight


def wire(signal: str) -> Value:
    return Value("wire", (), signal)
