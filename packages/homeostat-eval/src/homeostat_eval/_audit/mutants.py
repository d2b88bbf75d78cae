"""Near misses made from a correct scenario, each wrong in one way."""

import re
from collections.abc import Iterator
from typing import Any

from homeostat_eval._checks.values import MODES, number_in
from homeostat_sim import Run

Data = dict[str, Any]
Place = tuple[str | int, ...]
Mutant = tuple[str, Data]

NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_ERROR_FACTOR = 1.1
_NOT_MUTATED = {"seed", "dt", "library", "expect", "note", "id", "noise_keys", "lanes", "family"}
_LISTS = {"units", "exogenous", "interventions", "degradation", "production", "maintenance", "instruments", "alarms"}
_LOOK_ALIKES = {"temperature_loop": "reactor", "reactor": "cstr", "heat_exchanger": "temperature_loop"}
_REMOVED = object()


def mutants(run: Run) -> Iterator[Mutant]:
    """Mutants of the scenario that made `run`, each named by its place in the file and its flaw. Some are invalid."""
    data = run.plant.document.data
    for place, value in _walk(data, ()):
        for mutate in (_number_off, _part_missing, _wrong_shape, _wrong_feed):
            for flaw, new in mutate(place, value, run):
                yield f"{'.'.join(map(str, place))}: {flaw}", _replaced(data, place, new)
    for name, additions in _parts_added(run):
        yield f"added: {name}", _merged_with(data, additions)


