"""A plant's memory as one vector, whose steady state can be solved for."""

import numpy as np

from homeostat_sim._engine.machine import Machine
from homeostat_sim._kernel.kernel import Floats, Kernel, Memory, Recorder
from homeostat_sim._solver.steady import Motion

NO_ROWS = Recorder(np.empty(0, np.int64), np.empty((1, 0, 0)), 1, 0)


class StateVector:
    """The states, and then one value for each dead time, since at rest its buffer holds the same value throughout.

    Counters and missing values are left out, and stay as they are in `memory`.
    """

    def __init__(self, machine: Machine, kernel: Kernel, memory: Memory, feeds: Floats) -> None:
        self.kernel, self.feeds, self.base, self.trial = kernel, feeds, memory.copy(), memory.copy()
        layout = machine.layout
        self.names = [name for name in layout.settling_states if np.isfinite(memory.slots[layout.states[name], 0])]
        self.slots = np.array([layout.states[name] for name in self.names], np.int64)
        extents = zip(machine.lowered.rings, memory.rings.tolist(), strict=True)
        rings = [slice(start, start + last + 1) for ring, (start, last) in extents if ring.settles]
        self.rings = [ring for ring in rings if np.isfinite(memory.heap[ring, 0]).all()]

        count, position = len(self.slots) + len(self.rings), {name: i for i, name in enumerate(self.names)}
        low, high, continuous = np.full(count, -np.inf), np.full(count, np.inf), np.zeros(count, bool)
        (rates, limits, apart), self.dt = np.zeros((3, count), np.int64), machine.clock.dt
        for system in machine.trace.systems:
            first, fields = machine.lowered.calls[system.call], system.call.routine.fields
            self.base.slots[first + fields["rates_only"]] = 1
            for k, state in enumerate(system.states):
                if (i := position.get(state.name)) is not None:
                    continuous[i], rates[i], limits[i] = True, first + fields["slopes"] + k, first + fields["low"] + k
                    apart[i] = fields["high"] - fields["low"]
        self.rate_slots = rates[continuous]
        self.motion = Motion(self.moves, low, high, continuous)
        self.moves(self.read(memory))  # a limit may follow from parameters, so the kernel works it out
        low[continuous] = self.trial.slots[limits[continuous], 0]
        high[continuous] = self.trial.slots[(limits + apart)[continuous], 0]

    def read(self, memory: Memory) -> Floats:
        return np.array([*memory.slots[self.slots, 0], *(memory.heap[ring, 0].mean() for ring in self.rings)])

    def write(self, x: Floats, memory: Memory) -> None:
        memory.slots[self.slots] = x[: len(self.slots), None]
        for ring, value in zip(self.rings, x[len(self.slots) :], strict=True):
            memory.heap[ring] = value

    def moves(self, x: Floats) -> Floats:
        """Runs step 0, on which everything that is sampled takes a sample. Models only evaluate their rates."""
        trial, states = self.trial, len(self.slots)
        trial.slots[:], trial.heap[:] = self.base.slots, self.base.heap
        self.write(x, trial)
        self.kernel(trial, self.feeds, 0, 0, 1, NO_ROWS)
        written = [(trial.heap[ring, 0] - value).sum() for ring, value in zip(self.rings, x[states:], strict=True)]
        moves = np.concatenate([trial.slots[self.slots, 0] - x[:states], written])
        moves[self.motion.continuous] = trial.slots[self.rate_slots, 0] * self.dt
        return moves
