"""The size of a change, when the study stopped because that change looked clear.

The plain mean is then off in two ways. Of all studies of a small gain, only the lucky ones stop, which overstates it.
And a task that ties at first gets few more pairs and keeps its zero, which understates it. So the change is estimated
as a product: the share of pairs that do not tie, times the lead among those.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from homeostat_stats._inference import Floats
from homeostat_stats._model import Corrected, Stopping, StopRule
from homeostat_stats._until_clear import log_evidence

_LONGEST_HORIZON = 1000


def corrected_change(changes: Sequence[Sequence[float]], level: float, stopping: Stopping) -> Corrected:
    """`changes` has each task's pairs, and their score is clear at `level`."""
    moved = [change for task in changes for change in task if change]
    rose = sum(change > 0 for change in moved)
    ahead, behind = sorted((rose, len(moved) - rose), reverse=True)
    pairs = sum(map(len, changes))
    horizon = round(stopping.max_pairs * len(moved) / pairs)
    leads = _lead(ahead, behind, max(len(moved), min(horizon, _LONGEST_HORIZON)), level, stopping.rule)
    share = _share_that_differs(changes)
    # The range takes both factors at their own limits, which errs on the wide side.
    shares = np.clip(share + np.array([-1.96, 0, 1.96]) * math.sqrt(share * (1 - share) / pairs), 0, 1)
    low, middle, high = sorted((shares * leads * math.fsum(moved) / (ahead - behind)).tolist())
    return Corrected(middle, (low, high))


def _lead(ahead: int, behind: int, horizon: int, level: float, rule: StopRule) -> Floats:
    """The chance of winning a pair that does not tie, less that of losing it: its low end, estimate and high end.

    The likelihood of each chance is divided by the chance of stopping within `horizon` such pairs at all, as in
    conditional inference after a sequential test. Studies that found a gain of 10 points and of 20 look alike, so no
    estimate is right for both. The prior favours small leads, since people will spend money on this number.
    """
    chances = np.linspace(0.501, 0.999, 250)

    def log_ratio(wins: ArrayLike, losses: ArrayLike) -> Floats:
        return np.asarray(
            np.multiply.outer(wins, np.log(2 * chances)) + np.multiply.outer(losses, np.log(2 - 2 * chances))
        )

    wins, losses, by_luck = _stops(horizon, level, rule)
    stopping = np.logaddexp.reduce(np.log(by_luck)[:, None] + log_ratio(wins, losses))
    log_likelihood = log_ratio(ahead, behind) - stopping
    likelihood, leads = np.exp(log_likelihood - log_likelihood.max()), 2 * chances - 1
    flat, sceptical = np.cumsum(likelihood), np.cumsum(likelihood / (leads + 0.1))
    low, high = np.interp([0.025, 0.975], flat / flat[-1], leads)
    return np.array([low, np.interp(0.5, sceptical / sceptical[-1], leads), high])


@lru_cache(maxsize=256)
def _stops(horizon: int, level: float, rule: StopRule) -> Floats:
    """The wins and losses at which a study can stop ahead, and the chance of each if pairs are coin tosses."""
    going, stops = np.ones(1), []
    for pairs in range(1, horizon + 1):
        going = np.convolve(going, [0.5, 0.5])
        wins = np.flatnonzero(going)
        clear = wins[log_evidence(wins, pairs - wins, rule) >= -math.log(level)]
        stops += [(won, pairs - won, going[won]) for won in clear if 2 * won > pairs]
        going[clear] = 0
    return np.array(stops).T


def _share_that_differs(changes: Sequence[Sequence[float]]) -> float:
    """The mean over tasks of the chance that a pair does not tie.

    It is a beta-binomial model's posterior mean, averaged over a grid of its two parameters. So a task with few pairs
    borrows from the others as far as the tasks look alike.
    """
    from scipy.special import betaln

    differ, pairs = np.array(sorted((np.count_nonzero(task), len(task)) for task in changes)).T
    grid = np.meshgrid(np.linspace(0.01, 0.99, 50), np.geomspace(1, 100, 12))
    mean, alike = (axis.reshape(-1, 1) for axis in grid)
    a, b = mean * alike, (1 - mean) * alike
    fit = (betaln(a + differ, b + pairs - differ) - betaln(a, b)).sum(axis=1)
    return float(np.average(((a + differ) / (alike + pairs)).mean(axis=1), weights=np.exp(fit - fit.max())))
