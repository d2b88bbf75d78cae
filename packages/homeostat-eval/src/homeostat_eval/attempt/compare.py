"""From two folders of solutions to a report that holds aggregates only."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from homeostat_bench import BenchError
from homeostat_eval._generated.sets import GeneratedTask
from homeostat_eval._tasks.answers import score_folder
from homeostat_eval._tasks.task import Task
from homeostat_eval.attempt import store
from homeostat_eval.attempt.facts import Run, Runs, facts_of, metadata_of, warnings_about
from homeostat_eval.attempt.store import Record
from homeostat_eval.attempt.writer import CONDITIONS, Condition
from homeostat_stats import Measure, Report, compare

# Name: unit, and description. The first is the primary measure.
_SPENDING = {"cost_usd": ("usd", "Cost of an attempt, at API prices"), "turns": ("count", "Turns in an attempt")}
_CRASHES = ("command-failed", "error_during_execution")
_OF_FIXED_TASKS = {
    "final_success": ("share", "Final scenarios that pass every check"),
    "first_success": ("share", "First drafts that pass every check"),
    "first_valid": ("share", "First drafts that are valid"),
    "as_written": ("share", "First drafts that are valid with their own checks"),
    "checks_held": ("share", "Checks that a final scenario passes"),
    **_SPENDING,
}
_OF_GENERATED_TASKS = {
    "score": ("score", "The mean score"),
    "final_success": ("share", "Answers that reach their family's threshold"),
    **_SPENDING,
}


def _values(run: Run) -> dict[str, float | None]:
    """What is not known is left out, never zero. So is what Homeostat failed to score."""
    final, first = run.final, run.first
    values: dict[str, float | None] = {"unfinished": bool(final.unscored or (run.record and run.record.error))}
    if not final.unscored:
        held = final.passed / final.total if final.total else None
        values |= {"score": final.score, "final_success": final.success, "checks_held": held}
    if first and not first.unscored:
        values |= {"first_success": first.success, "first_valid": first.valid, "as_written": first.as_written}
    if run.record:
        values |= {"cost_usd": run.record.cost_usd, "turns": run.record.turns}
        # An answer that succeeds is an answer, however the agent ended. What it took is then still unknown.
        crashed = run.record.error in _CRASHES
        values |= {
            "doubtful": crashed and not final.success,
            "doubtful turns": crashed,
            "doubtful cost_usd": crashed or run.record.cost_is_estimate or run.record.error == "timeout",
        }
    if values.get("cost_usd") is not None and not final.unscored:
        values |= {"cost_per_solved": values["cost_usd"], "solved": final.success}
    return values


def compare_folders(
    before: Path,
    after: Path,
    tasks: Sequence[Task],
    progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    margin: float | None = None,
) -> Report:
    """Score both folders afresh and compare them. Raises `BenchError` for one that cannot be read."""
    roots: dict[Condition, Path] = {"before": before, "after": after}
    try:
        wanted = [(name, *entry) for name, root in roots.items() for entry in _survey(root, tasks)]
        names = [store.solution_names(folder) for root in roots.values() for folder in store.repeat_folders(root)]
    except OSError as error:
        raise BenchError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if not wanted:
        raise BenchError("Neither folder has an attempt at these tasks. Pick theirs with --set, --only or --tasks.")
    runs: dict[Condition, list[Run]] = {name: [] for name in CONDITIONS}
    for done, (name, folder, repeat, task, record) in enumerate(wanted, 1):
        (result,) = score_folder(folder, [task])
        runs[name].append(Run(task, repeat, folder, result.first, result.final, record))
        progress(done, len(wanted))
    generated = any(isinstance(task, GeneratedTask) for task in tasks)
    defined = _OF_GENERATED_TASKS if generated else _OF_FIXED_TASKS
    measures = [
        _measure(
            runs,
            name,
            unit=unit,
            higher_is_better=name not in _SPENDING,
            description=description,
            doubtful=_measure(runs, f"doubtful {name}" if name in _SPENDING else "doubtful"),
        )
        for name, (unit, description) in defined.items()
    ]
    about, solved = "Cost of all attempts, per successful one", _measure(runs, "solved")
    measures.append(
        _measure(runs, "cost_per_solved", unit="usd", higher_is_better=False, description=about, per=solved)
    )
    try:
        comparison = compare(measures, primary=measures[0].name, margin=margin, unfinished=_measure(runs, "unfinished"))
    except ValueError as error:
        raise BenchError(str(error)) from None
    return Report(
        comparison,
        title=f"{'Answers' if generated else 'Scenarios'} in A (before) and B (after)",
        facts=facts_of(runs),
        warnings=tuple(warnings_about(runs, len(set().union(*names) - {task.id for task in tasks}))),
        metadata=metadata_of(runs),
        more_runs="`homeostat eval attempt --repeats N` adds attempts"
        + ", and a larger set adds tasks" * generated
        + ".",
        transcripts=_transcripts(runs),
    )


def _survey(root: Path, tasks: Sequence[Task]) -> Iterator[tuple[Path, int, Task, Record | None]]:
    """What `eval attempt` has not tried is left out. In any other folder a missing file fails, as in `eval run`."""
    if not root.is_dir():
        raise BenchError(f"{root} is not a folder. Give two folders of solutions.")
    ids = {task.id for task in tasks}
    folders = [f for f in store.repeat_folders(root) if store.is_attempted(f) or ids & store.solution_names(f)]
    if not folders and all((root / name).is_dir() for name in CONDITIONS):
        raise BenchError(f"{root} holds both conditions. Give {root / 'before'} or {root / 'after'}, or {root} alone.")
    for repeat, folder in enumerate(folders or [root], 1):
        records = store.read_records(folder)
        for task in tasks:
            if not store.is_attempted(folder) or store.has_file(folder, task.id):
                yield folder, repeat, task, records.get(task.id)


def _measure(runs: Runs, name: str, **options: Any) -> Measure:
    sides: list[dict[str, dict[int, float]]] = [{}, {}]
    for side, condition in zip(sides, CONDITIONS, strict=True):
        for run in runs[condition]:
            if (number := _values(run).get(name)) is not None:
                side.setdefault(run.task.id, {})[run.repeat] = float(number)
    return Measure(name, *sides, **options)


def _transcripts(runs: Runs) -> dict[str, dict[str, list[tuple[str, Path]]]]:
    found: dict[str, dict[str, list[tuple[str, Path]]]] = {}
    for name, side in runs.items():
        for run in side:
            if (file := run.folder / store.RECORDS / f"{run.task.id}.md").is_file():
                result = "unscored" if run.final.score is None else f"score {run.final.score:.2g}"
                found.setdefault(run.task.id, {}).setdefault(name, []).append((result, file))
    return found
