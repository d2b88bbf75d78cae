"""All that the engine needs in order to run a plant."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._parts import Alarm, Event
from homeostat_sim._problems import Invalid, Place, Problem, RunError
from homeostat_sim._program.feedback import acting_on
from homeostat_sim._program.lowering import Lowering
from homeostat_sim._program.program import MemoryLayout, Program
from homeostat_sim._program.trace import Continuous, Trace
from homeostat_sim._scenario.clock import Clock
from homeostat_sim._scenario.document import Document
from homeostat_sim._scenario.tree import location


@dataclass(frozen=True)
class Action:
    """`add` and `remove` handle one fault's contribution. `borrow` sets a knob until `restore` puts it back."""

    step: int
    op: Literal["set", "shift", "scale", "borrow", "restore", "add", "remove", "reset", "log"]
    address: str = ""
    value: float = 0.0
    over: int = 0
    lanes: frozenset[int] | None = None
    fault: int | None = None  # its index in the plant's faults
    event: Event | None = None  # what to log; the engine fills in the time, the lane and a change's values
    place: Place = ()


@dataclass(frozen=True, eq=False)
class Machine:
    """A plant's program and numbers, what happens to it, and the names that its errors need."""

    clock: Clock
    lowered: Lowering
    program: Program
    layout: MemoryLayout

    init: Literal["steady", "none", "burn_in", "nearest"]
    init_is_default: bool
    seed: int
    member: tuple[int, int]
    noise_keys: tuple[int, ...]  # one for each lane
    actions: list[Action]
    alarms: tuple[Alarm, ...]
    interlocks: Mapping[str, list[Action]]  # by alarm
    inputs: Mapping[str, str]  # what a caller may set between steps: the knob's address, by the name that was given
    possible_faults: tuple[tuple[str, str], ...]  # (part, kind), whether or not this history has one

    signals: tuple[str, ...]  # those that users can name
    readings: tuple[str, ...]
    own_loops: Mapping[str, str]  # the output of each controller whose plant is not the library's
    document: Document
    places: Mapping[str, Place]
    warnings: tuple[Problem, ...]

    @property
    def trace(self) -> Trace:
        return self.lowered.trace

    @cached_property
    def alarm_memory(self) -> tuple[NDArray[np.int64], list[int]]:
        """For each alarm, the slot that counts its edges and the index of the ring that has their steps."""
        counters = [self.layout.states[f"{alarm.id}:edges"] for alarm in self.alarms]
        rings = [self.lowered.rings[self.trace.signals[f"{alarm.id}:last_edge"].info] for alarm in self.alarms]
        return np.array(counters, np.int64), rings

    @cached_property
    def touched(self) -> frozenset[str]:
        """The knobs that events or interlocks may change, or start a change from."""
        actions = [*self.actions, *(action for then in self.interlocks.values() for action in then)]
        knobs = [self.trace.knobs[action.address] for action in actions if action.address in self.trace.knobs]
        return frozenset(address for knob in knobs for address in (knob.address, knob.while_unset) if address)

    @cached_property
    def models_are_open(self) -> bool:
        """Whether the plant has models to settle, and nothing that they do comes back to their inputs."""
        inputs = [value for system in self.trace.systems for value in system.inputs]
        may_rest = self.trace.settles and bool(self.trace.systems)
        return may_rest and not any(isinstance(v, Continuous) for v in acting_on(self.trace, inputs))

    @cached_property
    def has_only_models(self) -> bool:
        """Whether all that has to settle is the states of models."""
        own = {state.name for state in self.trace.continuous}
        return not self.layout.rings and own.issuperset(self.layout.settling_states)

    def solver_slots(self, field: str) -> list[int]:
        """Where each system has this field of its workspace."""
        return [self.lowered.calls[system.call] + system.call.routine.fields[field] for system in self.trace.systems]

    def first_value(self, address: str) -> float:
        """Of a knob or a state. The memory has it, since machines that differ in their numbers share a trace."""
        if slots := self.layout.knobs.get(address):
            return float(self.layout.memory[slots.first])
        return self.trace.knobs[address].value

    def with_fields(self, **fields: object) -> "Machine":
        """Like `replace`, but quick enough for each point of a sweep, and what was cached is kept."""
        other = object.__new__(Machine)
        other.__dict__.update(self.__dict__, **fields)
        return other

    def problem(self, bad: Invalid, place: Place) -> Problem:
        return Problem(bad.code, location(place), self.document.line(*place), bad.reason, bad.fix)

    def error(self, bad: Invalid, place: Place) -> RunError:
        return RunError(self.problem(bad, place))
