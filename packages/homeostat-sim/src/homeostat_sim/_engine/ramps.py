"""One knob in one lane: the changes and faults that act on it, written as straight lines for the kernel."""

import math
from dataclasses import dataclass

from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._program.program import KnobSlots
from homeostat_sim._program.trace import Knob


@dataclass(frozen=True)
class Ramp:
    start: float
    end: float
    first: int = 0
    steps: int = 0

    def slope(self, step: int) -> float:
        return (self.end - self.start) / self.steps if step < self.first + self.steps else 0.0

    def at(self, step: int) -> float:
        return self.start + self.slope(step) * (step - self.first) if step < self.first + self.steps else self.end


class KnobRamps:
    """A setting has one term. A fault level has one for each fault in force, so that each can be taken out alone."""

    def __init__(self, knob: Knob) -> None:
        self.knob = knob
        self.terms: dict[int | None, Ramp] = {None: Ramp(knob.value, knob.value)}
        self.saved = knob.value

    def copy(self) -> "KnobRamps":
        other = KnobRamps(self.knob)
        other.terms, other.saved = dict(self.terms), self.saved
        return other

    def write(self, memory: Floats, slots: KnobSlots, step: int) -> None:
        terms = self.terms.values()
        if self.knob.combine == "product":
            done = math.prod(term.at(step) for term in terms if not term.slope(step))
            lines = [(term.at(step), term.slope(step)) for term in terms if term.slope(step)] or [(1.0, 0.0)]
            lines[0] = (lines[0][0] * done, lines[0][1] * done)
        else:
            lines = [(sum(term.at(step) for term in terms), sum(term.slope(step) for term in terms))]
        if not slots.ramps:
            memory[slots.first] = lines[0][0]
        for i in range(slots.ramps):
            memory[slots.first + 3 * i : slots.first + 3 * i + 3] = (*(lines[i] if i < len(lines) else (1, 0)), step)
