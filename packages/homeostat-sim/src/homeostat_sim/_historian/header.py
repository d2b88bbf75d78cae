"""Finds a CSV file's separator and header row."""

import io
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from homeostat_sim._historian import names
from homeostat_sim._historian.cells import Cells
from homeostat_sim._historian.csv_table import csv_rows
from homeostat_sim._historian.model import HistoryError, Query
from homeostat_sim._historian.stamps import Kind, read_stamps

_SEPARATORS = "\t;,|"
_HEAD_ROWS, _HEAD_BYTES = 200, 2**21


@dataclass(frozen=True)
class Header:
    """The data start after `after_line`. `line` is None if the file has no header, and the names are then 1, 2, 3."""

    separator: str
    names: tuple[str, ...]
    after_line: int
    line: int | None
    has_row_names: bool = False


@dataclass(frozen=True)
class _Row:
    separator: str
    line: int
    cells: list[str]
    kinds: list[int]
    has_dates: bool

    @cached_property
    def has_numbers(self) -> bool:
        return Kind.NUMBER in self.kinds

    @cached_property
    def has_letters(self) -> bool:
        """Apart from those of numbers and dates, such as the e of 1e3."""
        return any(any(map(str.isalpha, cell)) for cell, kind in zip(self.cells, self.kinds, strict=True) if not kind)

    @cached_property
    def width(self) -> int:
        return max(index for index, cell in enumerate(self.cells) if cell) + 1


