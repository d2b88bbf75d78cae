"""Depth-first evaluation of a value graph, without recursion and with its cycles found."""

from collections.abc import Generator
from typing import Generic, TypeVar

from homeostat_sim._program.values import Value

T = TypeVar("T")
Visit = Generator[Value, T, T]


class AlgebraicLoop(Exception):
    def __init__(self, signals: list[str]) -> None:
        self.signals = signals


class Walk(Generic[T]):
    """Subclasses write `visit` as if it were recursive: `x = yield argument`."""

    def __init__(self) -> None:
        self.done: dict[Value, T] = {}
        self.fallen_back: set[Value] = set()

    def visit(self, value: Value) -> Visit[T]:
        raise NotImplementedError

    def can_fall_back(self, value: Value) -> bool:
        return value.op == "prefer"

    def __call__(self, root: Value) -> T:
        done = self.done
        if root in done:
            return done[root]
        open_ = {root: self.visit(root)}  # insertion order is the path from the root
        top, result = root, None
        while open_:
            try:
                wanted = open_[top].send(result)  # type: ignore[arg-type]
            except StopIteration as finished:
                result = done[top] = finished.value
                open_.popitem()
                top = next(reversed(open_), root)
                continue
            if wanted in done:
                result = done[wanted]
                continue
            if wanted in open_:
                wanted = self._break_cycle(open_, wanted)
            open_[wanted] = self.visit(wanted)
            top, result = wanted, None
        return done[root]

    def _break_cycle(self, open_: dict[Value, Visit[T]], start: Value) -> Value:
        path = list(open_)
        cycle = path[path.index(start) :]
        weak = next((v for v in reversed(cycle) if self.can_fall_back(v) and v not in self.fallen_back), None)
        if weak is None:
            raise AlgebraicLoop([value.info for value in reversed(cycle) if value.op == "wire"])
        self.fallen_back.add(weak)
        while open_.popitem()[0] is not weak:
            pass
        return weak
