"""How two built plants differ, however their files spell them."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from homeostat_sim._authoring import phrases
from homeostat_sim._library import TEMPLATES
from homeostat_sim._parts import Change, Fault, Transition
from homeostat_sim._plant.load import Scenario, load
from homeostat_sim._plant.plant import Plant
from homeostat_sim._reference.keys import spell
from homeostat_sim._scenario.models import ModelEntry
from homeostat_sim._scenario.scalars import format_duration


@dataclass(frozen=True)
class Difference:
    """What `subject` is in each plant, in words. It is None in a plant that lacks it."""

    section: str
    subject: str
    a: str | None
    b: str | None


@dataclass(frozen=True)
class _Fact:
    """Two facts agree if their values do. If so, their `details` are compared in turn."""

    value: Any
    words: str
    details: Mapping[str, "_Fact"] = field(default_factory=dict)


_Facts = dict[str, _Fact]


def diff(a: "Scenario | Plant", b: "Scenario | Plant") -> list[Difference]:
    """Nothing is run. Spelling, notes, `expect`, and the names of regimes and events make no difference."""
    plants = [each if isinstance(each, Plant) else load(each) for each in (a, b)]
    started = {name for plant in plants for name in plant.regimes.get(plant.start_regime or "", ())}
    first, second = (_facts(plant, started) for plant in plants)
    shared = first["start"].keys() & second["start"].keys()  # a port that only one has is told with its unit or source
    for facts in (first, second):
        facts["start"] = {name: fact for name, fact in facts["start"].items() if name in shared}
    found = [each for section in first for each in _compare(section, "", first[section], second[section])]
    return found + list(_timeline(*plants))


def _compare(section: str, owner: str, a: Mapping[str, _Fact], b: Mapping[str, _Fact]) -> Iterator[Difference]:
    for name in dict.fromkeys([*a, *b]):
        one, other, subject = a.get(name), b.get(name), f"{owner} {name}".strip()
        if one and other and one.value == other.value:
            yield from _compare(section, subject, one.details, other.details)
        else:
            yield _difference(section, subject, one, other)


def _difference(section: str, subject: str, one: _Fact | None, other: _Fact | None) -> Difference:
    if one and other and one.words == other.words:  # they differ past the digits shown
        return Difference(section, subject, str(one.value), str(other.value))
    return Difference(section, subject, one.words if one else None, other.words if other else None)


def _time(seconds: float) -> _Fact:
    return _Fact(seconds, format_duration(seconds))


def _plain(value: Any) -> _Fact:
    return _Fact(None if value != value else value, spell(value))


def _block(role: str, kind: str, values: Mapping[str, Any], **more: _Fact) -> _Fact:
    written = phrases.parameters(role, kind, values)
    details = {name: _Fact(value, written[name]) for name, value in values.items()}
    shown = "" if role == "unit" else phrases.settings(role, kind, values)
    return _Fact(kind, f"{kind} ({shown})" if shown else kind, details | more)


def _facts(plant: Plant, started: set[str]) -> dict[str, _Facts]:
    run = {
        "seed": _plain(plant.seed),
        "duration": _time(plant.duration),
        "dt": _time(plant.dt),
        "tolerance": _plain(plant._machine.trace.tolerance),
        "init": _plain(f"burn_in {format_duration(plant.burn_in)}" if plant.burn_in else plant.init),
        "lanes": _Fact(plant.lanes, str(plant.lanes), {"noise_keys": _plain(plant.noise_keys)}),
        "family": _Fact(plant.family, f"{plant.family[0]} plants, {plant.family[1]} histories"),
        "output.every": _time(plant.every),
        "output.start": _plain(plant.start_time and plant.start_time.isoformat()),
        "output.signals": _plain(sorted(plant.recorded) if len(plant.recorded) < len(plant.signals) else "all"),
    }
    # A loop's first setpoint and mode may come from its entry or from a regime.
    operated = {f"{loop}.{name}" for loop in plant.loops for name in ("sp", "mode", "man_out")}
    units = {}
    for unit in plant.units.values():
        values = {name: value for name, value in unit.parameters.items() if f"{unit.id}.{name}" not in operated}
        period = _time(unit.period or plant.dt) if unit.period else _Fact(None, "dt")
        units[unit.id] = _block("unit", unit.template, values, period=period, **_equations(plant, unit.id))
    start = {
        address: _Fact(_plain(value).value, phrases.value_at(plant, address, value))
        for address, value in plant.initial.items()
        if address in operated or address in started or address in plant.signals
    }
    inputs = {each.id: _block("source", each.kind, each.parameters) for each in plant.sources}
    inputs |= {wire.target: _plain(f"from {wire.origin}") for wire in plant.wires}
    for each in plant.operators:
        ports = {f"input {port}": _plain(signal) for port, signal in each.inputs.items()}
        values = dict(each.parameters) | (
            {"formula": _tidy(each.parameters["formula"])} if each.kind == "formula" else {}
        )
        inputs[each.id] = _block("operator", each.kind, values, **ports, **{"update period": _plain(each.period)})
    own = {tag: device for tag, device in plant.instruments.items() if device.owner not in plant.units}
    return {
        "run": run,
        "units": units,
        "start": start,
        "inputs": inputs,
        "instruments": {tag: _Fact(device, phrases.instrument(device)) for tag, device in own.items()},
        "alarms": {
            alarm.id: _Fact(
                replace(alarm, then=tuple(_bare(plant, c) for c in alarm.then)), phrases.alarm(plant, alarm)
            )
            for alarm in plant.alarms
        },
        "degradation": {each.signal: _block("degradation", each.kind, each.parameters) for each in plant.degradation},
    }


def _equations(plant: Plant, unit: str) -> _Facts:
    def drawn(value: Any, address: str) -> Any:
        if isinstance(value, dict) and address not in plant.draws:
            return {name: drawn(item, f"{address}.{name}") for name, item in value.items()}
        return plant.draws.get(address, value)

    template = plant.units[unit].template
    if template in TEMPLATES:
        return {}
    models = {name.strip(): data for name, data in drawn(plant.document.section("models"), "models").items()}
    model = ModelEntry.model_validate(models[template])
    facts = {"time unit": _plain(model.time)}
    facts |= {f"signal {name}": _plain(_tidy(text)) for name, text in model.signals.items()}
    facts |= {f"rate of {name}": _plain(_tidy(text)) for name, text in model.rates.items()}
    for name, state in model.states.items():
        facts |= {f"initial {name}": _plain(_tidy(_joined(state.initial))), f"start of {name}": _plain(state.start)}
        facts |= {f"min of {name}": _plain(state.min), f"max of {name}": _plain(state.max)}
    for name, solve in model.solves.items():
        facts |= {f"zero of {name}": _plain(_tidy(solve.zero)), f"range of {name}": _plain(_joined(solve.between))}
    for name, jump in model.jumps.items():
        facts[f"condition of the jump {name}"] = _plain(_tidy(jump.when))
        facts |= {f"{state} after the jump {name}": _plain(_tidy(text)) for state, text in jump.sets.items()}
    for name, fault in model.faults.items():
        facts[f"fault {name}"] = _plain(f"{fault.acts} on {fault.parameter}")
    return facts


def _tidy(expression: str) -> str:
    """Without the spaces, brackets and `.0` that change nothing."""
    with suppress(SyntaxError, ValueError, RecursionError):
        tree = ast.parse(expression.strip(), mode="eval")
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, float) and node.value.is_integer():
                node.value = int(node.value) if abs(node.value) < 1e15 else node.value
        return ast.unparse(tree)
    return expression


def _bare(plant: Plant, entry: Any) -> Any:
    """An event without its labels. "All lanes" is the same however many there are."""
    if isinstance(entry, Transition):
        return entry.at, entry.over, tuple(sorted(entry.values.items()))
    if isinstance(entry, Change | Fault):
        entry = replace(entry, lanes=() if len(entry.lanes) == plant.lanes else tuple(sorted(entry.lanes)))
    return replace(entry, id=None, until=None) if isinstance(entry, Fault) else replace(entry, id=None)


def _timeline(a: Plant, b: Plant) -> Iterator[Difference]:
    """Events are matched within their subject: first those that agree, then the rest in order of time."""
    sides: dict[str, tuple[list[_Fact], list[_Fact]]] = defaultdict(lambda: ([], []))
    for side, plant in enumerate((a, b)):
        for entry in phrases.timeline(plant):
            words = f"at {format_duration(entry.at)}, {phrases.happening(plant, entry)}"
            sides[_subject(entry)][side].append(_Fact(_bare(plant, entry), words))
    for subject, (first, second) in sides.items():
        ours, theirs = _unmatched(first, second), _unmatched(second, first)
        if not ours and not theirs:  # the same events, but two on one step may act in another order
            swapped = [(x, y) for x, y in zip(first, second, strict=True) if isinstance(x.value, Change | tuple)]
            yield from (_difference("timeline", subject, x, y) for x, y in swapped if x.value != y.value)
        for i in range(max(len(ours), len(theirs))):
            yield _difference("timeline", subject, *(each[i] if i < len(each) else None for each in (ours, theirs)))


def _unmatched(facts: list[_Fact], others: list[_Fact]) -> list[_Fact]:
    left: dict[Any, int] = defaultdict(int)
    for other in others:
        left[other.value] += 1
    found = []
    for fact in facts:
        left[fact.value] -= 1
        if left[fact.value] < 0:
            found.append(fact)
    return found


def _subject(entry: phrases.Timed) -> str:
    if isinstance(entry, Change | Transition):
        return entry.target if isinstance(entry, Change) else "production"
    return f"{entry.part} {entry.kind if isinstance(entry, Fault) else entry.task}"


def _joined(written: str | list[str]) -> str:
    return written if isinstance(written, str) else f"[{', '.join(written)}]"
