"""Puts samples in time order, and tells a clock change from rows that are merely out of place."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from homeostat_sim._historian.model import Cell, Floats, HistoryError, quote

_HOUR = 3600.0
_LONG_GAP = 10  # usual steps
_WITH_OFFSETS = "export the times in UTC, or with offsets such as +01:00"


def in_order(
    seconds: Floats, values: Floats, cells: Sequence[Cell], start: datetime | None, notes: list[str]
) -> tuple[Floats, Floats]:
    """`cells` are the samples' times as written. Rows are never sorted: that would hide a clock that went back."""
    steps = np.diff(seconds)
    if (steps < 0).sum() > (steps > 0).sum():
        seconds, values, cells = seconds[::-1], values[::-1], cells[::-1]
        steps = np.diff(seconds)
    usual = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0

    def at_night(index: int) -> bool:
        """Whether local clocks could have changed just before this sample."""
        return start is not None and not start.tzinfo and (start + timedelta(seconds=seconds[index])).hour <= 3

    for index in np.flatnonzero(steps <= 0).tolist():
        (_, earlier), (line, text) = cells[index], cells[index + 1]
        back = -steps[index]
        if at_night(index + 1) and back < _HOUR and (back > 0 or usual == _HOUR):
            reason = f"{quote(text)} comes after {quote(earlier)}, as if the hour repeats when the clocks go back"
            raise HistoryError(reason, _WITH_OFFSETS, line)
        if back > 0:
            fix = "sort the rows by time" if start else "sort the rows by time, or add dates if they pass midnight"
            raise HistoryError(f"{quote(text)} is out of order beside {quote(earlier)}", fix, line)
        if values[index] != values[index + 1]:
            fix = "delete one of the rows, or export the times with their seconds"
            raise HistoryError(f"{quote(text)} has two different values", fix, line)

    if len(repeated := np.flatnonzero(steps == 0)):
        notes.append(
            f"rows that repeat the one before are left out: {len(repeated):,}, from line {cells[repeated[0] + 1][0]}"
        )
    skipped = [index for index in np.flatnonzero(steps == usual + _HOUR).tolist() if at_night(index + 1)]
    if skipped:
        line = cells[skipped[0] + 1][0]
        notes.append(f"an hour is missing before line {line}; if the clocks went forward there, {_WITH_OFFSETS}")
    elif usual and steps.max() > _LONG_GAP * usual:
        gap, line = steps.max(), cells[int(steps.argmax()) + 1][0]
        notes.append(f"the longest gap, {gap:,.10g} s before line {line}, is bridged by a straight line")
    keep = np.concatenate([[True], steps > 0])
    return seconds[keep], values[keep]
