"""Tests a task: its right answers must succeed, and its near misses must not."""

import os
from collections.abc import Iterator
from functools import singledispatch
from pathlib import Path

from homeostat_eval._audit.generated import audit_generated
from homeostat_eval._audit.trial import Trial
from homeostat_eval._audit.written import audit_written
from homeostat_eval._checks.arguments import require
from homeostat_eval._generated.sets import GeneratedTask
from homeostat_eval._tasks.task import Task

_trials = singledispatch(audit_written)
_trials.register(GeneratedTask, lambda task, answers, seeds: audit_generated(task))


def audit(task: Task, answers: str | os.PathLike[str], *, seeds: int = 25) -> Iterator[Trial]:
    """Try a task on `solutions/<task>.yaml` and `variants/<task>.yaml` in the folder `answers`.

    The reference must pass on other seeds and steps, and near misses made from it by mutation must fail.
    A generated task brings its own answers. Raises TaskError if the variants cannot be read.
    """
    require(task, Task, "load_tasks")
    yield from _trials(task, Path(answers), seeds)
