"""The state that a run starts from."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.quiet_run import QuietRun
from homeostat_sim._kernel.kernel import Floats, Kernel, Memory
from homeostat_sim._problems import Invalid, Problem, RunError
from homeostat_sim._program.feedback import acting_on
from homeostat_sim._program.program import SETTLING_SLOT, STOPPED_SLOT
from homeostat_sim._program.trace import SETTLING, Continuous

# How far a state is from its given value, as a share of the larger of the two.
_MOVED, _FAR = 0.01, 0.501
_NOT_ZERO = 1e-9
_FREEZING, _KELVINS = 273.15, 200.0  # a value above the second may be in kelvins, so it is also judged in Celsius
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
        if machine.init_is_default:
            refuse_if_over(machine, quiet.memory, from_cold)
    memory = quiet.memory if settled else quiet.memory.copy()
    if not settled:
        quiet.step, quiet.memory.slots[STOPPED_SLOT] = 0, 1
        quiet.advance(1, check=False)  # for the signals, so the models need not move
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


def refuse_if_over(machine: Machine, start: Memory, from_cold: Callable[[], QuietRun]) -> None:
    """Raises RunError if settling moved states that the user gave, and the run would then be a flat line.

    That is a batch which is over before time zero, or else a guess at a steady state. The file does not say which.
    It is no batch if the given states would hardly move either, and then the steady state stands.
    """
    given = [state for state in machine.trace.continuous if not state.is_guess]
    moved = {state: far for state in given if (far := _distance(machine, state, start)) > _MOVED}
    if not moved or _can_move(machine, moved):
        return
    if not any(_is_used_up(machine, state, start) for state in moved) and (
        _is_steady_as_given(given, from_cold()) or _is_too_slow_to_move(list(moved), start, from_cold())
    ):
        return
    state = max(moved, key=moved.__getitem__)
    reason = f"{_where_it_starts(machine, state, start)}, and nothing would ever move it"
    fix = "Write `init: none` to begin at the given values, as a batch does, or `init: steady` to begin settled. "
    fix += "For an unstable steady state next to them, write `init: nearest`."
    raise machine.error(Invalid("ambiguous", reason, fix), machine.places[state.signal])


def _is_steady_as_given(states: list[Continuous], cold: QuietRun) -> bool:
    """As at an unstable operating point, which `start_warnings` then names."""
    return cold.jump_to_nearest() and all(_distance(cold.machine, state, cold.memory) <= _MOVED for state in states)


def _is_too_slow_to_move(states: list[Continuous], start: Memory, cold: QuietRun) -> bool:
    """Whether in the whole run each would change by next to nothing, both of itself and of its way to `start`."""
    machine = cold.machine
    slots = [machine.layout.states[state.name] for state in states]
    given = cold.memory.slots[slots, 0]
    allowed = _MOVED * np.minimum(np.abs(given), np.abs(start.slots[slots, 0] - given))
    while cold.step < machine.clock.steps:
        cold.advance(min(cold.step + 1, machine.clock.steps - cold.step))  # doubling, so that a batch shows early
        if (np.abs(cold.memory.slots[slots, 0] - given) > allowed).any():
            return False
    return True


def may_be_over(machine: Machine, given: Floats, settled: Floats) -> NDArray[np.bool_]:
    """Whether `refuse_if_over` might refuse each row of given states."""
    has_moved = np.abs(settled - given) > _MOVED * np.abs(given)
    return np.asarray(has_moved.any(axis=1) & machine.init_is_default)


def _can_move(machine: Machine, states: Iterable[Continuous]) -> bool:
    """Whether an event, a caller, noise, the time, or a state that is held while settling acts on these states."""
    changing = machine.touched.union(machine.inputs.values())
    for value in acting_on(machine.trace, states):
        if isinstance(value, Continuous):
            if value.signal in changing or value.pinned is SETTLING or value in machine.trace.totals:
                return True
        elif value.op in {"feed", "step"} or (value.op == "knob" and value.info in changing):
            return True
    return bool(machine.possible_faults)


def start_warnings(machine: Machine, kernel: Kernel, start: Memory) -> list[Problem]:
    """If settling took the models far from the states that the user gave, or past a steady state close to them."""
    given = [state for state in machine.trace.continuous if not state.is_guess]
    moved = {state: far for state in given if (far := _distance(machine, state, start)) > _MOVED}
    if not moved:
        return []
    if passed := _steady_state_passed(machine, kernel, start, [state for state in given if _given(machine, state)]):
        state, value = passed
        fix = f"`init: nearest` takes a steady state with {state.signal} at {value:.6g}, "
        fix += "which the plant does not settle in by itself."
    elif distant := [state for state in moved if moved[state] >= _FAR or _is_far_in_celsius(machine, state, start)]:
        state = max(distant, key=lambda each: (_given(machine, each) != 0, moved[each]))
        fix = "To begin at the given value, add `start: given` to the state or write `init: none`."
    elif machine.init_is_default and not _can_move(machine, moved):
        state, fix = max(moved, key=moved.__getitem__), "To begin at the given value, write `init: none`."
    else:
        return []
    fix += " If the given value is only a guess, add `start: steady` to the state."
    bad = Invalid("start_moved", _where_it_starts(machine, state, start), fix)
    return [machine.problem(bad, machine.places[state.signal])]


def _steady_state_passed(
    machine: Machine, kernel: Kernel, start: Memory, given: list[Continuous]
) -> tuple[Continuous, float] | None:
    """If another steady state is much closer to the given one: the state that moved furthest, and its value there."""
    furthest = max(given, key=lambda state: _distance(machine, state, start), default=None)
    if furthest is None or machine.init == "nearest" or (far := _distance(machine, furthest, start)) <= _MOVED:
        return None
    other = QuietRun(machine, kernel, first_memory(machine, kernel, start.slots.shape[1]), lambda: None)
    if other.jump_to_nearest() and max(_distance(machine, state, other.memory) for state in given) < far / 2:
        return furthest, _value(machine, furthest, other.memory)
    return None


def _where_it_starts(machine: Machine, state: Continuous, start: Memory) -> str:
    value = 0 if _is_used_up(machine, state, start) else _value(machine, state, start)
    return f"{state.signal} starts at {value:.6g}, where the plant settles, and not at {_given(machine, state):.6g}"


def _is_far_in_celsius(machine: Machine, state: Continuous, memory: Memory) -> bool:
    given, value = _given(machine, state), _value(machine, state, memory)
    celsius = max(abs(given - _FREEZING), abs(value - _FREEZING))
    return min(given, value) > _KELVINS and abs(value - given) >= _FAR * celsius


def _given(machine: Machine, state: Continuous) -> float:
    return float(machine.layout.memory[machine.layout.states[state.name]])


def _value(machine: Machine, state: Continuous, memory: Memory) -> float:
    return float(memory.slots[machine.layout.states[state.name], 0])


def _is_used_up(machine: Machine, state: Continuous, memory: Memory) -> bool:
    return abs(_value(machine, state, memory)) < _USED_UP * abs(_given(machine, state))


def _distance(machine: Machine, state: Continuous, memory: Memory) -> float:
    given, value = _given(machine, state), _value(machine, state, memory)
    return abs(value - given) / max(abs(value), abs(given)) if given else float(abs(value) > _NOT_ZERO)
