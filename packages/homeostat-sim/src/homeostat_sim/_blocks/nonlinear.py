"""Limits, friction and look-up tables."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, ClassVar, Self

from pydantic import model_validator

from homeostat_sim._blocks.block import ONE_INPUT, OPERATORS, Block, Port, register
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._problems import Invalid
from homeostat_sim._program.values import Real, Value, clip, floor, sampled, total, where
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Number


class Bounded(Block):
    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    lo: Number | None = key(None, "The lower limit, if any.")
    hi: Number | None = key(None, "The upper limit, if any.")

    @model_validator(mode="before")
    @classmethod
    def _infinite_is_no_limit(cls, data: Any) -> Any:
        endless = {("lo", "-inf"), ("hi", "inf"), ("hi", "+inf")}
        return {k: v for k, v in data.items() if (k.lower(), str(v).lower().replace(".", "")) not in endless}

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.lo is not None and self.hi is not None and self.lo > self.hi:
            raise Invalid("out_of_range", f"lo ({self.lo:g}) is above hi ({self.hi:g})", "Swap them.", "lo")
        return self

    def bounds(self, t: Scope) -> tuple[Real, Real]:
        return -math.inf if self.lo is None else t.param("lo"), math.inf if self.hi is None else t.param("hi")


@register("saturation", OPERATORS)
@register("clip", OPERATORS)
class Saturation(Bounded):
    """u, kept between lo and hi."""

    may_be_missing: ClassVar[bool] = True

    def step(self, t: Scope) -> Value:
        return clip(t.input("u"), *self.bounds(t))


@register("stiction", OPERATORS)
class Stiction(Block):
    """A sticky valve (He et al. 2007): when |u − y| > fs it moves to u − sign·fd, and otherwise it stays."""

    ports: ClassVar[Mapping[str, Port]] = {**ONE_INPUT, "friction": Port(0.0, "Added to fs.", optional=True)}
    fs: Number = key(0.0, "Static friction: the gap at which it slips.", ge=0)
    fd: Number = key(0.0, "Dynamic friction: the gap left after a slip.", ge=0)

    def step(self, t: Scope) -> Value:
        u, extra = t.input("u"), t.affected("friction", 0)
        static, dynamic = t.param("fs", idle=0.0) + extra + t.input("friction"), t.param("fd", idle=0.0) + extra / 2
        stem = t.state("stem", u)
        slipped = where(abs(u - stem) > static, u - where(u > stem, dynamic, -dynamic), stem)
        stem.next = where(((static > 0) | (dynamic > 0)) & ~t.settling, self.travel(slipped), u)
        return t.affected("position", t.linearised(stem.next, u))

    def travel(self, position: Value) -> Value:
        return position


class Valve(Stiction):
    """A loop's valve, which cannot slip past its end stops."""

    def travel(self, position: Value) -> Value:
        return clip(position, 0, 100)


@register("backlash", OPERATORS)
class Backlash(Block):
    """Play in a linkage: y moves only when u is more than width/2 away from it."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    width: Number = key(..., "The whole width of the play.", ge=0)

    def step(self, t: Scope) -> Value:
        u, half = t.input("u"), where(t.settling, 0, t.param("width") / 2)
        y = t.state("y", u)
        y.next = clip(y, u - half, u + half)
        return t.linearised(y.next, u)


@register("rate_limit", OPERATORS)
class RateLimit(Block):
    """Follows u, but no faster than a given rate."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    rate: Number = key(..., "The fastest change.", "1/s", gt=0)
    down: Number | None = key(None, "The fastest fall, where it differs.", "1/s", gt=0)

    def step(self, t: Scope) -> Value:
        u, rise = t.input("u"), t.param("rate")
        y = t.state("y", u)
        y.next = clip(u, y - t.h * (rise if self.down is None else t.param("down")), y + t.h * rise)
        return t.linearised(y.next, u)


def quantised(t: Scope, x: Value, step: float, origin: float = 0.0) -> Value:
    # Dividing by 1/step gives 50.05 where multiplying by the step would give 50.050000000000004.
    per_unit, origin_ = t.given(1 / step), t.given(origin)
    rounded = (floor((x - origin_) * per_unit + 0.5) + origin_ * per_unit) / per_unit
    return t.linearised(where(t.settling, x, rounded), x)


@register("quantize", OPERATORS)
class Quantize(Block):
    """u, rounded to a multiple of `step`."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    may_be_missing: ClassVar[bool] = True
    size: Number = key(0.0, "The resolution; 0 passes the input through.", ge=0, alias="step")

    def step(self, t: Scope) -> Value:
        return quantised(t, sampled(t.input("u")), self.size) if self.size else t.input("u")


@register("table", OPERATORS)
class Table(Block):
    """Straight lines through the points (x, y), and level beyond the ends."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    x: list[Number] = key(..., "The inputs, increasing.", min_length=2, max_length=200)
    y: list[Number] = key(..., "The output at each.", min_length=2, max_length=200)

    @model_validator(mode="after")
    def _is_a_function(self) -> Self:
        if len(self.x) != len(self.y):
            raise Invalid("conflict", f"x has {len(self.x)} values and y {len(self.y)}", "Give one y per x.", "y")
        if any(a >= b for a, b in pairwise(self.x)):
            raise Invalid("out_of_range", "x does not increase", "Sort the points by x, with no x twice.", "x")
        return self

    def step(self, t: Scope) -> Value:
        u = t.input("u")
        pieces = [
            t.given(y1 - y0) * clip((u - t.given(x0)) / t.given(x1 - x0), 0, 1)
            for (x0, y0), (x1, y1) in pairwise(zip(self.x, self.y, strict=True))
        ]
        return total([t.given(self.y[0]), *pieces])
