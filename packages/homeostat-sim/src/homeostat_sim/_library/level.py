"""The level loop."""

from collections.abc import Mapping
from typing import ClassVar

from homeostat_sim._blocks.block import Port, register
from homeostat_sim._blocks.dynamics import FirstOrder
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._library.loop import LoopTemplate, default
from homeostat_sim._library.sensors import SensorName
from homeostat_sim._library.template import TEMPLATES, Output
from homeostat_sim._library.tuning import Response
from homeostat_sim._program.trace import wire
from homeostat_sim._program.values import Value, at_least, caused_by, clip, equal, is_nan, sqrt, unless_circular, where
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import MODES, Duration, Number


@register("level_loop", TEMPLATES)
class LevelLoop(LoopTemplate):
    """A tank whose level is held by its outlet valve: it integrates inflow − outflow.

    An empty tank passes at most its inflow, and a full one spills.
    """

    measured_in: ClassVar[str] = "%"
    parts: ClassVar[tuple[str, ...]] = ("tank",)
    ports: ClassVar[Mapping[str, Port]] = {"inflow": Port(20.0, "The flow into the tank.", "m3/h")}
    outputs: ClassVar[Mapping[str, Output]] = {
        "outflow": Output("The flow through the outlet valve.", "m3/h"),
        "overflow": Output("What a full tank spills.", "m3/h"),
    }

    Kc: Number = default("Kc", 1.4)
    Ti: Duration = default("Ti", 1200.0)
    sensor: SensorName = default("sensor", "radar_level")
    Kv: Number = key(0.5, "The outflow per % of valve.", "m3/h per %", gt=0)
    tau_v: Duration = key(2.0, "The outflow's time constant.")
    area: Number = key(2.0, "The tank's cross-section.", "m2", ge=1e-9)
    height: Number = key(3.0, "The height that reads 100 %.", "m", ge=1e-9)

    def response(self) -> Response:
        return Response(-self.Kv / (36 * self.area * self.height), self.tau_v, 0, integrates=True)

    def process(self, t: Scope, valve: Value) -> Value:
        stored, level = t.state("level", min(max(self.sp, 0), 100)), wire(t.resolve(".cv"))
        rise = t.h * t.given(1 / (36 * self.area * self.height))  # % per step for each m3/h
        inflow, held = t.input("inflow"), level * (1 / rise)
        leak = t.affected("leak", 0)
        leak = where(leak > 0, leak * sqrt(level / 100), 0)
        demand = t.use(".plant", FirstOrder(K=self.Kv, tau=self.tau_v), u=valve)
        if self.tau_v and not self.cascade:
            # Any level is steady once the flows match, so a valve set by hand must not open late and shift it.
            by_hand = t.settling & equal(t.input("mode"), MODES["MAN"]) & ~is_nan(t.input("man_out"))
            opened = Value("knob", (), t.resolve(".plant.K")) * clip(t.input("man_out"), 0, 100)
            demand = caused_by(unless_circular(where(by_hand, opened, demand), demand), demand)
        # In a ring of tanks, what flows in on this step can only leave on the next.
        available = at_least(unless_circular(held + inflow, held) - leak, 0)
        outflow = t.signal(".outflow", clip(demand, 0, available))
        unbounded = level + rise * (inflow - outflow - leak)
        t.signal(".overflow", at_least(unbounded - 100, 0) * (1 / rise))
        stored.next = clip(unbounded, 0, 100)
        return stored
