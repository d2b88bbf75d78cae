"""The keys of a scenario file. Templates, operators and sources declare their own."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema

from homeostat_sim import _limits
from homeostat_sim._problems import Invalid
from homeostat_sim._scenario.draws import Distribution, as_distribution, parse_weights
from homeostat_sim._scenario.entry import Entry, key
from homeostat_sim._scenario.scalars import (
    Duration,
    Flag,
    Integer,
    Moment,
    Name,
    Number,
    Span,
    Text,
    listed,
    parse_duration,
    parse_number,
    parse_signed_duration,
)


def _varying(parse: Callable[[object], float]) -> Callable[[object], float | Distribution]:
    return lambda value: as_distribution(value) or parse(value)


def _campaign(value: object) -> float | Distribution | dict[str, float | Distribution]:
    per_regime = isinstance(value, dict) and not any(isinstance(item, dict | list) for item in value.values())
    if isinstance(value, dict) and (per_regime or not as_distribution(value)):
        return {regime: _varying(parse_duration)(length) for regime, length in value.items()}
    return _varying(parse_duration)(value)


_ANY = WithJsonSchema({"type": ["number", "string", "object"]})
VaryingTime = Annotated[float | Distribution, PlainValidator(_varying(parse_duration)), _ANY]
VaryingShift = Annotated[float | Distribution, PlainValidator(_varying(parse_signed_duration)), _ANY]
VaryingNumber = Annotated[float | Distribution, PlainValidator(_varying(parse_number)), _ANY]
Campaign = Annotated[float | Distribution | dict[str, float | Distribution], PlainValidator(_campaign), _ANY]
Weights = Annotated[dict[str, float], BeforeValidator(parse_weights)]
Targets = Annotated[list[Text], BeforeValidator(listed), Field(min_length=1)]
Lanes = Annotated[list[Integer], BeforeValidator(listed), Field(min_length=1)]
Profile = Literal["step", "ramp"]


class Noted(Entry):
    note: Text | None = key(None, "Any text; it has no effect.")


class UnitEntry(Noted):
    """A unit of the plant. The template's parameters are further keys of the entry."""

    id: Name = key(..., "The unit's name, such as FIC-101.")
    template: Text = key(..., "A template of the library, or one of your `models`.")
    period: Duration | None = key(None, "Update the unit only this often.", gt=0)


class CustomEntry(Noted):
    """One operator. Its parameters are further keys of the entry."""

    id: Name = key(..., "The name of its output signal.")
    op: Text = key(..., "The operator.")
    inputs: dict[Text, Text] = key({}, "The signal, or number, at each port.")
    unit: Text = key("", "The output's unit of measure.")
    period: Duration | None = key(None, "Update the operator only this often.", gt=0)


class Measured(Entry):
    """An instrument on an exogenous signal."""

    tag: Name = key(..., "The name of the reading, such as TT-100.")
    span: Span = key(..., "The instrument's range, as [low, high].")
    sensor: Text = key("thermocouple", "The kind of sensor, which gives the next five keys their defaults.")
    noise: Number | None = key(None, "The noise's standard deviation, in the reading's unit.", ge=0)
    lag: Duration | None = key(None, "The time constant.")
    resolution: Number | None = key(None, "The smallest step of the reading, in its unit; 0 for none.", ge=0)
    period: Duration | None = key(None, "The time between samples; 0 reads on every step.")
    delay: Duration | None = key(None, "The time from a sample to its result.")
    installed: Flag = key(True, "Whether it is there from the start.")


class InstrumentEntry(Measured, Noted):
    """An instrument on any signal."""

    measures: Text = key(..., "The signal that it measures.")


class ExogenousEntry(Noted):
    """Drives a port, or makes a new signal, from a source or from another signal."""

    hints: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("kind", "mean", "std", "tau", "value"), "Move it into `source`: source: {kind: ou, mean: 0, std: 1, tau: 1h}."
    )
    target: Name = key(..., "A port such as FIC-101.pressure, or the name of a new signal.")
    source: dict[str, Any] | None = key(None, "A source: its `kind` and that kind's parameters.")
    origin: Text | None = key(None, "The signal that feeds the target.", alias="from")
    unit: Text | None = key(None, "The signal's unit of measure.")
    measured: Measured | None = key(None, "Adds an instrument; without it the signal is unmeasured.")


