"""The spellings of dates and clock times."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._historian.cells import LONGEST, Bytes, Column, DigitPattern, Typed, whole_number
from homeostat_sim._historian.model import DateOrder, Ints, Mask

ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
DAY = 86_400 * 10**6  # microseconds
EPOCH_DAY = 719_163  # 1 January 1970, as `date.toordinal` counts

_CLOCK = re.compile(
    r"(?<![\d:])(?P<hours>\d{1,5}):(?P<minutes>\d\d)(?::(?P<seconds>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    r"(?: ?(?P<half>[ap])\.? ?m\b\.?)?"
    r" ?(?:(?:utc|gmt)? ?(?P<offset>[+-]\d\d?(?::?\d\d)?)|(?P<zone>[a-z]{1,5}))?(?P<year> \d{4})?$"
)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)[t _-](\d\d)(\d\d)(\d\d)?(?=$|[.z+-])")
_PACKED = re.compile(r"(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?)?$")
_NUMBER = re.compile(r"[+-]?[\d.,]*\d[\d.,' ]*(e[+-]?\d+)?")
_WORD = re.compile(r"\d+|[^\W\d_]+")
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|t|at|of|de|st|nd|rd|th|年|月|日")
# English, German, French, Spanish and Dutch, by their first three or four letters.
_MONTH_NAMES = (
    "jan jän ene|feb fév fev|mar mär mrz maa mrt|apr avr abr|may mai mei|jun juin|"
    "jul juil|aug aoû aou ago|sep|oct okt|nov|dec dez déc dic"
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES.split("|"), 1) for name in names.split()}
_FIRST_YEAR, _LAST_YEAR = 1900, 2999
_MONTH_STARTS = np.arange(f"{_FIRST_YEAR}-01", f"{_LAST_YEAR + 1}-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)


class Kind(IntEnum):
    TEXT = 0
    NUMBER = 1
    DATE = 2
    CLOCK = 3
    STAMP = 4  # a date and a clock time


class Stamps:
    """What each cell of a column says about time."""

    def __init__(self, rows: int) -> None:
        self.kinds = np.zeros(rows, np.int8)
        self.microseconds = np.zeros(rows, np.int64)  # since midnight
        # Only the whole column can say which number is the day, so there is a reading for each of ORDERS, or 0.
        self.days = np.zeros((len(ORDERS), rows), np.int32)
        self.zones = np.zeros(rows, np.int32)  # positions in `zone_names`
        self.zone_names = {"": 0}

    def of(self, rows: Ints) -> "Stamps":
        part = Stamps(0)
        part.kinds, part.microseconds, part.days = self.kinds[rows], self.microseconds[rows], self.days[:, rows]
        part.zones, part.zone_names = self.zones[rows], self.zone_names
        return part


def read_stamps(column: Column, *, packed: bool = False) -> Stamps:
    """With `packed`, digits such as 20240131080000 are dates and not numbers."""
    stamps = Stamps(len(column))
    if isinstance(column, Typed) and column.is_time:
        known = ~np.isnat(column.values)
        days, stamps.microseconds[known] = np.divmod(column.values[known].astype(np.int64), DAY)
        stamps.kinds[known], stamps.days[:, known] = Kind.STAMP, np.where(abs(days) < 2**18, days + EPOCH_DAY, 0)
        stamps.zone_names = {column.zone.lower(): 0}
    elif isinstance(column, Typed) and not packed:
        stamps.kinds[np.isfinite(column.values)] = Kind.NUMBER
    else:
        for layout in (column.as_cells() if isinstance(column, Typed) else column).layouts():
            _read_layout(layout, stamps, packed)
    return stamps


@dataclass(frozen=True)
class _Spelling:
    """A layout's example, tidied. It has as many digits as the cells, so a part of it finds their digits."""

    text: str
    digits: list[Bytes]

    def number(self, start: int, end: int) -> Ints:
        first = sum(map(str.isdecimal, self.text[:start]))
        return whole_number(self.digits[first : first + sum(map(str.isdecimal, self.text[start:end]))])


