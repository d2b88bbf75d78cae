"""The one door to the reference."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from typing import Any

from pydantic import BaseModel

from homeostat_sim._library.loop import LoopTemplate
from homeostat_sim._problems import Invalid, closest, quote, suggest
from homeostat_sim._program.expressions import FUNCTIONS
from homeostat_sim._reference import layout
from homeostat_sim._reference.catalogue import CATEGORIES, Definition, catalogue
from homeostat_sim._reference.keys import keys
from homeostat_sim._reference.limits import limit_table
from homeostat_sim._reference.schema import scenario_schema

_ALIASES = {"ageing": "degradation", "maintenance": "task", "expect": "check", "op": "operator"}


@dataclass(frozen=True)
class Page:
    """An example scenario or a topic of the guide."""

    name: str
    summary: str
    text: str


class Reference:
    """`checks` are the models of the kinds of `expect` entry, which the simulator itself does not know.

    A name that is not found raises `Invalid`, with the nearest one in its fix.
    """

    def __init__(self, checks: Mapping[str, type[BaseModel]] | None = None) -> None:
        self._checks = checks or {}

    @cached_property
    def definitions(self) -> tuple[Definition, ...]:
        return tuple(catalogue(self._checks))

    def find(self, name: str | None = None) -> list[Definition]:
        """All that goes by a name, such as the fault and the degradation `fouling`; or a category; or everything."""
        if name is None:
            return list(self.definitions)
        named, members = self._matches(name)
        return [*named, *members]

    def describe(self, name: str | None = None) -> str:
        """The same as `find`, in words."""
        if name is None:
            groups = [(each, [d.name for d in self._category(each)]) for each in CATEGORIES]
            return "\n".join(layout.columns([[f"{each}s", ", ".join(names)] for each, names in groups if names]))
        named, members = self._matches(name)
        parts = [layout.as_text(definition) for definition in named]
        if members:
            rows = layout.columns([[each.name, each.summary] for each in members])
            parts.append("\n".join([f"Kinds of {members[0].category}", *rows]))
        return "\n\n".join(parts)

    def schema(self) -> dict[str, Any]:
        """A JSON Schema (draft 7) of scenarios."""
        return scenario_schema(self._checks)

    def examples(self) -> list[Page]:
        return sorted((Page(name, _first_line(text), text) for name, text in _texts("examples", ".yaml")), key=_name)

    def example(self, name: str) -> Page:
        return _pick(name.removesuffix(".yaml"), self.examples(), "example")

    def topics(self) -> list[Page]:
        """The guide, in reading order, as Markdown."""
        return [
            Page(name.partition("-")[2], _first_line(text), re.sub(r"\{\{(\w+) ?([\w.]*)\}\}", self._fill, text))
            for name, text in sorted(_texts("_reference/guide", ".md"))
        ]

    def topic(self, name: str) -> Page:
        return _pick(name, self.topics(), "topic")

    def markdown(self, category: str) -> str:
        """The manual's part on one category. Keys that all loops share come once, ahead of the templates."""
        members = self._category(category)
        if not any(each.keys for each in members):
            return layout.overview(members)
        shared = keys(LoopTemplate) if category == "template" else ()
        parts = ["### Keys of every loop", layout.key_table(shared)] if shared else []
        own = (replace(each, keys=tuple(key for key in each.keys if key not in shared)) for each in members)
        return "\n\n".join([*parts, *map(layout.as_markdown, own)])

    def _category(self, category: str) -> list[Definition]:
        return [each for each in self.definitions if each.category == category]

    def _matches(self, name: str) -> tuple[list[Definition], list[Definition]]:
        word = _fold(name)
        named = [each for each in self.definitions if f"{each.name}.".startswith(f"{word}.")]
        members = self._category(_ALIASES.get(word, word.removesuffix("s")))
        if not named and not members:  # a key or a port leads to whatever has it
            for each in self.definitions:
                own, ports = (tuple(k for k in group if k.name.lower() == word) for group in (each.keys, each.ports))
                if own or ports:
                    named.append(replace(each, keys=own, ports=ports, signals=(), facts={}))
        if not named and not members:
            groups = [f"{each}s" for each in CATEGORIES]
            names = dict.fromkeys([*groups, *(each.name for each in self.definitions)])
            raise Invalid(
                "unknown_name",
                f"nothing is called {quote(name)}",
                suggest(word, names if closest(word, names) else groups),
            )
        return named, members

    def _fill(self, placeholder: re.Match[str]) -> str:
        what, name = placeholder.groups()
        if what == "example":
            return f"```yaml\n{self.example(name).text}```"
        if what == "keys":
            return layout.key_table(next(each for each in self._category("section") if each.name == name).keys)
        if what == "table":
            members = self._category(name)
            return layout.overview(members, with_facts=name != "template") if members else ""
        return {"functions": " ".join(FUNCTIONS), "limits": limit_table()}[what]


def _texts(folder: str, suffix: str) -> Iterable[tuple[str, str]]:
    for file in files("homeostat_sim").joinpath(folder).iterdir():
        if file.name.endswith(suffix):
            yield file.name.removesuffix(suffix), file.read_text(encoding="utf-8")


def _first_line(text: str) -> str:
    return text.partition("\n")[0].lstrip("# ")


def _name(page: Page) -> str:
    return page.name


def _fold(name: str) -> str:
    return re.sub(r"[-\s]+", "_", name.strip().lower())


def _pick(name: str, pages: list[Page], what: str) -> Page:
    for page in pages:
        if page.name.removesuffix("s") == _fold(name).removesuffix("s"):
            return page
    raise Invalid("unknown_name", f"there is no {what} {quote(name)}", suggest(name, map(_name, pages)))
