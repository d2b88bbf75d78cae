"""Lanes that each have a plant and a time of their own, so that one can start again while the others go on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.group import NEVER, Ending, Lane, Running
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.stepper import Stepper
from homeostat_sim._kernel.kernel import Memory
from homeostat_sim._kernel.lane_loop import INTERRUPTED, LANE, bind_lanes


class SeparateLanes:
    """Write `inputs` [lane, input], call `advance`, and read `rows` [lane, signal] and `steps`.

    A native loop moves the lanes in which nothing else happens. A `Stepper` does the rest, with the same numbers.
    """

    def __init__(self, count: int, inputs: Sequence[str], signals: Sequence[str], stride: int) -> None:
        self.input_names, self.signals, self.stride = inputs, signals, stride
        self.inputs, self.rows = np.zeros((count, len(inputs))), np.zeros((count, len(signals)))
        self._table = np.zeros(count, LANE)
        self.steps, self._limits, self._outcomes = (self._table[name] for name in ("step", "limit", "outcome"))
        self._limits[:] = -NEVER
        self._steppers: dict[int, Stepper] = {}
        self._places: dict[int, NDArray[np.int64]] = {}
        self._resting = set(range(count))
        self._native = bind_lanes(self._table, stride, self.inputs, self.rows)

    def __deepcopy__(self, memo: dict[int, object]) -> "SeparateLanes":
        """The table points into this one's arrays, so a copy starts its own lanes and then takes over their state."""
        twin = SeparateLanes(len(self.rows), self.input_names, self.signals, self.stride)
        for lane in self._steppers:
            stepper = self._stepper(lane)
            twin.start(lane, stepper.machine, stepper.groups[0].memory)
            twin._steppers[lane].restore(stepper.save())
            twin._read(lane, twin._steppers[lane])
        for lane in self._resting:
            twin.rest(lane)
        twin.inputs[...], twin.rows[...] = self.inputs, self.rows
        return twin

    def start(self, lane: int, machine: Machine, memory: Memory) -> None:
        stepper = self._steppers.get(lane)
        if stepper and stepper.machine.lowered is machine.lowered:
            stepper.restart([machine], [memory])
        else:
            stepper = self._steppers[lane] = Stepper([machine], [Lane(0)], [memory])
            layout, direct = machine.layout, stepper.direct
            knobs = [layout.knobs[a].first if a in direct else 0 for a in map(machine.inputs.get, self.input_names)]
            places = self._places[lane] = np.array([*knobs, *map(layout.signals.get, self.signals)], np.int64)
            arrays = (stepper.slots, stepper.ahead, stepper.heap, stepper.groups[0].memory.rings)
            pointers = (stepper.kernel.address, *(array.ctypes.data for array in arrays), 0, places.ctypes.data)
            self._table[lane] = (*pointers, stepper.slots.size, -NEVER, 0, 0)
        self._resting.discard(lane)
        self._read(lane, stepper)

    def rest(self, lane: int) -> None:
        """It stays as it is until it is started again."""
        self._resting.add(lane)
        self._limits[lane] = -NEVER

    def advance(self) -> list[int]:
        """Returns the lanes that may have met an event, an ending or the end of their run."""
        if not self._native():
            return []
        eventful = [lane for lane in np.flatnonzero(self._outcomes).tolist() if lane not in self._resting]
        for lane in eventful:
            stepper, steps = self._stepper(lane), self.stride
            if self._outcomes[lane] == INTERRUPTED:
                stepper.groups[0].each(Running.review, stepper.step - 1)
                steps = -stepper.step % steps
            else:
                for name, value in zip(self.input_names, self.inputs[lane].tolist(), strict=True):
                    stepper.set(stepper.machine.inputs[name], value)
            stepper.advance(steps)
            self._read(lane, stepper)
        return eventful

    def ending(self, lane: int) -> Ending | None:
        return self._steppers[lane].endings.get(0)

    def end_if_row_failed(self, lane: int) -> None:
        stepper = self._stepper(lane)
        stepper.advance(0)  # its own copy of the row may be an older one
        stepper.end_lanes_that_fail_in_row([0])

    def _stepper(self, lane: int) -> Stepper:
        stepper = self._steppers[lane]
        stepper.step = int(self.steps[lane])
        return stepper

    def _read(self, lane: int, stepper: Stepper) -> None:
        self.rows[lane] = stepper.row().ravel()[self._places[lane][len(self.input_names) :]]
        self.steps[lane], self._table["feeds"][lane] = stepper.step, stepper.feeds_at_zero
        is_plain = len(stepper.direct) == len(self.input_names) and not stepper.endings
        last = stepper.machine.clock.steps - self.stride + 1
        self._limits[lane] = min(stepper.groups[0].due, stepper.block_end, last) if is_plain else -NEVER
