"""Runs a plant without noise, rounding, friction, ageing or events, to find where it comes to rest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.failure import does_not_settle, raise_if_failed_settling
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.noise import feed_buffer
from homeostat_sim._engine.state_vector import NO_ROWS, StateVector
from homeostat_sim._kernel.kernel import Floats, Kernel, Memory, Recorder
from homeostat_sim._problems import RunError
from homeostat_sim._program.program import INTERRUPT_SLOT, SETTLING_SLOT, STOPPED_SLOT
from homeostat_sim._solver.steady import heading_for, nearest_to

# Movement within a window, as a share of a value's largest size.
_STILL, _NEARLY_STILL, _ROUNDING = 1e-9, 1e-6, 1e-13
_SAMPLES = 16  # in a window
_CALMING = 0.8  # a plant is calming down if a window has at most this share of the movement of the one before

# Work is counted in instructions, so that the result does not depend on the computer. 1e9 is about half a second.
_BEFORE_SOLVING = 2e8
_PATIENCE = 4e9
_OVERTIME = 16  # times the patience, for a plant that is still calming down
_CALL = 4e4  # of the kernel, from Python
_FEWEST_STEPS, _FEWEST_HORIZONS = 4e5, 8  # before giving up
_MOST_UNKNOWNS = 1000  # the search uses dense matrices

_KICK, _GROWTH = 1e-4, 10  # a steady state is stable if a kick of this share of the way back grows less than that


@dataclass(frozen=True)
class _Window:
    """For each watched value: its range within the window, and whether it turned round more than once."""

    movement: Floats
    oscillates: NDArray[np.bool_]


class QuietRun:
    def __init__(self, machine: Machine, kernel: Kernel, memory: Memory, tick: Callable[[], None]) -> None:
        self.machine, self.kernel, self.memory, self.tick, self.step = machine, kernel, memory, tick, 0
        memory.slots[SETTLING_SLOT] = 1
        self.feeds = feed_buffer(machine.program.feeds, memory.slots.shape[1])
        layout = machine.layout
        self.watched = {name: layout.signals[name] for name in machine.signals}
        self.watched |= {name: layout.states[name] for name in layout.settling_states}
        self.slots = np.array(list(self.watched.values()), np.int64)
        self.size = np.zeros(len(self.slots))
        self.unknowns = len(layout.settling_states) + len(layout.rings)
        self.found_unstable = False

    def settle(self) -> None:
        """Run ever longer windows until nothing moves in two of them. Raises RunError if that never happens.

        Once waiting has cost as much as solving would, the steady state that the plant is heading for is solved for.
        """
        horizon = self.machine.trace.horizon
        # A window outlasts every delay. An odd stride cannot hide an oscillation between alternate steps.
        stride = shortest = max(horizon // (_SAMPLES - 2) + 1, 16) | 1
        solve_at, before, was_still = self.cost_of_solving(), np.full(len(self.slots), np.inf), False
        while True:
            window = self.window(stride)
            movement, size = window.movement, self.size
            # Rounding error in a value whose steady state is zero never shrinks below that value's own size.
            moving = (movement > _STILL * size) & ((movement > _STILL) | (movement < before / 2))
            is_still = not movement.any() or (was_still and not moving.any())
            creeps = ((movement > _ROUNDING * size) & (movement > before) & ~window.oscillates).any()
            tired = self.out_of_patience(1)
            solves = creeps if is_still else self.work() > solve_at or tired
            if solves and solve_at < np.inf:
                solve_at = np.inf if is_still or tired else 4 * self.work()
                if self.jump_to_steady():
                    stride, before, was_still = shortest, np.full(len(self.slots), np.inf), False
                    continue
            if is_still or (tired and (movement <= _NEARLY_STILL * size + _STILL).all()):
                return
            now, earlier = ((change[moving] / size[moving]).max(initial=0) for change in (movement, before))
            cycles = self.found_unstable and (window.oscillates & moving).any() and now < earlier / _CALMING
            if ((tired or cycles) and now > _CALMING * earlier) or self.out_of_patience(_OVERTIME):
                names = {name: bool(window.oscillates[i]) for i, name in enumerate(self.watched) if moving[i]}
                raise does_not_settle(self.machine, names, self.step, self.found_unstable)
            was_still, before, stride = not moving.any(), movement, (stride + stride // 2) | 1

    def window(self, stride: int) -> _Window:
        recorder = Recorder(self.slots, np.empty((1, len(self.slots), _SAMPLES)), stride, -(-self.step // stride))
        self.advance(stride * _SAMPLES, recorder)
        # Missing values count as still. Halving keeps a range from overflowing.
        samples = np.nan_to_num(recorder.out[0], posinf=0, neginf=0) / 2
        self.size = np.maximum(self.size, np.abs(samples).max(axis=1))
        directions = np.sign(np.diff(samples))
        return _Window(np.ptp(samples, axis=1), (directions[:, 1:] * directions[:, :-1] < 0).sum(axis=1) > 1)

    def advance(self, steps: int, recorder: Recorder = NO_ROWS, check: bool = True) -> None:
        stop = self.step + steps
        while self.step < stop:
            self.tick()
            until = min(stop, self.step + self.feeds.shape[2])
            self.step = self.kernel(self.memory, self.feeds, self.step, self.step, until, recorder)
            if check and self.memory.slots[INTERRUPT_SLOT, 0]:
                raise_if_failed_settling(self.machine, self.memory.slots[:, 0])

    def work(self) -> float:
        calls = self.machine.lowered.calls
        counters = [calls[system.call] + system.call.routine.fields["work"] for system in self.machine.trace.systems]
        return self.step * len(self.machine.program.instructions) + float(self.memory.slots[counters, 0].sum())

    def out_of_patience(self, times: int) -> bool:
        machine = self.machine
        patience = max(_PATIENCE, _FEWEST_STEPS * len(machine.program.instructions))
        return self.work() > times * patience and self.step > times * _FEWEST_HORIZONS * machine.trace.horizon

    def cost_of_solving(self) -> float:
        """Of about ten Jacobians, with their inverses and eigenvalues."""
        n = self.unknowns
        if not 0 < n <= _MOST_UNKNOWNS:
            return np.inf
        evaluation = _CALL + len(self.machine.program.instructions) + self.memory.heap.shape[0]
        return max(_BEFORE_SOLVING, 10 * (n * evaluation + 3 * n**3))

    def vector(self) -> tuple[StateVector, Floats, Floats]:
        """With its present value, and the usual size of each element."""
        vector = StateVector(self.machine, self.kernel, self.memory, self.feeds)
        x, seen = vector.read(self.memory), dict(zip(self.watched, self.size, strict=True))
        size = np.maximum(np.abs(x), [*map(seen.__getitem__, vector.names), *[0] * len(vector.rings)])
        return vector, x, np.where(size > 1e-100, size, 1)

    def jump_to_steady(self) -> bool:
        """Returns whether it moved: only to a steady state that is stable, and not where the plant is already."""
        vector, x, size = self.vector()
        with np.errstate(all="ignore"):
            steady = heading_for(vector.motion, x, size, self.step) if len(x) else None
        if steady is None:
            return False
        size = np.maximum(size, np.abs(steady))
        if (distance := np.abs((x - steady) / size).max()) < _NEARLY_STILL:
            return False
        kicked = QuietRun(self.machine, self.kernel, self.memory.copy(), self.tick)
        vector.write(steady + _KICK * (x - steady), kicked.memory)
        try:
            kicked.advance(self.step)
            left = np.abs((vector.read(kicked.memory) - steady) / size).max()
        except RunError:  # running on after a failure would cost thousands of sub-steps a step
            left = np.inf
        self.found_unstable = not left <= _GROWTH * _KICK * distance + _NEARLY_STILL
        if not self.found_unstable:
            vector.write(steady, self.memory)
        return not self.found_unstable

    def jump_to_nearest(self) -> bool:
        """Returns whether Newton's method found a steady state from here."""
        if self.unknowns > _MOST_UNKNOWNS:
            return False
        vector, x, size = self.vector()
        with np.errstate(all="ignore"):
            steady = nearest_to(vector.motion, x, size) if len(x) else x
        if steady is None:
            return False
        # Transit times catch up while the models stand still. Nothing may drift away meanwhile, so it is set again.
        vector.write(steady, self.memory)
        self.memory.slots[STOPPED_SLOT] = 1
        self.advance(self.machine.trace.horizon, check=False)
        self.memory.slots[STOPPED_SLOT] = 0
        vector.write(steady, self.memory)
        return True
