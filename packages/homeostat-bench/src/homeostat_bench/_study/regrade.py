"""Grades the saved answers and patches of a results folder again. Calls no agent."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from homeostat_bench._core.agent import as_agent
from homeostat_bench._core.budget import Budget
from homeostat_bench._core.call import Assistant, Stopped
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Row
from homeostat_bench._core.stop import in_parallel
from homeostat_bench._core.task import Trial
from homeostat_bench._harbor.study import opened
from homeostat_bench._runner.regrade import regraded
from homeostat_bench._runner.run import TROUBLE
from homeostat_bench._runner.store import ResultsFolder
from homeostat_bench._sandboxes.choose import sandbox_for
from homeostat_bench._study.from_file import study_of
from homeostat_bench._study.run import prove
from homeostat_bench._system.files import lock_folder
from homeostat_bench._system.reuse import keeping_for_reuse
from homeostat_bench._tasks.base import FileTask
from homeostat_bench._tasks.coding import UNCORRECTED
from homeostat_bench._tasks.file import TaskFile, select

_JOBS_ON_HARBOR = 8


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
    sandbox: bool = True,
    judge: Assistant | None = None,
    on_row: Callable[[Row, Row], None] = lambda old, new: None,
    harbor: str | None = None,
) -> Regrading:
    """Grade the runs whose tests, reference or judge have changed or that have no grade, or else `everything`.

    A budget is needed only for the judge. Work that was done in a sandbox is always tested in one, and work
    that was done on Harbor is tested there, in the environment `harbor`.
    """
    study = study_of(tasks, out, only, sandbox=True, harbor=harbor)
    store = study.store
    assert isinstance(store, ResultsFolder)
    if not store.rows():
        raise BenchError(f"{store.out}: no results here. Make some with `homeostat bench run`, or name their folder.")
    if any(row.isolation == "harbor" for row in store.rows()) != bool(harbor):
        where, way = ("this machine", "without --harbor") if harbor else ("Harbor", "with --harbor ENV")
        raise BenchError(f"The runs in {store.out} were made on {where}. Grade them there too, {way}.")
    if judge and study.judge:
        study = replace(study, judge=replace(study.judge, agent=as_agent(judge, study.judge.agent.options)))
    ids = {entry.id for entry in select(tasks, only)}
    chosen = {task.id: task for task in study.tasks if task.id in ids and isinstance(task, FileTask)}
    with lock_folder(store.out), keeping_for_reuse(), ExitStack() as stack:
        rows = store.rows()
        due = [row for row in rows if row.id in chosen]
        due = [
            row for row in due if everything or any(chosen[row.id].changes_since(row)) or row.error == "judge-unusable"
        ]
        possible = [row for row in due if row.prompt_hash == chosen[row.id].prompt_hash and store.submission(row)]
        selected = [chosen[name] for name in dict.fromkeys(row.id for row in possible)]
        judged = any(task.is_judged for task in selected)
        if budget_usd is None and judged:
            raise BenchError("Some of these runs are graded by the judge. Say what it may spend with --budget USD.")
        earlier = [call for row in rows for call in row.calls]
        budget = Budget(math.inf if budget_usd is None else budget_usd, earlier=earlier)
        sandbox = sandbox or any((row.identity or {}).get("sandbox") == "on" for row in possible)
        walls = sandbox_for(study.confinement if sandbox else None)
        jobs = _JOBS_ON_HARBOR if study.harbor else 1
        if study.harbor:
            walls = stack.enter_context(opened(store.out, study.harbor, jobs, budget, None, lambda status: None))
        the_judge = study.judge.located(study.cwd) if study.judge and judged else None
        prove(selected, walls, jobs, lambda status: None)

        def again(row: Row) -> tuple[Row, str]:
            trial = Trial(chosen[row.id], study.arms[0], row.repeat)  # grading does not depend on the arm
            plain = row.model_copy(update={"warnings": tuple(one for one in row.warnings if one != UNCORRECTED)})
            submission = store.submission(row)
            assert submission
            return regraded(trial, plain, submission, budget, walls, the_judge)

        done, stopped = [], None
        try:
            for row, (new, text) in zip(possible, in_parallel(again, possible, jobs), strict=True):
                done.append((row, new))
                store.add_to_transcript(new, text)
                on_row(row, new)
        except TROUBLE as cause:
            stopped = Stopped.by(cause)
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
    return [f"Some runs of {names} cannot be graded again: {why}. Delete their rows to run them anew."] if names else []
