"""A column of cells that is read without a Python object for each.

Cells that differ only in their digits share a *layout*, and a column has few layouts. So the rules for numbers and
dates are applied to one example of each, and then hold for all the others.

Arrays cross between NumPy and Arrow as buffers, because Arrow's own conversions import pandas, which takes longer
than reading most exports.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from homeostat_sim._historian.model import Floats, Ints, Mask

Bytes = NDArray[np.uint8]

LONGEST = 100  # characters in a number or a time
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")


class Cells:
    """Texts, in an Arrow array that has no nulls."""

    def __init__(self, array: pa.StringArray) -> None:
        self.array = array

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Cells":
        encoded = [text.encode(errors="replace") for text in texts]
        return cls.from_bytes(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))

    @classmethod
    def from_bytes(cls, data: bytes, offsets: NDArray[Any]) -> "Cells":
        """Cell i lies between `offsets[i]` and `offsets[i + 1]`."""
        ends = pa.py_buffer(offsets.astype(np.int32, copy=False))
        return cls(pa.StringArray.from_buffers(len(offsets) - 1, ends, pa.py_buffer(data)))

    @classmethod
    def joined(cls, parts: Iterable["Cells"]) -> "Cells":
        return cls(pa.concat_arrays([part.array for part in parts]))

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: Ints | slice) -> "Cells":
        if isinstance(rows, slice):
            return Cells(self.array[rows])
        positions = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
        return Cells(self.array.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, positions])))

    def text(self, row: int) -> str:
        return str(self.array[int(row)].as_py()).strip()

    def data(self) -> tuple[Bytes, NDArray[np.int32]]:
        """A view of the bytes, and the offsets into it."""
        _, ends, data = self.array.buffers()
        offsets = np.frombuffer(ends, np.int32, len(self) + 1, 4 * self.array.offset)
        return np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0] if offsets[0] else offsets

    def floats(self) -> Floats:
        """Of cells that are written as Python writes numbers."""
        return np.asarray(np.from_dlpack(self.array.cast(pa.float64())), np.float64)

    def layouts(self) -> Iterator["DigitPattern"]:
        if len(self):
            data, offsets = self.data()
            shapes = Cells.from_bytes(data.tobytes().translate(_DIGITS_AS_ZEROS), offsets).array.dictionary_encode()
            for rows in _groups(np.from_dlpack(shapes.indices)):
                yield DigitPattern(self, rows)

    def distinct(self) -> tuple[list[str], Ints]:
        """The different texts in order of appearance, and the position of each cell's among them."""
        encoded = pc.utf8_trim_whitespace(self.array).dictionary_encode()
        return encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices).astype(np.int64)

    def blank(self) -> Mask:
        lengths = pc.binary_length(pc.utf8_trim_whitespace(self.array))
        return np.asarray(np.from_dlpack(lengths) == 0)

    def beside(self, other: "Cells") -> "Cells":
        """Each cell, then a space, then the other column's cell."""
        return Cells(pc.binary_join_element_wise(self.array, other.array, Cells.of([" "]).array[0]))


@dataclass(frozen=True)
class DigitPattern:
    """Some `rows` of a `column`, in ascending order, whose cells differ only in their digits."""

    column: Cells
    rows: Ints

    @cached_property
    def cells(self) -> Cells:
        return self.column if len(self.rows) == len(self.column) else self.column[self.rows]

    @cached_property
    def example(self) -> str:
        """The first of the cells."""
        return self.column.text(self.rows[0])

    @cached_property
    def digits(self) -> list[Bytes]:
        """The first digit of every cell, then the second, and so on."""
        matrix = self.cells.data()[0].reshape(len(self.rows), -1)
        found, position = [], 0
        for character in matrix[0].tobytes().decode():
            if "0" <= character <= "9":
                found.append(matrix[:, position] - np.uint8(ord("0")))
            elif character.isdecimal():  # the digits of other scripts are part of the layout
                found.append(np.full(len(self.rows), int(character), np.uint8))
            position += len(character.encode())
        return found

    def starts_with_zero(self) -> Mask:
        """Whether the first digit of each cell is 0."""
        example = self.column.array[int(self.rows[0])].as_py()
        if not example.isascii():
            return np.asarray(self.digits[0] == 0)
        data, offsets = self.column.data()
        first = next(position for position, character in enumerate(example) if character.isdigit())
        return np.asarray(data[offsets[self.rows] + first] == ord("0"))

    def respelt(self, example: str) -> Cells:
        """The cells as they would be if the first were `example`, which has its leading digits in ASCII."""
        if example == self.column.array[int(self.rows[0])].as_py():
            return self.cells
        matrix = np.tile(np.frombuffer(example.encode(), np.uint8), (len(self.rows), 1))
        positions = [position for position, character in enumerate(example) if character.isdigit()]
        for position, digit in zip(positions, self.digits, strict=False):
            matrix[:, position] = digit + ord("0")
        return Cells.from_bytes(matrix.tobytes(), np.arange(len(matrix) + 1) * len(example))

    def split(self, keys: NDArray[Any]) -> Iterator["DigitPattern"]:
        """A layout for each distinct key."""
        for rows in _groups(keys):
            yield self if len(rows) == len(keys) else DigitPattern(self.column, self.rows[rows])


def whole_number(digits: list[Bytes]) -> Ints:
    """What up to 18 digits spell in each cell."""
    number = np.zeros(len(digits[0]) if digits else 1, np.int64)
    for digit in digits:
        number *= 10
        number += digit
    return number


def _groups(keys: NDArray[Any]) -> list[Ints]:
    """The positions of each distinct key, none of which is negative."""
    if keys.min() == keys.max():
        return [np.arange(len(keys))]
    keys = keys.astype(np.min_scalar_type(int(keys.max())))  # NumPy sorts small integers in linear time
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
