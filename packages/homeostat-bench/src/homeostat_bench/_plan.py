"""What is left to run, in which order, and what it may cost. Calls nothing."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from homeostat_bench._advice import warnings_about
from homeostat_bench._budget import Budget, total_usd
from homeostat_bench._errors import BenchError
from homeostat_bench._rows import CONDITIONS, Call, CallKind, Condition, MeasureName, Row, read_primary, read_rows
from homeostat_bench._taskfile import TaskFile, select
from homeostat_bench._tasks import Question, Task, is_judged, task_hash

MAX_REPEATS = 1000
_SHARES: tuple[MeasureName, ...] = ("question_accuracy", "coding_repeated_mistake", "coding_solved")


@dataclass(frozen=True)
class Run:
    task: Task
    repeat: int
    condition: Condition

    @property
    def certain_calls(self) -> tuple[CallKind, ...]:
        first: CallKind = "question" if isinstance(self.task, Question) else "coding"
        return (first, "judge") if is_judged(self.task) else (first,)

    @property
    def possible_calls(self) -> tuple[CallKind, ...]:
        if isinstance(self.task, Question) or is_judged(self.task):
            return self.certain_calls
        correction: tuple[CallKind, ...] = ("correction",)
        return self.certain_calls + correction * self.task.max_feedback


@dataclass(frozen=True)
class Plan:
    """A selection of runs, and how far the results folder has got with it."""

    tasks: TaskFile
    out: Path
    plugin: str | None
    selected: tuple[Run, ...]
    remaining: tuple[Run, ...]
    estimate_usd: float
    worst_case_usd: float
    """With every correction."""
    primary: MeasureName | None
    """The task file's, unless the folder's rows were made under another."""
    earlier: tuple[Call, ...]
    """The calls behind the rows that are there, from which the estimates come."""
    warnings: tuple[str, ...]

    def detectable_effects(self) -> dict[MeasureName, float | None]:
        """The change in each share that a report on these runs would find four times in five. None: not even 0 to 1."""
        from homeostat_stats import detectable_effect

        tasks = {run.task.id: run.task for run in self.selected}.values()
        questions = sum(isinstance(task, Question) for task in tasks)
        sizes: dict[MeasureName, int] = {
            "question_accuracy": questions,
            "question_score": questions,
            "coding_repeated_mistake": len(tasks) - questions,
            "coding_corrections": sum(not is_judged(task) for task in tasks),
            "coding_solved": len(tasks) - questions,
            "cost_usd": len(tasks),
            "time_s": len(tasks),
            "turns": len(tasks),
        }
        # The report's levels. Holm's strictest applies when no other measure has moved.
        others = sum(size > 0 for name, size in sizes.items() if name != self.primary)
        level = (0.01 if self.primary else 0.05) / others
        repeats = max(run.repeat for run in self.selected)
        return {
            name: detectable_effect(sizes[name], repeats=repeats, alpha=0.04 if name == self.primary else level)
            for name in _SHARES
            if sizes[name]
        }


def plan_runs(
    tasks: TaskFile,
    *,
    out: str | os.PathLike[str] | None = None,
    conditions: Sequence[Condition] = CONDITIONS,
    repeats: int = 2,
    only: Sequence[str] | None = None,
    plugin: str | None = None,
) -> Plan:
    """`out` is `results/` beside the task file by default. Raises `BenchError` if its rows are of other tasks."""
    if not 1 <= repeats <= MAX_REPEATS or not conditions or not set(conditions) <= set(CONDITIONS):
        raise BenchError(f"Repeats go from 1 to {MAX_REPEATS}, and the conditions are `before` and `after`.")
    ordered = [condition for condition in CONDITIONS if condition in conditions]
    # Going second may help (a warm prompt cache), so the order flips from task to task and from repeat to repeat.
    runs = [
        Run(task, repeat, condition)
        for repeat in range(1, repeats + 1)
        for index, task in enumerate(select(tasks, only))
        for condition in (ordered if (index + repeat) % 2 else reversed(ordered))
    ]
    return survey(tasks, tasks.path.parent / "results" if out is None else Path(out), plugin, runs)


def survey(tasks: TaskFile, out: Path, plugin: str | None, runs: Sequence[Run]) -> Plan:
    rows = [row for condition in CONDITIONS for row in read_rows(out, condition)]
    if changes := list(dict.fromkeys(_changes(tasks, plugin, rows))):
        advice = "Undo that, delete those rows to redo them, or start a new folder with --out."
        raise BenchError("\n".join([f"The rows in {out} cannot be mixed with new ones:", *changes, advice]))
    warnings = list(warnings_about(tasks, list({run.task.id: run.task for run in runs}.values()), plugin))
    if gone := sorted({row.id for row in rows} - {task.id for task in tasks.tasks}):
        warnings.append(
            f"{out} has rows of tasks that are no longer in the file, and reports count them: {', '.join(gone)}."
        )
    primary = read_primary(out) if rows else tasks.primary
    if primary != tasks.primary:
        warnings.append(
            f"The primary measure of {out} stays {primary or 'unset'}: it has to be chosen before the first run. "
            "To change it, start a new folder with --out."
        )
    done = {(row.id, row.repeat, row.condition) for row in rows}
    remaining = tuple(run for run in runs if (run.task.id, run.repeat, run.condition) not in done)
    earlier = tuple(call for row in rows for call in _calls(row))
    prices = Budget(math.inf, earlier=earlier)
    return Plan(
        tasks=tasks,
        out=out,
        plugin=plugin,
        selected=tuple(runs),
        remaining=remaining,
        estimate_usd=total_usd(prices.estimate(*run.certain_calls) for run in remaining),
        worst_case_usd=total_usd(prices.estimate(*run.possible_calls) for run in remaining),
        primary=primary,
        earlier=earlier,
        warnings=tuple(warnings),
    )


def _changes(tasks: TaskFile, plugin: str | None, rows: Sequence[Row]) -> Iterator[str]:
    by_id = {task.id: task for task in tasks.tasks}
    hashes = {task.id: task_hash(task, tasks.permission_mode) for task in tasks.tasks}
    for row in rows:
        task = by_id.get(row.id)
        if row.model not in (None, tasks.model):
            yield f"  the model was {row.model} and is now {tasks.model}"
        if task and is_judged(task) and row.judge_model not in (None, tasks.judge_model):
            yield f"  the judge model was {row.judge_model} and is now {tasks.judge_model}"
        if plugin and row.plugin and plugin not in (row.plugin, row.plugin.partition("@")[0]):
            yield f"  the plugin was {row.plugin} and is now {plugin}"
        if task and row.task_hash not in (None, hashes[task.id]):
            what = "" if isinstance(task, Question) else " (or its fixtures, or `permission_mode`)"
            yield f"  the task {row.id}{what} has changed"


def _calls(row: Row) -> Sequence[Call]:
    """A row without its calls still bounds them by its totals."""
    totals: dict[CallKind, float | None] = {row.kind: row.agent_cost_usd, "judge": row.judge_cost_usd}
    return row.calls or [Call(kind=kind, cost_usd=cost) for kind, cost in totals.items() if cost]
