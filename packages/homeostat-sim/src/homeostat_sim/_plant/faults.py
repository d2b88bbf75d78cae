"""Faults and degradation: from their entries to effects on parts."""

import math
from bisect import bisect, insort
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from homeostat_sim import _limits
from homeostat_sim._blocks.scope import Effect
from homeostat_sim._library.ageing import AGEING
from homeostat_sim._library.faults import FAULTS
from homeostat_sim._parts import Degradation, Fault
from homeostat_sim._plant.circuit import Node, Part, lookup
from homeostat_sim._plant.random_events import arrivals, sample
from homeostat_sim._plant.targets import find_part
from homeostat_sim._plant.timeline import Timeline
from homeostat_sim._problems import Invalid, Place, quote, suggest
from homeostat_sim._program.trace import Knob, Trace, wire
from homeostat_sim._program.values import Value
from homeostat_sim._scenario.sections import DegradationEntry, FaultEntry, RandomFaultsEntry


def add_fault(timeline: Timeline, entry: FaultEntry, place: Place) -> None:
    circuit, clock = timeline.circuit, timeline.circuit.clock
    name, kind = lookup(entry.fault, FAULTS, "fault", "fault")
    part = _part(timeline, entry.target, name)
    over, magnitude = timeline.ramp(entry.profile, entry.over, kind.over), entry.magnitude
    if kind.magnitude is None:
        if magnitude is not None or over:
            circuit.findings.warn(place, "no_effect", f"{name} has no size and no ramp", "Keep only `at` and `until`.")
        over, magnitude = 0.0, None
    elif magnitude is None:
        low, high = part.instrument.span if part.instrument and kind.of_span else (0, 100)
        magnitude = kind.magnitude * (high - low) / 100
    elif not kind.bounds[0] <= magnitude <= kind.bounds[1]:
        fix = f"Keep it between {kind.bounds[0]:g} and {kind.bounds[1]:g}. {kind.doc}"
        raise Invalid("out_of_range", f"{magnitude:g} is no magnitude for {name}", fix, "magnitude")
    elif magnitude == (kind.combine == "product"):
        circuit.findings.warn((*place, "magnitude"), "no_effect", f"{magnitude:g} changes nothing", kind.doc)
    at, until = clock.on_grid(entry.at), None if entry.until is None else clock.on_grid(entry.until)
    if until is not None and until <= at:
        raise Invalid("out_of_range", "`until` is not after `at`", "Give the time at which the fault ends.", "until")
    lanes = timeline.chosen_lanes(entry.lanes)
    if timeline.happens(entry.at, place):
        fault = Fault(at, part.owner, part.name, name, magnitude, over, until, None, lanes, entry.id)
        timeline.faults.append((place, fault))
        timeline.possible_faults[part.name, name] = None


def _part(timeline: Timeline, target: str, fault: str) -> Part:
    part = find_part(timeline.circuit, target, FAULTS[fault].part, fault, "target")
    if FAULTS[fault].site == "noise" and part.instrument and not part.instrument.noise:
        reason = f"{fault} multiplies the noise, and {part.name} has none"
        raise Invalid("not_applicable", reason, "Give it another `sensor`.", "target")
    return part


def add_random_faults(timeline: Timeline, entry: RandomFaultsEntry, place: Place, seen: Counter[str]) -> None:
    kinds = {written: lookup(written, FAULTS, "fault", "kinds", written)[0] for written in entry.kinds}
    for written in entry.magnitude.keys() - kinds.keys():
        reason = f"{quote(written)} is not among `kinds`"
        raise Invalid("unknown_fault", reason, suggest(written, kinds), "magnitude", written)
    # Checked for every pair, so that a mistake does not depend on what is drawn.
    for target in entry.target:
        for name in kinds.values():
            timeline.possible_faults[_part(timeline, target, name).name, name] = None
    timeline.in_time(entry.after, (*place, "after"))
    label = ",".join(entry.target)
    seen[label] += 1
    times, sizes = (timeline.rng("faults", label, seen[label], what) for what in ("times", "sizes"))
    for at, target, written in list(arrivals(entry, timeline.end, times)):
        fields: dict[str, Any] = {"at": at, "target": target, "fault": written}
        if written in entry.magnitude:
            fields["magnitude"] = sample(entry.magnitude[written], sizes, "magnitude", FAULTS[kinds[written]].bounds)
        add_fault(timeline, FaultEntry(**fields), place)


