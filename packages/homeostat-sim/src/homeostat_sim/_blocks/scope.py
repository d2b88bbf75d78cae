"""What a block sees while it is traced."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from homeostat_sim._blocks.block import Block
from homeostat_sim._program.trace import (
    SETTLING,
    STEP,
    STOPPED,
    Continuous,
    Feed,
    Knob,
    Ring,
    State,
    Trace,
    Unknown,
    wire,
)
from homeostat_sim._program.values import Real, Value, floor, lift, where
from homeostat_sim._scenario.clock import steps_up, whole
from homeostat_sim._scenario.scalars import parse_duration

Act = Callable[["Scope", Value, Value], Value]


@dataclass(frozen=True)
class Effect:
    """A fault or a kind of ageing: `act(t, x, level)` replaces the value x at one site of one block."""

    act: Act
    level: Value


@dataclass(frozen=True)
class Context:
    trace: Trace
    dt: float
    effects: Mapping[tuple[str, str], Sequence[Effect]]  # by block and site


class Scope:
    """One block instance. Its name prefixes its knobs and states, and keys its noise."""

    settling = SETTLING

    def __init__(self, context: Context, name: str, block: Block, inputs: Mapping[str, Real], stride: int = 1) -> None:
        self.context, self.name, self.block, self.inputs, self.stride = context, name, block, inputs, stride
        self.dt = context.dt * stride
        self.h = self.given(self.dt)
        self._states: list[State] = []
        self._due = self.ticks(self.dt, within=1) if stride > 1 else lift(1)

    def run(self) -> Value:
        """Trace the block, and return its output."""
        output = lift(self.block.step(self))
        for state in self._states:
            state.next = self.linearised(where(self._due, state.next, state), state.next)
        return self._held(output, "", True)

    def use(self, name: str, block: Block, period: float = 0, **inputs: Real) -> Value:
        """Trace a block inside this one. A name that starts with a dot is relative."""
        stride = max(self.stride, steps_up(period, self.context.dt))
        return Scope(self.context, self.resolve(name), block, inputs, stride).run()

    def resolve(self, name: str) -> str:
        return self.name + name if name[0] in ".:" else name

    def input(self, port: str) -> Value:
        return lift(self.inputs[port] if port in self.inputs else self.block.input_ports()[port].default)

    def param(self, name: str, idle: float | None = None) -> Value:
        """A parameter that events may change. See `Knob.idle`."""
        knob = _knob_of(type(self.block), name)
        return self.knob(replace(knob, address=f"{self.name}.{name}", value=getattr(self.block, name), idle=idle))

    def knob(self, knob: Knob) -> Value:
        self.context.trace.knobs[knob.address] = knob
        return Value("knob", (), knob.address)

    def shared(self, address: str) -> Value:
        """A parameter of another block, so that one event changes both."""
        return Value("knob", (), self.resolve(address))

    def given(self, number: float) -> Value:
        """A number fixed for the run. Unlike a literal it is data, so it does not call for a kernel of its own."""
        return Value("given", (), float(number))

    def state(self, name: str, initial: Real = 0.0, settles: bool = True) -> State:
        """Clear `settles` for counters, which go on moving in a steady plant."""
        self._states.append(State(f"{self.name}:{name}", initial, self.dt, settles))
        return self._states[-1]

    def continuous(self, name: str, initial: Real, limits: tuple[float, float]) -> Continuous:
        span = where(self._due & ~STOPPED, self.h, 0)
        self.context.trace.continuous.append(state := Continuous(self.name, name, initial, limits, self.dt, span))
        self.knob(Knob(state.signal, math.nan, "state", *limits))
        return state

    def is_held(self, state: State) -> Value:
        """Holds while the plant settles, if nothing feeds back from this state. See `hold_totals`."""
        return SETTLING & self.knob(Knob(state.hold, 0.0, idle=0.0))

    def unknown(self, name: str) -> Unknown:
        self.context.trace.unknowns.append(unknown := Unknown(f"{self.name}.{name}"))
        return unknown

    @property
    def has_memory(self) -> bool:
        """Whether the block that was traced keeps anything from one step to the next."""
        return (bool(self._states) and not self.block.memory_is_fallback) or self.stride > 1

    def ring(self, length: int, fill: Real, lag: float | str = 0.0, settles: bool = True) -> Ring:
        self.remember(length * self.dt)
        return Ring(length, lift(fill), lag, settles)

    def remember(self, seconds: float) -> None:
        """Say that a change may take this long to show, so that settling waits for it."""
        trace = self.context.trace
        trace.horizon = max(trace.horizon, steps_up(seconds, self.context.dt) + self.stride)

    def noise(self, name: str = "", kind: Literal["normal", "uniform"] = "normal") -> Value:
        quiet = self.context.trace.quiet
        if quiet and not self.block.is_test_signal and (quiet, kind) != ("gaussian", "normal"):
            return lift(0 if kind == "normal" else 0.5)
        return Value("feed", (), Feed(self.name + name, kind, wanders=self.block.wanders))

    def affected(self, site: str, value: Real) -> Value:
        """`value` after the faults and ageing that act at this site."""
        result = lift(value)
        for effect in self.context.effects.get((self.name, site), ()):
            result = effect.act(self, result, effect.level)
        return result

    def signal(self, name: str, value: Real, finite: bool = True, settles: bool = True, instant: bool = False) -> Value:
        """Define a named signal and return it. Models follow an `instant` one within a step."""
        name = self.resolve(name)
        if instant and self.stride == 1:
            self.context.trace.instant[name] = None
        self.context.trace.signals[name] = self._held(lift(value), name, settles)
        if not settles:
            self.context.trace.bookkeeping.append(name)
        if finite:
            self.context.trace.must_be_finite.add(name)
        return wire(name)

    def linearised(self, value: Value, form: Value) -> Value:
        """`value`, for which a linear model takes `form`. Rounding, friction, sampling and rings have no slope."""
        self.context.trace.linear_forms[value] = form
        return value

    def in_continuous_time(self, value: Value, form: Value) -> Value:
        """`value`, for which a model in continuous time takes `form`. A state's form is its rate."""
        self.context.trace.continuous_forms[value] = form
        return value

    def late(self, u: Value, seconds: Real, is_hold: bool = False) -> Value:
        """For those forms alone: `u` after a dead time, or sampled and held with that period."""
        return Value("hold" if is_hold else "late", (u, lift(seconds)), self.name)

    def outruns(self, seconds: float) -> bool:
        """Whether this time is shorter than a step. A block with a `period` is sampled on purpose."""
        return self.stride == 1 and seconds < self.dt * (1 - 1e-9)

    def interrupt_when(self, condition: Value) -> None:
        self.context.trace.interrupts.append(condition & self._due)

    def ticks(self, period: float, phase: float = 0.0, within: int | None = None) -> Value:
        """Holds on the first update at or after each of phase, phase + period, ..."""
        self.remember(period)
        ratio = period / self.context.dt
        steps = self.given(max(whole(ratio) or ratio, 1))
        elapsed = STEP - self.given(phase / self.context.dt - 1e-6)
        return elapsed - floor(elapsed / steps) * steps < self.given(within or self.stride)

    @property
    def time(self) -> Value:
        """Seconds since t = 0. It stands still while the plant settles."""
        return where(SETTLING, 0, STEP * self.given(self.context.dt))

    @property
    def started(self) -> Value:
        """Holds once settling and burn-in are over."""
        return ~SETTLING & (STEP >= 0)

    def _held(self, value: Value, name: str, settles: bool) -> Value:
        if self.stride == 1:
            return value
        held = State(f"{name or self.name}:held", value, self.context.dt, settles)
        held.next = where(self._due, value, held)
        return self.linearised(held.next, self.late(value, self.dt, is_hold=True))


@cache
def _knob_of(block: type[Block], name: str) -> Knob:
    """Events are held to the same bounds as the parameter's declaration."""
    rules = block.model_fields[name].metadata
    low, high = -math.inf, math.inf
    for rule in rules:
        low = math.nextafter(rule.gt, math.inf) if hasattr(rule, "gt") else getattr(rule, "ge", low)
        high = getattr(rule, "le", high)
    if any(getattr(rule, "func", None) is parse_duration for rule in rules):
        return Knob(name, 0, "duration", max(low, 0), high)
    return Knob(name, 0, "number", low, high)
