"""Faults and degradation: from their entries to effects on parts."""

import math
from bisect import bisect, insort
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from homeostat_sim import _limits
from homeostat_sim._blocks.scope import Effect
from homeostat_sim._library.ageing import AGEING, ParameterDrift
from homeostat_sim._library.faults import FAULTS, FaultKind
from homeostat_sim._library.maintenance import TASKS
from homeostat_sim._parts import Degradation, Fault
from homeostat_sim._plant.circuit import Circuit, Node, Part, lookup
from homeostat_sim._plant.random_events import arrivals, sample
from homeostat_sim._plant.targets import find_part
from homeostat_sim._plant.timeline import Timeline
from homeostat_sim._problems import Invalid, Place, quote, suggest
from homeostat_sim._program.trace import Knob, Trace, wire
from homeostat_sim._program.values import Value
from homeostat_sim._scenario.scalars import format_duration
from homeostat_sim._scenario.sections import DegradationEntry, FaultEntry, RandomFaultsEntry


def add_fault(timeline: Timeline, entry: FaultEntry, place: Place) -> None:
    circuit, clock = timeline.circuit, timeline.circuit.clock
    name, kind = _kind(circuit, entry.target, entry.fault, "fault")
    part = _part(circuit, entry.target, name, kind)
    over, magnitude = timeline.ramp(entry.profile, entry.over, kind.over), entry.magnitude
    if kind.needs_magnitude and magnitude is None:
        fix = f"Give it one here, or a default in the model's `faults`. {kind.doc}"
        raise Invalid("missing_key", f"{name} needs a `magnitude`", fix)
    if kind.magnitude is None and not kind.needs_magnitude:
        if magnitude is not None or over:
            circuit.findings.warn(place, "no_effect", f"{name} has no size and no ramp", "Keep only `at` and `until`.")
        over, magnitude = 0.0, None
    elif magnitude is None:
        low, high = part.instrument.span if part.instrument and kind.of_span else (0, 100)
        magnitude = kind.magnitude if kind.part == "model" else (kind.magnitude or 0) * (high - low) / 100
    elif not kind.bounds[0] <= magnitude <= kind.bounds[1]:
        fix = f"Keep it between {kind.bounds[0]:g} and {kind.bounds[1]:g}. {kind.doc}"
        raise Invalid("out_of_range", f"{magnitude:g} is no magnitude for {name}", fix, "magnitude")
    elif magnitude == (kind.combine == "product"):
        circuit.findings.warn((*place, "magnitude"), "no_effect", f"{magnitude:g} changes nothing", kind.doc)
    at, until = clock.on_grid(entry.at), None if entry.until is None else clock.on_grid(entry.until)
    if entry.until is not None and entry.until <= entry.at:
        raise Invalid("out_of_range", "`until` is not after `at`", "Give the time at which the fault ends.", "until")
    if is_short := entry.until is not None and until == at:
        until, step = clock.seconds(clock.step(at) + 1), format_duration(clock.dt)
        reason = f"the fault is shorter than dt and falls between two steps, so it is made to last one step of {step}"
        circuit.findings.warn((*place, "until"), "off_grid", reason, clock.finer_step(entry.at, entry.until))
    lanes = timeline.chosen_lanes(entry.lanes)
    if timeline.happens(entry.at, place):
        fault = Fault(at, part.owner, part.name, name, magnitude, over, until, None, lanes, entry.id)
        timeline.faults.append((place, fault))
        timeline.possible_faults[part.name, name] = kind
        if place[0] == "interventions" and not is_short:
            timeline.scripted(entry.at, (*place, "at"))
            timeline.scripted(entry.until or 0, (*place, "until"))


def _kind(circuit: Circuit, target: str, written: str, *place: str) -> tuple[str, FaultKind]:
    """A model's own kinds come before the library's."""
    circuit.skip_if_broken(target.strip())
    model = circuit.model_of(target.strip())
    if model and not model.faults and written.strip().lower() not in FAULTS:
        fix = f"Declare it in the model: faults: {{{written}: {{parameter: NAME, acts: factor}}}}."
        raise Invalid("unknown_fault", f"the model of {target} has no fault {quote(written)}", fix, *place)
    if not model:  # so that a model's fault on the wrong target is blamed on the target
        for other in filter(None, map(circuit.model_of, circuit.units)):
            if written in other.faults and written.lower() not in FAULTS:
                find_part(circuit, target, "model", written, "target")
    own = model.faults if model else {}
    return lookup(written, own if own and written.strip().lower() not in FAULTS else FAULTS | own, "fault", *place)


def _part(circuit: Circuit, target: str, fault: str, kind: FaultKind) -> Part:
    part = find_part(circuit, target, kind.part, fault, "target")
    if kind.part == "sensor" and kind.site == "noise" and part.instrument and not part.instrument.noise:
        reason = f"{fault} multiplies the noise, and {part.name} has none"
        raise Invalid("not_applicable", reason, "Give it another `sensor`, or a noise of its own.", "target")
    return part


