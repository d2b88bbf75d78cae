"""What is measured of an attempt."""

from collections.abc import Sequence
from typing import Any

from homeostat_bench.runner import Definition, OwnMeasures
from homeostat_eval._scoring.score import Score
from homeostat_eval._tasks.task import Task

UNSCORED = "unscored"


def _named(name: str, unit: str, description: str, *, success: bool = False) -> Definition:
    return Definition(name, unit, True, description, lambda row: row.value(name), success=success)


_SPENDING = (
    Definition("cost_usd", "usd", False, "Cost of an attempt, at API prices", lambda row: row.cost_usd),
    Definition("turns", "count", False, "Turns in an attempt", lambda row: row.turns),
)
_OF_FIXED_TASKS = (
    _named("final_success", "share", "Final scenarios that pass every check", success=True),
    _named("first_success", "share", "First drafts that pass every check", success=True),
    _named("first_valid", "share", "First drafts that are valid"),
    _named("as_written", "share", "First drafts that are valid with their own checks"),
    _named("checks_held", "share", "Checks that a final scenario passes"),
)
_OF_GENERATED_TASKS = (
    _named("score", "score", "The mean score", success=True),
    _named("final_success", "share", "Answers that reach their family's threshold", success=True),
)


def measures_for(tasks: Sequence[Task]) -> OwnMeasures:
    """The first is the primary measure."""
    graded = _OF_GENERATED_TASKS if any(task.family_name for task in tasks) else _OF_FIXED_TASKS
    about = "Cost of all attempts, per successful one"
    return OwnMeasures((*graded, *_SPENDING), lambda row: row.value("final_success"), about)


def values_of(first: Score | None, final: Score) -> dict[str, Any]:
    """A grade's named values. What is not known is None, never zero. So is what Homeostat failed to score."""
    values: dict[str, Any] = {"score": None, "solved": None}
    if not final.unscored:
        held = final.passed / final.total if final.total else None
        values |= {"score": final.score, "solved": final.success, "final_success": final.success, "checks_held": held}
    if first and not first.unscored:
        values |= {"first_success": first.success, "first_valid": first.valid, "as_written": first.as_written}
    return values
