"""What a report says, as plain strings that each format then escapes and arranges."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from homeostat_stats import _words as words
from homeostat_stats._answer import Answer, answer, method, next_step
from homeostat_stats._decision import Decision, decide
from homeostat_stats._model import Comparison, Result
from homeostat_stats._roles import arms_in, names_in, summaries, worth_showing
from homeostat_stats._rules import ADVICE, RuleResult, findings_by_arm
from homeostat_stats._runs import change
from homeostat_stats._tasks import Failure, TaskRow, grouped, task_rows

if TYPE_CHECKING:
    from homeostat_stats._report import Report

_MOST_FAILURES = 100
CODE = re.compile(r"`([\w .-]+)`")
"""In a sentence, the name of an arm or a command."""


@dataclass(frozen=True)
class ReportTable:
    title: str
    header: Sequence[str]
    align: str
    """`<` or `>` for each column."""
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    """One arm against the baseline."""

    comparison: Comparison
    answer: Answer
    title: str
    judged: Sequence[Result]
    """The primary measure, and those that could have had a verdict."""
    verdicts: ReportTable
    unjudged: ReportTable


@dataclass(frozen=True)
class ReportLayout:
    title: str
    decision: Decision
    cautions: Sequence[str]
    next_step: str
    sections: Sequence[Section]
    facts: Mapping[str, str]
    warnings: Sequence[str]
    about_tasks: Sequence[str]
    about_rules: Sequence[str]
    rules: ReportTable
    failures: ReportTable
    grid: Sequence[TaskRow]
    details: Sequence[ReportTable]
    notes: Sequence[str]


def lay_out(report: "Report", warnings: Sequence[str], tasks_detail: bool) -> ReportLayout:
    """Without `tasks_detail` the layout holds no name of a task, a test or a rule, so no format can leak one."""
    comparisons = [replace(one, measures=worth_showing(one)) for one in report.comparisons]
    results = [result for one in comparisons for result in one.measures]
    notes = method(comparisons)
    if unpaired := [result.name for result in results if 0 < result.paired_tasks < _tasks_in_either(result)]:
        notes.append(
            f"Some tasks have {words.listed([*dict.fromkeys(unpaired)])} on one side only. They count in that side's "
            "mean but not in the change, which may therefore differ from the gap between the means."
        )
    grid, arms = task_rows(comparisons), arms_in(comparisons)
    return ReportLayout(
        title=report.title,
        decision=decide(comparisons),
        cautions=report.cautions,
        next_step=next_step(comparisons, report.more_runs),
        sections=[_section(one) for one in comparisons],
        facts={str(name): str(fact) for name, fact in report.facts.items()},
        warnings=warnings,
        about_tasks=[*_about_tasks(grid, tasks_detail)],
        about_rules=[*_about_rules(report.rules, tasks_detail), *report.rule_notes] if report.rules else [],
        rules=_each_rule(report.rules, arms[0], tasks_detail),
        failures=_failures(report.failures if tasks_detail else (), arms),
        grid=grid if tasks_detail else [],
        details=[_each_arm(comparisons), *([_each_task(comparisons)] if tasks_detail else [])],
        notes=notes,
    )


def one_line(text: str) -> str:
    """Text with nothing in it that could move a terminal's cursor, reorder a line or break a table's row."""
    if text.isprintable():
        return text
    return "".join(" " if unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp") else char for char in text)


def _about_tasks(grid: Sequence[TaskRow], named: bool) -> Iterator[str]:
    for always, advice in (
        ("passes", "Swap in harder ones for the next study"),
        ("fails", "Read a run to see whether they are fair"),
    ):
        if rows := [row for row in grid if row.always == always]:
            measures = words.listed([*dict.fromkeys(row.measure for row in rows)])
            names = f": {words.listed([row.task for row in rows])}" if named else ""
            yield (
                f"Every arm always {always} {len(rows):,} of the {words.counted(len(grid), 'task')}{names}. Such tasks "
                f"cost money and tell nothing about {measures}. {advice}."
                + ("" if named else " `--tasks-detail` names them.")
            )


def _about_rules(rules: Sequence[RuleResult], named: bool) -> Iterator[str]:
    for arm, counts in findings_by_arm(rules).items():
        yield f"Rules by finding in `{arm}`: {', '.join(f'{finding} ({n})' for finding, n in counts.items())}."
    if not named:
        yield "The rules are numbered here. `--tasks-detail` gives their ids."


def _each_rule(rules: Sequence[RuleResult], baseline: str, named: bool) -> ReportTable:
    def evidence(one: RuleResult) -> str:
        if one.finding == "not needed":
            return f"kept at least {math.floor(100 * one.before.at_least)}% of the time without it"
        if one.finding == "helps":
            return f"p {words.p_value(one.p)}"
        return f"missed in {words.counted(one.missed, 'run')}" if one.missed else ""

    numbers = {rule: f"rule {n}" for n, rule in enumerate(dict.fromkeys(one.rule for one in rules), 1)}
    rows = [
        (
            one.rule if named else numbers[one.rule],
            one.arm,
            *(f"{side.kept} of {side.runs}" for side in (one.before, one.after)),
            one.finding,
            one.advice,
            evidence(one),
        )
        for one in sorted(rules, key=lambda one: [*ADVICE].index(one.finding))
    ]
    return ReportTable(
        "Each rule", ("rule", "arm", f"kept in {baseline}", "in the arm", "finding", "advice", "why"), "<<>><<<", rows
    )


def _failures(failures: Sequence[Failure], arms: Sequence[str]) -> ReportTable:
    groups = grouped(failures)
    rows = [
        (group.kind, group.name, *(str(group.runs.get(arm, 0)) for arm in arms), words.some(group.tasks, 3))
        for group in groups[:_MOST_FAILURES]
    ]
    cut = f" (the {_MOST_FAILURES} of {len(groups):,} that differ most)" if len(groups) > _MOST_FAILURES else ""
    return ReportTable(
        f"Failed runs, by their cause{cut}", ("kind", "name", *arms, "tasks"), f"<<{'>' * len(arms)}<", rows
    )


def _tasks_in_either(result: Result) -> int:
    return result.before.tasks + result.after.tasks - result.paired_tasks


def _section(comparison: Comparison) -> Section:
    baseline, arm = names_in(comparison)
    paired = [result for result in comparison.measures if result.paired_tasks]
    judged = [one for one in paired if one.name == comparison.primary or one.verdict not in ("too few tasks", None)]

    def amounts(result: Result) -> tuple[str, ...]:
        relative = f" ({words.percent(result.percent)})" if result.percent is not None else ""
        return (
            result.name + (" (primary)" if result.name == comparison.primary else ""),
            words.amount(result.before.mean, result.unit),
            words.amount(result.after.mean, result.unit),
            words.signed(result.delta, result.unit) + relative,
            words.interval(result),
        )

    rows = [(*amounts(result), words.p_value(result.p_adjusted), str(result.verdict)) for result in judged]
    others = [(*amounts(one), one.verdict or "not tested") for one in paired if one not in judged]
    title, header = f"{arm} against {baseline}", ("measure", baseline, arm, "change", "plausibly")
    verdicts = ReportTable(title, (*header, "adj. p", "verdict"), "<>>>>><", rows)
    unjudged = ReportTable(f"{title}, without a verdict", (*header, "why"), "<>>>><", others)
    return Section(comparison, answer(comparison), title, judged, verdicts, unjudged)


def _measures(comparisons: Sequence[Comparison]) -> dict[str, str]:
    """Each measure's unit. A ratio has no value for a task."""
    return {result.name: result.unit for one in comparisons for result in one.measures if result.verdict}


