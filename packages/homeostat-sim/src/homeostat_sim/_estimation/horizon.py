"""Runs a plant over a controller's horizon, under many plans at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from homeostat_sim._engine.group import Running
from homeostat_sim._estimation.copies import LONGEST_RUN, WIDTH, Copies
from homeostat_sim._estimation.kalman import Filter
from homeostat_sim._estimation.structure import Ints
from homeostat_sim._kernel.kernel import Floats, Memory


class _Event(NamedTuple):
    """What the scenario does at one step: each of the `places` becomes its old value times `kept`, plus `added`."""

    places: Ints
    kept: Floats
    added: Floats


class Horizon:
    """From the filter's mean, with no noise. A stage sets the slots `settings` and reads `signals`.

    It lasts `stride` steps, but the last of the `stages` + 1 only reads.
    """

    def __init__(
        self,
        kalman: Filter,
        start: Memory,
        settings: Sequence[int],
        signals: Sequence[int],
        stride: int,
        stages: int,
        most: int,
    ) -> None:
        self.kalman, self.machine, self.stride, self.stages = kalman, kalman.machines[0], stride, stages
        self.copies = Copies(self.machine, start, most, kalman.structure.noise)
        self.settings, self.signals = np.array(settings, np.int64), np.array(signals, np.int64)
        self._events: dict[int, _Event] = {}

    def look_ahead(self) -> None:
        """Find the scenario's events within the horizon. Call it whenever the filter has moved on."""
        actual, end = self.kalman.running[0], self.kalman.step + self.stages * self.stride
        self._events = {}
        if actual.next_action() > end:
            return
        places, machine = self.kalman.means[0].copy(), self.machine
        running = Running(machine, actual.lane, self.copies.as_memory(places[:, None]), 0)
        running.progress = actual.progress.copy()
        while (step := running.next_action()) <= end:
            before, done = places.copy(), running.progress.done
            running.apply_due(step)
            changed, kept = ~((places == before) | (np.isnan(places) & np.isnan(before))), np.zeros(len(places))
            for action in machine.actions[done : running.progress.done]:
                if action.address in machine.layout.knobs and machine.trace.knobs[action.address].kind == "state":
                    slot = machine.layout.knobs[action.address].first  # each plan has a value of its own there
                    changed[slot], kept[slot] = True, {"shift": 1, "scale": action.value}.get(action.op, 0)
            added = places - kept * np.nan_to_num(before)
            self._events[step] = _Event(np.flatnonzero(changed), kept[changed, None], added[changed, None])

    def run(self, values: Floats, joins: Sequence[int]) -> Floats:
        """From the settings [stage, setting, copy] to the signals [signal, stage, copy].

        Group g of copies does as the first copy does until stage `joins[g]`, so it need not run before then.
        """
        copies, memory, groups, step = self.copies, self.copies.memory, 1, self.kalman.step
        by_group = values.reshape(*values.shape[:2], len(joins), WIDTH).transpose(0, 2, 1, 3)
        found = np.empty((self.stages + 1, len(self.signals), values.shape[2]))
        memory[0] = self.kalman.means[0, :, None]
        for stage, row in enumerate(found):
            while groups < len(joins) and joins[groups] <= stage:
                memory[groups] = memory[0, :, :1]
                found[:stage, :, groups * WIDTH : (groups + 1) * WIDTH] = found[:stage, :, :1]
                groups += 1
            memory[:groups, self.settings] = by_group[stage, :groups]
            self._advance(step, step + 1, groups)
            row[:, : groups * WIDTH] = copies.read(self.signals, groups)
            if stage < self.stages:
                self._advance(step + 1, step := step + self.stride, groups)
        return found.transpose(1, 0, 2)

    def _advance(self, step: int, stop: int, groups: int) -> None:
        while step < stop:
            until = min(stop, step + LONGEST_RUN)
            if self._events:
                if event := self._events.get(step):
                    old = np.nan_to_num(self.copies.memory[:groups, event.places])
                    self.copies.memory[:groups, event.places] = old * event.kept + event.added
                until = min(until, next((due for due in self._events if due > step), until))
            self.copies.run(self.machine, step, until, groups)
            step = until
