"""What, besides the treatment, may lie behind a difference. These are published, so they name no task."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from homeostat_bench._core.arm import identity_changes
from homeostat_bench._core.measures import CRASHES, by_task
from homeostat_bench._core.rows import Row
from homeostat_bench._report.facts import Runs, distinct, was_confined

_FAR_APART = timedelta(days=2)
LATE_MARGIN = "The margin is not the one that the runs were made under. One chosen to fit the results proves nothing."
SOME_TASKS = "This is only a part of the study. A part that was picked after seeing the results proves nothing."
_LABELS = {"model": "model", "judge_model": "judge model", "cli_version": "CLI version"}


def cautions_about(rows: Sequence[Row]) -> Iterator[str]:
    """For the report's first lines."""
    if loose := sum(not was_confined(row) for row in rows):
        which = "The runs" if loose == len(rows) else f"{loose} of the {len(rows)} runs"
        yield f"{which} were made without a sandbox, so an agent could have read the answers."


def warnings_about(runs: Runs, *, named: bool) -> Iterator[str]:
    for arm, own in runs.items():
        yield from _about_one_arm(arm, own)
    commands = [arm for arm, own in runs.items() if any(map(_is_an_unpriced_command, own))]
    if commands:
        yield f"The cost of {', '.join(f'`{arm}`' for arm in commands)} is unknown. It is not zero."
    yield from _of_the_runs(runs)
    for arm in (arm for arm, own in runs.items() if not own):
        if not named:
            yield f"`{arm}` has not run, so nothing is compared. Use `homeostat bench run --condition {arm}`."
            return
        yield f"`{arm}` has not run, so nothing is compared with it. Use `homeostat bench run --arms {arm}`."
    yield from _mixed_arms(runs) if named else _mixed_conditions(runs["before"], runs["after"])
    versions = defaultdict(set)
    for row in (row for own in runs.values() for row in own if row.task_hash):
        versions[row.id].add(row.task_hash)
    if changed := sum(len(hashes) > 1 for hashes in versions.values()):
        yield f"{changed} of the tasks changed between runs. Delete the older rows and run them again."
    (baseline, first), *others = runs.items()
    for arm, own in ((arm, own) for arm, own in others if own and first):
        one, both = (f"one of `{baseline}` and `{arm}`", f"`{baseline}` and `{arm}`") if named else ("", "")
        if lone := len({row.id for row in first} ^ {row.id for row in own}):
            yield f"{lone} of the tasks ran in {one or 'one condition'} only. Only tasks that ran in both are compared."
        if (gap := _typical_gap(first, own)) > _FAR_APART:
            apart = f"{both or 'The conditions'} ran about {round(gap / timedelta(days=1))} days apart"
            yield f"{apart}, and the model's service may have changed in between."


def _is_an_unpriced_command(row: Row) -> bool:
    return (row.identity or {}).get("agent") == "command" and row.agent_cost_usd is None


def _about_one_arm(arm: str, rows: Sequence[Row]) -> Iterator[str]:
    agents = (call for row in rows for call in row.calls if call.kind != "judge")
    if guessed := sum(call.reported_usd is not None for call in agents):
        yield f"{guessed} of the `{arm}` runs timed out and count in cost_usd at an estimate. No verdict rests on that."
    if crashed := sum(row.error in CRASHES for row in rows):
        yield f"In {crashed} of the {len(rows)} `{arm}` runs the agent crashed. No verdict rests on a crash."
    if cut_off := sum(bool(row.refused_hosts) for row in rows):
        yield f"In {cut_off} of the {len(rows)} `{arm}` runs the sandbox refused the agent a host. The rows say which."
    if (told := [row.treatment_used for row in rows if row.treatment_used is not None]) and not any(told):
        yield f"`{arm}` never used a skill or a tool that it adds, so no difference comes from using one."
    if refused := sum(bool(row.refused) for row in rows):
        yield f"In {refused} of the {len(rows)} `{arm}` runs the agent was refused a tool. The transcripts say which."


def _of_the_runs(runs: Runs) -> Iterator[str]:
    arms_by_warning: dict[str, dict[str, None]] = defaultdict(dict)
    for arm, own in runs.items():
        for warning in (warning for row in own for warning in row.warnings):
            arms_by_warning[warning][f"`{arm}`"] = None
    for warning, arms in arms_by_warning.items():
        yield warning if len(arms) == sum(map(bool, runs.values())) else f"{', '.join(arms)}: {warning}"
    if (jobs := max(row.jobs or 1 for own in runs.values() for row in own)) > 1:
        yield f"Up to {jobs} runs were made at once, so the times were taken under load."


def _mixed_conditions(first: Sequence[Row], second: Sequence[Row]) -> Iterator[str]:
    for field, label in _LABELS.items():
        before, after = distinct(first, field), distinct(second, field)
        if before and after and before != after:
            yield f"The conditions differ in {label}: {', '.join(before)} before, {', '.join(after)} after."
        elif len(mixed := before or after) > 1:
            yield f"The runs mix more than one {label}: {', '.join(mixed)}."
    if len(distinct(second, "plugin")) > 1 or len(distinct(second, "plugin_version")) > 1:
        yield "`after` mixes more than one plugin or version of it."


def _mixed_arms(runs: Runs) -> Iterator[str]:
    """Arms are meant to differ from each other, but not within themselves, nor in how they are graded and confined."""
    rows = [row for own in runs.values() for row in own]
    if len(judges := distinct(rows, "judge_model")) > 1:
        yield f"The runs mix more than one judge model: {', '.join(judges)}."
    if len({was_confined(row) for row in rows}) > 1:
        yield "Some runs were made in a sandbox, where an agent may run commands without asking, and some were not."
    for arm, own in runs.items():
        if len(versions := distinct(own, "cli_version")) > 1:
            yield f"`{arm}` mixes more than one version of its agent: {', '.join(versions)}."
        if any(any(identity_changes(own[0].identity or {}, row.identity or {})) for row in own):
            yield f"The rows of `{arm}` come from different set-ups. Delete the older ones and run them again."


def _typical_gap(first: Sequence[Row], second: Sequence[Row]) -> timedelta:
    """The median time between a task's two arms, which stays small when a study is resumed weeks later."""
    one, other = (by_task(rows, lambda row: row.at.timestamp() if row.at else None) for rows in (first, second))
    gaps = [abs(statistics.fmean(one[t].values()) - statistics.fmean(other[t].values())) for t in one.keys() & other]
    return timedelta(seconds=statistics.median(gaps) if gaps else 0)
