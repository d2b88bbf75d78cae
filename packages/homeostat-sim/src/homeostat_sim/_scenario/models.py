"""The keys of a model: a template that a user gives by its equations."""

import re
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, PlainValidator, WithJsonSchema

from homeostat_sim._problems import Invalid
from homeostat_sim._scenario.entry import Entry, key
from homeostat_sim._scenario.scalars import Duration, Name, Number, Text, listed, parse_number, parse_text
from homeostat_sim._scenario.sections import Noted


def _flat(value: object) -> list[object]:
    return [each for item in value for each in _flat(item)] if isinstance(value, list) else [value]


def parse_numbers(value: object) -> float | list[float]:
    """One number, or a list for an array. A table is read row by row."""
    return list(map(parse_number, _flat(value))) if isinstance(value, list) else parse_number(value)


def _parameter(value: object) -> float | list[float]:
    try:
        return parse_numbers(value)
    except Invalid as bad:
        if isinstance(value, str) and re.search(r"[*/]|\w\s*[-+(]", value):
            bad.fix += " What is worked out from other parameters belongs under `signals`."
        raise


def _texts(value: object) -> str | list[str]:
    return list(map(parse_text, _flat(value))) if isinstance(value, list) else parse_text(value)


def _range(value: object) -> list[str]:
    if not isinstance(value, list) or len(value) != 2:
        raise Invalid("wrong_type", "a range is a list of two ends", "Write [low, high], such as [0, 14].")
    try:
        low, high = map(parse_number, value)
    except Invalid:  # an end may be an expression
        return list(map(parse_text, value))
    if low >= high:
        raise Invalid("out_of_range", f"the range [{low:g}, {high:g}] is empty", "Put the lower number first.")
    return [repr(low), repr(high)]


def _limit(value: object) -> float | str:
    try:
        return parse_number(value)
    except Invalid:
        if isinstance(value, str) and re.search(r"[A-Za-z_]", value) and not re.match(r"[-+.]*(inf|nan)$", value, re.I):
            return value
        raise


_Limit = Annotated[float | str, PlainValidator(_limit), WithJsonSchema({"type": ["number", "string"]})]
_ONE_OR_LIST = WithJsonSchema({"type": ["number", "string", "array"]})
_Numbers = Annotated[float | list[float], PlainValidator(parse_numbers), _ONE_OR_LIST]
_Parameter = Annotated[float | list[float], PlainValidator(_parameter), _ONE_OR_LIST]
_Texts = Annotated[str | list[str], PlainValidator(_texts), _ONE_OR_LIST]
Acts = Literal["factor", "offset"]
Repairs = Annotated[
    list[Literal["clean", "replace_catalyst", "calibrate", "replace_valve", "repair_tank"]], BeforeValidator(listed)
]


class StateEntry(Entry):
    """A state of a model."""

    initial: _Texts = key(
        "0", "Its first value: a number, or an expression of the parameters. An array may have a list."
    )
    min: _Limit | None = key(None, "It never goes below this: a number, or an expression of the parameters.")
    max: _Limit | None = key(None, "It never goes above this.")
    start: Literal["steady", "given"] = key(
        "steady", "given keeps it at `initial` while the rest of the plant settles."
    )


_State = Annotated[StateEntry, BeforeValidator(lambda value: value if isinstance(value, dict) else {"initial": value})]


class SolveEntry(Entry):
    """A signal that is the root of an expression."""

    zero: Text = key(..., "The expression that the signal makes zero.")
    between: Annotated[list[str], BeforeValidator(_range)] = key(..., "The range that holds the root, as [low, high].")


class JumpEntry(Noted):
    """States that take new values at the moment when a condition becomes true."""

    when: Text = key(..., "The condition.")
    sets: dict[str, Text] = key(
        ..., "Each state with its new value, from the values before.", alias="set", min_length=1
    )


class OwnFaultEntry(Noted):
    """A kind of fault that changes a parameter of the model."""

    parameter: Text = key(..., "The parameter that it acts on.")
    acts: Acts = key(..., "Whether its magnitude multiplies the parameter, or is added to it.")
    magnitude: Number | None = key(None, "Its size, wherever a fault of this kind gives none.")
    over: Duration = key(0.0, "The length of its ramp, wherever a fault of this kind gives none.")
    repaired_by: Repairs = key([], "The maintenance tasks that remove it, besides `repair`.")


class ModelEntry(Noted):
    """A template of your own, given by its equations."""

    hints: ClassVar[Mapping[str, str]] = {"inputs": "Did you mean `ports`?", "solve": "Did you mean `solves`?"}
    time: Literal["s", "min", "h", "d"] = key("s", "The unit of time in `rates`.")
    parameters: dict[str, _Parameter] = key({}, "Each parameter with its default. A list makes an array.")
    ports: dict[str, _Numbers] = key({}, "Each input with its value while nothing drives it.")
    states: dict[str, _State] = key({}, "Each state, as {initial, min, max, start} or just its first value.")
    signals: dict[str, Text] = key({}, "Named expressions of states, ports, parameters and each other.")
    solves: dict[str, SolveEntry] = key({}, "Signals that are the roots of expressions.")
    rates: dict[str, Text] = key({}, "The time derivative of each state. One that a jump sets needs none.")
    jumps: dict[Name, JumpEntry] = key({}, "Sudden changes of states, such as a bounce or the next phase of a batch.")
    faults: dict[Name, OwnFaultEntry] = key({}, "Kinds of fault that units of this model can have.")
