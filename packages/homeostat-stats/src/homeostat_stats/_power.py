"""What a study of a given size can show, before it is run."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from homeostat_stats._inference import ALPHA, SEED, Floats, sign_flip_p, sign_test_p, smallest_p, split_alpha
from homeostat_stats._until_clear import log_evidence, worth_of_a_pair

_POWER = 0.8
_TRIALS = 4_000
_STUDIES = 400

Mix = Literal["alike", "varied", "far apart"]
# The spread of the tasks' difficulty on the logit scale. At 0 every task is solved about half the time, where runs are
# noisiest. At 2.5 most tasks are nearly always solved or nearly never, and about a third are in between.
_SPREADS: Mapping[Mix, float] = {"alike": 0.0, "varied": 1.25, "far apart": 2.5}


@dataclass(frozen=True)
class Power:
    """The chance that each design finds a gain in the primary measure, good to about five points."""

    tasks_like_these: float
    these_tasks: float
    until_clear: float
    pairs_until_clear: int
    """The median, where a study that is never clear uses all its pairs."""


def power(
    tasks: int,
    *,
    repeats: int = 2,
    max_pairs: int = 100,
    gain: float = 0.2,
    alpha: float = ALPHA,
    mix: Mix | None = None,
) -> Power:
    """Simulate studies of a share that rises by `gain`, on a `mix` of tasks that differ less or more in difficulty.

    Nobody knows their mix in advance, so without one each figure is the worst of all three. The first two chances are
    for `repeats` pairs of each task. `alpha` is that of `compare`.
    """
    if min(tasks, repeats, max_pairs) < 1 or not 0 < gain < 1 or not 0 < alpha < 1:
        raise ValueError("tasks, repeats and max_pairs must be at least 1, and gain and alpha between 0 and 1.")
    if mix is not None and mix not in _SPREADS:
        raise ValueError(f"The mix {mix!r} is not one of: {', '.join(_SPREADS)}.")
    spreads = _SPREADS.values() if mix is None else [_SPREADS[mix]]
    found = [_power_at(spread, tasks, repeats, max_pairs, gain, alpha) for spread in spreads]
    return Power(
        min(one.tasks_like_these for one in found),
        min(one.these_tasks for one in found),
        min(one.until_clear for one in found),
        max(one.pairs_until_clear for one in found),
    )


@lru_cache(maxsize=64)
def _power_at(spread: float, tasks: int, repeats: int, max_pairs: int, gain: float, alpha: float) -> Power:
    rng, level = np.random.default_rng(SEED), split_alpha(alpha)[0]
    ease, lift = rng.normal(0, spread, (_STUDIES, tasks)), _lift_for(gain, spread)
    before, after = _chance(ease - lift / 2), _chance(ease + lift / 2)
    win, loss = after * (1 - before), before * (1 - after)
    won, lost, _ = np.moveaxis(rng.multinomial(repeats, np.stack([win, loss, 1 - win - loss], axis=-1)), -1, 0)
    wider = [study.sum() > 0 and sign_flip_p(study.astype(float)) <= level for study in won - lost]
    scores = zip(won.sum(axis=1).tolist(), lost.sum(axis=1).tolist(), strict=True)
    narrower = [wins > losses and sign_test_p(wins, losses) <= level for wins, losses in scores]
    needed = _pairs_until_clear(rng, before, after, max_pairs, level)
    typical = math.ceil(np.median(np.minimum(needed, max_pairs)))
    return Power(float(np.mean(wider)), float(np.mean(narrower)), float(np.isfinite(needed).mean()), typical)


def _chance(logit: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logit)))


def _lift_for(gain: float, spread: float) -> float:
    """The step on the logit scale that raises the mean chance of success by `gain`."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    lifts = np.linspace(0, 30, 601)[:, None]
    ease = spread * nodes
    gains = (_chance(ease + lifts / 2) - _chance(ease - lifts / 2)) @ weights / weights.sum()
    return float(np.interp(gain, gains, lifts[:, 0]))


def _pairs_until_clear(rng: np.random.Generator, before: Floats, after: Floats, most: int, level: float) -> Floats:
    """For each study, infinite if it never finds the gain."""
    studies, tasks = np.arange(len(before)), before.shape[1]
    pairs, solved = np.zeros_like(before), np.zeros_like(before)
    won, lost = np.zeros((2, len(studies)), dtype=int)
    needed = np.full(len(studies), np.inf)
    for done in range(1, most + 1):
        chosen = studies, done - 1 if done <= tasks else worth_of_a_pair(solved, 2 * pairs, pairs).argmax(axis=1)
        old, new = (rng.random(len(studies)) < side[chosen] for side in (before, after))
        pairs[chosen] += 1
        solved[chosen] += old.astype(int) + new
        won += new > old
        lost += old > new
        if done >= min(tasks, most):
            needed[np.isinf(needed) & (won > lost) & (log_evidence(won, lost, 2) >= -math.log(level))] = done
    return needed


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

    def is_found(points: int) -> bool:
        return _rejections(points / 100, tasks, repeats, alpha) >= _POWER

    points = bisect_left(range(100), True, lo=1, key=is_found)
    return points / 100


def _rejections(effect: float, tasks: int, repeats: int, alpha: float) -> float:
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
