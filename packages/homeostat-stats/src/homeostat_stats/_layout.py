"""What a report says, as plain strings that each format then escapes and arranges."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from homeostat_stats import _words as words
from homeostat_stats._answer import Answer, answer, method, names_in, next_step
from homeostat_stats._model import Comparison, Result, Summary
from homeostat_stats._runs import change

CODE = re.compile(r"`([\w .-]+)`")
"""In a sentence, the name of an arm or a command."""


@dataclass(frozen=True)
class Table:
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
    verdicts: Table
    unjudged: Table


@dataclass(frozen=True)
class Layout:
    title: str
    sections: Sequence[Section]
    next_step: str
    facts: Mapping[str, str]
    warnings: Sequence[str]
    details: Sequence[Table]
    notes: Sequence[str]


def lay_out(
    title: str,
    facts: Mapping[str, str],
    warnings: Sequence[str],
    comparisons: Sequence[Comparison],
    more_runs: str,
    tasks_detail: bool,
) -> Layout:
    comparisons = [replace(one, measures=_worth_showing(one)) for one in comparisons]
    results = [result for one in comparisons for result in one.measures]
    notes = method(comparisons)
    if unpaired := [result.name for result in results if 0 < result.paired_tasks < _tasks_in_either(result)]:
        notes.append(
            f"Some tasks have {words.listed([*dict.fromkeys(unpaired)])} on one side only. They count in that side's "
            "mean but not in the change, which may therefore differ from the gap between the means."
        )
    details = [_each_arm(comparisons), *([_each_task(comparisons)] if tasks_detail else [])]
    sections = [_section(one) for one in comparisons]
    return Layout(title, sections, next_step(comparisons, more_runs), facts, warnings, details, notes)


def one_line(text: str) -> str:
    """Text with nothing in it that could move a terminal's cursor, reorder a line or break a table's row."""
    return "".join(" " if unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp") else char for char in text)


def summaries(comparisons: Sequence[Comparison], measure: str) -> dict[str, Summary]:
    """A measure in each arm that has it, the baseline first."""
    found: dict[str, Summary] = {}
    for one in comparisons:
        for result in (result for result in one.measures if result.name == measure):
            for name, summary in zip(names_in(one), (result.before, result.after), strict=True):
                found.setdefault(name, summary)
    return found


def _worth_showing(comparison: Comparison) -> tuple[Result, ...]:
    """A measure that nobody took stays in the JSON, as does one that its mirror image shows the right way up."""
    primary = comparison.primary
    hidden = {
        result.name if result.mirrors == primary else result.mirrors for result in comparison.measures if result.mirrors
    }
    shown = [
        result
        for result in comparison.measures
        if result.name == primary or (result.name not in hidden and (result.before.tasks or result.after.tasks))
    ]
    return tuple(sorted(shown, key=lambda result: result.name != primary))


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
    verdicts = Table(title, (*header, "adj. p", "verdict"), "<>>>>><", rows)
    unjudged = Table(f"{title}, without a verdict", (*header, "why"), "<>>>><", others)
    return Section(comparison, answer(comparison), title, judged, verdicts, unjudged)


def _measures(comparisons: Sequence[Comparison]) -> dict[str, str]:
    """Each measure's unit. A ratio has no value for a task."""
    return {result.name: result.unit for one in comparisons for result in one.measures if result.verdict}


def _each_arm(comparisons: Sequence[Comparison]) -> Table:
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
    return Table("Each arm", header, "<<>>>>>", rows)


def _each_task(comparisons: Sequence[Comparison]) -> Table:
    arms = [*dict.fromkeys(name for one in comparisons for name in names_in(one))]
    with_change = len(arms) == 2
    rows = []
    for measure, unit in _measures(comparisons).items():
        by_arm = summaries(comparisons, measure)
        for task in {task for summary in by_arm.values() for task in summary.by_task}:
            values = [by_arm[arm].by_task.get(task) if arm in by_arm else None for arm in arms]
            moved = None if values[0] is None or values[-1] is None else change(values[0], values[-1])
            cells = [words.amount(value, unit) for value in values] + [words.signed(moved, unit)] * with_change
            rows.append((task, measure, *cells))
    rows.sort(key=lambda row: (len(row[0]) if row[0].isdigit() else 0, row[0]))
    header = ("task", "measure", *arms, *["change"] * with_change)
    return Table("Each task", header, "<<" + ">" * (len(header) - 2), rows)
