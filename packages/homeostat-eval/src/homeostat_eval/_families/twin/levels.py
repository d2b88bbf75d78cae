"""What makes a twin harder."""

from dataclasses import dataclass

from homeostat_eval._families.flowsheet.laws import TOPICS
from homeostat_eval._families.flowsheet.layout import VesselLayout


@dataclass(frozen=True)
class TwinLevel:
    layout: VesselLayout
    hours: int  # of history
    reach: float  # how many times as far the inputs swing in the hidden trial as in the history
    told: bool = False  # whether the request says which laws hold
    measured: float = 1  # the share of points that have an instrument
    analyser_minutes: int = 1
    closed_loops: int = 0
    gaps: int = 0  # for each instrument


_PLAIN = ("trim", "drain", "steam", "kinetics")
LEVELS = {
    1: TwinLevel(VesselLayout(["tank", "heater|cooler"], _PLAIN), hours=24, reach=1.4, told=True),
    2: TwinLevel(
        VesselLayout(["tank|heater", "reactor"], [*_PLAIN, "shape", "wall", "film", "side"]), hours=36, reach=1.6
    ),
    3: TwinLevel(
        VesselLayout(["tank", "heater|cooler", "reactor", "heater|reactor", "tank|cooler"], TOPICS, 1, 1, recycle=True),
        hours=36,
        reach=1.6,
        measured=0.6,
        analyser_minutes=5,
        closed_loops=1,
        gaps=1,
    ),
    4: TwinLevel(
        VesselLayout(
            ["tank", "heater", "heater", *["reactor"] * 5, "heater|tank", "cooler|tank", "cooler|tank"],
            TOPICS,
            pipes=1,
            doses=1,
            recycle=True,
            unlisted=True,
            bypasses=3,
            shared_walls=3,
        ),
        hours=24,
        reach=1.6,
        measured=0.55,
        analyser_minutes=5,
        closed_loops=2,
        gaps=2,
    ),
}
