"""Templates that users define by their equations."""

import graphlib
import keyword
import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from homeostat_sim import _limits
from homeostat_sim._blocks.block import Port
from homeostat_sim._blocks.dynamics import TIME_UNITS
from homeostat_sim._blocks.integration import Vector, integrate
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._library.template import Output, Template
from homeostat_sim._problems import Invalid, Place, quote, suggest
from homeostat_sim._program.expressions import Expression, parse_expression
from homeostat_sim._program.trace import Knob
from homeostat_sim._program.values import Value, at_least, caused_by, clip
from homeostat_sim._scenario.document import Findings
from homeostat_sim._scenario.scalars import format_duration, parse_number
from homeostat_sim._scenario.sections import ModelEntry, UnitEntry


@dataclass(frozen=True)
class Model:
    entry: ModelEntry
    initial: dict[str, Expression]
    signals: dict[str, Expression]  # each after those that it uses
    rates: dict[str, Expression]

    @property
    def terms(self) -> int:
        return sum(e.terms + 5 for group in (self.initial, self.signals, self.rates) for e in group.values())


def check_model(entry: ModelEntry, place: Place, findings: Findings) -> Model | None:
    before = len(findings.errors)
    groups: dict[str, Collection[str]] = {g: getattr(entry, g) for g in ("parameters", "ports", "states", "signals")}
    names = Counter(name for group in groups.values() for name in group)
    for group, members in groups.items():
        for name in members:
            if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
                fix = (
                    "Use ASCII letters, digits and `_`, start with a letter, and avoid words such as `in` or `lambda`."
                )
                findings.error((*place, group, name), "bad_name", f"{quote(name)} cannot be a name here", fix)
            elif names[name] > 1:
                findings.error((*place, group, name), "duplicate_name", f"`{name}` is defined twice", "Rename one.")
            elif group == "parameters" and name.lower() in UnitEntry.model_fields:
                findings.error((*place, group, name), "bad_name", f"`{name}` is a key of every unit", "Rename it.")
    for name in sorted(entry.rates.keys() - entry.states.keys()):
        fix = suggest(name, entry.states, "Declare it under `states`.")
        findings.error((*place, "rates", name), "unknown_name", f"{quote(name)} is not a state", fix)
    for name, state in entry.states.items():
        if name not in entry.rates:
            findings.error((*place, "states", name), "missing_key", f"{quote(name)} has no rate", "Add it to `rates`.")
        if state.min is not None and state.max is not None and state.min > state.max:
            findings.error((*place, "states", name), "out_of_range", "min is above max", "Swap them.")

    def parsed(group: str, texts: Mapping[str, str], known: Collection[str]) -> dict[str, Expression]:
        expressions = {}
        for name, text in texts.items():
            with findings.at((*place, group, name)):
                expressions[name] = parse_expression(text, known)
        return expressions

    initial = parsed("states", {name: state.initial for name, state in entry.states.items()}, entry.parameters)
    signals, rates = parsed("signals", entry.signals, names), parsed("rates", entry.rates, names)
    try:
        order = graphlib.TopologicalSorter({name: sorted(e.names & signals.keys()) for name, e in signals.items()})
        model = Model(entry, initial, {name: signals[name] for name in order.static_order()}, rates)
    except graphlib.CycleError as cycle:
        reason = f"these signals define each other: {' -> '.join(cycle.args[1])}"
        findings.error((*place, "signals"), "algebraic_loop", reason, "Solve for one of them, or make it a state.")
        return None
    if model.terms > _limits.MODEL_TERMS:
        reason = f"the model has more than the limit of {_limits.MODEL_TERMS:,} terms"
        findings.error(place, "limit", reason, "Split it into several models.")
    return model if len(findings.errors) == before else None


def instantiate(model: Model, given: Mapping[str, Any], place: Place, findings: Findings) -> "OwnUnit":
    values = dict(model.entry.parameters)
    for name, value in given.items():
        with findings.at((*place, name)):
            if name not in values:
                fix = Template.hints.get(name.lower()) or suggest(name, values)
                raise Invalid("unknown_key", f"{quote(name)} is not a parameter of this model", fix)
            values[name] = parse_number(value)
    return OwnUnit(model=model, values=values)


class OwnUnit(Template):
    model: Any
    values: dict[str, float]

    def input_ports(self) -> Mapping[str, Port]:
        return {name: Port(value, "A port of the model.") for name, value in self.model.entry.ports.items()}

    def output_signals(self) -> Mapping[str, Output]:
        return dict.fromkeys([*self.model.entry.states, *self.model.entry.signals], Output("A signal of the model."))

    def step(self, t: Scope) -> float:
        model: Model = self.model
        fixed = {name: t.knob(Knob(f"{t.name}.{name}", value)) for name, value in self.values.items()}
        fixed |= {name: t.input(name) for name in model.entry.ports}
        names = list(model.entry.states)

        def rates(x: Vector, define: Callable[[str, Value], Value] = lambda name, value: value) -> Vector:
            known = fixed | dict(zip(names, x, strict=True))
            for name, expression in model.signals.items():
                known[name] = define(f".{name}", expression(known.__getitem__))
            return [model.rates[name](known.__getitem__) for name in names]

        first = self._bound([model.initial[name](fixed.__getitem__) for name in names])
        states = [t.state(f"x_{name}", value) for name, value in zip(names, first, strict=True)]
        now = [t.signal(f".{name}", state) for name, state in zip(names, states, strict=True)]
        causes = rates(now, t.signal)
        if not states:
            return 0.0

        # Errors are judged against the largest size that a state has had, so that a draining tank may reach zero.
        peaks = [t.state(f"peak_{name}", settles=False) for name in names]
        for peak, x in zip(peaks, now, strict=True):
            peak.next = at_least(peak, abs(x))
        share, span = t.state("share", 1.0, settles=False), t.h / TIME_UNITS[model.entry.time]
        ends, share.next, short = integrate(rates, self._bound, now, [peak.next for peak in peaks], span, share)
        for state, end, cause in zip(states, ends, causes, strict=True):
            state.next = caused_by(end, cause)
        reason = f"a step of {format_duration(t.dt)} is too coarse for the rates of {t.name}"
        fix = (
            f"Use a smaller dt, such as {t.dt / 100:g}s: {_limits.SUB_STEPS:,} sub-steps were not enough. "
            "If a rate jumps at a limit, give the state a `min` or `max` instead."
        )
        t.fail_when(short, Invalid("step_too_coarse", reason, fix))
        return 0.0

    def _bound(self, x: Vector) -> Vector:
        return [
            clip(value, -math.inf if s.min is None else s.min, math.inf if s.max is None else s.max)
            if (s.min, s.max) != (None, None)
            else value
            for value, s in zip(x, self.model.entry.states.values(), strict=True)
        ]
