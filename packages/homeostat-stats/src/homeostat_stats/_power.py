"""How large a change a given number of tasks can show."""

import math
from bisect import bisect_left

import numpy as np

from homeostat_stats._compare import ALPHA
from homeostat_stats._inference import SEED, smallest_p

_POWER = 0.8
_TRIALS = 4_000


def detectable_effect(tasks: int, *, repeats: int = 1, alpha: float = ALPHA) -> float | None:
    """The smallest change in a share, to 0.01, that `compare` finds four times in five.

    None when no outcome on this many paired tasks could be significant. `alpha` is the level at which
    the share is tested: 0.05 alone, 0.04 as the primary measure, and at worst 0.05 / m among m measures.

    It takes every run to succeed with chance 0.5 - change / 2 before and 0.5 + change / 2 after.
    Shares near one half are the noisiest, so elsewhere a somewhat smaller change shows.
    """
    if tasks < 0 or repeats < 1 or not 0 < alpha < 1:
        raise ValueError("tasks must be at least 0, repeats at least 1, and alpha between 0 and 1.")
    if smallest_p(tasks) > alpha:
        return None
    points = bisect_left(range(100), True, lo=1, key=lambda size: _power(size / 100, tasks, repeats, alpha) >= _POWER)
    return points / 100


def _power(effect: float, tasks: int, repeats: int, alpha: float) -> float:
    """The share of simulated studies in which the exact sign-flip test rejects."""
    # A task's successes after, plus its failures before, are one binomial over both conditions' runs.
    runs, chance = 2 * repeats, 0.5 + effect / 2
    outcomes = np.ones(1)
    for _ in range(runs):
        outcomes = np.convolve(outcomes, [1 - chance, chance])
    gains = np.arange(runs + 1) - repeats
    counts = np.random.default_rng(SEED).multinomial(tasks, outcomes / outcomes.sum(), size=_TRIALS)

    # Gains are whole numbers, so one inverse FFT of the characteristic function, a product of cosines,
    # gives every study's null distribution. Less than 1e-7 of it lies beyond six deviations.
    reach = math.ceil(6 * math.sqrt((counts @ gains**2).max())) + 1
    log_cosines = np.log(np.cos(np.outer(gains, np.linspace(0, np.pi, reach + 1))).astype(complex))
    null = np.fft.irfft(np.exp(counts @ log_cosines).real, axis=1)[:, :reach]
    totals = counts @ gains
    p = 1 + null[:, 0] - 2 * (null * (np.arange(reach) < totals[:, None])).sum(axis=1)
    return float(np.mean((totals > 0) & (p <= alpha + 1e-12)))
