"""Sampling, pure delay, and the instrument that is made of them."""

import math
from collections.abc import Mapping
from typing import ClassVar

from homeostat_sim._blocks.block import ONE_INPUT, OPERATORS, Block, Port, register
from homeostat_sim._blocks.dynamics import history
from homeostat_sim._blocks.nonlinear import quantised
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._program.values import Value, clip, exp, unless_circular, where
from homeostat_sim._scenario.clock import steps_up
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Duration, Number, Span


def held(t: Scope, name: str, u: Value, take: Value, settles: bool = True, period: float = 0) -> Value:
    """`u` as it was when `take` last held, which may be once a `period`."""
    last = t.state(name, u, settles)
    last.next = where(take, u, last)
    return t.linearised(last.next, t.late(u, period, is_hold=True)) if period else last.next


def delayed(t: Scope, name: str, u: Value, seconds: float) -> Value:
    return history(t, name, u, steps_up(seconds, t.dt), u)(0)


@register("sample_hold", OPERATORS)
class SampleHold(Block):
    """Takes u at phase, phase + period, ... and holds it in between."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    may_be_missing: ClassVar[bool] = True
    period: Duration = key(0.0, "The time between samples; 0 takes every step.")
    phase: Duration = key(0.0, "The time of one of the samples.")

    def step(self, t: Scope) -> Value:
        return held(t, "sample", t.input("u"), t.ticks(self.period, self.phase), period=self.period)


@register("delay", OPERATORS)
class Delay(Block):
    """u(t − delay). Before the start, u is taken to have had its first value."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    may_be_missing: ClassVar[bool] = True
    delay: Duration = key(0.0, "The delay; a change shows on the first step at or after it.")

    def step(self, t: Scope) -> Value:
        return delayed(t, "input", t.input("u"), self.delay)


@register("gate", OPERATORS)
class Gate(Block):
    """u while `open` is above one half, and otherwise a missing value."""

    ports: ClassVar[Mapping[str, Port]] = {**ONE_INPUT, "open": Port(1.0, "1 lets u through.", optional=True)}
    may_be_missing: ClassVar[bool] = True

    def step(self, t: Scope) -> Value:
        return where(t.input("open") > 0.5, t.input("u"), math.nan)


class Transmitter(Block):
    """Lags, adds offset and noise, clips to its span, quantises, then samples and delays."""

    ports: ClassVar[Mapping[str, Port]] = {
        **ONE_INPUT,
        "installed": Port(1.0, "0 while the sensor is out."),
        "age": Port(0.0, "How long ago the material now at the sensor was made.", "s"),
    }
    span: Span
    lag: Duration
    noise: Number
    resolution: Number
    period: Duration
    delay: Duration

    def step(self, t: Scope) -> Value:
        low, high = self.span
        x = t.affected("value", self._lagged(t, t.input("u")))
        if self.noise:
            x = x + where(t.settling, 0, t.affected("noise", t.given(self.noise))) * t.noise()
        x = clip(x, t.given(low), t.given(high))
        x = t.affected("result", x if self.period else t.affected("shown", x))
        if self.delay and not self.period:
            x = delayed(t, "result", x, self.delay)
        if self.period:
            take = t.ticks(self.period)
            t.remember(self.period + self.delay)
            x = t.affected("shown", delayed(t, "result", held(t, "sample", x, take, period=self.period), self.delay))
            # An age, unlike a time, is also right for results that were taken before t = 0.
            age = t.state("age", t.input("age"), settles=False)
            age.next = where(take, t.input("age"), age)
            t.signal(":material_age", delayed(t, "ages", age.next, self.delay), finite=False, settles=False)
        # Rounding commutes with holding. Done last, it also covers the result that is held over from settling.
        if self.resolution and not t.context.trace.quiet:
            x = quantised(t, x, self.resolution, low)
        return where(t.input("installed"), x, math.nan)

    def _lagged(self, t: Scope, u: Value) -> Value:
        """Exact for an input that moves in a straight line between steps, so a coarse step adds no delay."""
        if not self.lag:
            return u
        y, last = t.state("lagged", u), t.state("last", u)
        ratio = t.h / t.given(self.lag)
        closed = 1 - exp(-ratio)
        if_held = y + closed * (last - y)
        y.next, last.next = unless_circular(if_held + (1 - closed / ratio) * (u - last), if_held), u
        return t.in_continuous_time(y.next, t.in_continuous_time(y, (u - y) / self.lag))
