"""A built plant: its description for people and checks, and its machine for the engine."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from homeostat_sim import _limits
from homeostat_sim._plant import parts
from homeostat_sim._plant.actions import Action
from homeostat_sim._problems import Invalid, Place, Problem, RunError
from homeostat_sim._program.lowering import Lowering
from homeostat_sim._program.program import Layout, Program
from homeostat_sim._scenario.clock import Clock
from homeostat_sim._scenario.document import Document
from homeostat_sim._scenario.tree import location


@dataclass(frozen=True)
class Machine:
    clock: Clock
    lowered: Lowering
    program: Program
    layout: Layout
    actions: list[Action]
    interlocks: Mapping[str, list[Action]]  # by alarm
    places: Mapping[str, Place]
    possible_faults: tuple[tuple[str, str], ...]  # (part, kind), whether or not this history has one

    @property
    def longest_call(self) -> int:
        """How many steps the kernel may run between chances to interrupt it, were all to need every sub-step."""
        if not self.lowered.trace.failures:
            return sys.maxsize
        looped = sum(len(info.body) for op, _, info in self.program.instructions if op == "loop")
        return max(10**10 // (_limits.SUB_STEPS * looped), 4)


@dataclass(frozen=True, eq=False)
class Plant:
    """What a scenario builds. Made by `load`; times are in seconds.

    `initial` holds every address that events may target, with its value at the start (NaN for unset).
    """

    seed: int
    duration: float
    dt: float
    every: float
    start_time: datetime | None
    init: Literal["steady", "none", "burn_in"]
    burn_in: float
    lanes: int
    noise_keys: tuple[int, ...]

    signals: Mapping[str, parts.Signal]
    recorded: tuple[str, ...]
    units: Mapping[str, parts.Unit]
    loops: Mapping[str, parts.Loop]
    instruments: Mapping[str, parts.Instrument]
    sources: tuple[parts.Operator, ...]
    operators: tuple[parts.Operator, ...]
    wires: tuple[parts.Wire, ...]
    alarms: tuple[parts.Alarm, ...]

    initial: Mapping[str, float]
    regimes: Mapping[str, Mapping[str, float]]
    start_regime: str | None
    changes: tuple[parts.Change, ...]
    faults: tuple[parts.Fault, ...]
    transitions: tuple[parts.Transition, ...]
    maintenance: tuple[parts.Maintenance, ...]
    degradation: tuple[parts.Degradation, ...]

    family: tuple[int, int]  # plants, histories
    member: tuple[int, int]  # this plant and history
    draws: Mapping[str, Any]
    warnings: tuple[Problem, ...]
    document: Document
    _machine: Machine = field(repr=False)

    def __repr__(self) -> str:
        return f"<Plant: {len(self.units)} units, {len(self.signals)} signals, {self.duration:g} s, {self.lanes} lanes>"

    def _failure(self, bad: Invalid, place: Place) -> RunError:
        return RunError(Problem(bad.code, location(place), self.document.line(*place), bad.reason, bad.fix))
