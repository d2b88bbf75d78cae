"""The kinds of degradation: an amount that grows slowly, and its effect on a part."""

from typing import ClassVar

from homeostat_sim._blocks.block import Block, register
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._library.faults import CALIBRATED
from homeostat_sim._library.thermal import arrhenius
from homeostat_sim._program.values import Real, Value, at_least, at_most, clip, where
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.models import Acts, Repairs
from homeostat_sim._scenario.scalars import Number, Text


class Ageing(Block):
    """Its inputs are `cv`, the unit's true value, and `span`, the width of its sensor's range."""

    part: ClassVar[str]
    site: ClassVar[str]
    signal: ClassVar[str]  # appended to the name of the part
    repaired_by: ClassVar[tuple[str, ...]]

    def per_day(self, t: Scope) -> Real:
        raise NotImplementedError

    def capped(self, t: Scope, amount: Value) -> Value:
        return at_most(amount, t.param("max"))

    def act(self, t: Scope, x: Value, amount: Value) -> Value:
        return x + amount

    def acts_at(self) -> str:
        return self.site

    def is_repaired_by(self, task: str) -> bool:
        return task in self.repaired_by

    def step(self, t: Scope) -> Value:
        amount = t.state("amount")
        amount.next = where(t.started, self.capped(t, amount + self.per_day(t) * (t.h / 86400)), amount)
        return amount


AGEING: dict[str, type[Ageing]] = {}


class Deposit(Ageing):
    t_ref: Number = key(80.0, "The temperature at which it grows at `rate`.", "degC", gt=0)

    def per_day(self, t: Scope) -> Real:
        return t.param("rate") * at_least(t.input("cv"), 0) / t.param("t_ref")

    def act(self, t: Scope, x: Value, amount: Value) -> Value:
        return x * (1 - amount)


@register("fouling", AGEING)
class Fouling(Deposit):
    """`.fouling` grows at rate·cv/t_ref, and the heating gain is multiplied by 1 less it."""

    part, site, signal, repaired_by = "heating", "heating", "fouling", ("clean",)
    rate: Number = key(0.01, "The share of the gain lost per day; 0.01 is 1 %.", "1/day", ge=0)
    max: Number = key(0.8, "The most that it reaches.", ge=0, le=1)


@register("catalyst_decay", AGEING)
class CatalystDecay(Deposit):
    """`.decay` grows at rate·cv/t_ref, or at rate·exp(−E·(1/T − 1/T_ref)) when E > 0. `.activity` is 1 less it."""

    part, site, signal, repaired_by = "catalyst", "catalyst", "decay", ("replace_catalyst",)
    rate: Number = key(0.02, "The share of the activity lost per day.", "1/day", ge=0)
    max: Number = key(0.9, "The most that it reaches.", ge=0, le=1)
    E: Number = key(0.0, "The activation energy over the gas constant.", "K", ge=0)

    def per_day(self, t: Scope) -> Real:
        if not self.E:
            return super().per_day(t)
        return t.param("rate") * arrhenius(t.param("E"), t.input("cv"), t.param("t_ref"))


@register("sensor_drift", AGEING)
class SensorDrift(Ageing):
    """The sensor's `.drift` grows steadily, and adds to the reading."""

    part, site, signal, repaired_by = "sensor", "value", "drift", CALIBRATED
    rate: Number = key(0.1, "The drift per day.", "% of span/day")

    def per_day(self, t: Scope) -> Real:
        return t.param("rate") * t.input("span") / 100

    def capped(self, t: Scope, amount: Value) -> Value:
        return amount


@register("valve_wear", AGEING)
class ValveWear(Ageing):
    """The valve's `.wear` grows steadily. It adds to fs, and half of it to fd."""

    part, site, signal, repaired_by = "valve", "friction", "wear", ("replace_valve",)
    rate: Number = key(0.05, "The wear per day.", "%/day", ge=0)
    max: Number = key(10.0, "The most that it reaches.", "%", ge=0, le=100)

    def per_day(self, t: Scope) -> Real:
        return t.param("rate")


@register("parameter_drift", AGEING)
class ParameterDrift(Ageing):
    """`.PARAMETER.drift` grows steadily. The parameter is multiplied by 1 plus it, or has it added."""

    part, signal, repaired_by = "model", "drift", ("repair",)
    parameter: Text = key(..., "The parameter of your model that drifts.")
    acts: Acts = key(..., "factor for a drift that is a share of the parameter, or offset for one in its own unit.")
    rate: Number = key(..., "The drift per day; with `acts: factor`, -0.01 loses 1 % a day.", "1/day")
    max: Number | None = key(None, "The largest size that the drift reaches. A factor never falls below 0.", ge=0)
    tasks: Repairs = key([], "The maintenance tasks that remove it, besides `repair`.", alias="repaired_by")

    def per_day(self, t: Scope) -> Real:
        return t.param("rate")

    def capped(self, t: Scope, amount: Value) -> Value:
        amount = amount if self.max is None else clip(amount, -t.param("max"), t.param("max"))
        return at_least(amount, -1) if self.acts == "factor" else amount

    def act(self, t: Scope, x: Value, amount: Value) -> Value:
        return x * (1 + amount) if self.acts == "factor" else x + amount

    def acts_at(self) -> str:
        return self.parameter

    def is_repaired_by(self, task: str) -> bool:
        return task in (*self.repaired_by, *self.tasks)
