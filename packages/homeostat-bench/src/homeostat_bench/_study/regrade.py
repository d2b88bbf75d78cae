"""Grades the saved answers and patches of a results folder again. Calls no agent."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from homeostat_bench._core.assistant import Assistant, Stopped
from homeostat_bench._core.budget import Budget
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Row
from homeostat_bench._core.trial import Trial
from homeostat_bench._core.workspace import NoSandbox, Sandbox
from homeostat_bench._runner.regrade import regraded
from homeostat_bench._runner.store import ResultsFolder
from homeostat_bench._study.arms import arm_names, arms_of, judge_for, sandbox_for
from homeostat_bench._study.folder import Grading, rows_in
from homeostat_bench._study.plan import results_folder
from homeostat_bench._study.tasks import Tasks
from homeostat_bench._system.files import lock_folder
from homeostat_bench._tasks.file import TaskFile, select
from homeostat_bench._tasks.models import is_judged
from homeostat_bench._tasks.proof import Proofs


@dataclass(frozen=True)
class Regrading:
    rows: tuple[tuple[Row, Row], ...]
    """Each row that was graded again, as it was and as it is."""
    old_files: tuple[Path, ...]
    """Where the rows as they were are kept."""
    spent_usd: float
    stopped: Stopped | None
    warnings: tuple[str, ...]


def regrade(
    tasks: TaskFile,
    *,
    out: str | os.PathLike[str] | None = None,
    only: Sequence[str] | None = None,
    everything: bool = False,
    budget_usd: float | None = None,
    sandbox: bool = False,
    judge: Assistant | None = None,
    on_row: Callable[[Row, Row], None] = lambda old, new: None,
) -> Regrading:
    """Grade the runs whose tests, reference or judge have changed or that have no grade, or else `everything`.

    A budget is needed only for the judge. Work that was done in a sandbox is always tested in one.
    """
    folder = results_folder(tasks, out)
    if not rows_in(folder, tasks):
        raise BenchError(f"{folder}: no results here. Make some with `homeostat bench run`, or name their folder.")
    with lock_folder(folder):
        store, grading, rows = ResultsFolder(folder), Grading(tasks), rows_in(folder, tasks)
        chosen = {task.id for task in select(tasks, only)}
        due = [row for row in rows if everything or grading.is_stale(row) or row.error == "judge-unusable"]
        due = [row for row in due if row.id in chosen]
        possible = [row for row in due if grading.saw_the_same_prompt(row) and store.submission(row)]
        selected = [grading.tasks[name] for name in dict.fromkeys(row.id for row in possible)]
        if budget_usd is None and any(map(is_judged, selected)):
            raise BenchError("Some of these runs are graded by the judge. Say what it may spend with --budget USD.")
        earlier = [call for row in rows for call in row.calls]
        budget = Budget(math.inf if budget_usd is None else budget_usd, earlier=earlier)
        sandbox = sandbox or any((row.identity or {}).get("sandbox") == "on" for row in possible)
        walls: Sandbox = sandbox_for(tasks, folder) if sandbox else NoSandbox()
        runnable = Tasks(tasks, folder, judge_for(tasks, selected, None, judge), Proofs(folder, tasks.repo, walls))
        runnable.prove(selected, 1, lambda status: None)
        any_arm = arms_of(tasks, folder, selected)[arm_names(tasks)[0]]  # grading does not depend on it
        done, stopped = [], None
        try:
            for row in possible:
                if submission := store.submission(row):
                    trial = Trial(runnable.fresh(row.id), any_arm, row.repeat)
                    new, text = regraded(trial, row, submission, budget, walls)
                    done.append((row, new))
                    store.add_to_transcript(new, text)
                    on_row(row, new)
        except (Stopped, KeyboardInterrupt, BenchError, OSError) as cause:
            stopped = Stopped._by(cause)
        kept = _replace(store, rows, [new for _, new in done])
    warnings = dict.fromkeys(warning for old, new in done for warning in new.warnings if warning not in old.warnings)
    return Regrading(tuple(done), kept, budget.spent_usd, stopped, (*_left_alone(due, possible), *warnings))


def _replace(store: ResultsFolder, rows: Sequence[Row], graded: Sequence[Row]) -> tuple[Path, ...]:
    new = {(row.condition, row.id, row.repeat): row for row in graded}
    return tuple(
        store.replace_rows(arm, (new.get((arm, row.id, row.repeat), row) for row in rows if row.condition == arm))
        for arm in dict.fromkeys(row.condition for row in graded)
    )


def _left_alone(due: Sequence[Row], possible: Sequence[Row]) -> list[str]:
    able = set(map(id, possible))
    names = ", ".join(sorted({row.id for row in due if id(row) not in able}))
    why = "the agent was given something else than the task is now, or its work was not saved"
    return [f"Some runs of {names} cannot be graded again: {why}. Delete their rows to run them anew."] * bool(names)
