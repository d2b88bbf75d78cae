"""Numerical routines that a program can call, such as an integrator, and the memory that they work in.

A routine is a plain Python function of a `Workspace`. The interpreter calls it as it is, and `_kernel/translator.py`
compiles it, so it keeps to the small part of Python that is listed there.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._program.program import Program
from homeostat_sim._program.values import Value

Vector = NDArray[np.float64]


class Count:
    """A whole number that is the same in all lanes. Where an `optional` one is 0, the code for it is not compiled."""

    def __init__(self, optional: bool = False) -> None:
        self.optional = optional

    def __get__(self, workspace: object, kind: type) -> int:
        raise NotImplementedError


class IntegerTable:
    """Whole numbers that are the same in all lanes."""

    def __get__(self, workspace: object, kind: type) -> tuple[int, ...]:
        raise NotImplementedError


class Array:
    """As many numbers as a count says, or several `times` that. They start at 0, and last from call to call."""

    def __init__(self, count: str, times: int = 1) -> None:
        self.count, self.times = count, times

    def __get__(self, workspace: object, kind: type) -> Vector:
        raise NotImplementedError


class Scalar:
    """One number, which starts at 0 and lasts from call to call."""

    def __set_name__(self, kind: type, name: str) -> None:
        self.name = name

    def __get__(self, workspace: "Workspace", kind: type) -> float:
        return workspace.slots[workspace.fields[self.name]]  # type: ignore[no-any-return]

    def __set__(self, workspace: "Workspace", number: float) -> None:
        workspace.slots[workspace.fields[self.name]] = number


class Workspace:
    """One lane's view of a routine's memory. Subclasses declare its fields. `evaluate()` runs the equations."""

    def __init__(self, fields: Mapping[str, Any], slots: Vector, evaluate: Callable[[], None] = lambda: None) -> None:
        self.fields, self.slots, self.evaluate = fields, slots, evaluate
        for name, field in declared(type(self)).items():
            if isinstance(field, Array):
                setattr(self, name, slots[fields[name] : fields[name] + field.times * fields[field.count]])
            elif not isinstance(field, Scalar):
                setattr(self, name, fields[name])


def declared(kind: type[Workspace]) -> dict[str, Count | IntegerTable | Array | Scalar]:
    return {
        name: field for name, field in vars(kind).items() if isinstance(field, (Count, IntegerTable, Array, Scalar))
    }


def lay_out(kind: type[Workspace], **fixed: int | tuple[int, ...]) -> tuple[dict[str, Any], int]:
    """Given its counts and tables: those and the first slot of each other field, and the number of slots."""
    fields: dict[str, Any] = dict(fixed)
    size = 0
    for name, field in declared(kind).items():
        if isinstance(field, Array | Scalar):
            fields[name] = size
            size += field.times * fields[field.count] if isinstance(field, Array) else 1
    return fields, size


@dataclass(frozen=True)
class Routine:
    """A routine with the equations that it works on. Like a program it holds no numbers, so like units share one."""

    function: Callable[[Any], None]
    kind: type[Workspace]
    layout: tuple[tuple[str, Any], ...]
    equations: Program  # its slots are the workspace's, followed by those of the routines that it calls

    @cached_property
    def fields(self) -> dict[str, Any]:
        return dict(self.layout)

    @cached_property
    def absent(self) -> frozenset[str]:
        """The optional counts that are 0."""
        counts = (name for name, field in declared(self.kind).items() if isinstance(field, Count) and field.optional)
        return frozenset(name for name in counts if not self.fields[name])


class Call(Value):
    """One use of a routine, in a workspace of its own. `inputs` are written to their slots before it runs."""

    __slots__ = ("routine", "slots")

    def __init__(self, routine: Routine, inputs: Mapping[int, Value], names: tuple[str, ...]) -> None:
        """`names` are the signals that it solves for."""
        super().__init__("call", tuple(inputs.values()), names)
        self.routine, self.slots = routine, tuple(inputs)

    def output(self, field: str, index: int = 0) -> Value:
        return Value("output", (self,), self.routine.fields[field] + index)
