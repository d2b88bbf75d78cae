"""What goes into a comparison and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

Verdict = Literal["better", "worse", "no evidence", "too few tasks"]
StopRule = Literal[1, 2]
Repeats = float | Sequence[float] | Mapping[int, float]
Observations = Mapping[str, Repeats] | Sequence[Repeats]


@dataclass(frozen=True)
class Measure:
    """One quantity, observed on the same tasks under two conditions.

    `before` and `after` map each task to its value, or to its repeats as a list or by their numbers from 1.
    Lists are paired by position. The units `share` (0 to 1), `usd` and `seconds` are shown as such,
    `count` and `score` as bare numbers, and any other is written after the number.
    """

    name: str
    before: Observations
    after: Observations
    _: KW_ONLY
    unit: str = "count"
    higher_is_better: bool = True
    description: str = ""
    mirrors: str | None = None
    """The name of a measure that this one only turns over. The two count as one test."""
    per: "Measure | None" = None
    """A share to divide the mean by, as for the cost per solved task. Such a ratio has an interval and no verdict."""
    doubtful: "Measure | None" = None
    """1 for each run whose value is an estimate or comes from a crash. A verdict must also hold without their pairs."""
    success: bool = False
    """Whether it says that the work got done. An arm is not recommended while it may lose on such a measure."""


@dataclass(frozen=True, kw_only=True)
class Stopping:
    """More about a study that ran until clear."""

    fixed: Measure | None = None
    """Has a value for each run that a fixed design had made before. The verdicts of those runs stand."""
    max_pairs: int = 100
    """Where the study would have given up."""
    rule: StopRule = 2
    """A study keeps the rule that it began with. Rule 1 is that of release 0.2."""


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
class OnTheseTasks:
    """Whether `after` wins more pairs of runs on these very tasks. It claims nothing about other tasks."""

    won: int
    lost: int
    p: float
    verdict: Literal["better", "worse", "no evidence"]


@dataclass(frozen=True)
class Corrected:
    """A cautious estimate of the change on these very tasks, which allows for the luck that made a study stop."""

    delta: float
    plausible: tuple[float, float]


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
    verdict: Verdict | None
    """The claim about tasks like these. None for a ratio, which is not tested."""
    _: KW_ONLY
    plausible: tuple[float, float] | None = None
    """A 95 % interval of `delta` that, unlike `ci95`, also holds with few tasks."""
    percent: float | None = None
    """The change as a percentage of before, for amounts such as cost and time."""
    plausible_percent: tuple[float, float] | None = None
    on_these_tasks: OnTheseTasks | None = None
    """For the primary measure only."""
    no_worse: bool | None = None
    """For the primary measure, given a margin: whether a loss of more than that is ruled out."""
    withheld: bool = False
    """A claim was dropped because it rested on runs that did not finish, crashed or have only an estimate."""
    mirrors: str | None = None
    success: bool = False
    in_doubt: bool = False
    """Runs that crashed or have only an estimate took a claim away, or left nothing to judge by."""
    corrected: Corrected | None = None
    """For a primary share, in a study that stopped because it was clear."""

    @property
    def claim(self) -> Literal["better", "worse"] | None:
        """What either of the two verdicts has found."""
        for verdict in (self.verdict, self.on_these_tasks and self.on_these_tasks.verdict):
            if verdict == "better" or verdict == "worse":
                return verdict
        return None


@dataclass(frozen=True)
class Comparison:
    """The results of measures that were judged together. Index it by a measure's name."""

    measures: tuple[Result, ...]
    primary: str | None
    _: KW_ONLY
    names: tuple[str, str] | None = None
    """Those of the baseline and the arm, where they are not simply before and after."""
    margin: float | None = None
    until_clear: bool = False
    after_fixed: bool = False
    """Whether running until clear followed a fixed design, whose verdicts stand."""
    warnings: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Result:
        return {result.name: result for result in self.measures}[name]

    def fails(self, condition: Literal["worse", "not-better", "not-no-worse"]) -> bool:
        """Whether the primary measure meets a condition that should fail a build. Either of its verdicts counts."""
        if self.primary is None:
            raise ValueError("There is no primary measure to judge. Choose one before the first run.")
        result = self[self.primary]
        verdicts = {result.verdict, result.on_these_tasks and result.on_these_tasks.verdict}
        if result.in_doubt and not result.claim:
            raise ValueError(
                f"{self.primary} cannot be judged, because it rests on runs that crashed or have only an estimate. "
                "Mend the cause, and make those runs again."
            )
        match condition:
            case "worse" if not result.paired_tasks:  # a build must not pass for want of results
                sides = "both `{}` and `{}`".format(*self.names) if self.names else "both conditions"
                raise ValueError(f"No task has the primary measure, {self.primary}, in {sides}. Run some that do.")
            case "worse":
                return "worse" in verdicts
            case "not-better":
                return "better" not in verdicts or "worse" in verdicts
            case "not-no-worse" if self.margin is None:
                raise ValueError("`not-no-worse` needs a margin, which says how much worse is acceptable.")
            case "not-no-worse":
                return not result.no_worse
        raise ValueError(f"{condition!r} is not one of: worse, not-better, not-no-worse.")
