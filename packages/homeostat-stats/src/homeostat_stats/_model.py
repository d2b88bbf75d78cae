"""What goes into a comparison and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

Verdict = Literal["better", "worse", "no evidence", "too few tasks"]
Observations = Mapping[str, float | Sequence[float]] | Sequence[float | Sequence[float]]


@dataclass(frozen=True)
class Measure:
    """One quantity, observed on the same tasks under two conditions.

    `before` and `after` map each task to its value or to the values of its repeats. Two lists of
    equal length are paired by position. The units `share` (0 to 1), `usd` and `seconds` are shown
    as such, `count` and `score` as bare numbers, and any other is written after the number.
    """

    name: str
    before: Observations
    after: Observations
    _: KW_ONLY
    unit: str = "count"
    higher_is_better: bool = True
    description: str = ""


@dataclass(frozen=True)
class Summary:
    """One condition of one measure. A task counts once, as the mean of its repeats."""

    tasks: int
    runs: int
    mean: float | None
    median: float | None
    spread: float | None
    """Largest minus smallest repeat, averaged over the tasks that were repeated."""
    by_task: Mapping[str, float] = field(repr=False)


@dataclass(frozen=True)
class Result:
    """What happened to one measure. `delta` and all after it are over the tasks seen in both conditions."""

    name: str
    unit: str
    higher_is_better: bool
    description: str
    before: Summary
    after: Summary
    paired_tasks: int
    delta: float | None
    ci95: tuple[float, float] | None
    better: int
    worse: int
    tied: int
    p: float | None
    p_adjusted: float | None
    alpha: float
    """The verdict is `better` or `worse` when `p_adjusted` is at most this."""
    verdict: Verdict


@dataclass(frozen=True)
class Comparison:
    """The results of measures that were judged together. Index it by a measure's name."""

    measures: tuple[Result, ...]
    primary: str | None

    def __getitem__(self, name: str) -> Result:
        return {result.name: result for result in self.measures}[name]
