"""A block is its parameters, its ports and one method that says what it does in a step."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from homeostat_sim._program.values import Real
from homeostat_sim._scenario.entry import Entry

if TYPE_CHECKING:
    from homeostat_sim._blocks.scope import Scope


@dataclass(frozen=True)
class Port:
    """An input. An optional one becomes a named signal only when something drives, changes or reads it."""

    default: float
    doc: str
    unit: str = ""
    optional: bool = False
    kind: Literal["number", "mode", "switch"] = "number"
    low: float = -math.inf
    high: float = math.inf


class Block(Entry):
    """Fields are parameters, declared with `key`. The docstring gives the equation."""

    ports: ClassVar[Mapping[str, Port]] = {}
    # True for blocks that only pass values on, so that a missing reading may go through them.
    is_test_signal: ClassVar[bool] = False  # its random numbers are an input by design, so a fit keeps them
    wanders: ClassVar[bool] = False  # its random draws add up over time
    may_be_missing: ClassVar[bool] = False
    # True for blocks that follow their inputs at once, and remember only what to give when those say nothing.
    memory_is_fallback: ClassVar[bool] = False

    def input_ports(self) -> Mapping[str, Port]:
        """The ports of this instance, for blocks whose parameters decide them."""
        return self.ports

    def step(self, t: "Scope") -> Real:
        """Return the output from state and inputs, and assign each state's `next`."""
        raise NotImplementedError


ONE_INPUT = {"u": Port(0.0, "The input.")}
OPERATORS: dict[str, type[Block]] = {}
SOURCES: dict[str, type[Block]] = {}
B = TypeVar("B", bound=type)


def register(name: str, *registries: dict[str, Any]) -> Callable[[B], B]:
    def add(definition: B) -> B:
        for registry in registries:
            registry[name] = definition
        return definition

    return add
