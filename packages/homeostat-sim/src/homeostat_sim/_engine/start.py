"""The state that a run starts from."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.quiet_run import QuietRun
from homeostat_sim._kernel.kernel import Kernel, Memory
from homeostat_sim._problems import Invalid, Problem, RunError
from homeostat_sim._program.program import SETTLING_SLOT
from homeostat_sim._program.trace import Continuous

# How far a state is from its given value, as a share of the larger of the two.
_MOVED, _FAR = 0.01, 0.501
_USED_UP = 1e-6  # what is left of a given value


class Start(NamedTuple):
    """The memory that each group of lanes begins with, and every signal's value in it without noise."""

    memory: Memory
    values: dict[str, float]


def starting_point(machine: Machine, kernel: Kernel, width: int, tick: Callable[[], None]) -> Start:
    def from_cold() -> QuietRun:
        return QuietRun(machine, kernel, first_memory(machine, kernel, width), tick)

    quiet, settled = from_cold(), False
    if machine.init == "nearest":
        _go_to_nearest(quiet)
    elif machine.init != "none":
        try:
            quiet, settled = _settled(quiet, from_cold), True
        except RunError:
            if machine.init == "steady":
                raise
            quiet = from_cold()  # a burn-in finds its own way
    memory = quiet.memory if settled else quiet.memory.copy()
    if not settled:
        quiet.step = 0
        quiet.advance(1, check=False)  # for the signals
    memory.slots[SETTLING_SLOT] = 0
    return Start(memory, {name: float(quiet.memory.slots[slot, 0]) for name, slot in machine.layout.signals.items()})


def first_memory(machine: Machine, kernel: Kernel, width: int) -> Memory:
    """The given initial values: the start of a plant with `init: none`."""
    layout = machine.layout
    slots = np.zeros((kernel.slots, width))
    slots[: len(layout.memory)] = layout.memory[:, None]
    lengths = np.array([length for length, _ in layout.rings], np.int64)
    heap = np.repeat(np.array([[fill] * width for _, fill in layout.rings]).reshape(-1, width), lengths, axis=0)
    return Memory(slots, heap, np.column_stack([np.cumsum(lengths) - lengths, lengths - 1]))


def _go_to_nearest(quiet: QuietRun) -> None:
    """Where the given states are no guide, the plant's own motion leads to a steady state or circles one."""
    if not quiet.jump_to_nearest():
        try:
            quiet.settle()
        except RunError as error:
            if error.problem.code != "does_not_settle" or not quiet.jump_to_nearest():
                raise


def _settled(quiet: QuietRun, from_cold: Callable[[], QuietRun]) -> QuietRun:
    """A batch that runs out while settling keeps its products, which as mere totals would be held at their first
    values. Otherwise matter would vanish."""
    quiet.settle()
    machine = quiet.machine
    used_up = {state for state in machine.trace.continuous if _is_used_up(machine, state, quiet.memory)}
    if products := [
        total
        for total, causes in machine.trace.totals.items()
        if used_up & causes and total.hold in machine.layout.knobs
    ]:
        again = from_cold()
        again.memory.slots[[machine.layout.knobs[state.hold].first for state in products]] = 0
        with suppress(RunError):
            again.settle()
            return again
    return quiet


def start_warnings(machine: Machine, kernel: Kernel, start: Memory) -> list[Problem]:
    """If settling took the models far from the states that the user gave, or past a steady state close to them."""
    given = [state for state in machine.trace.continuous if not state.is_guess and _given(machine, state)]
    moved = {state: far for state in given if (far := _distance(machine, state, start)) > _MOVED}
    if not moved:
        return []
    furthest = max(moved, key=moved.__getitem__)
    fix = "To begin at the given value, add `start: given` to the state or write `init: none`."
    other = QuietRun(machine, kernel, first_memory(machine, kernel, start.slots.shape[1]), lambda: None)
    if (
        machine.init != "nearest"
        and other.jump_to_nearest()
        and max(_distance(machine, state, other.memory) for state in given) < moved[furthest] / 2
    ):
        fix = f"`init: nearest` takes a steady state with {furthest.signal} at "
        fix += f"{_value(machine, furthest, other.memory):.6g}, which the plant does not settle in by itself."
    elif moved[furthest] < _FAR:
        return []
    value = 0 if _is_used_up(machine, furthest, start) else _value(machine, furthest, start)
    reason = (
        f"{furthest.signal} starts at {value:.6g}, where the plant settles, and not at {_given(machine, furthest):.6g}"
    )
    bad = Invalid("start_moved", reason, f"{fix} If the given value is only a guess, add `start: steady` to the state.")
    return [machine.problem(bad, machine.places[furthest.signal])]


def _given(machine: Machine, state: Continuous) -> float:
    return float(machine.layout.memory[machine.layout.states[state.name]])


def _value(machine: Machine, state: Continuous, memory: Memory) -> float:
    return float(memory.slots[machine.layout.states[state.name], 0])


def _is_used_up(machine: Machine, state: Continuous, memory: Memory) -> bool:
    return abs(_value(machine, state, memory)) < _USED_UP * abs(_given(machine, state))


def _distance(machine: Machine, state: Continuous, memory: Memory) -> float:
    given, value = _given(machine, state), _value(machine, state, memory)
    return abs(value - given) / max(abs(value), abs(given), 1e-300)