class ChangeEntry(Noted):
    """A change of a setpoint, mode, port or parameter."""

    target: Text = key(..., "What changes, such as FIC-101.sp.")
    value: Any = key(..., "The new value, the amount to add, or the factor.")
    action: Literal["set", "shift", "scale"] = key("set", "How `value` is applied to the current value.")
    profile: Profile | None = key(None, "At once or as a ramp. `over` alone means a ramp.")
    over: Duration | None = key(None, "The length of the ramp.")


class Timed(Noted):
    stand_ins: ClassVar[Mapping[str, Any]] = {"at": 0}
    hints: ClassVar[Mapping[str, str]] = dict.fromkeys(("time", "start", "when", "t"), "Did you mean `at`?")
    at: Duration = key(..., "When it starts, such as 3h.")
    id: Name | None = key(None, "A name for it in the event log.")


class TimedChangeEntry(ChangeEntry, Timed):
    """A change of a setpoint, mode, port or parameter."""

    lanes: Lanes | None = key(None, "The lanes that it applies to; by default all.")


class FaultEntry(Timed):
    """A fault on a unit or instrument."""

    hints: ClassVar[Mapping[str, str]] = {
        **Timed.hints,
        "value": "A fault's size is its `magnitude`.",
        "duration": "Use `until` for the time at which it ends, or `over` for the length of its ramp.",
    }
    target: Text = key(..., "The unit or instrument, such as FIC-101.")
    fault: Text = key(..., "The kind of fault.")
    magnitude: Number | None = key(None, "Its size; each kind has a default.")
    profile: Profile | None = key(None, "At once or as a ramp; each kind has a default.")
    over: Duration | None = key(None, "The length of the ramp.")
    until: Duration | None = key(None, "The time at which it goes away by itself.")
    lanes: Lanes | None = key(None, "The lanes that it applies to; by default all.")


class RandomFaultsEntry(Noted):
    """Faults at random times."""

    hints: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("at", "fault"), "A fault at a set time belongs under `interventions`; `faults` is for random ones."
    )
    target: Targets = key(..., "The unit, or several of which each fault hits one.")
    every: Duration = key(..., "The mean gap between faults, which arrive as a Poisson process.", gt=0)
    kinds: Weights = key(..., "The kinds of fault, as {name: weight}.")
    magnitude: dict[str, VaryingNumber] = key({}, "Sizes by kind. A distribution is drawn for each fault.")
    after: Duration = key(0.0, "No fault starts before this time.")


class TransitionEntry(Timed):
    """A move to another regime."""

    to: Text = key(..., "The regime to move to.")
    over: Duration = key(0.0, "The length of the ramp.")


class CampaignsEntry(Noted):
    """A production plan made of campaigns."""

    cycle: list[Text] | None = key(None, "The regimes in order, repeated.", min_length=1)
    next: dict[str, Weights] | None = key(None, "For each regime, the weights of those that may follow it.")
    campaign: Campaign = key(..., "The time from one transition to the next; may be given per regime.")
    over: VaryingTime = key(0.0, "The length of each ramp.")


class MaintenanceEntry(Noted):
    """A maintenance task, once or recurring."""

    task: Text = key(..., "The task, such as clean.")
    target: Targets = key(..., "The unit or instrument, or a list of them.")
    at: Duration | None = key(None, "When it is done.")
    every: VaryingTime | None = key(None, "The interval of a recurring task, in place of `at`.")
    first: Duration | None = key(None, "The first time of a recurring task; by default one interval in.")
    jitter: VaryingShift | None = key(None, "Added to each time, such as {uniform: [-1d, 1d]}.")
    duration: VaryingTime | None = key(None, "How long a `stop` or a `remove_sensor` lasts.")
    id: Name | None = key(None, "A name for it in the event log.")


class PlanEntry(Entry):
    """Production and maintenance."""

    start: Text | None = key(None, "The regime that the plant settles in.")
    production: Any = key(None, "A list of transitions, or a mapping that makes campaigns.")
    maintenance: list[Any] = key([], "A list of maintenance tasks.")


class DegradationEntry(Noted):
    """Slow ageing. The kind's parameters are further keys of the entry."""

    target: Text = key(..., "The unit or instrument that ages.")
    kind: Text = key(..., "The kind of ageing.")


