"""What a study could show, worked out before it is run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from homeostat_bench._core.measures import MEASURES, measure_named
from homeostat_bench._core.rows import MeasureName
from homeostat_bench._tasks.models import Question, Task, is_judged

_SHARES: tuple[MeasureName, ...] = ("question_accuracy", "coding_repeated_mistake", "coding_solved")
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
    return {"question": len(tasks) - len(coding), "coding": len(coding)}.get(measure.partition("_")[0], len(tasks))


def detectable_effects(
    tasks: Sequence[Task], primary: MeasureName | None, repeats: int, alpha: float
) -> dict[MeasureName, float | None]:
    from homeostat_stats import detectable_effect

    first = primary and (measure_named(primary).mirrors or primary)
    sizes = {one.name: tasks_with(one.name, tasks) for one in MEASURES if not one.mirrors}
    # The report's levels. Holm's strictest applies when no other measure has moved.
    others = sum(size > 0 for name, size in sizes.items() if name != first)
    level = alpha * (1 - _PRIMARY_SHARE * bool(primary)) / others
    return {
        name: detectable_effect(sizes[name], repeats=repeats, alpha=alpha * _PRIMARY_SHARE if name == first else level)
        for name in _SHARES
        if sizes[name]
    }


def outlooks(
    tasks: Sequence[Task],
    primary: MeasureName | None,
    *,
    arms: int,
    round_usd: float,
    repeats: int,
    max_pairs: int,
    alpha: float,
) -> list[Outlook]:
    """Without a primary measure, they are for the one that the tasks suggest. Only a share has any."""
    from homeostat_stats import power

    measure = primary or ("coding_solved" if tasks_with("coding_solved", tasks) else "question_accuracy")
    if measure_named(measure).unit != "share" or not (size := tasks_with(measure, tasks)) or arms < 2:
        return []
    chances = power(size, repeats=repeats, max_pairs=max_pairs, alpha=alpha)
    fixed, run_usd = len(tasks) * arms * repeats, round_usd / (len(tasks) * arms)
    adaptive = arms * (len(tasks) + math.ceil(max(0, chances.pairs_until_clear - size)))
    return [
        Outlook(repeats, "tasks like these", measure, chances.tasks_like_these, fixed, fixed * run_usd),
        Outlook(repeats, "these very tasks", measure, chances.these_tasks, fixed, fixed * run_usd),
        Outlook(None, "these very tasks", measure, chances.until_clear, adaptive, adaptive * run_usd),
    ]
