"""A scenario made ready to be stepped, again and again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from homeostat_sim._engine.engine import Options, check_limits
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.stack import start_of
from homeostat_sim._kernel.kernel import Memory
from homeostat_sim._plant.inputs import PLACE
from homeostat_sim._plant.load import Scenario, reload
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Invalid, Problem, ScenarioError, wrong_argument
from homeostat_sim._scenario.clock import Clock, whole
from homeostat_sim._scenario.scalars import format_duration, parse_duration
from homeostat_sim._studies.drawn import DrawnMachines

_KEPT = 256  # plants that stay built and settled


@dataclass(frozen=True)
class Episode:
    plant: Plant  # for another member of the family, it may be right only in its names, structure and events
    machine: Machine
    start: Memory


class Episodes:
    """Builds and settles a plant once, where only its noise differs between seeds or histories."""

    def __init__(self, scenario: "Scenario | Plant", inputs: Sequence[str]) -> None:
        if isinstance(inputs, str) or not all(isinstance(name, str) for name in inputs):
            raise wrong_argument("inputs", "a list of addresses", inputs)
        self.inputs = tuple(inputs)
        self.plant = reload(scenario, inputs=self.inputs)
        if idle := [warning for warning in self.plant.warnings if self._is_about_an_input(warning)]:
            raise ScenarioError(idle)
        self._events_are_random = any(map(self.plant.document.section, ("faults", "plan", "degradation")))
        self._built = lru_cache(_KEPT)(self._build)

    def episode(self, seed: int, member: tuple[int, int]) -> Episode:
        """Raises ScenarioError or RunError."""
        if self._events_are_random:
            return self._built(seed, member)
        first = self.plant
        built = self._built(*((seed, (member[0], first.member[1])) if first.draws else (first.seed, first.member)))
        if (built.machine.seed, built.machine.member) == (seed, member):
            return built
        return replace(built, machine=built.machine.with_fields(seed=seed, member=member))

    def _build(self, seed: int, member: tuple[int, int]) -> Episode:
        plant = self.plant
        if (seed, member) != (plant.seed, plant.member):
            is_only_drawn = seed == plant.seed and not self._events_are_random
            if is_only_drawn and (machine := self._drawn(member)):
                return Episode(plant, machine, start_of(machine))
            plant = reload(plant, {"seed": seed}, member=member, inputs=self.inputs)
        machine = machine_of(plant)
        check_start_limits(plant)
        return Episode(plant, machine, start_of(machine))

    @cached_property
    def _drawn(self) -> DrawnMachines:
        return DrawnMachines(self.plant)

    def _is_about_an_input(self, warning: Problem) -> bool:
        """An input that can have no effect would waste a whole study."""
        remote = any(name.endswith(".rsp") and warning.reason.startswith(name) for name in self.inputs)
        return warning.code == "no_effect" and (warning.location == PLACE[0] or remote)


def check_start_limits(plant: Plant) -> None:
    """The caller decides how far to go, so the limit on steps is for the start alone."""
    machine = machine_of(plant)
    check_limits(machine.with_fields(clock=replace(machine.clock, steps=1)), Options(), plant.lanes, plant.lanes, 0)


def steps_in(interval: object, clock: Clock, what: str) -> int:
    try:
        seconds = parse_duration(interval)
    except Invalid as bad:
        raise ValueError(f"{what}: {bad.reason}. {bad.fix}") from None
    if (steps := whole(seconds / clock.dt)) is None:
        dt, nearest = format_duration(clock.dt), format_duration(clock.on_grid(seconds))
        raise ValueError(f"{what}: {format_duration(seconds)} is not a multiple of dt, {dt}. Use {nearest}.")
    return steps
