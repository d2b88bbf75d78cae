"""The base of every model that is read from a file, and its validation errors in plain words."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, ClassVar, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.fields import FieldInfo

from homeostat_sim._problems import Invalid, Place, closest, quote, suggest

_BOUNDS = {
    "greater_than": ("gt", "above"),
    "greater_than_equal": ("ge", "at least"),
    "less_than": ("lt", "below"),
    "less_than_equal": ("le", "at most"),
}


def key(default: Any, doc: str, unit: str = "", **rules: Any) -> Any:
    """Declare a key with its doc and unit. A default of `...` makes it required."""
    return Field(default, description=doc, json_schema_extra={"unit": unit} if unit else None, **rules)


class Entry(BaseModel):
    """A mapping in a file. Keys and choices may be in any letter case, and unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    # What a bad required value is replaced by, so that the rest of the entry can still be checked.
    stand_ins: ClassVar[Mapping[str, Any]] = {}
    # Fixes for wrong keys that people often write.
    hints: ClassVar[Mapping[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _match_letter_case(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = _by_folded_key(cls)
        matched: dict[str, Any] = {}
        for written, value in data.items():
            name, info = known.get(written.lower(), (written, None))
            if name in matched:
                reason = f"`{name}` appears twice, in different letter cases"
                raise Invalid("duplicate_key", reason, "Keep one.", written)
            if info is not None and value is None and _may_be_empty(info):
                continue
            if info is not None and isinstance(value, str):
                value = next((c for c in _choices(info.annotation) if c.lower() == value.strip().lower()), value)
            matched[name] = value
        return matched


def keys_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    return {info.alias or name: info for name, info in model.model_fields.items()}


@cache
def _by_folded_key(model: type[BaseModel]) -> dict[str, tuple[str, FieldInfo]]:
    return {name.lower(): (name, info) for name, info in keys_of(model).items()}


def _may_be_empty(info: FieldInfo) -> bool:
    return info.default is None or isinstance(info.default, list | dict | tuple)


def _inside(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _inside(argument)


def _choices(annotation: Any) -> list[str]:
    return [c for a in _inside(annotation) if get_origin(a) is Literal for c in get_args(a) if isinstance(c, str)]


def _model_at(model: type[Entry], place: Place) -> type[Entry]:
    for part in place:
        if isinstance(part, str) and (info := keys_of(model).get(part)):
            inner = (a for a in _inside(info.annotation) if get_origin(a) is None and isinstance(a, type))
            model = next((a for a in inner if issubclass(a, Entry)), model)
    return model


def explain(model: type[Entry], error: Mapping[str, Any]) -> Invalid:
    """One of pydantic's errors, with a reason and a fix."""
    place, kind, value, context = error["loc"], error["type"], error["input"], error.get("ctx", {})
    place = tuple(part for part in place if part != "[key]")
    name = next((part for part in reversed(place) if isinstance(part, str)), "the entry")
    owner = _model_at(model, place[:-1])
    info = keys_of(owner).get(name)
    if isinstance(cause := context.get("error"), Invalid):
        return Invalid(cause.code, cause.reason, cause.fix, *place, *cause.place)
    if kind == "missing":
        doc = f": {info.description}" if info and info.description else "."
        return Invalid("missing_key", f"`{name}` is missing", f"Add `{name}`{doc}", *place)
    if kind == "extra_forbidden":
        return Invalid("unknown_key", f"{quote(name)} is not a key here", _fix_key(owner, name, value), *place)
    if kind == "literal_error":
        options = _choices(info.annotation) if info else []
        return Invalid("unknown_choice", f"{quote(value)} is not a choice", suggest(str(value), options), *place)
    if kind in _BOUNDS:
        rule, words = _BOUNDS[kind]
        wanted = f"{words} {context[rule]:g}"
        return Invalid(
            "out_of_range", f"`{name}` is {quote(value)}, but must be {wanted}", f"Make it {wanted}.", *place
        )
    if kind in {"too_long", "too_short"}:
        wanted = f"at most {context['max_length']:,}" if kind == "too_long" else f"at least {context['min_length']}"
        code = "limit" if kind == "too_long" else "missing_key"
        return Invalid(code, f"`{name}` must have {wanted} entries", f"Give it {wanted}.", *place)
    found = "nothing" if value is None else quote(value)
    if kind in {"list_type", "tuple_type"}:
        fix = "Start each entry with `- `, or write [a, b]."
        return Invalid("wrong_type", f"a list belongs here, not {found}", fix, *place)
    if kind in {"dict_type", "model_type", "model_attributes_type"}:
        fix = "Write {key: value, ...}, with a space after each colon."
        return Invalid("wrong_type", f"a mapping belongs here, not {found}", fix, *place)
    return Invalid("wrong_type", f"{found} does not fit: {error['msg']}", "Correct the value.", *place)


def _fix_key(owner: type[Entry], name: str, value: object) -> str:
    known = keys_of(owner)
    if hint := owner.hints.get(name.lower()):
        return hint
    if ":" in name:
        return f"Put a space after the colon: {quote(name.replace(':', ': ', 1))}."
    if isinstance(value, dict) and not closest(name, known) and any(k.lower() in _by_folded_key(owner) for k in value):
        return f"Remove {quote(name)} and move its keys one level up: parameters are keys of the unit or entry itself."
    return suggest(name, known)