def _walk(value: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for name, child in children:
        if not (str(name).lower() in _NOT_MUTATED or str(name).startswith("x-")):
            yield (*place, name), child
            yield from _walk(child, (*place, name))


def _replaced(value: Any, place: Place, new: Any) -> Any:
    copy = value.copy()
    if len(place) > 1:
        copy[place[0]] = _replaced(value[place[0]], place[1:], new)
    elif new is _REMOVED:
        del copy[place[0]]
    else:
        copy[place[0]] = new
    return copy


def _merged_with(data: Data, additions: Data) -> Data:
    """Lists grow, mappings merge, and anything else is replaced."""
    merged = lowercase_keys(data)
    for name, new in additions.items():
        old = merged.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            new = _merged_with(old, new)
        merged[name] = [*old, *new] if isinstance(old, list) and name != "noise_keys" else new
    return merged


def lowercase_keys(entry: Data) -> Data:
    return {name.lower(): value for name, value in entry.items()}


def _keys(place: Place) -> list[str]:
    return [part.lower() for part in place if isinstance(part, str)]


def _entry_of(place: Place, value: Any) -> tuple[str, Data]:
    """The list that a value is an entry of, and its keys."""
    return (
        (_keys(place)[-1], lowercase_keys(value))
        if isinstance(place[-1], int) and isinstance(value, dict)
        else ("", {})
    )


Flaws = Iterator[tuple[str, Any]]


def _number_off(place: Place, value: Any, run: Run) -> Flaws:
    keys = _keys(place)
    if isinstance(value, dict | list):
        return
    if str(value).upper() in MODES:
        yield "wrong mode", "AUTO" if value.upper() != "AUTO" else "MAN"
    elif (number := number_in(value)) is not None:
        # These two must stay multiples of the step.
        yield "number off", number * (2 if keys in (["duration"], ["output", "every"]) else _ERROR_FACTOR) or 1
    elif keys[-1] == "formula" or (keys[0] == "models" and keys[-2] in {"signals", "rates"}):
        for i, found in enumerate(NUMBER.finditer(str(value)), 1):
            yield (
                f"number {i} off",
                f"{value[: found.start()]}{float(found[0]) * _ERROR_FACTOR or 1}{value[found.end() :]}",
            )


def _part_missing(place: Place, value: Any, run: Run) -> Flaws:
    section, _ = _entry_of(place, value)
    if section in {*_LISTS, "then"} or _keys(place)[-1] in {"until", "measured", "cascade", "init"}:
        yield "missing", _REMOVED


def _wrong_shape(place: Place, value: Any, run: Run) -> Flaws:
    section, entry = _entry_of(place, value)
    plant = run.plant
    if section in {"interventions", "production"}:
        without_ramp = {name: item for name, item in entry.items() if name not in {"over", "profile"}}
        yield "a step", without_ramp | {"over": 0}
        yield "a ramp of another length", without_ramp | {"over": 2 * (number_in(entry.get("over")) or 5 * plant.every)}
    if section == "interventions" and "fault" in entry and "until" not in entry:
        yield "ends early", entry | {"until": plant.duration - plant.every}
    if section == "units" and (other := _LOOK_ALIKES.get(str(entry.get("template")).lower())):
        yield f"a {other}", entry | {"template": other}
    if section == "alarms" or (section == "instruments" and "measures" in entry):
        field = "signal" if section == "alarms" else "measures"
        yield "on another signal", entry | {field: _similar_signal(run, entry[field])}


def _similar_signal(run: Run, signal: str) -> str:
    """A signal that is easily taken for this one."""
    for loop in run.plant.loops.values():
        if signal in {loop.true_value, loop.reading}:
            return loop.reading if signal == loop.true_value else loop.true_value
    return next((name for name in run.plant.signals if name != signal), signal)


def _wrong_feed(place: Place, value: Any, run: Run) -> Flaws:
    section, entry = _entry_of(place, value)
    if section != "exogenous" or (start := run.start.get(entry["target"])) is None:
        return
    yield "a constant", {"target": entry["target"], "source": {"kind": "constant", "value": start}}
    if "from" in entry:
        yield "from another signal", entry | {"from": _similar_signal(run, entry["from"])}
    if "measured" not in entry:
        yield "measured", entry | {"measured": {"tag": "XT-999", "span": [-1000, 1000]}}
    if (source := lowercase_keys(entry.get("source") or {})).get("kind") == "ou":
        wave = {"kind": "sine", "mean": source.get("mean", 0), "amplitude": source["std"], "period": source["tau"]}
        yield "a sine", entry | {"source": wave}


def _parts_added(run: Run) -> Iterator[Mutant]:
    plant = run.plant
    late = plant.duration - 2 * plant.every
    signal = min(plant.signals, key=lambda name: name in plant.instruments)  # a reading may go missing
    yield "a unit", {"units": [{"id": "MX-999", "template": "mixer", "analyzer": False}]}
    yield "a lane", {"lanes": plant.lanes + 1, "noise_keys": [*plant.noise_keys, plant.noise_keys[-1]]}
    yield "an instrument", {"instruments": [{"tag": "XT-999", "measures": signal, "span": [-1000, 1000]}]}
    yield "an alarm", {"alarms": [{"id": "XA-999", "signal": signal, "above": 1e9}]}
    if plant.lanes > 1:
        share_noise = len(set(plant.noise_keys)) < plant.lanes
        other_keys = list(range(plant.lanes)) if share_noise else [0] * plant.lanes
        yield "other noise in the lanes", {"noise_keys": other_keys}
    ports = [name for name, each in plant.signals.items() if each.role == "input" and name in plant.initial]
    port = next((name for name in ports if not name.endswith((".installed", ".man_out"))), "unconnected")
    wander = {"kind": "ou", "mean": plant.initial.get(port, 0), "std": 0.01, "tau": plant.duration}
    yield "a disturbance", {"exogenous": [{"target": port, "source": wander}]}
    for loop in list(plant.loops.values())[-1:]:
        nudge = {"at": late, "target": loop.setpoint, "action": "shift", "value": 0.01}
        yield "a change", {"interventions": [nudge]}
        yield "a change, undone", {"interventions": [nudge, nudge | {"at": late + plant.dt, "value": -0.01}]}
        yield (
            "a fault",
            {"interventions": [{"at": late, "target": loop.id, "fault": "sensor_gain", "magnitude": 1.001}]},
        )
        yield "ageing", {"degradation": [{"target": loop.id, "kind": "valve_wear", "rate": 1e-4}]}
        yield "maintenance", {"plan": {"maintenance": [{"at": late, "target": loop.id, "task": "calibrate"}]}}
        yield "a spell in MAN", {"interventions": [{"at": late, "target": loop.mode, "value": "MAN"}]}
        yield "friction", {"interventions": [{"at": 0, "target": f"{loop.id}.valve.fs", "value": 0.01}]}
        yield "a cold start", {"init": "none"}