class Head:
    """The first rows of a file, as each separator would split them."""

    def __init__(self, text: bytes) -> None:
        self.text = b"".join(islice(io.BytesIO(text), 10 * _HEAD_ROWS))[:_HEAD_BYTES].decode(errors="ignore").encode()
        self._rows: dict[str, list[_Row]] = {}

    def find_header(self, query: Query) -> Header:
        """Of the rows above the data, with each separator, the one most like a header with the query's columns."""
        ranked = [pair for separator in _SEPARATORS for pair in self._candidates(separator, query)]
        if not any(has_column for (_, has_column, *_), _ in ranked):
            if query.column.isdecimal():
                return self._by_position(query)
            # Spaces also separate the words of a title, so they count only where nothing else finds the column.
            spaced = self._candidates(" ", query)
            ranked += [(rank, row) for rank, row in spaced if rank[1] and self._lines_up(row)]
        if not ranked:
            fix = (
                f"start the data with a row such as `Timestamp,{query.column}`, or set `column` to a position such as 2"
            )
            raise HistoryError("the file has no header row with a time and a value column", fix)
        return self._header(max(ranked, key=lambda pair: pair[0])[1])

    def rows(self, separator: str) -> list[_Row]:
        if separator not in self._rows:
            split: list[tuple[int, list[str]]] = []
            with suppress(HistoryError):
                stripped = ((line, [cell.strip() for cell in cells]) for line, cells in csv_rows(self.text, separator))
                split.extend(islice((row for row in stripped if any(row[1])), _HEAD_ROWS))
            if separator == " ":  # NumPy and gnuplot start a header with "# "
                split = [(line, cells[1:] if cells[0] == "#" and any(cells[1:]) else cells) for line, cells in split]
            kinds = iter(read_stamps(Cells.of([cell for _, cells in split for cell in cells])).kinds.tolist())
            self._rows[separator] = []
            for line, cells in split:
                own = list(islice(kinds, len(cells)))
                self._rows[separator].append(_Row(separator, line, cells, own, max(own) > Kind.NUMBER))
        return self._rows[separator]

    def _candidates(self, separator: str, query: Query) -> list[tuple[tuple[int, ...], _Row]]:
        fewest = 1 if query.sample_period else 2
        if fewest > 1 and separator.encode() not in self.text:
            return []
        rows = [row for row in self.rows(separator) if len(row.cells) >= fewest]
        undated = [row for row in rows if not row.has_dates and row.has_letters]
        rows = undated or [row for row in rows if row.has_letters]
        # A header names a column once. Rows of numbers that keep naming it are the tag's own rows.
        repeated = sum(row.has_numbers and query.column in row.cells for row in rows) > 1
        ranked = []
        for row in rows:
            has_time = bool(names.find(row.cells, query.time) if query.time else names.like(row.cells, names.TIME))
            is_data = row.has_dates or (repeated and row.has_numbers and query.column in row.cells)
            if query.column.isdecimal() and not names.like(row.cells, names.TIME) and self._is_data(row):
                continue  # its numbers are values, and none of them is the column's name
            if is_data and not has_time:
                continue
            is_long = bool(names.like(row.cells, names.TAG) and names.value_columns(row.cells))
            has_column = bool(names.find(row.cells, query.column)) or is_long
            if has_column or not is_data:
                # A lone cell must have lone cells under it, or it is a row that another separator would split.
                width = sum(map(bool, row.cells)) if len(row.cells) > 1 or self._lines_up(row) else 0
                rank = (not is_data, has_column, has_time, has_column or not row.has_numbers, width, -row.line)
                ranked.append((tuple(map(int, rank)), row))
        return ranked

    def _by_position(self, query: Query) -> Header:
        """With no name to look for, the data decide the separator, and the header is the widest row above them."""
        usable = [separator for separator in "\t;|, " if separator != query.decimal]
        separator = next((each for each in usable if self._splits_the_data(each)), usable[0])
        rows = self.rows(separator)
        data = [row for row in rows if self._is_data(row)]
        if not data:
            raise HistoryError("the file has no rows of numbers", "check `path`, and set `column` to a name")
        widths = [row.width for row in data]
        width = max(set(widths), key=widths.count)
        first = next(row for row in data if row.width >= width or not row.has_letters)
        above = [row for row in rows if row.line < first.line and len(row.cells) >= width and not self._is_data(row)]
        if above:
            return self._header(max(above, key=lambda row: (bool(names.like(row.cells, names.TIME)), row.width)))
        return Header(separator, tuple(str(index + 1) for index in range(max(widths))), first.line - 1, None)

    def _splits_the_data(self, separator: str) -> bool:
        later = self.rows(separator)[len(self.rows(separator)) // 2 :]
        return 2 * sum(len(row.cells) > 1 for row in later) > len(later)

    def _is_data(self, row: _Row) -> bool:
        """Whether it starts with a number, has a date, or has numbers just where the row beside it has them."""
        if row.has_dates or row.kinds[0] == Kind.NUMBER or not row.has_letters:
            return row.has_dates or row.has_numbers
        rows = self.rows(row.separator)
        index = rows.index(row)
        return row.has_numbers and sum(other.kinds == row.kinds for other in rows[max(index - 1, 0) : index + 2]) > 1

    def _below(self, header: _Row) -> list[_Row]:
        return [row for row in self.rows(header.separator) if row.line > header.line]

    def _lines_up(self, header: _Row) -> bool:
        below = self._below(header)
        return 2 * sum(row.width == header.width for row in below) > len(below) or self._has_row_names(header)

    def _header(self, row: _Row) -> Header:
        has_row_names = self._has_row_names(row)
        return Header(row.separator, ("",) * has_row_names + tuple(row.cells), row.line, row.line, has_row_names)

    def _has_row_names(self, header: _Row) -> bool:
        """R writes a name before each row, and none above them. An unquoted 51,2 also makes one cell too many."""
        below = self._below(header)
        if not below or any(len(row.cells) != len(header.cells) + 1 or row.kinds[0] > Kind.NUMBER for row in below):
            return False
        if len({row.cells[0] for row in below}) < len(below):
            return False
        line = self.text.split(b"\n", below[0].line)[below[0].line - 1]
        only_text_is_quoted = line.startswith(b'"') and line.count(b'"') < 2 * len(below[0].cells)
        times = names.like(header.cells, names.TIME)[:1]
        return only_text_is_quoted or any(below[0].kinds[i] <= Kind.NUMBER < below[0].kinds[i + 1] for i in times)
