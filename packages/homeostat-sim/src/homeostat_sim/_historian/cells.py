"""A column of cells that is read without a Python object for each.

Cells that differ only in their digits share a *layout*, and a column has few layouts. So the rules for numbers and
dates are applied to one example of each, and NumPy works out the digits of all the others.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._historian.model import Ints, Mask

Bytes = NDArray[np.uint8]

LONGEST = 100  # characters in a number or a time
_LENGTH_BITS = 5  # of a byte by which cells are grouped; the other bits say which of the first characters are marks
_FEW_KEYS = 8  # below this, a pass for each is faster than sorting
_ROWS_AT_ONCE = 2**17  # bounds the memory of a step


@dataclass(frozen=True)
class Layout:
    """`rows` are in ascending order. `matrix` has their bytes, with a column for each row."""

    rows: Ints
    matrix: Bytes

    @cached_property
    def example(self) -> str:
        """The first of the cells."""
        return self.matrix[:, 0].tobytes().decode().strip()

    @cached_property
    def digits(self) -> list[Bytes]:
        """The first digit of every cell, then the second, and so on."""
        found, position, values = [], 0, self.matrix - np.uint8(ord("0"))
        for character in self.matrix[:, 0].tobytes().decode():
            if "0" <= character <= "9":
                found.append(values[position])
            elif character.isdecimal():  # the digits of other scripts are part of the layout
                found.append(np.full(len(self.rows), int(character), np.uint8))
            position += len(character.encode())
        return found

    def split(self, keys: NDArray[Any]) -> Iterator["Layout"]:
        """A layout for each distinct key."""
        for rows in _groups(keys):
            yield self if len(rows) == len(keys) else Layout(self.rows[rows], self.matrix.take(rows, axis=1))


def whole_number(digits: list[Bytes]) -> Ints:
    """What up to 18 digits spell in each cell. Joining neighbours in pairs keeps most work on small types."""
    parts: list[NDArray[Any]] = list(digits) or [np.zeros(1, np.uint8)]
    for kind, scale in ((np.uint8, 10), (np.uint16, 10**2), (np.uint32, 10**4), (np.int64, 10**8), (np.int64, 10**16)):
        odd = len(parts) % 2
        pairs = zip(parts[odd::2], parts[odd + 1 :: 2], strict=True)
        parts[odd:] = [np.multiply(high, scale, dtype=kind) + low for high, low in pairs]
    return parts[0].astype(np.int64, copy=False)


@dataclass(frozen=True)
class Cells:
    """Stretches of a buffer of UTF-8."""

    buffer: Bytes
    starts: Ints
    lengths: Ints

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Cells":
        encoded = [text.encode(errors="replace") for text in texts]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum(lengths) - lengths, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Ints | slice) -> "Cells":
        return Cells(self.buffer, self.starts[rows], self.lengths[rows])

    def text(self, row: int) -> str:
        start = self.starts[row]
        return self.buffer[start : start + self.lengths[row]].tobytes().decode().strip()

    def layouts(self) -> Iterator[Layout]:
        return self._alike(ignore_digits=True)

    def distinct(self) -> tuple[list[str], Ints]:
        """The different texts in order of appearance, and the position of each cell's among them."""
        texts: dict[str, int] = {}
        positions = np.empty(len(self), np.int64)
        for group in sorted(self._alike(ignore_digits=False), key=lambda group: int(group.rows[0])):
            positions[group.rows] = texts.setdefault(group.example, len(texts))
        return list(texts), positions

    def blank(self) -> Mask:
        blank = np.zeros(len(self), bool)
        for layout in self.layouts():
            blank[layout.rows] = not layout.example
        return blank

    def beside(self, other: "Cells") -> "Cells":
        """Each cell, then a space, then the other column's cell."""
        width = int(min(self.lengths.max(initial=0), LONGEST) + 1 + min(other.lengths.max(initial=0), LONGEST))
        joined = np.full((len(self), width), ord(" "), np.uint8)
        left, right = (np.where(cells.lengths > LONGEST, 0, cells.lengths) for cells in (self, other))
        for rows in _groups(left * (LONGEST + 1) + right):
            first, second = left[rows[0]], right[rows[0]]
            joined[rows, :first] = _gather(self.buffer, self.starts[rows], first)
            joined[rows, first + 1 : first + 1 + second] = _gather(other.buffer, other.starts[rows], second)
        return Cells(joined.ravel(), np.arange(len(self)) * width, left + 1 + right)

    def _alike(self, ignore_digits: bool) -> Iterator[Layout]:
        """Splits each rough group at the first position where its cells differ, until none do."""
        for first in range(0, len(self), _ROWS_AT_ONCE):
            waiting = list(self._roughly_alike(first))
            while waiting:
                group = waiting.pop()
                low, high = group.matrix.min(axis=1), group.matrix.max(axis=1)
                may_differ = (low >= ord("0")) & (high <= ord("9")) & ignore_digits
                if (differs := (low != high) & ~may_differ).any():
                    characters = group.matrix[differs.argmax()]
                    is_digit = (characters >= ord("0")) & (characters <= ord("9")) & ignore_digits
                    waiting += group.split(np.where(is_digit, np.uint8(ord("0")), characters))
                else:
                    yield group

    def _roughly_alike(self, first: int) -> Iterator[Layout]:
        """By length, and by where a sign or a decimal mark is among the first characters, which is quick to find."""
        part = self[first : first + _ROWS_AT_ONCE]
        # Cells of similar length are fetched in one pass through the file, with whatever follows the shorter ones.
        for rows in _groups(part.lengths >> _LENGTH_BITS):
            band = part if len(rows) == len(part) else part[rows]
            cells, keys = _gather(self.buffer, band.starts, int(band.lengths.max())), band.lengths.astype(np.uint8)
            for characters in cells.T[: 8 - _LENGTH_BITS]:
                keys += keys + (characters < ord("0"))
            for some in _groups(keys):
                matrix = cells if len(some) == len(rows) else cells.take(some, axis=0)
                yield Layout(
                    first + (some if band is part else rows[some]), matrix[:, : band.lengths[some[0]]].T.copy()
                )


