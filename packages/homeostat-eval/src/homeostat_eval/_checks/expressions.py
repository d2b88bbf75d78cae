"""The expressions of scenarios, worked out on recorded rows. Nothing here reaches `eval`."""

import ast
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from homeostat_sim.reading import Invalid, suggest

_LONGEST = 500
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_OF_ONE = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "abs", "sin", "cos", "tanh")}
_OF_MANY = {"min": np.minimum, "max": np.maximum}


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    """Raises Invalid for anything but arithmetic on `values`."""
    if len(text) > _LONGEST:
        raise Invalid("limit", f"the expression is longer than {_LONGEST} characters", "Name a part of it as a signal.")
    try:
        with np.errstate(all="ignore"):
            return _value(ast.parse(" ".join(text.split()), mode="eval").body, values)
    except Invalid:
        raise
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise Invalid("bad_expression", "this is not an expression", "Write arithmetic, such as 0.5 * a.") from None


def _value(node: ast.expr, values: Mapping[str, Any]) -> Any:
    def of(*nodes: ast.expr) -> list[Any]:
        return [np.asarray(_value(each, values), float) for each in nodes]

    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id=name):
            if name not in values:
                raise Invalid("unknown_name", f"`{name}` is not among `inputs`", suggest(name, values, "Add it there."))
            return values[name]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](*of(operand))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](*of(left, right))
        case ast.IfExp(test, body, orelse):
            return np.where(*of(test, body, orelse))
        case ast.Call(ast.Name(id=name), [only], []) if name in _OF_ONE:
            return _OF_ONE[name](*of(only))
        case ast.Call(ast.Name(id=name), [_, _, *_] as several, []) if name in _OF_MANY:
            return reduce(_OF_MANY[name], of(*several))
        case ast.Call(ast.Name(id="clip"), [x, low, high], []):
            return np.clip(*of(x, low, high))
    fix = f"Use + - * / **, one comparison, `x if c else y`, and {', '.join([*_OF_ONE, *_OF_MANY])} or clip."
    raise Invalid("bad_expression", f"`{ast.unparse(node)[:60]}` cannot be used here", fix)
