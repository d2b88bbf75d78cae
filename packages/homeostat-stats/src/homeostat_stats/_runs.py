"""A measure's observations, checked and arranged by task and repeat."""

import math
import statistics
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from homeostat_stats._inference import Floats
from homeostat_stats._model import Measure, Observations

_ROUNDING = 1e-12
_LARGEST = 1e100  # far from overflow in any sum

Side = Mapping[str, Mapping[int, float]]
"""One condition: each task's values by the number of their repeat."""


def change(before: float, after: float) -> float:
    """After minus before, where values that differ only by rounding are a tie."""
    return 0.0 if math.isclose(before, after, rel_tol=_ROUNDING) else after - before


def task_means(side: Side) -> dict[str, float]:
    return {task: statistics.fmean(side[task].values()) for task in sorted(side)}


@dataclass(frozen=True)
class Runs:
    before: Side
    after: Side

    @classmethod
    def of(cls, measure: Measure) -> "Runs":
        """Raises ValueError, naming the measure and task, for input that cannot be compared."""
        if not isinstance(measure, Measure):
            raise TypeError(f"Expected a Measure, not a {type(measure).__name__}. Write Measure(name, before, after).")
        by_name = hasattr(measure.before, "items"), hasattr(measure.after, "items")
        if by_name[0] != by_name[1]:
            raise ValueError(f"{measure.name}: give both conditions by task name, or both as lists.")
        if not by_name[0] and len(measure.before) != len(measure.after):
            raise ValueError(
                f"{measure.name}: lists are paired by position, but before has {len(measure.before)} values and "
                f"after has {len(measure.after)}. Give them by task name if some have no partner."
            )
        return cls(_side(measure, "before", measure.before), _side(measure, "after", measure.after))

    @cached_property
    def paired_tasks(self) -> list[str]:
        return sorted(self.before.keys() & self.after.keys())

    @cached_property
    def paired_means(self) -> tuple[Floats, Floats]:
        tasks = self.paired_tasks
        before, after = (
            [statistics.fmean(side[task].values()) for task in tasks] for side in (self.before, self.after)
        )
        return np.array(before), np.array(after)

    def task_changes(self) -> Floats:
        return np.array([change(before, after) for before, after in zip(*self.paired_means, strict=True)])

    def pair_changes(self) -> list[list[float]]:
        """For each task, the change within each pair of runs. A pair is the same task and repeat on both sides."""
        sides = ((self.before[task], self.after[task]) for task in self.paired_tasks)
        changes = ([change(before[n], after[n]) for n in sorted(before.keys() & after)] for before, after in sides)
        return [pairs for pairs in changes if pairs]

    def values(self) -> list[float]:
        return [value for side in (self.before, self.after) for repeats in side.values() for value in repeats.values()]

    def flagged(self) -> set[tuple[str, int]]:
        """The task and repeat of each run whose value is not zero, on either side."""
        sides = (self.before, self.after)
        return {(task, n) for side in sides for task, repeats in side.items() for n, flag in repeats.items() if flag}

    def without(self, pairs: Collection[tuple[str, int]]) -> "Runs":
        return Runs(*(_where(side, lambda task, n: (task, n) not in pairs) for side in (self.before, self.after)))

    def also_in(self, other: "Runs") -> "Runs":
        return Runs(
            _where(self.before, lambda task, n: n in other.before.get(task, ())),
            _where(self.after, lambda task, n: n in other.after.get(task, ())),
        )

    def first_round(self) -> "Runs":
        return Runs(*(_where(side, lambda _, n: n == 1) for side in (self.before, self.after)))


def _where(side: Side, keeps: Callable[[str, int], bool]) -> Side:
    kept = {task: {n: value for n, value in repeats.items() if keeps(task, n)} for task, repeats in side.items()}
    return {task: repeats for task, repeats in kept.items() if repeats}


def _side(measure: Measure, condition: str, observations: Observations) -> Side:
    side: dict[str, dict[int, float]] = {}
    # Asking for `items` instead of a Mapping also pairs two pandas Series by their index.
    for task, observed in observations.items() if hasattr(observations, "items") else enumerate(observations, 1):
        place = f"{measure.name}, {condition}, task {task}"
        given: Any = list(observed.values()) if isinstance(observed, Mapping) else observed
        array = np.asarray(given)
        # A task has few repeats, on which plain floats are several times as quick as an array.
        values = [*map(float, array.ravel().tolist())] if array.ndim < 2 and array.dtype.kind in "biuf" else None
        if values is None or not all(abs(value) < _LARGEST for value in values):
            raise ValueError(f"{place}: {observed!r} is not a finite number or a list of them. Leave out missing runs.")
        if measure.unit == "share" and not all(0 <= value <= 1 for value in values):
            raise ValueError(f"{place}: a share lies between 0 and 1, not {observed!r}. Divide percentages by 100.")
        if values:
            repeats = side.setdefault(str(task), {})
            start = len(repeats) + 1
            numbers = observed if isinstance(observed, Mapping) else range(start, start + len(values))
            repeats.update(zip(numbers, values, strict=True))
    return side
