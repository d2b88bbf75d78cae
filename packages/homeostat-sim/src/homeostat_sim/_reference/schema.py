"""The JSON Schema of a scenario in its usual spelling, for editors. The loader accepts more, and checks more."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from pydantic import BaseModel

from homeostat_sim._blocks import OPERATORS, SOURCES
from homeostat_sim._library import TEMPLATES
from homeostat_sim._library.ageing import AGEING
from homeostat_sim._library.faults import FAULTS
from homeostat_sim._library.maintenance import TASKS
from homeostat_sim._library.sensors import SENSORS
from homeostat_sim._reference.catalogue import doc_of
from homeostat_sim._reference.keys import bounds, is_duration, keys, nested, shapes, without_null
from homeostat_sim._scenario import sections as s
from homeostat_sim._scenario.entry import keys_of
from homeostat_sim._scenario.models import JumpEntry, ModelEntry, SolveEntry, StateEntry
from homeostat_sim._scenario.scalars import listed

Schema = dict[str, Any]

DISTRIBUTION: Schema = {"$ref": "#/definitions/distribution"}
DURATION: Schema = {"$ref": "#/definitions/duration"}
# Where both fit, the first type is what is meant.
TEXT: Schema = {"type": ["string", "number"]}
NUMBER_OR_TEXT: Schema = {"type": ["number", "string"]}
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}


def _either(*options: Schema) -> Schema:
    return {"anyOf": [each for option in options for each in (option["anyOf"] if [*option] == ["anyOf"] else [option])]}


def _drawn(shape: Schema) -> Schema:
    return _either(shape, DISTRIBUTION)


def _list(item: Schema) -> Schema:
    return {"type": ["array", "null"], "items": item}


def _mapping(value: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": value}


def _closed(properties: Schema, required: Iterable[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _one_of(names: Iterable[str]) -> Schema:
    return _drawn({"enum": list(names)})


_TIME = _drawn(DURATION)
_VALUE = _drawn({"type": ["number", "string", "boolean"]})
_WEIGHTS = _either(_mapping(_drawn({"type": "number"})), _list(TEXT), TEXT)


def _shape(raw: Schema, limits: Schema | None = None) -> Schema:
    """Pydantic's schema of a value, widened to what the loader reads."""
    raw = without_null(raw)
    kind = raw.get("type")
    if is_duration(raw):
        return _TIME
    if "anyOf" in raw:
        return _either(*map(_shape, raw["anyOf"]))
    if "enum" in raw or "const" in raw:
        return _one_of(raw.get("enum", [raw.get("const")]))
    if kind in ("number", "integer", "boolean"):
        return _drawn({"type": kind} | (limits or {}))
    if kind == "array":
        size = {name: raw[name] for name in ("minItems", "maxItems") if name in raw}
        return _drawn(_list(_shape(raw.get("items") or raw.get("prefixItems", [{}])[0])) | size)
    if kind == "object" and isinstance(values := raw.get("additionalProperties"), dict):
        return _mapping(_shape(values))
    return _drawn(TEXT) if kind == "string" else {"type": kind} if kind else {}


def _takes_one_item(annotation: Any) -> bool:
    return getattr(annotation, "func", None) is listed or any(map(_takes_one_item, get_args(annotation)))


def _entry(*models: type[BaseModel], **special: Schema) -> Schema:
    """The keys of all `models` together. `special` gives the shapes that the loader reads by hand."""
    properties: Schema = {}
    required: dict[str, bool] = {}
    for model in models:
        for key in keys(model):
            info, raw = keys_of(model)[key.name], shapes(model)[key.name]
            shape = _shape(raw, {_BOUNDS[side]: limit for side, limit in bounds(model, key.name).items()})
            item = _shape(raw.get("items", {}))
            if inner := nested(info.annotation):
                item = _entry(inner)
                shape = {"array": _list(item), "object": _mapping(item)}.get(raw.get("type", ""), item)
            if any(map(_takes_one_item, [info.annotation, *info.metadata])):
                shape = _either(shape, item)
            shape = special.get(key.name, shape)
            if info.default is None and shape:
                shape = _either(shape, {"type": "null"})
            notes = [key.doc, key.unit and f"Unit: {key.unit}.", key.default and f"Default: {key.default}."]
            properties[key.name] = {"description": " ".join(filter(None, notes)), **shape}
            required[key.name] = key.required
    return {"description": doc_of(models[-1]), **_closed(properties, (name for name in required if required[name]))}


