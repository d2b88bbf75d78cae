"""Describe, validate, explain and diagnose, for the commands and for assistants alike.

None of them prints, or raises on bad input. With `confine`, a scenario reads no file outside its own folder.
"""

import os
import time
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import homeostat_eval
from homeostat_cli.render.problems import headline, outline, problem_data, problem_lines
from homeostat_cli.text import counted
from homeostat_sim import Options, Plant, Problem, RunError, ScenarioError, load
from homeostat_sim.reading import Document, Invalid

if TYPE_CHECKING:
    from homeostat_sim.reference import Reference

Source: TypeAlias = "str | os.PathLike[str] | Document"

_MOST_SENTENCES = 60
_SECONDS_TO_START = 10.0  # of CPU time
_CONFINED = Options(max_steps=50_000_000, max_memory=1_000_000_000)


@dataclass(frozen=True)
class Rendered:
    """`text` is for reading and `data` is the same as JSON, with at least `ok` and `errors`."""

    text: str
    data: dict[str, Any]

    @property
    def ok(self) -> bool:
        return bool(self.data["ok"])


@cache
def reference() -> "Reference":
    from homeostat_sim.reference import Reference

    return Reference(homeostat_eval.CHECKS)


def describe(name: str | None = None) -> Rendered:
    """A template, fault, check or other name; a category of them; or, without a name, the list of all."""
    name = (name or "").strip() or None
    try:
        found, text = reference().find(name), reference().describe(name)
    except Invalid as bad:
        return not_found(bad)
    if name is None:
        text = f"Describe any of these names, or a whole group:\n\n{text}"
    return Rendered(text, {"ok": True, "errors": [], "definitions": [*map(asdict, found)]})


def validate(source: Source, confine: bool = False) -> Rendered:
    """Every problem at once. The plant is brought to its start, but not run."""
    found = homeostat_eval.validate(source, confine=confine)
    if found.errors or found.plant is None:
        return invalid(source, ScenarioError(found.errors, found.warnings))
    try:
        warnings = (*found.warnings, *(_too_long(found.plant) or _start_warnings(found.plant, confine)))
    except RunError as error:
        return invalid(source, ScenarioError([error.problem], found.warnings))
    verdict = f"valid, with {counted(len(warnings), 'warning')}" if warnings else "valid"
    size = headline(found.plant) + (f", {counted(len(found.checks), 'check')}" if found.checks else "")
    lines = [*problem_lines(label(source), (), warnings), f"{label(source)}: {verdict}; {size}"]
    summary = outline(found.plant) | {"checks": len(found.checks)}
    return Rendered("\n".join(lines), problem_data(_file(source), (), warnings) | {"summary": summary})


def _start_warnings(plant: Plant, confine: bool) -> list[Problem]:
    """Raises RunError if it cannot start. A limit is only a warning, since a run may be given a higher one."""
    from homeostat_sim.authoring import check_start

    deadline = time.process_time() + _SECONDS_TO_START

    def watch(done: int, total: int) -> None:
        if time.process_time() > deadline:
            reason = f"the plant takes over {_SECONDS_TO_START:g} s to settle, so its start was not checked"
            raise RunError(Problem("limit", "init", plant.document.line("init"), reason, "Run it to find out."))

    try:
        return check_start(plant, replace(_CONFINED if confine else Options(), progress=watch))
    except RunError as error:
        if error.problem.code != "limit":
            raise
        return [error.problem]


def _too_long(plant: Plant) -> list[Problem]:
    steps, most = round((plant.duration + plant.burn_in) / plant.dt) * plant.lanes, Options().max_steps
    reason = f"a run needs {steps:,} steps, past the default limit of {most:,}"
    fix = "Shorten `duration`, use a larger `dt` or fewer lanes, or run it with --max-steps."
    return [Problem("limit", "duration", plant.document.line("duration"), reason, fix)] if steps > most else []


def explain(source: Source, confine: bool = False) -> Rendered:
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
        if hidden > 0:
            lines.append(f"... and {hidden:,} more; --json has them all.")
        if lines:
            parts.append("\n  ".join([heading.capitalize(), *lines]))
    if plant.warnings:
        parts.append("\n".join(problem_lines(label(source), (), plant.warnings)))
    data = problem_data(_file(source), (), plant.warnings) | {"summary": outline(plant), "sections": sections}
    return Rendered("\n\n".join(parts), data)


def diagnose(source: Source, confine: bool = False, options: Options | None = None) -> Rendered:
    """The scenario's own checks with their evidence, and what looks wrong. `confine` also lowers the run's limits."""
    found = homeostat_eval.diagnose(source, confine=confine, options=options or (_CONFINED if confine else None))
    passed, name = sum(check.holds for check in found.checks), label(source)
    data = problem_data(_file(source), found.errors, found.warnings) | {
        "ok": found.ok,
        "summary": found.plant and outline(found.plant),
        "passed": passed,
        "total": len(found.checks),
        "checks": [*map(asdict, found.checks)],
        "symptoms": [*map(asdict, found.symptoms)],
        "skipped": list(found.skipped),
    }
    lines = problem_lines(name, found.errors, found.warnings)
    if found.errors or found.plant is None:
        return Rendered("\n".join([*lines, f"{name}: not run"]), data)
    verdict = f"{'ok' if found.ok else 'FAILED'}, {passed} of {len(found.checks)} checks hold"
    lines.append(f"{name}: {verdict if found.checks else 'it runs, and has no checks under `expect`'}")
    for check in found.checks:
        lines.append(f"  {check.status:<5} {check.id}: {check.evidence}")
        if check.note and not check.holds:
            lines.append(f"        note: {check.note}")
    if found.symptoms or found.plant.loops:
        lines += ["", "Worth a look:" if found.symptoms else "Nothing else stands out in its loops."]
    for each in found.symptoms:
        lane = f" (lane {each.lane})" if found.plant.lanes > 1 else ""
        lines += [f"  {each.reason}{lane} [{each.code}]", f"    {each.hint}"]
    return Rendered("\n".join([*lines, *found.skipped]), data)


def invalid(source: Source, error: ScenarioError) -> Rendered:
    counts = [counted(len(error.errors), "error")]
    if error.warnings:
        counts.append(counted(len(error.warnings), "warning"))
    lines = problem_lines(label(source), error.errors, error.warnings)
    lines.append(f"{label(source)}: invalid, with {' and '.join(counts)}")
    return Rendered("\n".join(lines), problem_data(_file(source), error.errors, error.warnings) | {"summary": None})


def not_found(bad: Invalid) -> Rendered:
    problem = Problem(bad.code, "", None, bad.reason, bad.fix)
    return Rendered(f"error: {bad.reason}\n  fix: {bad.fix}", {"ok": False, "errors": [asdict(problem)]})


def _file(source: Source) -> str | None:
    return None if isinstance(source, Document) else os.fspath(source)


def label(source: Source) -> str:
    return _file(source) or "scenario"
