"""Checks on the statistics of recorded signals."""

from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar, Literal

import numpy as np

from homeostat_eval._checks import names
from homeostat_eval._checks.case import CannotEvaluate, Case, Floats
from homeostat_eval._checks.check import Check, Lookup, Outcome, Reference, register
from homeostat_eval._checks.values import Bounds, Window, format_time, format_window
from homeostat_sim.reading import Flag, Invalid, Number, Text, key

# Measured from the first sample, a signal that stands still has its own value as mean and a deviation of exactly 0.
_STATISTICS: dict[str, Callable[[Floats], float]] = {
    "mean": lambda x: float(x[0] + np.mean(x - x[0])),
    "std": lambda x: float(np.std(x - x[0])),
    "min": lambda x: float(x.min()),
    "max": lambda x: float(x.max()),
    "count": len,
}


def _samples(case: Case, signal: str, window: tuple[float, float] | None) -> Floats:
    """Rows after a shutdown are empty. Skipping them would let a plant pass by tripping."""
    values, ended = case.values(signal, window), case.run.shutdown
    if ended and case.run.seconds[case.rows(window)][-1] > ended.time:
        reason = f"the plant shut down at {format_time(ended.time)}, so rows are missing {format_window(window)}"
        raise Invalid("shutdown", reason, "Give a window that ends by then.")
    return values


def _statistic(name: str, values: Floats, subject: str) -> float:
    present = values[~np.isnan(values)]
    if not len(present) and name != "count":
        raise CannotEvaluate(f"there is no sample of {subject}")
    return _STATISTICS[name](present)


class Condition(Bounds):
    """The rows in which a signal is within bounds."""

    signal: Text = key(..., "The signal that picks the rows.")


@register("stat")
class Stat(Bounds, Check):
    """A statistic of a signal is within bounds. Missing samples are skipped.

    Give at least one bound. `when` takes a signal and bounds, as in `{signal: TIC-101.cv, at_least: 40}`.
    """

    refers: ClassVar[Mapping[str, Lookup]] = dict.fromkeys(("signal", "minus", "per"), names.signal)

    signal: Text = key(..., "The signal, such as FT-101 or FIC-101.cv.")
    stat: Literal["mean", "std", "min", "max", "count"] = key(..., "mean, std (of the population), min, max or count.")
    window: Window | None = key(None, "The rows [from, to) that count; by default all.")
    minus: Text | None = key(None, "A signal to subtract, row by row.")
    per: Text | None = key(None, "A signal to divide by, row by row.")
    when: Condition | None = key(None, "Count only the rows in which another signal is within bounds.")

    def _references(self) -> Iterator[Reference]:
        yield from super()._references()
        if self.when:
            yield ("when", "signal"), names.signal, self.when.signal

    def evaluate(self, case: Case) -> Outcome:
        values, subject = _samples(case, self.signal, self.window), self.signal
        if self.minus:
            values, subject = values - _samples(case, self.minus, self.window), f"{subject} minus {self.minus}"
        if self.per:
            divisor = _samples(case, self.per, self.window)
            values, subject = values / np.where(divisor == 0, np.nan, divisor), f"{subject} per {self.per}"
        subject += f" {format_window(self.window)}"
        if self.when:
            values = values[self.when.admits(_samples(case, self.when.signal, self.window))]
            subject += f", while {self.when.signal} is {self.when.wanted()},"
        found = _statistic(self.stat, values, subject.rstrip(","))
        return bool(self.admits(found)), f"the {self.stat} of {subject} is {found:.6g}; wanted {self.wanted()}"


@register("shift")
class Shift(Bounds, Check):
    """A signal's mean in one window, less its mean in another, is within bounds."""

    refers: ClassVar[Mapping[str, Lookup]] = {"signal": names.signal}

    signal: Text = key(..., "The signal.")
    before: Window = key(..., "The first window, as [from, to).")
    after: Window = key(..., "The second window.")
    absolute: Flag = key(False, "Judge the size of the shift, whatever its sign.")

    def evaluate(self, case: Case) -> Outcome:
        before, after = (
            _statistic("mean", _samples(case, self.signal, window), f"{self.signal} {format_window(window)}")
            for window in (self.before, self.after)
        )
        means = f"{self.signal} averages {before:.6g} {format_window(self.before)}"
        means += f" and {after:.6g} {format_window(self.after)}"
        wanted = f"a size of {self.wanted()}" if self.absolute else self.wanted()
        holds = bool(self.admits(abs(after - before) if self.absolute else after - before))
        return holds, f"{means}, a shift of {after - before:+.4g}; wanted {wanted}"


@register("saturation")
class Saturation(Check):
    """A loop's output is at 0 or 100 % for at most a share of the samples."""

    refers: ClassVar[Mapping[str, Lookup]] = {"loop": names.loop}

    loop: Text | None = key(None, "The loop; by default each one.")
    at_most: Number = key(..., "The share of samples, from 0 to 1.", ge=0, le=1)
    window: Window | None = key(None, "The rows [from, to) that count; by default all.")

    def evaluate(self, case: Case) -> Outcome:
        loops = [names.loop(case.plant, self.loop)] if self.loop else list(case.plant.loops)
        if not loops:
            return False, "the plant has no loop"
        outputs = {loop: _samples(case, case.plant.loops[loop].output, self.window) for loop in loops}
        share, loop = max((float(np.mean((x <= 1e-6) | (x >= 100 - 1e-6))), loop) for loop, x in outputs.items())
        found = f"{loop}'s output is at a limit in {100 * share:.4g} % of the samples {format_window(self.window)}"
        return share <= self.at_most, f"{found}; wanted at most {100 * self.at_most:g} %"
