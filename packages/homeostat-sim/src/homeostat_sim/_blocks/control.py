"""The PID controller and the alarm."""

import math
from collections.abc import Mapping
from typing import ClassVar, Self

from pydantic import model_validator

from homeostat_sim._blocks.block import ONE_INPUT, OPERATORS, Block, Port, register
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._problems import Invalid
from homeostat_sim._program.trace import STEP, Ring
from homeostat_sim._program.values import Real, Value, at_most, clip, equal, floor, is_nan, lift, sqrt, where
from homeostat_sim._scenario.clock import steps_up
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import MODES, Duration, Flag, Number

_EDGES = 512  # how many edges of an alarm the kernel can hold


def setpoint_in_force(local: Value, remote: Value, mode: Value) -> Value:
    return where(equal(mode, MODES["CAS"]) & ~is_nan(remote), remote, local)


@register("pid", OPERATORS)
class Pid(Block):
    """out = clip(Kc·e + I + D + feedforward, lo, hi), with I += Kc·dt/Ti·e + dt/Tt·(out − unclipped).

    D acts on the reading, through a filter of alpha·Td. In MAN the output is `man_out`, or holds while that is
    unset, and I tracks it so that the return is bumpless. With no reading the output holds.
    """

    ports: ClassVar[Mapping[str, Port]] = {
        "pv": Port(0.0, "The reading."),
        "sp": Port(0.0, "The setpoint.", optional=True),
        "rsp": Port(math.nan, "The remote setpoint, followed in CAS.", optional=True),
        "mode": Port(MODES["AUTO"], "MAN (0), AUTO (1) or CAS (2).", optional=True, kind="mode"),
        "man_out": Port(math.nan, "The output in MAN; while unset, the output holds.", optional=True),
        "feedforward": Port(0.0, "Added to the output.", optional=True),
    }
    Kc: Number = key(1.0, "The gain, in output per unit of error.")
    Ti: Duration = key(0.0, "The integral time; 0 means no integral action.")
    Td: Duration = key(0.0, "The derivative time.")
    alpha: Number = key(0.1, "The derivative filter's time, as a share of Td.", ge=0)
    Tt: Duration = key(0.0, "The anti-windup time; 0 means Ti, or √(Ti·Td) with derivative action.")
    lo: Number = key(0.0, "The lowest output.")
    hi: Number = key(100.0, "The highest output.")
    bias: Number = key(0.0, "The first value of I.")
    direct: Flag = key(False, "Whether the output rises when the reading does.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.lo >= self.hi:
            raise Invalid("out_of_range", f"lo ({self.lo:g}) is not below hi ({self.hi:g})", "Swap them.", "lo")
        return self

    def step(self, t: Scope) -> Value:
        pv, mode, man_out = t.input("pv"), t.input("mode"), t.input("man_out")
        gain = -t.param("Kc") if self.direct else t.param("Kc")
        ti, td, low, high = t.param("Ti"), t.param("Td", idle=0.0), t.given(self.lo), t.given(self.hi)
        # While settling, a loop in MAN with no output of its own finds the one that gives its setpoint.
        searching = equal(mode, MODES["MAN"]) & t.settling & is_nan(man_out)
        if "search_gain" in t.inputs:
            gain, ti = where(searching, t.input("search_gain"), gain), where(searching, t.input("search_time"), ti)
            td = where(searching, 0, td) if self.Td else td
        blind = is_nan(pv)
        error = where(blind, 0, setpoint_in_force(t.input("sp"), t.input("rsp"), mode) - pv)

        integral, last = t.state("integral", self.bias), t.state("last", clip(self.bias, low, high))
        others = gain * error + self._derivative(t, pv, gain, td) + t.input("feedforward")
        unclipped = others + integral
        manual = equal(mode, MODES["MAN"]) & ~searching
        hand = where(manual & ~is_nan(man_out), man_out, last)
        last.next = out = clip(where(manual | blind, hand, unclipped), low, high)

        achieved, follows = self.achieved(t, out)
        tracking = t.given(self.Tt) if self.Tt else where(td > 0, sqrt(ti * td), ti)
        reset = where(ti > 0, gain * t.h / ti, 0) * error
        unwind = where(ti > 0, at_most(t.h / tracking, 1), 0) * (achieved - unclipped)
        automatic = where(follows, achieved - others, integral + reset + unwind)
        integral.next = where(manual, out - others, where(blind, integral, automatic))
        return out

    def achieved(self, t: Scope, out: Value) -> tuple[Value, Real]:
        """The output that really takes effect, and whether to follow it at once."""
        return out, 0.0

    def _derivative(self, t: Scope, pv: Value, gain: Value, td: Value) -> Value:
        previous, term = t.state("previous", pv), t.state("derivative")
        change, filter_time = pv - previous, t.given(self.alpha) * td
        change = where(is_nan(change), 0, change)
        previous.next, term.next = pv, (filter_time * term - gain * td * change) / (filter_time + t.h)
        slope = (pv - previous) / where(filter_time > 0, filter_time, t.h)
        t.in_continuous_time(previous, slope)
        return where(td > 0, t.in_continuous_time(term.next, -gain * td * slope), 0)


class CascadePid(Pid):
    """An outer controller. It unwinds towards what the inner loop delivers, and follows it while out of CAS."""

    def achieved(self, t: Scope, out: Value) -> tuple[Value, Real]:
        delivered, detached = t.input("delivered"), t.input("detached")
        return where((detached | t.input("blocked")) & ~is_nan(delivered), delivered, out), detached


class Threshold(Block):
    """1 once u has been past the limit for `delay`, until it is back by `deadband`. A missing value changes nothing."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    limit: Number
    above: Flag
    deadband: Number
    delay: Duration
    acts: bool = False  # whether the engine must act when it rises

    def step(self, t: Scope) -> Value:
        u, limit = t.input("u"), t.param("limit")
        excess = u - limit if self.above else limit - u
        waited, active = t.state("waited"), t.state("active")
        waited.next = where(t.started & (excess > 0), waited + 1, where(is_nan(u), waited, 0))
        due = waited.next > t.given(steps_up(self.delay, t.dt))
        active.next = where(active, ~(excess <= -t.given(self.deadband)), due)
        # The steps of its edges go in a ring, so that chatter stops the kernel only when the ring is full.
        changed, edges = ~equal(active.next, active), t.state("edges", settles=False)
        edges.next = edges + changed
        steps = Ring(_EDGES, lift(0), 0.0, settles=False)
        steps.write(edges, STEP)
        t.signal(":last_edge", steps.read(edges - 1), finite=False, settles=False)
        full = equal(floor(edges.next / _EDGES) * _EDGES, edges.next)
        t.interrupt_when(changed & (full | (active.next & t.given(self.acts))))
        return active.next
