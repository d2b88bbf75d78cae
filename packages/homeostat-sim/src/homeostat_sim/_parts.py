"""What a built plant is made of, however its file was written.

Times are seconds, moved to the step at which they take effect. `lanes` lists every lane that something applies to.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Role = Literal["reading", "setpoint", "mode", "output", "valve", "true_value", "input", "process", "alarm"]


@dataclass(frozen=True)
class Signal:
    name: str
    unit: str
    role: Role

    @property
    def observed(self) -> bool:
        """Whether a historian would hold it."""
        return self.role in {"reading", "setpoint", "mode", "output"}


@dataclass(frozen=True)
class Unit:
    """`parameters` holds every key of the template, defaults included."""

    id: str
    template: str
    parameters: Mapping[str, Any]
    period: float | None


@dataclass(frozen=True)
class Loop:
    """The names of a control loop's signals. The outer loop of a cascade has an `inner` loop and no valve."""

    id: str
    reading: str
    valve: str | None
    inner: str | None
    span: tuple[float, float]
    true_value: str
    setpoint: str
    mode: str
    output: str


@dataclass(frozen=True)
class Instrument:
    """`owner` is its unit, or its own tag. `noise` and `step` are in the reading's unit."""

    tag: str
    measures: str
    owner: str
    sensor: str
    span: tuple[float, float]
    lag: float
    noise: float
    step: float
    period: float
    delay: float


@dataclass(frozen=True)
class Operator:
    """A block that makes the signal `id`: an exogenous source or a `custom` entry. An input is a signal or a number."""

    id: str
    kind: str
    parameters: Mapping[str, Any]
    inputs: Mapping[str, str | float]
    period: float | None = None


@dataclass(frozen=True)
class Wire:
    """`target` is `origin` under another name."""

    target: str
    origin: str


@dataclass(frozen=True)
class Change:
    """A step, or a ramp when `over` is above 0. In an interlock, `at` is 0."""

    at: float
    target: str
    value: float
    action: Literal["set", "shift", "scale"]
    over: float
    lanes: tuple[int, ...]
    id: str | None = None


@dataclass(frozen=True)
class Fault:
    """`part` names the sensor, valve or unit that has the fault. It `ends` by its own `until` or by a repair."""

    at: float
    target: str
    part: str
    kind: str
    magnitude: float | None
    over: float
    until: float | None
    ends: float | None
    lanes: tuple[int, ...]
    id: str | None = None


@dataclass(frozen=True)
class Transition:
    at: float
    origin: str | None
    to: str
    over: float
    values: Mapping[str, float]
    id: str | None = None


@dataclass(frozen=True)
class Maintenance:
    at: float
    task: str
    target: str
    part: str
    duration: float | None
    id: str | None = None


@dataclass(frozen=True)
class Degradation:
    target: str
    part: str
    kind: str
    signal: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class Alarm:
    id: str
    signal: str
    above: float | None
    below: float | None
    deadband: float
    delay: float
    then: tuple[Change, ...]
    shutdown: bool = False


@dataclass(frozen=True)
class Event:
    """A line of a run's log.

    | kind             | target      | detail                                                  |
    | change           | the address | intervention, transition, maintenance or interlock      |
    | fault, fault_end | the part    | the kind of fault; `after` is its magnitude             |
    | transition       | new regime  | the old one                                             |
    | maintenance      | the part    | the task; `over` is its duration                        |
    | alarm, alarm_end | the alarm   | the signal that it watches                              |
    | shutdown         | the alarm   | the signal that it watches; `after` is its value        |

    A change goes from `before` to `after`, in `over` seconds. None stands for unset.
    """

    time: float
    lane: int
    kind: Literal["change", "fault", "fault_end", "transition", "maintenance", "alarm", "alarm_end", "shutdown"]
    target: str
    detail: str
    before: float | None = None
    after: float | None = None
    over: float = 0.0
    id: str | None = None
