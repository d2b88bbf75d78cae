"""A column of dates, clock times or elapsed times, as seconds from the earliest."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np

from homeostat_sim._historian import names, zones
from homeostat_sim._historian.cells import Column, Typed
from homeostat_sim._historian.model import DateOrder, Floats, HistoryError, Ints, Query, quote
from homeostat_sim._historian.numbers import Convention, read_numbers
from homeostat_sim._historian.order import is_newest_first
from homeostat_sim._historian.stamps import DAY, ORDERS, Kind, Stamps, read_stamps
from homeostat_sim._historian.table import ExportTable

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
_PACKED = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_DAYS = (25_000, 75_000)  # from 1968 to 2105, counted from 1900
_UNIX_SECONDS = (6e8, 4e9)  # from 1989 to 2096
_MOST_SECONDS = 1e12


@dataclass(frozen=True)
class Times:
    """The `rows` of a table that have a time. `written`, `seconds` and `repeats` have an entry for each of them.

    `repeats` is the length of the clock change for a local time that occurs twice, and 0 for any other.
    """

    rows: Ints
    written: Column
    seconds: Floats
    start: datetime | None = None
    repeats: Floats | None = None
    notes: tuple[str, ...] = ()
    origin: float = 0.0  # the earliest, where they are written as elapsed time
    clock: float | None = None  # the earliest, where they are clock times without a date

    def lead_over(self, other: "Times") -> float | None:
        """The seconds by which these begin before the others, or None if the two are not written alike."""
        if self.start and other.start:
            is_alike = (self.start.tzinfo is None) == (other.start.tzinfo is None)
            return (other.start - self.start).total_seconds() if is_alike else None
        if self.clock is not None and other.clock is not None:
            return other.clock - self.clock
        is_elapsed = all(times.start is None and times.clock is None for times in (self, other))
        return other.origin - self.origin if is_elapsed else None


def read_times(table: ExportTable, columns: tuple[int, ...], query: Query) -> Times:
    written = time_cells(table, columns)
    stamps = read_stamps(written)
    has_dates = bool(stamps.kinds.max() > Kind.NUMBER)
    rows = np.flatnonzero(stamps.kinds > Kind.NUMBER if has_dates else stamps.kinds)
    if not len(rows):
        for row in (row for row in table.first_rows if written.text(row)[:1].isdigit()):
            raise not_a_time(written.text(row), table.line(row))
        fix = "set `time` to a column of dates, such as 2024-01-31 08:00:00, or of seconds, or set `sample_period`"
        raise HistoryError(f"no row has a time under {quote(table.names[columns[0]])}", fix, table.header_line)
    for row in np.flatnonzero(stamps.kinds[: rows[0]])[:1]:
        raise not_a_time(written.text(row), table.line(row))
    # A row under the header may give the unit.
    above = (names.plain(written.text(row)) for row in range(min(rows[0], 200)))
    label = " ".join([names.plain(table.names[columns[0]]), *(text for text in above if len(text.split()) == 1)])
    lines, notes = table.lines[rows], list[str]()
    if len(rows) < len(table):
        written, stamps = written[rows], stamps.of(rows)
    if not has_dates and _unit_in(label) is None and _is_packed(written):
        stamps, has_dates = read_stamps(written, packed=True), True
        for row in np.flatnonzero(stamps.kinds <= Kind.NUMBER)[:1]:
            raise not_a_time(written.text(row), int(lines[row]))
    if has_dates:
        seconds, start, repeats = _from_stamps(written, lines, stamps, query, notes)
        clock = None if start else float(stamps.microseconds.min()) / 1e6
        return Times(rows, written, seconds, start, repeats, tuple(notes), clock=clock)
    numbers = read_numbers(written, lines, Convention(query.decimal, lambda: table.marks, table.separator), notes)
    seconds, start, origin = _from_numbers(numbers, label, int(lines[0]), notes)
    return Times(rows, written, seconds, start, None, tuple(notes), origin)


def time_cells(table: ExportTable, columns: tuple[int, ...], rows: Ints | slice = slice(None)) -> Column:
    parts = [table.column(index, rows) for index in columns]
    if len(parts) == 1:
        return parts[0]
    day, clock = (part.as_cells() if isinstance(part, Typed) else part for part in parts)
    return day.beside(clock)


def evenly_spaced(table: ExportTable, rows: Ints, period: float) -> Times:
    """For a file without times. Rows of words above the first number, such as units, are no samples."""
    blank, notes = table.blank_lines(), []
    rows = rows[~blank[rows]]
    head = rows[:200]
    rows = rows[int((table.kinds_of(head).any(axis=0) | table.blank(head)).argmax()) if len(head) else 0 :]
    if len(rows) and len(inside := np.flatnonzero(blank[rows[0] : rows[-1]])):
        line = table.line(rows[0] + inside[0])
        notes.append(f"empty lines take no time: {len(inside):,}, from line {line}; write NaN for a missing sample")
    seconds = np.arange(len(rows), dtype=np.float64) * period
    return Times(rows, Typed(seconds), seconds, notes=tuple(notes))


def not_a_time(text: str, line: int) -> HistoryError:
    reason = f"{quote(text)} cannot be read as a time like the others" if text else "the row has a value but no time"
    return HistoryError(reason, "write every time as in 2024-01-31 08:00:00, or every time as seconds", line)


def _unit_in(label: str) -> float | None:
    """The seconds in the unit that a header names, as in `Time (min)` or `time_h`."""
    words = re.findall(r"[^\W\d_]+", label)
    return next((_UNITS[word] for word in reversed(words) if word in _UNITS), None)


def _is_packed(written: Column) -> bool:
    """Whether all are dates written as one number, such as 20240131 or 20240131080000."""
    return all(_PACKED.fullmatch(written.text(row)) for row in range(len(written)))


def _from_numbers(numbers: Floats, label: str, line: int, notes: list[str]) -> tuple[Floats, datetime | None, float]:
    unit, first = _unit_in(label), float(numbers.min())
    if unit is None:
        if _SPREADSHEET_DAYS[0] < first < _SPREADSHEET_DAYS[1]:
            fix = "format the column as dates, or put its unit in the header, as in `Time (s)` or `Time (d)`"
            raise HistoryError(f"{first:.10g} could be seconds or a spreadsheet's date", fix, line)
        unit = next((unit for unit in (1e-3, 1e-6, 1e-9) if _is_unix_time(first * unit)), 1.0)
        name = {1.0: "seconds", 1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}[unit]
        notes.append(f"the times are read as {name}; a header such as `Time (s)` or `Time (min)` settles it")
    if not np.abs(numbers).max() <= _MOST_SECONDS / unit:
        raise HistoryError("the times are too large", "set `time` to a column of dates or seconds", line)
    seconds = (numbers - first) * unit
    if _is_unix_time(first * unit):
        # A float this large is only good to the microsecond.
        return np.round(seconds, 6), _EPOCH + timedelta(seconds=first * unit), 0.0
    return seconds, None, first * unit


def _is_unix_time(seconds: float) -> bool:
    return _UNIX_SECONDS[0] < seconds < _UNIX_SECONDS[1]


def _from_stamps(
    written: Column, lines: Ints, stamps: Stamps, query: Query, notes: list[str]
) -> tuple[Floats, datetime | None, Floats | None]:
    zone_names = list(stamps.zone_names)
    dated, zoned = stamps.kinds != Kind.CLOCK, stamps.zones != stamps.zone_names.get("", -1)
    for what, has in (("a date", dated), ("a time zone", zoned)):
        for row in np.flatnonzero(has != has[0])[:1]:
            reason = f"only one of {quote(written.text(0))} and {quote(written.text(row))} has {what}"
            raise HistoryError(reason, f"give every row {what}", int(lines[row]))
    local, repeats = stamps.microseconds, None
    if dated[0]:
        local = local + _days(written, lines, stamps, query.date_order, notes) * np.int64(DAY)
    instants = local
    if zoned[0]:
        offsets = zones.written_offsets(zone_names, stamps.zones, lines)
        instants = local - offsets
    elif dated[0] and query.time_zone:
        offsets, repeats = zones.local_offsets(query.time_zone, local, written, lines)
        instants = local - offsets
    earliest = int(instants.argmin())
    if repeats is not None and repeats[earliest]:  # the file starts in a repeated hour, so its lowest time may be late
        earliest = len(instants) - 1 if is_newest_first(instants / 1e6) else 0
    seconds = (instants - instants[earliest]) / 1e6
    if not dated[0]:
        if written.text(0).count(":") == 1:
            notes.append(f"{quote(written.text(0))} is read as hours and minutes")
        return seconds, None, None
    start = zones.local_time(int(local[earliest]))
    if repeats is not None or zones.is_exact(zone_names[stamps.zones[earliest]]):
        start = start.replace(tzinfo=timezone(timedelta(microseconds=int(offsets[earliest]))))
    return seconds, start, repeats


def _days(written: Column, lines: Ints, stamps: Stamps, order: DateOrder | None, notes: list[str]) -> Ints:
    """Reads every date in one order: the user's, or the only one that fits them all."""
    readings = {one: stamps.days[ORDERS.index(one)] for one in ([order] if order else ORDERS)}
    misfits = {one: int(days.argmin()) for one, days in readings.items() if not days.all()}
    if len(misfits) == len(readings):
        row = max(misfits.values())
        last = " or ".join(one for one in misfits if misfits[one] == row)
        fix = "correct `date_order`" if order else "write all dates in one way, best as 2024-01-31"
        raise HistoryError(f"{quote(written.text(row))} is not a date in the order {last}", fix, int(lines[row]))
    readings = {one: days for one, days in readings.items() if one not in misfits}
    chosen, *others = readings.values()
    for row in np.flatnonzero(np.any([days != chosen for days in others], axis=0))[:1]:
        text = written.text(row)
        if not re.match(r"['=\"]*\d+\. ?\d+\. ?\d{4}(?!\d)", text):
            meanings = {one: date.fromordinal(int(days[row])) for one, days in readings.items()}
            options = [f"`date_order: {one}` for {day.day} {day:%B %Y}" for one, day in meanings.items()]
            raise HistoryError(f"the date {quote(text)} is ambiguous", f"set {', or '.join(options)}", int(lines[row]))
        notes.append(f"{quote(text)} is read with the day first, as is usual with dots; `date_order` settles it")
    return np.asarray(chosen, np.int64)
