"""What makes a diagnosis harder."""

from dataclasses import dataclass

from homeostat_eval._families.flowsheet.laws import TOPICS
from homeostat_eval._families.flowsheet.layout import VesselLayout


@dataclass(frozen=True)
class DiagnoseLevel:
    layout: VesselLayout
    faults: tuple[int, int]  # the fewest and the most
    clarity: tuple[float, float]  # the range of a fault's size over its standard error
    tolerance: float  # the standard deviation by which a condition as built differs from its design
    measured: float  # the share of points that have an instrument
    closed_loops: int
    ramps: float = 0  # the share of faults that grow slowly
    ends: float = 0  # the share that end


_LAWS = [topic for topic in TOPICS if topic != "actuator"]
_TRAIN = ["tank", "heater", "reactor", "reactor", "heater|tank", "cooler|reactor"]
LEVELS = {
    1: DiagnoseLevel(
        VesselLayout(["tank", "heater", "heater|cooler"], ["trim"], upset=0.004), (1, 2), (60, 90), 0, 1, 1
    ),
    2: DiagnoseLevel(
        VesselLayout(["tank", "heater", "reactor"], _LAWS, upset=0.01), (2, 4), (25, 45), 0.01, 1, 2, 0.3, 0.3
    ),
    3: DiagnoseLevel(VesselLayout(_TRAIN[:5], _LAWS, doses=1, upset=0.02), (5, 8), (14, 22), 0.02, 0.8, 3, 0.4, 0.3),
    4: DiagnoseLevel(
        VesselLayout([*_TRAIN, "tank|reactor", "cooler"], _LAWS, doses=2, recycle=True, upset=0.02),
        faults=(13, 17),
        clarity=(10, 15),
        tolerance=0.025,
        measured=0.55,
        closed_loops=4,
        ramps=0.45,
        ends=0.35,
    ),
}
