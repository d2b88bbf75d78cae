"""How each task went in each arm, and which tests, checks and rules the runs failed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from homeostat_stats import _words as words
from homeostat_stats._model import Comparison
from homeostat_stats._roles import quality_in, summaries, worth_showing


@dataclass(frozen=True)
class Failure:
    """One thing that one run failed. `kind` is a word such as `test`, `check` or `rule`."""

    kind: str
    name: str
    task: str
    arm: str


@dataclass(frozen=True)
class FailureGroup:
    kind: str
    name: str
    runs: Mapping[str, int]
    """By arm."""
    tasks: Sequence[str]


@dataclass(frozen=True)
class Cell:
    merit: float
    """From 0 for the worst to 1 for the best, whichever way the measure runs."""
    text: str


@dataclass(frozen=True)
class TaskRow:
    task: str
    measure: str
    cells: Mapping[str, Cell]
    """By arm."""
    is_share: bool

    @property
    def gap(self) -> float:
        """How far the arms lie apart, as a standard deviation."""
        return round(float(np.std([cell.merit for cell in self.cells.values()])), 9)

    @property
    def always(self) -> Literal["passes", "fails"] | None:
        merits = {cell.merit for cell in self.cells.values()}
        if len(self.cells) < 2 or not self.is_share:
            return None
        return "passes" if merits == {1} else "fails" if merits == {0} else None


def task_rows(comparisons: Sequence[Comparison]) -> list[TaskRow]:
    """Those on which the arms differ most come first. A task without the main measure shows another one of success."""
    first = comparisons[0]
    successes = [result for result in worth_showing(first) if result.success]
    rows: dict[str, TaskRow] = {}
    for result in filter(None, [quality_in(first), *successes]):
        by_arm = summaries(comparisons, result.name)
        values = [value for summary in by_arm.values() for value in summary.by_task.values()]
        low, high = min([0, *values]), max([1, *values])
        cells: dict[str, dict[str, Cell]] = defaultdict(dict)
        for arm, summary in by_arm.items():
            for task, value in summary.by_task.items():
                merit = (value - low if result.higher_is_better else high - value) / (high - low)
                cells[task][arm] = Cell(merit, words.amount(value, result.unit))
        found = {task: TaskRow(task, result.name, own, result.unit == "share") for task, own in cells.items()}
        rows = found | rows
    return sorted(rows.values(), key=lambda row: (-row.gap, row.always or "", words.natural_order(row.task)))


def grouped(failures: Iterable[Failure]) -> list[FailureGroup]:
    """Those that set the arms apart most come first, and then the most frequent.

    Tests that failed in the same tasks and arms are one group, since a broken import fails a whole file of them.
    """
    by_name: dict[tuple[str, str], list[Failure]] = defaultdict(list)
    for failure in failures:
        by_name[failure.kind, failure.name].append(failure)
    arms = {failure.arm for own in by_name.values() for failure in own}
    alike: dict[tuple[str, str, tuple[tuple[str, str], ...]], list[str]] = defaultdict(list)
    for (kind, name), own in sorted(by_name.items()):
        alike[kind, "" if kind == "test" else name, tuple(sorted((one.task, one.arm) for one in own))].append(name)
    groups = [
        FailureGroup(
            kind,
            words.some(names, 1),
            Counter(arm for _, arm in runs),
            sorted({task for task, _ in runs}, key=words.natural_order),
        )
        for (kind, _, runs), names in alike.items()
    ]

    def interest(group: FailureGroup) -> tuple[int, int]:
        counts = [group.runs.get(arm, 0) for arm in arms]
        return min(counts) - max(counts), -sum(counts)

    return sorted(groups, key=interest)
