"""A plant as its papers describe it at one date, and its balances at the design point."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from homeostat_eval._families.brief.quantities import QUANTITIES, Figure

HOURS = 12
HEATED = ("exchanger", "reactor")
SUPPLIES = ("feed", "additive")
_LEAST_RISE = 4  # K, in a heated unit


@dataclass
class Item:
    """A unit with its loop, or an event. `key` stays as it is, while `number`, which its tags bear, may change.

    A unit sends its outflow `to` another, or to storage, but for a side draw. An additive follows the feed `of` its
    area, and an event happens to the unit that it is `of`. `figures` are the values as first written.
    """

    key: int
    kind: str
    area: int
    number: int
    figures: dict[str, Figure] = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)
    to: int | None = None
    side: int | None = None
    of: int | None = None

    @property
    def letter(self) -> str:
        return "F" if self.kind in SUPPLIES else "T" if self.kind in HEATED else "L"

    @property
    def loop(self) -> str:
        return f"{self.letter}IC-{self.number}"

    @property
    def name(self) -> str:
        letters = {"feed": "P", "additive": "P", "tank": "V", "exchanger": "E", "reactor": "R"}
        return f"{letters[self.kind]}-{self.number}" if self.kind in letters else f"step {self.number}"

    def outlets(self) -> Iterator[tuple[int, float]]:
        """Each unit that it feeds, with the share of its outflow."""
        drawn = self.values.get("share", 0) / 100
        yield from ((key, share) for key, share in ((self.to, 1 - drawn), (self.side, drawn)) if key is not None)


@dataclass
class Project:
    units: dict[int, Item] = field(default_factory=dict)
    events: dict[int, Item] = field(default_factory=dict)
    ties: dict[tuple[int, str], tuple[int, float]] = field(default_factory=dict)  # a figure: its leader and factor

    @property
    def items(self) -> dict[int, Item]:
        return self.units | self.events

    def copy(self) -> "Project":
        units, events = ({k: _copy(item) for k, item in each.items()} for each in (self.units, self.events))
        return Project(units, events, dict(self.ties))

    def keep_ties(self) -> None:
        for (key, name), (leader, factor) in self.ties.items():
            self.units[key].values[name] = factor * self.units[leader].values[name]

    def supplied(self, unit: Item) -> float:
        """A feed's or an additive's flow at the design point."""
        if unit.of is None:
            return unit.values.get("flow", 0)
        return unit.values["ratio"] * self.units[unit.of].values["flow"]

    def balances(self) -> tuple[dict[int, float], dict[int, float]]:
        """Each unit's flow, and the temperature at its inlet, at the design point."""
        keys, units, unit = list(self.units), list(self.units.values()), np.eye(len(self.units))
        shares = np.zeros(unit.shape)
        for j, each in enumerate(units):
            for key, share in each.outlets():
                shares[keys.index(key), j] += share
        flows = np.linalg.solve(unit - shares, [self.supplied(each) for each in units])
        mixing = shares * flows / flows[:, None]
        passes = np.array([[each.kind == "tank"] for each in units])
        held = [each.values.get("supply", each.values.get("temperature", 0)) for each in units]
        inlets = mixing @ np.linalg.solve(unit - passes * mixing, held)
        return dict(zip(keys, flows.tolist(), strict=True)), dict(zip(keys, inlets.tolist(), strict=True))

    def is_sound(self) -> bool:
        for item in self.items.values():
            for name, value in item.values.items():
                if not 1 / QUANTITIES[name].spread <= value / item.figures[name].value <= QUANTITIES[name].spread:
                    return False
        if any(event.values["start"] + event.values["length"] > 3600 * (HOURS - 0.5) for event in self.events.values()):
            return False
        inlets = self.balances()[1]
        return all(u.values.get("temperature", np.inf) >= inlets[key] + _LEAST_RISE for key, u in self.units.items())


def _copy(item: Item) -> Item:
    return replace(item, values=dict(item.values))
