"""The spellings of one date or time."""

import re
import unicodedata
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from homeostat_sim._historian.model import DateOrder

Kind = Literal["stamp", "date", "clock", "number"]
ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)

_LONGEST = 80
_CLOCK = re.compile(
    r"(?<![\d:])(\d{1,5}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([ap])\.? ?m\b\.?)?"
    r" ?(?:(?:utc|gmt)? ?([+-]\d\d?(?::?\d\d)?)|([a-z]{1,5}))?( \d{4})?$"
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)[t _-](\d\d)(\d\d)(\d\d)?(?=$|[.z+-])")
_NUMBER = re.compile(r"[+-]?[\d.,]*\d[\d.,' ]*(e[+-]?\d+)?")
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|t|at|of|de|st|nd|rd|th|年|月|日")
# English, German, French, Spanish and Dutch, by their first three or four letters.
_MONTH_NAMES = (
    "jan jän ene|feb fév fev|mar mär mrz maa mrt|apr avr abr|may mai mei|jun juin|"
    "jul juil|aug aoû aou ago|sep|oct okt|nov|dec dez déc dic"
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES.split("|"), 1) for name in names.split()}


class Stamp(NamedTuple):
    date: str
    """As written, since only the whole column can say which number is the day. Empty for a bare clock."""
    microseconds: int | None
    """Since midnight."""
    zone: str


def kind(text: str) -> Kind | None:
    if stamp := split(text):
        return "date" if stamp.microseconds is None else "stamp" if stamp.date else "clock"
    return "number" if len(text) <= _LONGEST and _NUMBER.fullmatch(_tidy(text)) else None


def split(text: str) -> Stamp | None:
    """The parts of a date, a clock time or both. None for anything else."""
    if len(text) > _LONGEST:
        return None
    text = _tidy(text)
    if compact := _COMPACT.match(text):
        text = "{}-{}-{} {}:{}:{}".format(*compact.groups("00")) + text[compact.end() :]
    clock = _CLOCK.search(text)
    if clock is None:
        return Stamp(text, None, "") if readings(text) else None
    hours, minutes, seconds, fraction, half, offset, zone, year = clock.groups("")
    day, hour = text[: clock.start()].strip() + year, int(hours)
    if half:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + 12 * (half == "p")
    whole = hour * 3600 + int(minutes) * 60 + int(seconds or 0)
    if int(minutes) > 59 or int(seconds or 0) > 59 or (day and (whole > 86_400 or not readings(day))):
        return None
    return Stamp(day, whole * 10**6 + int(fraction[:6].ljust(6, "0")), offset or zone)


@lru_cache(maxsize=4096)
def readings(text: str) -> dict[DateOrder, date]:
    """The day that the text means under each order. Where it can mean only one, every order gives that."""
    words = [word for word in re.findall(r"\d+|[^\W\d_]+", text) if not _FILLER.fullmatch(word)]
    if len(words) != 3 or re.search(r"[:;|\t]|\d,\d", text):
        return {}
    if all(word.isdecimal() for word in words):
        if len(words[0]) != 4:
            return {order: day for order in ORDERS if (day := _day(words, order))}
        day = _day(words, "ymd")
    else:
        day = _day(words, "ymd" if len(words[0]) == 4 and words[0].isdecimal() else "dmy") or _day(words, "mdy")
    return dict.fromkeys(ORDERS, day) if day else {}


def _day(words: list[str], order: DateOrder) -> date | None:
    day, month, year = (words[order.index(part)] for part in "dmy")
    number = int(month) if month.isdecimal() else _MONTHS.get(month[:4]) or _MONTHS.get(month[:3], 0)
    if len(year) in (2, 4) and len(day) <= 2 and (month.isalpha() or len(month) <= 2):
        with suppress(ValueError, OverflowError):
            century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
            found = date(century + int(year), number, int(day))
            return found if 1900 <= found.year < 3000 else None
    return None


def _tidy(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    return " ".join(text.lower().strip("'=\"").split())
