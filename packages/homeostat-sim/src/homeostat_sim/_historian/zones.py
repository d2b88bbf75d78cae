"""Time zones: those written beside the times, and the one that the user names for local times.

Times and offsets are in microseconds, and a time counts from the day that `date.toordinal` would call 0.
"""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._historian.cells import Column
from homeostat_sim._historian.model import Floats, HistoryError, Ints, quote
from homeostat_sim._historian.stamps import DAY

_UTC_NAMES = ("z", "utc", "gmt")
# Hours from UTC. Names such as CST mean several zones, so they serve only to tell summer from winter.
_ZONES = {"wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_MINUTE = 60 * 10**6


def local_time(microseconds: int) -> datetime:
    return datetime.min + timedelta(microseconds=microseconds - DAY)


def is_exact(zone: str) -> bool:
    return zone in _UTC_NAMES or zone.startswith(("+", "-"))


def written_offsets(names: list[str], zones: NDArray[np.int32], lines: Ints) -> Ints:
    """The offset from UTC of each row, whose zone is a position in `names`."""
    present = np.flatnonzero(np.bincount(zones))
    minutes = np.zeros(len(names), np.int64)
    for index in sorted(present, key=lambda index: (zones == index).argmax()):
        name = names[index]
        if match := re.fullmatch(r"([+-])([01]?\d):?([0-5]\d)?", name):
            minutes[index] = int(match[1] + "1") * (60 * int(match[2]) + int(match[3] or 0))
        elif name in _ZONES or name in _UTC_NAMES or (len(present) == 1 and not is_exact(name)):
            minutes[index] = 60 * _ZONES.get(name, 0)
        else:
            fix = "export the times in UTC, or with offsets such as +01:00"
            line = int(lines[(zones == index).argmax()])
            raise HistoryError(f"the time zone {quote(name.upper())} is not known", fix, line)
    return (minutes * _MINUTE).take(zones)


def local_offsets(name: str, local: Ints, written: Column, lines: Ints) -> tuple[Ints, Floats]:
    """Each local time's offset on its first occurrence, and how many seconds later it occurs again, or 0."""
    zone = ZoneInfo(name)

    def offsets_at(times: Ints, fold: int) -> Ints:
        distinct, positions = np.unique(times, return_inverse=True)
        found = (zone.utcoffset(local_time(time).replace(fold=fold)) or timedelta() for time in distinct.tolist())
        return np.array([offset // timedelta(microseconds=1) for offset in found], np.int64)[positions]

    midnight = local // DAY * DAY
    offsets, repeats = offsets_at(midnight, 0), np.zeros(len(local))
    changing = np.flatnonzero(offsets != offsets_at(midnight + DAY, 1))  # only these days need a closer look
    minutes = local[changing] // _MINUTE * _MINUTE
    offsets[changing] = offsets_at(minutes, 0)
    repeats[changing] = (offsets[changing] - offsets_at(minutes, 1)) / 1e6
    for row in np.flatnonzero(repeats < 0)[:1]:
        reason = f"{quote(written.text(row))} does not exist in {name}, where the clocks went forward"
        raise HistoryError(
            reason, "correct `time_zone`, or remove it if the clock ignores summer time", int(lines[row])
        )
    return offsets, repeats
