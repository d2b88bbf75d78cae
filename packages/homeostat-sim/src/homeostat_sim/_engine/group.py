"""A few lanes that run as one SIMD vector, each with its own events."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from homeostat_sim import _limits
from homeostat_sim._engine.alarms import new_edges
from homeostat_sim._engine.failure import raise_if_failed
from homeostat_sim._engine.machine import Action, Machine
from homeostat_sim._engine.noise import Noise
from homeostat_sim._engine.ramps import KnobRamps, Ramp
from homeostat_sim._kernel.kernel import Floats, Kernel, Memory, Recorder
from homeostat_sim._parts import Alarm, Event
from homeostat_sim._problems import Invalid, Problem, RunError
from homeostat_sim._program.program import INTERRUPT_SLOT, STOPPED_SLOT
from homeostat_sim._scenario.scalars import format_duration

NEVER = 2**62


@dataclass(frozen=True)
class Lane:
    """One of the scenario's lanes, or its twin `without` some faults."""

    index: int
    without: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Ending:
    """Why a lane went no further than `step`: it `failed` there, or was shut down. `slots` is its last memory."""

    step: int
    problem: Problem
    failed: bool
    slots: Floats


@dataclass
class Progress:
    """What has happened in a lane, beyond what the kernel's memory holds."""

    done: int = 0  # how many of the machine's actions are past
    planned: list[tuple[int, int, Action]] = field(default_factory=list)  # a heap of interlocks and ends of ramps
    plans: int = 0
    knobs: dict[str, KnobRamps] = field(default_factory=dict)
    edges: list[int] = field(default_factory=list)  # how often each alarm has changed
    alarm_edges: int = 0
    log: list[Event] = field(default_factory=list)
    ending: Ending | None = None

    def copy(self) -> "Progress":
        knobs = {address: ramps.copy() for address, ramps in self.knobs.items()}
        return replace(self, planned=[*self.planned], knobs=knobs, edges=[*self.edges], log=[*self.log])


class Group:
    """Each lane has a machine. They may differ in their numbers and events, but not in their program or rings.

    It works in `memory` itself. With `keep_going`, a lane that fails ends alone, where it would raise RunError.
    """

    def __init__(
        self,
        machines: Sequence[Machine],
        kernel: Kernel,
        memory: Memory,
        lanes: Sequence[Lane],
        keep_going: bool = False,
    ) -> None:
        self.kernel, self.memory, self.size, self.keep_going = kernel, memory, len(lanes), keep_going
        # Spare elements of the vector repeat the last lane, so they cannot fail in a way of their own.
        padded = [min(i, self.size - 1) for i in range(memory.slots.shape[1])]
        self.lanes = [Running(machines[k], lanes[k], memory, i) for i, k in enumerate(padded)]
        self.noise = Noise([(machines[k], machines[k].noise_keys[lanes[k].index]) for k in padded])
        self.due = -NEVER  # no lane has an action before this step
        self.has_endings = self.over = False  # whether any lane has ended, and whether all have
        self._interrupts = memory.slots[INTERRUPT_SLOT].data
        self._edge_counters = machines[0].alarm_memory[0] if machines[0].alarms else None
        self._edges_seen = b""

    def advance(self, feeds: Floats, start: int, stop: int, recorder: Recorder, reached: Callable[[int], None]) -> None:
        """What is recorded of a lane after its ending means nothing.

        `reached(step)` is called whenever the kernel pauses, as it does when equations have kept it busy for long.
        """

        def run(first: int, last: int) -> int:
            if (step := self.kernel(self.memory, feeds, start, first, last, recorder)) < last:
                reached(step)
            return step

        self.drive(run, start, stop)

    def drive(self, run: Callable[[int, int], int], step: int, stop: int) -> None:
        """`run(start, stop)` calls the kernel."""
        while step < stop and not self.over:
            if self.due <= step:
                self.each(Running.apply_due, step)
                continue
            step = run(step, stop if stop < self.due else self.due)
            if any(self._interrupts) or (self._edge_counters is not None and self._alarms_changed()):
                self.each(Running.review, step - 1)

    def each(self, work: "Callable[[Running, int], None]", step: int) -> None:
        """Do something in each lane that still runs, and see what is due next."""
        for running in self.lanes:
            if not running.progress.ending:
                try:
                    work(running, step)
                except RunError as error:
                    if not self.keep_going:
                        raise
                    running.end(step, error.problem, failed=True)
        living = [running for running in self.lanes if not running.progress.ending]
        self.due, self.over = min((running.next_action() for running in living), default=NEVER), not living
        self.has_endings = len(living) < len(self.lanes)

    def resume(self, progress: Sequence[Progress]) -> None:
        """Go on from a saved point, once the memory has been put back."""
        for running, saved in zip(self.lanes, progress, strict=True):
            running.progress = saved.copy()
        self.due, self.over, self._edges_seen = -NEVER, False, b""
        self.has_endings = any(saved.ending for saved in progress)

    def _alarms_changed(self) -> bool:
        before, self._edges_seen = self._edges_seen, self.memory.slots[self._edge_counters].tobytes()
        return before != self._edges_seen


