"""The same plant with other numbers, in microseconds: nothing is read, traced or compiled again."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.machine import Machine
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._program.feedback import upstream
from homeostat_sim._program.initial import InitialValues
from homeostat_sim._program.trace import Continuous, Knob, State, Trace
from homeostat_sim._program.values import Value


class Renumbering:
    """Writes values for some knobs and states into a machine's memory, with the first values that follow from them.

    The caller knows that nothing else in the build follows from them. `knobs` has those that the program reads.
    """

    def __init__(self, machine: Machine, knobs: Iterable[Knob]) -> None:
        self.machine, lowered = machine, machine.lowered
        wanted = {knob.address: knob for knob in knobs}
        roots = [*lowered.states, *(ring.fill for ring in lowered.rings)]
        following, used = _following(machine.trace, roots, wanted)
        self.states = [(state, slot) for state, slot in lowered.states.items() if state in following]
        self.rings = [(i, ring.fill) for i, ring in enumerate(lowered.rings) if ring.fill in following]
        self.knobs = {address: knob for address, knob in wanted.items() if address in lowered.knobs or address in used}

    def __call__(self, values: Mapping[str, float]) -> Machine | None:
        """None if a value or a first value is out of its range. Loading the scenario with it then says why."""
        layout = self.machine.layout
        memory, rings = layout.memory.copy(), layout.rings
        for address, value in values.items():
            knob = self.knobs[address]
            if not (knob.low <= value <= knob.high and math.isfinite(value)):
                return None
            if address in layout.knobs:
                memory[layout.knobs[address].first] = value
        if self.states or self.rings:
            initial = InitialValues(self.machine.trace, values)
            for state, slot in self.states:
                memory[slot] = initial(state)
                if isinstance(state, Continuous) and not initial.is_within_limits(state):
                    return None
            fills = {i: initial(fill) for i, fill in self.rings}
            rings = tuple((length, fills.get(i, fill)) for i, (length, fill) in enumerate(rings))
        return self.machine.with_fields(layout=replace(layout, memory=memory, rings=rings))

    def memories(self, columns: Mapping[str, Floats]) -> tuple[Floats, NDArray[np.bool_]]:
        """For many points at once: each one's memory, and whether its values are in range. Rings are left out."""
        layout, count = self.machine.layout, len(next(iter(columns.values())))
        memories, in_range = np.tile(layout.memory, (count, 1)), np.ones(count, bool)
        if self.states:
            for row, values in enumerate(np.transpose(list(columns.values())).tolist()):
                machine = self(dict(zip(columns, values, strict=True)))
                memories[row], in_range[row] = (machine or self.machine).layout.memory, machine is not None
            return memories, in_range
        for address, column in columns.items():
            knob = self.knobs[address]
            in_range &= (knob.low <= column) & (column <= knob.high) & np.isfinite(column)
            memories[:, layout.knobs[address].first] = column
        return memories, in_range


def _following(trace: Trace, roots: Iterable[Value], addresses: Collection[str]) -> tuple[set[Value], set[str]]:
    """The values behind `roots` whose first value may depend on these addresses, and the addresses that they use."""
    effects: dict[Value, list[Value]] = defaultdict(list)
    sources: dict[Value, str] = {}
    for value in upstream(roots, partial(_first_causes, trace)):
        for cause in _first_causes(trace, value):
            effects[cause].append(value)
        address = value.signal if isinstance(value, Continuous) else value.info if value.op == "knob" else None
        if address in addresses:
            sources[value] = str(address)
    return set(upstream(sources, effects.__getitem__)), set(sources.values())


def _first_causes(trace: Trace, value: Value) -> Iterable[Value]:
    """What `InitialValues` may look at, whichever way the conditions go."""
    if isinstance(value, State):
        return (value.initial, *value.limits) if isinstance(value, Continuous) else (value.initial,)
    match value.op:
        case "wire":
            return (trace.signals[value.info],)
        case "read":
            return (value.info.fill,)
        case "unknown":
            return (trace.replacements[value],)
    return value.args
