"""The records that describe a `Plant` and a `Run`."""

from homeostat_sim._parts import (
    Alarm,
    Change,
    Degradation,
    Event,
    Fault,
    Instrument,
    Loop,
    Maintenance,
    Operator,
    Signal,
    Transition,
    Unit,
    Wire,
)
from homeostat_sim._program.causality import Edge
from homeostat_sim._run.statistics import Statistics

__all__ = [
    "Alarm",
    "Change",
    "Degradation",
    "Edge",
    "Event",
    "Fault",
    "Instrument",
    "Loop",
    "Maintenance",
    "Operator",
    "Signal",
    "Statistics",
    "Transition",
    "Unit",
    "Wire",
]
