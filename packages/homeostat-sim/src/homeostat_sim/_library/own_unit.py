"""A unit of a model that a user gives by its equations. `_solver` integrates it, with the units wired to it."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

from homeostat_sim._blocks.block import Port
from homeostat_sim._blocks.dynamics import TIME_UNITS
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._library.model_reader import Model
from homeostat_sim._library.template import Output, Template
from homeostat_sim._program.trace import Continuous, Jump, Knob
from homeostat_sim._program.values import Value, caused_by, clip, sampled

_SIGNAL = Output("A signal of the model.")


class OwnUnit(Template):
    parts: ClassVar[tuple[str, ...]] = ("model",)
    model: Any
    values: dict[str, float]

    def input_ports(self) -> Mapping[str, Port]:
        return {name: Port(value, "A port of the model.") for name, value in self.model.ports.items()}

    def output_signals(self) -> Mapping[str, Output]:
        signals = sorted(self.model.signals, key=self.model.position.__getitem__)
        return dict.fromkeys([*self.model.states, *self.model.solves, *signals], _SIGNAL)

    def step(self, t: Scope) -> float:
        model: Model = self.model
        given, used = {}, model.used()
        for name, value in self.values.items():
            knob = Knob(f"{t.name}.{name}", value, acts_later=name in used)
            given[name] = t.given(value) if name in model.sizes else t.knob(knob)
        known = {name: self._affected(t, name, value) for name, value in given.items()}
        known |= {name: t.input(name) if t.stride == 1 else sampled(t.input(name)) for name in model.ports}

        def define(name: str, value: Value) -> None:
            signal = t.signal(f".{name}", value, instant=True)
            # With a `period`, others see the signal only that often, but the unit's own equations follow it.
            known[name] = signal if t.stride == 1 else caused_by(value, signal)

        states = {}
        for name, entry in model.states.items():
            states[name] = self._state(t, name, given, known)
            held = t.is_held(states[name])
            states[name].pinned = t.settling if entry.start == "given" else held
            define(name, states[name])
        unknowns = {name: t.unknown(name) for name in model.solves}
        for name, unknown in unknowns.items():
            define(name, unknown)
        for name, expression in model.signals.items():
            define(name, expression(known.__getitem__))
        for name, unknown in unknowns.items():
            unknown.residual, unknown.low, unknown.high = (each(known.__getitem__) for each in model.solves[name])
        for name, state in states.items():
            state.rate = model.rates[name](known.__getitem__) * (1 / TIME_UNITS[model.entry.time])
        for name, (when, sets) in model.jumps.items():
            new = {states[state]: value(known.__getitem__) for state, value in sets.items()}
            if new:  # a range may be empty
                t.context.trace.jumps.append(Jump(f"{t.name}:{name}", when(known.__getitem__), new))
        return 0.0

    def _state(self, t: Scope, name: str, given: Mapping[str, Value], known: Mapping[str, Value]) -> Continuous:
        """`given` has the parameters as they were written, and `known` has them with their faults."""
        model: Model = self.model
        entry = model.states[name]
        low = entry.min if isinstance(entry.min, float) else -math.inf
        high = entry.max if isinstance(entry.max, float) else math.inf
        state = t.continuous(name, model.initial[name](given.__getitem__), (low, high))
        lower, upper = model.limits.get((name, 0)), model.limits.get((name, 1))
        if lower or upper:
            state.limits = (
                lower(known.__getitem__) if lower else state.limits[0],
                upper(known.__getitem__) if upper else state.limits[1],
            )
        if "initial" not in entry.model_fields_set:  # it starts as near to zero as it may
            state.initial = clip(0, *state.limits)
        state.is_guess = "start" in entry.model_fields_set or "initial" not in entry.model_fields_set
        return state

    @staticmethod
    def _affected(t: Scope, name: str, value: Value) -> Value:
        """A fault may name the element, or an array that it is in."""
        for end, letter in enumerate(f"{name}["):
            value = t.affected(name[:end], value) if letter == "[" else value
        return value
