"""What makes a brief harder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BriefLevel:
    areas: int
    units: int  # in each area
    events: int
    amendments: int
    mixed_units: bool = True
    indirect: bool = False  # whether amendments may refer to one another, to groups and to the routing
    side_draws: int = 0
    recycles: int = 0
    reviews: int = 0  # amendments that depend on a run of the shift, evenly spread
    standing: bool = False  # whether amendments may reach back in time, and tie figures together


LEVELS = {
    1: BriefLevel(areas=1, units=4, events=2, amendments=3, mixed_units=False),
    2: BriefLevel(areas=2, units=5, events=5, amendments=15),
    3: BriefLevel(areas=3, units=7, events=12, amendments=70, indirect=True, side_draws=2, recycles=1),
    4: BriefLevel(
        areas=5, units=8, events=28, amendments=400, indirect=True, side_draws=5, recycles=3, reviews=3, standing=True
    ),
}
