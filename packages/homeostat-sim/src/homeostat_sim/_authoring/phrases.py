"""A plant's parts in plain words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from homeostat_sim._blocks import OPERATORS, SOURCES
from homeostat_sim._library import TEMPLATES, sensors
from homeostat_sim._library.ageing import AGEING
from homeostat_sim._parts import Alarm, Change, Fault, Instrument, Maintenance, Transition
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._reference.keys import shapes, spell
from homeostat_sim._scenario.scalars import MODES, format_duration

Timed = Change | Fault | Transition | Maintenance
MODELS: Mapping[str, Mapping[str, type[BaseModel]]] = {
    "unit": TEMPLATES,
    "source": SOURCES,
    "operator": OPERATORS,
    "degradation": AGEING,
}


def series(words: Sequence[str], most: int = 8) -> str:
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def parameters(role: str, kind: str, values: Mapping[str, Any]) -> dict[str, str]:
    """Each value as a file would give it."""
    known = shapes(MODELS[role][kind]) if kind in MODELS[role] else {}
    return {name: spell(value, known.get(name)) for name, value in values.items()}


def settings(role: str, kind: str, values: Mapping[str, Any]) -> str:
    written = parameters(role, kind, values)
    return ", ".join(f"{name} {written[name]}" for name, value in values.items() if value is not None)


def value_at(plant: Plant, address: str, value: float) -> str:
    """A value of something that events may target."""
    knob = machine_of(plant).trace.knobs.get(address)
    if knob and knob.kind == "mode":
        return next(name for name, number in MODES.items() if number == value)
    if knob and knob.kind == "duration":
        return format_duration(value)
    unit = plant.signals[address].unit if address in plant.signals and value == value else ""
    return f"{spell(float(value))} {unit}".strip()


def assignments(plant: Plant, values: Mapping[str, float]) -> str:
    return ", ".join(f"{address} {value_at(plant, address, value)}" for address, value in values.items())


def instrument(device: Instrument) -> str:
    words = f"reads {device.measures} ({device.sensor}, span {spell(device.span)}"
    usual = sensors.instrument("", "", "", device.sensor, device.span)
    words += f", noise {spell(float(device.noise))}" if device.noise != usual.noise else ""
    words += f", lag {format_duration(device.lag)}" if device.lag != usual.lag else ""
    words += f", resolution {spell(float(device.step))}" if device.step != usual.step else ""
    words += f", a sample every {format_duration(device.period)}" if device.period else ""
    words += f", {format_duration(device.delay)} late" if device.period or device.delay else ""
    return words + ")"


def alarm(plant: Plant, part: Alarm) -> str:
    side, limit = ("above", part.above) if part.below is None else ("below", part.below)
    words = f"is raised when {part.signal} is {side} {spell(limit)}"
    words += f" for {format_duration(part.delay)}" if part.delay else ""
    words += f" (deadband {spell(part.deadband)})" if part.deadband else ""
    words += ", which shuts the plant down" if part.shutdown else ""
    return words + (f"; then {series([happening(plant, change) for change in part.then], 99)}" if part.then else "")


def timeline(plant: Plant) -> list[Timed]:
    entries: Iterable[Timed] = (*plant.maintenance, *plant.transitions, *plant.changes, *plant.faults)
    return sorted(entries, key=lambda entry: entry.at)


def happening(plant: Plant, entry: Timed) -> str:
    if isinstance(entry, Maintenance):
        return f"{entry.task} on {entry.part}" + (f" for {format_duration(entry.duration)}" if entry.duration else "")
    ramp = f" over {format_duration(entry.over)}" if entry.over else ""
    if isinstance(entry, Transition):
        return f"production moves to {entry.to}{ramp} ({assignments(plant, entry.values) or 'no change'})"
    lanes = ""
    if len(entry.lanes) < plant.lanes:
        lanes = f", in lane{'s' if len(entry.lanes) > 1 else ''} {series([*map(str, entry.lanes)])}"
    if isinstance(entry, Fault):
        size = "" if entry.magnitude is None else f" of {spell(float(entry.magnitude))}"
        end = "" if entry.ends is None else f", until {format_duration(entry.ends)}"
        return f"{entry.kind}{size} {'builds up' if ramp else 'strikes'} on {entry.part}{ramp}{end}{lanes}"
    if entry.action == "scale":
        return f"{entry.target} is multiplied by {spell(entry.value)}{ramp}{lanes}"
    verb = f"{'ramps' if ramp else 'steps'} {'to' if entry.action == 'set' else 'by'}"
    if any(loop.mode == entry.target for loop in plant.loops.values()):
        verb = "goes to"
    return f"{entry.target} {verb} {value_at(plant, entry.target, entry.value)}{ramp}{lanes}"
