"""Very many short runs of one plant, in one array. For those, an object for each run would cost more than the run."""

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.noise import feed_buffer
from homeostat_sim._engine.start import may_be_over
from homeostat_sim._kernel.compiled import compiled
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._program.program import INTERRUPT_SLOT, SETTLING_SLOT, STOPPED_SLOT

_WIDTH = 4
_SHORT = 3e6  # instructions in a run


def suits_a_crowd(machine: Machine) -> bool:
    """Nothing happens in it that the kernel cannot do alone, and it is soon over."""
    if machine.actions or machine.alarms or machine.program.feeds or machine.layout.rings:
        return False
    if machine.init != "none" and not (
        machine.init == "steady" and machine.has_only_models and machine.models_are_open
    ):
        return False
    sub_step = sum(system.call.routine.fields["cost"] for system in machine.trace.systems)
    steps = 0 if _stays_settled(machine) else machine.clock.steps
    return bool(100 * sub_step + steps * len(machine.program.step) < _SHORT)


def _stays_settled(machine: Machine) -> bool:
    """Whether the end of the run is its start: time plays no part, and nothing was held back while it settled."""
    trace = machine.trace
    is_held = trace.jumps or trace.totals or any(state.pinned.op == "settling" for state in trace.continuous)
    return machine.init == "steady" and not is_held and all(op != "step" for op, _, _ in machine.program.instructions)


def final_values(machine: Machine, memories: Floats, signals: list[str]) -> tuple[Floats, NDArray[np.bool_]]:
    """For each row of first `memories`: the signals at `duration`, and whether that run went without incident.

    The others must be run in the usual way, which finds their start by other means or says what is wrong.
    """
    count, kernel = len(memories), compiled(machine.program, _WIDTH)
    padded = memories[np.minimum(np.arange(-(-count // _WIDTH) * _WIDTH), count - 1)]
    slots = np.zeros((len(padded) // _WIDTH, kernel.slots, _WIDTH))  # [group, slot, lane]
    slots[:, : memories.shape[1]] = padded.reshape(len(slots), _WIDTH, -1).swapaxes(1, 2)
    feeds, is_sound, end = feed_buffer(0, _WIDTH), np.ones((len(slots), _WIDTH), bool), machine.clock.steps

    def run(start: int, stop: int) -> None:
        is_sound[kernel.run_each(slots, feeds, start, stop) < stop] = False

    def by_point(chosen: list[int]) -> Floats:
        return slots[:, chosen].swapaxes(1, 2).reshape(len(padded), -1)[:count]

    if machine.init == "steady":  # as `bring_models_to_rest` does it
        seeks_rest = machine.solver_slots("seeks_rest")
        slots[:, [SETTLING_SLOT, *seeks_rest]] = 1
        run(0, 1)
        slots[:, seeks_rest] = 0
        run(0, 1)
        is_sound &= slots[:, machine.solver_slots("at_rest")].all(axis=1) & (slots[:, INTERRUPT_SLOT] == 0)
        slots[:, SETTLING_SLOT] = 0
    given = [machine.layout.states[state.name] for state in machine.trace.continuous if not state.is_guess]
    is_over = may_be_over(machine, memories[:, given], by_point(given))
    if not _stays_settled(machine):
        run(0, end)
        is_sound &= slots[:, INTERRUPT_SLOT] == 0
    slots[:, STOPPED_SLOT] = 1
    run(end, end + 1)
    return by_point([machine.layout.signals[name] for name in signals]), is_sound.ravel()[:count] & ~is_over
