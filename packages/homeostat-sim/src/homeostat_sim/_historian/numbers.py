"""A column of numbers, whichever marks it uses for decimals and thousands."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from homeostat_sim._historian.cells import LONGEST, Cells, Column, DigitPattern, Typed, whole_number
from homeostat_sim._historian.model import Floats, HistoryError, Ints, Mark, Mask, quote

_SAMPLE = 5000  # rows in which a decimal point is looked for
_MARKS: tuple[Mark, ...] = (".", ",")
_SPELLINGS = {
    mark: re.compile(rf"[+-]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, other in (".,", ",.")
}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_WITH_UNIT = re.compile(r"([-+\d.,' ]*\d(?:[eE][+-]?\d+)?) ?((?![eE][-+\d]|[eE]$)(?:[^\W\d_]|[%°]).*)")
# "Bad", "I/O Timeout", "#DIV/0!", "-", "-inf", "1.#QNAN", "[-11059] No Good Data"
_STATUS = re.compile(r"\D*|[^\W\d_]{2}.*|[#\[].*|[a-zA-Z]/.*|-?\d[.,]#.*", re.DOTALL)
# Only here does the value of a digit decide the spelling: 0,125 cannot have a thousands mark.
_MAY_HAVE_THOUSANDS = re.compile(r"[+-]?\d{1,3}[., ']\d{3}(?!\d)")
# Normalising more than these would turn 10² into 102.
_WIDE_OR_SPACE = re.compile(r"[\s\uff01-\uff5e]")


@dataclass(frozen=True)
class Convention:
    """What settles a decimal mark: the user's word, the marks of the file's other cells, and its separator."""

    decimal: Mark | None
    elsewhere: Callable[[], set[Mark]]
    separator: str


@dataclass(frozen=True)
class _Group:
    """Cells that are written alike. `text` is the first of them, tidied, and `line` is its line."""

    layout: DigitPattern
    text: str
    line: int


def find_gaps(column: Column) -> Mask:
    """Which cells are empty, or hold a status where a number would be."""
    if isinstance(column, Typed):
        return np.asarray(~np.isfinite(column.values))
    gaps = np.zeros(len(column), bool)
    for layout in column.layouts():
        gaps[layout.rows] = bool(_STATUS.fullmatch(layout.example))
    return gaps


def marks_used(cells: Cells) -> set[Mark]:
    """The decimal marks of those cells that are numbers under one mark only."""
    fits = (_fits(_tidy(layout.example)) for layout in _number_layouts(cells))
    return {marks[0] for marks in fits if len(marks) == 1}


def read_numbers(column: Column, lines: Ints, convention: Convention, notes: list[str]) -> Floats:
    """NaN stands for a gap."""
    if isinstance(column, Typed):
        return np.where(find_gaps(column) | column.is_time, np.nan, column.values.astype(float))
    if (convention.decimal or marks_used(column[:_SAMPLE])) in (".", {"."}):
        with suppress(ValueError):  # most columns are written just as Arrow reads them, which is three times as fast
            if np.isfinite(numbers := column.floats()).all():
                return numbers.copy()
    layouts = (layout for layout in _number_layouts(column) if not _STATUS.fullmatch(layout.example))
    groups = [_Group(layout, _tidy(layout.example), int(lines[layout.rows[0]])) for layout in layouts]
    groups = _without_unit(sorted(groups, key=lambda group: group.line), notes)
    mark = convention.decimal or _choose_mark(groups, convention, notes)
    numbers = np.full(len(column), np.nan)
    for group in groups:
        if len(group.text) <= LONGEST and _SPELLINGS[mark].fullmatch(group.text):
            numbers[group.layout.rows] = group.layout.respelt(_plain(group.text, mark)).floats()
        elif _fits(group.text):
            fix = "correct `decimal`" if convention.decimal else "write all of the column's numbers in one way"
            reason = f"{quote(group.text)} is not a number with {mark!r} as the decimal mark"
            raise HistoryError(reason, fix, group.line)
        else:
            raise _not_finite(group.text, group.line)
    for row in np.flatnonzero(np.isinf(numbers))[:1]:
        raise _not_finite(column.text(row), int(lines[row]))
    return numbers


def _not_finite(text: str, line: int) -> HistoryError:
    return HistoryError(f"{quote(text)} is not a finite number", "write a plain number, or empty the cell", line)


def _number_layouts(cells: Cells) -> Iterator[DigitPattern]:
    for layout in cells.layouts():
        if _MAY_HAVE_THOUSANDS.match(_tidy(layout.example)) and (is_zero := layout.starts_with_zero()).any():
            yield from layout.split(is_zero)
        else:
            yield layout


def _plain(text: str, mark: Mark) -> str:
    """A number as Python would write it."""
    return re.sub(r"\d", lambda digit: str(int(digit[0])), text.translate(_TO_PYTHON[mark]).removeprefix("+"))


def _choose_mark(groups: list[_Group], convention: Convention, notes: list[str]) -> Mark:
    doubtful = None
    for group in groups:
        if "." in group.text or "," in group.text:
            marks = _fits(group.text)
            if len(marks) == 1:
                return marks[0]
            doubtful = doubtful or (group if marks else None)
    if not doubtful:
        return "."
    line, text, elsewhere = doubtful.line, doubtful.text, convention.elsewhere()
    if len(elsewhere) == 1:
        (mark,) = elsewhere
    elif convention.separator == "," and not any("," in group.text for group in groups):
        mark = "."
    else:
        point, comma = (text.translate(_TO_PYTHON[mark]) for mark in _MARKS)
        fix = f'set `decimal: "."` for {point}, or `decimal: ","` for {comma}'
        raise HistoryError(f"{quote(text)} could be {point} or {comma}", fix, line)
    if mark not in text or not elsewhere:
        notes.append(f"{quote(text)} (line {line}) is read as {text.translate(_TO_PYTHON[mark])}; `decimal` settles it")
    return mark


def _without_unit(groups: list[_Group], notes: list[str]) -> list[_Group]:
    """Drops a unit only if every cell has the same one: 5 kPa and 5 bar are not the same number."""
    units, bare = set(), []
    for group in groups:
        match = _WITH_UNIT.fullmatch(group.text[:LONGEST])
        if match is None:
            return groups
        bare.append(replace(group, text=match[1]))
        # A layout leaves the digits of a unit open, as in m2 and m3.
        unit_digits = group.layout.digits[sum(map(str.isdecimal, match[1])) :][:9]
        for part in group.layout.split(whole_number(unit_digits)) if unit_digits else [group.layout]:
            units.add(_tidy(part.example)[match.start(2) : match.end(2)])
        if len(units) > 1:
            reason = f"the column mixes the units {' and '.join(map(quote, sorted(units)[:2]))}"
            raise HistoryError(reason, "export plain numbers in one unit", group.line)
    notes.extend(f"the unit {quote(unit)} after each number is dropped, with no conversion" for unit in units)
    return bare


def _fits(text: str) -> list[Mark]:
    return [mark for mark in _MARKS if len(text) <= LONGEST and _SPELLINGS[mark].fullmatch(text)]


def _tidy(text: str) -> str:
    if not text.isascii():
        text = _WIDE_OR_SPACE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
        text = text.replace("−", "-").replace("–", "-").replace("\u2019", "'")
    return text.strip("'=\"")
