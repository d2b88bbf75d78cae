"""Adds up control errors inside the kernel. In a small plant, recording them would take longer than the steps."""

from functools import lru_cache
from typing import NamedTuple

from homeostat_sim._kernel.compiled import Compiled, compiled
from homeostat_sim._program.program import STOPPED_SLOT, Instruction, Program
from homeostat_sim._scenario.scalars import MODES

SUMS = 3  # of the error's size, of its square, and of its size times the step


class ErrorSlots(NamedTuple):
    """The first of the SUMS, and where the signals are. A `remote` setpoint is followed when `mode` is CAS."""

    first: int
    setpoint: int
    value: int
    remote: int | None = None
    mode: int | None = None


@lru_cache(maxsize=64)
def kernel_with_sums(program: Program, errors: tuple[ErrorSlots, ...], slots: int, width: int) -> Compiled:
    """It has `slots` in all, and adds to the sums after each step from 0 on, until the lane ends."""
    instructions, step = list(program.instructions), list(program.step)

    def emit(op: str, *args: int, info: object = None) -> int:
        instructions.append(Instruction(op, args, info))
        if op not in {"const", "param"}:
            step.append(len(instructions) - 1)
        return len(instructions) - 1

    for error in errors:
        zero, now, setpoint = emit("const", info=(0.0).hex()), emit("step"), emit("state", info=error.setpoint)
        if error.remote is not None:
            remote, cascade = emit("state", info=error.remote), emit("const", info=float(MODES["CAS"]).hex())
            follows = emit("and", emit("eq", emit("state", info=error.mode), cascade), emit("eq", remote, remote))
            setpoint = emit("where", follows, remote, setpoint)
        size = emit("abs", emit("sub", setpoint, emit("state", info=error.value)))
        running = emit("and", emit("le", zero, now), emit("not", emit("param", info=STOPPED_SLOT)))
        size = emit("where", emit("and", running, emit("eq", size, size)), size, zero)  # a missing value adds nothing
        for slot, term in enumerate((size, emit("mul", size, size), emit("mul", size, now)), error.first):
            emit("store", emit("add", emit("state", info=slot), term), info=slot)
    extended = Program(tuple(instructions), program.setup, tuple(step), slots, program.feeds, program.unit_starts)
    return compiled(extended, width)
