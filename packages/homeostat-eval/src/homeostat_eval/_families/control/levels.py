"""What makes a control design harder."""

from dataclasses import dataclass

from homeostat_eval._families.flowsheet.laws import TOPICS
from homeostat_eval._families.flowsheet.layout import VesselLayout


@dataclass(frozen=True)
class ControlLevel:
    layout: VesselLayout
    swing: float  # the size of the feed's wander and of grade changes, as a share of the usual
    tolerance: float  # the standard deviation of a parameter's logarithm as built
    detune: float  # how many times slower the present loops are than a sound tuning
    notice: int = 0  # minutes by which an order comes before its target
    measured: float = 1  # the share of points that have an instrument
    eastman: float = 0  # the share of tasks that are on the Tennessee Eastman plant instead


_LAWS = [topic for topic in TOPICS if topic != "actuator"]
LEVELS = {
    1: ControlLevel(VesselLayout(["tank", "heater"], ["trim", "drain"], upset=0.02, fixed_end=True), 0.6, 0.02, 12),
    2: ControlLevel(
        VesselLayout(["tank", "reactor", "heater"], _LAWS, doses=1, upset=0.02, fixed_end=True), 0.7, 0.03, 3
    ),
    3: ControlLevel(
        VesselLayout(
            ["tank", "reactor", "cooler|reactor", "heater"], _LAWS, pipes=1, doses=1, upset=0.02, fixed_end=True
        ),
        swing=0.9,
        tolerance=0.04,
        detune=1.5,
        notice=30,
        measured=0.7,
    ),
    4: ControlLevel(
        VesselLayout(
            ["tank", "heater|cooler", "reactor", "reactor", "tank|reactor", "heater"], _LAWS, 1, 2, True, 0.02, True
        ),
        swing=1,
        tolerance=0.04,
        detune=1,
        notice=60,
        measured=0.55,
        eastman=0.4,
    ),
}