def _each_arm(comparisons: Sequence[Comparison]) -> ReportTable:
    header = ("measure", "arm", "tasks", "runs", "mean", "median", "spread of repeats")
    rows = [
        (
            measure,
            arm,
            f"{summary.tasks:,}",
            f"{summary.runs:,}",
            words.amount(summary.mean, unit),
            words.amount(summary.median, unit),
            words.distance(summary.spread, unit),
        )
        for measure, unit in _measures(comparisons).items()
        for arm, summary in summaries(comparisons, measure).items()
    ]
    return ReportTable("Each arm", header, "<<>>>>>", rows)


def _each_task(comparisons: Sequence[Comparison]) -> ReportTable:
    arms = arms_in(comparisons)
    with_change = len(arms) == 2
    rows = []
    for measure, unit in _measures(comparisons).items():
        by_arm = summaries(comparisons, measure)
        for task in {task for summary in by_arm.values() for task in summary.by_task}:
            values = [by_arm[arm].by_task.get(task) if arm in by_arm else None for arm in arms]
            moved = None if values[0] is None or values[-1] is None else change(values[0], values[-1])
            cells = [words.amount(value, unit) for value in values]
            rows.append((task, measure, *cells, *([words.signed(moved, unit)] if with_change else [])))
    rows.sort(key=lambda row: words.natural_order(row[0]))
    header = ("task", "measure", *arms, *(["change"] if with_change else []))
    return ReportTable("Each task", header, "<<" + ">" * (len(header) - 2), rows)
