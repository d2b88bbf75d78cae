"""The timeline as the engine sees it: small actions on knobs and states, each at a step."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Literal

from homeostat_sim._engine.machine import Action
from homeostat_sim._library.maintenance import TASKS
from homeostat_sim._parts import Change, Event, Fault
from homeostat_sim._plant.faults import fault_address
from homeostat_sim._plant.timeline import Timeline
from homeostat_sim._problems import Place
from homeostat_sim._program.trace import Knob
from homeostat_sim._scenario.clock import Clock
from homeostat_sim._scenario.scalars import MODES


def change_action(change: Change, clock: Clock, by: str, place: Place, lanes: frozenset[int] | None = None) -> Action:
    event = Event(0, 0, "change", change.target, by, over=change.over, id=change.id)
    step, over = clock.step(change.at), clock.step(change.over)
    return Action(step, change.action, change.target, change.value, over, lanes, event=event, place=place)


def schedule(timeline: Timeline, faults: Sequence[Fault], knobs: Mapping[str, Knob]) -> list[Action]:
    """Within a step: transitions, then maintenance, then faults, then changes in the order of the file."""
    clock = timeline.circuit.clock

    def some(lanes: tuple[int, ...]) -> frozenset[int] | None:
        return None if len(lanes) == len(timeline.lanes) else frozenset(lanes)

    actions = []
    for place, move in timeline.transitions:
        event = Event(0, 0, "transition", move.to, move.origin or "", over=move.over, id=move.id)
        actions.append(Action(clock.step(move.at), "log", event=event))
        for address, value in move.values.items():
            over = 0.0 if knobs[address].kind in {"mode", "switch", "state"} else move.over
            change = Change(move.at, address, value, "set", over, (), move.id)
            actions.append(change_action(change, clock, "transition", place))
    actions += _maintenance(timeline, knobs)
    for i, fault in enumerate(faults):
        address, lanes = fault_address(fault.part, fault.kind), some(fault.lanes)
        level = 1.0 if fault.magnitude is None else fault.magnitude
        event = Event(0, 0, "fault", fault.part, fault.kind, after=fault.magnitude, over=fault.over, id=fault.id)
        actions.append(Action(clock.step(fault.at), "add", address, level, clock.step(fault.over), lanes, i, event))
        if fault.ends is not None:
            event = Event(0, 0, "fault_end", fault.part, fault.kind, id=fault.id)
            actions.append(Action(clock.step(fault.ends), "remove", address, lanes=lanes, fault=i, event=event))
    actions += [change_action(c, clock, "intervention", place, some(c.lanes)) for place, c in timeline.changes]
    return sorted((action for action in actions if action.step < clock.steps), key=lambda action: action.step)


def _maintenance(timeline: Timeline, knobs: Mapping[str, Knob]) -> Iterator[Action]:
    circuit, clock = timeline.circuit, timeline.circuit.clock
    downtime: dict[tuple[str, str], list[list[int]]] = defaultdict(list)

    def logged(step: int, op: Literal["set", "borrow", "restore"], address: str, value: float) -> Action:
        return Action(step, op, address, value, event=Event(0, 0, "change", address, "maintenance"))

    for place, job in sorted(timeline.maintenance, key=lambda item: item[1].at):
        step = clock.step(job.at)
        event = Event(0, 0, "maintenance", job.part, job.task, over=job.duration or 0, id=job.id)
        yield Action(step, "log", event=event, place=place)
        for _, ageing in timeline.degradation:
            if ageing.part == job.part and timeline.ageing[ageing.signal].is_repaired_by(job.task):
                yield Action(step, "reset", f"{ageing.signal}:amount")
        if job.duration is None:
            yield from (logged(step, "set", f"{job.part}.{key}", value) for key, value in TASKS[job.task].sets.items())
            continue
        # Periods that overlap become one, or the end of the first would cut the second short.
        earlier, end = downtime[job.part, job.task], step + clock.step(job.duration)
        if earlier and step <= earlier[-1][1]:
            earlier[-1][1] = max(earlier[-1][1], end)
        else:
            earlier.append([step, end])
    for (part, task), periods in downtime.items():
        then = dict(TASKS[task].then)
        if "mode" in then and f"{part}.rsp" in circuit.drivers and knobs[f"{part}.mode"].value == MODES["CAS"]:
            then["mode"] = MODES["CAS"]
        for start, end in periods:
            for key, value in TASKS[task].sets.items():
                yield logged(start, "borrow", f"{part}.{key}", value)
                yield logged(end, "set" if key in then else "restore", f"{part}.{key}", then.get(key, 0.0))


def ramps_needed(actions: Sequence[Action], knobs: Mapping[str, Knob]) -> dict[str, int]:
    """For each knob that changes, how many straight lines it takes to describe it at any one time.

    Ramps that add make one line; ramps that multiply need one each.
    """
    edges: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for action in actions:
        if action.address in knobs:
            edges[action.address] += [(action.step, 1), (action.step + action.over, -1)] if action.over else []
    at_once = {address: max(accumulate(d for _, d in sorted(e)), default=0) for address, e in edges.items()}
    return {address: n if knobs[address].combine == "product" else min(n, 1) for address, n in at_once.items()}
