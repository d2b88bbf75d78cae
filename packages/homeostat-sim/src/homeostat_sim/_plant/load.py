"""From a scenario to one member of its family."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

from homeostat_sim import _limits
from homeostat_sim._plant.build import Setup, build
from homeostat_sim._plant.overrides import Overridden
from homeostat_sim._plant.plant import Plant
from homeostat_sim._problems import Invalid, Problem, ScenarioError
from homeostat_sim._program.trace import Quiet
from homeostat_sim._scenario.document import BoundedFindings, Document
from homeostat_sim._scenario.draws import draw_values, stream
from homeostat_sim._scenario.scalars import parse_integer

Scenario: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Document"


def load(
    scenario: Scenario,
    *,
    plant: int = 0,
    history: int = 0,
    confine: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> Plant:
    """Check a scenario and build its plant, without running it. Raises ScenarioError with every problem.

    `plant` and `history` pick a member of its family. With `confine`, it may read no file outside its own folder.
    `overrides` maps addresses, such as TIC-1.pid.Kc or G.theta, to values that are taken as if the file said so.
    """
    document = scenario if isinstance(scenario, Document) else Document.read(scenario)
    return _load(document, (int(plant), int(history)), Setup(confine), overrides)


def reload(
    scenario: "Scenario | Plant",
    overrides: Mapping[str, Any] | None = None,
    *,
    member: tuple[int, int] | None = None,
    inputs: Sequence[str] = (),
    quiet: Quiet = False,
) -> Plant:
    """Build a scenario for a study. A plant is built again from its document, as the same member and as confined."""
    if isinstance(scenario, Plant):
        setup = Setup(scenario._confine, tuple(inputs), quiet)
        return _load(scenario.document, member or scenario.member, setup, overrides)
    document = scenario if isinstance(scenario, Document) else Document.read(scenario)
    return _load(document, member or (0, 0), Setup(False, tuple(inputs), quiet), overrides)


def _load(document: Document, member: tuple[int, int], setup: Setup, overrides: Mapping[str, Any] | None) -> Plant:
    if overrides is None:
        return _draw_and_build(document, member, setup)
    overridden = Overridden(document, overrides)
    try:
        return _draw_and_build(overridden.document, member, setup)
    except ScenarioError as error:
        raise ScenarioError(map(overridden.relocated, error.errors), error.warnings) from None


def _draw_and_build(document: Document, member: tuple[int, int], setup: Setup) -> Plant:
    plant, seed = member[0], 0
    with suppress(Invalid):  # reported by the build
        seed = parse_integer(document.section("seed") or 0)
    first: ScenarioError | None = None
    for attempt in range(_limits.REDRAWS + 1):
        findings = BoundedFindings(document)
        data, draws = draw_values(document.data, findings, partial(stream, seed, "draw", member[0], attempt))
        if len(findings.errors) > len(document._errors):
            findings.raise_errors()
        if first:
            cause = first.errors[0]
            reason = f"plant {plant} was drawn again, because at first {cause.reason}"
            findings.warnings.append(Problem("redrawn", cause.location, cause.line, reason, cause.fix))
        try:
            return build(data, findings, member, draws, setup)
        except ScenarioError as error:
            first = first or error
            if not draws or document._errors or any(problem.code == "limit" for problem in error.errors):
                break
    assert first is not None
    raise first
