"""A column of numbers, whichever marks it uses for decimals and thousands."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from homeostat_sim._historian.model import Cell, Floats, HistoryError, Mark, quote

_MARKS: tuple[Mark, ...] = (".", ",")
_SPELLINGS = {
    mark: re.compile(rf"[+-]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, other in (".,", ",.")
}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_WITH_UNIT = re.compile(r"([-+\d.,' ]*\d(?:[eE][+-]?\d+)?) ?((?![eE][-+\d]|[eE]$)(?:[^\W\d_]|[%°]).*)")
# "Bad", "I/O Timeout", "#DIV/0!", "-", "-inf", "1.#QNAN", "[-11059] No Good Data"
_STATUS = re.compile(r"\D*|[^\W\d_]{2}.*|[#\[].*|[a-zA-Z]/.*|-?1[.,]#.*", re.DOTALL)
# Normalising more than these would turn 10² into 102.
_WIDE_OR_SPACE = re.compile(r"[\s\uff01-\uff5e]")
_LONGEST = 100


def is_gap(text: str) -> bool:
    """Whether a cell is empty or holds a status where a number would be."""
    return bool(_STATUS.fullmatch(text))


def marks_used(texts: Iterable[str]) -> set[Mark]:
    """The decimal marks of those texts that are numbers under one mark only."""
    fits = (_fits(_tidy(text)) for text in texts)
    return {marks[0] for marks in fits if len(marks) == 1}


def read_numbers(
    cells: Sequence[Cell], decimal: Mark | None, elsewhere: set[Mark], separator: str, notes: list[str]
) -> Floats:
    """`decimal` is the user's word, and `elsewhere` the marks that the file's other cells use."""
    tidy = _without_unit([(line, _tidy(text)) for line, text in cells], notes)
    mark = decimal or _choose_mark(tidy, elsewhere, separator, notes)
    numbers = np.empty(len(tidy))
    for index, (line, text) in enumerate(tidy):
        fits = len(text) <= _LONGEST and _SPELLINGS[mark].fullmatch(text)
        numbers[index] = number = float(text.translate(_TO_PYTHON[mark])) if fits else math.nan
        if math.isfinite(number):
            continue
        if not fits and _fits(text):
            fix = "correct `decimal`" if decimal else "write all of the column's numbers in one way"
            raise HistoryError(f"{quote(text)} is not a number with {mark!r} as the decimal mark", fix, line)
        raise HistoryError(f"{quote(text)} is not a finite number", "write a plain number, or empty the cell", line)
    return numbers


def _choose_mark(cells: Sequence[Cell], elsewhere: set[Mark], separator: str, notes: list[str]) -> Mark:
    doubtful = None
    for line, text in cells:
        if "." in text or "," in text:
            marks = _fits(text)
            if len(marks) == 1:
                return marks[0]
            doubtful = doubtful or (marks and (line, text))
    if not doubtful:
        return "."
    line, text = doubtful
    if len(elsewhere) == 1:
        (mark,) = elsewhere
    elif separator == "," and not any("," in text for _, text in cells):
        mark = "."
    else:
        point, comma = (text.translate(_TO_PYTHON[mark]) for mark in _MARKS)
        fix = f'set `decimal: "."` for {point}, or `decimal: ","` for {comma}'
        raise HistoryError(f"{quote(text)} could be {point} or {comma}", fix, line)
    if mark not in text or not elsewhere:
        notes.append(f"{quote(text)} (line {line}) is read as {text.translate(_TO_PYTHON[mark])}; `decimal` settles it")
    return mark


def _without_unit(cells: list[Cell], notes: list[str]) -> list[Cell]:
    """Drop a unit only if every cell has the same one: 5 kPa and 5 bar are not the same number."""
    units, bare = set(), []
    for line, text in cells:
        match = _WITH_UNIT.fullmatch(text[:_LONGEST])
        if match is None:
            return cells
        bare.append((line, match[1]))
        units.add(match[2])
        if len(units) > 1:
            reason = f"the column mixes the units {' and '.join(map(quote, sorted(units)))}"
            raise HistoryError(reason, "export plain numbers in one unit", line)
    notes.extend(f"the unit {quote(unit)} after each number is dropped, with no conversion" for unit in units)
    return bare


def _fits(text: str) -> list[Mark]:
    return [mark for mark in _MARKS if len(text) <= _LONGEST and _SPELLINGS[mark].fullmatch(text)]


def _tidy(text: str) -> str:
    if not text.isascii():
        text = _WIDE_OR_SPACE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
        text = text.replace("−", "-").replace("–", "-").replace("\u2019", "'")
    return text.strip("'=\"")
