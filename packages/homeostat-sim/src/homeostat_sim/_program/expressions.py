"""Users' equations: parsed with `ast`, checked against an allow-list, and never executed."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any

from homeostat_sim import _limits
from homeostat_sim._problems import Invalid, quote, suggest
from homeostat_sim._program import values as v
from homeostat_sim._program.operations import OPERATIONS
from homeostat_sim._program.values import Value
from homeostat_sim._program.walk import Visit, Walk
from homeostat_sim._scenario.scalars import parse_number

Lookup = Callable[[str], Value]


def _extreme(bound: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    return lambda *args: reduce(lambda a, b: v.where(v.is_nan(b), b, bound(a, b)), args)


# name: (function, fewest arguments, most)
FUNCTIONS: dict[str, tuple[Callable[..., Value], int, int]] = {
    **{name: (getattr(v, name), 1, 1) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "floor")},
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
    ast.Mod: lambda a, b: a - b * v.floor(a / b),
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
_ALLOWED = f"Use numbers, names, + - * / ** %, comparisons, `x if c else y` and {', '.join(FUNCTIONS)}, interp."
_SHORTEN = "Give parts of it names of their own, or write it as a `sum` over a range."
_INTERP = "Write interp(x, xs, ys), where xs and ys are arrays of the model, or lists such as [0, 5, 10]."
_SUM = "Write sum(x), sum(x[2..N]) or sum(k[i] * x[i] for i in 1..N)."

# What other languages have. The nearest spelling would be a different function: `log` for `log10`, `tanh` for `tan`.
_OTHER_FUNCTIONS = {
    "ln": "The natural logarithm is `log`.",
    "log10": "Write log(x) / log(10).",
    "log2": "Write log(x) / log(2).",
    "log1p": "Write log(1 + x).",
    "expm1": "Write exp(x) - 1.",
    "tan": "Write sin(x) / cos(x).",
    "sinh": "Write (exp(x) - exp(-x)) / 2.",
    "cosh": "Write (exp(x) + exp(-x)) / 2.",
    "pow": "Write x ** y.",
    "ceil": "Write -floor(-x).",
    "round": "Write floor(x + 0.5).",
    **dict.fromkeys(("mod", "fmod", "rem"), "Write x % y."),
    "sqr": "Write x ** 2 for a square, or sqrt(x) for a root.",
    **dict.fromkeys(("sign", "sgn"), "Write (x > 0) - (x < 0)."),
    **{
        f"{prefix}{name}": f"Under a model's `solves`, make it the y for which this is zero: {zero}."
        for prefix in ("a", "arc")
        for name, zero in {
            "sin": "sin(y) - x",
            "cos": "cos(y) - x",
            "tan": "sin(y) - x * cos(y)",
            "tanh": "tanh(y) - x",
        }.items()
    },
}
_OTHER_NAMES = {
    "pi": "Write 3.141592653589793, or give that number a name.",
    "e": "Write exp(x) for e ** x.",
    **dict.fromkeys(("t", "time"), "For the time, use a state whose rate is 1, or the `clock` operator."),
}
_OTHER_SYNTAX = {
    r"^\s*if\b|\bthen\b|\?": "Write a choice as `x if c else y`.",
    r"&&|\|\||!(?!=)": "Write `and`, `or` and `not`.",
    r"(?<![<>=!])=(?!=)": "Give only the right-hand side, and compare with `==`.",
    r"\blambda\b": "`lambda` cannot be a name, so rename it.",
}


@dataclass(frozen=True)
class Vocabulary:
    """The names that an expression may use. An element of an array is a name like any other: `x[3]`."""

    known: Collection[str]
    fixed: Mapping[str, float] = field(default_factory=dict)  # the parameters that indices and ranges use
    indices: Mapping[str, int] = field(default_factory=dict)
    if_unknown: str = "Give it a signal under `inputs`."

    def at(self, index: str, value: int) -> "Vocabulary":
        return Vocabulary(self.known, self.fixed, {**self.indices, index: value}, self.if_unknown)

    def elements(self, array: str) -> list[str]:
        return [name for name in self.known if name.startswith(f"{array}[")]


@dataclass(frozen=True)
class Expression:
    tree: ast.expr
    vocabulary: Vocabulary
    names: frozenset[str]
    terms: int
    increasing: tuple[tuple[str, ...], ...] = ()  # the elements of each array that gives `interp` its points

    def __call__(self, lookup: Lookup) -> Value:
        return _Reader(lookup).value(self.tree, self.vocabulary, 0)


def parse_expression(text: str, vocabulary: Vocabulary) -> Expression:
    return read_tree(parse_tree(text), vocabulary)


def read_tree(tree: ast.expr, vocabulary: Vocabulary) -> Expression:
    names = set()

    def note(name: str) -> Value:
        names.add(name)
        return _ZERO

    reader = _Reader(note)
    reader.value(tree, vocabulary, 0)
    return Expression(tree, vocabulary, frozenset(names), reader.terms, tuple(reader.increasing))


_ZERO = v.lift(0)


@lru_cache(maxsize=4096)
def parse_tree(text: str) -> ast.expr:
    """A range `a..b` is read as `a | b`, which binds less tightly than arithmetic."""
    if len(text) > _limits.EXPRESSION_CHARACTERS:
        reason = f"the expression is longer than the limit of {_limits.EXPRESSION_CHARACTERS:,} characters"
        raise Invalid("limit", reason, _SHORTEN)
    try:
        with warnings.catch_warnings(action="ignore"):
            code = " ".join(line.partition("#")[0] for line in text.splitlines())
            return ast.parse(code.replace("..", " | ").strip(), mode="eval").body
    except (RecursionError, MemoryError):
        raise Invalid("limit", "the expression has too many terms in a row to be read", _SHORTEN) from None
    except (SyntaxError, ValueError) as error:
        reason = f"{quote(text)} is not an expression: {getattr(error, 'msg', error)}"
        fixes = (fix for pattern, fix in _OTHER_SYNTAX.items() if re.search(pattern, text))
        raise Invalid("bad_expression", reason, next(fixes, f"Write each product with `*`. {_ALLOWED}")) from None


def index_names(tree: ast.expr) -> Iterator[str]:
    """The names in its indices and ranges."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript | ast.comprehension):
            yield from names_in(node.slice if isinstance(node, ast.Subscript) else node.iter)


