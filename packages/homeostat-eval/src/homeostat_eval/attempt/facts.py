"""What a comparison of attempts says besides its measures. It is published, so it names no task and no folder."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from homeostat_bench import Row
from homeostat_bench import runner as engine
from homeostat_eval._generated.text import in_words
from homeostat_eval._scoring.score import OTHER_SET, Score
from homeostat_eval._tasks.task import Task
from homeostat_eval.attempt.folders import CONDITIONS
from homeostat_eval.attempt.task import prompt_hash
from homeostat_eval.attempt.versions import VersionHistory

SCHEMA, SCHEMA_WITH_ARMS = "homeostat-eval-compare/1", "homeostat-eval-compare/2"
_PLACES = {"endpoint": "at a chat endpoint", "codex": "in Codex", "command": "through a command"}


@dataclass(frozen=True)
class Run:
    task: Task
    repeat: int
    folder: Path
    first: Score | None
    final: Score
    record: Row | None
    history: VersionHistory | None = None


Runs = Mapping[str, Sequence[Run]]


def _records(runs: Sequence[Run]) -> list[Row]:
    return [run.record for run in runs if run.record]


def _distinct(runs: Sequence[Run], field: str) -> list[str]:
    return engine.distinct(_records(runs), field)


def _is_named(runs: Runs) -> bool:
    return tuple(runs) != CONDITIONS


def metadata_of(runs: Runs) -> dict[str, Any]:
    """Answers that were made by hand have no records, so only the runs can be counted."""
    recorded = engine.metadata_of({name: _records(side) for name, side in runs.items()}, named=False)
    sets = Counter({run.task.id: run.task.set for side in runs.values() for run in side}.values())
    return {
        "schema": SCHEMA_WITH_ARMS if _is_named(runs) else SCHEMA,
        "generatedAt": recorded["generatedAt"],
        "models": recorded["models"],
        "modelsByCondition": {name: _distinct(side, "model") for name, side in runs.items()},
        "repeats": {name: max(Counter(run.task.id for run in side).values(), default=0) for name, side in runs.items()},
        "dates": recorded["dates"],
        "tasks": {name: sets[name] for name in ("core", "extended", "own", *sets.keys() & {"generated"})},
        **({"groups": groups} if (groups := _groups(runs)) else {}),
        "runs": {name: len(side) for name, side in runs.items()},
        "unfinished": recorded["unfinished"],
    }


def facts_of(runs: Runs) -> dict[str, str]:
    about, named = metadata_of(runs), _is_named(runs)
    unfinished = [
        f"{name}: {', '.join(f'{count} {cause}' for cause, count in causes.items())}"
        for name, causes in about["unfinished"].items()
        if causes
    ]
    counts = in_words(f"{count} of {name}" if named else f"{count} {name}" for name, count in about["runs"].items())
    facts = {
        **{f"Arm {name}": _set_up(_records(side)) for name, side in runs.items() if named},
        **{name.capitalize(): _who(side) for name, side in runs.items() if not named},
        "Dates": " to ".join(dict.fromkeys(filter(None, about["dates"].values()))),
        "Tasks": ", ".join(f"{count} {name}" for name, count in about["tasks"].items() if count),
        "Runs": f"{counts}, up to {max(about['repeats'].values())} of each task",
        "Unfinished": "; ".join(unfinished),
        **{f"{group['family']}, level {group['level']}": _in_words(group) for group in about.get("groups", ())},
    }
    return {name: fact for name, fact in facts.items() if fact}


def _set_up(rows: Sequence[Row]) -> str:
    skill = ", with the skill" if any((row.identity or {}).get("skill") for row in rows) else ""
    return engine.set_up_in_words(rows) + skill


def _who(runs: Sequence[Run]) -> str:
    def one(row: Row) -> str:
        identity = row.identity or {}
        is_aided = any(identity.get(part) for part in ("skill", "plugin", "files"))
        if row.condition not in CONDITIONS or (row.isolation and is_aided != (row.condition == "after")):
            return _set_up([row])  # an arm of a file, which may be anything
        place = _PLACES.get(identity.get("agent", ""))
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
    versions = [_distinct(side, "cli_version") for side in runs.values()]
    if not _is_named(runs) and all(versions) and versions[0] != versions[1]:
        before, after = map(", ".join, versions)
        yield f"The conditions differ in CLI version: {before} before, {after} after."
    tasks = [{run.task.id for run in side} for side in runs.values()]
    if all(tasks) and (lone := len(set.union(*tasks) - set.intersection(*tasks))):
        where = "some arms" if _is_named(runs) else "one condition"
        yield f"{lone} of the tasks ran in {where} only. Only tasks that ran in both are compared."
    yield from _about_the_versions(runs)
    if unselected:
        yield f"Solutions to other tasks ({unselected}) were left out. --set, --only and --tasks pick the tasks."


def _about_the_versions(runs: Runs) -> Iterator[str]:
    everything = [run for side in runs.values() for run in side]
    if not (histories := [run.history for run in everything if run.history]):
        return
    if lacking := len(everything) - len(histories):
        yield f"{lacking} of the answers have no versions. Time and cost to success leave those out."
    if len({history.limit_s for history in histories}) > 1:
        yield "The attempts had different time limits. A failure counts at the longest."
    if spread := sum(history.cost_by_time for history in histories):
        yield f"In {spread} of the attempts the agent told only its whole cost, so the cost so far goes by the time."
    if (jobs := max(row.jobs or 1 for row in _records(everything))) > 1:
        yield f"Up to {jobs} attempts were made at once, so the times were taken under load."


def _about_the_records(name: str, side: Sequence[Run]) -> Iterator[str]:
    records = _records(side)
    if strays := sum(run.final.unscored == OTHER_SET for run in side):
        yield f"{strays} of the answers in `{name}` are left out. For each, {OTHER_SET}."
    if unscored := sum(bool(run.final.unscored) for run in side) - strays:
        yield f"Homeostat failed to score {unscored} of the answers in `{name}`. Those are left out, not counted as 0."
    if guessed := sum(any(call.reported_usd is not None for call in record.calls) for record in records):
        yield f"{guessed} of the attempts in `{name}` timed out, and may count in cost_usd at an estimate."
    shells = (run.record for run in side if run.record and run.task.needs_shell)
    if exposed := sum(not engine.was_confined(record) for record in shells):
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
        groups.append({"family": family, "level": level, **({"arms": sides} if _is_named(runs) else sides)})
    return groups


def _in_words(group: Mapping[str, Any]) -> str:
    arms = group.get("arms") or {name: group[name] for name in CONDITIONS}
    sides = ((name, one) for name, one in arms.items() if one["tasks"])
    return ", ".join(
        f"{name} {one['score']:.2f} on {one['tasks']} task{'s' if one['tasks'] > 1 else ''}" for name, one in sides
    )
