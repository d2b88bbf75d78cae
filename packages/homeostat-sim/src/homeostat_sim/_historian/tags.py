"""Picks one tag's rows from a file that has a row for each tag and time, and refuses to join several tags."""

from collections.abc import Collection, Iterator

import numpy as np

from homeostat_sim._historian import names
from homeostat_sim._historian.columns import matching, only_column
from homeostat_sim._historian.model import Floats, HistoryError, Ints, Mask, Query, quote
from homeostat_sim._historian.stamps import Kind
from homeostat_sim._historian.table import ExportTable

_SAMPLE = 500  # rows, spread over the file, by which a column of labels is recognised


def find_values(table: ExportTable, query: Query) -> tuple[int, dict[int, Mask]]:
    """The column of values, and for each column that picks rows, the rows that it picks."""
    picks = {}
    own = matching(table, query.column)
    for name, wanted in query.where:
        # Where each tag has a column such as `Quality` beside it, the name means this tag's.
        beside = [index for index in matching(table, name) if index - 1 in own]
        index = beside[0] if len(beside) == 1 else only_column(table, "where", name)
        picks[index] = np.logical_or.reduce([_rows_with(table, index, value, f"where.{name}") for value in wanted])
    values, tags = names.value_columns(table.names), names.like(table.names, names.TAG)
    is_long = bool(values and tags)
    # In such a file, digits are more likely a tag's number than a column's position.
    if names.find(table.names, query.column) or (matching(table, query.column) and not is_long):
        return only_column(table, "column", query.column), picks
    texts = [index for index, kind in enumerate(table.kinds) if kind == Kind.TEXT]
    index_of_tag = next((index for index in (*tags, *texts) if _positions(table.labels(index)[0], query.column)), None)
    if index_of_tag is None:
        if is_long and not matching(table, query.column):
            raise names.unknown_name("column", query.column, table.labels(tags[0])[0], table.header_line, "tag")
        return only_column(table, "column", query.column), picks
    if not values:
        times = {*names.like(table.names, names.TIME), *(matching(table, query.time) if query.time else ())}
        values = [index for index, kind in enumerate(table.kinds) if kind == Kind.NUMBER and index not in times]
    if len(values) != 1:
        reason = f"{quote(query.column)} is a value in the column {quote(table.names[index_of_tag])}, and not a column"
        fix = f"set `column` to the column with the numbers, and add {_where(table, index_of_tag, query.column)}"
        raise HistoryError(reason, fix, table.header_line)
    rows = _rows_with(table, index_of_tag, query.column, "column")
    return values[0], picks | {index_of_tag: rows & picks.get(index_of_tag, True)}


def check_named_tags(
    table: ExportTable, value: int, rows: Ints | slice, picked: Collection[int], notes: list[str]
) -> None:
    """Where the header says that a column names tags, the rows may have only one of them."""
    for index in names.like(table.names, names.TAG):
        labels, positions = table.labels(index)
        present = [labels[position] for position in np.flatnonzero(np.bincount(positions[rows])) if labels[position]]
        if index in picked or index == value or len(present) < 2:
            continue
        if value in names.value_columns(table.names) and not picked:
            fix = f"set `column` to one of {names.listed(present)}"
            reason = f"{quote(table.names[value])} holds the values of {len(present)} tags"
            raise HistoryError(reason, fix, table.header_line)
        if table.kinds[index] == Kind.TEXT:
            notes.append(_joined(table, index, present))


def check_unnamed_tags(
    table: ExportTable, rows: Ints, seconds: Floats, ignored: Collection[int], notes: list[str]
) -> None:
    """Whatever the header says, labels that take turns or that each have times of their own mark several tags."""
    advances, goes_back = seconds[1:] > seconds[:-1], bool((seconds[1:] < seconds[:-1]).any())
    rows_per_time = len(seconds) / (int(np.count_nonzero(advances)) + 1)
    is_tangled = goes_back or rows_per_time > 1.25
    for index in _label_columns(table, rows, ignored, numbers_too=is_tangled):
        labels, positions = table.labels(index)
        own, is_text = positions[rows], table.kinds[index] == Kind.TEXT
        present = [labels[position] for position in np.flatnonzero(np.bincount(own))]
        changes = own[1:] != own[:-1]
        in_blocks = goes_back and changes.sum() == len(present) - 1
        # A state that is logged before and after each step changes only while the time stands still.
        in_turns = (changes & advances).sum() > advances.sum() / 4 and (is_text or len(present) <= 2 * rows_per_time)
        if is_tangled and (in_blocks or in_turns) and _untangles(own, seconds):
            reason = f"the rows are of {len(present)} tags, which the column {quote(table.names[index])} tells apart"
            fix = f"pick one, as with {_where(table, index, labels[own[0]])}"
            raise HistoryError(reason, fix, table.line(rows[changes.argmax() + 1]))
        if is_text and changes.mean() > 0.5 and _joined(table, index, present) not in notes:
            notes.append(_joined(table, index, present))


def _label_columns(table: ExportTable, rows: Ints, ignored: Collection[int], numbers_too: bool) -> Iterator[int]:
    """The columns that repeat a few words or whole numbers."""
    sample, qualities = rows[:: len(rows) // _SAMPLE + 1], names.like(table.names, names.QUALITY)
    for index, kind in sorted(enumerate(table.kinds), key=lambda pair: pair[1]):
        if len(rows) < 3 or index in (*ignored, *qualities) or kind > (Kind.NUMBER if numbers_too else Kind.TEXT):
            continue
        labels = table.column(index, sample).distinct()[0]
        if len(labels) < len(sample) and (kind == Kind.TEXT or all(map(str.isdecimal, labels))):
            yield index


def _untangles(labels: Ints, seconds: Floats) -> bool:
    """Whether nearly all of the times that repeat or go back are in order among the rows of their own label."""
    order = np.argsort(labels, kind="stable")
    own, mixed = np.diff(seconds[order])[np.diff(labels[order]) == 0], np.diff(seconds)

    def out_of_order(steps: Floats) -> int:
        return len(steps) - int(max(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)))

    return len(own) > 0 and out_of_order(own) < out_of_order(mixed) / 10


def _joined(table: ExportTable, index: int, labels: list[str]) -> str:
    found = f"rows with {names.listed(labels)} under {quote(table.names[index])} are read as one signal"
    return f"{found}; if they are different tags, pick one, as with {_where(table, index, labels[0])}"


def _where(table: ExportTable, index: int, value: str) -> str:
    return f"`where: {{{quote(table.names[index] or str(index + 1))}: {quote(value)}}}`"


def _positions(labels: list[str], wanted: str) -> list[int]:
    exact = [position for position, label in enumerate(labels) if label == wanted]
    return exact or [position for position, label in enumerate(labels) if names.plain(label) == names.plain(wanted)][:1]


def _rows_with(table: ExportTable, index: int, wanted: str, key: str) -> Mask:
    labels, positions = table.labels(index)
    found = _positions(labels, wanted.strip())
    if not found:
        raise names.unknown_name(key, wanted, labels, table.header_line, "row with")
    rows: Mask = positions == found[0]
    return rows
