"""One lane of a run, as the checks see it."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from homeostat_eval._checks import names
from homeostat_eval._checks.values import format_time, format_window
from homeostat_sim import Plant, Run

Floats = NDArray[np.float64]


class CannotEvaluate(Exception):
    """The check could not be evaluated, for the reason given. Its verdict is ERROR."""


@dataclass
class Case:
    """The lane of a run that a check looks at.

    Each check adds the parts and events that it asks for to `claimed`, and `nothing_else` reports all others.
    """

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
        """A signal's rows, within the window [from, to) in seconds if one is given."""
        name = names.signal(self.plant, signal)
        if name not in self.run:
            raise CannotEvaluate(f"{name} was not recorded")
        return self.run[name][self.rows(window)]

    def rows(self, window: tuple[float, float] | None) -> slice:
        if window is None:
            return slice(None)
        first, last = np.searchsorted(self.run.seconds, np.subtract(window, 1e-6 * self.plant.dt))
        if first == last:
            recorded = (
                f"the run lasts {format_time(self.plant.duration)}, with a row every {format_time(self.plant.every)}"
            )
            raise CannotEvaluate(f"there is no row {format_window(window)}: {recorded}")
        return slice(first, last)
