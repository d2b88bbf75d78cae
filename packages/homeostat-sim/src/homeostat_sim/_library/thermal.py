"""Temperature loops."""

from collections.abc import Mapping
from typing import ClassVar

from homeostat_sim._blocks.block import Port, register
from homeostat_sim._blocks.dynamics import FirstOrder, Fopdt
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._library.loop import LoopTemplate, default
from homeostat_sim._library.template import TEMPLATES
from homeostat_sim._library.tuning import Response
from homeostat_sim._program.values import Real, Value, at_least, exp
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Duration, Number, Span

KELVIN = 273.15


def arrhenius(energy: Real, celsius: Value, reference: Real) -> Value:
    """A rate at a temperature, relative to the rate at the reference. `energy` is E/R in kelvin."""
    return exp(energy * (1 / (reference + KELVIN) - 1 / (celsius + KELVIN)))


def as_divisor(flow: Value, nominal: Value) -> Value:
    return at_least(flow, 0.01 * nominal)


class Heated(LoopTemplate):
    measured_in: ClassVar[str] = "degC"
    parts: ClassVar[tuple[str, ...]] = ("heating",)

    sp: Number = default("sp", 80.0)
    Kc: Number = default("Kc", 4.0)
    Ti: Duration = default("Ti", 600.0)
    span: Span = default("span", (0.0, 200.0))
    K: Number = key(0.8, "The rise per % of valve.", "degC per %")
    tau: Duration = key(600.0, "The heating's time constant.", gt=0)
    theta: Duration = key(60.0, "The heating's dead time.")

    def response(self) -> Response:
        return Response(self.K, self.tau, self.theta)

    def heating(self, t: Scope, drive: Value) -> Value:
        plant = Fopdt(K=self.response().gain, tau=self.tau, theta=self.theta)
        return t.use(".plant", plant, u=t.affected("heating", drive))


@register("temperature_loop", TEMPLATES)
class TemperatureLoop(Heated):
    """A heated vessel: cv = base + fopdt(valve) + lag(Kd, tau_d)(feed_temp)."""

    ports: ClassVar[Mapping[str, Port]] = {"feed_temp": Port(25.0, "The temperature of the feed.", "degC")}

    Kd: Number = key(0.5, "The rise per degree of feed temperature.")
    tau_d: Duration = key(900.0, "The time constant of the feed's effect.")
    base: Number = key(10.0, "The temperature with no heating and feed at 0 degC.", "degC")

    def process(self, t: Scope, valve: Value) -> Value:
        feed = t.use(".disturbance", FirstOrder(K=self.Kd, tau=self.tau_d), u=t.input("feed_temp"))
        return t.param("base") + self.heating(t, valve) + feed


@register("heat_exchanger", TEMPLATES)
class HeatExchanger(Heated):
    """A stream heated less the faster it flows: cv = fopdt(valve·F_nom/flow) + lag(1, tau_in)(inlet_temp)."""

    ports: ClassVar[Mapping[str, Port]] = {
        "flow": Port(20.0, "The flow of the stream.", "m3/h"),
        "inlet_temp": Port(25.0, "Its temperature at the inlet.", "degC"),
    }

    sp: Number = default("sp", 70.0)
    Ti: Duration = default("Ti", 300.0)
    K: Number = key(0.6, "The rise per % of valve at the nominal flow.", "degC per %")
    tau: Duration = key(300.0, "The heating's time constant.", gt=0)
    theta: Duration = key(30.0, "The heating's dead time.")
    F_nom: Number = key(20.0, "The nominal flow.", "m3/h", gt=0)
    tau_in: Duration = key(300.0, "The time constant of the inlet's effect.")

    def process(self, t: Scope, valve: Value) -> Value:
        nominal = t.param("F_nom")
        inlet = t.use(".disturbance", FirstOrder(tau=self.tau_in), u=t.input("inlet_temp"))
        return self.heating(t, valve * (nominal / as_divisor(t.input("flow"), nominal))) + inlet
