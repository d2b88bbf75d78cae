"""Executes a program in Python, for one lane."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from homeostat_sim._program.operations import OPERATIONS
from homeostat_sim._program.program import Program
from homeostat_sim._program.routine import Call, Routine, Vector


def run_routine(routine: Routine, slots: Vector) -> None:
    """`slots` begins with the routine's workspace."""
    equations = Evaluator(routine.equations, slots)
    with np.errstate(all="ignore"):
        routine.function(routine.kind(routine.fields, slots, partial(equations.execute, routine.equations.step)))


def workspace_after(call: Call, inputs: Sequence[float], before: Sequence[float] | None = None) -> Vector:
    """Run a routine once, from a fresh workspace or from a copy of one."""
    slots = np.zeros(call.routine.equations.slots) if before is None else np.array(before)
    slots[list(call.slots)] = inputs
    run_routine(call.routine, slots)
    return slots


class Evaluator:
    """`rings` has the start in `heap` of each ring, and its length less one."""

    def __init__(
        self, program: Program, slots: Vector, heap: Vector | None = None, rings: Sequence[Sequence[int]] = ()
    ) -> None:
        self.instructions, self.slots, self.rings = program.instructions, slots, rings
        self.heap = np.empty(0) if heap is None else heap
        self.values = [
            float.fromhex(info) if op == "const" else float(slots[info]) if op == "param" else math.nan
            for op, _, info in program.instructions
        ]
        self.execute(program.setup)

    def execute(self, order: Sequence[int], step: int = 0, feeds: Sequence[float] = ()) -> None:
        values = self.values
        for i in order:
            op, args, info = self.instructions[i]
            match op:
                case "state":
                    values[i] = float(self.slots[info])
                case "store":
                    self.slots[info] = values[args[0]]
                case "step":
                    values[i] = float(step)
                case "feed":
                    values[i] = feeds[info]
                case "read":
                    values[i] = float(self.heap[self.address(info, values[args[0]])])
                case "write":
                    self.heap[self.address(info, values[args[0]])] = values[args[1]]
                case "call":
                    run_routine(info[0], self.slots[info[1] :])
                case "loop":
                    self.carry(info.carried, info.starts)
                    again = True
                    while again:
                        self.execute(info.body, step, feeds)
                        again = values[info.again] != 0
                        self.carry(info.carried, info.updated)
                case "result":
                    values[i] = values[args[1]]
                case _:
                    values[i] = OPERATIONS[op](*[values[arg] for arg in args])

    def carry(self, targets: Sequence[int], sources: Sequence[int]) -> None:
        for target, value in zip(targets, [self.values[source] for source in sources], strict=True):
            self.values[target] = value

    def address(self, ring: int, position: float) -> int:
        start, mask = self.rings[ring]
        return int(start + (int(position) & mask))
