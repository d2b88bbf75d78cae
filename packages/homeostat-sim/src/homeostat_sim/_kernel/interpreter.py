"""The reference back end: slow, short, and what the compiled one is tested against."""

from homeostat_sim._kernel.kernel import Floats, Memory, Recorder
from homeostat_sim._program.evaluator import Evaluator
from homeostat_sim._program.program import INTERRUPT_SLOT, Program


class Interpreter:
    def __init__(self, program: Program, width: int) -> None:
        self.program, self.width, self.slots = program, width, program.slots

    def __call__(self, memory: Memory, feeds: Floats, origin: int, start: int, stop: int, recorder: Recorder) -> int:
        rings = memory.rings.tolist()
        lanes = [Evaluator(self.program, memory.slots[:, i], memory.heap[:, i], rings) for i in range(self.width)]
        for step in range(start, stop):
            for lane, evaluator in enumerate(lanes):
                evaluator.execute(self.program.step, step, feeds[:, lane, step - origin].tolist())
            if step >= 0 and step % recorder.every == 0 and len(recorder.slots):
                row = step // recorder.every - recorder.first
                recorder.out[:, :, row] = memory.slots[recorder.slots, : len(recorder.out)].T
            if memory.slots[INTERRUPT_SLOT].any():
                return step + 1
        return stop
