"""Checks on the frame of a run and on what the plant is built of."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import PlainValidator, TypeAdapter, ValidationError, WithJsonSchema, model_validator

from homeostat_eval._checks import names
from homeostat_eval._checks.case import Case
from homeostat_eval._checks.check import Check, Lookup, Outcome, register, with_evidence
from homeostat_eval._checks.trajectories import trajectories
from homeostat_eval._checks.values import (
    Bounds,
    Range,
    Setting,
    format_list,
    format_time,
    format_value,
    number_in,
    same,
    same_time,
)
from homeostat_eval._checks.wiring import wire_origin
from homeostat_sim.parts import Alarm as BuiltAlarm
from homeostat_sim.reading import Duration, Flag, Integer, Invalid, Number, Text, key


@register("length")
class Length(Check):
    """The run has a given length and recording interval."""

    duration: Duration = key(..., "The length of the run.", gt=0)
    every: Duration | None = key(None, "The time between recorded rows; by default any.", gt=0)

    def evaluate(self, case: Case) -> Outcome:
        plant = case.plant
        holds = all(
            wanted is None or abs(found - wanted) <= 1e-6 * plant.dt
            for found, wanted in ((plant.duration, self.duration), (plant.every, self.every))
        )
        wanted = format_time(self.duration) + (f", every {format_time(self.every)}" if self.every else "")
        return with_evidence(
            f"the run lasts {format_time(plant.duration)}, recorded every {format_time(plant.every)}", wanted, holds
        )


@register("lanes")
class Lanes(Check):
    """The run has a given number of lanes, on the same noise or each on its own."""

    count: Integer = key(..., "The number of lanes.", ge=1)
    same_noise: Flag | None = key(None, "true for twins, false for no two alike; by default either.")

    def evaluate(self, case: Case) -> Outcome:
        case.claim("lanes")
        lanes, keys = case.plant.lanes, len(set(case.plant.noise_keys))
        noise = "the same noise" if keys == 1 else f"{keys} different noise keys"
        holds = lanes == self.count and (self.same_noise is None or keys == (1 if self.same_noise else lanes))
        wanted = {None: "", True: ", on the same noise", False: ", each on its own noise"}[self.same_noise]
        found = f"there are {lanes} lanes, on {noise}" if lanes > 1 else "there is one lane"
        return with_evidence(found, f"{self.count}{wanted}", holds)


def _parameter(value: Any) -> Any:
    if isinstance(value, dict):
        try:
            return Bounds.model_validate(value)
        except ValidationError:
            raise Invalid("wrong_type", "these are no bounds", "Write {at_least: 1, at_most: 2}.") from None
    if isinstance(value, list):
        return [_parameter(item) for item in value]
    number = number_in(value)
    return TypeAdapter(Text).validate_python(value) if number is None else number


Parameter = Annotated[Any, PlainValidator(_parameter), WithJsonSchema({})]


def _fits(found: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return isinstance(found, list | tuple) and len(found) == len(wanted) and all(map(_fits, found, wanted))
    if isinstance(wanted, str):
        return str(found).lower() == wanted.lower()
    if not isinstance(found, int | float):
        return False
    return bool(wanted.admits(found)) if isinstance(wanted, Bounds) else same(found, wanted)


def _describe(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    if isinstance(value, Bounds):
        return value.wanted()
    return "unset" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


@register("unit")
class Unit(Check):
    """The plant has a unit, of a given template and with given parameters at the start."""

    unit: Text = key(..., "The unit's id.")
    template: Text | None = key(None, "Its template; by default any.")
    parameters: dict[str, Parameter] = key({}, "Values, or {at_least, at_most}, by name. Others are free.")

    def evaluate(self, case: Case) -> Outcome:
        unit = case.plant.units.get(self.unit)
        if unit is None:
            return False, f"there is no unit {self.unit}; the plant has {format_list(list(case.plant.units)) or 'none'}"
        case.claim("unit", unit.id)
        if self.template and unit.template.lower() != self.template.lower():
            return False, f"{unit.id} is a {unit.template}; wanted a {self.template}"
        every, by_lowercase = trajectories(case.run), {name.lower(): name for name in unit.parameters}
        lines, wrong = [f"{unit.id} is a {unit.template}"], []
        for written, wanted in self.parameters.items():
            name = written if written in unit.parameters else by_lowercase.get(written.lower(), written)
            case.claim("parameter", unit.id, name)
            # A starting regime, or a change at t = 0, overrides what the unit's own entry says.
            addresses = (f"{unit.id}.{block}{name}" for block in ("", "plant.", "pid.", "valve."))
            found = next((every[a].start for a in addresses if a in every), unit.parameters.get(name))
            lines.append(f"{name} is {_describe(found)}")
            if not _fits(found, wanted):
                wrong.append(f"{unit.id}'s {lines[-1]}, not {_describe(wanted)}")
        return not wrong, format_list(wrong or lines)


@register("instrument")
class Instrument(Check):
    """An instrument measures a signal."""

    refers: ClassVar[Mapping[str, Lookup]] = {"measures": names.signal}

    tag: Text = key(..., "The name of its reading.")
    measures: Text = key(..., "The signal, under any of its names.")
    sensor: Text | None = key(None, "The kind of sensor; by default any.")
    span: Range | None = key(None, "Its range, as [low, high]; by default any.")

    def evaluate(self, case: Case) -> Outcome:
        plant = case.plant
        device = plant.instruments.get(self.tag)
        if device is None:
            return False, f"there is no instrument {self.tag}"
        case.claim("instrument", device.tag)
        holds = (
            wire_origin(plant, device.measures) == wire_origin(plant, names.signal(plant, self.measures))
            and (self.sensor is None or self.sensor.lower() == device.sensor)
            and (self.span is None or all(map(same, device.span, self.span)))
        )

        def describe(signal: str, sensor: str | None, span: tuple[float, float] | None) -> str:
            return signal + (f", sensor {sensor}" if sensor else "") + (f", span {_describe(span)}" if span else "")

        found = f"{device.tag} measures {describe(wire_origin(plant, device.measures), device.sensor, device.span)}"
        return with_evidence(found, describe(self.measures, self.sensor, self.span), holds)


@register("alarm")
class Alarm(Check):
    """An alarm watches a signal, with a given limit, and makes exactly the given changes when it rises."""

    refers: ClassVar[Mapping[str, Lookup]] = {"signal": names.signal}

    alarm: Text = key(..., "The alarm's id.")
    signal: Text = key(..., "The signal that it watches, under any of its names.")
    above: Number | None = key(None, "The limit of a high alarm.")
    below: Number | None = key(None, "The limit of a low alarm.")
    deadband: Number = key(0.0, "Its deadband.", ge=0)
    delay: Duration = key(0.0, "Its delay.")
    then: dict[str, Setting] = key({}, "What it sets at once, as {address: value}.")

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise Invalid("conflict", "exactly one of `above` and `below` is needed", "Give the alarm's one limit.")
        return self

    def evaluate(self, case: Case) -> Outcome:
        plant = case.plant
        alarm = next((alarm for alarm in plant.alarms if alarm.id == self.alarm), None)
        if alarm is None:
            return False, f"there is no alarm {self.alarm}"
        case.claim("alarm", alarm.id)
        then = {names.address(plant, address): value for address, value in self.then.items()}
        made = {change.target: change.value for change in alarm.then}
        limits = ((alarm.above, self.above), (alarm.below, self.below), (alarm.deadband, self.deadband))
        holds = (
            wire_origin(plant, alarm.signal) == wire_origin(plant, names.signal(plant, self.signal))
            and all(a is b if a is None or b is None else same(a, b) for a, b in limits)
            and same_time(alarm.delay, self.delay, plant.dt)
            and made.keys() == then.keys()
            and all(same(made[address], value) for address, value in then.items())
            and all(change.action == "set" and not change.over for change in alarm.then)
        )
        acts = [
            f"{c.action}s {c.target} {'to' if c.action == 'set' else 'by'} {format_value(c.target, c.value)}"
            + (f" over {format_time(c.over)}" if c.over else "")
            for c in alarm.then
        ]
        wanted = _rule(self, [f"sets {address} to {format_value(address, value)}" for address, value in then.items()])
        return with_evidence(f"{alarm.id} rises with {_rule(alarm, acts)}", wanted, holds)


def _rule(alarm: Alarm | BuiltAlarm, acts: list[str]) -> str:
    limit = f"below {alarm.below:g}" if alarm.above is None else f"above {alarm.above:g}"
    rule = f"{alarm.signal} {limit} for {format_time(alarm.delay)}, deadband {alarm.deadband:g}"
    return f"{rule}, and {' and '.join(acts[:6]) or 'changes nothing'}"
