"""From results to a report."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.measures import (
    MEASURES,
    Definition,
    Value,
    by_task,
    has_an_estimate,
    measure_named,
    measures_of,
)
from homeostat_bench._core.rows import TAUGHT_A_RULE, Design, Row
from homeostat_bench._report.facts import Runs, facts_of, metadata_of, published_cause
from homeostat_bench._report.folders import Results, read_results
from homeostat_bench._report.rules import SAME_CHECKS, rule_results
from homeostat_bench._report.warnings import LATE_MARGIN, SOME_TASKS, cautions_about, warnings_about

if TYPE_CHECKING:
    from homeostat_stats import Comparison, Failure, Report


@dataclass(frozen=True)
class OwnMeasures:
    """What a kind of task reports in place of the bench's measures."""

    measures: Sequence[Definition]
    solved: Value
    cost_per_solved: str
    """That measure in words."""


def report_on(
    folders: Sequence[Path],
    margin: float | None,
    tags: Collection[str] = (),
    read: Callable[[Path], Results] | None = None,
) -> "Report":
    """`margin` stands in for the one that the folders have recorded. `read` is for folders of another kind."""
    from homeostat_stats import Report

    results = read_results(folders, read)
    if tags:
        results = results.tagged(tags)
    flattering = {row.id for row in results.rows if TAUGHT_A_RULE in row.tags}
    fair = {row.id for row in results.rows} - flattering
    if flattering and fair:
        results = results.only(fair)
    design, runs, named = results.design, results.runs, bool(results.design.arms)
    baseline, *others = design.arm_names
    try:
        first, *rest = (compare_arm(runs, baseline, arm, design, margin) for arm in others or [baseline])
    except ValueError as error:
        raise BenchError(f"{', '.join(map(str, folders))}: {error}") from None
    metadata = metadata_of(runs, named=named)
    facts = {**facts_of(metadata, runs, named=named), **results.facts}
    warnings = [*results.warnings, *warnings_about(runs, named=named)]
    if margin not in (None, design.margin):
        warnings.append(LATE_MARGIN)
    if tags:
        metadata["tags"], facts["Tasks tagged"] = sorted(tags), " or ".join(sorted(tags))
        warnings.append(SOME_TASKS)
    cautions = list(cautions_about(results.rows))
    if flattering and fair:
        metadata["tasksSetApart"] = len(flattering)
        facts["Set apart"] = f"{len(flattering)} of the tasks, whose thread also gave a rule. See --tag {TAUGHT_A_RULE}"
    elif flattering:
        cautions.append("Each of these tasks comes from a thread that also gave a rule, which flatters the rules.")
    title = f"{', '.join(others)} against {baseline}" if others else f"{baseline} alone"
    return Report(
        first,
        title=title if named else "Claude Code with the plugin off (before) and on (after)",
        facts=facts,
        warnings=tuple(warnings),
        metadata=metadata,
        others=rest,
        more_runs=results.more_runs or _more_runs(results, whole_folder=len(folders) == 1 and not tags),
        transcripts=_transcripts(results),
        cautions=tuple(cautions),
        failures=tuple(_failures(results.rows)),
        rules=rule_results(results),
        rule_notes=[SAME_CHECKS] if any(row.rules_given == "plugin" for row in results.rows) else [],
    )


def compare_arm(
    runs: Runs, baseline: str, arm: str, design: Design, margin: float | None, own: "OwnMeasures | None" = None
) -> "Comparison":
    from homeostat_stats import Measure, Stopping, compare

    sides: tuple[Sequence[Row], Sequence[Row]] = runs[baseline], runs[arm] if arm != baseline else ()

    def observed(value: Value) -> tuple[dict[str, dict[int, float]], dict[str, dict[int, float]]]:
        return by_task(sides[0], value), by_task(sides[1], value)

    def runs_where(holds: Callable[[Row], bool], among: Iterable[Sequence[Row]] = sides) -> Measure:
        before, after = (by_task(filter(holds, side), lambda _: 1) for side in among)
        return Measure("runs", before, after)

    troubled = [[row for row in side if row.error or has_an_estimate(row)] for side in sides]

    measures = [
        Measure(
            one.name,
            *observed(one.value),
            unit=one.unit,
            higher_is_better=one.higher_is_better,
            description=one.description,
            mirrors=one.mirrors,
            success=one.success,
            doubtful=runs_where(one.is_doubtful, troubled),
        )
        for one in (
            own.measures if own else measures_of([row for rows in runs.values() for row in rows], design.primary)
        )
    ]
    # Both parts of the ratio come from the same runs: those with a cost and a grade.
    solved = own.solved if own else measure_named("coding_solved").value
    cost_per_solved = Measure(
        "cost_per_solved",
        *observed(lambda row: None if solved(row) is None else row.agent_cost_usd),
        unit="usd",
        higher_is_better=False,
        description=own.cost_per_solved if own else "The agent's cost of all coding runs, per solved one",
        per=Measure("solved", *observed(lambda row: None if row.agent_cost_usd is None else solved(row))),
    )
    measures.insert(len(MEASURES), cost_per_solved)  # programs may know it by its place
    stop = design.stop
    fixed = runs_where(lambda row: stop.was_fixed(row.id, row.repeat, row.condition))
    return compare(
        measures,
        primary=design.primary,
        alpha=design.alpha,
        margin=margin or design.margin,
        unfinished=Measure("unfinished", *observed(lambda row: bool(row.error))),
        until_clear=design.until_clear,
        first_round=design.first_round,
        names=(baseline, arm) if design.arms else None,
        stopping=Stopping(fixed=fixed, max_pairs=stop.max_pairs, rule=stop.rule),
    )


def _more_runs(results: Results, *, whole_folder: bool) -> str:
    design = results.design
    if design.primary is None:
        return "Name a `primary` measure in the task file, and run into a new folder with --until-clear."
    if not whole_folder:
        return "Run these tasks into a new folder with --until-clear."
    if design.until_clear:
        return "`homeostat bench run --until-clear` carries on, if need be with a higher --max-pairs or --budget."
    pairs = max(map(len, results.runs.values()))
    limit = f" --max-pairs {2 * pairs}" if 2 * pairs > design.stop.max_pairs else ""
    return f"`homeostat bench run --until-clear{limit}` adds them, and keeps every verdict that is found here."


def _failures(rows: Sequence[Row]) -> "Iterator[Failure]":
    from homeostat_stats import Failure

    for row in rows:
        failed = {
            "test": row.failed_tests,
            "check": [name for name, held in (row.checks or {}).items() if not held],
            "rule": [name for name, outcome in (row.rules or {}).items() if outcome == "broken"],
            "stop": [published_cause(row.error)] if row.error else [],
        }
        yield from (Failure(kind, name, row.id, row.condition) for kind, names in failed.items() for name in names)


def _transcripts(results: Results) -> dict[str, dict[str, list[tuple[str, Path]]]]:
    found: dict[str, dict[str, list[tuple[str, Path]]]] = defaultdict(lambda: defaultdict(list))
    for row in sorted(results.rows, key=lambda row: row.repeat):
        if file := results.transcripts.get((row.condition, row.id, row.repeat)):
            found[row.id][row.condition].append((row.summary, file))
    return {task: dict(arms) for task, arms in found.items()}
