"""What a report measures, and how each measure is read from a row."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from homeostat_bench._core.rows import MeasureName, Row

Value = Callable[[Row], float | None]
"""None leaves the run out: unscored is not zero."""


@dataclass(frozen=True)
class Definition:
    name: MeasureName
    unit: str
    higher_is_better: bool
    description: str
    value: Value
    mirrors: MeasureName | None = None


def _graded(kind: str, value: Value) -> Value:
    return lambda row: value(row) if row.kind == kind and row.error != "judge-unusable" else None


MEASURES = (
    Definition(
        "question_accuracy",
        "share",
        True,
        "Questions answered right",
        _graded("question", lambda row: None if row.score is None else row.score == 2),
    ),
    Definition(
        "question_score", "score", True, "0 wrong, 1 partly right, 2 right", _graded("question", lambda row: row.score)
    ),
    Definition(
        "coding_repeated_mistake",
        "share",
        False,
        "Coding tasks with the mistake at first try",
        _graded("coding", lambda row: row.repeated_mistake),
    ),
    Definition(
        "coding_corrections",
        "count",
        False,
        "Times that failing tests were sent back",
        _graded("coding", lambda row: row.corrections if row.grade == "tests" else None),
    ),
    Definition("coding_solved", "share", True, "Coding tasks solved", _graded("coding", lambda row: row.solved)),
    Definition("cost_usd", "usd", False, "The agent's cost per run, at API prices", lambda row: row.agent_cost_usd),
    Definition(
        "time_s",
        "seconds",
        False,
        "The agent's time per run",
        lambda row: None if row.duration_ms is None else row.duration_ms / 1000,
    ),
    Definition("turns", "count", False, "The agent's turns per run", lambda row: row.turns),
    Definition(
        "coding_first_try",
        "share",
        True,
        "Coding tasks with no mistake at first try",
        _graded("coding", lambda row: None if row.repeated_mistake is None else not row.repeated_mistake),
        mirrors="coding_repeated_mistake",
    ),
    Definition(
        "tests_passed",
        "share",
        True,
        "Tests of `must_pass` that pass at first try",
        _graded("coding", lambda row: row.tests_passed),
    ),
)


def measure_named(name: str) -> Definition:
    return next(measure for measure in MEASURES if measure.name == name)


def by_task(rows: Iterable[Row], value: Value) -> dict[str, dict[int, float]]:
    """Each task's values, by the number of their repeat."""
    repeats: dict[str, dict[int, float]] = defaultdict(dict)
    for row in rows:
        if (number := value(row)) is not None:
            repeats[row.id][row.repeat] = float(number)
    return dict(repeats)
