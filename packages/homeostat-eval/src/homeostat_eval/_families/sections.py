"""Takes an untrusted answer apart, and puts scenarios together."""

from collections.abc import Mapping
from typing import Any

from homeostat_sim import Problem, ScenarioError
from homeostat_sim.reading import Document


def lowered(entry: object) -> dict[str, Any]:
    """An entry with its keys in small letters, as the scenario reader takes them. Anything else has no keys."""
    return {str(name).lower(): value for name, value in entry.items()} if isinstance(entry, dict) else {}


def entries(answer: Document, section: str) -> list[Any]:
    found = answer.section(section)
    if not isinstance(found, list | None):
        raise refusal(answer, section, f"`{section}` is not a list", "Start each entry with `- `.")
    return found or []


def name_of(entry: object) -> str:
    """The unit or signal that an entry defines."""
    keys = lowered(entry)
    return str(next((keys[name] for name in ("id", "tag", "target") if name in keys), "")).strip()


def refusal(answer: Document, section: str, reason: str, fix: str) -> ScenarioError:
    return ScenarioError([Problem("bad_answer", section, answer.line(section) if section else None, reason, fix)])


def merged(*parts: Mapping[str, Any]) -> dict[str, Any]:
    """One scenario from several: lists and `models` are joined, and for any other key the last part holds."""
    whole: dict[str, Any] = {}
    for part in parts:
        for name, value in part.items():
            if isinstance(value, list):
                whole[name] = [*whole.get(name, []), *value]
            else:
                whole[name] = whole.get(name, {}) | value if name == "models" else value
    return {name: value for name, value in whole.items() if value not in ([], {})}
