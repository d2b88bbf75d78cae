"""Blocks without inputs: constants, noise and test signals.

A source is held for a step. If it swings within one, a single sample of it would be a false input (aliasing), so it
gives its mean over the step instead.
"""

import math
from contextlib import suppress
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from homeostat_sim._blocks.block import OPERATORS, SOURCES, Block, register
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._problems import Invalid, closest, quote
from homeostat_sim._program.values import Value, at_least, at_most, exp, sin, sqrt, tanh, where
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Duration, Number, Text, listed


@register("schedule", OPERATORS)
@register("constant", OPERATORS, SOURCES)
class Constant(Block):
    """A value that only events change. They may target the signal by its own name."""

    value: Number = key(0.0, "The value.")

    def step(self, t: Scope) -> Value:
        return t.param("value")


@register("clock", OPERATORS)
class Elapsed(Block):
    """Seconds since the start of the run."""

    def step(self, t: Scope) -> Value:
        return t.time


@register("ou", OPERATORS, SOURCES)
class OrnsteinUhlenbeck(Block):
    """A random wander around a mean, with correlation exp(−lag/tau). Exact at any step, and stationary from t = 0.

    With tau under half of dt, it gives its mean over each step.
    """

    wanders = True

    mean: Number = key(0.0, "The long-run mean.")
    std: Number = key(..., "The standard deviation.", ge=0)
    tau: Duration = key(..., "The correlation time.", gt=0)

    def step(self, t: Scope) -> Value:
        last, begun = t.state("last"), t.state("begun")
        keep, kick = exp(-t.h / t.param("tau")), t.noise()
        if t.outruns(2 * self.tau):
            # Given both ends of the step, the mean between them is normal too (Gillespie 1996).
            start, steps = where(begun, last, t.noise(":first")), t.h / t.param("tau")
            last.next, ends = keep * start + sqrt(1 - keep * keep) * kick, tanh(steps / 2) / steps
            wander = ends * (start + last.next) + sqrt(at_least(2 - 4 * ends, 0) / steps) * t.noise(":mean")
        else:
            last.next = wander = where(begun, keep * last + sqrt(1 - keep * keep) * kick, kick)
        begun.next = ~t.settling
        return t.param("mean") + where(t.settling, 0, t.param("std")) * wander


@register("ar", OPERATORS, SOURCES)
class Autoregression(Block):
    """x[n] = coef[0]·x[n−1] + coef[1]·x[n−2] + ... + noise, around a mean. Stationary from t = 0."""

    wanders = True

    coef: Annotated[list[Number], BeforeValidator(listed)] = key(
        ..., "The coefficient per step, or a list of them.", min_length=1, max_length=20
    )
    mean: Number = key(0.0, "The long-run mean.")
    std: Number = key(..., "The stationary standard deviation.", ge=0)

    @model_validator(mode="after")
    def _stationary(self) -> Self:
        self.reflections()
        return self

    def reflections(self) -> list[float]:
        """The partial autocorrelations, by running the Levinson recursion backwards."""
        coef, found = list(self.coef), []
        while coef:
            k = coef.pop()
            if not abs(k) < 1:
                fix = "Keep a single coefficient between -1 and 1, and the roots of several inside the unit circle."
                raise Invalid("out_of_range", "these coefficients have no stationary law", fix, "coef")
            coef = [(a + k * b) / (1 - k * k) for a, b in zip(coef, reversed(coef), strict=True)]
            found.append(k)
        return found[::-1]

    def step(self, t: Scope) -> Value:
        # A lattice filter that gains one stage per step is stationary from its first sample.
        age = t.state("age")
        stages = [where(age > m, t.given(k), 0) for m, k in enumerate(self.reflections())]
        age.next = where(t.settling, 0, at_most(age + 1, len(stages)))
        backward = [t.state(f"backward{m}") for m in range(len(stages))]
        forward = t.noise() * sqrt(math.prod(1 - k * k for k in stages))
        for m in reversed(range(len(stages))):
            forward = forward + stages[m] * backward[m]
            if m + 1 < len(stages):
                backward[m + 1].next = backward[m] - stages[m] * forward
        backward[0].next = forward
        return t.param("mean") + where(t.settling, 0, t.param("std")) * forward


