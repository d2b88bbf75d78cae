"""From the rows under the header to one tag's history."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from homeostat_sim._historian import stamps, times
from homeostat_sim._historian.header import Columns, Header, find_columns, find_header, plain, rows, unknown_name
from homeostat_sim._historian.model import Cell, DateOrder, History, HistoryError, Mark, quote
from homeostat_sim._historian.numbers import is_gap, marks_used, read_numbers
from homeostat_sim._historian.order import in_order
from homeostat_sim._historian.text import read_text

_PLACEHOLDERS = (-9999.0, -99999.0, -999.25)


@dataclass
class _Body:
    """The rows that have a time. The lists run in step."""

    time_label: str
    """The time column's name, and the unit that a row under it may give."""
    times: list[Cell] = field(default_factory=list)
    parts: list[stamps.Stamp] = field(default_factory=list)
    """Empty where the times are plain numbers."""
    values: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)


def read_history(
    path: Path,
    column: str,
    time: str | None = None,
    *,
    date_order: DateOrder | None = None,
    decimal: Mark | None = None,
) -> History:
    """Read `column` against `time`, which is found if not named. Raises HistoryError instead of guessing."""
    notes: list[str] = []
    text = read_text(path, notes)
    header = find_header(text, column, time)
    columns = find_columns(header, column, time)
    body = _read_body(text, header, columns, notes)
    kept = _with_values(body, _of_tag(body, header, columns, column), column, notes)

    elsewhere = marks_used(cell for row in header.below for cell in row)
    cells = [(body.times[index][0], body.values[index]) for index in kept]
    values = read_numbers(cells, decimal, elsewhere, header.separator, notes)
    notes += [
        f"{value:g} is read as a real value; empty those cells if it stands for a missing one"
        for value in _PLACEHOLDERS
        if value in values
    ]
    if body.parts:
        seconds, start = times.from_stamps(body.times, body.parts, date_order, notes)
    elif times.unit_in(body.time_label) is None and (dates := times.unpacked(body.times)):
        seconds, start = times.from_stamps(dates, [_stamp(cell) for cell in dates], None, notes)
    else:
        numbers = read_numbers(body.times, decimal, elsewhere, header.separator, notes)
        seconds, start = times.from_numbers(numbers, body.time_label, body.times[0][0], notes)
    seconds, values = in_order(seconds[kept], values, [body.times[index] for index in kept], start, notes)
    if seconds[0] > 0:
        notes.append(f"the first value comes {seconds[0]:,.10g} s after the file's earliest row")
    return History(np.ascontiguousarray(seconds), np.ascontiguousarray(values), start, tuple(notes))


def _read_body(text: str, header: Header, columns: Columns, notes: list[str]) -> _Body:
    body = _Body(plain(header.names[columns.time[0]]))
    width = len(header.names)
    named = max(index for index, name in enumerate(header.names) if name) + 1
    unended_line = None if text.endswith("\n") else text.count("\n") + 1
    others: list[int] = []
    stray: Cell | None = None  # a value without a time, which only a footer may have
    for line, cells in rows(text, header.separator, header.line, strict=True):
        if line == unended_line and len(cells) < named and body.times:
            notes.append(f"line {line} is cut short, and is left out")
            break
        cells += [""] * (width - len(cells))
        when, value = " ".join(cells[index] for index in columns.time).strip(), cells[columns.value]
        stamp = stamps.split(when)
        if stamp is None and (body.parts or stamps.kind(when) != "number"):
            if not is_gap(value) and when[:1].isdigit():
                raise _not_a_time((line, when))
            if not body.times and times.unit_in(plain(when)) and len(when.split()) == 1:
                body.time_label += f" {plain(when)}"
            if body.times and not is_gap(value):
                stray = stray or (line, when)
            if body.times or not is_gap(value):
                others.append(line)
            continue
        if stray or (stamp and body.times and not body.parts):
            raise _not_a_time(stray or body.times[0])
        if any(cells[width:]) or any(map(str.isdigit, cells[named:])):
            fix = "put numbers that hold a comma in quotation marks, or save the file with semicolons"
            raise HistoryError(f"the row has more cells than the header's {named}", fix, line)
        if columns.quality is not None and cells[columns.quality].lower().startswith("bad"):
            value = "Bad"
        body.times.append((line, when))
        body.values.append(value)
        if stamp:
            body.parts.append(stamp)
        if columns.tag is not None:
            body.tags.append(cells[columns.tag])
    if not body.times:
        fix = "set `time` to a column of dates, such as 2024-01-31 08:00:00, or of seconds"
        raise HistoryError(f"no row has a time under {quote(header.names[columns.time[0]])}", fix, header.line)
    if others:
        notes.append(f"rows without a time are left out: {len(others):,}, from line {others[0]}")
    return body


def _of_tag(body: _Body, header: Header, columns: Columns, column: str) -> Sequence[int]:
    """The rows of the tag, where a file lists several in one column."""
    tags = list(dict.fromkeys(body.tags))
    named = [tag for tag in tags if tag == column] or [tag for tag in tags if plain(tag) == plain(column)]
    if named:
        return [index for index, tag in enumerate(body.tags) if tag == named[0]]
    if tags and plain(column) != plain(header.names[columns.value]):
        raise unknown_name("column", column, tags, header.line, "tag")
    if len(tags) > 1:
        fix = f"set `column` to one of them, such as {quote(tags[0])}"
        raise HistoryError(f"{quote(column)} holds the values of {len(tags)} tags", fix, header.line)
    return range(len(body.times))


def _with_values(body: _Body, indices: Sequence[int], column: str, notes: list[str]) -> list[int]:
    kept: list[int] = []
    gaps: list[int] = []
    for index in indices:
        (gaps if is_gap(body.values[index]) else kept).append(index)
    if gaps:
        common = Counter(body.values[index] for index in gaps).most_common(3)
        found = ", ".join(f"{count:,} {quote(text) if text else 'empty'}" for text, count in common)
        line = body.times[gaps[0]][0]
        if not kept:
            fix = "set `column` to a tag with numbers, or write states as 0 and 1"
            raise HistoryError(f"{quote(column)} holds no numbers ({found})", fix, line)
        notes.append(
            f"rows without a number are left out: {len(gaps):,} of {len(indices):,} ({found}), from line {line}"
        )
    return kept


def _stamp(cell: Cell) -> stamps.Stamp:
    stamp = stamps.split(cell[1])
    if stamp is None:
        raise _not_a_time(cell)
    return stamp


def _not_a_time(cell: Cell) -> HistoryError:
    line, text = cell
    reason = f"{quote(text)} cannot be read as a time like the others" if text else "the row has a value but no time"
    return HistoryError(reason, "write every time as in 2024-01-31 08:00:00, or every time as seconds", line)
