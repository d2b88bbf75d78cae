"""The page's grid of tasks and arms, and under it each task's runs side by side."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from homeostat_stats import _words as words
from homeostat_stats._markup import escaped, folded, tag
from homeostat_stats._tasks import Cell, TaskRow
from homeostat_stats._transcript import rendered

SavedRuns = Sequence[tuple[str, Path]]
"""Each run's result in a word or two, and its transcript."""
Transcripts = Mapping[str, Mapping[str, SavedRuns]]

# A page must stay quick to open and small enough to send. Past these limits, runs are links.
_MOST_CHARACTERS = 6_000_000
_MOST_TASKS = 60


def tasks_and_runs(
    rows: Sequence[TaskRow], transcripts: Transcripts, arms: Sequence[str], folder: Path
) -> tuple[str, str]:
    """The two parts of the page. Both have the tasks in the order of `rows`."""
    tasks = [task for task in dict.fromkeys([*(row.task for row in rows), *sorted(transcripts)]) if task in transcripts]
    anchors = {task: f"task-{number}" for number, task in enumerate(tasks, 1)}
    return _grid(rows, arms, anchors) if rows else "", _runs(transcripts, anchors, arms, folder) if tasks else ""


def _grid(rows: Sequence[TaskRow], arms: Sequence[str], anchors: Mapping[str, str]) -> str:
    (usual, _), *_ = Counter(row.measure for row in rows).most_common(1)

    def line(row: TaskRow) -> str:
        name = f'<a href="#{anchors[row.task]}">{escaped(row.task)}</a>' if row.task in anchors else escaped(row.task)
        measure = tag("small", f" {row.measure}", "quiet") if row.measure != usual else ""
        return f"<tr><th>{name}{measure}</th>{''.join(_cell(row.cells.get(arm)) for arm in arms)}</tr>\n"

    header = "".join(tag("th", name) for name in ("task", *arms))
    about = (
        f"Each cell is {usual}, as the mean of a task's runs. Green is good and red is bad. The arms differ on "
        f"{sum(row.gap > 0 for row in rows):,} of {words.counted(len(rows), 'task')}, which come first."
    )
    table = f'<table class="grid"><thead><tr>{header}</tr></thead><tbody>{"".join(map(line, rows))}</tbody></table>'
    return (
        tag("p", about + (" A task's name leads to its runs." if anchors else ""), "quiet")
        + f'<div class="wide">{table}</div>'
    )


def _cell(cell: Cell | None) -> str:
    if cell is None:
        return tag("td", words.MISSING)
    # The two ends are kept for tasks on which every run went the same way.
    shade = 4 * int(cell.merit) if cell.merit in (0, 1) else min(3, max(1, round(4 * cell.merit)))
    return tag("td", cell.text, f"merit-{shade}")


def _runs(transcripts: Transcripts, anchors: Mapping[str, str], arms: Sequence[str], folder: Path) -> str:
    panels: list[str] = []
    size = shown = 0
    for task, anchor in anchors.items():
        in_full = shown < _MOST_TASKS and size < _MOST_CHARACTERS
        columns = "".join(_column(arm, transcripts[task].get(arm, ()), folder, in_full) for arm in arms)
        # A browser opens a closed fold when a link leads to something inside it.
        content = f'<div class="columns" id="{anchor}">{columns}</div>'
        panels.append(folded(escaped(task), content, "task", is_open=not panels))
        size, shown = size + len(columns), shown + in_full
    about = (
        "Each arm shows one run with its most usual result. The links work while this page stays where it was saved."
    )
    if shown < len(panels):
        about += f" Only the first {words.counted(shown, 'task')} are shown in full, and the rest have links."
    more = folded(f"{len(panels) - 15:,} more tasks", "\n".join(panels[15:])) if panels[15:] else ""
    return "\n".join([tag("h2", "The runs, side by side"), tag("p", about, "quiet"), *panels[:15], more])


def _column(arm: str, runs: SavedRuns, folder: Path, in_full: bool) -> str:
    links = (
        f'<a href="{quote(os.fsencode(os.path.relpath(file, folder)))}">{escaped(text)}</a>' for text, file in runs
    )
    head = f"<header>{tag('h3', arm)}<p>{' · '.join(links) or 'No transcript.'}</p></header>"
    if not runs or not in_full:
        return f"<section>{head}</section>"
    results = Counter(text for text, _ in runs)
    _, typical = max(runs, key=lambda run: results[run[0]])
    return f"<section>{head}{rendered(typical)}</section>"
