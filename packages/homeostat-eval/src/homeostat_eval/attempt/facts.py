"""What a comparison of attempts says besides its measures. It is published, so it names no task and no folder."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from homeostat_bench import Row
from homeostat_eval._scoring.score import OTHER_SET, Score
from homeostat_eval._tasks.task import Task
from homeostat_eval.attempt.task import prompt_hash

SCHEMA = "homeostat-eval-compare/1"
# A record's `error` is free text, so only these words are safe to publish.
_CAUSES = {
    *("timeout", "refusal", "max_output_tokens", "prompt_too_long", "error_max_turns", "error_max_budget_usd"),
    *("command-failed", "malformed_tool_call"),
}
_PLACES = {"endpoint": "at a chat endpoint", "codex": "in Codex", "command": "through a command"}


@dataclass(frozen=True)
class Run:
    task: Task
    repeat: int
    folder: Path
    first: Score | None
    final: Score
    record: Row | None


Runs = Mapping[str, Sequence[Run]]


def _distinct(runs: Sequence[Run], field: str) -> list[str]:
    return sorted({value for run in runs if run.record and (value := getattr(run.record, field))})


def _days(runs: Runs) -> dict[str, str | None]:
    days = [run.record.at.date().isoformat() for side in runs.values() for run in side if run.record and run.record.at]
    return {"first": min(days, default=None), "last": max(days, default=None)}


def _repeats(runs: Sequence[Run]) -> int:
    return max(Counter(run.task.id for run in runs).values(), default=0)


def _unfinished(runs: Sequence[Run]) -> dict[str, int]:
    errors = [run.record.error for run in runs if run.record and run.record.error]
    return dict(sorted(Counter(error if error in _CAUSES else "other" for error in errors).items()))


def metadata_of(runs: Runs) -> dict[str, Any]:
    both = [*runs["before"], *runs["after"]]
    sets = Counter({run.task.id: run.task.set for run in both}.values())
    return {
        "schema": SCHEMA,
        "generatedAt": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "models": _distinct(both, "model"),
        "modelsByCondition": {name: _distinct(side, "model") for name, side in runs.items()},
        "repeats": {name: _repeats(side) for name, side in runs.items()},
        "dates": _days(runs),
        "tasks": {name: sets[name] for name in ("core", "extended", "own", *sets.keys() & {"generated"})},
        **({"groups": groups} if (groups := _groups(runs)) else {}),
        "runs": {name: len(side) for name, side in runs.items()},
        "unfinished": {name: _unfinished(side) for name, side in runs.items()},
    }


def facts_of(runs: Runs) -> dict[str, str]:
    about = metadata_of(runs)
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
        **{f"{group['family']}, level {group['level']}": _in_words(group) for group in about.get("groups", ())},
    }
    return {name: fact for name, fact in facts.items() if fact}


def _who(runs: Sequence[Run]) -> str:
    def one(row: Row) -> str:
        place = _PLACES.get((row.identity or {}).get("agent", ""))
        aid = f"{'with' if row.condition == 'after' else 'without'} the {'skill' if place else 'plugin'}"
        return f"{row.model or 'an agent'} {place or 'in Claude Code'}, {aid}"

    return "; ".join(sorted({one(run.record) for run in runs if run.record}))


def warnings_about(runs: Runs, unselected: int) -> Iterator[str]:
    for name, side in runs.items():
        yield from _about_the_records(name, side)
        if not side:
            yield f"`{name}` has no attempt at these tasks, so nothing is compared."
        if missing := sum(any(error.code == "missing" for error in run.final.errors) for run in side):
            yield (
                f"`{name}` lacks {missing} of its {len(side)} solutions, and those count as failures. "
                "--only leaves out tasks that were not set."
            )
        if 0 < (undrafted := sum(run.first is None for run in side)) < len(side):
            yield f"`{name}` has no first draft for {undrafted} of its runs. The first-draft measures leave those out."
        fixed = [run for run in side if not run.task.family_name]
        if stale := sum(bool(run.record and run.record.prompt_hash != prompt_hash(run.task)) for run in fixed):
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


def _about_the_records(name: str, side: Sequence[Run]) -> Iterator[str]:
    records = [run.record for run in side if run.record]
    if strays := sum(run.final.unscored == OTHER_SET for run in side):
        yield f"{strays} of the answers in `{name}` are left out. For each, {OTHER_SET}."
    if unscored := sum(bool(run.final.unscored) for run in side) - strays:
        yield f"Homeostat failed to score {unscored} of the answers in `{name}`. Those are left out, not counted as 0."
    if guessed := sum(any(call.reported_usd is not None for call in record.calls) for record in records):
        yield f"{guessed} of the attempts in `{name}` timed out, and may count in cost_usd at an estimate."
    shells = (run.record for run in side if run.record and run.task.needs_shell)
    if exposed := sum((record.identity or {}).get("sandbox") != "on" for record in shells):
        yield f"{exposed} of the attempts in `{name}` had a shell and no sandbox, so could have read the answers."
    if records and all(called_no_tool(record) for record in records):
        yield f"No attempt in `{name}` called a tool. The server may not have passed the tools on."
    if (told := [r.treatment_used for r in records if r.treatment_used is not None]) and not any(told):
        yield f"`{name}` never used a skill or a tool that it adds."
    yield from (f"`{name}`: {one}" for one in dict.fromkeys(one for record in records for one in record.warnings))


def called_no_tool(row: Row) -> bool:
    """Of a model at an endpoint, whose server may not pass tools on."""
    return (row.identity or {}).get("agent") == "endpoint" and row.tools == {} and not row.refused


def _groups(runs: Runs) -> list[dict[str, Any]]:
    """The mean score of each family and level. A task counts once, as the mean of its repeats."""
    scores: dict[tuple[str, int], dict[tuple[str, str], list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, side in runs.items():
        for run in side:
            if run.task.family_name and run.final.score is not None:
                scores[run.task.family_name, run.task.level][name, run.task.id].append(run.final.score)
    groups = []
    for (family, level), found in sorted(scores.items()):
        means = {name: [statistics.fmean(own) for (of, _), own in found.items() if of == name] for name in runs}
        sides: dict[str, Any] = {
            name: {"tasks": len(own), "score": statistics.fmean(own) if own else None} for name, own in means.items()
        }
        groups.append({"family": family, "level": level, **sides})
    return groups


def _in_words(group: Mapping[str, Any]) -> str:
    sides = ((name, group[name]) for name in ("before", "after") if group[name]["tasks"])
    return ", ".join(
        f"{name} {one['score']:.2f} on {one['tasks']} task{'s' if one['tasks'] > 1 else ''}" for name, one in sides
    )
