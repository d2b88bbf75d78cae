"""The point at which a plant is linearised."""

from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.point import Point
from homeostat_sim._engine.stack import start_of
from homeostat_sim._kernel.kernel import Memory
from homeostat_sim._plant.load import Scenario, load
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._studies.episodes import check_start_limits
from homeostat_sim._studies.simulation import Snapshot, first_lane_of


class OperatingPoint(Point):
    def __init__(self, plant: Plant, machine: Machine, memory: Memory, step: int) -> None:
        super().__init__(machine, memory, step)
        self.plant = plant


def operating_point(scenario: "Scenario | Plant", at: Snapshot | None) -> OperatingPoint:
    """Raises ScenarioError, or RunError if the plant cannot start."""
    if at is not None:
        return OperatingPoint(*first_lane_of(scenario, at))
    plant = scenario if isinstance(scenario, Plant) else load(scenario)
    check_start_limits(plant)
    machine = machine_of(plant).with_fields(init_is_default=False)  # the steady state is what is wanted here
    return OperatingPoint(plant, machine, start_of(machine), 0)
