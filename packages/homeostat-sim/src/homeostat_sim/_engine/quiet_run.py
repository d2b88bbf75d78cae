"""Runs a plant without noise, rounding, friction, ageing or events, to find where it comes to rest.

The plant is run for ever longer windows, until nothing moves in two of them. That is always right, but slow for a
slow plant, so there are two short cuts. Models that no controller feeds back to are brought to rest by their own
solver, in the kernel (`_solver/rest.py`). Otherwise, once waiting has cost as much as solving would, the whole plant's
steady state is solved for from Python (`_solver/steady.py`), and taken if a kick shows that it is stable.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.failure import does_not_settle, raise_if_failed_settling
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.noise import feed_buffer
from homeostat_sim._engine.state_vector import NO_ROWS, StateVector
from homeostat_sim._kernel.kernel import Floats, Kernel, Memory, Recorder
from homeostat_sim._problems import RunError
from homeostat_sim._program.program import INTERRUPT_SLOT, SETTLING_SLOT, STOPPED_SLOT
from homeostat_sim._solver.steady import heading_for, nearest_of_several, nearest_to

# Movement within a window, as a share of a value's largest size.
_STILL, _NEARLY_STILL, _ROUNDING = 1e-9, 1e-6, 1e-13
_SAMPLES = 16  # in a window
_CALMING = 0.8  # a plant is calming down if a window has at most this share of the movement of the one before

# Work is counted in instructions, so that the result does not depend on the computer. 1e9 is about half a second.
_BEFORE_SOLVING, _BEFORE_SOLVING_MODELS = 2e8, 2e7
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
    size: Floats  # its largest so far
    before: Floats  # its range in the window before

    @cached_property
    def moving(self) -> NDArray[np.bool_]:
        """Rounding error in a value whose steady state is zero never shrinks below that value's own size."""
        movement = self.movement
        return (movement > _STILL * self.size) & ((movement > _STILL) | (movement < self.before / 2))

    @property
    def creeps(self) -> bool:
        """A very slow value looks still, but moves further in a longer window."""
        movement = self.movement
        return bool(((movement > _ROUNDING * self.size) & (movement > self.before) & ~self.oscillates).any())

    @property
    def is_nearly_still(self) -> bool:
        return bool((self.movement <= _NEARLY_STILL * self.size + _STILL).all())

    def relative_movements(self) -> tuple[float, float]:
        """The largest among the values that move, in this window and in the one before."""
        size = self.size[self.moving]
        now, before = ((change[self.moving] / size).max(initial=0) for change in (self.movement, self.before))
        return now, before


