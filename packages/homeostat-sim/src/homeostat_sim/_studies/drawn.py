"""Other plants of a family, without loading each, where all that is drawn is the numbers of models."""

from functools import partial

from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.renumbering import Renumbering
from homeostat_sim._library import TEMPLATES
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._scenario.document import Findings, value_at
from homeostat_sim._scenario.draws import draw_values, stream


class DrawnMachines:
    def __init__(self, plant: Plant) -> None:
        self.plant, machine = plant, machine_of(plant)
        self.addresses = {draw: _addresses_of(plant, draw) for draw in plant.draws}
        wanted = {address for addresses in self.addresses.values() for address in addresses}
        self.renumber = Renumbering(machine, (machine.trace.knobs[a] for a in wanted if a in machine.trace.knobs))
        self.is_possible = all(self.addresses.values()) and wanted <= self.renumber.knobs.keys() and not plant.regimes

    def __call__(self, member: tuple[int, int]) -> Machine | None:
        """None if that plant has to be loaded."""
        if not self.is_possible:
            return None
        document, seed = self.plant.document, self.plant.seed
        _, draws = draw_values(document.data, Findings(document), partial(stream, seed, "draw", member[0], 0))
        if draws.keys() != self.addresses.keys() or not all(type(value) is float for value in draws.values()):
            return None
        machine = self.renumber({a: value for draw, value in draws.items() for a in self.addresses[draw]})
        return machine.with_fields(member=member) if machine else None


def _addresses_of(plant: Plant, draw: str) -> list[str]:
    """The parameters, ports or states that a draw such as `units[R1].k` or `models.tank.ports.inflow` sets."""
    own = {unit.id: unit.template for unit in plant.units.values() if unit.template not in TEMPLATES}
    entries = {str(value_at(entry, ("id",))).strip(): entry for entry in plant.document.section("units") or ()}
    if not own.keys() <= entries.keys():  # the units themselves are drawn
        return []
    owner, _, name = draw.removesuffix(".initial").rpartition(".")
    found = []
    for unit, model in own.items():
        is_default = owner in (f"models.{model}.{group}" for group in ("parameters", "ports", "states"))
        if owner == f"units[{unit}]" or (is_default and name not in entries[unit]):
            found.append(f"{unit}.{name}")
    return found