def elements_named(tree: ast.expr, vocabulary: Vocabulary, depth: int = 0) -> list[tuple[str, Vocabulary]]:
    """Each name that `x`, `x[3]`, `x[1..N]` or `x[i in 1..N]` stands for, with the indices in force for it."""
    if isinstance(tree, ast.Name):
        return [(tree.id, vocabulary)]
    if not isinstance(tree, ast.Subscript) or depth > _limits.EXPRESSION_DEPTH:
        raise Invalid("bad_expression", "only a name can have an index", "Write x[3], x[1..N] or x[i in 1..N].")
    found = []
    for stem, outer in elements_named(tree.value, vocabulary, depth + 1):
        match tree.slice:
            case ast.Compare(ast.Name(id=index), [ast.In()], [span]):
                found += [(f"{stem}[{i}]", outer.at(index, i)) for i in _range(span, outer, depth)]
            case ast.BinOp(op=ast.BitOr()) as span:
                found += [(f"{stem}[{i}]", outer) for i in _range(span, outer, depth)]
            case ast.Tuple() | ast.Slice():
                fix = "Write x[i][j] for two indices, and x[2..5] for a range."
                raise Invalid("bad_expression", "an index cannot have a comma or a colon", fix)
            case index_tree:
                found.append((f"{stem}[{_whole(index_tree, outer, depth)}]", outer))
        check_terms(len(found))
    return found


def check_terms(terms: int) -> None:
    if terms > _limits.PLANT_TERMS:
        reason = (
            f"the equations have more than the limit of {_limits.PLANT_TERMS:,} terms, with their ranges written out"
        )
        raise Invalid("limit", reason, "Use shorter ranges, and give a sum that is used often a name of its own.")


def check_increasing(points: list[float], name: str) -> None:
    for a, b in pairwise(points):
        if not a < b:
            reason = f"the points of interp must increase, and in {quote(name)} {b:g} follows {a:g}"
            raise Invalid("out_of_range", reason, "Sort the points, and their values with them.")


@lru_cache(maxsize=4096)
def names_in(tree: ast.AST) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))


def _range(tree: ast.expr, vocabulary: Vocabulary, depth: int) -> range:
    if not (isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.BitOr)):
        raise Invalid("bad_expression", "a range belongs after `in`", "Write it as 1..N, with both ends included.")
    first, last = _whole(tree.left, vocabulary, depth), _whole(tree.right, vocabulary, depth)
    check_terms(last - first)
    return range(first, last + 1)


def _whole(tree: ast.expr, vocabulary: Vocabulary, depth: int) -> int:
    if isinstance(tree, ast.Name) and tree.id in vocabulary.indices:
        return vocabulary.indices[tree.id]
    number = _fixed_value(tree, vocabulary, depth)
    if not (abs(number) < 1e9 and number.is_integer()):
        raise Invalid("not_an_integer", f"an index comes out as {number:g}", "Make it a whole number.")
    return int(number)


