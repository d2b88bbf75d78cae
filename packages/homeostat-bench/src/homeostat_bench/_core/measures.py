"""What a report measures, and how each measure is read from a row."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from homeostat_bench._core.rows import MeasureName, Row

Value = Callable[[Row], float | None]
"""None leaves the run out: unscored is not zero."""

CHECK_PREFIX = "check_"
CRASHES = ("command-failed", "error_during_execution")


@dataclass(frozen=True)
class Definition:
    name: str
    unit: str
    higher_is_better: bool
    description: str
    value: Value
    mirrors: MeasureName | None = None
    success: bool = False
    """Whether it says that the work got done."""

    def is_doubtful(self, row: Row) -> bool:
        """Whether the run's value is our own estimate or comes from a crash. No verdict may rest on such a run."""
        if row.error in CRASHES:
            # Work that passed its grading was done, however the agent ended.
            return self.unit not in ("share", "score") or not row.solved
        return self.unit == "usd" and has_an_estimate(row)


def has_an_estimate(row: Row) -> bool:
    """Whether the agent's cost is a guess. After a timeout, the request in flight is billed but never reported."""
    return row.error == "timeout" or any(call.reported_usd is not None for call in row.calls if call.kind != "judge")


def _graded(kind: str, value: Value) -> Value:
    return lambda row: value(row) if row.kind == kind and row.error != "judge-unusable" else None


MEASURES = (
    Definition(
        "question_accuracy",
        "share",
        True,
        "Questions answered right",
        _graded("question", lambda row: None if row.score is None else row.score == 2),
        success=True,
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
        success=True,
    ),
    Definition(
        "coding_corrections",
        "count",
        False,
        "Times that failing tests were sent back",
        _graded("coding", lambda row: row.corrections if row.grade == "tests" else None),
    ),
    Definition(
        "coding_solved", "share", True, "Coding tasks solved", _graded("coding", lambda row: row.solved), success=True
    ),
    Definition("cost_usd", "usd", False, "The agent's cost per run at API prices", lambda row: row.agent_cost_usd),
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
        "Coding tasks right at the first try",
        _graded("coding", lambda row: None if row.repeated_mistake is None else not row.repeated_mistake),
        mirrors="coding_repeated_mistake",
        success=True,
    ),
    Definition(
        "tests_passed",
        "share",
        True,
        "Tests of `must_pass` that pass at first try",
        _graded("coding", lambda row: row.tests_passed),
    ),
)


def _rules_kept(row: Row) -> float | None:
    """A run to which no rule applied, such as one that changed nothing, has kept none and earns no share."""
    if not row.rules or row.outcome == "incomplete":
        return None
    return sum(outcome == "kept" for outcome in row.rules.values()) / len(row.rules)


RULES_KEPT = Definition("rules_kept", "share", True, "Rules kept at the first try", _rules_kept)


def measure_named(name: str) -> Definition:
    if name.startswith(CHECK_PREFIX):
        check = name.removeprefix(CHECK_PREFIX)
        about = f"Runs that pass the check {check} at the first try"
        return Definition(name, "share", True, about, lambda row: (row.checks or {}).get(check))
    # Any other kind of task gives named values, of which more is better.
    other = Definition(name, "score", True, f"The mean {name}", lambda row: row.value(name), success=True)
    return next((measure for measure in (*MEASURES, RULES_KEPT) if measure.name == name), other)


def measures_of(rows: Sequence[Row], primary: str | None) -> list[Definition]:
    """Those of every study, and then those of this study's rules, checks and named values."""
    names = [RULES_KEPT.name] if any(row.rules for row in rows) else []
    names += sorted({CHECK_PREFIX + check for row in rows for check in row.checks or ()})
    names += sorted({name for row in rows for name in row.values or ()})
    usual = [measure.name for measure in MEASURES]
    return [measure_named(name) for name in dict.fromkeys([*usual, *names, *filter(None, [primary])])]


def by_task(rows: Iterable[Row], value: Value) -> dict[str, dict[int, float]]:
    """Each task's values, by the number of their repeat."""
    repeats: dict[str, dict[int, float]] = defaultdict(dict)
    for row in rows:
        if (number := value(row)) is not None:
            repeats[row.id][row.repeat] = float(number)
    return dict(repeats)
