"""A running plant's rows, put on the model's clock."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from homeostat_sim._problems import quote, suggest, wrong_argument

if TYPE_CHECKING:
    import pandas as pd

Row: TypeAlias = Mapping[str, Any]
Rows: TypeAlias = "Sequence[Row] | pd.DataFrame"


def listed(rows: Rows) -> Sequence[Row]:
    found: Any = rows.to_dict("records") if hasattr(rows, "to_dict") else rows
    if not isinstance(found, Sequence) or not found or not isinstance(found[0], Mapping):
        raise wrong_argument("rows", "a list of at least one mapping from tag to value, or a DataFrame", rows)
    return found


def number_in(row: Row, tag: str) -> float:
    """NaN for a gap."""
    try:
        return math.nan if (value := row.get(tag)) is None else float(value)
    except (TypeError, ValueError):
        raise TypeError(f"{tag} must be a number, or None for a gap, not {quote(row[tag])}") from None


class Log:
    """By row: the `inputs`, which hold through a gap, and the `readings`, each in the row of its sample.

    `delays` has each reading's rows from sample to result. One with a delay repeats its result until the next, so only
    a change counts.
    """

    def __init__(self, inputs: Sequence[str], delays: Mapping[str, int]) -> None:
        self.tags, self.delays = inputs, delays
        self.inputs: list[dict[str, float]] = []
        self.readings: list[dict[str, float]] = []
        self._shown = dict.fromkeys(delays, math.nan)

    def extend(self, rows: Sequence[Row]) -> int:
        """Take those of all the rows so far that are new. Returns the first row of which more is known now."""
        first = len(self.inputs)
        for tag in (tag for tag in (*self.tags, *self.delays) if not first and tag not in rows[0]):
            raise KeyError(f"the first row has no {quote(tag)}. {suggest(tag, list(map(str, rows[0])))}")
        for number in range(first, len(rows)):
            seen = {tag: number_in(rows[number], tag) for tag in (*self.tags, *self.delays)}
            inputs = {tag: seen[tag] for tag in self.tags if math.isfinite(seen[tag])}
            if not number and (missing := [tag for tag in self.tags if tag not in inputs]):
                raise ValueError(f"{', '.join(missing)} must have a value in the first row")
            self.inputs.append(self.inputs[-1] | inputs if number else inputs)
            self.readings.append(dict.fromkeys(self.delays, math.nan))
            for tag, delay in self.delays.items():
                if math.isfinite(seen[tag]) and not (delay and seen[tag] == self._shown[tag]):
                    self._shown[tag] = seen[tag]
                    if number >= delay:
                        self.readings[number - delay][tag], first = seen[tag], min(first, number - delay)
        return first
