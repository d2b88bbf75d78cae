"""A model's keys as people read them: type, default, unit and doc."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from homeostat_sim._scenario.entry import keys_of
from homeostat_sim._scenario.scalars import MODES, format_duration

_NOUNS = {"string": "text", "boolean": "true or false", "object": "mapping"}
_BOUNDS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


@dataclass(frozen=True)
class Key:
    """A key, port or signal. `default` is written as in a file, and is None where there is none."""

    name: str
    type: str
    required: bool
    default: str | None
    unit: str
    doc: str


@cache
def shapes(model: type[BaseModel]) -> dict[str, dict[str, Any]]:
    """Pydantic's JSON Schema of each key, less the `null` of an optional one."""
    properties = model.model_json_schema().get("properties", {})
    return {name: without_null(properties[name]) for name in keys_of(model)}


def without_null(shape: dict[str, Any]) -> dict[str, Any]:
    others = [option for option in shape.get("anyOf", ()) if option.get("type") != "null"]
    return {k: v for k, v in shape.items() if k != "anyOf"} | others[0] if len(others) == 1 else shape


def is_duration(shape: Mapping[str, Any]) -> bool:
    return shape.get("format") == "duration-or-seconds"


def is_mode(shape: Mapping[str, Any]) -> bool:
    return set(MODES) <= set(shape.get("enum", ()))


def bounds(model: type[BaseModel], name: str) -> dict[str, float]:
    rules = keys_of(model)[name].metadata
    return {side: getattr(rule, side) for rule in rules for side in _BOUNDS if hasattr(rule, side)}


def nested(annotation: Any) -> type[BaseModel] | None:
    """The model of a value that is itself an entry, or a collection of them."""
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(nested, get_args(annotation))), None)


def keys(model: type[BaseModel]) -> tuple[Key, ...]:
    """Required keys come first."""
    found = []
    for name, info in keys_of(model).items():
        shape = shapes(model)[name]
        limits = " and ".join(f"{_BOUNDS[side]} {limit:.10g}" for side, limit in bounds(model, name).items())
        default = None if info.is_required() else info.get_default(call_default_factory=True)
        written = None if default in (None, "", [], {}, ()) else spell(default, shape)
        kind = f"{_type(shape)} {limits}".strip()
        if inner := nested(info.annotation):
            kind += f" of {{{', '.join(key.name for key in keys(inner) if key.name != 'note')}}}"
        found.append(Key(name, kind, info.is_required(), written, shape.get("unit", ""), info.description or ""))
    return tuple(sorted(found, key=lambda key: (not key.required, key.name == "note")))


def spell(value: Any, shape: Mapping[str, Any] | None = None) -> str:
    """A value as a file would give it. A long number, such as a drawn one, is cut to six digits."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(spell(item) for item in value)}]"
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return "unset" if value is None else str(value)
    if value != value:
        return "unset"
    if shape and is_mode(shape):
        return next(name for name, number in MODES.items() if number == value)
    short = value if float(f"{value:.10g}") == value else float(f"{value:.6g}")
    return format_duration(short) if shape and is_duration(shape) else f"{short:.10g}"


def _type(shape: Mapping[str, Any]) -> str:
    if is_duration(shape):
        return "duration"
    if "enum" in shape or "const" in shape:
        return " | ".join(option for option in shape.get("enum", [shape.get("const")]) if isinstance(option, str))
    if "prefixItems" in shape:
        return "[low, high]" if shape["prefixItems"][0].get("type") == "number" else "[from, to]"
    if "$ref" in shape or "allOf" in shape:
        return "mapping"
    kind = shape.get("type")
    if kind == "array":
        return "list"
    return _NOUNS.get(kind, kind) if isinstance(kind, str) else ""
