"""The mixer."""

from collections.abc import Mapping
from typing import ClassVar

from homeostat_sim._blocks.arithmetic import WeightedMean
from homeostat_sim._blocks.block import Port, register
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._blocks.transport import plug_flow
from homeostat_sim._library.sensors import instrument, read
from homeostat_sim._library.template import TEMPLATES, Output, Template, analyzer_tag
from homeostat_sim._parts import Instrument
from homeostat_sim._program.values import Value, at_least
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Duration, Flag, Number, Span


@register("mixer", TEMPLATES)
class Mixer(Template):
    """Two streams that blend and then pass through a pipe to an online analyser. It has no control loop."""

    ports: ClassVar[Mapping[str, Port]] = {
        "flow_a": Port(10.0, "The flow of stream A.", "m3/h"),
        "prop_a": Port(1.0, "The property of stream A."),
        "flow_b": Port(10.0, "The flow of stream B.", "m3/h"),
        "prop_b": Port(3.0, "The property of stream B."),
    }
    outputs: ClassVar[Mapping[str, Output]] = {
        "flow": Output("The sum of the two flows.", "m3/h"),
        "mix": Output("The flow-weighted property."),
        "out": Output("That property after the pipe."),
    }

    volume: Number = key(2.0, "The pipe's volume.", "m3", ge=0)
    max_transit: Duration = key(21600.0, "The longest transit that is followed; a slower one is cut to this.", gt=0)
    analyzer: Flag = key(True, "Whether an online analyser reads `.out`.")
    span: Span = key((0.0, 10.0), "The analyser's range.")

    def instruments(self, unit: str) -> list[Instrument]:
        analyzer = instrument(analyzer_tag(unit), f"{unit}.out", unit, "online_analyzer", self.span)
        return [analyzer] if self.analyzer else []

    def step(self, t: Scope) -> Value:
        a, b = at_least(t.input("flow_a"), 0), at_least(t.input("flow_b"), 0)
        flow = t.signal(".flow", a + b)
        mix = t.signal(".mix", t.use(".blend", WeightedMean(), x0=t.input("prop_a"), x1=t.input("prop_b"), w0=a, w1=b))
        out, transit = plug_flow(t, mix, flow / 3600, self.volume, self.max_transit, mix)
        for analyzer in self.instruments(t.name):
            read(t, analyzer, transit)
        return t.signal(".out", out)