def _read_layout(layout: DigitPattern, stamps: Stamps, packed: bool) -> None:
    if len(layout.example) > LONGEST:
        return
    text = _tidy(layout.example, packed)
    if _NUMBER.fullmatch(text):  # unless it proves to be a date, as 31.01.2024 does
        stamps.kinds[layout.rows] = Kind.NUMBER
    clock = _CLOCK.search(text)
    # Blanking the clock leaves the date's words where they are.
    start, end = (clock.start(), clock.start("year") if clock["year"] else len(text)) if clock else (0, 0)
    date = text[:start] + " " * (end - start) + text[end:]
    words = [word for word in _WORD.finditer(date) if not _FILLER.fullmatch(word[0])]
    has_date = len(words) == 3 and not re.search(r"[:;|\t]|\d,\d", date)
    if not (has_date or (clock and not date.strip())):
        return
    spelling = _Spelling(text, layout.digits)
    if len(spelling.digits) != sum(map(str.isdecimal, text)):  # tidying made a digit of something like ²
        return
    rows: Ints | slice = layout.rows
    if layout.rows[-1] - layout.rows[0] == len(layout.rows) - 1:
        rows = slice(layout.rows[0], layout.rows[-1] + 1)  # much faster to write to
    valid = np.ones(len(layout.rows), bool)
    if clock:
        stamps.microseconds[rows], valid = _clock_time(spelling, clock, has_date)
        for part in layout.split(spelling.number(*clock.span("offset"))) if clock["offset"] else [layout]:
            if (own := _CLOCK.search(_tidy(part.example, packed))) and (zone := own["offset"] or own["zone"]):
                stamps.zones[part.rows] = stamps.zone_names.setdefault(zone, len(stamps.zone_names))
    if has_date:
        stamps.days[:, rows] = days = _days(spelling, words, len(layout.rows))
        valid &= days.any(axis=0)
    kind = Kind.STAMP if clock and has_date else Kind.DATE if has_date else Kind.CLOCK
    stamps.kinds[rows] = np.where(valid, np.int8(kind), stamps.kinds[rows])


def _clock_time(spelling: _Spelling, clock: re.Match[str], has_date: bool) -> tuple[Ints, Mask]:
    """Microseconds since midnight, and which of them are valid. Without a date, the hours may pass 24."""
    hours, minutes, seconds, fraction = (
        spelling.number(*clock.span(part)) for part in ("hours", "minutes", "seconds", "fraction")
    )
    valid = (minutes < 60) & (seconds < 60)
    if clock["half"]:
        valid &= (hours >= 1) & (hours <= 12)
        hours = hours % 12 + 12 * (clock["half"] == "p")
    whole = hours * 3600 + minutes * 60 + seconds
    if has_date:
        valid &= whole <= 86_400
    return whole * 10**6 + fraction * 10 ** (6 - len(clock["fraction"] or "")), valid


def _days(spelling: _Spelling, words: list[re.Match[str]], rows: int) -> NDArray[np.int32]:
    """The day that each cell means under each order. Where it can mean only one, every order gives that."""
    days = np.zeros((len(ORDERS), rows), np.int32)
    year_first = len(words[0][0]) == 4 and words[0][0].isdecimal()
    if year_first:
        days[:] = _day(spelling, words, "ymd")
    elif all(word[0].isdecimal() for word in words):
        for index, order in enumerate(ORDERS):
            days[index] = _day(spelling, words, order)
    else:
        days[:] = _day(spelling, words, "dmy" if words[0][0].isdecimal() else "mdy")
    return days


def _day(spelling: _Spelling, words: list[re.Match[str]], order: DateOrder) -> Ints | int:
    day, month, year = (words[order.index(part)] for part in "dmy")
    if not (day[0].isdecimal() and year[0].isdecimal() and len(day[0]) <= 2 and len(year[0]) in (2, 4)):
        return 0
    if month[0].isdecimal() and len(month[0]) <= 2:
        months = spelling.number(*month.span())
    else:
        months = np.array([_MONTHS.get(month[0][:4]) or _MONTHS.get(month[0][:3], 0)])
    years, days = spelling.number(*year.span()), spelling.number(*day.span())
    if len(year[0]) == 2:
        years += np.where(years < 69, 2000, 1900)  # as POSIX has it
    valid = (years >= _FIRST_YEAR) & (years <= _LAST_YEAR) & (months >= 1) & (months <= 12) & (days >= 1)
    index = ((years - _FIRST_YEAR) * 12 + months - 1) * valid
    found = _MONTH_STARTS.take(index) + days - 1
    result: Ints = (found + EPOCH_DAY) * (valid & (found < _MONTH_STARTS[1:].take(index)))
    return result


def _tidy(text: str, packed: bool) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    text = " ".join(text.lower().strip("'=\"").split())
    if compact := (_PACKED if packed else _COMPACT).match(text):
        parts = [part for part in compact.groups() if part]
        return f"{'-'.join(parts[:3])} {':'.join(parts[3:])}".strip() + text[compact.end() :]
    return text