@register("sine", OPERATORS, SOURCES)
class Sine(Block):
    """mean + amplitude·sin(2π·t/period). With a period of two steps or less, it gives its mean over each step."""

    mean: Number = key(0.0, "The middle value.")
    amplitude: Number = key(..., "The distance from the middle to a peak.")
    period: Duration = key(..., "The length of one cycle.", gt=0)

    def step(self, t: Scope) -> Value:
        angle = t.time * t.given(math.tau / self.period)
        if self.period > 2 * t.dt or t.stride > 1:
            return t.param("mean") + t.param("amplitude") * sin(angle)
        half = math.pi * t.dt / self.period
        wave = t.given(math.sin(half) / half) * sin(angle + t.given(half))
        return t.param("mean") + t.param("amplitude") * where(t.settling, 0, wave)


@register("prbs", OPERATORS, SOURCES)
class RandomBinary(Block):
    """Takes `low` or `high` by a fair coin, tossed anew after each `hold`.

    With a hold shorter than dt, it gives a mean over each step, with the variance of that many tosses.
    """

    is_test_signal: ClassVar[bool] = True
    low: Number = key(..., "One level.")
    high: Number = key(..., "The other level.")
    hold: Duration = key(..., "The time between tosses.", gt=0)

    def step(self, t: Scope) -> Value:
        if t.outruns(self.hold):
            low, high = t.param("low"), t.param("high")
            return (low + high) / 2 + (high - low) / 2 * _mean_of_many(t, self.hold)
        side, begun = t.state("side"), t.state("begun")
        side.next = where(t.ticks(self.hold) | ~begun, t.noise() > 0, side)
        begun.next = ~t.settling
        low, high = t.param("low"), t.param("high")
        return where(t.settling, (low + high) / 2, where(side.next, high, low))


def _mean_of_many(t: Scope, seconds_each: float) -> Value:
    """The mean over a step of independent values with mean 0 and variance 1, each of which lasts so long.

    Only its mean and variance are exact. It is one toss, scaled down, so that it never leaves the values' own range.
    """
    return where(t.settling, 0, where(t.noise() > 0, 1, -1) * t.given(math.sqrt(seconds_each / t.dt)))


