"""A design that adds pairs of runs until the answer on these very tasks is clear."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

from homeostat_stats._inference import ALPHA, Floats, split_alpha

_Number = TypeVar("_Number", float, Floats)


def anytime_p(won: int, lost: int) -> float:
    """A p value that stays valid however often it is looked at.

    It is one over an e-value: how much likelier the score is if the chance of winning a pair is drawn from
    Beta(2, 2) than if it is a half. With no effect, that ever reaches 1 / alpha with a chance of at most alpha.
    """
    mixture = math.log(6) + math.lgamma(won + 2) + math.lgamma(lost + 2) - math.lgamma(won + lost + 4)
    return math.exp(min(0.0, -(won + lost) * math.log(2) - mixture))


def is_clear(won: int, lost: int, *, alpha: float = ALPHA) -> bool:
    """Whether `compare(..., alpha=alpha, until_clear=True)` finds a winner in so many pairs. Ties do not count."""
    return anytime_p(won, lost) <= split_alpha(alpha)[0]


def next_task(outcomes: Mapping[str, Sequence[float]], pairs: Mapping[str, int]) -> str:
    """The task to pair next, given each one's outcomes with the arms pooled, and the pairs that it has been given.

    Pairs that tie say nothing, so it is the task whose outcomes have been most mixed. Every task gets one pair first.
    """

    def priority(task: str) -> float:
        values = outcomes.get(task, ())
        usual = max(Counter(values).values(), default=0)
        return worth_of_a_pair(max(usual, len(values) / 2), len(values), pairs[task]) if pairs[task] else math.inf

    return max(pairs, key=priority)


def worth_of_a_pair(alike: _Number, runs: _Number, pairs: _Number) -> _Number:
    """The chance that two more runs differ, under Jeffreys' prior. It fades slowly, so no task takes every pair."""
    chance = 2 * (alike + 0.5) * (runs - alike + 0.5) / ((runs + 1) * (runs + 2))
    worth: _Number = chance / (pairs + 1) ** 0.25
    return worth
