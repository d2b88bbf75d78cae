"""Scores candidates, which are untrusted: whatever one does costs only its own task."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from homeostat_eval._arguments import require
from homeostat_eval._expect import Scenario, validate
from homeostat_eval._generated.family import Grade
from homeostat_eval._generated.registry import find_family
from homeostat_eval._generated.sets import GeneratedTask, read_truth, was_attempted_on_another
from homeostat_eval._judge import Verdict, judge
from homeostat_eval._task import Task, TaskError
from homeostat_eval._tasks import SUFFIXES
from homeostat_eval._untrusted import TooSlow, read_answer, run_answer
from homeostat_sim import Plant, Problem, RunError, ScenarioError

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


@dataclass(frozen=True)
class Result:
    """A task's answers in a folder. `first` is None where no first draft was kept."""

    task: Task
    first: Score | None
    final: Score


def score(task: Task, candidate: "Scenario | Plant") -> Score:
    """Score a scenario by the task's checks. Its own `expect` bears only on `as_written`. Never raises for it.

    An answer to a generated task is graded against that task's hidden truth.
    """
    require(task, Task, "load_tasks")
    if isinstance(task, GeneratedTask):
        return _score_generated(task, candidate)
    try:
        found = validate(candidate, confine=True)
    except Exception as crash:  # a file that trips the reader must not stop the other tasks
        problem = Problem("internal", "", None, _crashed(crash), "Please report it, with the file.")
        return Score(task.id, len(task.checks), valid=False, errors=(problem,), unscored=problem.reason)
    result = score_plant(task, found.plant) if found.plant else Score(task.id, len(task.checks), valid=False)
    return replace(result, errors=found.errors)


def score_plant(task: Task, plant: Plant) -> Score:
    result = Score(task.id, len(task.checks), valid=True)
    try:
        return replace(result, checks=_verdicts(task, plant))
    except TooSlow as slow:  # no request sets such a limit
        return replace(result, not_run=slow.problem.reason, unscored=slow.problem.reason)
    except RunError as failure:
        return replace(result, not_run=failure.problem.reason)
    except Exception as crash:  # nor must a plant that trips the engine
        return replace(result, not_run=_crashed(crash), unscored=_crashed(crash))


def _crashed(crash: Exception) -> str:
    return f"Homeostat failed on this file with {type(crash).__name__}: {crash}"


def _verdicts(task: Task, plant: Plant) -> tuple[Verdict, ...]:
    twins = len(plant.faults) + 1 if any(check.needs_twins for check in task.checks) else 0
    return judge(run_answer(plant, plant.signals, twins=twins, seconds=MAX_SECONDS), task.checks)


def _score_generated(task: GeneratedTask, candidate: "Scenario | Plant") -> Score:
    result = Score(task.id, 0, valid=True, threshold=task.threshold)
    try:
        family, truth = find_family(task.family, task.version), read_truth(task)
        with read_answer(candidate) as answer:
            grade = family.grade(truth, answer)
        if not math.isfinite(grade.score):
            raise TaskError(f"the grader of {task.family} gave the score {grade.score}")
    except ScenarioError as invalid:
        return replace(result, valid=False, errors=invalid.errors)
    except RunError as failure:
        return replace(result, not_run=failure.problem.reason)
    except TaskError as ours:
        return replace(result, unscored=str(ours))
    except Exception as crash:  # a fault in a grader must not stop the other tasks, nor count against the answer
        return replace(result, unscored=_crashed(crash))
    return replace(result, total=len(grade.evidence), checks=grade.evidence, grade=grade)


def score_folder(
    folder: str | os.PathLike[str], tasks: Iterable[Task], *, progress: Callable[[int, int], None] | None = None
) -> tuple[Result, ...]:
    """Score `<task>.yaml`, and `<task>.first.yaml` where there is one. Raises TaskError if there is no such folder."""
    folder, tasks = Path(folder), list(tasks)
    if not folder.is_dir():
        raise TaskError(f"{folder} is not a folder. Give the folder that holds a <task>.yaml for each task.")
    results = []
    for task in tasks:
        require(task, Task, "load_tasks")
        first, final = find_file(folder, f"{task.id}.first"), find_file(folder, task.id)
        if final and isinstance(task, GeneratedTask) and was_attempted_on_another(task, folder):
            results.append(Result(task, None, Score(task.id, 0, valid=True, unscored=OTHER_SET)))
        else:
            draft = _score_in(task, first) if first else None
            results.append(Result(task, draft, _score_in(task, final or folder / f"{task.id}.yaml")))
        if progress:
            progress(len(results), len(tasks))
    return tuple(results)


def find_file(folder: Path, stem: str) -> Path | None:
    return next(filter(os.path.lexists, (folder / f"{stem}{suffix}" for suffix in SUFFIXES)), None)


def _score_in(task: Task, path: Path) -> Score:
    """Whoever wrote the folder chose what its names stand for: a pipe would block, and a link could lead anywhere."""
    if not os.path.lexists(path):
        code, reason = "missing", f"there is no file {path.name}"
    elif not Path(os.path.realpath(path)).is_relative_to(path.parent.resolve()):
        code, reason = "forbidden_path", f"{path.name} is a link that leads out of its folder"
    elif not os.path.isfile(path):  # noqa: PTH113  (Path.is_file may raise)
        code, reason = "unreadable", f"{path.name} is not an ordinary file"
    elif not path.stat().st_size:  # how an attempt that gave nothing is kept
        code, reason = "empty", "no answer was given"
    else:
        return score(task, path)
    problem = Problem(code, "", None, reason, f"Save the scenario as {path.name} in this folder.")
    return Score(task.id, len(task.checks), valid=False, errors=(problem,))
