"""Intervals that cover the truth with as few as five tasks, where a bootstrap is far too narrow."""

import math
from dataclasses import dataclass

import numpy as np

from homeostat_stats._inference import Floats
from homeostat_stats._runs import Runs

Interval = tuple[float, float]

_BOUNDED_UNITS = ("share", "score")
_LARGEST_LOG = 50.0  # keeps the ends finite
_FEWEST_FOR_A_RATIO = 5  # with fewer tasks its coverage is unknown, and its ends can be a million times the mean


@dataclass(frozen=True)
class Plausible:
    change: Interval | None = None
    ratio: Interval | None = None
    """After over before, for amounts that are above zero."""
    relative: bool = False
    """Whether the change also reads as a percentage."""


def plausible(runs: Runs, unit: str, alpha: float) -> Plausible:
    """Intervals at level 1 - alpha for the mean change on tasks like these."""
    before, after = runs.paired_means
    if len(before) < 2:
        return Plausible()
    values = runs.values()
    step = float(unit in _BOUNDED_UNITS or (unit == "count" and all(value.is_integer() for value in values)))
    if unit in _BOUNDED_UNITS or min(before.min(), after.min()) <= 0:
        span = max(step, max(values) - min(values))
        return Plausible(_padded_mean(after - before, span, alpha))
    if len(before) < _FEWEST_FOR_A_RATIO:
        return Plausible(relative=True)
    ones = np.ones_like(before)
    found = _of_ratio(before, after, ones, ones, alpha)
    if step and found.change:  # whole numbers can all tie by chance
        low, high = _padded_mean(after - before, step, alpha)
        return Plausible((min(low, found.change[0]), max(high, found.change[1])), found.ratio, relative=True)
    return found


def plausible_per(amounts: Runs, shares: Runs, alpha: float) -> Plausible:
    """The same for an amount divided by a share, which have the same tasks."""
    (before, after), (share_before, share_after) = amounts.paired_means, shares.paired_means
    if len(before) < 2 or min(before.min(), after.min(), share_before.sum(), share_after.sum()) <= 0:
        return Plausible()
    if len(before) < _FEWEST_FOR_A_RATIO:
        return Plausible(relative=True)
    # As in `_padded_mean`: one made-up task of average cost is won by each side.
    before, after = (np.append(side, [side.mean()] * 2) for side in (before, after))
    return _of_ratio(before, after, np.append(share_before, [1, 0]), np.append(share_after, [0, 1]), alpha)


def _padded_mean(changes: Floats, span: float, alpha: float) -> Interval:
    """Student's interval after adding two made-up tasks, one that gains all it can and one that loses it.

    This is Bonett and Price's adjustment for paired shares. Seven ties then no longer claim that nothing can differ.
    """
    padded = np.append(np.sort(changes), [span, -span])
    reach = _student(len(padded) - 1, alpha) * padded.std() / math.sqrt(len(padded))
    return float(max(-span, padded.mean() - reach)), float(min(span, padded.mean() + reach))


def _of_ratio(before: Floats, after: Floats, per_before: Floats, per_after: Floats, alpha: float) -> Plausible:
    """Skewed amounts change by a factor, so the interval is a jackknife on the logarithm of after over before."""
    level, levels = _log_mean(before, per_before)
    new_level, new_levels = _log_mean(after, per_after)
    # A few dear tasks carry most of the sum, and so count as fewer tasks.
    weights = (before + after) / (before + after).sum()
    freedom = min(len(before) - 1, max(2, 1 / (weights**2).sum() - 1))
    reach = min(_LARGEST_LOG, _student(freedom, alpha) * _jackknife_error(new_levels - levels))
    low, ratio, high = (math.exp(new_level - level + shift) for shift in (-reach, 0, reach))
    # In money, the level that the factor applies to is uncertain too.
    level_error = max(_jackknife_error(levels), _lognormal_error(before + after))
    level_reach = min(_LARGEST_LOG, _student(len(before) - 1, alpha) * level_error)
    ends = (_widened(ratio - 1, end - 1, side, level_reach) for end, side in ((low, -1), (high, 1)))
    lowest, highest = (math.exp(level) * end for end in ends)
    return Plausible((lowest, highest), (low, high), relative=True)


def _widened(estimate: float, end: float, side: int, log_reach: float) -> float:
    """Widen an interval's end by a relative error. It never crosses zero.

    Toward zero the two errors count as independent. Away from it they add up: a sample of skewed amounts that has
    missed the dear tasks understates both its level and its spread.
    """
    if estimate * end <= 0:
        return end
    if side * estimate > 0:
        return end * math.exp(log_reach)
    return estimate * math.exp(-math.hypot(math.log(end / estimate), log_reach))


def _log_mean(amounts: Floats, per: Floats) -> tuple[float, Floats]:
    """The logarithm of the mean, and the same with each task left out in turn."""
    total, count = math.fsum(amounts), math.fsum(per)
    others = np.maximum(total - amounts, amounts.min())  # rounding can lose them beside a huge one
    return math.log(total / count), np.log(others / (count - per))


def _jackknife_error(left_out: Floats) -> float:
    return math.sqrt((len(left_out) - 1) * np.sort(left_out).var())


def _lognormal_error(amounts: Floats) -> float:
    """Cox's standard error of the logarithm of a mean. It allows for the rare dear task that a sample has missed."""
    spread, count = np.sort(np.log(amounts)).var(ddof=1), len(amounts)
    return math.sqrt(spread / count + spread**2 / (2 * (count - 1)))


def _student(freedom: float, alpha: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - alpha / 2))
