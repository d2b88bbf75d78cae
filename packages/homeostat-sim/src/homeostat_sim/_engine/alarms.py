"""Reads the steps at which alarms changed out of the kernel's memory, where each alarm notes them in a ring."""

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.machine import Machine
from homeostat_sim._kernel.kernel import Floats


def new_edges(
    machine: Machine, slots: Floats, heap: Floats, rings: NDArray[np.int64], seen: list[int], latest: bool
) -> list[tuple[int, int, bool]]:
    """In order: the step, the alarm's index and whether it rose. `seen` counts each alarm's edges, and is updated.

    With `latest`, only each alarm's last edge is given.
    """
    counters, alarm_rings = machine.alarm_memory
    counts = slots[counters].tolist()
    if counts == seen:
        return []
    edges = []
    for index, (before, now) in enumerate(zip(seen, map(int, counts), strict=True)):
        if now > before:
            start, mask = rings[alarm_rings[index]].tolist()
            numbers = range(now - 1 if latest else before, now)
            edges += [(int(heap[start + (n & mask)]), index, n % 2 == 0) for n in numbers]
            seen[index] = now
    return sorted(edges)
