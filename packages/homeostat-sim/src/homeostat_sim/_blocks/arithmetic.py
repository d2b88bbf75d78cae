"""Blocks without memory that combine signals."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from homeostat_sim._blocks.block import ONE_INPUT, OPERATORS, Block, Port, register
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._problems import Invalid
from homeostat_sim._program.expressions import Vocabulary, parse_expression
from homeostat_sim._program.values import Value, equal, exp, log, total, where
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Integer, Number, Text

_MOST_INPUTS = 100


def _numbered(prefix: str, count: int, doc: str, default: float = 0.0) -> dict[str, Port]:
    return {f"{prefix}{i}": Port(default, doc) for i in range(count)}


@register("sum", OPERATORS)
class Sum(Block):
    """bias + weights[0]·in0 + weights[1]·in1 + ..."""

    weights: list[Number] = key(
        [1.0, 1.0], f"One weight per input, up to {_MOST_INPUTS}.", min_length=1, max_length=_MOST_INPUTS
    )
    bias: Number = key(0.0, "A constant term.")

    def input_ports(self) -> Mapping[str, Port]:
        return _numbered("in", len(self.weights), "A term.")

    def step(self, t: Scope) -> Value:
        return total([t.given(w) * t.input(f"in{i}") for i, w in enumerate(self.weights)]) + t.param("bias")


@register("product", OPERATORS)
class Product(Block):
    """gain·in0·in1·..."""

    n: Integer = key(2, "The number of inputs.", ge=1, le=_MOST_INPUTS)
    gain: Number = key(1.0, "A constant factor.")

    def input_ports(self) -> Mapping[str, Port]:
        return _numbered("in", self.n, "A factor.", 1.0)

    def step(self, t: Scope) -> Value:
        result = t.param("gain")
        for port in self.input_ports():
            result = result * t.input(port)
        return result


@register("weighted_mean", OPERATORS)
class WeightedMean(Block):
    """(w0·x0 + w1·x1 + ...)/(w0 + w1 + ...). It holds while the weights add up to zero."""

    memory_is_fallback: ClassVar[bool] = True
    n: Integer = key(2, "The number of values.", ge=1, le=_MOST_INPUTS)

    def input_ports(self) -> Mapping[str, Port]:
        return _numbered("x", self.n, "A value.") | _numbered("w", self.n, "Its weight.", 1.0)

    def step(self, t: Scope) -> Value:
        values, weights = ([t.input(f"{prefix}{i}") for i in range(self.n)] for prefix in "xw")
        last, weight = t.state("last", total(values) / self.n), total(weights)
        last.next = where(equal(weight, 0), last, total([w * x for w, x in zip(weights, values, strict=True)]) / weight)
        return last.next


@register("log_linear", OPERATORS)
class LogLinear(Block):
    """exp(bias + weights[0]·f0(in0) + ...), where each f is x, log x or 1/x: power laws and Arrhenius terms."""

    weights: list[Number] = key(
        [1.0], f"One weight per input, up to {_MOST_INPUTS}.", min_length=1, max_length=_MOST_INPUTS
    )
    transforms: list[Literal["lin", "log", "inv"]] | None = key(None, "One per input; by default all lin.")
    bias: Number = key(0.0, "The constant term of the exponent.")

    @model_validator(mode="after")
    def _one_each(self) -> Self:
        if self.transforms is not None and len(self.transforms) != len(self.weights):
            reason = f"there are {len(self.weights)} weights but {len(self.transforms)} transforms"
            raise Invalid("conflict", reason, "Give one of each per input.", "transforms")
        return self

    def input_ports(self) -> Mapping[str, Port]:
        return _numbered("in", len(self.weights), "An input.", 1.0)

    def step(self, t: Scope) -> Value:
        exponent = t.param("bias")
        for i, weight in enumerate(self.weights):
            x = t.input(f"in{i}")
            term = {"lin": x, "log": log(x), "inv": 1 / x}[self.transforms[i] if self.transforms else "lin"]
            exponent = exponent + t.given(weight) * term
        return exp(exponent)


@register("bias", OPERATORS)
class Bias(Block):
    """u + offset."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    may_be_missing: ClassVar[bool] = True
    offset: Number = key(0.0, "What is added.")

    def step(self, t: Scope) -> Value:
        return t.input("u") + t.param("offset")


@register("white_noise", OPERATORS)
class WhiteNoise(Block):
    """u plus independent normal noise on each step."""

    ports: ClassVar[Mapping[str, Port]] = {"u": Port(0.0, "The input.", optional=True)}
    may_be_missing: ClassVar[bool] = True
    std: Number = key(0.0, "The noise's standard deviation.", ge=0)

    def step(self, t: Scope) -> Value:
        return t.input("u") + where(t.settling, 0, t.param("std")) * t.noise()


@register("formula", OPERATORS)
class Formula(Block):
    """An expression of the names given under `inputs`: ratios, split range, selectors."""

    formula: Text = key(..., "The expression, such as `max(a, b)` or `0.2 * v`.")

    def ports_for(self, names: Sequence[str]) -> tuple[dict[str, Port], int]:
        """The ports among `names` that the expression uses, and its size."""
        try:
            expression = parse_expression(self.formula, Vocabulary(names))
        except Invalid as bad:
            raise Invalid(bad.code, bad.reason, bad.fix, "formula") from None
        return {name: Port(0.0, "An input.") for name in names if name in expression.names}, expression.terms

    def step(self, t: Scope) -> Value:
        return parse_expression(self.formula, Vocabulary(t.inputs))(t.input)
