"""Draws the plant as it was first designed."""

import math
from itertools import pairwise

import numpy as np

from homeostat_eval._families.brief.levels import BriefLevel
from homeostat_eval._families.brief.project import HEATED, Item, Project
from homeostat_eval._families.brief.quantities import QUANTITIES, Figure

_MIDDLE = {"exchanger": 0.4, "additive": 0.25, "tank": 0.25, "reactor": 0.1}  # the odds of each kind inside a train
_EVENTS = {
    "feed": ("rate", "cold"),
    "additive": ("cold",),
    "tank": ("leak", "level_bias"),
    "exchanger": ("setpoint", "bias", "fouling", "manual"),
    "reactor": ("setpoint", "bias", "fouling", "manual"),
}


def draw_project(level: BriefLevel, rng: np.random.Generator) -> Project:
    return _Designer(level, rng).project


class _Designer:
    def __init__(self, level: BriefLevel, rng: np.random.Generator) -> None:
        self.level, self.rng, self.project = level, rng, Project()
        trains = [self.lay_out(area, area <= level.recycles) for area in range(1, level.areas + 1)]
        for i, train in enumerate(trains[:-1]):
            if rng.random() < 0.7:
                train[-1].to = self.pick([unit for later in trains[i + 1 :] for unit in later[1:]]).key
        tanks = [unit for train in trains[:-1] for unit in train if unit.kind == "tank" and unit.side is None]
        for tank in (tanks[i] for i in rng.permutation(len(tanks))[: level.side_draws]):
            others = [unit for later in trains[tank.area :] for unit in later[1:] if unit.key != tank.to]
            tank.side = self.pick(others).key
            self.give(tank, share=rng.uniform(15, 35))
        flows = self.project.balances()[0]
        for unit in self.project.units.values():
            self.size(unit, flows[unit.key])
        self.set_temperatures()
        units = list(self.project.units.values())
        for number, i in enumerate(rng.permutation(len(units))[: level.events], 1):
            self.add_event(number, units[i], flows[units[i].key])

    def pick(self, items: list[Item]) -> Item:
        return items[self.rng.integers(len(items))]

    def give(self, item: Item, **values: float) -> None:
        for name, value in values.items():
            item.figures[name] = Figure.near(value, QUANTITIES[name].unit(self.rng, self.level.mixed_units))
            item.values[name] = item.figures[name].value

    def lay_out(self, area: int, recycle: bool) -> list[Item]:
        """The area's main train, from its feed on."""
        rng, end = self.rng, ["reactor", "tank"] if recycle else [str(self.rng.choice(HEATED))]
        middle = rng.choice(list(_MIDDLE), self.level.units - 2 - len(end), p=list(_MIDDLE.values()))
        kinds, units = ["feed", "tank", *map(str, middle), *end], []
        for kind, number in zip(kinds, rng.permutation(49)[: len(kinds)].tolist(), strict=True):
            units.append(Item(100 * area + number + 1, kind, area, 100 * area + number + 1))
        self.project.units |= {unit.key: unit for unit in units}
        train = [unit for unit in units if unit.kind != "additive"]
        for unit, following in pairwise(train):
            unit.to = following.key
        self.give(train[0], flow=rng.uniform(15, 40), supply=rng.uniform(15, 30))
        for additive in (unit for unit in units if unit.kind == "additive"):
            additive.of, additive.to = train[0].key, self.pick(train[1:]).key
            self.give(additive, ratio=rng.uniform(0.1, 0.3), supply=rng.uniform(12, 25))
        if recycle:
            train[-1].side = train[1].key
            self.give(train[-1], share=rng.uniform(15, 28))
        return train

    def size(self, unit: Item, flow: float) -> None:
        def about(value: float) -> float:
            return value * self.rng.uniform(0.85, 1.15)

        if unit.kind == "tank":
            volume, height = about(flow / 4), about(2.6)
            self.give(
                unit, diameter=math.sqrt(4 * volume / height / math.pi), height=height, level=about(0.42 * height)
            )
            self.give(unit, opening=about(48), gain=about(2), reset=about(2000), level_alarm=0.75 * height)
        elif unit.kind in HEATED:
            lag = about(300 if unit.kind == "exchanger" else 600)
            self.give(unit, opening=about(45), lag=lag, delay=about(lag / 10), bottom=about(10), top=about(150))
            if self.level.indirect and self.rng.random() < 0.5:
                self.give(unit, **{"lambda": about(lag / 2)})
            else:
                self.give(unit, gain=about(8), reset=about(lag))
            if unit.kind == "reactor":
                self.give(unit, volume=about(flow / 3), alarm_margin=about(5))
        else:
            self.give(unit, capacity=about(2.3 * flow), flow_range=about(2.3 * flow), lag=about(14))
            self.give(unit, gain=about(0.5), reset=about(16))

    def set_temperatures(self) -> None:
        """Each heated unit adds some degrees to its inlet, which a recycle warms in turn."""
        heated = [unit for unit in self.project.units.values() if unit.kind in HEATED]
        rises = self.rng.uniform(8, 13, len(heated))
        for _ in range(3 * len(heated)):
            inlets = self.project.balances()[1]
            for unit, rise in zip(heated, rises.tolist(), strict=True):
                unit.values["temperature"] = inlets[unit.key] + rise
        for unit in heated:
            self.give(unit, temperature=unit.values["temperature"])

    def add_event(self, number: int, unit: Item, flow: float) -> None:
        rng = self.rng
        event = Item(number, str(rng.choice(_EVENTS[unit.kind])), unit.area, number, of=unit.key)
        self.give(event, start=300 * int(rng.integers(12, 100)), length=300 * int(rng.integers(6, 20)))
        if event.kind in ("rate", "fouling", "level_bias"):
            self.give(event, percent=rng.uniform(6, 11))
        elif event.kind in ("cold", "setpoint", "bias"):
            self.give(event, degrees=rng.uniform(1, 2))
        elif event.kind == "leak":
            self.give(event, loss=flow * rng.uniform(0.08, 0.14))
        self.project.events[number] = event
