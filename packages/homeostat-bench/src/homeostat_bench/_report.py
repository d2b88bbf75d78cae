"""From a results folder to a report that holds aggregates only."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homeostat_bench._errors import BenchError
from homeostat_bench._rows import CONDITIONS, Condition, MeasureName, Row, read_primary, read_rows

if TYPE_CHECKING:
    from homeostat_stats import Report

SCHEMA = "homeostat-bench/1"
_FAR_APART = timedelta(days=2)
# `error` is free text in a row, so only these words are safe to publish.
_CAUSES = {
    "timeout",
    "judge-unusable",
    "no-answer",
    "refusal",
    "max_output_tokens",
    "prompt_too_long",
    "error_max_turns",
    "error_max_budget_usd",
    "error_during_execution",
    "error_max_structured_output_retries",
}

Runs = Mapping[Condition, Sequence[Row]]


@dataclass(frozen=True)
class _Definition:
    name: MeasureName
    unit: str
    higher_is_better: bool
    description: str
    value: Callable[[Row], float | None]
    """None leaves the run out: unscored is not zero."""


def _graded(row: Row, kind: str, value: float | None) -> float | None:
    return value if row.kind == kind and row.error != "judge-unusable" else None


_DEFINITIONS = (
    _Definition(
        "question_accuracy",
        "share",
        True,
        "Questions answered right",
        lambda row: _graded(row, "question", None if row.score is None else row.score == 2),
    ),
    _Definition(
        "question_score",
        "score",
        True,
        "0 wrong, 1 partly right, 2 right",
        lambda row: _graded(row, "question", row.score),
    ),
    _Definition(
        "coding_repeated_mistake",
        "share",
        False,
        "Coding tasks with the mistake at first try",
        lambda row: _graded(row, "coding", row.repeated_mistake),
    ),
    _Definition(
        "coding_corrections",
        "count",
        False,
        "Times that failing tests were sent back",
        lambda row: _graded(row, "coding", row.corrections if row.grade == "tests" else None),
    ),
    _Definition("coding_solved", "share", True, "Coding tasks solved", lambda row: _graded(row, "coding", row.solved)),
    _Definition("cost_usd", "usd", False, "The agent's cost per run, at API prices", lambda row: row.agent_cost_usd),
    _Definition(
        "time_s",
        "seconds",
        False,
        "The agent's time per run",
        lambda row: None if row.duration_ms is None else row.duration_ms / 1000,
    ),
    _Definition("turns", "count", False, "The agent's turns per run", lambda row: row.turns),
)


def report(out: Path) -> "Report":
    """Compare the two conditions in a results folder. It only reads, so a run may still be going."""
    from homeostat_stats import Measure, Report, compare

    runs = {condition: read_rows(out, condition) for condition in CONDITIONS}
    if not any(runs.values()):
        raise BenchError(f"{out}: no results here. Make some with `homeostat bench run`, or name their folder.")
    measures = [
        Measure(
            definition.name,
            _by_task(runs["before"], definition.value),
            _by_task(runs["after"], definition.value),
            unit=definition.unit,
            higher_is_better=definition.higher_is_better,
            description=definition.description,
        )
        for definition in _DEFINITIONS
    ]
    try:
        comparison = compare(measures, primary=read_primary(out))
    except ValueError as error:
        raise BenchError(f"{out}: {error}") from None
    metadata = _metadata(runs)
    return Report(
        comparison,
        title="Claude Code with the plugin off (before) and on (after)",
        facts=_facts(metadata),
        warnings=tuple(_warnings(runs)),
        metadata=metadata,
    )


def _by_task(rows: Iterable[Row], value: Callable[[Row], float | None]) -> dict[str, list[float]]:
    repeats = defaultdict(list)
    for row in rows:
        if (number := value(row)) is not None:
            repeats[row.id].append(float(number))
    return dict(repeats)


def _distinct(rows: Iterable[Row], field: str) -> list[str]:
    return sorted({value for row in rows if (value := getattr(row, field))})


def _metadata(runs: Runs) -> dict[str, Any]:
    rows = [*runs["before"], *runs["after"]]
    days = [row.at.date().isoformat() for row in rows if row.at]
    coding = [row for row in rows if row.kind == "coding"]
    return {
        "schema": SCHEMA,
        "generatedAt": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "models": _distinct(rows, "model"),
        "judgeModels": _distinct(rows, "judge_model"),
        "repeats": {name: max(Counter(row.id for row in runs[name]).values(), default=0) for name in CONDITIONS},
        "dates": {"first": min(days, default=None), "last": max(days, default=None)},
        "tasks": {
            "questions": len({row.id for row in rows if row.kind == "question"}),
            "coding": len({row.id for row in coding}),
            "codingTests": len({row.id for row in coding if row.grade == "tests"}),
            "codingJudge": len({row.id for row in coding if row.grade == "judge"}),
        },
        "runs": {name: len(runs[name]) for name in CONDITIONS},
        "unfinished": {name: _unfinished(runs[name]) for name in CONDITIONS},
    }


def _unfinished(rows: Iterable[Row]) -> dict[str, int]:
    causes = Counter(row.error if row.error in _CAUSES else "other" for row in rows if row.error)
    return dict(sorted(causes.items()))


def _facts(metadata: Mapping[str, Any]) -> dict[str, str]:
    tasks, runs, repeats = metadata["tasks"], metadata["runs"], metadata["repeats"]
    coding = f"{tasks['coding']} ({tasks['codingTests']} graded by tests, {tasks['codingJudge']} by the judge)"
    facts = {
        "Model": ", ".join(metadata["models"]),
        "Judge": ", ".join(metadata["judgeModels"]),
        "Dates": " to ".join(dict.fromkeys(filter(None, metadata["dates"].values()))),
        "Questions": str(tasks["questions"] or ""),
        "Coding tasks": coding if tasks["coding"] else "",
        "Runs": f"{runs['before']} before and {runs['after']} after, up to {max(repeats.values())} of each task",
        "Unfinished": "; ".join(
            f"{name}: {', '.join(f'{count} {cause}' for cause, count in causes.items())}"
            for name, causes in metadata["unfinished"].items()
            if causes
        )
        or "none",
    }
    return {name: fact for name, fact in facts.items() if fact}


def _warnings(runs: Runs) -> Iterator[str]:
    """What, besides the plugin, may lie behind a difference. These are published, so they name no task."""
    for name in CONDITIONS:
        agents = (call for row in runs[name] for call in row.calls if call.kind != "judge")
        if guessed := sum(call.reported_usd is not None for call in agents):
            yield f"{guessed} of the `{name}` runs timed out and count in cost_usd at an estimate, not as measured."
    for name in CONDITIONS:
        if not runs[name]:
            yield f"`{name}` has not run, so nothing is compared. Use `homeostat bench run --condition {name}`."
            return
    for field, label in (("model", "model"), ("judge_model", "judge model"), ("cli_version", "CLI version")):
        before, after = (_distinct(runs[name], field) for name in CONDITIONS)
        if before and after and before != after:
            yield f"The conditions differ in {label}: {', '.join(before)} before, {', '.join(after)} after."
        elif len(mixed := before or after) > 1:
            yield f"The runs mix more than one {label}: {', '.join(mixed)}."
    if len(_distinct(runs["after"], "plugin")) > 1 or len(_distinct(runs["after"], "plugin_version")) > 1:
        yield "`after` mixes more than one plugin or version of it."

    versions = defaultdict(set)
    for row in (*runs["before"], *runs["after"]):
        if row.task_hash:
            versions[row.id].add(row.task_hash)
    if changed := sum(len(hashes) > 1 for hashes in versions.values()):
        yield f"{changed} of the tasks changed between runs. Delete the older rows and run them again."
    if lone := len({row.id for row in runs["before"]} ^ {row.id for row in runs["after"]}):
        yield f"{lone} of the tasks ran in one condition only. Only tasks that ran in both are compared."
    if (gap := _typical_gap(runs)) > _FAR_APART:
        days = round(gap / timedelta(days=1))
        yield f"The conditions ran about {days} days apart, and the model's service may have changed in between."


def _typical_gap(runs: Runs) -> timedelta:
    """The median time between a task's two conditions, which stays small when a `both` run is resumed weeks later."""
    before, after = (_by_task(runs[name], lambda row: row.at.timestamp() if row.at else None) for name in CONDITIONS)
    gaps = [abs(statistics.fmean(after[task]) - statistics.fmean(before[task])) for task in before.keys() & after]
    return timedelta(seconds=statistics.median(gaps) if gaps else 0)
