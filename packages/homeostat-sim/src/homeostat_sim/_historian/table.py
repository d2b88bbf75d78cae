"""The rows under a header, whichever kind of file they came from."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._historian.cells import Cells, Column
from homeostat_sim._historian.model import HistoryError, Ints, Mark, Mask
from homeostat_sim._historian.numbers import marks_used
from homeostat_sim._historian.stamps import Kind, read_stamps

_MAX_LINES, MAX_CELLS = 3_000_000, 50_000_000
_KIND_ROWS, _SAMPLE_ROWS = 30, 200


def check_size(lines: int, columns: int, most_lines: int = _MAX_LINES) -> None:
    if lines > most_lines or lines * columns > MAX_CELLS:
        size = f"{most_lines:,} lines" if lines > most_lines else f"{MAX_CELLS:,} cells"
        raise HistoryError(f"the file has over {size}", "export fewer tags or a shorter period")


class ExportTable:
    """`lines` has the line of the file on which each row ends."""

    def __init__(self, names: list[str], header_line: int | None, lines: Ints, separator: str = "") -> None:
        self.names, self.header_line, self.lines, self.separator = names, header_line, lines, separator
        self.notes: list[str] = []
        self._labels: dict[int, tuple[list[str], Ints]] = {}

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, index: int, rows: Ints | slice = slice(None)) -> Column:
        raise NotImplementedError

    def blank(self, rows: Ints) -> Mask:
        """Which of these rows hold nothing at all."""
        return np.zeros(len(rows), bool)

    def check_width(self, rows: Ints | slice) -> None:
        """Raises HistoryError if one of these rows has cells that the header does not account for."""

    def blank_lines(self) -> Mask:
        """The rows without so much as a separator or a pair of quotation marks."""
        return np.zeros(len(self), bool)

    def labels(self, index: int) -> tuple[list[str], Ints]:
        """The different texts in a column, and the position of each row's among them."""
        if index not in self._labels:
            self._labels[index] = self.column(index).distinct()
        return self._labels[index]

    def kinds_of(self, rows: Ints) -> NDArray[np.int8]:
        """The kind of each cell, by column and then by row."""
        return np.array([read_stamps(self.column(index, rows)).kinds for index in range(len(self.names))])

    def line(self, row: int) -> int:
        return int(self.lines[row])

    def position(self, name: str) -> int | None:
        """The column that a number stands for, counting from 1. Not where numbers may be names."""
        if name.isdecimal() and len(name) < 10 and not any(map(str.isdecimal, self.names)):
            return int(name) - 1 if 1 <= int(name) <= len(self.names) else None
        return None

    @cached_property
    def first_rows(self) -> Ints:
        """The rows from which columns are recognised."""
        rows = np.arange(min(len(self), 10 * _SAMPLE_ROWS))
        return rows[~self.blank(rows)][:_SAMPLE_ROWS]

    @cached_property
    def kinds(self) -> list[Kind]:
        """What each column mostly holds, apart from text."""
        found = []
        for column in self.kinds_of(self.first_rows[:_KIND_ROWS]).tolist():
            kinds = [kind for kind in column if kind]
            # Spreadsheets drop the clock at midnight.
            both = {Kind.STAMP, Kind.DATE} <= set(kinds)
            found.append(Kind.STAMP if both else Kind(max(kinds, key=kinds.count, default=Kind.TEXT)))
        return found

    @cached_property
    def marks(self) -> set[Mark]:
        """The decimal marks that the first rows use beyond doubt."""
        columns = (self.column(index, self.first_rows) for index in range(len(self.names)))
        return {mark for column in columns if isinstance(column, Cells) for mark in marks_used(column)}
