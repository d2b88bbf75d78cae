"""What an export says about the quality of its values."""

import numpy as np

from homeostat_sim._historian import names
from homeostat_sim._historian.model import Floats, Ints, Mask, quote
from homeostat_sim._historian.table import Table

_PLACEHOLDERS = (-9999.0, -99999.0, -999.25)
_HUGE = 1e30  # some systems write the largest float, 3.4e38, for a missing value
_MOST_CODES = 32  # a column with more is a measurement, such as a product's quality


def bad_rows(table: Table, value: int, rows: Ints) -> Mask:
    """Which of these rows a column of qualities calls bad, in so many words."""
    bad = np.zeros(len(rows), bool)
    for index in _quality_columns(table, value):
        labels, positions = table.labels(index)
        bad |= np.array([label.lower().startswith("bad") for label in labels])[positions[rows]]
    return bad


def mixed_qualities(table: Table, value: int, rows: Ints) -> list[str]:
    """A note where the rows in use differ in quality. Codes are not guessed at: 0 is bad in OPC DA, and good in UA."""
    notes = []
    for index in _quality_columns(table, value):
        labels, positions = table.labels(index)
        counts = np.bincount(positions[rows])
        present = [labels[position] for position in np.argsort(-counts, kind="stable") if counts[position]]
        if 1 < len(present) <= _MOST_CODES and not all(label.lower().startswith("good") for label in present):
            name = quote(table.names[index])
            notes.append(
                f"rows with {names.listed(present)} under {name} are all replayed; if some of these mark bad values, "
                f"keep only the good ones, as with `where: {{{name}: {quote(present[0])}}}`"
            )
    return notes


def placeholders(values: Floats) -> list[str]:
    """A note for each value that may stand for a missing one."""
    suspects = values[(values <= max(_PLACEHOLDERS)) | (values >= _HUGE)]
    found = [*(one for one in _PLACEHOLDERS if one in suspects), *suspects[np.abs(suspects) >= _HUGE][:1]]
    return [f"{one:g} is read as a real value; empty those cells if it stands for a missing one" for one in found]


def _quality_columns(table: Table, value: int) -> list[int]:
    """One follows its values, unless the file has only one column of values."""
    is_long = names.like(table.names, names.TAG) and names.value_columns(table.names)
    qualities = names.like(table.names, names.QUALITY)
    return [index for index in qualities if index == value + 1 or (is_long and index != value)]
