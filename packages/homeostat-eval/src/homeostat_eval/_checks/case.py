"""One lane of a run, as the checks see it."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from homeostat_eval._checks import names
from homeostat_eval._checks.values import clock, during
from homeostat_sim import Plant, Run

Floats = NDArray[np.float64]


class Unmade(Exception):
    """The check could not be made, for the reason given."""


@dataclass
class Case:
    """`claimed` is shared by all checks of a run: each adds the parts and events that it asks for."""

    run: Run
    claimed: set[Hashable] = field(default_factory=set)

    @property
    def plant(self) -> Plant:
        return self.run.plant

    @property
    def lane(self) -> int:
        return self.run.lane_index

    def in_lane(self, lane: int) -> "Case":
        return Case(self.run.lane(lane), self.claimed)

    def claim(self, *thing: Hashable) -> None:
        self.claimed.add(thing)

    def is_claimed(self, *thing: Hashable) -> bool:
        return thing in self.claimed

    def values(self, signal: str, window: tuple[float, float] | None = None) -> Floats:
        name = names.signal(self.plant, signal)
        if name not in self.run:
            raise Unmade(f"{name} was not recorded")
        return self.run[name][self.rows(window)]

    def rows(self, window: tuple[float, float] | None) -> slice:
        if window is None:
            return slice(None)
        first, last = np.searchsorted(self.run.seconds, np.subtract(window, 1e-6 * self.plant.dt))
        if first == last:
            recorded = f"the run lasts {clock(self.plant.duration)}, with a row every {clock(self.plant.every)}"
            raise Unmade(f"there is no row {during(window)}: {recorded}")
        return slice(first, last)
