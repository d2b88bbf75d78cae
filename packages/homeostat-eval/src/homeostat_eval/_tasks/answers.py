"""Scores the answers to tasks, one at a time or from a folder."""

import os
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from homeostat_eval._checks.arguments import require
from homeostat_eval._checks.expect import Scenario
from homeostat_eval._scoring.score import OTHER_SET, Score
from homeostat_eval._tasks.load import SUFFIXES
from homeostat_eval._tasks.task import Task, TaskError
from homeostat_sim import Plant, Problem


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
    return task.score(candidate)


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
        if final and task.was_attempted_on_another(folder):
            results.append(Result(task, None, Score(task.id, 0, valid=True, unscored=OTHER_SET)))
        else:
            draft = _score_in(task, first) if first else None
            results.append(Result(task, draft, _score_in(task, final or folder / f"{task.id}.yaml")))
        if progress:
            progress(len(results), len(tasks))
    return tuple(results)


def score_content(task: Task, content: bytes) -> Score:
    """As if it were the task's file in a folder."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"{task.id}.yaml")).write_bytes(content)
        return _score_in(task, path)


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