def _fixed_value(tree: ast.expr, vocabulary: Vocabulary, depth: int) -> float:
    def fixed(name: str) -> Value:
        if name not in vocabulary.fixed:
            reason = f"{quote(name)} changes during the run, so it cannot be in an index"
            raise Invalid("bad_expression", reason, "Use numbers, indices and parameters there.")
        return v.lift(vocabulary.fixed[name])

    return _Arithmetic()(_Reader(fixed).value(tree, vocabulary, depth + 1))


class _Arithmetic(Walk[float]):
    def visit(self, value: Value) -> Visit[float]:
        args = []
        for arg in value.args:
            args.append((yield arg))
        return float(value.info) if value.op == "const" else OPERATIONS[value.op](*args)


class _Reader:
    def __init__(self, lookup: Lookup) -> None:
        self.lookup, self.terms = lookup, 0
        self.increasing: list[tuple[str, ...]] = []

    def value(self, node: ast.expr, vocabulary: Vocabulary, depth: int) -> Value:
        if depth > _limits.EXPRESSION_DEPTH:
            reason = f"the expression is nested more than the limit of {_limits.EXPRESSION_DEPTH} deep"
            raise Invalid("limit", reason, "Give parts of it names of their own.")
        self.terms += 1

        def each(*nodes: ast.expr) -> list[Value]:
            return [self.value(child, vocabulary, depth + 1) for child in nodes]

        match node:
            case ast.Name(id=name):
                return v.lift(vocabulary.indices[name]) if name in vocabulary.indices else self.name(name, vocabulary)
            case ast.BinOp(op=op) if type(op) in _OPERATORS:
                chain = []  # Python nests a + b + c to the left, but to its writer it is flat
                while isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
                    chain.append(node)
                    node = node.left
                self.terms += len(chain) - 1
                (result,) = each(node)
                for link in reversed(chain):
                    result = _OPERATORS[type(link.op)](result, *each(link.right))
                return result
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return v.lift(parse_number(number))
            case ast.Subscript():
                if len(elements := elements_named(node, vocabulary, depth)) != 1:
                    raise Invalid("bad_expression", "a range stands outside a sum", _SUM)
                return self.name(elements[0][0], vocabulary)
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return v.lift(_OPERATORS[type(sign)](*each(operand)))
            case ast.BoolOp(joint, operands):
                return reduce(_OPERATORS[type(joint)], each(*operands))
            case ast.Compare(left, ops, rights) if all(type(op) in _OPERATORS for op in ops):
                pairs = zip(ops, pairwise(each(left, *rights)), strict=True)
                return v.lift(reduce(operator.and_, [_OPERATORS[type(op)](*pair) for op, pair in pairs]))
            case ast.IfExp(test, body, orelse):
                # Decided now where it can be, since the other branch may reach past the end of an array.
                if vocabulary.indices and all(n in vocabulary.indices or n in vocabulary.fixed for n in names_in(test)):
                    return each(body if _fixed_value(test, vocabulary, depth) else orelse)[0]
                return v.where(*each(test, body, orelse))
            case ast.Call(ast.Name(id="sum"), args, []):
                return v.total(self.summed(args, vocabulary, depth + 1))
            case ast.Call(ast.Name(id="interp"), args, []):
                return self.interpolated(args, vocabulary, depth + 1)
            case ast.Call(ast.Name(id=name), args, []):
                if name not in FUNCTIONS:
                    fix = _OTHER_FUNCTIONS.get(name.lower()) or suggest(name, [*FUNCTIONS, "sum", "interp"])
                    raise Invalid("bad_expression", f"{quote(name)} is not a function", fix)
                function, fewest, most = FUNCTIONS[name]
                if not fewest <= len(args) <= most:
                    count = fewest if fewest == most else f"{fewest} to {most}"
                    raise Invalid("bad_expression", f"{name} was given {len(args)} arguments", f"Give it {count}.")
                return function(*each(*args))
            case ast.BinOp(op=ast.BitXor()):
                raise Invalid("bad_expression", "`^` is not a power", "Write `**`.")
            case ast.BinOp(op=ast.FloorDiv()):
                raise Invalid("bad_expression", "`//` is not allowed in an expression", "Write floor(x / y).")
            case ast.Call(ast.Attribute(attr=name)):
                raise Invalid("bad_expression", "a function's name cannot have a dot", f"Write {quote(name)} alone.")
            case ast.Tuple():
                fix = "Write decimals with a point."
                raise Invalid("ambiguous", "there is a comma outside a function call", fix)
            case ast.Attribute():
                fix = "Bring the signal in under a plain name, as an input or a port."
                raise Invalid("bad_expression", "names in an expression cannot have a dot", fix)
        raise Invalid("bad_expression", f"{type(node).__name__} syntax is not allowed in an expression", _ALLOWED)

    def interpolated(self, args: list[ast.expr], vocabulary: Vocabulary, depth: int) -> Value:
        """Straight lines between the points, and level beyond them. Each point is one corner for the solver."""
        if len(args) != 3:
            raise Invalid("bad_expression", f"interp was given {len(args)} arguments", _INTERP)
        x, (xs, ys) = self.value(args[0], vocabulary, depth), (self.listed(a, vocabulary, depth) for a in args[1:])
        if len(xs) != len(ys) or len(xs) < 2:
            reason = f"interp was given {len(xs)} points and {len(ys)} values"
            raise Invalid("conflict", reason, "Give two points or more, and one value for each.")
        if isinstance(args[1], ast.Name):
            self.increasing.append(tuple(vocabulary.elements(args[1].id)))
        elif not names_in(args[1]):
            check_increasing(list(map(_Arithmetic(), xs)), ast.unparse(args[1]))
        self.terms += 8 * len(xs)
        reached = [v.at_most(x, point) for point in xs]
        slopes = [
            v.where(b > a, (d - c) / (b - a), math.nan)
            for (a, b), (c, d) in zip(pairwise(xs), pairwise(ys), strict=True)
        ]
        return v.total([ys[0], *(slope * (b - a) for slope, (a, b) in zip(slopes, pairwise(reached), strict=True))])

    def listed(self, node: ast.expr, vocabulary: Vocabulary, depth: int) -> list[Value]:
        match node:
            case ast.List(items):
                return [self.value(item, vocabulary, depth + 1) for item in items]
            case ast.Name(id=array) if names := vocabulary.elements(array):
                return [self.name(name, vocabulary) for name in names]
            case ast.Subscript():
                return [self.name(name, vocabulary) for name, _ in elements_named(node, vocabulary, depth)]
        raise Invalid("bad_expression", f"{quote(ast.unparse(node))} is no array or list", _INTERP)

    def summed(self, args: list[ast.expr], vocabulary: Vocabulary, depth: int) -> list[Value]:
        match args:
            case [ast.Name(id=array)] if elements := vocabulary.elements(array):
                names = elements
            case [ast.Subscript() as span]:
                names = [name for name, _ in elements_named(span, vocabulary, depth)]
            case [ast.GeneratorExp(term, loops)]:
                cases = [vocabulary]
                for loop in loops:
                    cases = [inner for outer in cases for inner in self.rounds(loop, outer, depth)]
                return [self.value(term, case, depth) for case in cases]
            case _:
                raise Invalid("bad_expression", "sum takes an array, or a term with `for`", _SUM)
        self.terms += len(names)
        return [self.name(name, vocabulary) for name in names]

    def rounds(self, loop: ast.comprehension, vocabulary: Vocabulary, depth: int) -> Iterator[Vocabulary]:
        if not isinstance(loop.target, ast.Name):
            raise Invalid("bad_expression", "`for` takes the name of one index", _SUM)
        for i in _range(loop.iter, vocabulary, depth):
            self.terms += 1
            check_terms(self.terms)
            inner = vocabulary.at(loop.target.id, i)
            if all(_fixed_value(condition, inner, depth) for condition in loop.ifs):
                yield inner

    def name(self, name: str, vocabulary: Vocabulary) -> Value:
        if name in vocabulary.known:
            return self.lookup(name)
        array = name.partition("[")[0]
        where = "".join(f", where {index} is {i}" for index, i in vocabulary.indices.items() if array != name)
        if elements := vocabulary.elements(array):
            fix = f"`{array}` runs from {elements[0]} to {elements[-1]}. "
            fix += "Give it an index." if array == name else "Write the ends of the range as entries of their own."
        else:
            stems = dict.fromkeys(each.partition("[")[0] for each in vocabulary.known)
            fix = f"`{array}` is no array." if array in stems else suggest(array, stems, vocabulary.if_unknown)
            if array in _OTHER_NAMES and array not in stems:
                fix = f"{_OTHER_NAMES[array]} If you meant something else: {fix}"
        raise Invalid("unknown_name", f"{quote(name)} is not defined for this expression{where}", fix)
