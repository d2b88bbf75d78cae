"""Where a fault can be, and its course in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from homeostat_eval._families.flowsheet.sheet import PLANT, Point, Sheet
from homeostat_eval._generated.text import Floats, rounded

HOURS = 48
HEALTHY_HOURS = 5  # no fault starts earlier
TYPICAL = {"h": 1.5, "T": 12, "A": 0.5, "B": 0.5}  # an offset of this size is like a parameter's change by 1
LARGEST = 0.2  # beyond such a change the plant is not linear in a fault


@dataclass(frozen=True)
class Site:
    """A kind of fault at a place: a parameter of the plant, or the offset or gain of an instrument.

    A fault's size is the change of the parameter, the offset, or the gain less 1.
    """

    kind: Literal["parameter", "offset", "gain"]
    place: str

    def __str__(self) -> str:
        return f"{PLANT}.{self.place}" if self.kind == "parameter" else f"{self.place} {self.kind}"

    @property
    def sound(self) -> float:
        """The value of its parameter by design."""
        return 0.0 if self.place.startswith("leak") else 1.0

    @property
    def sign(self) -> int:
        """The way that it can go: leaks grow, surfaces and catalysts decline, and the rest may do either."""
        return {"leak": 1, "surface": -1, "activity": -1}.get(self.place.partition("_")[0], 0)


@dataclass(frozen=True)
class Fault:
    """It grows to `size` in `over` hours from `at`, and is gone from `until`."""

    site: Site
    size: float
    at: float
    over: float = 0
    until: float | None = None

    def course(self, hours: Floats) -> Floats:
        grown = np.clip((hours - self.at) / self.over, 0, 1) if self.over else hours >= self.at
        return np.asarray(self.size * grown * (hours < (self.until or np.inf)))

    def interventions(self, before: float | None = None) -> list[dict[str, Any]]:
        """`before` is the parameter's value as built, where that is not the design's."""
        entry: dict[str, Any] = {"at": _time(self.at)}
        ramp = {"over": _time(self.over)} if self.over else {}
        if self.site.kind == "parameter":
            target, before = {"target": str(self.site)}, self.site.sound if before is None else before
            mended = [{"at": _time(self.until), **target, "value": before}] if self.until else []
            return [entry | target | {"value": rounded(before + self.size, 5)} | ramp, *mended]
        kind, size = ("sensor_gain", 1 + self.size) if self.site.kind == "gain" else ("sensor_bias", self.size)
        entry |= {"target": self.site.place, "fault": kind, "magnitude": rounded(size, 5)} | ramp
        return [entry | ({"until": _time(self.until)} if self.until else {})]


def _time(hours: float) -> str:
    whole, minutes = divmod(round(60 * hours), 60)
    return f"{whole}h{minutes}min" if minutes else f"{whole}h"


def find_sites(sheet: Sheet, points: Sequence[Point]) -> list[Site]:
    """A thermocouple can be off, but has no gain error."""
    sites = [Site("parameter", name) for name in sheet.conditions]
    sites += [Site("offset", point.tag) for point in points]
    return sites + [Site("gain", point.tag) for point in points if point.quantity != "T"]
