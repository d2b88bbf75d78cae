"""Plug flow: what leaves now entered one volume of throughput ago."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from homeostat_sim._blocks.block import ONE_INPUT, OPERATORS, Block, Port, register
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._program.values import Real, Value, at_least, at_most, iterate
from homeostat_sim._scenario.clock import steps_up
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Duration, Number


def plug_flow(t: Scope, u: Value, rate: Value, volume: float, longest: float, initial: Real) -> tuple[Value, Value]:
    """What leaves the pipe, and how many seconds ago it entered. `rate` is volume per second.

    Each step with flow pushes one slice. The pipe remembers `longest` seconds of flow, so a standstill loses nothing.
    """
    if not volume:
        return u, t.signal(":transit", 0.0, settles=False)
    slices = max(steps_up(longest, t.dt), 1)
    head, tail = t.state("head", settles=False), t.state("tail", -1, settles=False)
    passed, now = t.state("passed", settles=False), t.state("now", settles=False)
    ends, contents = t.ring(slices + 1, 0.0, t.dt, settles=False), t.ring(slices + 1, initial, t.resolve(":transit"))
    entered = t.ring(slices + 1, -at_most(volume / at_least(rate, 0), longest), settles=False)

    # A hair short of the volume, so that rounding cannot make a transit of whole steps one step longer.
    outlet = passed - t.given(volume * (1 - 1e-7))

    def advance(carried: Sequence[Value]) -> tuple[list[Value], Value]:
        (at,) = carried
        gone = (ends.read(at) <= outlet) & (at < head - 1)
        return [at + gone], gone

    (tail.next,) = iterate([at_least(tail, head - t.given(slices))], advance, t.given(slices))
    passed.next = passed + at_least(rate, 0) * t.h
    head.next, now.next = head + (passed.next > passed), now + t.h
    ends.write(head, passed.next)
    contents.write(head, u)
    entered.write(head, now)
    age = now - entered.read(tail.next)
    leaving = t.linearised(contents.read(tail.next), t.late(u, at_most(volume / at_least(rate, 0), longest)))
    return leaving, t.signal(":transit", age, finite=False, settles=False)


@register("variable_delay", OPERATORS)
class VariableDelay(Block):
    """Plug flow: the output is the u that entered when `rate` had integrated to one `capacity` less.

    It does not interpolate: the transit time is rounded up to whole steps.
    """

    ports: ClassVar[Mapping[str, Port]] = {**ONE_INPUT, "rate": Port(1.0, "The throughput.", "1/s")}
    capacity: Number = key(1.0, "The volume, in the unit of rate times seconds.", ge=0)
    max_delay: Duration = key(3600.0, "The longest transit that is followed; a slower one is cut to this.", gt=0)
    initial: Number = key(0.0, "What the pipe holds at first.")

    def step(self, t: Scope) -> Value:
        return plug_flow(t, t.input("u"), t.input("rate"), self.capacity, self.max_delay, self.initial)[0]
