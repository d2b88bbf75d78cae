"""What a study could show, worked out before it is run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from homeostat_bench._core.measures import measure_named, measures_of
from homeostat_bench._core.rows import MeasureName
from homeostat_bench._tasks.models import Question, Task, is_judged

_SHARES: tuple[MeasureName, ...] = ("question_accuracy", "coding_repeated_mistake", "coding_solved", "rules_kept")
_PRIMARY_SHARE = 0.8
"""Of the report's chance of a false claim."""


@dataclass(frozen=True)
class Outlook:
    """One way to run a study, and its chance of finding a gain of 20 points. Runs that are already made count too."""

    repeats: int | None
    """None for running until clear."""
    claim: Literal["tasks like these", "these very tasks"]
    measure: MeasureName
    chance: float
    """On the mix of easy and hard tasks that is worst for it."""
    runs: int
    """Until clear, this is the median."""
    estimate_usd: float


def tasks_with(measure: str, tasks: Sequence[Task]) -> int:
    """How many of the tasks give the measure a value."""
    coding = [task for task in tasks if not isinstance(task, Question)]
    if measure == "tests_passed":
        return sum(bool(task.grade.tests and task.grade.tests.must_pass) for task in coding)
    if measure == "coding_corrections":
        return sum(not is_judged(task) for task in coding)
    kind = measure.partition("_")[0]
    if kind in ("coding", "rules", "check"):
        return len(coding)
    return len(tasks) - len(coding) if kind == "question" else len(tasks)


def detectable_effects(
    tasks: Sequence[Task], primary: MeasureName | None, repeats: int, alpha: float, *, until_clear: bool
) -> dict[MeasureName, float | None]:
    from homeostat_stats import detectable_effect

    first = primary and (measure_named(primary).mirrors or primary)
    sizes = {one.name: tasks_with(one.name, tasks) for one in measures_of((), primary) if not one.mirrors}
    # The report's levels. Holm's strictest applies when no other measure has moved.
    # Until clear, the primary's share goes to the test that stops the study, and only the first round counts here.
    favoured, repeats = (None, 1) if until_clear else (first, repeats)
    others = sum(size > 0 for name, size in sizes.items() if name != favoured)
    level = alpha * (1 - _PRIMARY_SHARE * bool(primary)) / others
    return {
        primary if primary and name == first else name: detectable_effect(
            sizes[name], repeats=repeats, alpha=alpha * _PRIMARY_SHARE if name == favoured else level
        )
        for name in _SHARES
        if sizes.get(name)
    }


def outlooks(
    tasks: Sequence[Task],
    primary: MeasureName | None,
    *,
    arms: int,
    round_usd: Mapping[str, float],
    repeats: int,
    max_pairs: int,
    alpha: float,
) -> list[Outlook]:
    """Without a primary measure, they are for the one that the tasks suggest. Only a share has any.

    `round_usd` is what each task costs to run once in every arm.
    """
    from homeostat_stats import power

    measure = primary or ("coding_solved" if tasks_with("coding_solved", tasks) else "question_accuracy")
    if measure_named(measure).unit != "share" or not (size := tasks_with(measure, tasks)) or arms < 2:
        return []
    chances = power(size, repeats=repeats, max_pairs=max_pairs, alpha=alpha)
    fixed, once_usd = len(tasks) * arms * repeats, math.fsum(round_usd.values())
    # After the first round, only the tasks that have the measure get more pairs.
    further = math.ceil(max(0, chances.pairs_until_clear - size))
    pair_usd = math.fsum(round_usd[task.id] for task in tasks if tasks_with(measure, [task])) / size
    adaptive = arms * (len(tasks) + further)
    return [
        Outlook(repeats, "tasks like these", measure, chances.tasks_like_these, fixed, repeats * once_usd),
        Outlook(repeats, "these very tasks", measure, chances.these_tasks, fixed, repeats * once_usd),
        Outlook(None, "these very tasks", measure, chances.until_clear, adaptive, once_usd + further * pair_usd),
    ]
