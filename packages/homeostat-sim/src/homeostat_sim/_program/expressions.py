"""Users' equations: parsed with `ast`, checked against an allow-list, and never executed."""

import ast
import operator
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

from homeostat_sim import _limits
from homeostat_sim._problems import Invalid, quote, suggest
from homeostat_sim._program import values as v
from homeostat_sim._program.values import Value
from homeostat_sim._scenario.scalars import parse_number


def _extreme(bound: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    return lambda *args: reduce(lambda a, b: v.where(v.is_nan(b), b, bound(a, b)), args)


# name: (function, fewest arguments, most)
FUNCTIONS: dict[str, tuple[Callable[..., Value], int, int]] = {
    **{name: (getattr(v, name), 1, 1) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh")},
    "abs": (abs, 1, 1),
    "min": (_extreme(v.at_most), 2, 20),
    "max": (_extreme(v.at_least), 2, 20),
    "clip": (v.clip, 3, 3),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: lambda x: x,
    ast.Not: operator.invert,
    ast.And: operator.and_,
    ast.Or: operator.or_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: v.equal,
    ast.NotEq: lambda a, b: ~v.equal(a, b),
}
_ALLOWED = f"Use numbers, names, + - * / **, comparisons, `x if c else y` and {', '.join(FUNCTIONS)}."


@dataclass(frozen=True)
class Expression:
    tree: ast.expr
    names: frozenset[str]
    terms: int

    def __call__(self, lookup: Callable[[str], Value]) -> Value:
        return _value(self.tree, lookup, 0)


def parse_expression(text: str, known: Collection[str]) -> Expression:
    if len(text) > _limits.EXPRESSION_CHARACTERS:
        reason = f"the expression is longer than the limit of {_limits.EXPRESSION_CHARACTERS:,} characters"
        raise Invalid("limit", reason, "Split it into several signals.")
    try:
        with warnings.catch_warnings(action="ignore"):
            code = " ".join(line.partition("#")[0] for line in text.splitlines())
            tree = ast.parse(code.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = f"{quote(text)} is not an expression: {getattr(error, 'msg', 'it is nested too deeply')}"
        raise Invalid("bad_expression", reason, f"Write each product with `*`. {_ALLOWED}") from None
    names = set()

    def note(name: str) -> Value:
        if name not in known:
            fix = suggest(name, known, "Give it a signal under `inputs`.")
            raise Invalid("unknown_name", f"{quote(name)} is not defined for this expression", fix)
        names.add(name)
        return v.lift(0)

    _value(tree, note, 0)
    return Expression(tree, frozenset(names), sum(isinstance(node, ast.expr) for node in ast.walk(tree)))


def _value(node: ast.expr, lookup: Callable[[str], Value], depth: int) -> Value:
    if depth > _limits.EXPRESSION_DEPTH:
        reason = f"the expression is nested more than the limit of {_limits.EXPRESSION_DEPTH} deep"
        raise Invalid("limit", reason, "Split it into several signals.")

    def each(*nodes: ast.expr) -> list[Value]:
        return [_value(child, lookup, depth + 1) for child in nodes]

    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return v.lift(parse_number(number))
        case ast.Name(id=name):
            return lookup(name)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return v.lift(_OPERATORS[type(op)](*each(left, right)))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return v.lift(_OPERATORS[type(sign)](*each(operand)))
        case ast.BoolOp(joint, operands):
            return reduce(_OPERATORS[type(joint)], each(*operands))
        case ast.Compare(left, ops, rights) if all(type(op) in _OPERATORS for op in ops):
            pairs = zip(ops, pairwise(each(left, *rights)), strict=True)
            return v.lift(reduce(operator.and_, [_OPERATORS[type(op)](*pair) for op, pair in pairs]))
        case ast.IfExp(test, body, orelse):
            return v.where(*each(test, body, orelse))
        case ast.Call(ast.Name(id=name), args, []):
            if name not in FUNCTIONS:
                fix = "The natural logarithm is `log`." if name == "ln" else suggest(name, FUNCTIONS)
                raise Invalid("bad_expression", f"{quote(name)} is not a function", fix)
            function, fewest, most = FUNCTIONS[name]
            if not fewest <= len(args) <= most:
                count = fewest if fewest == most else f"{fewest} to {most}"
                raise Invalid("bad_expression", f"{name} was given {len(args)} arguments", f"Give it {count}.")
            return function(*each(*args))
        case ast.BinOp(op=ast.BitXor()):
            raise Invalid("bad_expression", "`^` is not a power", "Write `**`.")
        case ast.Tuple():
            raise Invalid("ambiguous", "there is a comma outside a function call", "Write decimals with a point.")
        case ast.Attribute():
            fix = "Bring the signal in under a plain name, as an input or a port."
            raise Invalid("bad_expression", "names in an expression cannot have a dot", fix)
    raise Invalid("bad_expression", f"{type(node).__name__} syntax is not allowed in an expression", _ALLOWED)
