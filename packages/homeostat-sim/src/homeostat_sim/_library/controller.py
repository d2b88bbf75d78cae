"""A loop around a signal of the user's own."""

from typing import Literal

from homeostat_sim._blocks.block import register
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._library.loop import LoopTemplate
from homeostat_sim._library.template import TEMPLATES
from homeostat_sim._program.trace import wire
from homeostat_sim._program.values import Value, is_nan, where
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Number, Text


@register("controller", TEMPLATES)
class Controller(LoopTemplate):
    """A transmitter, a PID and a valve around any signal. Wire the valve's position (0-100 %) into your process."""

    measures: Text = key(..., "The signal to control.")
    action: Literal["reverse", "direct"] = key("reverse", "direct opens the valve when the reading is too high.")
    bias: Number = key(0.0, "The output that it starts from.", "%", ge=0, le=100)

    def is_direct(self) -> bool:
        return self.action == "direct"

    def first_output(self) -> float:
        return self.bias

    def process(self, t: Scope, valve: Value) -> Value:
        if "present" not in t.inputs:
            return wire(self.measures)
        # It measures another instrument's reading. Through a gap in that, its own is missing and its true value holds.
        last = t.state("measured", self.sp)
        last.next = where(is_nan(wire(self.measures)), last, wire(self.measures))
        return last.next
