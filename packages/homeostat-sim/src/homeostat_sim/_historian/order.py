"""Puts samples in time order, and tells a clock change from rows that are merely out of place."""

from collections.abc import Callable
from datetime import datetime

import numpy as np

from homeostat_sim._historian.model import Floats, HistoryError, Ints, Mask, quote

_HOUR = 3600.0
_LONG_GAP = 10  # usual steps
_LAST_HOUR_OF_CHANGE = 3  # clocks change between midnight and 04:00
_NAME_THE_ZONE = "set `time_zone`, such as Europe/Berlin"

Locate = Callable[[int], tuple[int, str]]
"""Gives a sample's line, and its time as written."""


def is_newest_first(seconds: Floats) -> bool:
    return bool(np.count_nonzero(seconds[1:] < seconds[:-1]) > np.count_nonzero(seconds[1:] > seconds[:-1]))


def unfold(seconds: Floats, repeats: Floats, locate: Locate, notes: list[str]) -> Floats:
    """Moves the second pass through a repeated hour to its real time. It starts where the times go back."""
    seconds, twice = seconds.copy(), np.flatnonzero(repeats)
    apart = (np.diff(twice) > 1) | (np.abs(np.diff(seconds[twice])) > 3 * _HOUR)
    for hour in np.split(twice, np.flatnonzero(apart) + 1) if len(twice) else ():
        steps = np.diff(seconds[hour])
        turns = np.flatnonzero(steps < 0 if (steps < 0).any() else steps == 0)
        if len(turns):
            second = hour[turns[len(turns) // 2] + 1 :]
            seconds[second] += repeats[second]
        else:
            line, text = locate(hour[0])
            notes.append(f"{quote(text)} (line {line}) occurs twice as the clocks go back, and is read as the first")
    return seconds


def in_order(seconds: Floats, values: Floats, start: datetime | None, locate: Locate, notes: list[str]) -> Ints | slice:
    """The samples to keep. They are never sorted: that would hide a clock that went back."""
    steps = np.diff(seconds)
    forward = steps > 0
    if forward.all() and (not len(steps) or steps.max() == steps.min()):
        return slice(None)
    usual = float(np.median(steps[forward])) if forward.any() else 0.0

    def at_night(samples: Ints) -> Mask:
        """Whether local clocks could have changed just before these samples."""
        if start is None or start.tzinfo:
            return np.zeros(len(samples), bool)
        since_midnight = (start - start.replace(hour=0, minute=0, second=0, microsecond=0)).total_seconds()
        return (since_midnight + seconds[samples]) // _HOUR % 24 <= _LAST_HOUR_OF_CHANGE

    late = np.flatnonzero(~forward) + 1
    back = -steps[late - 1]
    clock_change = at_night(late) & (back < _HOUR) & ((back > 0) | (usual == _HOUR))
    for index in np.flatnonzero(clock_change | (back > 0))[:1]:
        (_, earlier), (line, text) = locate(late[index] - 1), locate(late[index])
        if clock_change[index]:
            reason = f"{quote(text)} comes after {quote(earlier)}, as if the hour repeats when the clocks go back"
            raise HistoryError(reason, f"{_NAME_THE_ZONE}; if the clocks did not change, sort the rows by time", line)
        fix = "sort the rows by time" if start else "sort the rows by time, or add dates if they pass midnight"
        raise HistoryError(f"{quote(text)} is out of order beside {quote(earlier)}", fix, line)

    differs = values[late] != values[late - 1]
    if len(same := late[~differs]):
        notes.append(f"rows that repeat the one before are left out: {len(same):,}, from line {locate(same[0])[0]}")
    if len(replaced := late[differs] - 1):
        found = f"{len(replaced):,} left out, from line {locate(replaced[0])[0]}"
        notes.append(f"of rows with the same time and different values, the later is used: {found}")
    skipped = np.flatnonzero(steps == usual + _HOUR) + 1
    if len(skipped := skipped[at_night(skipped)]):
        missing = f"an hour is missing before line {locate(skipped[0])[0]}"
        notes.append(f"{missing}; if the clocks went forward there, {_NAME_THE_ZONE}")
    elif usual and steps.max() > _LONG_GAP * usual:
        notes.append(f"there is a long gap, {steps.max():,.10g} s before line {locate(int(steps.argmax()) + 1)[0]}")
    return np.flatnonzero(np.append(forward, True))
