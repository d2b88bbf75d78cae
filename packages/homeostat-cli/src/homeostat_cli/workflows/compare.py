"""From two folders of solutions to a report that holds aggregates only."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from homeostat_bench import BenchError
from homeostat_cli.workflows import attempt_store as store
from homeostat_cli.workflows.attempt_store import CONDITIONS, Condition, Record
from homeostat_eval import Score, Task, score_folder
from homeostat_stats import Measure, Report, compare

SCHEMA = "homeostat-eval-compare/1"
PRIMARY = "final_success"
# A record's `error` is free text, so only these words are safe to publish.
_CAUSES = {"timeout", "refusal", "max_output_tokens", "prompt_too_long", "error_max_turns", "error_max_budget_usd"}


@dataclass(frozen=True)
class _Run:
    task: Task
    first: Score | None
    final: Score
    record: Record | None


_Runs = Mapping[Condition, Sequence[_Run]]

# Name: unit, and description. More is better for the shares, and less for the others.
_MEASURES = {
    PRIMARY: ("share", "Final scenarios that pass every check"),
    "first_success": ("share", "First drafts that pass every check"),
    "first_valid": ("share", "First drafts that are valid"),
    "as_written": ("share", "First drafts that are valid with their own checks"),
    "checks_held": ("share", "Checks that a final scenario passes"),
    "cost_usd": ("usd", "Cost of an attempt, at API prices"),
    "turns": ("count", "Turns in an attempt"),
}


def _values(run: _Run) -> dict[str, float | None]:
    """What is not known is left out, never zero."""
    values: dict[str, float | None] = {PRIMARY: run.final.success, "checks_held": run.final.passed / run.final.total}
    if first := run.first:
        values |= {"first_success": first.success, "first_valid": first.valid, "as_written": first.as_written}
    if run.record:
        values |= {"cost_usd": run.record.cost_usd, "turns": run.record.turns}
    return values


def compare_folders(
    before: Path, after: Path, tasks: Sequence[Task], progress: Callable[[int, int], None] = lambda done, total: None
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
    runs: dict[Condition, list[_Run]] = {name: [] for name in CONDITIONS}
    for done, (name, folder, task, record) in enumerate(wanted, 1):
        (result,) = score_folder(folder, [task])
        runs[name].append(_Run(task, result.first, result.final, record))
        progress(done, len(wanted))
    measures = [
        Measure(
            name,
            _by_task(runs["before"], name),
            _by_task(runs["after"], name),
            unit=unit,
            higher_is_better=unit == "share",
            description=description,
        )
        for name, (unit, description) in _MEASURES.items()
    ]
    unselected = set().union(*names) - {task.id for task in tasks}
    return Report(
        compare(measures, primary=PRIMARY),
        title="Scenarios in A (before) and B (after)",
        facts=_facts(runs),
        warnings=tuple(_warnings(runs, len(unselected))),
        metadata=_metadata(runs),
    )


def _survey(root: Path, tasks: Sequence[Task]) -> Iterator[tuple[Path, Task, Record | None]]:
    """What `eval attempt` has not tried is left out. In any other folder a missing file fails, as in `eval run`."""
    if not root.is_dir():
        raise BenchError(f"{root} is not a folder. Give two folders of solutions.")
    ids = {task.id for task in tasks}
    folders = [f for f in store.repeat_folders(root) if store.is_attempted(f) or ids & store.solution_names(f)]
    if not folders and all((root / name).is_dir() for name in CONDITIONS):
        raise BenchError(f"{root} holds both conditions. Give {root / 'before'} or {root / 'after'}, or {root} alone.")
    for folder in folders or [root]:
        records = store.read_records(folder)
        for task in tasks:
            if not store.is_attempted(folder) or store.has_file(folder, task.id):
                yield folder, task, records.get(task.id)


def _by_task(runs: Sequence[_Run], measure: str) -> dict[str, list[float]]:
    repeats = defaultdict(list)
    for run in runs:
        if (number := _values(run).get(measure)) is not None:
            repeats[run.task.id].append(float(number))
    return dict(repeats)


def _distinct(runs: Sequence[_Run], field: str) -> list[str]:
    return sorted({value for run in runs if run.record and (value := getattr(run.record, field))})


def _days(runs: _Runs) -> dict[str, str | None]:
    days = [run.record.at.astimezone(UTC).date().isoformat() for side in runs.values() for run in side if run.record]
    return {"first": min(days, default=None), "last": max(days, default=None)}


def _repeats(runs: Sequence[_Run]) -> int:
    return max(Counter(run.task.id for run in runs).values(), default=0)


def _unfinished(runs: Sequence[_Run]) -> dict[str, int]:
    errors = [run.record.error for run in runs if run.record and run.record.error]
    return dict(sorted(Counter(error if error in _CAUSES else "other" for error in errors).items()))


def _metadata(runs: _Runs) -> dict[str, Any]:
    both = [*runs["before"], *runs["after"]]
    sets = Counter({run.task.id: run.task.set for run in both}.values())
    return {
        "schema": SCHEMA,
        "generatedAt": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "models": _distinct(both, "model"),
        "modelsByCondition": {name: _distinct(side, "model") for name, side in runs.items()},
        "repeats": {name: _repeats(side) for name, side in runs.items()},
        "dates": _days(runs),
        "tasks": {name: sets[name] for name in ("core", "extended", "own")},
        "runs": {name: len(side) for name, side in runs.items()},
        "unfinished": {name: _unfinished(side) for name, side in runs.items()},
    }


def _facts(runs: _Runs) -> dict[str, str]:
    about = _metadata(runs)
    unfinished = [
        f"{name}: {', '.join(f'{count} {cause}' for cause, count in causes.items())}"
        for name, causes in about["unfinished"].items()
        if causes
    ]
    facts = {
        **{name.capitalize(): _who(side) for name, side in runs.items()},
        "Dates": " to ".join(dict.fromkeys(filter(None, about["dates"].values()))),
        "Tasks": ", ".join(f"{count} {name}" for name, count in about["tasks"].items() if count),
        "Runs": "{before} before and {after} after, ".format(**about["runs"])
        + f"up to {max(about['repeats'].values())} of each task",
        "Unfinished": "; ".join(unfinished),
    }
    return {name: fact for name, fact in facts.items() if fact}


def _who(runs: Sequence[_Run]) -> str:
    def one(record: Record) -> str:
        where, extra = ("at a chat endpoint", "skill") if record.assistant == "chat" else ("in Claude Code", "plugin")
        return f"{record.model} {where}, {'with' if record.condition == 'after' else 'without'} the {extra}"

    return "; ".join(sorted({one(run.record) for run in runs if run.record}))


def _warnings(runs: _Runs, unselected: int) -> Iterator[str]:
    """These are published, so they name no task and no folder."""
    for name, side in runs.items():
        if not side:
            yield f"`{name}` has no attempt at these tasks, so nothing is compared."
        if missing := sum(any(error.code == "missing" for error in run.final.errors) for run in side):
            yield (
                f"`{name}` lacks {missing} of its {len(side)} solutions, and those count as failures. "
                "--only leaves out tasks that were not set."
            )
        if 0 < (undrafted := sum(run.first is None for run in side)) < len(side):
            yield f"`{name}` has no first draft for {undrafted} of its runs. The first-draft measures leave those out."
        if stale := sum(bool(run.record and run.record.prompt_hash != store.prompt_hash(run.task)) for run in side):
            yield f"In {stale} of the runs in `{name}` the task's request has changed since. Attempt those again."
        for field, label in (("model", "model"), ("cli_version", "CLI version"), ("plugin_version", "plugin version")):
            if len(mixed := _distinct(side, field)) > 1:
                yield f"`{name}` mixes more than one {label}: {', '.join(mixed)}."
    before, after = (_distinct(side, "cli_version") for side in runs.values())
    if before and after and before != after:
        yield f"The conditions differ in CLI version: {', '.join(before)} before, {', '.join(after)} after."
    if all(runs.values()) and (lone := len({r.task.id for r in runs["before"]} ^ {r.task.id for r in runs["after"]})):
        yield f"{lone} of the tasks ran in one condition only. Only tasks that ran in both are compared."
    if unselected:
        yield f"Solutions to other tasks ({unselected}) were left out. --set, --only and --tasks pick the tasks."
