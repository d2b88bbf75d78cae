"""Splits the text under a header into cells."""

import csv
import io
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._historian.cells import Bytes, Cells
from homeostat_sim._historian.model import HistoryError, Ints, Mask
from homeostat_sim._historian.stamps import read_stamps
from homeostat_sim._historian.table import MAX_CELLS, Table

MAX_LINES = 3_000_000
_QUOTE, _NEWLINE = b'"\n'
_BYTES_AT_ONCE = 2**18  # few enough to stay in the processor's cache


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


class CsvTable(Table):
    """Cells are found by their offsets, which is several times as fast as the `csv` module and takes less memory.

    Text with separators, quotation marks or line ends inside its cells is first rewritten by that module.
    """

    _firsts: Ints
    _counts: Ints

    def __init__(self, text: bytes, separator: str, names: list[str], after_line: int, header_line: int | None) -> None:
        start = 0
        for _ in range(after_line):
            start = text.find(b"\n", start) + 1 or len(text)
        is_ended = text.endswith(b"\n") or start == len(text)
        self._split(np.frombuffer(text if is_ended else text + b"\n", np.uint8, offset=start), ord(separator))
        lines = after_line + 1 + np.arange(len(self._firsts))
        self._is_quoted = text.find(b'"', start) >= 0
        if separator == " " or (self._is_quoted and not self._has_only_outer_quotes()):
            lines = self._rewrite(text[start:], separator, after_line)
        super().__init__(names, header_line, lines, separator)
        if not is_ended and len(self) > 1 and self._counts[-1] < min(self._named, self._counts[:-1].max()):
            if not self.blank(np.array([len(self) - 1]))[0]:
                self.notes.append(f"line {lines[-1]} is cut short, and is left out")
            self.lines, self._firsts, self._counts = lines[:-1], self._firsts[:-1], self._counts[:-1]

    def column(self, index: int, rows: Ints | slice = slice(None)) -> Cells:
        if index < self._fewest:
            is_even = isinstance(rows, slice) and rows == slice(None) and self._fewest == self._most
            return self._cells(
                slice(index, len(self) * self._most, self._most) if is_even else self._firsts[rows] + index
            )
        firsts, counts = self._firsts[rows], self._counts[rows]
        cells = self._cells(firsts + np.minimum(index, counts - 1))
        return Cells(cells.buffer, cells.starts, cells.lengths * (index < counts))

    def kinds_of(self, rows: Ints) -> NDArray[np.int8]:
        cells, owners, indices = self._cells_from(0, rows)
        kinds = np.zeros((max(len(self.names), indices.max(initial=0) + 1), len(rows)), np.int8)
        kinds[indices, owners] = read_stamps(cells).kinds
        return kinds[: len(self.names)]

    def blank(self, rows: Ints) -> Mask:
        blank = self._cells(self._firsts[rows]).blank()
        others, owners, _ = self._cells_from(1, rows[blank])
        blank[np.flatnonzero(blank)[owners[~others.blank()]]] = False
        return blank

    def blank_lines(self) -> Mask:
        single = np.flatnonzero(self._counts == 1)
        ends = self._ends[self._firsts[single] + 1]
        blank = np.zeros(len(self), bool)
        blank[single] = self.column(0, single).blank() & (self._buffer[ends - 1] != _QUOTE)
        return blank

    def check_width(self, rows: Ints | slice) -> None:
        if self._most <= self._named:
            return
        chosen = np.arange(len(self))[rows]
        cells, owners, indices = self._cells_from(self._named, chosen)
        wrong = np.zeros(len(cells), bool)
        for layout in cells.layouts():
            # Under a header's trailing separator, digits are the fraction of a number that was split at its comma.
            if text := layout.example:
                wrong[layout.rows] = text.isdigit() | (indices[layout.rows] >= len(self.names))
        if wrong.any():
            reason = f"the row has more cells than the header's {self._named}"
            fix = "put numbers that hold a comma in quotation marks, or save the file with semicolons"
            raise HistoryError(reason, fix, self.line(chosen[owners[wrong.argmax()]]))

    @cached_property
    def _named(self) -> int:
        return max(index for index, name in enumerate(self.names) if name) + 1

    def _split(self, buffer: Bytes, separator: int) -> None:
        """Cell i lies between `_ends[i]` and `_ends[i + 1]`. Row r has `_counts[r]` cells, from cell `_firsts[r]`."""
        ends, lasts, cells, lines = [np.array([-1], np.int32)], [np.array([-1])], 0, 0
        for start in range(0, len(buffer), _BYTES_AT_ONCE):
            part = buffer[start : start + _BYTES_AT_ONCE]
            found = np.flatnonzero((part == separator) | (part == _NEWLINE))
            ends.append((found + start).astype(np.int32))
            lasts.append(np.flatnonzero(part[found] == _NEWLINE) + cells)
            cells, lines = cells + len(found), lines + len(lasts[-1])
            if lines > MAX_LINES or cells > MAX_CELLS:
                size = f"{MAX_LINES:,} lines" if lines > MAX_LINES else f"{MAX_CELLS:,} cells"
                raise HistoryError(f"the file has over {size}", "export fewer tags or a shorter period")
        last = np.concatenate(lasts)
        self._buffer, self._ends, self._firsts, self._counts = (
            buffer,
            np.concatenate(ends),
            last[:-1] + 1,
            np.diff(last),
        )
        self._fewest, self._most = (int(self._counts.min()), int(self._counts.max())) if len(self._counts) else (0, 0)

    def _cells(self, numbers: Ints | slice) -> Cells:
        starts = np.add(self._ends[:-1][numbers], 1, dtype=np.int64)
        lengths = np.subtract(self._ends[1:][numbers], starts, dtype=np.int64)
        if not self._is_quoted:
            return Cells(self._buffer, starts, lengths)
        quoted = self._buffer[starts] == _QUOTE
        return Cells(self._buffer, starts + quoted, lengths - 2 * quoted)

    def _cells_from(self, index: int, rows: Ints) -> tuple[Cells, Ints, Ints]:
        """The cells from a column on. With each come its row's position in `rows` and its column."""
        counts = np.maximum(self._counts[rows] - index, 0)
        owners = np.repeat(np.arange(len(rows)), counts)
        indices = index + np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
        return self._cells(self._firsts[rows][owners] + indices), owners, indices

    def _has_only_outer_quotes(self) -> bool:
        starts, lasts = self._ends[:-1] + 1, self._ends[1:] - 1
        quoted = (self._buffer[starts] == _QUOTE) & (self._buffer[lasts] == _QUOTE) & (starts < lasts)
        return bool(2 * np.count_nonzero(quoted) == np.count_nonzero(self._buffer == _QUOTE))

    def _rewrite(self, text: bytes, separator: str, after_line: int) -> Ints:
        """Puts NULs between the cells, since no text file has any. Returns each row's line."""
        rewritten, lines = io.BytesIO(), []
        for line, cells in csv_rows(text, separator, after_line, strict=True):
            rewritten.write(("\0".join(cells).replace("\n", " ") or "\0" * len(cells)).encode() + b"\n")
            lines.append(line)
        self._split(np.frombuffer(rewritten.getbuffer(), np.uint8), 0)
        self._is_quoted = False
        return np.array(lines, np.int64)
