"""The plug-flow reactor, and the lab that reactors share."""

from collections.abc import Mapping
from typing import ClassVar

from homeostat_sim._blocks.block import Port, register
from homeostat_sim._blocks.dynamics import approach
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._blocks.transport import plug_flow
from homeostat_sim._library.sensors import instrument, read
from homeostat_sim._library.template import TEMPLATES, Output, analyzer_tag
from homeostat_sim._library.thermal import KELVIN, TemperatureLoop, arrhenius, as_divisor
from homeostat_sim._parts import Instrument
from homeostat_sim._program.values import Value, at_least
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Duration, Number, Span

ACTIVITY = Output("The catalyst's activity: 1 less its decay.")


class Reacting(TemperatureLoop):
    parts: ClassVar[tuple[str, ...]] = ("heating", "catalyst")

    volume: Number = key(5.0, "The reactor's volume.", "m3", gt=0)
    F_nom: Number = key(10.0, "The nominal flow.", "m3/h", gt=0)
    t_ref: Number = key(80.0, "The reference temperature.", "degC", gt=-KELVIN)
    max_residence: Duration = key(21600.0, "The longest transit that is followed; a slower one is cut to this.", gt=0)
    lab_span: Span = key((0.0, 10.0), "The lab's range.")
    lab_period: Duration = key(14400.0, "The time between lab samples.", gt=0)
    lab_delay: Duration = key(3600.0, "The time from a sample to its result.")
    lab_noise: Number = key(2.0, "The lab's standard deviation.", "% of span", ge=0)

    def instruments(self, unit: str) -> list[Instrument]:
        habits = {"noise": self.lab_noise, "period": self.lab_period, "delay": self.lab_delay}
        lab = instrument(analyzer_tag(unit), f"{unit}.q_product", unit, "lab", self.lab_span, **habits)
        return [*super().instruments(unit), lab]

    def deliver(self, t: Scope, quality: Value, age: Value) -> None:
        """Define the product's quality, made `age` seconds ago on average, and the lab's reading of it."""
        t.signal(".q_product", quality)
        read(t, self.instruments(t.name)[-1], age)


@register("reactor", TEMPLATES)
class Reactor(Reacting):
    """A temperature loop that makes a product: q_inst = q_ref·exp(−E_R·(1/T − 1/T_ref))·ratio^b·activity.

    The product passes through the reactor in plug flow and then mixes, and a lab samples it.
    """

    ports: ClassVar[Mapping[str, Port]] = {
        **TemperatureLoop.ports,
        "flow": Port(10.0, "The throughput.", "m3/h"),
        "ratio": Port(1.0, "The ratio of the reactants."),
    }
    outputs: ClassVar[Mapping[str, Output]] = {
        "activity": ACTIVITY,
        "q_inst": Output("The quality being made now."),
        "q_reactor": Output("The quality at the reactor's outlet."),
        "q_product": Output("The quality after mixing, which the lab samples."),
    }

    q_ref: Number = key(2.0, "The quality at t_ref and a ratio of 1.")
    E_R: Number = key(5000.0, "The activation energy over the gas constant.", "K")
    b: Number = key(1.0, "The exponent of the ratio.")
    tau_mix: Duration = key(600.0, "The mixing time at the nominal flow.")

    def analyse(self, t: Scope, true_value: Value) -> None:
        flow, nominal = t.input("flow"), t.param("F_nom")
        activity = t.signal(".activity", t.affected("catalyst", 1))
        heat = arrhenius(t.param("E_R"), true_value, t.param("t_ref"))
        made = t.signal(".q_inst", t.param("q_ref") * heat * at_least(t.input("ratio"), 0) ** t.param("b") * activity)
        outlet, transit = plug_flow(t, made, flow / 3600, self.volume, self.max_residence, made)
        outlet = t.signal(".q_reactor", outlet)
        mixing = t.param("tau_mix") * nominal / as_divisor(flow, nominal) if self.tau_mix else 0.0
        self.deliver(t, approach(t, "product", outlet, mixing, outlet) if self.tau_mix else outlet, transit + mixing)