def add_random_faults(timeline: Timeline, entry: RandomFaultsEntry, place: Place, seen: Counter[str]) -> None:
    circuit = timeline.circuit
    kinds = {
        (target, written): _kind(circuit, target, written, "kinds", written)
        for target in entry.target
        for written in entry.kinds
    }
    for written in entry.magnitude.keys() - entry.kinds.keys():
        reason = f"{quote(written)} is not among `kinds`"
        raise Invalid("unknown_fault", reason, suggest(written, entry.kinds), "magnitude", written)
    # Checked for every pair, so that a mistake does not depend on what is drawn.
    for (target, written), (name, kind) in kinds.items():
        timeline.possible_faults[_part(circuit, target, name, kind).name, name] = kind
        if kind.needs_magnitude and written not in entry.magnitude:
            fix = f"Add magnitude: {{{written}: SIZE}}, or a default in the model's `faults`. {kind.doc}"
            raise Invalid("missing_key", f"{name} needs a `magnitude`", fix)
    timeline.in_time(entry.after, (*place, "after"))
    timeline.rules.append(entry)
    label = ",".join(entry.target)
    seen[label] += 1
    times, sizes = (timeline.rng("faults", label, seen[label], what) for what in ("times", "sizes"))
    for at, target, written in list(arrivals(entry, timeline.end, times)):
        fields: dict[str, Any] = {"at": at, "target": target, "fault": written}
        if written in entry.magnitude:
            fields["magnitude"] = sample(entry.magnitude[written], sizes, "magnitude", kinds[target, written][1].bounds)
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
    if model := circuit.model_of(part.name):
        if not isinstance(block, ParameterDrift):
            return
        block = block.model_copy(update={"parameter": model.changeable(block.parameter)})
        signal = f"{part.name}.{block.parameter}.{kind.signal}"
    if signal in circuit.signals:
        raise Invalid("conflict", f"{part.name} already has {name}", "Keep one entry, with the rates added up.")
    unit = circuit.signals[part.name].unit if part.name in circuit.signals else ""
    circuit.declare(signal, unit, "process", place)
    if block:
        low, high = part.instrument.span if part.instrument else (0, 0)
        inputs = {"cv": wire(f"{part.owner}.cv"), "span": Value("given", (), high - low)}
        circuit.nodes[signal] = Node(signal, block, place, dict(inputs))
        timeline.ageing[signal] = block
        parameters = block.model_dump(by_alias=True)
        timeline.degradation.append((place, Degradation(part.owner, part.name, name, signal, parameters)))


def fault_address(part: str, kind: str) -> str:
    return f"{part}:{kind}"


def effects_on_blocks(timeline: Timeline, trace: Trace) -> dict[tuple[str, str], list[Effect]]:
    """Faults of one kind on one part share a knob, so that their number, even 0, does not change the kernel."""
    effects: dict[tuple[str, str], list[Effect]] = {}
    parts = timeline.circuit.parts
    for (part, name), kind in sorted(timeline.possible_faults.items(), key=lambda item: _turn(item[0][1], item[1])):
        address = fault_address(part, name)
        trace.knobs[address] = Knob(address, float(kind.combine == "product"), combine=kind.combine)
        site = parts[part][kind.part].block, kind.site
        effects.setdefault(site, []).append(Effect(kind.act, Value("knob", (), address)))
    for _, ageing in timeline.degradation:
        law = timeline.ageing[ageing.signal]
        site = parts[ageing.part][law.part].block, law.acts_at()
        effects.setdefault(site, []).append(Effect(law.act, wire(ageing.signal)))
    return effects


def _turn(name: str, kind: FaultKind) -> tuple[int, str]:
    """The order in which faults act at one site. On a model's parameter, factors come before offsets."""
    return (kind.combine == "sum" if kind.part == "model" else list(FAULTS).index(name)), name


def find_maintained(timeline: Timeline, target: str, task: str) -> Part:
    """A task of the library also reaches a model whose faults or drift name it."""
    circuit, unit = timeline.circuit, target.strip()
    model, needs = circuit.model_of(unit), TASKS[task].part
    laws = (timeline.ageing[ageing.signal] for _, ageing in timeline.degradation if ageing.part == unit)
    if model and (
        any(task in kind.repaired_by for kind in model.faults.values()) or any(law.is_repaired_by(task) for law in laws)
    ):
        needs = "model"
    return find_part(circuit, target, needs, task, "target")


def faults_with_ends(timeline: Timeline) -> tuple[Fault, ...]:
    """In order of time. A repair on the step of a fault comes before it."""
    clock = timeline.circuit.clock
    repairs: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _, job in timeline.maintenance:
        insort(repairs[job.part, job.task], job.at)
    faults = []
    in_force: dict[tuple[str, str], list[float]] = defaultdict(list)
    for place, fault in sorted(timeline.faults, key=lambda item: item[1].at):
        schedules = (repairs[fault.part, task] for task in timeline.possible_faults[fault.part, fault.kind].repaired_by)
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
