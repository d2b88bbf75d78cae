"""The state that a run starts from."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np

from homeostat_sim._engine.failure import raise_if_failed
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.noise import feed_buffer
from homeostat_sim._kernel.kernel import Floats, Kernel, Memory, Recorder
from homeostat_sim._problems import Invalid, RunError
from homeostat_sim._program.program import INTERRUPT_SLOT, SETTLING_SLOT
from homeostat_sim._scenario.scalars import format_duration

_STILL, _NEARLY_STILL = 1e-9, 1e-6
_PATIENCE = 4e9  # instructions
_OVERTIME = 16  # times that, for a plant that is still calming down
_SAMPLES = 16


def starting_point(
    machine: Machine, kernel: Kernel, width: int, tick: Callable[[], None]
) -> tuple[Memory, dict[str, float]]:
    """The memory that each group of lanes begins with, and every signal's value in it without noise."""
    quiet = _QuietRun(machine, kernel, width, tick)
    try:
        settled = machine.init != "none" and quiet.settle()
    except RunError:
        if machine.init == "steady":
            raise
        settled, quiet = False, _QuietRun(machine, kernel, width, tick)  # a burn-in finds its own way from cold
    memory = quiet.memory if settled else deepcopy(quiet.memory)
    if not settled:
        quiet.advance(1, Recorder(np.empty(0, np.int64), np.empty((1, 0, 0)), 1, 0), check=False)
    values = {name: float(quiet.memory.slots[slot, 0]) for name, slot in machine.layout.signals.items()}
    memory.slots[SETTLING_SLOT] = 0
    return memory, values


def first_memory(machine: Machine, kernel: Kernel, width: int) -> Memory:
    """The given initial values: the start of a plant with `init: none`."""
    layout = machine.layout
    slots = np.zeros((kernel.slots, width))
    slots[: len(layout.memory)] = layout.memory[:, None]
    lengths = np.array([length for length, _ in layout.rings], np.int64)
    heap = np.repeat(np.array([[fill] * width for _, fill in layout.rings]).reshape(-1, width), lengths, axis=0)
    return Memory(slots, heap, np.column_stack([np.cumsum(lengths) - lengths, lengths - 1]))


class _QuietRun:
    """The plant without noise, rounding, friction, ageing or events."""

    def __init__(self, machine: Machine, kernel: Kernel, width: int, tick: Callable[[], None]) -> None:
        self.machine, self.kernel, self.tick, self.step = machine, kernel, tick, 0
        self.memory = first_memory(machine, kernel, width)
        self.memory.slots[SETTLING_SLOT] = 1
        self.feeds = feed_buffer(machine.program.feeds, width)
        self.chunk = self.feeds.shape[2]

    def settle(self) -> bool:
        """Run ever longer windows until nothing moves in two of them. Raises RunError if that never happens."""
        machine = self.machine
        layout, horizon = machine.layout, machine.trace.horizon
        watched = {name: layout.signals[name] for name in self.machine.signals}
        watched |= {name: layout.states[name] for name in layout.settling_states}
        slots = np.array(list(watched.values()), np.int64)
        patience = max(_PATIENCE / len(machine.program.instructions), 4e5, 8 * horizon)
        stride, was_still = max(horizon // (_SAMPLES - 2) + 1, 16) | 1, False
        size, before = np.zeros(len(slots)), np.full(len(slots), np.inf)
        while True:
            # An odd stride cannot hide an oscillation between alternate steps.
            recorder = Recorder(slots, np.empty((1, len(slots), _SAMPLES)), stride, -(-self.step // stride))
            self.advance(stride * _SAMPLES, recorder)
            movement, largest = _ranges(recorder.out[0])
            size = np.maximum(size, largest)
            # Rounding error in a value whose steady state is zero never shrinks below that value's own size.
            moving = (movement > _STILL * size) & ((movement > _STILL) | (movement < before / 2))
            if not movement.any() or (was_still and not moving.any()):
                return True
            if self.step > patience:
                if (movement <= _NEARLY_STILL * size + _STILL).all():
                    return True
                now, earlier = ((change[moving] / size[moving]).max(initial=0) for change in (movement, before))
                if now > 0.8 * earlier or self.step > _OVERTIME * patience:
                    raise self.does_not_settle([name for name, moves in zip(watched, moving, strict=True) if moves])
            was_still, before, stride = not moving.any(), movement, stride * 3 // 2 | 1

    def advance(self, steps: int, recorder: Recorder, check: bool = True) -> None:
        stop = self.step + steps
        while self.step < stop:
            self.tick()
            until = min(stop, self.step + self.chunk)
            self.step = self.kernel(self.memory, self.feeds, self.step, self.step, until, recorder)
            if check and self.memory.slots[INTERRUPT_SLOT, 0]:
                raise_if_failed(self.machine, self.memory.slots[:, 0], "while the plant was settling")

    def does_not_settle(self, moving: list[str]) -> RunError:
        names = [name for name in moving if name in self.machine.signals] or [n.partition(":")[0] for n in moving]
        listing = ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
        waited = format_duration(self.machine.clock.seconds(self.step))
        reason = f"the plant does not settle: {listing} still moved after {waited}"
        coarse = [warning.fix for warning in self.machine.warnings if warning.code == "step_too_coarse"]
        fix = coarse[0] if coarse else "If a loop oscillates, lower its Kc; if an integrator runs away, balance it."
        bad = Invalid("does_not_settle", reason, f"{fix} To start without settling, write `init: none`.")
        return self.machine.error(bad, self.machine.places.get(names[0], ("init",)))


def _ranges(samples: Floats) -> tuple[Floats, Floats]:
    """How far each row moved, and its largest size. Missing values count as still."""
    samples = np.nan_to_num(samples, posinf=0, neginf=0) / 2
    return np.ptp(samples, axis=1), np.abs(samples).max(axis=1)
