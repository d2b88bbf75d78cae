"""From a results folder to a report. Its JSON holds aggregates only."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.measures import MEASURES, Value, by_task, measure_named
from homeostat_bench._core.rows import Design, Row, read_design, read_rows, transcript_file
from homeostat_bench._report.facts import Runs, facts_of, metadata_of
from homeostat_bench._report.warnings import LATE_MARGIN, warnings_about

if TYPE_CHECKING:
    from homeostat_stats import Comparison, Report


def report_on(out: Path, margin: float | None) -> "Report":
    """`margin` stands in for the one that the folder has recorded."""
    from homeostat_stats import Report

    design = read_design(out)
    runs = {arm: read_rows(out, arm) for arm in design.arm_names}
    if not any(runs.values()):
        raise BenchError(f"{out}: no results here. Make some with `homeostat bench run`, or name their folder.")
    baseline, *others = design.arm_names
    try:
        first, *rest = (compare_arm(runs, baseline, arm, design, margin) for arm in others or [baseline])
    except ValueError as error:
        raise BenchError(f"{out}: {error}") from None
    metadata = metadata_of(runs, named=bool(design.arms))
    title = f"{', '.join(others)} against {baseline}" if others else f"{baseline} alone"
    return Report(
        first,
        title=title if design.arms else "Claude Code with the plugin off (before) and on (after)",
        facts=facts_of(metadata, runs, named=bool(design.arms)),
        warnings=(
            *warnings_about(runs, named=bool(design.arms)),
            *[LATE_MARGIN] * (margin not in (None, design.margin)),
        ),
        metadata=metadata,
        others=rest,
        more_runs=_more_runs(design),
        transcripts=_transcripts(out, runs),
    )


def compare_arm(runs: Runs, baseline: str, arm: str, design: Design, margin: float | None) -> "Comparison":
    from homeostat_stats import Measure, compare

    sides: tuple[Sequence[Row], Sequence[Row]] = runs[baseline], runs[arm] if arm != baseline else ()

    def observed(value: Value) -> tuple[dict[str, dict[int, float]], dict[str, dict[int, float]]]:
        return by_task(sides[0], value), by_task(sides[1], value)

    measures: list[Measure] = [
        Measure(
            one.name,
            *observed(one.value),
            unit=one.unit,
            higher_is_better=one.higher_is_better,
            description=one.description,
            mirrors=one.mirrors,
        )
        for one in MEASURES
    ]
    # Both parts of the ratio come from the same runs: those with a cost and a grade.
    solved = measure_named("coding_solved").value
    measures.append(
        Measure(
            "cost_per_solved",
            *observed(lambda row: None if solved(row) is None else row.agent_cost_usd),
            unit="usd",
            higher_is_better=False,
            description="The agent's cost of all coding runs, per solved one",
            per=Measure("solved", *observed(lambda row: None if row.agent_cost_usd is None else solved(row))),
        )
    )
    return compare(
        measures,
        primary=design.primary,
        alpha=design.alpha,
        margin=margin or design.margin,
        unfinished=Measure("unfinished", *observed(lambda row: bool(row.error))),
        until_clear=design.until_clear,
        first_round=design.first_round,
        names=(baseline, arm) if design.arms else None,
    )


def _more_runs(design: Design) -> str:
    if design.primary is None:
        return "Name a `primary` measure in the task file, and run into a new folder with --until-clear."
    if design.until_clear:
        return "`homeostat bench run --until-clear` carries on, if need be with a higher --max-pairs or --budget."
    return "`homeostat bench run --until-clear` adds runs until the answer on these very tasks is clear."


def _transcripts(out: Path, runs: Runs) -> dict[str, dict[str, list[tuple[str, Path]]]]:
    found: dict[str, dict[str, list[tuple[str, Path]]]] = defaultdict(lambda: defaultdict(list))
    for arm, rows in runs.items():
        for row in sorted(rows, key=lambda row: row.repeat):
            if os.path.isfile(file := transcript_file(out, arm, row.id, row.repeat)):  # noqa: PTH113 (never raises)
                found[row.id][arm].append((row.summary, file))
    return {task: dict(arms) for task, arms in found.items()}