class _RandomPieces(Block):
    shortest: Duration = key(..., "The least time that a piece takes.", gt=0)
    longest: Duration = key(..., "The most; times between the two are equally likely.", gt=0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.shortest > self.longest:
            raise Invalid("out_of_range", "`shortest` is above `longest`", "Swap them.", "shortest")
        return self

    def piece(self, t: Scope, pause: float = 0.0) -> tuple[Value, Value, Value]:
        """Whether a piece begins now, the time since one did, and its length. Each is followed by a `pause`."""
        passed, length = t.state("passed"), t.state("length")
        begins = ~t.settling & ((passed >= length + t.given(pause)) | (length <= 0))
        drawn = t.given(self.shortest) + t.given(self.longest - self.shortest) * t.noise(":length", "uniform")
        now, length.next = where(begins, 0, passed), where(begins, drawn, length)
        passed.next = where(t.settling, 0, now + t.h)
        return begins, now, where(t.settling, 1, length.next)


@register("random_curve", OPERATORS, SOURCES)
class RandomCurve(_RandomPieces):
    """A smooth wander. From the mean, each piece is an S-curve to a new level, drawn evenly within ± amplitude.

    With pieces shorter than dt, it gives a mean over each step, with the variance of that many levels.
    """

    mean: Number = key(0.0, "The middle value.")
    amplitude: Number = key(..., "The furthest that it goes from the mean.", ge=0)

    def step(self, t: Scope) -> Value:
        if t.outruns(self.longest):
            level = _mean_of_many(t, (self.shortest + self.longest) / 2) / math.sqrt(3)
            return t.param("mean") + t.param("amplitude") * level
        begins, now, length = self.piece(t)
        origin, goal, share = t.state("origin"), t.state("goal"), now / length
        origin.next, goal.next = where(begins, goal, origin), where(begins, 2 * t.noise(kind="uniform") - 1, goal)
        level = origin.next + (goal.next - origin.next) * share * share * (3 - 2 * share)
        return t.param("mean") + t.param("amplitude") * level


@register("random_sawtooth", OPERATORS, SOURCES)
class RandomSawtooth(_RandomPieces):
    """Each piece builds up from 0 to `peak` as the square of time, and then lets go along an S-curve.

    With whole teeth shorter than dt, it gives their mean.
    """

    peak: Number = key(1.0, "The value that each piece reaches.")
    fall: Duration = key(..., "The time that it takes to come back to 0.", gt=0)

    def step(self, t: Scope) -> Value:
        if t.outruns(self.longest + self.fall):
            rise = (self.shortest + self.longest) / 2
            return t.param("peak") * t.given((rise / 3 + self.fall / 2) / (rise + self.fall))
        _, now, length = self.piece(t, self.fall)
        risen, fall = now / length, (now - length) / t.given(self.fall)
        return t.param("peak") * where(risen < 1, risen * risen, 1 - fall * fall * (3 - 2 * fall))


def _time_zone(name: str) -> str:
    from zoneinfo import ZoneInfo, available_timezones

    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(name.strip()).key
    known = {zone.lower(): zone for zone in available_timezones()}
    if found := known.get(name.strip().lower()):
        return found
    near = next((zone for zone in sorted(known.values()) if zone.lower().endswith(f"/{name.lower()}")), None)
    # Windows has names of its own, such as "W. Europe Standard Time", whose nearest spelling is no neighbour.
    near = near or (None if name.lower().endswith(" time") else closest(name, known.values()))
    fix = f"Did you mean `{near}`?" if near else "Use a name such as Europe/Berlin, America/Chicago or UTC."
    raise Invalid("unknown_choice", f"there is no time zone {quote(name)}", fix)


@register("file", SOURCES)
class Replay(Block):
    """Replays one tag of a historian's export, averaged over a step where rows are closer than `dt`."""

    path: Text = key(..., "A CSV, Parquet or .xlsx file, relative to the scenario. From Python, also a DataFrame.")
    column: Text = key(..., "The tag's name, or its column's position, counting from 1.")
    sheet: Text | None = key(None, "The sheet of a workbook, where several have the tag.")
    time: Text | None = key(None, "The name or position of the time column, where it is not obvious.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = key(None, "Settles dates such as 01/02/2026.")
    decimal: Literal[".", ","] | None = key(None, "Settles numbers such as 1.234.")
    where: dict[Text, Annotated[list[Text], BeforeValidator(listed), Field(min_length=1)]] | None = key(
        None, "Only the rows with these values, as {column: value} or {column: [values]}."
    )
    missing: Annotated[list[Number], BeforeValidator(listed)] | None = key(
        None, "The numbers that stand for no value, such as -9999. With [], all are real."
    )
    sample_period: Duration | None = key(None, "The time between rows, for a file without times.", gt=0)
    time_zone: Annotated[Text, AfterValidator(_time_zone)] | None = key(
        None, "The zone of local times, such as Europe/Berlin, so that clock changes are undone."
    )
    interpolation: Literal["linear", "hold"] = key(
        "linear", "Straight lines between rows, or each value held until the next row."
    )

    def step(self, t: Scope) -> Value:
        return where(t.settling, t.input("first"), t.input("series"))
