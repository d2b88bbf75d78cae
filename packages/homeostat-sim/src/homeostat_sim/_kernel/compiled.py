"""The native back end. Kernels are kept in memory, by structure."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._kernel.kernel import Floats, Memory, Recorder
from homeostat_sim._kernel.module import module_text
from homeostat_sim._kernel.native import INT, POINTER, Native
from homeostat_sim._program.program import Program

_NO_ROWS = (POINTER(), INT(), INT(), POINTER(), INT(), INT(), INT(2**62), INT(1))


class Compiled:
    def __init__(self, program: Program, width: int) -> None:
        text, self.slots, self._tables = module_text(program, width)
        self._native = Native(text, *[POINTER] * 4, INT, INT, POINTER, INT, INT, POINTER, *[INT] * 4)
        self.address = self._native.address

    def __call__(self, memory: Memory, feeds: Floats, origin: int, start: int, stop: int, recorder: Recorder) -> int:
        out, every = recorder.out, recorder.every
        row = max(0, -(-start // every))
        return int(
            self._native.call(
                memory.slots.ctypes.data,
                memory.heap.ctypes.data,
                memory.rings.ctypes.data,
                feeds.ctypes.data + 8 * (start - origin),
                start,
                stop,
                recorder.slots.ctypes.data,
                len(recorder.slots),
                len(out),
                out.ctypes.data + 8 * (row - recorder.first),
                out.strides[1] // 8,
                out.strides[0] // 8,
                row * every if out.size else stop,
                every,
            )
        )

    def run_each(self, slots: Floats, feeds: Floats, start: int, stop: int) -> NDArray[np.int64]:
        """Run each group of `slots` [group, slot, lane], without rings or noise. Returns how far each got."""
        call, first = self._native.call, slots.ctypes.data
        rest = (POINTER(), POINTER(), POINTER(feeds.ctypes.data), INT(start), INT(stop), *_NO_ROWS)
        return np.array([call(group, *rest) for group in range(first, first + slots.nbytes, slots.strides[0])])

    def bind(self, memory: Memory, feeds: Floats, origin: int) -> Callable[[int, int], int]:
        """For many short calls that record nothing: `run(start, stop)`. The caller keeps the arrays alive."""
        call, first_feed = self._native.call, feeds.ctypes.data - 8 * origin
        slots, heap, rings = (POINTER(array.ctypes.data) for array in (memory.slots, memory.heap, memory.rings))
        return lambda start, stop: call(slots, heap, rings, first_feed + 8 * start, start, stop, *_NO_ROWS)


@lru_cache(maxsize=64)
def compiled(program: Program, width: int) -> Compiled:
    return Compiled(program, width)
