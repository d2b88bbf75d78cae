"""From two folders of solutions to a report that holds aggregates only."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from homeostat_bench import BenchError, Row
from homeostat_bench.runner import Design, Grade, cautions_about, compare_arm
from homeostat_eval._tasks.answers import score_folder
from homeostat_eval._tasks.task import Task
from homeostat_eval.attempt import folders as store
from homeostat_eval.attempt.facts import Run, Runs, facts_of, metadata_of, warnings_about
from homeostat_eval.attempt.folders import CONDITIONS
from homeostat_eval.attempt.measures import UNSCORED, measures_for, values_of
from homeostat_eval.attempt.task import KIND
from homeostat_stats import Report


def compare_folders(
    before: Path,
    after: Path,
    tasks: Sequence[Task],
    progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    margin: float | None = None,
) -> Report:
    """Score both folders afresh and compare them. Raises `BenchError` for one that cannot be read."""
    roots: dict[str, Path] = {"before": before, "after": after}
    try:
        wanted = [(name, *entry) for name, root in roots.items() for entry in _survey(root, tasks)]
        names = [store.solution_names(folder) for root in roots.values() for folder in store.repeat_folders(root)]
    except OSError as error:
        raise BenchError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if not wanted:
        raise BenchError("Neither folder has an attempt at these tasks. Pick theirs with --set, --only or --tasks.")
    runs: dict[str, list[Run]] = {name: [] for name in CONDITIONS}
    for done, (name, folder, repeat, task, record) in enumerate(wanted, 1):
        (result,) = score_folder(folder, [task])
        runs[name].append(Run(task, repeat, folder, result.first, result.final, record))
        progress(done, len(wanted))
    generated, own = any(task.family_name for task in tasks), measures_for(tasks)
    rows = {name: [_graded_row(name, run) for run in side] for name, side in runs.items()}
    try:
        comparison = compare_arm(rows, *CONDITIONS, Design(primary=own.measures[0].name), margin, own)
    except ValueError as error:
        raise BenchError(str(error)) from None
    return Report(
        comparison,
        title=f"{'Answers' if generated else 'Scenarios'} in A (before) and B (after)",
        facts=facts_of(runs),
        warnings=tuple(warnings_about(runs, len(set().union(*names) - {task.id for task in tasks}))),
        metadata=metadata_of(runs),
        cautions=tuple(cautions_about([run.record for side in runs.values() for run in side if run.record])),
        more_runs="`homeostat eval attempt --repeats N` adds attempts"
        + (", and a larger set adds tasks." if generated else "."),
        transcripts=_transcripts(runs),
    )


def _survey(root: Path, tasks: Sequence[Task]) -> Iterator[tuple[Path, int, Task, Row | None]]:
    """What `eval attempt` has not tried is left out. In any other folder a missing file fails, as in `eval run`."""
    if not root.is_dir():
        raise BenchError(f"{root} is not a folder. Give two folders of solutions.")
    ids = {task.id for task in tasks}
    folders = [f for f in store.repeat_folders(root) if store.is_attempted(f) or ids & store.solution_names(f)]
    if not folders and all((root / name).is_dir() for name in CONDITIONS):
        raise BenchError(f"{root} holds both conditions. Give {root / 'before'} or {root / 'after'}, or {root} alone.")
    for repeat, folder in enumerate(folders or [root], 1):
        records = store.read_rows(folder)
        for task in tasks:
            if not store.is_attempted(folder) or store.has_file(folder, task.id):
                yield folder, repeat, task, records.get(task.id)


def _graded_row(arm: str, run: Run) -> Row:
    """The attempt's own row, if it has one, with today's scores."""
    row = run.record or Row(id=run.task.id, kind=KIND, repeat=run.repeat, condition=arm)
    error = row.error or (UNSCORED if run.final.unscored else None)
    return row.model_copy(
        update={**Grade(values_of(run.first, run.final)).row_fields(), "repeat": run.repeat, "error": error}
    )


def _transcripts(runs: Runs) -> dict[str, dict[str, list[tuple[str, Path]]]]:
    found: dict[str, dict[str, list[tuple[str, Path]]]] = {}
    for name, side in runs.items():
        for run in side:
            if (file := run.folder / store.RECORDS / f"{run.task.id}.md").is_file():
                result = "unscored" if run.final.score is None else f"score {run.final.score:.2g}"
                found.setdefault(run.task.id, {}).setdefault(name, []).append((result, file))
    return found
