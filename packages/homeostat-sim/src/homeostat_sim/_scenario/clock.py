"""Time as a whole number of steps."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._scenario.scalars import format_duration

# Holding an output for a step costs dt/2 of delay. At crossover·dt = 0.7 that is 20 degrees of phase margin.
COARSE_CONTROL = 0.7
_ROUND_STEPS = (3600, 1800, 600, 300, 120, 60, 30, 20, 10, 5, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01)


def step_for_crossover(crossover: float, step: float, multiple_of: float | None = None) -> float:
    """Advice: a round step that is fine enough for a loop.

    Unless it has to be a multiple of something, it divides `step`, and so the duration and the time between rows.
    """
    fine = COARSE_CONTROL / 2 / crossover
    fitting = (s for s in _ROUND_STEPS if s <= fine and whole(s / multiple_of if multiple_of else step / s))
    return next(fitting, step / 10 ** math.ceil(math.log10(step / fine)))


def whole(ratio: float) -> int | None:
    """The integer that `ratio` is but for rounding error, as 0.07 / 0.01 is 7."""
    nearest = round(ratio)
    return nearest if abs(ratio - nearest) <= 1e-9 + 1e-14 * abs(ratio) else None


def steps_up(seconds: float, dt: float) -> int:
    """The first step at or after a time."""
    exact = whole(seconds / dt)
    return math.ceil(seconds / dt) if exact is None else exact


@dataclass(frozen=True)
class Clock:
    dt: float
    steps: int  # 0 while the rest of a scenario with a bad duration is checked
    every: int
    burn_in: int

    @property
    def rows(self) -> int:
        return self.rows_before(self.steps)

    def rows_before(self, step: int) -> int:
        return max(0, -(-step // self.every))

    def step(self, seconds: float) -> int:
        return steps_up(seconds, self.dt)

    def seconds(self, step: int) -> float:
        numerator, denominator = self._dt_ratio
        return int(step) * numerator / denominator

    def on_grid(self, seconds: float) -> float:
        return self.seconds(self.step(seconds))

    def finer_step(self, *times: float) -> str:
        """Advice: the longest step that divides this one and has these times on its grid."""
        spans = [self._dt, *(Fraction(repr(time)).limit_denominator(10**6) for time in times)]
        scale = math.lcm(*(span.denominator for span in spans))
        step = max(math.gcd(*(int(span * scale) for span in spans)) / scale, 1e-6)
        return f"Use dt: {format_duration(step)}."

    def times(self, first: int, count: int, stride: int) -> NDArray[np.float64]:
        """The times of steps first·stride, (first + 1)·stride, ..., each the nearest float to the true value."""
        interval = stride * self._dt
        return np.arange(first, first + count, dtype=float) * float(interval.numerator) / float(interval.denominator)

    def times_of(self, steps: NDArray[np.int64]) -> NDArray[np.float64]:
        return steps * float(self._dt.numerator) / float(self._dt.denominator)

    @cached_property
    def _dt(self) -> Fraction:
        return Fraction(repr(self.dt))

    @cached_property
    def _dt_ratio(self) -> tuple[int, int]:
        """As plain integers, which are faster to read when a chattering alarm logs thousands of events."""
        return self._dt.as_integer_ratio()
