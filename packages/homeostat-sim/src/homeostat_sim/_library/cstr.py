"""The stirred reactor."""

from collections.abc import Mapping
from typing import ClassVar

from homeostat_sim._blocks.block import Port, register
from homeostat_sim._blocks.dynamics import approach
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._blocks.sources import OrnsteinUhlenbeck
from homeostat_sim._blocks.transport import plug_flow
from homeostat_sim._library.reactor import ACTIVITY, Reacting
from homeostat_sim._library.template import TEMPLATES, Output
from homeostat_sim._library.thermal import KELVIN, TemperatureLoop, arrhenius, as_divisor
from homeostat_sim._library.tuning import Response
from homeostat_sim._program.trace import wire
from homeostat_sim._program.values import Value, at_least, exp
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Duration, Flag, Number, Span


@register("cstr", TEMPLATES)
class StirredReactor(Reacting):
    """A stirred tank in which B is used up at rate k·x_B, giving heat and a product that a lab samples.

    With A(E, T0) = exp(−E·(1/T − 1/T0)): k = k_ref·A(E_k, t_ref)·activity·exp(−poison·impurity_reactor), and
    q_inst = q_ref·(x_B/x_ref)^b·A(E_q, t_ref)·activity^c·exp(gamma·impurity_reactor − side_effect·side_product).
    """

    ports: ClassVar[Mapping[str, Port]] = {
        **TemperatureLoop.ports,
        "flow_a": Port(8.0, "The flow of stream A.", "m3/h"),
        "flow_b": Port(2.0, "The flow of reactant B.", "m3/h"),
        "impurity": Port(1.0, "The impurity in stream A."),
    }
    outputs: ClassVar[Mapping[str, Output]] = {
        "flow": Output("The sum of the two flows.", "m3/h"),
        "residence": Output("The volume over the flow.", "h"),
        "x_in": Output("The share of B in the feed."),
        "impurity_reactor": Output("The impurity in the tank."),
        "activity": ACTIVITY,
        "k": Output("The rate constant.", "1/h"),
        "x_B": Output("The share of B in the tank."),
        "converted": Output("x_in less x_B."),
        "side_product": Output("What the side reaction has made."),
        "q_inst": Output("The quality being made now."),
        "q_reactor": Output("The quality in the tank."),
        "q_product": Output("The quality after the pipe, which the lab samples."),
    }

    lab_span: Span = key((0.0, 2.0), "The lab's range.")
    k_ref: Number = key(4.0, "The rate constant at t_ref.", "1/h", ge=0)
    E_k: Number = key(8000.0, "The reaction's activation energy over the gas constant.", "K")
    poison: Number = key(0.3, "How strongly the impurity slows the reaction.")
    dT_rxn: Number = key(50.0, "The rise per unit of B converted.", "degC")
    Kf: Number = key(1.5, "The cooling per unit of flow above nominal.", "degC per m3/h")
    q_ref: Number = key(1.0, "The quality at x_ref and t_ref.")
    x_ref: Number = key(0.08, "The reference share of B.", gt=0)
    b: Number = key(0.8, "The exponent of x_B in the quality.", ge=0)
    E_q: Number = key(3000.0, "The quality's activation energy over the gas constant.", "K")
    gamma: Number = key(0.15, "How strongly the impurity raises the quality.")
    c: Number = key(1.5, "The exponent of the activity in the quality.")
    cooling: Flag = key(False, "Whether the valve cools: it negates K and the controller's action.")
    side_effect: Number = key(0.0, "How strongly the side product lowers the quality.")
    E_side: Number = key(40000.0, "The side reaction's activation energy over the gas constant.", "K")
    t_side: Number = key(84.0, "The side reaction's reference temperature.", "degC", gt=-KELVIN)
    q_noise: Number = key(0.0, "The standard deviation of an unexplained wander in log quality.", ge=0)
    q_noise_tau: Duration = key(14400.0, "That wander's correlation time.", gt=0)
    pipe_volume: Number = key(0.5, "The volume between the tank and the sample point.", "m3", ge=0)

    def response(self) -> Response:
        return Response(-self.K if self.cooling else self.K, self.tau, self.theta)

    def process(self, t: Scope, valve: Value) -> Value:
        nominal, tau = t.param("F_nom"), t.shared(".plant.tau")
        flow = wire(t.resolve(".flow"))
        reaction = approach(t, "reaction_heat", t.param("dT_rxn") * wire(t.resolve(".converted")), tau)
        flushing = approach(t, "flushing", t.param("Kf") * (flow - nominal), tau)
        return super().process(t, valve) + reaction - flushing

    def analyse(self, t: Scope, true_value: Value) -> None:
        p = t.param
        a, b = at_least(t.input("flow_a"), 0), at_least(t.input("flow_b"), 0)
        throughput = t.signal(".flow", a + b)
        flow = as_divisor(throughput, p("F_nom"))
        hours = t.signal(".residence", p("volume") / flow)
        seconds = 3600 * hours

        x_in = t.signal(".x_in", b / flow)
        impurity = t.signal(".impurity_reactor", approach(t, "impurity", t.input("impurity") * a / flow, seconds))
        activity = t.signal(".activity", t.affected("catalyst", 1))
        heat = arrhenius(p("E_k"), true_value, p("t_ref"))
        k = t.signal(".k", p("k_ref") * heat * activity * exp(-p("poison") * impurity))
        x_b = t.signal(".x_B", approach(t, "x_B", x_in / (1 + k * hours), seconds / (1 + k * hours)))
        t.signal(".converted", x_in - x_b)
        side_rate = p("F_nom") / flow * arrhenius(p("E_side"), true_value, p("t_side"))
        side = t.signal(".side_product", approach(t, "side_product", side_rate, seconds))

        exponent = p("gamma") * impurity - p("side_effect") * side
        if self.q_noise:
            exponent = exponent + t.use(".q_noise", OrnsteinUhlenbeck(std=self.q_noise, tau=self.q_noise_tau))
        quality = p("q_ref") * (x_b / p("x_ref")) ** p("b") * arrhenius(p("E_q"), true_value, p("t_ref"))
        made = t.signal(".q_inst", quality * activity ** p("c") * exp(exponent))
        mixed = t.signal(".q_reactor", approach(t, "quality", made, seconds))
        product, transit = plug_flow(t, mixed, throughput / 3600, self.pipe_volume, self.max_residence, mixed)
        self.deliver(t, product, transit + seconds)
