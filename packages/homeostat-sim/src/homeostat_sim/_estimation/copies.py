"""Many nearby copies of one plant, which run side by side for a few steps so that their differences can be read."""

from collections.abc import Callable, Collection

import numpy as np

from homeostat_sim._engine.failure import raise_if_failed
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.noise import Noise, feed_buffer
from homeostat_sim._estimation.structure import Ints
from homeostat_sim._kernel.compiled import compiled
from homeostat_sim._kernel.kernel import Floats, Memory
from homeostat_sim._problems import Problem, RunError
from homeostat_sim._program.program import INTERRUPT_SLOT, STOPPED_SLOT
from homeostat_sim._scenario.scalars import format_duration

WIDTH = 16
LONGEST_RUN = 1024  # steps; a buffer of feeds has room for at least as many


class Copies:
    """`memory` is [group, place, lane], and a place is a slot or, after all of those, a cell of the heap.

    The feeds that are `noise` are zero unless the caller writes them. The others are the scenario's own. Alarms do not
    act here: what they did to a real plant is in its record.
    """

    def __init__(self, machine: Machine, start: Memory, count: int, noise: Collection[int]) -> None:
        self.machine, self.rings, self.kernel = machine, start.rings, compiled(machine.program, WIDTH)
        self.first_cell = self.kernel.slots
        self.memory = np.zeros((groups_for(count), self.first_cell + len(start.heap), WIDTH))
        shape = feed_buffer(machine.program.feeds, WIDTH).shape
        self._feeds = np.zeros((len(self.memory), *shape))
        self._known = [i for i in range(machine.program.feeds) if i not in noise]
        self._source = Noise([(machine, machine.noise_keys[0])])
        self._table = np.empty((len(self._known), 0))  # of the known feeds, from the first step on
        self._window = range(0)
        self._runs: list[Callable[[int, int], int]] = []
        self.problem: Problem | None = None  # why the first copy failed, if it did in the latest run

    def flat(self, start: Memory) -> Floats:
        """One lane's places."""
        slots = np.zeros(self.first_cell)
        slots[: self.machine.program.slots] = start.slots[: self.machine.program.slots, 0]
        return np.concatenate([slots, start.heap[:, 0]])

    def as_memory(self, places: Floats) -> Memory:
        """A view of [place, lane]."""
        return Memory(places[: self.first_cell], places[self.first_cell :], self.rings)

    def read(self, places: Ints, groups: int) -> Floats:
        """[place, copy]. A copy that has failed is NaN."""
        found = self.memory[:groups].take(places, axis=1)
        if (stopped := self.memory[:groups, STOPPED_SLOT]).any():
            found = np.where(stopped[:, None], np.nan, found)
        return found.transpose(1, 0, 2).reshape(len(places), groups * WIDTH)

    def feeds(self, start: int, stop: int) -> Floats:
        """A view [group, feed, lane, step] of what these steps will read."""
        if start not in self._window or stop - 1 not in self._window:
            self._move_window(start)
        return self._feeds[..., start - self._window.start : stop - self._window.start]

    def run(self, machine: Machine, start: int, stop: int, groups: int) -> None:
        """At most LONGEST_RUN steps. A copy that fails stops alone."""
        self.feeds(start, stop)
        reached = [run(start, stop) for run in self._runs[:groups]]
        self.problem = None
        if min(reached) < stop or self.memory[:groups, INTERRUPT_SLOT].any():
            for group, step in enumerate(reached):
                self._stop_failed(machine, group, step)
                while step < stop:
                    self._stop_failed(machine, group, step := self._runs[group](step, stop))

    def _stop_failed(self, machine: Machine, group: int, step: int) -> None:
        memory = self.memory[group]
        for lane in np.flatnonzero(memory[INTERRUPT_SLOT]).tolist():
            try:
                raise_if_failed(machine, memory[:, lane], f"at {format_duration(machine.clock.seconds(max(step, 0)))}")
            except RunError as error:
                memory[STOPPED_SLOT, lane] = 1
                if group == lane == 0:
                    self.problem = error.problem

    def _move_window(self, origin: int) -> None:
        self._window = range(origin, origin + min(self._feeds.shape[-1], 4 * LONGEST_RUN))
        if self._known:
            first = -self.machine.clock.burn_in
            rows = np.maximum(np.arange(origin, self._window.stop) - first, 0)
            while (done := self._table.shape[1]) <= rows[-1]:
                buffer = np.zeros((self.machine.program.feeds, 1, max(done, len(rows))))
                self._source.fill(buffer, first + done, first + done + buffer.shape[2])
                self._table = np.concatenate([self._table, buffer[self._known, 0]], axis=1)
            for feed, values in zip(self._known, self._table[:, rows], strict=True):
                self._feeds[:, feed, :, : len(rows)] = values
        pairs = zip(self.memory, self._feeds, strict=True)
        self._runs = [self.kernel.bind(self.as_memory(memory), feeds, origin) for memory, feeds in pairs]


def groups_for(copies: int) -> int:
    return -(-copies // WIDTH)
