"""The scalar program that both back ends execute."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._program.trace import Feed

SETTLING_SLOT, INTERRUPT_SLOT, STOPPED_SLOT = 0, 1, 2


class Instruction(NamedTuple):
    """`args` are indices of earlier instructions.

    Besides the pure operations: `const` (info: the float in hex), `param` and `state` (a slot), `store` (a slot),
    `step`, `feed` (its index), `read` and `write` (a ring's index), `loop` (a Loop) with `carried` and `result`, and
    `call` (a Routine, and the first slot of its workspace).
    """

    op: str
    args: tuple[int, ...] = ()
    info: Any = None


class Loop(NamedTuple):
    starts: tuple[int, ...]
    carried: tuple[int, ...]
    body: tuple[int, ...]
    updated: tuple[int, ...]
    again: int


@dataclass(frozen=True)
class Program:
    """Structure only: plants that differ in their numbers have equal programs, and share a kernel."""

    instructions: tuple[Instruction, ...]
    setup: tuple[int, ...]  # depends on parameters alone, so it runs once per call
    step: tuple[int, ...]
    slots: int
    feeds: int
    unit_starts: tuple[int, ...]  # the first instruction of each unit's code

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Kept, since each run looks its kernel up by its program."""
        return hash((self.instructions, self.setup, self.step, self.slots))


class KnobSlots(NamedTuple):
    """Where a knob lives. With `ramps`, it is the product of that many (value, slope, origin) triples."""

    first: int
    ramps: int


@dataclass(frozen=True)
class MemoryLayout:
    """The numbers that make a program one particular plant, and where things are in its memory."""

    memory: NDArray[np.float64]
    rings: tuple[tuple[int, float], ...]  # length (a power of two) and first content
    feeds: tuple[Feed, ...]
    signals: dict[str, int]  # in execution order
    knobs: dict[str, KnobSlots]
    states: dict[str, int]
    settling_states: tuple[str, ...]
