"""A few lanes that run as one SIMD vector, each with its own events."""

import heapq
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from homeostat_sim import _limits
from homeostat_sim._engine.failure import raise_if_failed
from homeostat_sim._engine.machine import Action, Machine
from homeostat_sim._engine.noise import Noise
from homeostat_sim._engine.ramps import KnobRamps, Ramp
from homeostat_sim._kernel.kernel import Floats, Kernel, Memory, Recorder
from homeostat_sim._parts import Event
from homeostat_sim._problems import Invalid
from homeostat_sim._program.program import INTERRUPT_SLOT
from homeostat_sim._scenario.scalars import format_duration


@dataclass(frozen=True)
class Lane:
    """One of the scenario's lanes, or its twin `without` some faults."""

    index: int
    without: frozenset[int] = frozenset()


@dataclass
class _Running:
    lane: Lane
    memory: Floats
    knobs: dict[str, KnobRamps] = field(default_factory=dict)
    raised: set[str] = field(default_factory=set)
    log: list[Event] = field(default_factory=list)
    alarm_edges: int = 0


class Group:
    def __init__(self, machine: Machine, kernel: Kernel, start: Memory, lanes: Sequence[Lane]) -> None:
        self.machine, self.kernel, self.size = machine, kernel, len(lanes)
        self.memory = Memory(start.slots.copy(), start.heap.copy(), start.rings)
        # Spare elements of the vector repeat the last lane, so they cannot fail in a way of their own.
        padded = [*lanes, *[lanes[-1]] * (start.slots.shape[1] - len(lanes))]
        self.lanes = [_Running(lane, self.memory.slots[:, i]) for i, lane in enumerate(padded)]
        self.noise = Noise(machine, [machine.noise_keys[lane.index] for lane in padded])
        self.order = itertools.count()
        self.agenda: list[tuple[int, int, Action, Sequence[_Running]]] = [
            (action.step, next(self.order), action, self.lanes) for action in self.machine.actions
        ]

    def advance(self, feeds: Floats, start: int, stop: int, recorder: Recorder) -> None:
        step = start
        while step < stop:
            while self.agenda and self.agenda[0][0] <= step:
                _, _, action, lanes = heapq.heappop(self.agenda)
                for running in lanes:
                    lane = running.lane
                    if (action.lanes is None or lane.index in action.lanes) and action.fault not in lane.without:
                        self.apply(action, running, step)
            until = min(stop, self.agenda[0][0]) if self.agenda else stop
            step = self.kernel(self.memory, feeds, start, step, until, recorder)
            for running in self.lanes:
                if running.memory[INTERRUPT_SLOT]:
                    self.interrupted(running, step - 1)

    def apply(self, action: Action, running: _Running, step: int) -> None:
        event, layout = action.event, self.machine.layout
        if action.op == "reset":
            running.memory[layout.states[action.address]] = 0
        elif action.address:
            ramps = self.ramps(action.address, running)
            if action.op == "add":
                ramps.terms[action.fault] = Ramp(ramps.knob.value, action.value, step, action.over)
            elif action.op == "remove":
                del ramps.terms[action.fault]
            elif action.op != "log":
                ramps.terms[None] = ramp = self.change(action, ramps, running, step)
                event = event and replace(event, before=_or_none(ramp.start), after=_or_none(ramp.end))
            if action.address in layout.knobs:
                ramps.write(running.memory, layout.knobs[action.address], step)
            if action.over:  # come back to level the line off
                self.plan(step + action.over, Action(step + action.over, "log", action.address), running)
        if event:
            self.log(running, event, step)

    def change(self, action: Action, ramps: KnobRamps, running: _Running, step: int) -> Ramp:
        current = ramps.terms[None].at(step)
        if action.op == "borrow":
            ramps.saved = ramps.terms[None].end
        if action.op == "restore":
            return Ramp(current, ramps.saved, step)
        if math.isnan(current) and (stand_in := ramps.knob.while_unset):
            if stand_in in self.machine.trace.knobs:  # a setting is known even before the first step
                current = self.ramps(stand_in, running).terms[None].at(step)
            else:
                current = float(running.memory[self.machine.layout.signals[stand_in]])
        target = {"shift": current + action.value, "scale": current * action.value}.get(action.op, action.value)
        try:
            ramps.knob.check(target)
        except Invalid as bad:
            bad.reason += f" {self.when(running, step)}"
            raise self.machine.error(bad, action.place) from None
        if action.op != "borrow":  # the end of a task does not undo what was set while it lasted
            ramps.saved = target
        return Ramp(current, target, step, action.over)

    def ramps(self, address: str, running: _Running) -> KnobRamps:
        return running.knobs.setdefault(address, KnobRamps(self.machine.trace.knobs[address]))

    def interrupted(self, running: _Running, step: int) -> None:
        raise_if_failed(self.machine, running.memory, self.when(running, step))
        for alarm in self.machine.alarms:
            raised = bool(running.memory[self.machine.layout.signals[alarm.id]])
            if raised == (alarm.id in running.raised):
                continue
            running.raised ^= {alarm.id}
            running.alarm_edges += 1
            logged = running.alarm_edges <= _limits.LOGGED_ALARMS
            kind: Literal["alarm", "alarm_end"] = "alarm" if raised else "alarm_end"
            if logged:
                self.log(running, Event(0, 0, kind, alarm.id, alarm.signal), step)
            for action in self.machine.interlocks[alarm.id] if raised else ():
                self.plan(step + 1, action if logged else replace(action, event=None), running)

    def plan(self, step: int, action: Action, running: _Running) -> None:
        heapq.heappush(self.agenda, (step, next(self.order), action, [running]))

    def log(self, running: _Running, event: Event, step: int) -> None:
        running.log.append(replace(event, time=self.machine.clock.seconds(step), lane=running.lane.index))

    def when(self, running: _Running, step: int) -> str:
        time = f"at {format_duration(self.machine.clock.seconds(step))}" if step >= 0 else "during the burn-in"
        return time + (f" in lane {running.lane.index}" if len(self.machine.noise_keys) > 1 else "")


def _or_none(value: float) -> float | None:
    return None if math.isnan(value) else value
