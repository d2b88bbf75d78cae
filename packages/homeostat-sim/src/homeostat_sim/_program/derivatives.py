"""The derivative of each operation, and of a graph of them."""

from collections.abc import Callable
from typing import Any

from homeostat_sim._program import values
from homeostat_sim._program.values import Value, lift
from homeostat_sim._program.walk import Visit, Walk

# For each argument, the slope of the result r. `m` supplies the functions: `values` for a graph, NumPy for numbers.
# The operations left out are flat, like comparisons, or only choose between their arguments.
SLOPES: dict[str, tuple[Callable[..., Any], ...]] = {
    "add": (lambda m, r, a, b: 1.0, lambda m, r, a, b: 1.0),
    "sub": (lambda m, r, a, b: 1.0, lambda m, r, a, b: -1.0),
    "mul": (lambda m, r, a, b: b, lambda m, r, a, b: a),
    "div": (lambda m, r, a, b: 1 / b, lambda m, r, a, b: -r / b),
    "pow": (lambda m, r, a, b: b * a ** (b - 1), lambda m, r, a, b: r * m.log(a)),
    "neg": (lambda m, r, a: -1.0,),
    "abs": (lambda m, r, a: m.where(a < 0, -1.0, 1.0),),
    "exp": (lambda m, r, a: r,),
    "log": (lambda m, r, a: 1 / a,),
    "sqrt": (lambda m, r, a: 0.5 / r,),
    "sin": (lambda m, r, a: m.cos(a),),
    "cos": (lambda m, r, a: -m.sin(a),),
    "tanh": (lambda m, r, a: 1 - r * r,),
}


class Derivative(Walk[Value | None]):
    """Of any value with respect to `variable`. None stands for zero."""

    def __init__(self, variable: Value) -> None:
        super().__init__()
        self.done[variable] = lift(1)

    def visit(self, value: Value) -> Visit[Value | None]:
        if value.op == "where":
            a, b = (yield value.args[1]), (yield value.args[2])
            return None if a is b is None else values.where(value.args[0], *(0 if d is None else d for d in (a, b)))
        terms = []
        for arg, slope in zip(value.args, SLOPES.get(value.op, ()), strict=False):
            if (inner := (yield arg)) is not None:
                terms.append(inner * slope(values, value, *value.args))
        return values.total(terms) if terms else None
