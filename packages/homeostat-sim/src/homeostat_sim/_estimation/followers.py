"""Copies of a plant that run through a record beside its filter, each with a memory of its own."""

from collections.abc import Sequence

import numpy as np

from homeostat_sim._engine.group import Lane, Running
from homeostat_sim._engine.machine import Machine
from homeostat_sim._estimation.copies import LONGEST_RUN, WIDTH, Copies, groups_for
from homeostat_sim._estimation.kalman import Filter
from homeostat_sim._estimation.structure import Ints
from homeostat_sim._kernel.kernel import Floats, Memory


class Followers:
    """One copy for each machine. They fill the first `groups`, and `spare` times as many are left to the caller."""

    def __init__(self, machines: Sequence[Machine], starts: Sequence[Memory], noise: list[int], spare: int = 0) -> None:
        self.groups = groups_for(len(machines))
        self.copies = copies = Copies(machines[0], starts[0], (1 + spare) * self.groups * WIDTH, noise)
        copies.memory[...] = copies.flat(starts[0])[:, None]
        self.running = []
        for copy, (machine, start) in enumerate(zip(machines, starts, strict=True)):
            self.places_of(copy)[:, 0] = copies.flat(start)
            self.running.append(Running(machine, Lane(0), copies.as_memory(self.places_of(copy)), 0))

    def places_of(self, copy: int) -> Floats:
        """A view [place, 1]."""
        return self.copies.memory[copy // WIDTH, :, copy % WIDTH, None]

    def apply_events(self, step: int) -> int:
        """Those that are due. Returns the step of the next."""
        if self.running[0].next_action() <= step:
            for running in self.running:
                running.apply_due(step)
        return self.running[0].next_action()


class Forecasts:
    """What a filter would have predicted `steps` earlier, knowing the inputs to come but no further readings.

    Sixteen copies take turns to start afresh from the filter's mean, and each row is read from the oldest.
    """

    def __init__(self, kalman: Filter, start: Memory, readings: Ints, steps: int) -> None:
        self.kalman, self.readings, self.steps, self.step = kalman, readings, steps, kalman.step
        self.followers = Followers([kalman.machines[0]] * WIDTH, [start] * WIDTH, kalman.structure.noise)
        self.began = np.full(WIDTH, np.nan)
        self.latest = -np.inf
        self.rows: list[Floats] = []

    def follow(self) -> None:
        """Call it after each row of the filter."""
        followers, kalman = self.followers, self.kalman
        while self.step < kalman.step:
            until = min(kalman.step, self.step + LONGEST_RUN, followers.apply_events(self.step))
            followers.copies.run(kalman.machines[0], self.step, until, 1)
            self.step = until
        ages = np.nan_to_num(self.step - self.began, nan=-1)
        found = followers.copies.read(self.readings, 1)[:, ages.argmax()]
        self.rows.append(found if ages.max() >= 0.8 * self.steps else np.full(len(found), np.nan))
        self.began[ages >= self.steps] = np.nan
        if self.step - self.latest >= self.steps / WIDTH and len(free := np.flatnonzero(np.isnan(self.began))):
            followers.places_of(free[0])[:, 0] = kalman.means[0]
            self.began[free[0]] = self.latest = self.step
