"""Numbers, durations and other scalars, read from text without guessing."""

import math
import numbers
import re
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Annotated

from pydantic import BeforeValidator, WithJsonSchema

from homeostat_sim._problems import Invalid, quote, suggest

_DIGITS = r"(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_NUMBER = re.compile(rf"[+-]?{_DIGITS}")
_PART = re.compile(rf"\s*({_DIGITS})\s*([a-z]+)\s*(?:,\s|and\s)?")
_ISO = re.compile(r"p((?:[0-9.]+[wd])*)(?:t((?:[0-9.]+[hms])+))?")
_LONGEST = 1e15
_SPELLINGS = {
    Fraction(1, 1000): "ms msec millisecond milliseconds",
    Fraction(1): "s sec secs second seconds",
    Fraction(60): "m min mins minute minutes",
    Fraction(3600): "h hr hrs hour hours",
    Fraction(86400): "d day days",
    Fraction(604800): "w wk week weeks",
}
_SECONDS = {name: size for size, names in _SPELLINGS.items() for name in names.split()}
MODES = {"MAN": 0.0, "AUTO": 1.0, "CAS": 2.0}
_MODE_WORDS = MODES | {"MANUAL": 0.0, "AUTOMATIC": 1.0, "CASCADE": 2.0}


def _unambiguous(value: object, what: str) -> str:
    if not isinstance(value, str) or len(value) > 200:
        reason = "it has no value" if value is None else f"{quote(value)} is not a {what}"
        raise Invalid(f"not_a_{what}", reason, f"Write a {what}, such as {'10min' if what == 'duration' else 50}.")
    text = value.strip().replace("\N{MINUS SIGN}", "-")
    if re.search(r"[0-9],[0-9]", text):
        fix = f"Write {text.replace('.', '').replace(',', '.')} if the comma is a decimal mark"
        fix += f", or {text.replace(',', '')} if it marks thousands." if re.search(r",[0-9]{3}(?![0-9])", text) else "."
        raise Invalid("ambiguous", f"{quote(value)} has a comma in it", fix)
    return text


class Seconds(float):
    """A draw between times, which must not pass for a plain number: `2m` would be 120 where metres were meant."""


def _without_unit(text: str) -> str:
    """Dropping the unit is right only if it was the key's own."""
    bare = re.match(rf"([+-]?{_DIGITS})\s*([%a-zA-Z°/].*)", text)
    if not bare or text[:2] == "0x":
        return "Write a number, such as 50."
    number, unit = float(bare[1]), bare[2].lower()
    if unit.startswith("%"):
        return f"Write {bare[1]} if this key is in %, or {number / 100:g} if it is a share; `describe` gives its unit."
    if unit != "m" and _SECONDS.get(unit, 1) != 1:
        return f"Write {bare[1]} if this is counted in {unit}, or {number * _SECONDS[unit]:g} if in seconds."
    return f"Write {bare[1]}, without a unit."


def parse_number(value: object) -> float:
    if isinstance(value, Seconds):
        fix = "Write its numbers in this key's own unit, without naming the unit."
        raise Invalid("not_a_number", "this takes a plain number, and the distribution is one of times", fix)
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        try:
            number = float(value)
        except OverflowError:
            raise Invalid("not_finite", "the number is too large", "Write an ordinary number.") from None
    elif _NUMBER.fullmatch(text := _unambiguous(value, "number")):
        number = float(text)
    elif text.lower().lstrip("+-.") in {"nan", "inf", "infinity"}:
        number = math.nan
    else:
        raise Invalid("not_a_number", f"{quote(value)} is not a number", _without_unit(text))
    if not math.isfinite(number):
        raise Invalid("not_finite", f"{quote(value)} is not a finite number", "Write an ordinary number, such as 50.")
    return number


def parse_integer(value: object) -> int:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    number = parse_number(value)
    exact = Fraction(Decimal(_unambiguous(value, "number")) if isinstance(value, str) else number)
    if exact.denominator != 1:
        raise Invalid("not_an_integer", f"{quote(value)} is not a whole number", f"Write {round(number)}.")
    return int(exact)


def parse_signed_duration(value: object) -> float:
    """Seconds, from `90`, `250ms`, `1h30m`, `2 hours`, `PT10M` and the like."""
    if isinstance(value, timedelta):
        seconds = Fraction(value.total_seconds())
    elif isinstance(value, numbers.Real) and not isinstance(value, bool):
        seconds = Fraction(parse_number(float(value) if isinstance(value, Seconds) else value))
    elif _NUMBER.fullmatch(text := _unambiguous(value, "duration")):
        seconds = Fraction(parse_number(text))
    else:
        seconds = (
            -_seconds_with_units(text[1:]) if text.startswith("-") else _seconds_with_units(text.removeprefix("+"))
        )
    if abs(seconds) > _LONGEST:
        raise Invalid("out_of_range", f"{quote(value)} is longer than {_LONGEST:g} seconds", "Write a shorter time.")
    return float(seconds)