class Running:
    """One lane of a group: it applies the lane's actions, and keeps its log."""

    def __init__(self, machine: Machine, lane: Lane, memory: Memory, column: int) -> None:
        self.machine, self.lane = machine, lane
        self.memory, self.heap, self.rings = memory.slots[:, column], memory.heap[:, column], memory.rings
        self.progress = Progress(edges=[0] * len(machine.alarms))

    def next_action(self) -> int:
        actions, progress = self.machine.actions, self.progress
        scheduled = actions[progress.done].step if progress.done < len(actions) else NEVER
        return min(scheduled, progress.planned[0][0]) if progress.planned else scheduled

    def end(self, step: int, problem: Problem, failed: bool) -> None:
        self.progress.ending = Ending(step, problem, failed, self.memory.copy())
        self.memory[STOPPED_SLOT] = 1  # it still fills its element of the vector, but interrupts no more

    def apply_due(self, step: int) -> None:
        self.apply_scheduled(step)
        self.apply_planned(step)

    def apply_scheduled(self, step: int) -> None:
        """The scenario's actions up to this step. They come before those that were planned during the run."""
        actions, progress, lane = self.machine.actions, self.progress, self.lane
        while progress.done < len(actions) and (action := actions[progress.done]).step <= step:
            progress.done += 1
            if (action.lanes is None or lane.index in action.lanes) and action.fault not in lane.without:
                self.apply(action, step)

    def apply_planned(self, step: int) -> None:
        planned = self.progress.planned
        while planned and planned[0][0] <= step:
            self.apply(heapq.heappop(planned)[2], step)

    def apply(self, action: Action, step: int) -> None:
        event, layout = action.event, self.machine.layout
        before = after = None
        if action.op == "reset":
            self.memory[layout.states[action.address]] = 0
        elif action.address:
            ramps = self.ramps(action.address)
            if action.op == "add":
                ramps.terms[action.fault] = Ramp(ramps.knob.value, action.value, step, action.over)
            elif action.op == "remove":
                del ramps.terms[action.fault]
            elif action.op != "log":
                ramps.terms[None] = ramp = self.change(action, ramps, step)
                before, after = _or_none(ramp.start), _or_none(ramp.end)
            if action.address in layout.knobs:
                ramps.write(self.memory, layout.knobs[action.address], step)
            if action.over:  # come back to level the line off
                self.plan(step + action.over, Action(step + action.over, "log", action.address))
        if event:
            time, after = self.machine.clock.seconds(step), event.after if after is None else after
            self.progress.log.append(
                Event(
                    time, self.lane.index, event.kind, event.target, event.detail, before, after, event.over, event.id
                )
            )

    def change(self, action: Action, ramps: KnobRamps, step: int) -> Ramp:
        current = ramps.terms[None].at(step)
        if ramps.knob.kind == "state":
            current = float(self.memory[self.machine.layout.knobs[action.address].first])
        if action.op == "borrow":
            ramps.saved = ramps.terms[None].end
        if action.op == "restore":
            return Ramp(current, ramps.saved, step)
        if math.isnan(current) and (stand_in := ramps.knob.while_unset):
            if stand_in in self.machine.trace.knobs:  # a setting is known even before the first step
                current = self.ramps(stand_in).terms[None].at(step)
            else:
                current = float(self.memory[self.machine.layout.signals[stand_in]])
        target = {"shift": current + action.value, "scale": current * action.value}.get(action.op, action.value)
        try:
            ramps.knob.check(target)
        except Invalid as bad:
            bad.reason += f" {self.when(step)}"
            raise self.machine.error(bad, action.place) from None
        if action.op != "borrow":  # the end of a task does not undo what was set while it lasted
            ramps.saved = target
        return Ramp(current, target, step, action.over)

    def ramps(self, address: str) -> KnobRamps:
        knobs = self.progress.knobs
        if address not in knobs:
            knob = self.machine.trace.knobs[address]
            knobs[address] = KnobRamps(replace(knob, value=self.machine.first_value(address)))
        return knobs[address]

    def review(self, step: int) -> None:
        """After the kernel has run this step: raise if the lane has failed, and see to its alarms."""
        machine, progress = self.machine, self.progress
        if self.memory[INTERRUPT_SLOT]:
            self.raise_if_failed(self.memory, step)
        if machine.alarms:
            flooded = progress.alarm_edges > _limits.LOGGED_ALARMS
            # Once the log is full, only this step's edges can matter, since an alarm that acts interrupts at once.
            edges = new_edges(machine, self.memory, self.heap, self.rings, progress.edges, latest=flooded)
            for at, index, raised in edges:
                if at == step or not flooded:
                    self.alarm_changed(machine.alarms[index], raised, at)

    def raise_if_failed(self, memory: Floats, step: int) -> None:
        raise_if_failed(self.machine, memory, self.when(step))

    def alarm_changed(self, alarm: Alarm, raised: bool, step: int) -> None:
        self.progress.alarm_edges += 1
        logged = self.progress.alarm_edges <= _limits.LOGGED_ALARMS
        if logged:
            time = self.machine.clock.seconds(step)
            event = Event(time, self.lane.index, "alarm" if raised else "alarm_end", alarm.id, alarm.signal)
            self.progress.log.append(event)
        for action in self.machine.interlocks[alarm.id] if raised else ():
            self.plan(step + 1, action if logged else replace(action, event=None))
        if raised and alarm.shutdown and not self.progress.ending:
            self.shut_down(alarm, step)

    def shut_down(self, alarm: Alarm, step: int) -> None:
        machine = self.machine
        value = float(self.memory[machine.layout.signals[alarm.signal]])
        event = Event(machine.clock.seconds(step), self.lane.index, "shutdown", alarm.id, alarm.signal, after=value)
        self.progress.log.append(event)
        reason = f"{alarm.id} shut the plant down {self.when(step)}, with {alarm.signal} at {value:.6g}"
        bad = Invalid("shutdown", reason, "Later rows are empty. To run on, remove `shutdown` from the alarm.")
        self.end(step, machine.problem(bad, machine.places[alarm.id]), failed=False)

    def plan(self, step: int, action: Action) -> None:
        self.progress.plans += 1
        heapq.heappush(self.progress.planned, (step, self.progress.plans, action))

    def when(self, step: int) -> str:
        time = f"at {format_duration(self.machine.clock.seconds(step))}" if step >= 0 else "during the burn-in"
        return time + (f" in lane {self.lane.index}" if len(self.machine.noise_keys) > 1 else "")


def _or_none(value: float) -> float | None:
    return None if math.isnan(value) else value
