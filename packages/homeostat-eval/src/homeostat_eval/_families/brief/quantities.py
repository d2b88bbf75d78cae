"""The figures in a project's papers, and the ways that engineers write them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from homeostat_eval._generated.text import rounded


@dataclass(frozen=True)
class Unit:
    """A written number x stands for `size` * (x + `zero`) ** `power`. `name` replaces the quantity's own."""

    label: str
    size: float = 1
    zero: float = 0
    power: int = 1
    name: str = ""

    def read(self, number: float) -> float:
        return self.size * (number + self.zero) ** self.power

    def number(self, value: float) -> float:
        return (value / self.size) ** self.power - self.zero

    def written(self, number: float) -> str:
        return f"{number:g} {self.label}".strip()


@dataclass(frozen=True)
class Quantity:
    """Amendments keep it within a factor of `spread` of its first value. The first unit is the plainest."""

    name: str
    units: Sequence[Unit]
    spread: float = 1.35

    def unit(self, rng: np.random.Generator, mixed: bool) -> Unit:
        return self.units[int(rng.integers(len(self.units))) if mixed else 0]


@dataclass(frozen=True)
class Figure:
    """A value as it stands on paper."""

    number: float
    unit: Unit

    @classmethod
    def near(cls, value: float, unit: Unit) -> "Figure":
        return cls(rounded(unit.number(value)), unit)

    @property
    def value(self) -> float:
        return self.unit.read(self.number)

    def __str__(self) -> str:
        return self.unit.written(self.number)


_GALLON = 3.785411784e-3  # m3
_FLOW = (Unit("m3/h"), Unit("L/min", 0.06), Unit("US gpm", 60 * _GALLON), Unit("bbl/d", 42 * _GALLON / 24))
_LENGTH = (Unit("m"), Unit("mm", 0.001), Unit("ft", 0.3048), Unit("in", 0.0254))
_VOLUME = (Unit("m3"), Unit("L", 0.001), Unit("US gal", _GALLON), Unit("ft3", 0.3048**3))
_TEMPERATURE = (Unit("degC"), Unit("degF", 5 / 9, -32))
_DIFFERENCE = (Unit("degC"), Unit("degF", 5 / 9))
_TIME = (Unit("s"), Unit("min", 60))
_PERCENT = (Unit("%"),)
_GAIN = (Unit(""), Unit("%", 100, power=-1, name="proportional band"))
_RESET = (*_TIME, Unit("repeats/min", 60, power=-1, name="reset rate"))

# Values are in m3/h, m, m3, degC, s and %.
QUANTITIES = {
    "flow": Quantity("flow setpoint", _FLOW, 1.2),
    "ratio": Quantity("ratio", (Unit("m3/m3"), Unit("L/m3", 0.001)), 1.2),
    "supply": Quantity("supply temperature", _TEMPERATURE, 1.2),
    "capacity": Quantity("valve capacity", _FLOW, 1.2),
    "flow_range": Quantity("top of range", _FLOW, 1.2),
    "diameter": Quantity("diameter", _LENGTH, 1.2),
    "height": Quantity("height", _LENGTH, 1.15),
    "level": Quantity("level setpoint", _LENGTH, 1.2),
    "share": Quantity("side draw", _PERCENT),
    "opening": Quantity("design opening", _PERCENT, 1.2),
    "temperature": Quantity("temperature setpoint", _TEMPERATURE, 1.08),
    "bottom": Quantity("bottom of range", _TEMPERATURE, 1.5),
    "top": Quantity("top of range", _TEMPERATURE, 1.2),
    "volume": Quantity("volume", _VOLUME),
    "lag": Quantity("time constant", _TIME),
    "delay": Quantity("dead time", _TIME),
    "gain": Quantity("controller gain", _GAIN, 1.5),
    "reset": Quantity("integral time", _RESET, 1.5),
    "lambda": Quantity("lambda", _TIME, 1.5),
    "level_alarm": Quantity("high alarm", _LENGTH, 1.1),
    "alarm_margin": Quantity("alarm margin", _DIFFERENCE, 1.5),
    # Of events.
    "start": Quantity("start", (Unit("min", 60),), 1.4),
    "length": Quantity("length", (Unit("min", 60),), 1.6),
    "percent": Quantity("size", _PERCENT, 1.5),
    "degrees": Quantity("size", _DIFFERENCE, 1.5),
    "loss": Quantity("size", _FLOW, 1.5),
}