class AlarmEntry(Noted):
    """A 0/1 signal that is logged when it changes. With `then` it is an interlock."""

    id: Name = key(..., "The name of the alarm's signal.")
    signal: Text = key(..., "The signal that it watches.")
    above: Number | None = key(None, "Raise the alarm above this value.")
    below: Number | None = key(None, "Raise the alarm below this value.")
    deadband: Number = key(0.0, "How far back past the limit the signal must go to clear it.", ge=0)
    delay: Duration = key(0.0, "How long the limit must be passed before the alarm is raised.")
    then: Annotated[list[ChangeEntry], BeforeValidator(listed)] = key([], "Changes made on the step after it rises.")
    shutdown: Flag = key(False, "Whether it ends its lane's run when it rises. The rows so far are kept.")


class OutputEntry(Entry):
    """What is recorded."""

    every: Duration | None = key(None, "The time between rows; by default dt.", gt=0)
    start: Moment | None = key(None, "The calendar time of t = 0, such as 2026-03-01T06:00.")
    signals: Targets | None = key(None, "Record only these signals; `*` matches any text.")


class FamilyEntry(Entry):
    """The size of a data set."""

    plants: Integer = key(1, "How many plants are drawn.", ge=1, le=10_000_000)
    histories: Integer = key(1, "Runs of each plant, each with its own noise, plan and faults.", ge=1, le=1_000_000)


class InitEntry(Entry):
    """A noisy lead-in."""

    burn_in: Duration = key(..., "Its length; it is run after settling and then discarded.")


def _init(value: object) -> object:
    if isinstance(value, dict):
        return value
    if str(value).lower() not in {"steady", "nearest", "none"}:
        raise Invalid("unknown_choice", "this is no way to start", "Write steady, nearest, none or {burn_in: 2h}.")
    return str(value).lower()


class Head(Entry):
    """A scenario."""

    stand_ins: ClassVar[Mapping[str, Any]] = {"duration": 1}
    hints: ClassVar[Mapping[str, str]] = {
        "events": "Did you mean `interventions`?",
        "disturbances": "Did you mean `exogenous`?",
        "maintenance": "Move it under `plan`.",
        "production": "Move it under `plan`.",
        "every": "Move it under `output`.",
        "burn_in": "Move it under `init`.",
        **dict.fromkeys(("name", "title", "description"), "Did you mean `note`?"),
    }
    note: Text | None = key(None, "What the scenario is about; it has no effect.")
    seed: Integer = key(0, "Fixes all that is random.", ge=0)
    duration: Duration = key(..., "The length of the run, such as 6h; a multiple of dt.", gt=0)
    dt: Duration = key(1.0, "The base step.", ge=1e-6)
    tolerance: Number = key(1e-7, "The relative error allowed in each sub-step of a model.", ge=1e-12, le=1e-2)
    lanes: Integer = key(1, "Copies of the plant that run together.", ge=1, le=_limits.LANES)
    noise_keys: list[Integer] | None = key(None, "One per lane; lanes with equal keys get identical noise.")
    init: Annotated[Any, BeforeValidator(_init)] = key("steady", "steady, nearest, none or {burn_in: 2h}.")
    library: Literal["process", "process@1"] = key("process@1", "The library of templates.")
    units: list[Any] = key([], "The units of the plant.", max_length=_limits.UNITS)
    exogenous: list[Any] = key([], "Disturbances, and wires between units.", max_length=_limits.BLOCKS)
    interventions: list[Any] = key([], "Changes and faults at given times.", max_length=_limits.EVENTS)
    regimes: dict[Text, dict[str, Any] | None] = key({}, "Named sets of {address: value}.")
    plan: dict[str, Any] = key({}, "Production and maintenance.")
    degradation: list[Any] = key([], "Slow ageing.", max_length=_limits.BLOCKS)
    models: dict[Name, Any] = key({}, "Templates of your own, by name.", max_length=_limits.UNITS)
    custom: list[Any] = key([], "Operators.", max_length=_limits.BLOCKS)
    instruments: list[Any] = key([], "Instruments on any signal.", max_length=_limits.BLOCKS)
    alarms: list[Any] = key([], "Alarms and interlocks.", max_length=_limits.BLOCKS)
    faults: list[Any] = key([], "Faults at random times.", max_length=_limits.UNITS)
    family: FamilyEntry | None = key(None, "The size of a data set.")
    output: OutputEntry | None = key(None, "What is recorded.")
    expect: Any = key(None, "Checks on the run. They never affect the plant.")
