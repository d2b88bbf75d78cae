"""What a report says, as plain strings that each format then escapes and arranges."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from homeostat_stats import _words as words
from homeostat_stats._compare import change
from homeostat_stats._model import Comparison, Result


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    align: str
    """`<` or `>` for each column."""
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    title: str
    headline: str
    facts: Mapping[str, str]
    warnings: Sequence[str]
    comparison: Comparison
    verdicts: Table
    details: Sequence[Table]
    notes: Sequence[str]


def lay_out(
    title: str, facts: Mapping[str, str], warnings: Sequence[str], comparison: Comparison, tasks_detail: bool
) -> Layout:
    # A measure that nobody took stays in the JSON, but is only clutter for a reader.
    shown = [
        result
        for result in comparison.measures
        if result.before.tasks or result.after.tasks or result.name == comparison.primary
    ]
    comparison = Comparison(tuple(shown), comparison.primary)
    unpaired = [result.name for result in shown if 0 < result.paired_tasks < _tasks_in_either(result)]
    notes = words.method(comparison)
    if unpaired:
        notes.append(
            f"Some tasks have {words.listed(unpaired)} in one condition only. They count in that condition's mean "
            "but not in the change, which may therefore differ from the gap between the means."
        )
    details = [_conditions(shown), *([_tasks(shown)] if tasks_detail else [])]
    return Layout(title, words.headline(comparison), facts, warnings, comparison, _verdicts(comparison), details, notes)


def one_line(text: str) -> str:
    """Text with nothing in it that could move a terminal's cursor, reorder a line or break a table's row."""
    return "".join(" " if unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp") else char for char in text)


def _tasks_in_either(result: Result) -> int:
    return result.before.tasks + result.after.tasks - result.paired_tasks


def _verdicts(comparison: Comparison) -> Table:
    header = ("measure", "before", "after", "change", "95% interval", "better/worse/tied", "adj. p", "verdict")
    rows = [
        (
            result.name + (" (primary)" if result.name == comparison.primary else ""),
            words.amount(result.before.mean, result.unit),
            words.amount(result.after.mean, result.unit),
            words.signed(result.delta, result.unit),
            words.interval(result),
            f"{result.better}/{result.worse}/{result.tied}",
            words.p_value(result.p_adjusted),
            result.verdict,
        )
        for result in comparison.measures
    ]
    return Table("Verdicts", header, "<>>>>>><", rows)


def _conditions(results: Iterable[Result]) -> Table:
    header = ("measure", "condition", "tasks", "runs", "mean", "median", "spread of repeats")
    rows = [
        (
            result.name,
            condition,
            f"{summary.tasks:,}",
            f"{summary.runs:,}",
            words.amount(summary.mean, result.unit),
            words.amount(summary.median, result.unit),
            words.distance(summary.spread, result.unit),
        )
        for result in results
        for condition, summary in (("before", result.before), ("after", result.after))
    ]
    return Table("Each condition", header, "<<>>>>>", rows)


def _tasks(results: Iterable[Result]) -> Table:
    rows = []
    for result in results:
        for task in result.before.by_task.keys() | result.after.by_task.keys():
            before, after = result.before.by_task.get(task), result.after.by_task.get(task)
            moved = None if before is None or after is None else change(before, after)
            amounts = words.amount(before, result.unit), words.amount(after, result.unit)
            rows.append((task, result.name, *amounts, words.signed(moved, result.unit)))
    rows.sort(key=lambda row: (len(row[0]) if row[0].isdigit() else 0, row[0]))
    return Table("Each task", ("task", "measure", "before", "after", "change"), "<<>>>", rows)
