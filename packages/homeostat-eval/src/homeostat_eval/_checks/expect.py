"""Reads `expect`, and validates a scenario together with it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from homeostat_eval._checks import CHECKS
from homeostat_eval._checks.check import Check
from homeostat_eval._checks.values import format_time
from homeostat_sim import Plant, Problem, ScenarioError, load
from homeostat_sim.reading import Document, Findings, Invalid, suggest

Scenario: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Document"


@dataclass(frozen=True)
class Validation:
    """`plant` is there whenever the scenario builds, even if its `expect` has errors. `checks` are the sound ones."""

    plant: Plant | None
    checks: tuple[Check, ...]
    errors: tuple[Problem, ...]
    warnings: tuple[Problem, ...]

    @property
    def ok(self) -> bool:
        return not self.errors


def validate(scenario: "Scenario | Plant", *, confine: bool = False) -> Validation:
    """Find every problem of a scenario, in its `expect` too, without running it.

    With `confine`, it may read no file outside its own folder. A plant that is already loaded is taken as it is.
    """
    if isinstance(scenario, Plant):
        findings = Findings(scenario.document)
        checks = read_checks(findings, scenario)
        return Validation(scenario, checks, _merged(findings.errors), _merged(scenario.warnings, findings.warnings))
    try:
        document = scenario if isinstance(scenario, Document) else Document.read(scenario)
    except ScenarioError as unread:
        return Validation(None, (), unread.errors, unread.warnings)
    errors: tuple[Problem, ...] = ()
    try:
        plant = load(document, confine=confine)
        warnings = plant.warnings
    except ScenarioError as invalid:
        plant, errors, warnings = None, invalid.errors, invalid.warnings
    findings = Findings(document)
    checks = read_checks(findings, plant)
    return Validation(plant, checks, _merged(errors, findings.errors), _merged(warnings, findings.warnings))


def _merged(*groups: Iterable[Problem]) -> tuple[Problem, ...]:
    problems = dict.fromkeys(problem for group in groups for problem in group)
    return tuple(sorted(problems, key=lambda problem: problem.line or 0))


_MAX_CHECKS = 1000


def read_checks(findings: Findings, plant: Plant | None = None) -> tuple[Check, ...]:
    """The sound entries of a document's `expect`. Given the plant, the names in them are looked up too."""
    entries = findings.document.section("expect")
    if entries is None:
        return ()
    if not isinstance(entries, list):
        findings.error(("expect",), "wrong_type", "a list of checks belongs here", "Start each check with `- `.")
        return ()
    if len(entries) > _MAX_CHECKS:
        findings.error(("expect",), "limit", f"there are more than {_MAX_CHECKS:,} checks", "Use fewer.")
        return ()
    checks = []
    for i, entry in enumerate(entries):
        place, errors, check = ("expect", i), len(findings.errors), None
        with findings.at(place):
            kind, keys = _kind_of(entry)
            check = findings.parse(CHECKS[kind], keys | {"kind": kind}, place)
        if check and plant:
            _check_against_plant(plant, check, findings, place)
        if check and len(findings.errors) == errors:
            checks.append(check)
    return tuple(checks)


def _kind_of(entry: object) -> tuple[str, dict[str, Any]]:
    if not isinstance(entry, dict):
        raise Invalid(
            "wrong_type", "a check is a mapping", "Write {kind: stat, signal: FT-101, stat: min, at_least: 45}."
        )
    written = next((name for name in entry if name.lower() == "kind"), None)
    if written is None:
        raise Invalid("missing_key", "`kind` is missing", f"Add `kind`, one of: {', '.join(CHECKS)}.")
    kind = str(entry[written]).strip().lower()
    if kind not in CHECKS:
        raise Invalid("unknown_check", f"there is no kind of check {kind[:60]!r}", suggest(kind, CHECKS), written)
    return kind, {name: value for name, value in entry.items() if name != written}


def _check_against_plant(plant: Plant, check: Check, findings: Findings, place: tuple[str, int]) -> None:
    for bad in check._unknown_names(plant):
        findings.error((*place, *bad.place), bad.code, bad.reason, bad.fix)
    for name in ("window", "before", "after"):
        window = getattr(check, name, None)
        if window and window[1] > plant.duration:
            reason = f"the window {'starts' if window[0] >= plant.duration else 'ends'} after the end of the run"
            findings.warn((*place, name), "after_end", reason, f"Keep it within {format_time(plant.duration)}.")
