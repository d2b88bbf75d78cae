"""Which of a model's values move smoothly. Such a value passes a number without ever being seen to equal it."""

import ast
from collections.abc import Mapping

from homeostat_sim._problems import Invalid, quote
from homeostat_sim._program.expressions import Expression, read_tree

_MAY_REST = {"floor", "min", "max", "clip", "interp"}  # functions that stay on one value while their argument moves


def smooth_names(
    rates: Mapping[str, Expression], signals: Mapping[str, Expression], solves: Mapping[str, tuple[Expression, ...]]
) -> set[str]:
    """The states that have a rate, and what follows them. Each of the `signals` comes after those that it uses."""
    smooth = {name for name, rate in rates.items() if not _is_zero(rate.tree)}
    derived = {**signals, **{name: zero for name, (zero, *_) in solves.items()}}
    while True:
        before = len(smooth)
        for name, expression in derived.items():
            if name not in smooth and _follows(expression, smooth):
                smooth.add(name)
        if len(smooth) == before:
            return smooth


def refuse_equality(when: Expression, smooth: set[str]) -> None:
    """Raises Invalid for a jump's condition that would be missed, or seen only if a step ended on it."""
    # Within a sum, a side has an index that means nothing on its own.
    for node in _nodes(when.tree, skip=(ast.GeneratorExp, ast.Subscript)):
        if not isinstance(node, ast.Compare):
            continue
        sides = [node.left, *node.comparators]
        for i in (i for i, op in enumerate(node.ops) if isinstance(op, ast.Eq)):
            for side in sides[i : i + 2]:
                if _follows(read_tree(side, when.vocabulary), smooth):
                    reason = f"{quote(ast.unparse(side))} moves smoothly, so it is never exactly equal to a value"
                    fix = "Compare it with `>=` or `<=`."
                    if isinstance(side, ast.BinOp) and isinstance(side.op, ast.Mod):
                        fix += " To fire once in each period, write for instance `t % 8 < 1`."
                    raise Invalid("bad_expression", reason, fix)


def _follows(expression: Expression, smooth: set[str]) -> bool:
    """Whether a smooth name reaches its value by arithmetic alone."""
    nodes = _nodes(expression.tree, skip=(ast.Compare, ast.BoolOp, ast.IfExp), skip_resting=True)
    stems = {node.id for node in nodes if isinstance(node, ast.Name)}
    return any(name.partition("[")[0] in stems for name in expression.names & smooth)


def _nodes(tree: ast.AST, skip: tuple[type[ast.AST], ...], skip_resting: bool = False) -> list[ast.AST]:
    found, waiting = [], [tree]
    while waiting:
        node = waiting.pop()
        if not isinstance(node, skip) and not (skip_resting and _may_rest(node)):
            found.append(node)
            waiting += ast.iter_child_nodes(node)
    return found


def _may_rest(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name(id=function)):
            return function in _MAY_REST
        case ast.UnaryOp(ast.Not()):
            return True
    return False


def _is_zero(tree: ast.expr) -> bool:
    return isinstance(tree, ast.Constant) and tree.value == 0
