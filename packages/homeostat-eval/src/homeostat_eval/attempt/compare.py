"""From folders of solutions, one for each arm, to a report that holds aggregates only."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from homeostat_bench import BenchError, Row
from homeostat_bench.runner import Design, Grade, cautions_about, compare_arm
from homeostat_eval._tasks.answers import score_content, score_folder
from homeostat_eval._tasks.task import Task
from homeostat_eval.attempt import folders as store
from homeostat_eval.attempt import progress as over_time
from homeostat_eval.attempt.facts import Run, Runs, facts_of, metadata_of, warnings_about
from homeostat_eval.attempt.folders import CONDITIONS
from homeostat_eval.attempt.measures import UNSCORED, measures_for, values_of
from homeostat_eval.attempt.task import KIND
from homeostat_eval.attempt.versions import VersionHistory
from homeostat_stats import Report

Progress = Callable[[int, int], None]


def arm_folders(a: Path, b: Path | None) -> dict[str, Path]:
    """By arm, the baseline first. Empty if `a` alone holds no arms."""
    if b:
        return dict(zip(CONDITIONS, (a, b), strict=True))
    design = store.read_design(a) if a.is_dir() else None
    folders = {name: a / name for name in (design or Design()).arm_names if (a / name).is_dir()}
    baseline = (design or Design()).arm_names[0]
    return folders if len(folders) > 1 and baseline in folders else {}


def compare_folders(
    roots: Mapping[str, Path],
    tasks: Sequence[Task],
    progress: Progress = lambda done, total: None,
    *,
    margin: float | None = None,
) -> Report:
    """Score the folders afresh, and compare each with the first. Raises `BenchError` for one that cannot be read."""
    try:
        runs = _scored(roots, tasks, progress)
        names = [store.solution_names(folder) for root in roots.values() for folder in store.repeat_folders(root)]
    except OSError as error:
        raise BenchError(f"Cannot read {error.filename}: {error.strerror}.") from None
    generated, own, limits = any(task.family_name for task in tasks), measures_for(tasks), over_time.Limits.of(runs)
    if limits:
        own = replace(own, measures=(*own.measures, *over_time.MEASURES))
    rows = {name: [_graded_row(name, run, limits) for run in side] for name, side in runs.items()}
    design, (baseline, *others) = _design(roots, own.measures[0].name), roots
    try:
        first, *rest = (compare_arm(rows, baseline, arm, design, margin, own) for arm in others)
    except ValueError as error:
        raise BenchError(str(error)) from None
    which = f"{', '.join(others)} against {baseline}" if design.arms else "A (before) and B (after)"
    curves = over_time.curves_of(runs)
    return Report(
        first,
        others=rest,
        title=f"{'Answers' if generated else 'Scenarios'} in {which}",
        facts=facts_of(runs),
        warnings=tuple(warnings_about(runs, len(set().union(*names) - {task.id for task in tasks}))),
        metadata=metadata_of(runs) | ({"progress": curves} if curves else {}),
        cautions=tuple(cautions_about([run.record for side in runs.values() for run in side if run.record])),
        more_runs=_more_runs(design, generated=generated),
        transcripts=_transcripts(runs),
    )


def _design(roots: Mapping[str, Path], primary: str) -> Design:
    """Attempts that stopped once they were clear are judged by their stopping rule, however their folders are named."""
    design = Design()
    for root in map(Path.resolve, roots.values()):
        recorded = store.read_design(root.parent)
        if recorded and root.name in recorded.arm_names and not design.until_clear:
            design = recorded
    arms = None if tuple(roots) == CONDITIONS else design.arms or tuple(roots)
    return design.model_copy(update={"primary": primary, "arms": arms})


def _more_runs(design: Design, *, generated: bool) -> str:
    how = "carries on, if need be with a higher --max-pairs" if design.until_clear else "adds attempts"
    return f"`homeostat eval attempt --until-clear` {how}{', and a larger set adds tasks' if generated else ''}."


def _scored(roots: Mapping[str, Path], tasks: Sequence[Task], progress: Progress) -> Runs:
    wanted = [(name, *entry) for name, root in roots.items() for entry in _survey(root, tasks)]
    if not wanted:
        raise BenchError("Neither folder has an attempt at these tasks. Pick theirs with --set, --only or --tasks.")
    runs: dict[str, list[Run]] = {name: [] for name in roots}
    for done, (name, folder, repeat, task, record) in enumerate(wanted, 1):
        (result,) = score_folder(folder, [task])
        history = _history(folder, task) if record else None
        runs[name].append(Run(task, repeat, folder, result.first, result.final, record, history))
        progress(done, len(wanted))
    return runs


def _history(folder: Path, task: Task) -> VersionHistory | None:
    """A generated task's scores never change, and are dear to make. Any other's checks may have been edited."""
    history, contents = store.read_versions(folder, task.id)
    if history is None or task.family_name:
        return history
    scores = (score_content(task, content) for content in contents)
    versions = (
        version.model_copy(update={"score": fresh.score, "success": fresh.success})
        for version, fresh in zip(history.versions, scores, strict=True)
    )
    return history.model_copy(update={"versions": tuple(versions)})


def _survey(root: Path, tasks: Sequence[Task]) -> Iterator[tuple[Path, int, Task, Row | None]]:
    """What `eval attempt` has not tried is left out. In any other folder a missing file fails, as in `eval run`."""
    if not root.is_dir():
        raise BenchError(f"{root} is not a folder. Give two folders of solutions.")
    ids = {task.id for task in tasks}
    folders = [f for f in store.repeat_folders(root) if store.is_attempted(f) or ids & store.solution_names(f)]
    if not folders and (arms := arm_folders(root, None)):
        what = "both conditions" if tuple(arms) == CONDITIONS else "several arms"
        raise BenchError(f"{root} holds {what}. Give {' or '.join(map(str, arms.values()))}, or {root} alone.")
    for repeat, folder in enumerate(folders or [root], 1):
        records = store.read_rows(folder)
        for task in tasks:
            if not store.is_attempted(folder) or store.has_file(folder, task.id):
                yield folder, repeat, task, records.get(task.id)


def _graded_row(arm: str, run: Run, limits: over_time.Limits | None) -> Row:
    """The attempt's own row, if it has one, with today's scores."""
    row = run.record or Row(id=run.task.id, kind=KIND, repeat=run.repeat, condition=arm)
    error = row.error or (UNSCORED if run.final.unscored else None)
    values = values_of(run.first, run.final) | (limits.values(run) if limits else {})
    return row.model_copy(update={**Grade(values).row_fields(), "repeat": run.repeat, "error": error})


def _transcripts(runs: Runs) -> dict[str, dict[str, list[tuple[str, Path]]]]:
    found: dict[str, dict[str, list[tuple[str, Path]]]] = {}
    for name, side in runs.items():
        for run in side:
            if (file := run.folder / store.RECORDS / f"{run.task.id}.md").is_file():
                result = "unscored" if run.final.score is None else f"score {run.final.score:.2g}"
                found.setdefault(run.task.id, {}).setdefault(name, []).append((result, file))
    return found
