"""What reading an export gives, or raises."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

DateOrder = Literal["dmy", "mdy", "ymd"]
Mark = Literal[".", ","]
Floats = NDArray[np.float64]
Cell = tuple[int, str]
"""A line of the file, and text on it."""


@dataclass(frozen=True, eq=False)
class History:
    seconds: Floats
    """Strictly increasing, from the file's earliest row even if that has no value, so its columns stay aligned."""
    values: Floats
    start: datetime | None
    """The time of the earliest row, where the file has dates."""
    notes: tuple[str, ...]
    """What was left out or assumed."""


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