def _by_kind(tag: str, kinds: Mapping[str, type[BaseModel]], base: type[BaseModel] | None, **special: Schema) -> Schema:
    """An entry whose further keys depend on the value of its `tag`."""
    common = _entry(base or s.Noted, **special)
    cases = []
    for name, model in kinds.items():
        own = _entry(model, **special)
        own["properties"] = dict.fromkeys([*common["properties"], tag], True) | own["properties"] | {tag: True}
        own["required"] = [key for key in own["required"] if key != tag]
        cases.append({"if": {"properties": {tag: {"const": name}}, "required": [tag]}, "then": own})
    properties = common["properties"] | {tag: special.get(tag, _one_of(kinds))}
    required = sorted({*common["required"], tag})
    return {"type": "object", "properties": properties, "required": required, "allOf": cases}


def _definitions() -> Schema:
    def pair(*names: str) -> Schema:
        return _closed(dict.fromkeys(names, DURATION), names)

    interval = {"type": "array", "items": DURATION, "minItems": 2, "maxItems": 2}
    laws = {"normal": pair("mean", "sd"), "lognormal": pair("median", "sigma"), "uniform": interval}
    laws |= {"loguniform": interval, "choice": _either({"type": "array"}, _mapping({"type": "number"}))}
    return {
        "duration": {
            "description": "Seconds, or a number and a unit: 250ms, 90s, 10min, 1h30min, 3d, 1w.",
            **NUMBER_OR_TEXT,
            "pattern": r"^\s*[-+−]?([0-9.][0-9._eE+ a-zA-Z,-]*|[Pp][0-9.A-Za-z]+)$",
        },
        "distribution": {"description": "A value drawn for each plant.", **_closed(laws, ())}
        | {"minProperties": 1, "maxProperties": 1},
    }


def scenario_schema(checks: Mapping[str, type[BaseModel]]) -> Schema:
    sensor, change = _one_of(SENSORS), _entry(s.ChangeEntry, value=_VALUE)
    unit = _by_kind("template", TEMPLATES, s.UnitEntry, template=_either(_one_of(TEMPLATES), TEXT))
    unit["additionalProperties"] = _either(
        _drawn({"type": "number"}), {}
    )  # the parameters of one's own model are numbers
    source = _drawn(_by_kind("kind", SOURCES, None))
    campaigns = _entry(s.CampaignsEntry, campaign=_either(_TIME, _mapping(_TIME)), over=_TIME, next=_mapping(_WEIGHTS))
    task = _entry(s.MaintenanceEntry, task=_one_of(TASKS), every=_TIME, jitter=_TIME, duration=_TIME)
    plan = _entry(s.PlanEntry, production=_either(_list(_entry(s.TransitionEntry)), campaigns), maintenance=_list(task))
    first = _drawn(NUMBER_OR_TEXT)
    firsts, numbers = (
        _either(one, _list(_either(one, _list(_either(one, {"type": "array"})))))
        for one in (first, _drawn({"type": "number"}))
    )
    model = _entry(
        ModelEntry,
        parameters=_mapping(numbers),
        ports=_mapping(numbers),
        states=_mapping(_either(_entry(StateEntry, initial=firsts), firsts)),
        signals=_mapping(first),
        rates=_mapping(first),
        solves=_mapping(_entry(SolveEntry, between=_list(first) | {"minItems": 2, "maxItems": 2})),
        jumps=_mapping(_entry(JumpEntry, set=_mapping(first))),
    )
    timed = _either(
        _entry(s.TimedChangeEntry, value=_VALUE), _entry(s.FaultEntry, fault=_either(_one_of(FAULTS), TEXT))
    )
    head = _entry(
        s.Head,
        init=_either(_one_of(["steady", "nearest", "none"]), _entry(s.InitEntry)),
        units=_list(_drawn(unit)),
        exogenous=_list(_entry(s.ExogenousEntry, source=source, measured=_entry(s.Measured, sensor=sensor))),
        interventions=_list(_drawn(timed)),
        regimes=_mapping(_mapping(_VALUE)),
        plan=plan | {"type": ["object", "null"]},
        degradation=_list(_drawn(_by_kind("kind", AGEING, s.DegradationEntry))),
        models=_mapping(model),
        custom=_list(_by_kind("op", OPERATORS, s.CustomEntry, inputs=_mapping(first))),
        instruments=_list(_entry(s.InstrumentEntry, sensor=sensor)),
        alarms=_list(_entry(s.AlarmEntry, then=_either(_list(change), change))),
        faults=_list(_entry(s.RandomFaultsEntry, kinds=_WEIGHTS, magnitude=_mapping(_drawn({"type": "number"})))),
        expect=_list(_by_kind("kind", checks, None)) if checks else {},
    )
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Homeostat scenario",
        **head,
        "patternProperties": {"^x-": {"description": "A place for YAML anchors."}},
        "definitions": _definitions(),
    }