def _seconds_with_units(text: str) -> Fraction:
    if clock := re.fullmatch(r"([0-9]+):([0-9]+)(?::([0-9.]+))?", text):
        a, b = int(clock[1]), int(clock[2])
        fix = f"Write {a}h{b}min{clock[3]}s." if clock[3] else f"Write {a}h{b}min or {a * 60 + b}s."
        raise Invalid("ambiguous", f"{quote(text)} is ambiguous as a duration", fix)
    if month := re.fullmatch(r"P?([0-9.]+) ?M", text):
        raise Invalid("ambiguous", f"{quote(text)} may be minutes or months", f"Write {month[1]}min, or use days.")
    rest = text.lower()
    if iso := _ISO.fullmatch(rest):
        rest = iso[1] + (iso[2] or "")
    parts: list[tuple[Fraction, Fraction]] = []
    while (part := _PART.match(rest)) and part[2] in _SECONDS and (not parts or _SECONDS[part[2]] < parts[-1][1]):
        parts.append((Fraction(Decimal(part[1])), _SECONDS[part[2]]))
        rest = rest[part.end() :]
    if rest or not parts:
        fix = "Write a number and a unit (ms, s, min, h, d, w), largest unit first: 90s, 10min, 1h30min."
        raise Invalid("not_a_duration", f"{quote(text)} is not a duration", fix)
    return sum((count * size for count, size in parts), Fraction(0))


def parse_duration(value: object) -> float:
    seconds = parse_signed_duration(value)
    if seconds < 0:
        raise Invalid("out_of_range", f"{quote(value)} is negative", "Write a time of 0 or more.")
    return seconds


def format_duration(seconds: float) -> str:
    """The spelling that reads best and parses back, such as `1h30min`."""
    if seconds < 0:
        return "-" + format_duration(-seconds)
    rest, text = Decimal(f"{seconds:.15g}"), ""
    for name, size in (("d", 86400), ("h", 3600), ("min", 60)):
        count, rest = divmod(rest, size)
        text += f"{count:f}{name}" if count else ""
    return text + (f"{rest.normalize():f}s" if rest or not text else "")


def parse_flag(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in {"true", "yes", "on", "1", "false", "no", "off", "0"}:
        raise Invalid("not_a_flag", f"{quote(value)} is neither true nor false", "Write true or false.")
    return word in {"true", "yes", "on", "1"}


def parse_mode(value: object) -> float:
    word = str(value).strip().upper()
    if word in _MODE_WORDS:
        return _MODE_WORDS[word]
    if re.fullmatch(r"[012](\.0*)?", word):
        return float(word)
    raise Invalid("unknown_choice", f"{quote(value)} is not a mode", suggest(word, MODES))


def parse_text(value: object) -> str:
    if isinstance(value, Seconds):  # text may be an expression
        parse_number(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        reason = "it has no value" if value is None else f"{quote(value)} is not text"
        raise Invalid("wrong_type", reason, "Write text, in quotes if it holds `: ` or `[`.")
    return str(value)


def parse_name(value: object) -> str:
    """Names become column headers, so none may start like a spreadsheet formula, need quoting, or be the time's."""
    text = parse_text(value).strip()
    if not re.fullmatch(r"\w[\w.\-/ ]{0,99}(\[[0-9]{1,9}\]){0,9}", text):
        fix = "Start with a letter or digit, and use at most 100 letters, digits, spaces and `_ - . /`."
        raise Invalid("bad_name", f"{quote(value)} cannot be a name", fix)
    if text in {"time_s", "timestamp"}:
        raise Invalid("bad_name", f"`{text}` is the name of the time column", "Choose another name.")
    return text


def parse_moment(value: object) -> datetime:
    try:
        return datetime.fromisoformat(value.isoformat() if isinstance(value, date) else str(value).strip())
    except ValueError:
        fix = "Write it year first, such as 2026-03-01T06:00:00."
        raise Invalid("not_a_date", f"{quote(value)} is not an ISO date and time", fix) from None


def listed(value: object) -> object:
    """Lets one item stand for a list of one."""
    return value if isinstance(value, list) else [value]


_TIME = WithJsonSchema({"type": ["number", "string"], "format": "duration-or-seconds"})
Number = Annotated[float, BeforeValidator(parse_number)]
Integer = Annotated[int, BeforeValidator(parse_integer)]
Duration = Annotated[float, BeforeValidator(parse_duration), _TIME]
Flag = Annotated[bool, BeforeValidator(parse_flag)]
Mode = Annotated[float, BeforeValidator(parse_mode), WithJsonSchema({"enum": [*MODES, 0, 1, 2]})]
Text = Annotated[str, BeforeValidator(parse_text)]
Name = Annotated[str, BeforeValidator(parse_name)]
Moment = Annotated[datetime, BeforeValidator(parse_moment)]


def _span(value: object) -> tuple[float, float]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise Invalid("wrong_type", "a span is a list of two numbers", "Write [low, high], such as [0, 100].")
    low, high = map(parse_number, value)
    if low >= high:
        raise Invalid("out_of_range", f"the span [{low:g}, {high:g}] is empty", "Put the lower number first.")
    return low, high


Span = Annotated[tuple[float, float], BeforeValidator(_span)]
