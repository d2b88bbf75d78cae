"""Questions about a routine's Python source."""

import ast
import inspect
import sys
from collections.abc import Callable
from functools import cache
from types import CodeType
from typing import Any

from homeostat_sim._kernel.types import INTRINSICS


def syntax_of(function: Callable[..., Any]) -> ast.FunctionDef:
    return _functions_in(function.__module__)[function.__name__]


@cache
def _functions_in(module: str) -> dict[str, ast.FunctionDef]:
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


@cache
def bytecode_of(node: ast.expr) -> CodeType:
    return compile(ast.Expression(node), "<routine>", "eval")


@cache
def names_in(node: ast.expr) -> frozenset[str]:
    if isinstance(node, ast.Name):
        return frozenset([node.id])
    return frozenset().union(*map(names_in, ast.iter_child_nodes(node)))


@cache
def may_jump(node: ast.stmt) -> bool:
    """Whether lanes that begin this statement may not reach the next."""
    if isinstance(node, ast.For | ast.While):
        return any(isinstance(inner, ast.Return) for inner in ast.walk(node))
    inner = [*node.body, *node.orelse] if isinstance(node, ast.If) else []
    return isinstance(node, ast.Return | ast.Break | ast.Continue) or any(map(may_jump, inner))


def calls_a_routine(call: ast.Call) -> bool:
    return not (isinstance(call.func, ast.Name) and call.func.id in {"min", "max", *INTRINSICS})


def return_type(function: Callable[..., Any]) -> str:
    return str(getattr(function.__annotations__["return"], "__name__", None))
