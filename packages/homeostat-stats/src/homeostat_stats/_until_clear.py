"""A design that adds pairs of runs until the answer on these very tasks is clear.

An ordinary test is fooled by looking after every pair. This one uses an e-value: how much likelier the score is if
one side really wins more often than if each pair is a coin toss. With no effect, Ville's inequality bounds the chance
that it ever reaches 1 / level by that level (Robbins, Statistical methods related to the law of the iterated
logarithm, 1970).
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from homeostat_stats._inference import ALPHA, Floats, smallest_p, split_alpha
from homeostat_stats._model import StopRule

_Number = TypeVar("_Number", float, Floats)

# By stop rule, the weight on each chance of winning a pair that does not tie. The rest is spread over all chances as
# Beta(2, 2). Any weights are valid. Those of rule 2 favour what 100 pairs can find: from 40 % solved to 60 % is 0.69.
_WEIGHTS: Mapping[StopRule, Mapping[float, float]] = {1: {}, 2: {0.6: 0.1, 0.7: 0.55, 0.8: 0.25}}
_AFTER_A_FIXED_DESIGN = 1 / 3


def anytime_p(won: int, lost: int, rule: StopRule = 2) -> float:
    """A p value that stays valid however often it is looked at."""
    return math.exp(min(0.0, -float(log_evidence(won, lost, rule))))


def log_evidence(won: ArrayLike, lost: ArrayLike, rule: StopRule) -> Floats:
    from scipy.special import betaln

    won, lost, weights = np.asarray(won), np.asarray(lost), _WEIGHTS[rule]
    total = math.log(1 - sum(weights.values())) + betaln(won + 2, lost + 2) - betaln(2, 2)
    for chance, weight in weights.items():
        for ahead, behind in ((won, lost), (lost, won)):
            part = math.log(weight / 2) + ahead * math.log(chance) + behind * math.log(1 - chance)
            total = np.logaddexp(total, part)
    return np.asarray(total + (won + lost) * math.log(2))


def stop_level(alpha: float, fixed_pairs: int) -> float:
    """The level that `anytime_p` must reach.

    A fixed design that came first keeps its verdicts, so it has used most of the chance of a false claim. That is
    not so if its `fixed_pairs`, those that did not tie, were too few for any verdict.
    """
    level = split_alpha(alpha)[0]
    return level if smallest_p(fixed_pairs) > level else level * _AFTER_A_FIXED_DESIGN


def is_clear(won: int, lost: int, *, alpha: float = ALPHA, fixed_pairs: int = 0, rule: StopRule = 2) -> bool:
    """Whether `compare(..., alpha=alpha, until_clear=True)` finds a winner in so many pairs. Ties do not count.

    `fixed_pairs` says how many of the pairs that were won or lost came from a fixed design.
    """
    return anytime_p(won, lost, rule) <= stop_level(alpha, fixed_pairs)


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
