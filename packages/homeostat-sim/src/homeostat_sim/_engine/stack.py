"""Runs a few machines of one program as the lanes of one vector, each from its own start."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property

import numpy as np

from homeostat_sim._engine.error_sums import SUMS, ErrorSlots, kernel_with_sums
from homeostat_sim._engine.group import Group, Lane, Progress
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.noise import feed_buffer
from homeostat_sim._engine.start import first_memory, starting_point
from homeostat_sim._engine.state_vector import NO_ROWS
from homeostat_sim._kernel.compiled import compiled
from homeostat_sim._kernel.kernel import Floats, Memory, Recorder
from homeostat_sim._program.program import STOPPED_SLOT

Tick = Callable[[], None]
WIDEST = 4
_LIGHT = 250  # instructions
_PIECE_VALUES = 2**17  # small enough to stay in the cache


def width_for(lanes: int) -> int:
    return lanes if lanes <= 2 else WIDEST


def width_for_many(machine: Machine) -> int:
    """In a small program without a solver, a step waits on the one before, so further lanes cost little."""
    program = machine.program
    is_light = len(program.step) < _LIGHT and not any(op in {"call", "loop"} for op, _, _ in program.instructions)
    return 4 * WIDEST if is_light and sum(length for length, _ in machine.layout.rings) < _PIECE_VALUES else WIDEST


def shape_of(machine: Machine) -> Hashable:
    """Machines with equal shapes can share a vector."""
    return machine.program, machine.clock, tuple(length for length, _ in machine.layout.rings)


def start_of(machine: Machine, tick: Tick = lambda: None) -> Memory:
    """One lane's memory at the start. Raises RunError."""
    kernel = compiled(machine.program, 1)
    return first_memory(machine, kernel, 1) if machine.init == "none" else starting_point(machine, kernel, 1, tick)[0]


def renumbered(start: Memory, machine: Machine) -> Memory:
    """For `init: none`: the start of a machine from that of one with the same program and rings. It shares the heap."""
    slots = start.slots.copy()
    slots[: len(machine.layout.memory), 0] = machine.layout.memory
    return Memory(slots, start.heap, start.rings)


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
        self.machines, self._lanes, self._starts = machines, lanes, starts
        self._errors: list[ErrorSlots] = []
        self._added: list[list[float]] = []  # slots after the program's own, with each lane's first value

    def sum_error(self, *signals: str) -> Callable[[], Floats]:
        """Before it runs: add up a setpoint less a value, as `ErrorSlots` says. The result reads [sum, lane]."""
        program, layout, slots = self.machine.program, self.machine.layout, []
        for name in signals:
            slots.append(layout.signals.get(name, program.slots + len(self._added)))
            if name not in layout.signals:  # a knob that never changes, and that the plant has no use for
                self._added.append([machine.trace.knobs[name].value for machine in self.machines])
        first = program.slots + len(self._added)
        self._errors.append(ErrorSlots(first, *slots))
        self._added += [[0.0] * len(self.machines)] * SUMS
        return lambda: self.group.memory.slots[first : first + SUMS, : len(self.machines)]

    @cached_property
    def group(self) -> Group:
        program, start = self.machine.program, stacked(self._starts, self.width)
        own, end = program.slots, program.slots + len(self._added)
        kernel = kernel_with_sums(program, tuple(self._errors), end, self.width)
        slots = np.zeros((kernel.slots, self.width))
        slots[:own] = start.slots[:own]
        slots[own:end, : len(self.machines)] = np.reshape(self._added, (-1, len(self.machines)))
        return Group(self.machines, kernel, Memory(slots, start.heap, start.rings), self._lanes, keep_going=True)

    @property
    def progress(self) -> list[Progress]:
        return [running.progress for running in self.group.lanes[: self.group.size]]

    def final(self, signals: Sequence[str]) -> Floats:
        """After the run: [lane, signal] at `duration`, or for a lane that ended, at its ending."""
        group, end = self.group, self.machine.clock.steps
        ahead = group.memory.copy()
        ahead.slots[STOPPED_SLOT] = 1  # a step shows the states that it begins with, so models need not move
        group.kernel(ahead, group.noise.fill(self.feeds, end, end + 1), end, end, end + 1, NO_ROWS)
        for lane, progress in enumerate(self.progress):
            if progress.ending:
                ahead.slots[:, lane] = progress.ending.slots
        return ahead.slots[[self.machine.layout.signals[name] for name in signals], : group.size].T

    @cached_property
    def feeds(self) -> Floats:
        return feed_buffer(self.machine.program.feeds, self.width)

    def every_step(self, signals: Sequence[str]) -> Iterator[tuple[int, Floats]]:
        """Pieces [lane, signal, step], each with its first step. A lane is NaN after its ending."""
        clock, group = self.machine.clock, self.group
        slots = np.array([self.machine.layout.signals[name] for name in signals], np.int64)
        feeds = self.feeds
        # No power of two, whose rows would share cache lines.
        length = min(feeds.shape[2], max(_PIECE_VALUES // max(len(signals) * group.size, 1), 64) | 8)
        for start in range(-clock.burn_in, clock.steps, length):
            self.tick()
            stop, first = min(start + length, clock.steps), max(start, 0)
            piece = np.empty((group.size, len(signals), max(stop - first, 0)))
            group.advance(
                group.noise.fill(feeds, start, stop),
                start,
                stop,
                Recorder(slots, piece, 1, first),
                lambda _: self.tick(),
            )
            for rows, progress in zip(piece, self.progress, strict=True):
                if ending := progress.ending:
                    rows[:, max(ending.step + (not ending.failed) - first, 0) :] = np.nan
            if piece.shape[2]:
                yield first, piece
            if group.over:
                return
