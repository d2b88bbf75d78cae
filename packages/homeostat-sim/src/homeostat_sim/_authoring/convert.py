"""A scenario as YAML or JSON that other tools read the way we do."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import yaml
from pydantic import BaseModel

from homeostat_sim._plant.load import Scenario, load
from homeostat_sim._problems import Invalid
from homeostat_sim._reference.schema import DISTRIBUTION, DURATION, Schema, scenario_schema
from homeostat_sim._scenario.draws import LAWS
from homeostat_sim._scenario.scalars import parse_flag, parse_integer, parse_mode, parse_number

# No version of YAML reads a word, or a duration such as 1h30min, as anything but text. These words are the exceptions.
_PLAIN = re.compile(r"[^\W\d_][\w.@/ -]*|([0-9.]+ ?(ms|s|min|m|h|d|w))+")
_RESERVED = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def convert(
    scenario: Scenario, to: Literal["json", "yaml"], *, checks: Mapping[str, type[BaseModel]] | None = None
) -> str:
    """The same plant and `expect`, with anchors expanded and comments dropped. Raises ScenarioError.

    Numbers are written as numbers and text that looks like something else is quoted. `checks` is as for `Reference`.
    """
    if to not in {"json", "yaml"}:
        raise ValueError(f"`to` must be json or yaml, not {to!r}")
    plant = load(scenario)
    schema = scenario_schema(checks or {})
    # A draw is recorded under its address as written.
    data = _Typist(plant.signals, respell=not plant.draws).typed(plant.document.data, [schema])
    if to == "json":
        text = json.dumps(data, indent=2, ensure_ascii=False, default=str) + "\n"
    else:
        text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    # Only quoted text holds these, and the reader would turn them into spaces.
    return re.sub(r"[^\n -~]", lambda c: c[0] if c[0].isprintable() or c[0] > "\uffff" else f"\\u{ord(c[0]):04x}", text)


@dataclass(frozen=True)
class _Typist:
    """Walks the data and its schema together, since only the schema knows whether `050` is a number or a name."""

    signals: Collection[str]
    respell: bool

    def typed(self, value: Any, shapes: list[Any]) -> Any:
        options = [option for shape in shapes for option in _options(shape, value)]
        if isinstance(value, list):
            # One item may stand for a list, and a choice lists values of its parent's shape.
            return [self.typed(item, [option["items"] for option in options if "items" in option]) for item in value]
        if not isinstance(value, dict):
            return self.scalar(value, options) if isinstance(value, str) else value
        if DISTRIBUTION in options and len(value) == 1 and (law := next(iter(value))).lower() in LAWS:
            inner = {"items": {"anyOf": shapes} if law.lower() == "choice" else DURATION}
            return {law: self.typed(value[law], [inner | {"additionalProperties": DURATION}])}
        known: dict[str, list[tuple[str, Any]]] = {}
        for option in options:
            for name, shape in option.get("properties", {}).items():
                known.setdefault(name.lower(), []).append((name, shape))
        rest = [option["additionalProperties"] for option in options if "additionalProperties" in option]
        result = {}
        for name, item in value.items():
            matches = known.get(name.lower(), [])
            key = matches[0][0] if matches and self.respell else name
            result[key] = self.typed(item, [shape for _, shape in matches] or rest)
        return result

    def scalar(self, text: str, options: list[Schema]) -> Any:
        choices = [choice for option in options for choice in option.get("enum", ())]
        for choice in choices:
            if str(choice).lower() == text.strip().lower():
                return choice
        with suppress(Invalid):
            if "MAN" in choices:
                return choices[int(parse_mode(text))]
        kinds = ["number" if option == DURATION else option.get("type") for option in options]
        meant = [kind[0] if isinstance(kind, list) else kind for kind in kinds]
        with suppress(Invalid):
            if "boolean" in meant:
                return parse_flag(text)
            if text in {"true", "false"} and "string" not in meant:
                return text == "true"
            if "integer" in meant:
                return parse_integer(text)
            number = parse_number(text)
            whole = int(number) if number.is_integer() and abs(number) < 1e15 and "." not in text else number
            if ("number" in meant and text not in self.signals) or ("string" not in meant and str(whole) == text):
                return whole
        return text


def _options(shape: Any, value: Any) -> Iterator[Schema]:
    """A schema's alternatives, with the cases that apply to `value`."""
    if not isinstance(shape, dict):
        return
    yield DURATION if shape.get("$ref") == DURATION["$ref"] else shape
    for option in shape.get("anyOf", ()):
        yield from _options(option, value)
    given = {name.lower(): item for name, item in value.items()} if isinstance(value, dict) else {}
    for case in shape.get("allOf", ()):
        ((tag, wanted),) = case["if"]["properties"].items()
        if str(given.get(tag)).strip().lower() == wanted["const"]:
            yield case["then"]


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        plain = _PLAIN.fullmatch(text) and text.lower() not in _RESERVED and text == text.strip()
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)