def add_degradation(timeline: Timeline, item: Any, place: Place) -> None:
    circuit = timeline.circuit
    entry, parameters = circuit.split(DegradationEntry, item, place)
    if entry is None:
        return
    name, kind = lookup(entry.kind, AGEING, "degradation", "kind")
    block = circuit.findings.parse(kind, parameters, place)
    part = find_part(circuit, entry.target, kind.part, name, "target")
    signal = f"{part.name}.{kind.signal}"
    if signal in circuit.signals:
        raise Invalid("conflict", f"{part.name} already has {name}", "Keep one entry, with the rates added up.")
    unit = circuit.signals[part.name].unit if part.name in circuit.signals else ""
    circuit.declare(signal, unit, "process", place)
    if block:
        low, high = part.instrument.span if part.instrument else (0, 0)
        inputs = {"cv": wire(f"{part.owner}.cv"), "span": Value("given", (), high - low)}
        circuit.nodes[signal] = Node(signal, block, place, dict(inputs))
        timeline.degradation.append((place, Degradation(part.owner, part.name, name, signal, block.model_dump())))


def fault_address(part: str, kind: str) -> str:
    return f"{part}:{kind}"


def effects_on_blocks(timeline: Timeline, trace: Trace) -> dict[tuple[str, str], list[Effect]]:
    """Faults of one kind on one part share a knob, so that their number, even 0, does not change the kernel."""
    effects: dict[tuple[str, str], list[Effect]] = {}
    parts = timeline.circuit.parts
    for part, name in sorted(timeline.possible_faults, key=lambda pair: list(FAULTS).index(pair[1])):
        address, kind = fault_address(part, name), FAULTS[name]
        trace.knobs[address] = Knob(address, float(kind.combine == "product"), combine=kind.combine)
        site = parts[part][kind.part].block, kind.site
        effects.setdefault(site, []).append(Effect(kind.act, Value("knob", (), address)))
    for _, ageing in timeline.degradation:
        law = AGEING[ageing.kind]
        site = parts[ageing.part][law.part].block, law.site
        effects.setdefault(site, []).append(Effect(law.act, wire(ageing.signal)))
    return effects


def faults_with_ends(timeline: Timeline) -> tuple[Fault, ...]:
    """In order of time. A repair on the step of a fault comes before it."""
    clock = timeline.circuit.clock
    repairs: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _, job in timeline.maintenance:
        insort(repairs[job.part, job.task], job.at)
    faults = []
    in_force: dict[tuple[str, str], list[float]] = defaultdict(list)
    for place, fault in sorted(timeline.faults, key=lambda item: item[1].at):
        schedules = (repairs[fault.part, task] for task in FAULTS[fault.kind].repaired_by)
        ends = [times[bisect(times, fault.at)] for times in schedules if times and times[-1] > fault.at]
        if fault.until is not None and clock.step(fault.until) < clock.steps:
            ends.append(fault.until)
        faults.append(replace(fault, ends=min(ends, default=None)))
        others = in_force[fault.part, fault.kind]
        others[:] = [*(end for end in others if end > fault.at), min(ends, default=math.inf)]
        if len(others) > _limits.FAULTS_AT_ONCE:
            reason = f"{fault.part} has more than the limit of {_limits.FAULTS_AT_ONCE:,} {fault.kind} faults at once"
            timeline.circuit.findings.error(place, "limit", reason, "End them with `until`, or plan repairs.")
            break
    return tuple(faults)
