"""What is asked of an export, and what reading it gives or raises."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

DateOrder = Literal["dmy", "mdy", "ymd"]
Mark = Literal[".", ","]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Query:
    """The keys of a `file` source that decide what is read. `where` pairs a column with the values that it may hold."""

    column: str
    time: str | None = None
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()
    sample_period: float | None = None
    time_zone: str | None = None
    date_order: DateOrder | None = None
    decimal: Mark | None = None
    sheet: str | None = None
    missing: tuple[float, ...] | None = None


@dataclass(frozen=True, eq=False)
class History:
    """One tag's samples. Rows in which it has no value are left out. The arrays are shared, and so read-only."""

    seconds: Floats
    """Strictly increasing, from the file's earliest row even if that has no value, so its columns stay aligned."""
    values: Floats
    start: datetime | None
    """The time of the earliest row, where the file has dates."""
    notes: tuple[str, ...]
    """What was left out or assumed."""
    origin: float = 0.0
    """The seconds written on the earliest row, where the file has elapsed times."""


class HistoryError(Exception):
    def __init__(self, reason: str, fix: str, line: int | None = None) -> None:
        super().__init__(reason, fix, line)
        self.reason = reason
        self.fix = fix
        self.line = line

    def __str__(self) -> str:
        place = "" if self.line is None else f"line {self.line}: "
        return f"{place}{self.reason}; {self.fix}"


def quote(text: str) -> str:
    """A cell, short and printable enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