def _gather(buffer: Bytes, starts: Ints, length: int) -> Bytes:
    """A row of `length` bytes for each start, with zeros past the end of the buffer."""
    if not length:
        return np.empty((len(starts), 0), np.uint8)
    if starts.max() + length > len(buffer):
        buffer, starts = np.concatenate([buffer[starts.min() :], np.zeros(length, np.uint8)]), starts - starts.min()
    stretches: NDArray[Any] = np.ndarray(len(buffer) - length + 1, f"V{length}", buffer, strides=1)
    return np.asarray(stretches[starts].view(np.uint8).reshape(-1, length))


def _groups(keys: NDArray[Any]) -> list[Ints]:
    """The positions of each distinct key, none of which is negative."""
    if not len(keys):
        return []
    low, high = int(keys.min()), int(keys.max())
    if low == high:
        return [np.arange(len(keys))]
    keys = keys.astype(np.min_scalar_type(high))  # NumPy sorts small integers in linear time
    if high - low < _FEW_KEYS:
        return [rows for key in range(low, high + 1) if len(rows := np.flatnonzero(keys == key))]
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    return np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)


@dataclass(frozen=True)
class Typed:
    """A column of a Parquet file or a DataFrame that already holds numbers or times. `zone` is "Z" for times in UTC."""

    values: NDArray[Any]
    zone: str = ""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Ints | slice) -> "Typed":
        return Typed(self.values[rows], self.zone)

    @property
    def is_time(self) -> bool:
        return self.values.dtype.kind == "M"

    def text(self, row: int) -> str:
        return self._text(self.values[row])

    def distinct(self) -> tuple[list[str], Ints]:
        values, positions = np.unique(self.values, return_inverse=True)
        return [self._text(value) for value in values], positions

    def as_cells(self) -> Cells:
        texts, positions = self.distinct()
        return Cells.of(texts)[positions]

    def _text(self, value: Any) -> str:
        if np.isnan(value):
            return ""
        return str(value).removesuffix(".000000") + self.zone if self.is_time else str(value).removesuffix(".0")


Column = Cells | Typed
