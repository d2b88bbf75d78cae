"""What each operation means, in IEEE arithmetic: Python raises where a kernel returns inf or NaN."""

import math
import operator
from collections.abc import Callable

import numpy as np


def _ieee(exact: Callable[..., float], special: np.ufunc) -> Callable[..., float]:
    def apply(*args: float) -> float:
        try:
            return float(exact(*args))
        except (ValueError, OverflowError, ZeroDivisionError):
            with np.errstate(all="ignore"):
                return float(special(*args))

    return apply


OPERATIONS: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _ieee(operator.truediv, np.divide),
    "pow": _ieee(math.pow, np.power),
    "neg": operator.neg,
    "abs": abs,
    "exp": _ieee(math.exp, np.exp),
    "log": _ieee(math.log, np.log),
    "sqrt": _ieee(math.sqrt, np.sqrt),
    "sin": _ieee(math.sin, np.sin),
    "cos": _ieee(math.cos, np.cos),
    "tanh": math.tanh,
    "floor": lambda x: x // 1 if math.isfinite(x) else x,
    "lt": lambda a, b: float(a < b),
    "le": lambda a, b: float(a <= b),
    "eq": lambda a, b: float(a == b),
    "and": lambda a, b: float(a != 0 and b != 0),
    "or": lambda a, b: float(a != 0 or b != 0),
    "not": lambda a: float(a == 0),
    "where": lambda condition, a, b: a if condition != 0 else b,
}
CONDITIONS = frozenset({"lt", "le", "eq", "and", "or", "not"})
