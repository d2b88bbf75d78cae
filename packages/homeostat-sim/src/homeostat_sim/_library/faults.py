"""The kinds of fault. Each says where it acts, what it does there, and what repairs it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from homeostat_sim._blocks.sampling import held
from homeostat_sim._blocks.scope import Act, Scope
from homeostat_sim._program.values import Value, at_least, where
from homeostat_sim._scenario.models import OwnFaultEntry

_HOUR, _DAY = 3600.0, 86400.0
NEW_SENSOR = ("replace_sensor", "install_sensor")
CALIBRATED = ("calibrate", *NEW_SENSOR)


@dataclass(frozen=True)
class FaultKind:
    """Faults of one kind on one part combine into a level, and `act(t, x, level)` replaces the value x at `site`."""

    doc: str
    part: str
    site: str
    act: Act
    repaired_by: tuple[str, ...]
    magnitude: float | None = None  # None for a fault that is simply there or not
    of_span: bool = False  # the default magnitude is in % of the sensor's span
    bounds: tuple[float, float] = (0.0, math.inf)
    combine: Literal["sum", "product"] = "sum"
    over: float = 0.0  # the default ramp
    needs_magnitude: bool = False  # it has a size, but no default for it


def add(t: Scope, x: Value, level: Value) -> Value:
    return x + level


def multiply(t: Scope, x: Value, level: Value) -> Value:
    return x * level


def _freeze(t: Scope, x: Value, level: Value) -> Value:
    return held(t, "frozen", x, level <= 0)


def _spike(t: Scope, x: Value, level: Value) -> Value:
    draw = t.noise(":spikes", "uniform")
    return x + where(draw < 0.005, -level, where(draw >= 0.995, level, 0))


def _drop(t: Scope, x: Value, level: Value) -> Value:
    return where(t.noise(":dropout", "uniform") < level, math.nan, x)


def _leak(t: Scope, x: Value, level: Value) -> Value:
    return at_least(x, level)


_SIGNED = (-math.inf, math.inf)


def own_fault(entry: OwnFaultEntry) -> FaultKind:
    """A kind of fault that a model declares."""
    scales = entry.acts == "factor"
    doc = f"The magnitude {'multiplies' if scales else 'is added to'} {entry.parameter}."
    act, repairs = multiply if scales else add, ("repair", *entry.repaired_by)
    kind = FaultKind(doc, "model", entry.parameter, act, repairs, entry.magnitude, over=entry.over)
    kind = replace(kind, combine="product") if scales else replace(kind, bounds=_SIGNED)
    return replace(kind, needs_magnitude=entry.magnitude is None)


# At one site, faults act in this order.
FAULTS = {
    "sensor_gain": FaultKind(
        "The reading is multiplied by the magnitude.", "sensor", "value", multiply, CALIBRATED, 1.1, combine="product"
    ),
    "sensor_bias": FaultKind(
        "The reading is off by the magnitude, in its own unit.", "sensor", "value", add, CALIBRATED, 2, True, _SIGNED
    ),
    "sensor_drift": FaultKind(
        "The reading drifts, by the magnitude in all.", "sensor", "value", add, CALIBRATED, 2, True, _SIGNED, over=_DAY
    ),
    "sensor_spikes": FaultKind(
        "One sample in a hundred is off by the magnitude, up or down.", "sensor", "value", _spike, NEW_SENSOR, 10, True
    ),
    "sensor_noise": FaultKind(
        "The noise is multiplied by the magnitude.", "sensor", "noise", multiply, NEW_SENSOR, 5, combine="product"
    ),
    "sensor_frozen": FaultKind("The reading stays at its last value.", "sensor", "shown", _freeze, NEW_SENSOR),
    "sensor_dropout": FaultKind(
        "The magnitude is the share of samples missing.", "sensor", "result", _drop, NEW_SENSOR, 0.2, bounds=(0, 1)
    ),
    "valve_stiction": FaultKind(
        "The magnitude, in % of travel, adds to the valve's fs, and half of it to fd.",
        "valve",
        "friction",
        add,
        ("replace_valve",),
        3,
        bounds=(0, 100),
        over=12 * _HOUR,
    ),
    "valve_leak": FaultKind(
        "The valve cannot close below the magnitude, in % of travel.",
        "valve",
        "position",
        _leak,
        ("replace_valve",),
        5,
        bounds=(0, 100),
    ),
    "valve_stuck": FaultKind("The valve stays where it is.", "valve", "position", _freeze, ("replace_valve",)),
    "fouling": FaultKind(
        "The heating gain is multiplied by the magnitude.",
        "heating",
        "heating",
        multiply,
        ("clean",),
        0.7,
        combine="product",
        over=2 * _DAY,
    ),
    "tank_leak": FaultKind(
        "The tank loses the magnitude in m3/h when full, and less by the square root of its level.",
        "tank",
        "leak",
        add,
        ("repair_tank",),
        2,
    ),
}
