"""Runs a few machines of one program as the lanes of one vector, each from its own start."""

from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from homeostat_sim._engine.group import Group, Lane, Progress
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.noise import feed_buffer
from homeostat_sim._engine.start import first_memory, starting_point
from homeostat_sim._kernel.compiled import compiled
from homeostat_sim._kernel.kernel import Floats, Memory, Recorder

Tick = Callable[[], None]
WIDEST = 4
_PIECE_VALUES = 2**17  # small enough to stay in the cache


def width_for(lanes: int) -> int:
    return lanes if lanes <= 2 else WIDEST


def shape_of(machine: Machine) -> Hashable:
    """Machines with equal shapes can share a vector."""
    return machine.program, machine.clock, tuple(length for length, _ in machine.layout.rings)


def start_of(machine: Machine, tick: Tick = lambda: None) -> Memory:
    """One lane's memory at the start. Raises RunError."""
    kernel = compiled(machine.program, 1)
    return first_memory(machine, kernel, 1) if machine.init == "none" else starting_point(machine, kernel, 1, tick)[0]


def stacked(starts: Sequence[Memory], width: int) -> Memory:
    """Spare elements repeat the last lane."""
    padded = [*starts, *[starts[-1]] * (width - len(starts))]
    slots, heap = (np.concatenate(part, axis=1) for part in zip(*((m.slots, m.heap) for m in padded), strict=True))
    return Memory(slots, heap, starts[0].rings)


class Stack:
    """A lane that fails ends alone. `tick` is called often, so that an exception from it can stop a long run."""

    def __init__(
        self, machines: Sequence[Machine], lanes: Sequence[Lane], starts: Sequence[Memory], width: int, tick: Tick
    ) -> None:
        self.machine, self.width, self.tick = machines[0], width, tick
        kernel = compiled(self.machine.program, width)
        self.group = Group(machines, kernel, stacked(starts, width), lanes, keep_going=True)

    @property
    def progress(self) -> list[Progress]:
        return [running.progress for running in self.group.lanes[: self.group.size]]

    def every_step(self, signals: Sequence[str]) -> Iterator[tuple[int, Floats]]:
        """Pieces [lane, signal, step], each with its first step. A lane is NaN after its ending."""
        clock, group = self.machine.clock, self.group
        slots = np.array([self.machine.layout.signals[name] for name in signals], np.int64)
        feeds = feed_buffer(self.machine.program.feeds, self.width)
        length = min(feeds.shape[2], max(_PIECE_VALUES // max(len(signals) * group.size, 1), 64))
        for start in range(-clock.burn_in, clock.steps, length):
            self.tick()
            stop, first = min(start + length, clock.steps), max(start, 0)
            piece = np.empty((group.size, len(signals), max(stop - first, 0)))
            group.advance(group.noise.fill(feeds, start, stop), start, stop, Recorder(slots, piece, 1, first))
            for rows, progress in zip(piece, self.progress, strict=True):
                if ending := progress.ending:
                    rows[:, max(ending.step + (not ending.failed) - first, 0) :] = np.nan
            if piece.shape[2]:
                yield first, piece
            if group.over:
                return
