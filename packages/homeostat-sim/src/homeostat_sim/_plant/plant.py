"""A built plant, as people and checks see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from homeostat_sim import _parts as parts
from homeostat_sim._engine.machine import Machine
from homeostat_sim._plant.timeline import Rule
from homeostat_sim._problems import Problem
from homeostat_sim._scenario.document import Document
from homeostat_sim._scenario.models import ModelEntry


@dataclass(frozen=True, eq=False)
class Plant:
    """What a scenario builds. Made by `load`; times are in seconds.

    `initial` holds every address that events may target, with its value at the start (NaN for unset). Of the
    models' states, it has those that the scenario sets.
    """

    seed: int
    duration: float
    dt: float
    every: float
    start_time: datetime | None
    init: Literal["steady", "none", "burn_in", "nearest"]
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
    _confine: bool = field(default=False, repr=False)
    _models: Mapping[str, ModelEntry] = field(default_factory=dict, repr=False)
    _rules: tuple[Rule, ...] = field(default=(), repr=False)

    def __repr__(self) -> str:
        return f"<Plant: {len(self.units)} units, {len(self.signals)} signals, {self.duration:g} s, {self.lanes} lanes>"


def machine_of(plant: Plant) -> Machine:
    """What the engine runs. It is kept out of a plant's public attributes."""
    return plant._machine
