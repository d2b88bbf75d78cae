"""The arithmetic that all elements of an array share, kept once. Each element is then one node of the graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from homeostat_sim._program.values import Value

T = TypeVar("T")


@dataclass(frozen=True)
class Stencil:
    """Smooth operations on some leaves. Each argument counts through the leaves, and then through the results."""

    steps: tuple[tuple[str, tuple[int, ...]], ...]
    shared: int  # so many leaves come first that are the same for every element

    def apply(self, leaves: Sequence[T], operate: Callable[..., T]) -> T:
        values = list(leaves)
        for op, args in self.steps:
            values.append(operate(op, *[values[arg] for arg in args]))
        return values[-1]


class Element(Value):
    """A stencil on its leaves. Code that knows nothing of this sees ordinary arithmetic, written out when it looks."""

    __slots__ = ("leaves", "stencil")

    def __init__(self, stencil: Stencil, leaves: Sequence[Value]) -> None:
        self.stencil, self.leaves = stencil, tuple(leaves)

    def __getattr__(self, name: str) -> Any:
        if name not in Value.__slots__:
            raise AttributeError(name)
        root = self.stencil.apply(self.leaves, lambda op, *args: Value(op, args))
        self.op, self.args, self.info = root.op, root.args, None
        return getattr(self, name)
