"""A column of dates, clock times or elapsed times, as seconds from the earliest."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np

from homeostat_sim._historian import stamps
from homeostat_sim._historian.model import Cell, DateOrder, Floats, HistoryError, quote
from homeostat_sim._historian.stamps import Stamp

_UNITS = {
    word: seconds
    for words, seconds in {
        "ns": 1e-9,
        "us μs microseconds": 1e-6,
        "ms msec millis milliseconds": 1e-3,
        "s sec secs second seconds sek sekunden": 1.0,
        "min mins minute minutes minuten": 60.0,
        "h hr hrs hour hours std stunden": 3600.0,
        "d day days tage": 86_400.0,
    }.items()
    for word in words.split()
}
_UTC_NAMES = ("z", "utc", "gmt")
# Hours from UTC. Names such as CST mean several zones, so they serve only to tell summer from winter.
_ZONES = {"wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_PACKED = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = 86_400 * 10**6

Times = tuple[Floats, datetime | None]


def unit_in(label: str) -> float | None:
    """The seconds in the unit that a header names, as in `Time (min)` or `time_h`."""
    words = re.findall(r"[^\W\d_]+", label)
    return next((_UNITS[word] for word in reversed(words) if word in _UNITS), None)


def unpacked(cells: Sequence[Cell]) -> list[Cell] | None:
    """Dates written as one number, such as 20240131 or 20240131080000, spelt out."""
    if not all(_PACKED.fullmatch(text) for _, text in cells):
        return None
    return [(line, f"{text[:8]}T{text[8:]:0<6}") for line, text in cells]


def from_numbers(numbers: Floats, label: str, line: int, notes: list[str]) -> Times:
    unit, first = unit_in(label), float(numbers.min())
    if unit is None:
        if 25_000 < first < 75_000:  # spreadsheets count days from 1900
            fix = "format the column as dates, or put its unit in the header, as in `Time (s)` or `Time (d)`"
            raise HistoryError(f"{first:.10g} could be seconds or a spreadsheet's date", fix, line)
        unit = next((unit for unit in (1e-3, 1e-6, 1e-9) if _is_unix_time(first * unit)), 1.0)
        name = {1.0: "seconds", 1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}[unit]
        notes.append(f"the times are read as {name}; a header such as `Time (s)` or `Time (min)` settles it")
    if np.abs(numbers).max() > 1e12 / unit:
        raise HistoryError("the times are too large", "set `time` to a column of dates or seconds", line)
    seconds = (numbers - first) * unit
    if _is_unix_time(first * unit):
        # A float this large is only good to the microsecond.
        return np.round(seconds, 6), _EPOCH + timedelta(seconds=first * unit)
    return seconds, None


def from_stamps(cells: Sequence[Cell], parts: Sequence[Stamp], order: DateOrder | None, notes: list[str]) -> Times:
    first_line: dict[str, int] = {}
    for (line, text), stamp in zip(cells, parts, strict=True):
        first_line.setdefault(stamp.date, line)
        if (bool(stamp.date), bool(stamp.zone)) != (bool(parts[0].date), bool(parts[0].zone)):
            what = "a date" if bool(stamp.date) != bool(parts[0].date) else "a time zone"
            reason = f"only one of {quote(cells[0][1])} and {quote(text)} has {what}"
            raise HistoryError(reason, f"give every row {what}", line)
    days = _days(first_line, order, notes) if parts[0].date else {"": date.min}
    offsets = _offsets({stamp.zone: line for (line, _), stamp in zip(cells, parts, strict=True)})
    local = np.array([days[stamp.date].toordinal() * _DAY + (stamp.microseconds or 0) for stamp in parts])
    instants = local - np.array([offsets[stamp.zone] for stamp in parts]) * 60 * 10**6
    earliest = int(instants.argmin())
    seconds = (instants - instants[earliest]) / 1e6
    if not parts[0].date:
        if cells[0][1].count(":") == 1:
            notes.append(f"{quote(cells[0][1])} is read as hours and minutes")
        return seconds, None
    start, zone = datetime.min + timedelta(microseconds=int(local[earliest]) - _DAY), parts[earliest].zone
    if zone in _UTC_NAMES or zone.startswith(("+", "-")):
        start = start.replace(tzinfo=timezone(timedelta(minutes=offsets[zone])))
    return seconds, start


def _days(first_line: Mapping[str, int], order: DateOrder | None, notes: list[str]) -> dict[str, date]:
    """Read every date in one order: the user's, or the only one that fits them all."""
    possible = [order] if order else list(stamps.ORDERS)
    for text, line in first_line.items():
        fitting = [one for one in possible if one in stamps.readings(text)]
        if not fitting:
            fix = "correct `date_order`" if order else "write all dates in one way, best as 2024-01-31"
            raise HistoryError(f"{quote(text)} is not a date in the order {' or '.join(possible)}", fix, line)
        possible = fitting
    for text, line in first_line.items():
        meanings = {one: stamps.readings(text)[one] for one in possible}
        if len(set(meanings.values())) == 1:
            continue
        if not re.fullmatch(r"\d+\. ?\d+\. ?\d{4},?", text):
            options = [f"`date_order: {one}` for {day.day} {day:%B %Y}" for one, day in meanings.items()]
            raise HistoryError(f"the date {quote(text)} is ambiguous", f"set {', or '.join(options)}", line)
        notes.append(f"{quote(text)} is read with the day first, as is usual with dots; `date_order` settles it")
        break
    return {text: stamps.readings(text)[possible[0]] for text in first_line}


def _offsets(lines: Mapping[str, int]) -> dict[str, int]:
    """Minutes from UTC for each zone in the file."""
    offsets = {}
    for zone, line in lines.items():
        if match := re.fullmatch(r"([+-])([01]?\d):?([0-5]\d)?", zone):
            offsets[zone] = int(match[1] + "1") * (60 * int(match[2]) + int(match[3] or 0))
        elif zone in _ZONES or zone in _UTC_NAMES or (len(lines) == 1 and not zone.startswith(("+", "-"))):
            offsets[zone] = 60 * _ZONES.get(zone, 0)
        else:
            fix = "export the times in UTC, or with offsets such as +01:00"
            raise HistoryError(f"the time zone {quote(zone.upper())} is not known", fix, line)
    return offsets


def _is_unix_time(seconds: float) -> bool:
    return 6e8 < seconds < 4e9
