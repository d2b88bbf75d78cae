"""Describe, validate, explain and diagnose, for the commands and for assistants alike.

None of them prints, or raises on bad input. With `confine`, a scenario reads no file outside its own folder.
"""

import os
from dataclasses import asdict, dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

from homeostat_cli.workflows.wording import count, headline, outline, problem_data, problem_lines
from homeostat_sim import Problem, ScenarioError, load
from homeostat_sim.reading import Document, Invalid

if TYPE_CHECKING:
    from homeostat_sim.reference import Reference

Source: TypeAlias = "str | os.PathLike[str] | Document"

_MOST_SENTENCES = 60


@dataclass(frozen=True)
class Result:
    """`text` is for reading and `data` is the same as JSON, with at least `ok` and `errors`."""

    text: str
    data: dict[str, Any]

    @property
    def ok(self) -> bool:
        return bool(self.data["ok"])


@cache
def reference() -> "Reference":
    from homeostat_sim.reference import Reference

    return Reference()


def describe(name: str | None = None) -> Result:
    """A template, fault, check or other name; a category of them; or, without a name, the list of all."""
    name = (name or "").strip() or None
    try:
        found, text = reference().find(name), reference().describe(name)
    except Invalid as bad:
        return not_found(bad)
    if name is None:
        text = f"Describe any of these names, or a whole group:\n\n{text}"
    return Result(text, {"ok": True, "errors": [], "definitions": [*map(asdict, found)]})


def validate(source: Source, confine: bool = False) -> Result:
    """Every problem at once, without running anything."""
    try:
        plant = load(source, confine=confine)
    except ScenarioError as error:
        return invalid(source, error)
    file = _file(source)
    verdict = f"valid, with {count(len(plant.warnings), 'warning')}" if plant.warnings else "valid"
    lines = [*problem_lines(_label(source), (), plant.warnings), f"{_label(source)}: {verdict}; {headline(plant)}"]
    return Result("\n".join(lines), problem_data(file, (), plant.warnings) | {"summary": outline(plant)})


def explain(source: Source, confine: bool = False) -> Result:
    """The plant in plain words, without running it."""
    from homeostat_sim import authoring

    try:
        plant = load(source, confine=confine)
    except ScenarioError as error:
        return invalid(source, error)
    sections = authoring.explain(plant)
    parts = []
    for heading, sentences in sections.items():
        lines, hidden = sentences[:_MOST_SENTENCES], len(sentences) - _MOST_SENTENCES
        lines += [f"... and {hidden:,} more; --json has them all."] * (hidden > 0)
        parts += ["\n  ".join([heading.capitalize(), *lines])] * bool(lines)
    parts += ["\n".join(problem_lines(_label(source), (), plant.warnings))] * bool(plant.warnings)
    data = problem_data(_file(source), (), plant.warnings) | {"summary": outline(plant), "sections": sections}
    return Result("\n\n".join(parts), data)


def invalid(source: Source, error: ScenarioError) -> Result:
    counts = [count(len(error.errors), "error"), *[count(len(error.warnings), "warning")] * bool(error.warnings)]
    lines = problem_lines(_label(source), error.errors, error.warnings)
    lines.append(f"{_label(source)}: invalid, with {' and '.join(counts)}")
    return Result("\n".join(lines), problem_data(_file(source), error.errors, error.warnings) | {"summary": None})


def not_found(bad: Invalid) -> Result:
    problem = Problem(bad.code, "", None, bad.reason, bad.fix)
    return Result(f"error: {bad.reason}\n  fix: {bad.fix}", {"ok": False, "errors": [asdict(problem)]})


def _file(source: Source) -> str | None:
    return None if isinstance(source, Document) else os.fspath(source)


def _label(source: Source) -> str:
    return _file(source) or "scenario"
