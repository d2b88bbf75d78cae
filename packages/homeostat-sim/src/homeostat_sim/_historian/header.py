"""Finds the separator, the header row, and the columns that hold a tag's times and values."""

import csv
import difflib
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from homeostat_sim._historian import stamps
from homeostat_sim._historian.model import HistoryError, quote

_SEPARATORS = "\t;,|"
_HEAD_ROWS = 200
_TIME = re.compile(
    r"(?<![^\W_])((date|local|utc|event)?time(stamp)?|date|elapsed|zeit(stempel|punkt)?|uhrzeit|datum"
    r"|temps|heure|horodatage|fecha|hora|tiempo|tijd)(?![^\W_])"
    # A bare T is as often a temperature.
    r"|^t[ _/(\[]+(ms|s|sec|min|h|d)[)\]]?$|^(ts|seconds|minutes|hours|days)$"
)
_DATE = re.compile(r"date|day|datum|fecha")
_TAG = re.compile(r"(tag|point|item|signal|variable)[ _]?(name|id|path)?|name")
_VALUE = re.compile(r"v?value|val|wert|valeur|valor")
_QUALITY = re.compile(r"quality|status")
_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Header:
    separator: str
    line: int
    names: list[str]
    below: list[list[str]]
    """The first rows under it."""


@dataclass(frozen=True)
class Columns:
    time: tuple[int, ...]
    """One column, or a date's and a clock's."""
    value: int
    tag: int | None
    """Where each row names its tag, in a file that lists all tags in one column."""
    quality: int | None


