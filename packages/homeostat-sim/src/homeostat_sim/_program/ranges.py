"""Reads an equation such as `x[i in 2..N]: ...` once for its whole range, and not again for each element."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field

from homeostat_sim._program.elements import Element, Stencil
from homeostat_sim._program.expressions import Expression, Lookup, Vocabulary, names_in, read_tree
from homeostat_sim._program.values import Value

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"}
_SMOOTH = {"exp", "log", "sqrt", "sin", "cos", "tanh"}
_LARGEST = 400  # nodes, since the tree is read by recursion

_Operand = tuple[str, int]  # a shared leaf, an element's own leaf or a step, by its number


class RangeReader:
    """`first` is the first element, as the ordinary reader has checked it.

    The smooth arithmetic at the top of the expression becomes a stencil. Its leaves are the parts that use no index,
    which all elements share, and whatever else there is: elements of arrays, conditions and sums.
    """

    def __init__(self, first: Expression) -> None:
        self.first, self.indices = first, set(first.vocabulary.indices)
        self.shared: list[Expression] = []
        self.own: list[ast.expr] = []
        self._seen: dict[str, _Operand] = {}
        self._steps: list[tuple[str, tuple[_Operand, ...]]] = []
        if sum(1 for _ in ast.walk(first.tree)) <= _LARGEST and not first.increasing:
            self._read(first.tree)
        starts = {"shared": 0, "own": len(self.shared), "step": len(self.shared) + len(self.own)}
        steps = tuple((op, tuple(starts[kind] + n for kind, n in args)) for op, args in self._steps)
        self.stencil = Stencil(steps, len(self.shared))
        self.shared_names = frozenset[str]().union(*(each.names for each in self.shared))
        self.neighbours = list(map(self._neighbour, self.own))
        self._latest: tuple[Lookup | None, list[Value]] = None, []

    def element(self, indices: Mapping[str, int]) -> Expression:
        """Raises Invalid."""
        whole, terms = self.first.vocabulary, len(self._steps) + sum(each.terms for each in self.shared)
        vocabulary = Vocabulary(whole.known, whole.fixed, indices, whole.if_unknown)
        if not self._steps:
            return read_tree(self.first.tree, vocabulary)
        leaves: list[str | Expression] = []
        names = set(self.shared_names)
        for tree, neighbour in zip(self.own, self.neighbours, strict=True):
            if neighbour and (name := f"{neighbour[0]}[{indices[neighbour[1]] + neighbour[2]}]") in whole.known:
                leaves.append(name)
                names.add(name)
                terms += 1
            else:
                leaves.append(leaf := read_tree(tree, vocabulary))
                names |= leaf.names
                terms += leaf.terms
        return _OfRange(self.first.tree, vocabulary, frozenset(names), terms, reader=self, leaves=leaves)

    def shared_values(self, lookup: Lookup) -> list[Value]:
        """They are built once for each unit."""
        if self._latest[0] != lookup:
            self._latest = lookup, [each(lookup) for each in self.shared]
        return self._latest[1]

    def _read(self, node: ast.expr) -> _Operand:
        if self.indices.isdisjoint(names_in(node)):
            return self._leaf("shared", node)
        match node:
            case ast.BinOp(base, ast.Pow(), ast.Constant(value=int(power))) if 2 <= power <= 4:  # quicker than pow
                result = factor = self._read(base)
                for _ in range(power - 1):
                    result = self._step("mul", result, factor)
                return result
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return self._step(_OPERATORS[type(op)], self._read(left), self._read(right))
            case ast.UnaryOp(ast.USub(), operand):
                return self._step("neg", self._read(operand))
            case ast.Call(ast.Name(id=name), [argument]) if name in _SMOOTH:
                return self._step(name, self._read(argument))
        return self._leaf("own", node)

    def _step(self, op: str, *args: _Operand) -> _Operand:
        self._steps.append((op, args))
        return "step", len(self._steps) - 1

    def _leaf(self, kind: str, node: ast.expr) -> _Operand:
        if (text := ast.dump(node)) not in self._seen:
            self._seen[text] = kind, len(self.own if kind == "own" else self.shared)
            if kind == "own":
                self.own.append(node)
            else:
                self.shared.append(read_tree(node, self.first.vocabulary))
        return self._seen[text]

    def _neighbour(self, node: ast.expr) -> tuple[str, str, int] | None:
        """For `x[i]`, `x[i + 1]` and the like: the array, the index and the offset."""
        match node:
            case ast.Subscript(ast.Name(id=array), ast.Name(id=index)) if index in self.indices:
                return array, index, 0
            case ast.Subscript(ast.Name(id=array), ast.BinOp(ast.Name(id=index), op, ast.Constant(value=int(offset)))):
                if index in self.indices and isinstance(op, ast.Add | ast.Sub):
                    return array, index, offset if isinstance(op, ast.Add) else -offset
        return None


@dataclass(frozen=True, kw_only=True)
class _OfRange(Expression):
    reader: RangeReader
    leaves: list[str | Expression] = field(default_factory=list)

    def __call__(self, lookup: Lookup) -> Value:
        own = [lookup(leaf) if isinstance(leaf, str) else leaf(lookup) for leaf in self.leaves]
        return Element(self.reader.stencil, self.reader.shared_values(lookup) + own)
