"""The flow loop."""

from collections.abc import Mapping
from typing import ClassVar

from homeostat_sim._blocks.block import Port, register
from homeostat_sim._blocks.dynamics import Fopdt
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._library.loop import LoopTemplate, default
from homeostat_sim._library.sensors import SensorName
from homeostat_sim._library.template import TEMPLATES
from homeostat_sim._library.tuning import Response
from homeostat_sim._program.values import Value, at_least, clip
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Duration, Number


@register("flow_loop", TEMPLATES)
class FlowLoop(LoopTemplate):
    """A flow held by a valve against upstream pressure: cv = fopdt(valve) + Kp·pressure.

    The pressure term fades out below 5 % of full flow, so a shut valve passes nothing.
    """

    measured_in: ClassVar[str] = "m3/h"
    ports: ClassVar[Mapping[str, Port]] = {"pressure": Port(0.0, "The deviation of the upstream pressure.", "bar")}

    Kc: Number = default("Kc", 0.8)
    Ti: Duration = default("Ti", 5.0)
    sensor: SensorName = default("sensor", "magnetic_flowmeter")
    K: Number = key(1.0, "The flow per % of valve.", "m3/h per %", gt=0)
    tau: Duration = key(5.0, "The flow's time constant.", gt=0)
    theta: Duration = key(1.0, "The flow's dead time.")
    Kp: Number = key(5.0, "The flow per bar of pressure.", "m3/h per bar")

    def response(self) -> Response:
        return Response(self.K, self.tau, self.theta)

    def process(self, t: Scope, valve: Value) -> Value:
        flow = t.use(".plant", Fopdt(K=self.K, tau=self.tau, theta=self.theta), u=valve)
        fade = clip(flow * t.given(1 / (5 * self.K)), 0, 1)
        return at_least(flow + fade * t.param("Kp") * t.input("pressure"), 0)
