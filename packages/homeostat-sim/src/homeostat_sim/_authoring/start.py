"""What only the start of a run can show about a scenario."""

from homeostat_sim._engine.engine import Engine, Options, check_limits
from homeostat_sim._engine.group import Lane
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Problem


def check_start(plant: Plant, options: Options | None = None) -> list[Problem]:
    """Bring one lane to its start without running it, and return the warnings that a run would give about that.

    Raises RunError where `simulate` would before its first step: a plant that never settles, say, or several roots.
    """
    machine, options = machine_of(plant), options or Options()
    check_limits(machine, options, 1, 1, 0)
    return list(Engine(machine, [Lane(0)], (), options).start_warnings)
