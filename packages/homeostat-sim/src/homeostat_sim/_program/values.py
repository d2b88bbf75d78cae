"""Symbolic values: arithmetic on them records a graph and computes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

Real: TypeAlias = "Value | float"


def _binary(op: str, flip: bool = False) -> "Callable[[Value, Real], Value]":
    return lambda a, b: Value(op, (lift(b), a) if flip else (a, lift(b)))


class Value:
    """One number per lane and step. Comparisons give 0 or 1; combine those with `&`, `|` and `~`."""

    __slots__ = ("args", "info", "op")

    def __init__(self, op: str, args: "tuple[Value, ...]" = (), info: Any = None) -> None:
        self.op, self.args, self.info = op, args, info

    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", True)
    __lt__, __gt__ = _binary("lt"), _binary("lt", True)
    __le__, __ge__ = _binary("le"), _binary("le", True)
    __and__, __or__ = _binary("and"), _binary("or")

    def __neg__(self) -> "Value":
        return Value("neg", (self,))

    def __abs__(self) -> "Value":
        return Value("abs", (self,))

    def __invert__(self) -> "Value":
        return Value("not", (self,))

    def __bool__(self) -> NoReturn:
        raise TypeError("a symbolic value has no truth value; use where(condition, a, b)")


def lift(x: Real) -> Value:
    return x if isinstance(x, Value) else Value("const", (), float(x))


def _unary(op: str) -> Callable[[Real], Value]:
    return lambda x: Value(op, (lift(x),))


exp, log, sqrt, floor = _unary("exp"), _unary("log"), _unary("sqrt"), _unary("floor")
sin, cos, tanh = _unary("sin"), _unary("cos"), _unary("tanh")


def equal(a: Real, b: Real) -> Value:
    return Value("eq", (lift(a), lift(b)))


def is_nan(x: Real) -> Value:
    return ~equal(x, x)


def where(condition: Real, a: Real, b: Real) -> Value:
    return Value("where", (lift(condition), lift(a), lift(b)))


def at_least(x: Real, low: Real) -> Value:
    """max(x, low); a NaN in `x` comes through."""
    return where(lift(x) < low, low, x)


def at_most(x: Real, high: Real) -> Value:
    return where(lift(x) > high, high, x)


def clip(x: Real, low: Real, high: Real) -> Value:
    return at_most(at_least(x, low), high)


def total(terms: Sequence[Real]) -> Value:
    return sum(terms[1:], lift(terms[0])) if terms else lift(0)  # type: ignore[return-value]


def unless_circular(value: Real, fallback: Real) -> Value:
    """`value`, or `fallback` in a plant where `value` would close an algebraic loop."""
    return Value("prefer", (lift(value), lift(fallback)))


def sampled(value: Real) -> Value:
    """`value` as it is at the start of a step. Equations that are integrated across the step see it held."""
    return Value("sampled", (lift(value),))


def caused_by(value: Value, *causes: Value) -> Value:
    """`value`, with its causes stated for the causal graph, where its arithmetic would overstate them."""
    return Value("caused", (value,), causes)


@dataclass(eq=False)
class Iteration:
    starts: tuple[Value, ...]
    carried: tuple[Value, ...] = ()
    updated: tuple[Value, ...] = ()  # the last one says whether to go round again


def iterate(
    starts: Sequence[Real], body: Callable[[Sequence[Value]], tuple[Sequence[Value], Value]], limit: Real
) -> list[Value]:
    """Run `body` on the carried values until it says stop: at least once, at most `limit` times. Not nestable."""
    loop = Iteration((*map(lift, starts), lift(0)))
    loop.carried = tuple(Value("carried", (), (loop, i)) for i in range(len(loop.starts)))
    updated, again = body(loop.carried[:-1])
    rounds = loop.carried[-1] + 1
    loop.updated = (*updated, rounds, again & (rounds < limit))
    whole = Value("loop", loop.starts + loop.carried + loop.updated, loop)
    return [Value("result", (whole, carried)) for carried in loop.carried[:-1]]
