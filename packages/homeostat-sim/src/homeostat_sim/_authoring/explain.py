"""A plant in plain words, without running it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from homeostat_sim._authoring import phrases
from homeostat_sim._authoring.models import equations
from homeostat_sim._authoring.phrases import series, settings, value_at
from homeostat_sim._authoring.rules import rules
from homeostat_sim._library import TEMPLATES
from homeostat_sim._parts import Loop, Unit
from homeostat_sim._plant.load import Scenario, load
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._program.causality import causal_edges
from homeostat_sim._reference.keys import spell
from homeostat_sim._scenario.scalars import format_duration

_TOLD_WITH_THE_LOOP = {"sp", "mode", "Kc", "Ti", "Td", "sensor", "span", "cascade", "measures"}
_SOURCES = {"ou": "wanders at random", "ar": "wanders at random", "constant": "is held", "file": "is replayed"}


def explain(scenario: "Scenario | Plant") -> dict[str, list[str]]:
    """Sentences under headings: the run, units, equations, loops, disturbances, measurements and the timeline."""
    plant = scenario if isinstance(scenario, Plant) else load(scenario)
    sections = {
        "run": _run(plant),
        "units": (_unit(plant, unit) for unit in plant.units.values()),
        "equations": equations(plant),
        "loops": (_loop(plant, loop) for loop in plant.loops.values()),
        "wiring": _wiring(plant),
        "disturbances": _disturbances(plant),
        "measurements": _measurements(plant),
        "alarms": (f"{alarm.id} {phrases.alarm(plant, alarm)}." for alarm in plant.alarms),
        "degradation": (
            f"{each.part} has {each.kind} ({settings('degradation', each.kind, each.parameters)}), as {each.signal}."
            for each in plant.degradation
        ),
        "rules": rules(plant),
        "timeline": _timeline(plant),
        "draws": (f"{address} was drawn as {spell(value)}." for address, value in plant.draws.items()),
    }
    return {name: list(sentences) for name, sentences in sections.items()}


def _run(plant: Plant) -> Iterator[str]:
    duration, dt, every = map(format_duration, (plant.duration, plant.dt, plant.every))
    yield f"It lasts {duration} in steps of {dt}, with seed {plant.seed}, and records a row every {every}."
    start = {
        "steady": "It starts settled",
        "nearest": "It starts at the steady state next to its given states, stable or not",
        "none": "It starts unsettled, from each block's initial state",
        "burn_in": f"It settles, runs {format_duration(plant.burn_in)} unrecorded, and then starts",
    }[plant.init]
    yield start + (f", at {plant.start_time.isoformat(' ')}." if plant.start_time else ".")
    if plant.lanes > 1:
        groups: dict[int, list[str]] = defaultdict(list)
        for lane, key in enumerate(plant.noise_keys):
            groups[key].append(str(lane))
        twins = [f"lanes {series(lanes)} share their noise" for lanes in groups.values() if len(lanes) > 1]
        yield f"It has {plant.lanes} lanes: {'; '.join(twins) or 'each has noise of its own'}."
    if plant.family != (1, 1):
        plants, histories = plant.family
        yield f"It is plant {plant.member[0]} of a family of {plants}, with {histories} histories of each."
    if len(plant.recorded) < len(plant.signals):
        yield f"Of its {len(plant.signals)} signals it records {series(plant.recorded)}."


def _unit(plant: Plant, unit: Unit) -> str:
    shown: dict[str, Any] = dict(unit.parameters)
    if template := TEMPLATES.get(unit.template):
        told = _TOLD_WITH_THE_LOOP if unit.id in plant.loops else set()
        defaults = {name: field.default for name, field in template.model_fields.items()}
        shown = {name: value for name, value in shown.items() if name not in told and value != defaults[name]}
    else:  # an array's elements would run to pages
        arrays = dict.fromkeys(name.partition("[")[0] for name in shown if "[" in name)
        shown = {name: value for name, value in shown.items() if "[" not in name}
        for stem in arrays:
            values = [value for name, value in unit.parameters.items() if name.startswith(f"{stem}[")]
            shown[stem] = values if len(values) <= 8 else f"[{spell(values[0])} and {len(values) - 1} more]"
    words = f"{unit.id} is a {unit.template}{'' if template else ' (your own model)'}"
    words += f" with {settings('unit', unit.template, shown)}" if shown else ""
    return words + (f", updated every {format_duration(unit.period)}." if unit.period else ".")


def _loop(plant: Plant, loop: Loop) -> str:
    unit = plant.units[loop.id]
    mode = value_at(plant, loop.mode, plant.initial[loop.mode]) if loop.mode in plant.initial else "a wired mode"
    remote = mode == "CAS" and f"{loop.id}.rsp" in plant.signals
    aim = f"{loop.id}.rsp" if remote else value_at(plant, loop.setpoint, plant.initial[loop.setpoint])
    tuning = {name: unit.parameters[name] for name in ("Kc", "Ti", "Td") if name == "Kc" or unit.parameters[name]}
    return (
        f"{loop.id} {'would hold' if mode == 'MAN' else 'holds'} {unit.parameters.get('measures', loop.true_value)} "
        f"at {aim}: it reads {loop.reading} and {f'moves {loop.valve}' if loop.valve else f'sets {loop.inner}.rsp'}. "
        f"It starts in {mode}, with {settings('unit', unit.template, tuning)}."
    )


def _wiring(plant: Plant) -> Iterator[str]:
    true_values = {loop.true_value for loop in plant.loops.values()}
    yield from (f"{wire.origin} feeds {wire.target}." for wire in plant.wires if wire.target not in true_values)
    for each in plant.operators:
        inputs = ", ".join(f"{port} = {spell(signal)}" for port, signal in each.inputs.items())
        words = f"{each.id} is the operator {each.kind}"
        words += f" ({text})" if (text := settings("operator", each.kind, each.parameters)) else ""
        words += f" of {inputs}" if inputs else ""
        yield words + (f", updated every {format_duration(each.period)}." if each.period else ".")


def _disturbances(plant: Plant) -> Iterator[str]:
    effects: dict[str, list[str]] = defaultdict(list)
    for edge in (
        causal_edges(machine_of(plant).lowered, list(plant.signals), defaultdict(float)) if plant.sources else ()
    ):
        effects[edge.cause].append(edge.effect)
    readers = {device.measures: tag for tag, device in plant.instruments.items()}
    watched = {loop.true_value for loop in plant.loops.values()} | readers.keys()
    for source in plant.sources:
        reached = [source.id]
        seen = set(reached)
        for name in reached:
            new = [effect for effect in effects[name] if effect not in seen]
            seen.update(new)
            reached += new
        hit = [name for name in reached[1:] if name in watched] or reached[1:]
        law = settings("source", source.kind, source.parameters)
        how = f"{_SOURCES.get(source.kind, 'varies')} ({source.kind}: {law})"
        known = f"measured by {readers[source.id]}" if source.id in readers else "unmeasured"
        yield f"{source.id} {how}. It is {known}, and acts on {series(hit) or 'nothing'}."
    if not plant.sources:
        yield "No source drives any port or signal."
    own = {f"{loop}.{port}" for loop in plant.loops for port in ("man_out", "rsp", "feedforward")}
    ports = [n for n in plant.initial if n in plant.signals and plant.signals[n].role == "input" and n not in own]
    if idle := [f"{n} {value_at(plant, n, plant.initial[n])}" for n in ports if not n.endswith(".installed")]:
        yield f"Undriven ports start at: {series(idle, 20)}."


def _measurements(plant: Plant) -> Iterator[str]:
    for tag, device in plant.instruments.items():
        absent = plant.initial.get(f"{tag}.installed") == 0
        yield f"{tag} {phrases.instrument(device)}{', once it is installed' if absent else ''}."
    if not plant.instruments:
        yield "Nothing is measured."


def _timeline(plant: Plant) -> Iterator[str]:
    if plant.start_regime is not None:
        values = phrases.assignments(plant, plant.regimes[plant.start_regime])
        yield f"It starts in regime {plant.start_regime} ({values or 'no change'})."
    entries = phrases.timeline(plant)
    for entry in entries:
        name = f" [{entry.id}]" if entry.id else ""
        yield f"At {format_duration(entry.at)}, {phrases.happening(plant, entry)}{name}."
    if not entries:
        yield "No event is scheduled."
