"""Scores candidates, which are untrusted: whatever one does costs only its own task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from homeostat_eval._checks.check import Check
from homeostat_eval._checks.expect import Scenario, validate
from homeostat_eval._checks.judge import Verdict, judge
from homeostat_eval._generated.family import Grade
from homeostat_eval._scoring.untrusted import TooSlow, run_answer
from homeostat_sim import Plant, Problem, RunError

MAX_SECONDS = 120
OTHER_SET = "it was attempted on another set, or on files that have changed since. Give that set with --tasks"


@dataclass(frozen=True)
class Score:
    """How one candidate did on one task.

    `errors` are those of the scenario as written, so a valid one may have some in its own `expect`.
    `not_run` says why a valid one was not simulated. `checks` is empty unless it was.
    A generated task has a `grade`, succeeds from its `threshold` on, and gives its evidence as `checks`.
    `unscored` says why Homeostat failed to grade the answer, which then has no score, not a score of 0.
    """

    task: str
    total: int
    valid: bool
    errors: tuple[Problem, ...] = ()
    not_run: str | None = None
    checks: tuple[Verdict, ...] = ()
    grade: Grade | None = None
    threshold: float = 1.0
    unscored: str | None = None

    @property
    def as_written(self) -> bool:
        return self.valid and not self.errors

    @property
    def passed(self) -> int:
        return sum(verdict.holds for verdict in self.checks)

    @property
    def success(self) -> bool:
        return self.score is not None and self.score >= self.threshold

    @property
    def score(self) -> float | None:
        """From 0 to 1, or above where an answer beats the reference. A task that is not generated gives 0 or 1."""
        if self.unscored:
            return None
        if self.grade:
            return self.grade.score
        return float(self.valid and self.not_run is None and self.passed == self.total)

    @property
    def reason(self) -> str:
        """The score in one line."""
        if self.grade:
            return self.grade.reason
        if not self.valid:
            return self.errors[0].reason
        return self.unscored or self.not_run or f"{self.passed} of {self.total} checks hold"


def score_scenario(task: str, checks: Sequence[Check], candidate: "Scenario | Plant") -> Score:
    """Never raises for the candidate. `task` is only the name that the score carries."""
    try:
        found = validate(candidate, confine=True)
    except Exception as crash:  # a file that trips the reader must not stop the other tasks
        problem = Problem("internal", "", None, describe_crash(crash), "Please report it, with the file.")
        return Score(task, len(checks), valid=False, errors=(problem,), unscored=problem.reason)
    result = score_plant(task, checks, found.plant) if found.plant else Score(task, len(checks), valid=False)
    return replace(result, errors=found.errors)


def score_plant(task: str, checks: Sequence[Check], plant: Plant) -> Score:
    result = Score(task, len(checks), valid=True)
    try:
        return replace(result, checks=_verdicts(checks, plant))
    except TooSlow as slow:  # no request sets such a limit
        return replace(result, not_run=slow.problem.reason, unscored=slow.problem.reason)
    except RunError as failure:
        return replace(result, not_run=failure.problem.reason)
    except Exception as crash:  # nor must a plant that trips the engine
        return replace(result, not_run=describe_crash(crash), unscored=describe_crash(crash))


def describe_crash(crash: Exception) -> str:
    return f"Homeostat failed on this file with {type(crash).__name__}: {crash}"


def _verdicts(checks: Sequence[Check], plant: Plant) -> tuple[Verdict, ...]:
    twins = len(plant.faults) + 1 if any(check.needs_twins for check in checks) else 0
    return judge(run_answer(plant, plant.signals, twins=twins, seconds=MAX_SECONDS), checks)
