"""The values of a plant's graph at one moment of a run."""

import math
from collections.abc import Sequence

from homeostat_sim._engine.machine import Machine
from homeostat_sim._kernel.kernel import Memory
from homeostat_sim._program.initial import InitialValues
from homeostat_sim._program.routine import Call
from homeostat_sim._program.trace import State
from homeostat_sim._program.values import Value
from homeostat_sim._program.walk import Visit


class Point(InitialValues):
    """Evaluates any value of the plant's graph on one lane's memory, as the next step would without its noise."""

    def __init__(self, machine: Machine, memory: Memory, step: int) -> None:
        super().__init__(machine.trace)
        self.machine, self.step = machine, step
        self.slots: Sequence[float] = memory.slots[:, 0].tolist()
        self.heap, self.rings = memory.heap[:, 0], memory.rings
        self.fallen_back = set(machine.lowered.fallen_back)

    def can_fall_back(self, value: Value) -> bool:
        return value.op == "prefer"

    def visit(self, value: Value) -> Visit[float]:
        lowered = self.machine.lowered
        if isinstance(value, State) and value in lowered.states:
            return self.slots[lowered.states[value]]
        match value.op:
            case "step":
                return float(self.step)
            case "settling":
                return 0.0
            case "late" | "hold":
                return (yield value.args[0])
            case "knob" if value.info in lowered.knobs:
                first, ramps = lowered.knobs[value.info]
                lines = (self.slots[slot : slot + 3] for slot in range(first, first + 3 * ramps, 3))
                return math.prod(a + b * (self.step - since) for a, b, since in lines) if ramps else self.slots[first]
            case "call" if value in lowered.calls:  # a search for roots starts from those that the run has found
                assert isinstance(value, Call)
                first = lowered.calls[value]
                self.earlier[value] = self.slots[first : first + value.routine.equations.slots]
            case "read" if value.info in lowered.rings:
                start, mask = self.rings[lowered.rings[value.info]].tolist()
                return float(self.heap[start + (int((yield value.args[0])) & mask)])
        return (yield from super().visit(value))