class QuietRun:
    def __init__(self, machine: Machine, kernel: Kernel, memory: Memory, tick: Callable[[], None]) -> None:
        self.machine, self.kernel, self.memory, self.tick, self.step = machine, kernel, memory, tick, 0
        memory.slots[SETTLING_SLOT] = 1
        self.feeds = feed_buffer(machine.program.feeds, memory.slots.shape[1])
        self.size: Floats | float = 0.0  # of each watched value
        self.unknowns = len(machine.layout.settling_states) + len(machine.layout.rings)
        self.found_unstable = False
        self.may_solve_models = machine.models_are_open
        self.solve_at = 0.0  # the work after which the whole plant is solved for

    @cached_property
    def watched(self) -> dict[str, int]:
        layout = self.machine.layout
        signals = {name: layout.signals[name] for name in self.machine.signals}
        return signals | {name: layout.states[name] for name in layout.settling_states}

    def settle(self) -> None:
        """Raises RunError if the plant never comes to rest."""
        if self.machine.has_only_models and self.solve_models():
            return
        self.solve_at = self.work() + self.cost_of_solving()
        while not self.wait():
            pass

    def wait(self) -> bool:
        """Run windows until the plant is still. Returns False if it took a short cut, and must be watched afresh."""
        # A window outlasts every delay. An odd stride cannot hide an oscillation between alternate steps.
        stride = max(self.machine.trace.horizon // (_SAMPLES - 2) + 1, 16) | 1
        before, was_still = np.full(len(self.watched), np.inf), False
        while True:
            window = self.window(stride, before)
            is_still = not window.movement.any() or (was_still and not window.moving.any())
            if self.take_short_cut(window, is_still, stride * _SAMPLES):
                return False
            if is_still or (self.out_of_patience(1) and window.is_nearly_still):
                return True
            if self.is_hopeless(window):
                names = {name: bool(window.oscillates[i]) for i, name in enumerate(self.watched) if window.moving[i]}
                raise does_not_settle(self.machine, names, self.step, self.found_unstable)
            before, was_still, stride = window.movement, not window.moving.any(), (stride + stride // 2) | 1

    def take_short_cut(self, window: _Window, is_still: bool, steps: int) -> bool:
        """Returns whether it moved the plant."""
        rested = self.memory.slots[self.machine.solver_slots("rested"), 0]
        if (rested >= steps - 1).all() and self.solve_models():
            return True
        is_tired = self.out_of_patience(1)
        is_due = window.creeps if is_still else self.work() > self.solve_at or is_tired
        if not is_due or self.solve_at == np.inf:
            return False
        self.solve_at = np.inf if is_still or is_tired else 4 * self.work()
        return self.jump_to_steady()

    def is_hopeless(self, window: _Window) -> bool:
        """It is not calming down, and either patience has run out or it circles an unstable steady state."""
        now, before = window.relative_movements()
        cycles = self.found_unstable and (window.oscillates & window.moving).any() and now < before / _CALMING
        return bool((self.out_of_patience(1) or cycles) and now > _CALMING * before) or self.out_of_patience(_OVERTIME)

    def solve_models(self) -> bool:
        """Returns whether all the models came to rest. It is tried once."""
        if not self.may_solve_models:
            return False
        self.may_solve_models = False
        return bool(bring_models_to_rest(self.machine, self.kernel, self.memory, self.feeds).all())

    def window(self, stride: int, before: Floats) -> _Window:
        slots = np.array(list(self.watched.values()), np.int64)
        recorder = Recorder(slots, np.empty((1, len(slots), _SAMPLES)), stride, -(-self.step // stride))
        self.advance(stride * _SAMPLES, recorder)
        # Missing values count as still. Halving keeps a range from overflowing.
        samples = np.nan_to_num(recorder.out[0], posinf=0, neginf=0) / 2
        self.size = size = np.maximum(self.size, np.abs(samples).max(axis=1))
        directions = np.sign(np.diff(samples))
        turns = (directions[:, 1:] * directions[:, :-1] < 0).sum(axis=1)
        return _Window(np.ptp(samples, axis=1), turns > 1, size, before)

    def advance(self, steps: int, recorder: Recorder = NO_ROWS, check: bool = True) -> None:
        stop = self.step + steps
        while self.step < stop:
            self.tick()
            until = min(stop, self.step + self.feeds.shape[2])
            self.step = self.kernel(self.memory, self.feeds, self.step, self.step, until, recorder)
            if check and self.memory.slots[INTERRUPT_SLOT, 0]:
                raise_if_failed_settling(self.machine, self.memory.slots[:, 0])

    def work(self) -> float:
        in_solvers = float(self.memory.slots[self.machine.solver_slots("work"), 0].sum())
        return self.step * len(self.machine.program.instructions) + in_solvers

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
        least = _BEFORE_SOLVING_MODELS if self.machine.trace.systems else _BEFORE_SOLVING
        return max(least, 10 * (n * evaluation + 3 * n**3))

    def vector(self) -> tuple[StateVector, Floats, Floats]:
        """With its present value, and the usual size of each element."""
        vector = StateVector(self.machine, self.kernel, self.memory, self.feeds)
        x, seen = (
            vector.read(self.memory),
            dict(zip(self.watched, np.broadcast_to(self.size, len(self.watched)), strict=True)),
        )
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
            search = nearest_of_several if self.machine.init == "nearest" else nearest_to
            steady = search(vector.motion, x, size) if len(x) else x
        if steady is None:
            return False
        # Transit times catch up while the models stand still. Nothing may drift away meanwhile, so it is set again.
        vector.write(steady, self.memory)
        self.memory.slots[STOPPED_SLOT] = 1
        self.advance(self.machine.trace.horizon, check=False)
        self.memory.slots[STOPPED_SLOT] = 0
        vector.write(steady, self.memory)
        return True


def bring_models_to_rest(machine: Machine, kernel: Kernel, memory: Memory, feeds: Floats) -> NDArray[np.bool_]:
    """Returns, for each lane, whether they all got there. The plant must be settling, and its models open."""
    slots, seeks_rest = memory.slots, machine.solver_slots("seeks_rest")
    slots[seeks_rest] = 1
    kernel(memory, feeds, 0, 0, 1, NO_ROWS)
    slots[seeks_rest] = 0
    kernel(memory, feeds, 0, 0, 1, NO_ROWS)  # a step computes the signals from the states that it began with
    return np.asarray(slots[machine.solver_slots("at_rest")].all(axis=0) & (slots[INTERRUPT_SLOT] == 0))
