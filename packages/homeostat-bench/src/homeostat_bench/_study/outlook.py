"""What a study could show, worked out before it is run."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from homeostat_bench._core.measures import RULES_KEPT, Definition, measure_named
from homeostat_bench._core.rows import Design
from homeostat_bench._core.task import Task

_OF_EVERY_RUN = ("cost_usd", "time_s", "turns")
_PRIMARY_SHARE = 0.8
"""Of the report's chance of a false claim."""


@dataclass(frozen=True)
class Outlook:
    """One way to run a study, and its chance of finding a gain of 20 points. Runs that are already made count too."""

    repeats: int | None
    """None for running until clear."""
    claim: Literal["tasks like these", "these very tasks"]
    measure: str
    chance: float
    """On the mix of easy and hard tasks that is worst for it."""
    runs: int
    """Until clear, this is the median."""
    estimate_usd: float


def tasks_with(measure: str, tasks: Sequence[Task]) -> int:
    """How many of the tasks give the measure a value."""
    return sum(measure in (*task.measures, *_OF_EVERY_RUN) for task in tasks)


def detectable_effects(
    tasks: Sequence[Task], measure: Callable[[str], Definition], design: Design, repeats: int
) -> dict[str, float | None]:
    from homeostat_stats import detectable_effect

    primary = design.primary
    first = primary and (measure(primary).mirrors or primary)
    names = dict.fromkeys((*(name for task in tasks for name in task.measures), *_OF_EVERY_RUN))
    sizes = {name: tasks_with(name, tasks) for name in names if not measure(name).mirrors}
    # The report's levels. Holm's strictest applies when no other measure has moved.
    # Until clear, the primary's share goes to the test that stops the study, and only the first round counts here.
    favoured, repeats = (None, 1) if design.until_clear else (first, repeats)
    level = design.alpha * (1 - _PRIMARY_SHARE if primary else 1) / len(sizes.keys() - {favoured})
    return {
        primary if primary and name == first else name: detectable_effect(
            size, repeats=repeats, alpha=design.alpha * _PRIMARY_SHARE if name == favoured else level
        )
        for name, size in sizes.items()
        if measure(name).unit == "share" and (measure(name).success or name in (first, RULES_KEPT.name))
    }


def outlooks(
    tasks: Sequence[Task],
    primary: Definition | None,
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

    primary = primary or measure_named("coding_solved" if tasks_with("coding_solved", tasks) else "question_accuracy")
    measure = primary.name
    if primary.unit != "share" or not (size := tasks_with(measure, tasks)) or arms < 2:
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