def rows(text: str, separator: str, after_line: int = 0, *, strict: bool = False) -> Iterator[Row]:
    """Each row that is not blank, with the line that it ends on."""
    reader = csv.reader(
        islice(io.StringIO(text), after_line, None), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = after_line
    try:
        for cells in reader:
            line = after_line + reader.line_num
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
    except csv.Error as error:
        fix = "close the quotation mark that opens here, or export the file again"
        raise HistoryError(f"the row is not valid CSV ({error})", fix, line + 1) from None


def plain(name: str) -> str:
    """A name without the differences that nobody can see or means."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().strip("#\ufeff\u200b").split())


def find_header(text: str, column: str, time: str | None) -> Header:
    """Of the rows above the data, with each separator, the one most like a header with these columns."""
    best: tuple[tuple[bool, bool, bool, int, int], Header] | None = None
    for separator in _SEPARATORS:
        head: list[Row] = []
        with suppress(HistoryError):
            head.extend(islice(rows(text[: 2**21], separator), _HEAD_ROWS))
        for index, (line, names) in enumerate(head):
            if len(names) < 2 or not any(map(str.isalpha, "".join(names))):
                continue
            has_column = bool(_find(names, column)) or _is_long(names)
            has_time = bool(_find(names, time) if time else _like(names, _TIME))
            is_data = any(stamps.kind(name) in ("stamp", "date", "clock") for name in names)
            if is_data and not (has_column and has_time):
                continue
            rank = (not is_data, has_column, has_time, sum(map(bool, names)), -line)
            if best is None or rank > best[0]:
                best = rank, Header(separator, line, names, [cells for _, cells in head[index + 1 :]])
    if best is None:
        fix = f"start the data with a row such as `Timestamp,{column}`, separated by commas, semicolons or tabs"
        raise HistoryError("the file has no header row with a time and a value column", fix)
    return best[1]


def find_columns(header: Header, column: str, time: str | None) -> Columns:
    names = header.names
    tag = _like(names, _TAG, whole=True)[0] if _is_long(names) else None
    found = _find(names, column) or (_like(names, _VALUE, whole=True) if tag is not None else [])
    if not found:
        raise unknown_name("column", column, names, header.line)
    if len(found) > 1:
        fix = "set `column` to one's full name, or rename one in the file"
        raise HistoryError(f"{len(found)} columns match {quote(column)}", fix, header.line)
    if not header.below:
        raise HistoryError("there are no rows under the header", "export a period that has values", header.line)
    (value,) = found
    times = _time_columns(header, value, time)
    if value in times:
        raise HistoryError(f"{quote(column)} is the time column", "set `column` to a tag's name", header.line)
    dates = [index for index in _like(names, _DATE, whole=True) if index not in times]
    if dates and _kind_below(header, times[0]) == "clock":
        reason = f"the column {quote(names[dates[0]])} holds no dates that can be read"
        raise HistoryError(reason, "format it as dates, such as 2024-01-31, before saving", header.line)
    qualities = [index for index in _like(names, _QUALITY) if index == value + 1 or tag is not None]
    return Columns(times, value, tag, qualities[0] if qualities else None)


def unknown_name(key: str, wanted: str, names: Sequence[str], line: int | None, noun: str = "column") -> HistoryError:
    known = {plain(name): name for name in names if name}
    close = difflib.get_close_matches(plain(wanted), known, 1)
    listed = ", ".join(map(quote, list(known.values())[:12])) + (", ..." if len(known) > 12 else "")
    hint = f"did you mean {quote(known[close[0]])}? Otherwise " if close else ""
    return HistoryError(f"the file has no {noun} {quote(wanted)}", f"{hint}set `{key}` to one of {listed}", line)


def _time_columns(header: Header, value: int, time: str | None) -> tuple[int, ...]:
    names = header.names
    kinds = [_kind_below(header, index) for index in range(len(names))]
    if time is not None:
        candidates = _find(names, time)
        if not candidates:
            raise unknown_name("time", time, names, header.line)
    else:
        # Dates speak for themselves. Bare numbers are times only if the header says so.
        dated = [index for index, kind in enumerate(kinds) if kind not in (None, "number")]
        named = [index for index in _like(names, _TIME) if index != value]
        candidates = [i for i in dated if i in named] or dated or [i for i in named if kinds[i]] or named
    groups = sorted({_with_partner(index, kinds) for index in candidates})
    if len(groups) == 1:
        return groups[0]
    # Some exports give every tag its own times, in the column to its left.
    beside = [group for group in groups if max(group) == value - 1]
    if beside and not any(max(group) == min(beside[0]) - 1 for group in groups):
        return beside[0]
    options = ", ".join(quote(names[index]) for index in candidates or range(min(len(names), 12)) if index != value)
    reason = "several columns could hold the time" if groups else "no column looks like a time"
    raise HistoryError(reason, f"set `time` to one of {options}", header.line)


def _with_partner(index: int, kinds: Sequence[str | None]) -> tuple[int, ...]:
    """A date column and the nearest clock column belong together."""
    wanted = {"date": "clock", "clock": "date"}.get(kinds[index] or "")
    partners = [other for other, kind in enumerate(kinds) if wanted and kind == wanted]
    if not partners:
        return (index,)
    lean = 0.5 if wanted == "clock" else -0.5  # the date usually comes first
    partner = min(partners, key=lambda other: abs(other - index - lean))
    return (index, partner) if wanted == "clock" else (partner, index)


def _kind_below(header: Header, index: int) -> str | None:
    kinds = [kind for row in header.below[:30] if index < len(row) and (kind := stamps.kind(row[index]))]
    # Spreadsheets drop the clock at midnight.
    return "stamp" if {"stamp", "date"} <= set(kinds) else max(kinds, key=kinds.count, default=None)


def _is_long(names: Sequence[str]) -> bool:
    return bool(_like(names, _TAG, whole=True) and _like(names, _VALUE, whole=True))


def _like(names: Sequence[str], pattern: re.Pattern[str], *, whole: bool = False) -> list[int]:
    test = pattern.fullmatch if whole else pattern.search
    return [index for index, name in enumerate(names) if test(plain(name))]


def _find(names: Sequence[str], wanted: str) -> list[int]:
    """The columns of exactly this name, else of this name in any case, else of this name and a unit."""
    loose = plain(wanted)
    return (
        [index for index, name in enumerate(names) if name == wanted]
        or [index for index, name in enumerate(names) if plain(name) == loose]
        or [index for index, name in enumerate(names) if _UNIT.sub("", plain(name[:300])) == loose]
    )
