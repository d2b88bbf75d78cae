"""What an export says about the quality of its values."""

import re
from collections.abc import Callable, Collection, Sequence

import numpy as np

from homeostat_sim._historian import names
from homeostat_sim._historian.model import Floats, HistoryError, Ints, Mask, quote
from homeostat_sim._historian.table import ExportTable

# What systems write for "no value": runs of nines, and the ends of the ranges of whole numbers.
_NINES = (999, 999.9, 999.99, 999.25, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999)
_MARKERS = np.array([*_NINES, 2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1], np.float32)
_HUGE = 1e30  # and from here up, as with the largest float, 3.4e38
_FAR = 5  # usual steps
_MOST_CODES = 32  # a column with more is a measurement, such as a product's quality
_ROLE_WORDS = re.compile(r"quality|status|validity|valid|good|questionable|code|flag|opc|data|value|tag|[\W_\d]")


def bad_rows(table: ExportTable, value: int, rows: Ints) -> Mask:
    """Which of these rows a column of qualities calls bad: in so many words, or as a B among Gs."""
    bad = np.zeros(len(rows), bool)
    for index in _quality_columns(table, value):
        labels, positions = table.labels(index)
        is_bad = [label.lower().startswith("bad") or (label == "B" and "G" in labels) for label in labels]
        bad |= np.array(is_bad)[positions[rows]]
    return bad


def check_qualities(table: ExportTable, value: int, rows: Ints, picked: Collection[int]) -> list[str]:
    """Refuses rows that differ in quality. Codes are not guessed at: 0 is bad in OPC DA, and good in OPC UA.

    A column that names something else, as `Pump status` beside a flow does, gives only a note, which is returned.
    """
    notes = []
    for index in (index for index in _quality_columns(table, value) if index not in picked):
        labels, positions = table.labels(index)
        counts = np.bincount(positions[rows])
        present = [labels[position] for position in np.argsort(-counts, kind="stable") if counts[position]]
        if not 1 < len(present) <= _MOST_CODES or all(label.lower().startswith("good") for label in present):
            continue
        name, subject = quote(table.names[index]), _ROLE_WORDS.sub("", names.plain(table.names[index]))
        reason = f"the rows have {names.listed(present)} under {name}"
        fix = f"list those that mark good values, as with `where: {{{name}: {quote(present[0])}}}`"
        if subject in _ROLE_WORDS.sub("", names.plain(table.names[value])):
            other = rows[(positions[rows] != labels.index(present[0])).argmax()]
            raise HistoryError(f"{reason}, and some of these may mark bad values", fix, table.line(other))
        notes.append(f"{reason}, and are all replayed; if some mark bad values, {fix}")
    return notes


def are_missing(values: Floats, markers: Sequence[float]) -> Mask:
    """A marker may have been stored in 32 bits, and nobody types all the digits of 3.402823e38."""
    found = np.zeros(len(values), bool)
    for marker in markers:
        share = 1e-2 if abs(marker) >= _HUGE else 0 if marker == round(marker) else 1e-7
        found |= np.abs(values / 2 - marker / 2) <= share * abs(marker / 2)
    return found


def find_markers(values: Floats, line_of: Callable[[int], int]) -> HistoryError | None:
    """The error for a well-known marker that stands apart from the other values. A counter may pass through 9999."""
    sizes = np.abs(values)
    large = np.flatnonzero(sizes >= _MARKERS.min())
    suspect = np.zeros(len(values), bool)
    suspect[large] = (sizes[large] >= _HUGE) | np.isin(np.minimum(sizes[large], _HUGE).astype(np.float32), _MARKERS)
    if not suspect.any():
        return None
    others, found = values[~suspect], np.unique(values[suspect])
    if len(others):
        steps = np.abs(np.diff(others))
        reach = _FAR * float(np.median(steps[steps > 0])) if steps.any() else 0.0
        # 999 is an ordinary reading, as of a pressure in millibars, unless it is far from all the others.
        reaches = np.where(np.abs(found) < 1000, max(reach, float(np.ptp(others))), reach)
        found = found[(found < others.min() - reaches) | (found > others.max() + reaches)]
    if len(found):
        listed = ", ".join(f"{marker:.10g}" for marker in found[:5])
        reason = f"{listed} may stand for a missing value"
        fix = f"set `missing: [{listed}]` to leave such rows out, or `missing: []` if all values are real"
        return HistoryError(reason, fix, line_of(int(np.isin(values, found).argmax())))
    return None


def _quality_columns(table: ExportTable, value: int) -> list[int]:
    """One follows its values, unless the file has only one column of values."""
    is_long = names.like(table.names, names.TAG) and names.value_columns(table.names)
    qualities = names.like(table.names, names.QUALITY)
    return [index for index in qualities if index == value + 1 or (is_long and index != value)]
