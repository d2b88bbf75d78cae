"""The reference back end: slow, short, and what the compiled one is tested against."""

import math
from collections.abc import Sequence

from homeostat_sim._kernel.kernel import Floats, Memory, Recorder
from homeostat_sim._program.operations import OPERATIONS
from homeostat_sim._program.program import INTERRUPT_SLOT, Program


class Interpreter:
    def __init__(self, program: Program, width: int) -> None:
        self.program, self.width, self.slots = program, width, program.slots

    def __call__(self, memory: Memory, feeds: Floats, origin: int, start: int, stop: int, recorder: Recorder) -> int:
        lanes = [_Lane(self.program, memory, lane) for lane in range(self.width)]
        for step in range(start, stop):
            for lane in lanes:
                lane.execute(self.program.step, step, feeds[:, lane.index, step - origin].tolist())
            if step >= 0 and step % recorder.every == 0 and len(recorder.slots):
                row = step // recorder.every - recorder.first
                recorder.out[:, :, row] = memory.slots[recorder.slots, : len(recorder.out)].T
            if memory.slots[INTERRUPT_SLOT].any():
                return step + 1
        return stop


class _Lane:
    def __init__(self, program: Program, memory: Memory, index: int) -> None:
        self.instructions, self.rings, self.index = program.instructions, memory.rings.tolist(), index
        self.slots, self.heap = memory.slots[:, index], memory.heap[:, index]
        self.values = [
            float.fromhex(info) if op == "const" else float(self.slots[info]) if op == "param" else math.nan
            for op, _, info in program.instructions
        ]
        self.execute(program.setup, 0, [])

    def execute(self, order: Sequence[int], step: int, feeds: list[float]) -> None:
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
