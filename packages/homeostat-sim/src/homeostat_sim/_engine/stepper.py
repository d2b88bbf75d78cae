"""Advances lanes a few steps at a time, with inputs set and signals read in between."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.group import NEVER, Ending, Group, Lane, Progress, Running
from homeostat_sim._engine.machine import Action, Machine
from homeostat_sim._engine.noise import feed_buffer
from homeostat_sim._engine.stack import stacked, width_for
from homeostat_sim._kernel.compiled import compiled
from homeostat_sim._kernel.kernel import Floats, Memory
from homeostat_sim._problems import RunError
from homeostat_sim._program.program import STOPPED_SLOT

_BLOCK = 1024  # steps of noise that are drawn at once; few, since a restore may draw them again


@dataclass(frozen=True)
class Saved:
    step: int
    slots: Floats
    heap: Floats
    progress: list[list[Progress]]
    origin: int
    generators: list[NDArray[np.uint64]]  # as they were at `origin`


class Stepper:
    """`step` is the next step to run. The machines have one shape and the same inputs. A lane that fails ends alone.

    A row of a run holds the signals after its step, which depend on inputs that may not have been set yet. So
    `row` runs that step on a copy of the slots. Rings need no copy: the real step writes the same cells again.
    """

    def __init__(self, machines: Sequence[Machine], lanes: Sequence[Lane], starts: Sequence[Memory]) -> None:
        self.count, self.width, self._lanes = len(lanes), width_for(len(lanes)), lanes
        self.kernel = compiled(machines[0].program, self.width)
        self._shares = [slice(first, first + self.width) for first in range(0, self.count, self.width)]
        # One array [group, slot, lane], so that an input is set and a signal read in all groups at once.
        self.slots, self.heap = (
            np.empty((len(self._shares), len(part), self.width)) for part in (starts[0].slots, starts[0].heap)
        )
        self.ahead, rings = self.slots.copy(), starts[0].rings
        self._memories, self._ahead = (
            [Memory(slots, heap, rings) for slots, heap in zip(each, self.heap, strict=True)]
            for each in (self.slots, self.ahead)
        )
        self._stopped_ahead = self.ahead[:, STOPPED_SLOT]
        self._feeds = [feed_buffer(machines[0].program.feeds, self.width) for _ in self._shares]
        self._padded = np.minimum(np.arange(self.slots[:, 0].size), self.count - 1).reshape(-1, self.width)
        self.machine, self._origin = machines[0], NEVER
        self._generators: list[NDArray[np.uint64]] = []
        self.direct = self._direct_slots(machines)
        self.restart(machines, starts)

    def restart(self, machines: Sequence[Machine], starts: Sequence[Memory]) -> None:
        """From t = 0, with machines that differ from the first ones only in their numbers and noise."""
        self.machine, self.groups = machines[0], []
        for share, memory in zip(self._shares, self._memories, strict=True):
            start = stacked(starts[share], self.width)
            memory.slots[...], memory.heap[...] = start.slots, start.heap
            self.groups.append(Group(machines[share], self.kernel, memory, self._lanes[share], keep_going=True))
        self.lanes = [running for group in self.groups for running in group.lanes[: group.size]]
        self.endings: dict[int, Ending] = {}
        self.step = -self.machine.clock.burn_in
        self._draw(self.step)
        self.advance(-self.step)

    def set(self, address: str, values: float | Floats) -> None:
        """As the last of the scenario's events at this step. `values` is one number, or one for each lane."""
        self._row_is_fresh = False
        spread = values[self._padded] if isinstance(values, np.ndarray) else values
        if (slots := self.direct.get(address)) is not None:
            slots[...] = spread + 0.0  # as an event, which makes -0 into 0
            return
        for group, numbers in zip(self.groups, np.broadcast_to(spread, self._padded.shape).tolist(), strict=True):
            value_in = dict(zip(group.lanes, numbers, strict=True))

            def apply(running: Running, step: int, value_in: dict[Running, float] = value_in) -> None:
                running.apply_scheduled(step)
                running.apply(Action(step, "set", address, value_in[running]), step)

            group.each(apply, self.step)
        self._note_endings()

    def advance(self, steps: int) -> None:
        self._row_is_fresh, stop = False, self.step + steps
        while self.step < stop:
            step, until = self.step, min(stop, self.block_end)
            for group, run in zip(self.groups, self._runs, strict=False):
                group.drive(run, step, until)
            self.step = until
            if until == self.block_end:
                self._draw(until)
        self._note_endings()

    def row(self) -> Floats:
        """The slots [group, slot, lane] after this step. A lane that failed is NaN; one that shut down stands still."""
        if not self._row_is_fresh:
            step = self.step
            due = [i for i, group in enumerate(self.groups) if group.due <= step]
            for i in due:
                self.groups[i].each(Running.apply_scheduled, step)
            self.ahead[...] = self.slots
            self._stopped_ahead.fill(1)  # a row shows the states before its step, so models need not move
            for i in due:
                self._preview_planned(i)
            for run in self._runs_ahead:
                run(step, step + 1)
            if due:
                self._note_endings()
            for lane, ending in self.endings.items():
                self.ahead[lane // self.width, :, lane % self.width] = np.nan if ending.failed else ending.slots
            self._row_is_fresh = True
        return self.ahead

    def end_lanes_that_fail_in_row(self, suspects: Iterable[int]) -> None:
        """For a caller that cannot use a row with values that are not finite."""
        for lane in suspects:
            running = self.lanes[lane]
            if not running.progress.ending:
                try:
                    running.raise_if_failed(self.row()[lane // self.width, :, lane % self.width], self.step)
                except RunError as error:
                    running.end(self.step, error.problem, failed=True)
                    self.groups[lane // self.width].each(lambda running, step: None, self.step)
        self._note_endings()

    def save(self) -> Saved:
        progress = [[running.progress.copy() for running in group.lanes] for group in self.groups]
        return Saved(self.step, self.slots.copy(), self.heap.copy(), progress, self._origin, self._generators)

    def restore(self, saved: Saved) -> None:
        self.step, self.slots[...], self.heap[...] = saved.step, saved.slots, saved.heap
        for group, progress in zip(self.groups, saved.progress, strict=True):
            group.resume(progress)
        if saved.generators is not self._generators:
            for group, states in zip(self.groups, saved.generators, strict=True):
                group.noise.states[...] = states
            self._draw(saved.origin)
            self._generators = saved.generators
        self._row_is_fresh, self.endings = False, {}
        self._note_endings()

    def _draw(self, origin: int) -> None:
        self._generators = [group.noise.states.copy() for group in self.groups]
        self.block_end = origin + (_BLOCK if self.machine.program.feeds else 2**20)
        for group, feeds in zip(self.groups, self._feeds, strict=True):
            group.noise.fill(feeds, origin, self.block_end)
        if origin != self._origin:
            self._origin, self.feeds_at_zero = origin, self._feeds[0].ctypes.data - 8 * origin
            self._runs, self._runs_ahead = (
                [self.kernel.bind(memory, feeds, origin) for memory, feeds in zip(each, self._feeds, strict=True)]
                for each in (self._memories, self._ahead)
            )

    def _preview_planned(self, index: int) -> None:
        """Interlocks come after the caller's inputs, so for now they act on the copy alone."""
        for column, running in enumerate(self.groups[index].lanes):
            if not running.progress.ending and running.next_action() <= self.step:
                preview = Running(running.machine, running.lane, self._ahead[index], column)
                preview.progress = replace(running.progress, log=[]).copy()
                with suppress(RunError):  # the real step will meet it
                    preview.apply_planned(self.step)

    def _note_endings(self) -> None:
        for i, group in enumerate(self.groups):
            if group.has_endings:
                for lane, running in enumerate(group.lanes[: group.size], i * self.width):
                    if running.progress.ending:
                        self.endings[lane] = running.progress.ending

    def _direct_slots(self, machines: Sequence[Machine]) -> dict[str, Floats]:
        """The slots of the inputs that no event touches or starts from, which need no bookkeeping."""
        touched = set().union(*(machine.touched for machine in set(machines)))
        knobs = self.machine.layout.knobs
        free = [address for address in self.machine.inputs.values() if address in knobs and address not in touched]
        return {address: self.slots[:, knobs[address].first] for address in free if not knobs[address].ramps}
