"""How the plant is run: changes, interlocks, regimes, production and maintenance."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from homeostat_sim._library.maintenance import TASKS
from homeostat_sim._parts import Alarm, Change, Maintenance, Transition
from homeostat_sim._plant.circuit import lookup
from homeostat_sim._plant.faults import find_maintained
from homeostat_sim._plant.random_events import campaigns, occurrences, sample
from homeostat_sim._plant.targets import find_knob, read_value
from homeostat_sim._plant.timeline import Timeline
from homeostat_sim._problems import AlreadyReported, Invalid, Place, quote, suggest
from homeostat_sim._program.trace import Knob
from homeostat_sim._scenario.scalars import format_duration
from homeostat_sim._scenario.sections import (
    AlarmEntry,
    CampaignsEntry,
    ChangeEntry,
    Head,
    MaintenanceEntry,
    PlanEntry,
    TimedChangeEntry,
    TransitionEntry,
)

Knobs = Mapping[str, Knob]
Regimes = dict[str, dict[str, float]]


def _change(timeline: Timeline, knobs: Knobs, entry: ChangeEntry, place: Place) -> Change:
    at = timeline.circuit.findings.at
    over, value = 0.0, None
    with at(place):
        over = timeline.ramp(entry.profile, entry.over, None)
    knob = find_knob(timeline.circuit, knobs, entry.target, "target")
    with at((*place, "value")):
        value = read_value(knob, entry.value, entry.action)
    if knob.kind in {"mode", "switch"} and (over or entry.action != "set"):
        raise Invalid("conflict", f"{knob.address} can only be set, at once", "Remove `over`, `profile` and `action`.")
    if knob.kind == "state" and over:
        fix = "Remove `over` and `profile`. To move it gradually, add a port to its rate."
        raise Invalid("conflict", f"{knob.address} is a state, so it can only jump", fix)
    if value is None:
        raise AlreadyReported
    return Change(0.0, knob.address, value, entry.action, over, timeline.lanes)


def add_change(timeline: Timeline, knobs: Knobs, entry: TimedChangeEntry, place: Place) -> None:
    lanes = timeline.lanes
    with timeline.circuit.findings.at(place):
        lanes = timeline.chosen_lanes(entry.lanes)
    change = _change(timeline, knobs, entry, place)
    if timeline.happens(entry.at, place):
        at = timeline.scripted(entry.at, (*place, "at"))
        timeline.changes.append((place, replace(change, at=at, lanes=lanes, id=entry.id)))
        _warn_if_merged(timeline, (change.target, at), entry.at, set(lanes), place)


def _warn_if_merged(timeline: Timeline, due: tuple[str, float], written: float, lanes: set[int], place: Place) -> None:
    """Two changes of one target within a step act together, so a pulse between them is lost."""
    others = timeline.written_times.setdefault(due, {})
    for other in [time for time, theirs in others.items() if time != written and theirs & lanes][:1]:
        times = " and ".join(map(format_duration, sorted((other, written))))
        reason = f"the changes of {due[0]} at {times} fall on one step, so the value between them never acts"
        timeline.between_steps.insert(0, ((*place, "at"), written, reason))
    others.setdefault(written, set()).update(lanes)


def add_alarm(timeline: Timeline, knobs: Knobs, entry: AlarmEntry, place: Place) -> None:
    then = []
    for i, change in enumerate(entry.then):
        with timeline.circuit.findings.at((*place, "then", i)):
            then.append(replace(_change(timeline, knobs, change, (*place, "then", i)), id=entry.id))
    if entry.shutdown and entry.then:
        reason = "the run ends when this alarm rises, so nothing under `then` happens"
        timeline.circuit.findings.warn((*place, "then"), "no_effect", reason, "Remove `then` or `shutdown`.")
    limits = (entry.above, entry.below, entry.deadband, entry.delay)
    alarm = Alarm(entry.id, entry.signal, *limits, tuple(then), entry.shutdown)
    timeline.alarms.append((place, alarm))


def add_plan(timeline: Timeline, knobs: Knobs, head: Head) -> Regimes:
    circuit, findings = timeline.circuit, timeline.circuit.findings
    regimes = {name: _regime(timeline, knobs, name, values or {}) for name, values in head.regimes.items()}
    plan = findings.parse(PlanEntry, head.plan, ("plan",)) or PlanEntry()
    used: set[str] = set()

    def known(name: str, *place: str | int) -> str:
        if name not in regimes:
            fix = suggest(name, regimes, "Define it under `regimes`.")
            raise Invalid("unknown_regime", f"there is no regime {quote(name)}", fix, *place)
        used.add(name)
        return name

    with findings.at(("plan",)):
        timeline.start = None if plan.start is None else known(plan.start, "start")
    moves: list[tuple[Place, TransitionEntry]] = []
    place: Place = ("plan", "production")
    if isinstance(plan.production, dict):
        if entry := findings.parse(CampaignsEntry, plan.production, place):
            with findings.at(place):
                moves = [(place, move) for move in _campaigns(timeline, entry, known)]
    elif isinstance(plan.production, list):
        moves = list(circuit.entries(TransitionEntry, plan.production, "plan", "production"))
    elif plan.production is not None:
        findings.error(place, "wrong_type", "a list belongs here", "Write [{at: 5d, to: REGIME, over: 4h}].")
    current = timeline.start
    timeline.initial = regimes[current] if current is not None else {}
    for place, move in sorted(moves, key=lambda item: item[1].at):
        with findings.at(place):
            values = regimes[known(move.to, "to")]
            if timeline.happens(move.at, place, len(values)):
                at, over = circuit.clock.on_grid(move.at), circuit.clock.on_grid(move.over)
                if isinstance(plan.production, list):
                    timeline.scripted(move.at, (*place, "at"))
                timeline.transitions.append((place, Transition(at, current, move.to, over, values, move.id)))
                current = move.to
    for name in [name for name in regimes if name not in used]:
        fix = "Name it in `plan.start` or `plan.production`, or remove it."
        findings.warn(("regimes", name), "no_effect", f"the plan never uses regime {quote(name)}", fix)

    seen: Counter[str] = Counter()
    for place, task in circuit.entries(MaintenanceEntry, plan.maintenance, "plan", "maintenance"):
        with findings.at(place):
            _add_maintenance(timeline, knobs, task, place, seen)
    return regimes


def _regime(timeline: Timeline, knobs: Knobs, name: str, values: dict[str, Any]) -> dict[str, float]:
    regime = {}
    for address, value in values.items():
        with timeline.circuit.findings.at(("regimes", name, address)):
            knob = find_knob(timeline.circuit, knobs, address)
            if knob.address in regime:
                raise Invalid("duplicate_key", f"{knob.address} is set twice", "Keep one.")
            regime[knob.address] = read_value(knob, value)
    return regime


def _campaigns(timeline: Timeline, entry: CampaignsEntry, known: Any) -> list[TransitionEntry]:
    if (entry.cycle is None) == (not entry.next):
        raise Invalid("conflict", "exactly one of `cycle` and `next` is needed", "Write `cycle: [A, B]`, for example.")
    names = [known(name, "cycle", i) for i, name in enumerate(entry.cycle or ())]
    for origin, weights in (entry.next or {}).items():
        names += [known(name, "next", origin) for name in (origin, *weights)]
    timeline.start = start = timeline.start or names[0]
    if isinstance(entry.campaign, dict):
        for name in entry.campaign:
            known(name, "campaign", name)
        for name in sorted({start, *names} - entry.campaign.keys()):
            raise Invalid("missing_key", f"regime {quote(name)} has no length", "Add it to `campaign`.", "campaign")
    if isinstance(length := entry.campaign[start] if isinstance(entry.campaign, dict) else entry.campaign, float):
        timeline.in_time(length, ("plan", "production", "campaign"))
    timeline.rules.append(entry)
    moves = campaigns(entry, start, timeline.end, timeline.rng("production"))
    return [TransitionEntry(at=at, to=to, over=over) for at, to, over in moves]


def _add_maintenance(
    timeline: Timeline, knobs: Knobs, entry: MaintenanceEntry, place: Place, seen: Counter[str]
) -> None:
    circuit = timeline.circuit
    name, kind = lookup(entry.task, TASKS, "task", "task")
    parts = list(dict.fromkeys(find_maintained(timeline, target, name) for target in entry.target))
    for address in (f"{part.name}.{key}" for part in parts for key in kind.sets):
        find_knob(circuit, knobs, address, "target")
    if (entry.at is None) == (entry.every is None):
        raise Invalid(
            "conflict", "exactly one of `at` and `every` is needed", "Give `at` for a task that is done once."
        )
    if entry.every is None and (entry.first, entry.jitter) != (None, None):
        raise Invalid("conflict", "`first` and `jitter` belong to `every`", "Remove them, or use `every` for `at`.")
    if kind.lasts == "always" and not entry.duration:
        raise Invalid("missing_key", f"a {name} needs a length", "Add `duration`, such as 4h.")
    if kind.lasts == "never" and entry.duration:
        fix = "Remove it. To take the unit down meanwhile, add a `stop`."
        circuit.findings.warn((*place, "duration"), "no_effect", f"{name} takes no time", fix)
    if isinstance(entry.jitter, float) and entry.jitter:
        fix = "For scatter, give a distribution: {uniform: [-1d, 1d]}."
        circuit.findings.warn((*place, "jitter"), "fixed_jitter", "this moves every time by the same amount", fix)
    if isinstance(due := entry.every if entry.first is None else entry.first, float):
        timeline.in_time(due, (*place, "every" if entry.first is None else "first"))
    timeline.rules += [entry] if entry.every is not None else []
    label = entry.id or f"{name} {','.join(entry.target)}"
    seen[label] += 1
    rng = timeline.rng("maintenance", label, seen[label])
    for at in occurrences(entry, timeline.end, rng):
        lasts = sample(entry.duration, rng, "duration") if entry.duration and kind.lasts != "never" else None
        if timeline.happens(at, place, len(parts)):
            start, length = circuit.clock.on_grid(at), None if lasts is None else circuit.clock.on_grid(lasts)
            if entry.every is None:
                timeline.scripted(at, (*place, "at"))
            timeline.maintenance += [
                (place, Maintenance(start, name, p.owner, p.name, length, entry.id)) for p in parts
            ]
