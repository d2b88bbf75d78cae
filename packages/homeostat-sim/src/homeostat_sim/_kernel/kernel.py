"""What the engine needs from a back end."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass
class Memory:
    """The working memory of one group of lanes. The last axis is the lane."""

    slots: Floats
    heap: Floats  # all rings, end to end
    rings: NDArray[np.int64]  # each ring's start in the heap, and its length less one

    def copy(self) -> "Memory":
        return Memory(self.slots.copy(), self.heap.copy(), self.rings)


@dataclass
class Recorder:
    """After each step that is a multiple of `every`, `slots` are copied to `out[lane, :, step // every - first]`."""

    slots: NDArray[np.int64]
    out: Floats
    every: int
    first: int


class Kernel(Protocol):
    @property
    def slots(self) -> int:
        """How many slots it needs, its own scratch space included."""

    def __call__(self, memory: Memory, feeds: Floats, origin: int, start: int, stop: int, recorder: Recorder) -> int:
        """Run steps from `start` up to `stop`, or until an interrupt. Returns the next step to run.

        Step n reads `feeds[:, lane, n - origin]`. Negative steps are not recorded.
        """


def chunk_steps(feeds: int, width: int) -> int:
    """Steps per chunk: about a megabyte of noise, and no power of two, whose rows would share cache lines."""
    return min(max(2**17 // max(feeds * width, 1), 2**10), 2**16) // 16 * 16 + 8
