"""Splits the text under a header into cells."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from homeostat_sim._historian.cells import Cells
from homeostat_sim._historian.model import HistoryError, Ints, Mask
from homeostat_sim._historian.stamps import read_stamps
from homeostat_sim._historian.table import ExportTable, check_size

_BLOCK_BYTES = 2**23  # more than any header may have, and so any sensible row


def csv_rows(
    text: bytes, separator: str, after_line: int = 0, *, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line that it ends on."""
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = after_line
    try:
        for cells in reader:
            line = after_line + reader.line_num
            yield line, cells
    except csv.Error as error:
        fix = "close the quotation mark that opens here, or export the file again"
        raise HistoryError(f"the row is not valid CSV ({error})", fix, line + 1) from None


class CsvTable(ExportTable):
    """Every line is a row, even an empty one. Rows that are shorter than others are filled up with empty cells."""

    def __init__(self, text: bytes, separator: str, names: list[str], after_line: int, header_line: int | None) -> None:
        start = 0
        for _ in range(after_line):
            start = text.find(b"\n", start) + 1 or len(text)
        is_ended = text.endswith(b"\n") or start == len(text)
        # A view, since a copy would cost as much memory as the file.
        body = memoryview(text if is_ended else text + b"\n")[start:]
        if separator == " " or (text.find(b'"', start) >= 0 and text.find(b' "', start) >= 0):  # the first is faster
            body = memoryview(_without_padding(bytes(body), separator))
        self._text = body
        lines = after_line + 1 + np.arange(count := text.count(b"\n", start) + (not is_ended))
        check_size(count, len(names))
        self._columns, counts = _split(body, separator, len(names), count)
        if len(counts) < len(lines):
            # Arrow lets a stray quotation mark swallow rows, where the `csv` module names its line.
            lines = np.array([line for line, _ in csv_rows(bytes(body), separator, after_line, strict=True)])
        super().__init__(names, header_line, lines, separator)
        self._after_line = after_line
        if not is_ended and len(self) > 1 and counts[-1] < min(self._named, counts[:-1].max()):
            if not self.blank(np.array([len(self) - 1]))[0]:
                self.notes.append(f"line {lines[-1]} is cut short, and is left out")
            self.lines, self._columns = lines[:-1], [column[:-1] for column in self._columns]

    def column(self, index: int, rows: Ints | slice = slice(None)) -> Cells:
        return self._columns[index][rows]

    def kinds_of(self, rows: Ints) -> NDArray[np.int8]:
        cells = Cells.joined(column[rows] for column in self._columns[: len(self.names)])
        return read_stamps(cells).kinds.reshape(len(self.names), len(rows))

    def blank(self, rows: Ints) -> Mask:
        blank = np.ones(len(rows), bool)
        for column in self._columns:
            if blank.any():
                blank[blank] = column[rows[blank]].blank()
        return blank

    def blank_lines(self) -> Mask:
        newlines = np.flatnonzero(np.frombuffer(self._text, np.uint8) == ord("\n"))
        lines = Cells.from_bytes(bytes(self._text).replace(self.separator.encode(), b","), np.r_[0, newlines + 1])
        return lines.blank()[self.lines - self._after_line - 1]

    def check_width(self, rows: Ints | slice) -> None:
        chosen = np.arange(len(self))[rows]
        wrong = np.zeros(len(chosen), bool)
        for index in range(self._named, len(self._columns)):
            for layout in self.column(index, chosen).layouts():
                # Under a header's trailing separator, digits are the fraction of a number that was split at its comma.
                if text := layout.example:
                    wrong[layout.rows] |= text.isdigit() or index >= len(self.names)
        if wrong.any():
            reason = f"the row has more cells than the header's {self._named}"
            fix = "put numbers that hold a comma in quotation marks, or save the file with semicolons"
            raise HistoryError(reason, fix, self.line(chosen[wrong.argmax()]))

    @cached_property
    def _named(self) -> int:
        return max(index for index, name in enumerate(self.names) if name) + 1


def _without_padding(text: bytes, separator: str) -> bytes:
    """Arrow takes each space between columns for a separator, and a quotation mark after a space for text."""
    if separator == " ":
        return re.sub(rb"(?m)^ +| +$| +(?= )", b"", text)
    return re.sub(rb'(?m)(^|%s) +"' % re.escape(separator.encode()), rb'\1"', text)


def _split(text: memoryview, separator: str, width: int, lines: int) -> tuple[list[Cells], Ints]:
    """At least `width` columns, and how many cells each row has. Arrow reads rows of one width at a time."""
    first, others = _rows_of_width(text, separator, width)
    counts = np.full(len(first[0]) + sum(map(len, others.values())), width)
    if not others:
        return first, counts
    check_size(lines, widest := max(width, *others))
    parts = [first]
    for count, rows in others.items():
        counts[list(rows)] = count
        parts.append(_rows_of_width("\n".join([*rows.values(), ""]).encode(), separator, count)[0])
    order = np.argsort(np.concatenate([np.flatnonzero(counts == count) for count in (width, *others)]))
    for part in parts:
        part += [Cells.from_bytes(b"", np.zeros(len(part[0]) + 1))] * (widest - len(part))
    return [Cells.joined(pieces)[order] for pieces in zip(*parts, strict=True)], counts


def _rows_of_width(
    text: bytes | memoryview, separator: str, width: int
) -> tuple[list[Cells], dict[int, dict[int, str]]]:
    """The columns of the rows with this many cells, and the other rows' texts by their width and their position."""
    others: dict[int, dict[int, str]] = defaultdict(dict)
    if not text:
        return [Cells.of([])] * width, others

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 1] = row.text
        return "skip"

    names = [str(index) for index in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        fix = "close any quotation mark that is left open, or export the file again"
        raise HistoryError(f"a row is over {_BLOCK_BYTES >> 20} MB long", fix) from None
    pieces, columns = table.columns[::-1], []
    del table  # so that each column's pieces are freed as soon as they are joined
    while pieces:
        column = pieces.pop()
        columns.append(Cells(column.combine_chunks()) if len(column) else Cells.of([]))
    return columns, others
