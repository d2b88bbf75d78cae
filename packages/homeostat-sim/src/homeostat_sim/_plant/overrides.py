"""Writes values into a scenario by address, so that all that is derived from them follows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from homeostat_sim._blocks import OPERATORS, SOURCES
from homeostat_sim._blocks.block import Block
from homeostat_sim._library import TEMPLATES
from homeostat_sim._problems import Invalid, Place, Problem, ScenarioError, quote, suggest, wrong_argument
from homeostat_sim._scenario.document import Document, spelling_in, value_at
from homeostat_sim._scenario.entry import keys_of
from homeostat_sim._scenario.tree import location

_TOP_LEVEL = {"seed", "duration", "dt", "tolerance", "lanes", "init", "output.every", "output.start", "output.signals"}
# Events address a loop's inner blocks. These are the keys of the unit that set them, whichever its template has.
_UNIT_KEYS = {
    **{f"pid.{key.lower()}": (key,) for key in ("Kc", "Ti", "Td")},
    **{f"valve.{key}": (key,) for key in ("fs", "fd")},
    "plant.k": ("K", "Kv"),
    "plant.tau": ("tau", "tau_v"),
    "plant.theta": ("theta",),
    "disturbance.k": ("Kd",),
    "disturbance.tau": ("tau_d", "tau_in"),
}
_ENTRY_KEYS = {
    "alarms": ("above", "below", "deadband", "delay"),
    "interventions": ("at", "value", "magnitude", "over", "until"),
}
_START = "overridden"  # the regime that is added for values that have no key


class Overridden:
    """`document` has the values. One with no key of its own, such as a port's, goes in the plan's first regime."""

    def __init__(self, document: Document, overrides: Mapping[str, Any]) -> None:
        if not isinstance(overrides, Mapping):
            raise wrong_argument("overrides", "a mapping from address to value", overrides)
        given = Document.read(overrides)
        self._data = document.data
        self._written: dict[Place, str] = {}
        errors = []
        # A gain is placed last, since where it goes depends on `tuning`.
        for address, value in sorted(given.data.items(), key=lambda item: not item[0].lower().endswith(".tuning")):
            try:
                self._set(address.strip(), value)
            except Invalid as bad:
                errors.append(Problem(bad.code, f"overrides[{quote(address)[1:-1]}]", None, bad.reason, bad.fix))
        if errors:
            raise ScenarioError(errors)
        self.document = replace(document, data=self._data, _frames={**document._frames, **given._frames})

    def relocated(self, problem: Problem) -> Problem:
        """A problem with an overriding value is not at the file's line."""
        for place, address in self._written.items():
            if re.match(re.escape(location(place)) + r"($|[.\[])", problem.location, re.IGNORECASE):
                return replace(problem, location=f"overrides[{quote(address)[1:-1]}]", line=None)
        return problem

    def written_value(self, address: str) -> Any:
        """What the file says for an address, if anything."""
        place = self._place(address)
        return value_at(self._data, place) if place else None

    def _set(self, address: str, value: Any) -> None:
        place = self._place(address)
        start = self._start_regime()
        regime = value_at(self._data, ("regimes", start)) if start else None
        # The first regime would undo the value, under this name or another for the same thing.
        same = [name for name in regime or () if isinstance(regime, dict) and self._same(name, address, place)]
        if place:
            self._write(place, address, value)
        elif not same:
            same = [self._as_event_target(address)]
            if start is None:
                self._data = _with(self._data, ("plan", "start"), start := _START)
        for name in same:
            self._write(("regimes", start or _START, name), address, value)

    def _write(self, place: Place, address: str, value: Any) -> None:
        if (other := self._written.setdefault(place, address)) != address:
            raise Invalid("duplicate_key", f"{quote(other)} is the same thing", "Keep one.")
        self._data = _with(self._data, place, value)

    def _same(self, name: str, address: str, place: Place | None) -> bool:
        try:
            return name == self._as_event_target(address) or (place is not None and self._place(name) == place)
        except Invalid:  # a mistake in the regime, which the build reports
            return False

    def _as_event_target(self, address: str) -> str:
        owner, _, key = address.rpartition(".")
        unit = next((entry for _, name, entry in self._entries("units") if name == owner), None)
        is_gain = key.lower() in {"kc", "ti"} and unit and str(value_at(unit, ("template",))).lower() in TEMPLATES
        return f"{owner}.pid.{key}" if is_gain else address

    def _start_regime(self) -> str | None:
        cycle, origins = (value_at(self._data, ("plan", "production", key)) for key in ("cycle", "next"))
        first = next(iter(cycle or origins), None) if isinstance(cycle or origins, list | dict) else None
        start = value_at(self._data, ("plan", "start")) or first
        return None if start is None else str(start)

    def _entries(self, section: str) -> Iterator[tuple[Place, str, dict[str, Any]]]:
        entries = value_at(self._data, (section,))
        for i, entry in enumerate(entries if isinstance(entries, list) else ()):
            name = value_at(
                entry, ("target" if section == "exogenous" else "tag" if section == "instruments" else "id",)
            )
            if name is not None:
                yield (section, i), str(name).strip(), entry

    def _place(self, address: str) -> Place | None:
        """Where the file would say it."""
        if address.lower() in _TOP_LEVEL:
            return tuple(address.lower().split("."))
        sections = ("units", "custom", "exogenous", "instruments", *_ENTRY_KEYS)
        owners = [found for section in sections for found in self._entries(section)]
        models = value_at(self._data, ("models",))
        owners += [(("models", name), name, {}) for name in models] if isinstance(models, dict) else []
        owners = [found for found in owners if f"{address}.".startswith(f"{found[1]}.")]
        refusal = None
        for place, name, entry in sorted(owners, key=lambda found: -len(found[1])):
            key = address[len(name) + 1 :]
            try:
                if inner := self._key(place, entry, key):
                    return (*place, *inner)
                # A model's arrays have indices of their own, so their elements are set as events would set them.
                is_own_unit = (
                    place[0] == "units" and str(value_at(entry, ("template",))).strip().lower() not in TEMPLATES
                )
                if (element := re.fullmatch(r"(.+)\[([0-9]+)\]", key)) and not is_own_unit:
                    inner = self._key(place, entry, element[1])
                    if inner and isinstance(items := value_at(self._data, (*place, *inner)), list):
                        if int(element[2]) >= len(items):
                            fix = f"Count from 0 to {len(items) - 1}."
                            raise Invalid("out_of_range", f"{name}.{element[1]} has {len(items)} elements", fix)
                        return (*place, *inner, int(element[2]))
            except Invalid as bad:
                refusal = refusal or bad
        if refusal:
            raise refusal
        return None

    def _key(self, place: Place, entry: dict[str, Any], key: str) -> Place | None:
        """Where in an entry a key belongs. None leaves it to the addresses that events take."""
        section = place[0]
        if section == "units":
            return self._unit_key(entry, key)
        if section == "models":
            return _among(key, _names(value_at(self._data, (*place, "parameters"))), "parameters", exact=True)
        if section == "instruments":
            return None if key.lower() in {"", "installed"} else (key,)
        if section == "alarms" and key.lower() == "limit":
            return ("below" if value_at(entry, ("above",)) is None else "above",)
        if section in _ENTRY_KEYS:
            return _among(key, list(_ENTRY_KEYS[str(section)])) if key else None
        if section == "exogenous":
            block = SOURCES.get(str(value_at(entry, ("source", "kind"))).lower())
            keys = list(keys_of(block)) if block else []
            return _among(key or "value", keys, "source") if keys and (key or "value" in keys) else None
        block = OPERATORS.get(str(value_at(entry, ("op",))).lower(), Block)
        keys, inputs = [*keys_of(block), "period"], _names(value_at(entry, ("inputs",)))
        if not key or key in inputs or key.lower() in block.ports:
            return ("value",) if not key and "value" in keys else None
        return None if key.endswith("]") or re.fullmatch(r"[a-z]+[0-9]+", key) else _among(key, keys)

    def _unit_key(self, entry: dict[str, Any], key: str) -> Place | None:
        template = str(value_at(entry, ("template",))).strip()
        if template.lower() not in TEMPLATES:
            parameters = _names(value_at(self._data, ("models", template, "parameters")))
            return (key,) if key in parameters or key == "period" else None
        keys = {name.lower(): name for name in [*keys_of(TEMPLATES[template.lower()]), "period"]}
        found = next((keys[k.lower()] for k in _UNIT_KEYS.get(key.lower(), (key,)) if k.lower() in keys), None)
        if found in {"Kc", "Ti"} and str(value_at(entry, ("tuning",))).strip().lower() == "simc":
            return None  # the key would be ignored
        ports = {*TEMPLATES[template.lower()].ports, "rsp", "feedforward"}
        if found or "." in key or "[" in key or key.lower() in ports or not key:
            return (found,) if found else None
        return _among(key, [*keys.values(), *ports])


def _among(key: str, keys: list[str], *before: str, exact: bool = False) -> Place | None:
    for name in keys:
        if name == key or (not exact and name.lower() == key.lower()):
            return (*before, name)
    if key.endswith("]"):
        return None
    raise Invalid("unknown_target", f"there is no parameter {quote(key)} here", suggest(key, keys))


def _names(group: Any) -> list[str]:
    return list(group) if isinstance(group, dict) else []


def _with(data: Any, place: Place, value: Any, own_model: bool = False) -> Any:
    """A copy with one value changed. Nothing is changed in place, since YAML's aliases share their values."""
    if not place:
        return value
    part, rest = place[0], place[1:]
    if isinstance(part, int):
        own_model = str(value_at(data[part], ("template",)) or "controller").strip().lower() not in TEMPLATES
        return [_with(item, rest, value, own_model) if i == part else item for i, item in enumerate(data)]
    if not isinstance(data, dict | None):
        return data  # a mistake in the file, which the build reports
    data = data or {}
    # The names in a model, and so in a regime, may differ in letter case alone.
    key = part if own_model or "." in part else spelling_in(data, part)
    return data | {key: _with(data.get(key), rest, value)}
