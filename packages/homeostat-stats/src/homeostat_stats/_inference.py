"""The bootstrap interval, the sign and sign-flip tests and Holm's correction, on plain arrays.

Both resampling methods sort their input and start from a fixed seed, so a result depends on the
differences alone: not on their order, their names, or what else is in the report.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ALPHA = 0.05
SEED = 0
RESAMPLES = 2_000
FLIPS = 100_000
_EXACT_SUMS = 2**16  # per half of the differences, so any 32 of them are tested exactly
_CELLS_AT_ONCE = 2_000_000
_DIGITS = 12


def split_alpha(alpha: float) -> tuple[float, float]:
    """The levels of the primary measure and of all the others together: 0.04 and 0.01 out of 0.05."""
    return round(0.8 * alpha, _DIGITS), round(0.2 * alpha, _DIGITS)


def bootstrap_interval(differences: Floats) -> tuple[float, float] | None:
    """The 95 % percentile interval of the mean, or None under two differences."""
    count = len(differences)
    if count < 2:
        return None
    ordered = np.sort(differences)
    rng = np.random.default_rng(SEED)
    batch = max(1, _CELLS_AT_ONCE // count)
    means = [
        ordered[rng.integers(count, size=(min(batch, RESAMPLES - done), count))].mean(axis=1)
        for done in range(0, RESAMPLES, batch)
    ]
    ends = np.percentile(np.concatenate(means), [2.5, 97.5])
    # An end that is zero but for rounding must not look as if it excluded zero.
    ends[np.abs(ends) <= np.abs(ordered).max() * 10.0**-_DIGITS] = 0.0
    return float(ends[0]), float(ends[1])


def sign_flip_p(differences: Floats) -> float:
    """The two-sided chance of a sum this far from zero if each difference's sign were a coin toss."""
    moved = np.sort(differences[differences != 0])
    if not len(moved):
        return 1.0
    # Rounding lets 2/3 - 1/3 and 1 - 2/3 count as one size; the slack keeps equal sums equal.
    moved = np.round(moved / np.abs(moved).max(), _DIGITS)
    reach = abs(math.fsum(moved)) - 2 * len(moved) * 10.0**-_DIGITS
    if reach <= 0:
        return 1.0
    sizes = np.sort(np.abs(moved))
    halves = _split(sizes)
    return _sampled_p(sizes, reach) if halves is None else _exact_p(halves, reach)


def sign_test_p(won: int, lost: int) -> float:
    """The two-sided chance of a score this uneven if each pair were a coin toss."""
    return min(1.0, 2 * math.fsum(_coin_tosses(won + lost)[: min(won, lost) + 1]))


def smallest_p(pairs: int) -> float:
    """The p of the clearest outcome: every pair moves the same way."""
    return min(1.0, math.ldexp(2.0, -pairs))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjusted p values, in the order given."""
    adjusted = [1.0] * len(p_values)
    floor = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = floor
    return adjusted


_Half = list[tuple[float, int]]  # (size, how many differences have it)


def _split(sizes: Floats) -> tuple[_Half, _Half] | None:
    """Share the sizes between two halves whose sums can be listed, or None if they are too many."""
    values, counts = np.unique(sizes, return_counts=True)
    halves: tuple[_Half, _Half] = ([], [])
    sums = [1, 1]
    for index in np.argsort(-counts, kind="stable"):
        side = int(sums[1] < sums[0])
        halves[side].append((float(values[index]), int(counts[index])))
        sums[side] *= int(counts[index]) + 1
        if sums[side] > _EXACT_SUMS:
            return None
    return halves


def _signed_sums(half: _Half) -> tuple[Floats, Floats]:
    """Every sum that the half can take, ascending, with its chance."""
    sums, chances = np.zeros(1), np.ones(1)
    for size, count in half:
        sums = np.add.outer(size * np.arange(-count, count + 1, 2), sums).ravel()
        chances = np.multiply.outer(_coin_tosses(count), chances).ravel()
    order = np.argsort(sums)
    return sums[order], chances[order]


def _coin_tosses(count: int) -> Floats:
    """The chance of 0 to `count` heads, from whole numbers so that small cases are exact."""
    outcomes = 1 << count
    ways = accumulate(range(count), lambda last, heads: last * (count - heads) // (heads + 1), initial=1)
    return np.array([way / outcomes for way in ways])


def _exact_p(halves: tuple[_Half, _Half], reach: float) -> float:
    """Meet in the middle: for each sum of one half, the chance that the other carries it past -reach."""
    (left, left_chances), (right, right_chances) = map(_signed_sums, halves)
    at_most = np.concatenate([[0.0], np.cumsum(right_chances)])
    lower_tail = (left_chances * at_most[np.searchsorted(right, -reach - left, side="right")]).sum()
    return min(1.0, 2 * float(lower_tail))


def _sampled_p(sizes: Floats, reach: float) -> float:
    """One random byte flips eight signs, by looking up their sum."""
    rng = np.random.default_rng(SEED)
    signs = 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) - 1
    sums = np.zeros(FLIPS)
    for eight in np.pad(sizes, (0, -len(sizes) % 8)).reshape(-1, 8):
        sums += (signs @ eight).take(rng.integers(256, size=FLIPS, dtype=np.uint8))
    # Counting the observed signs as one more draw keeps the test valid and p above zero.
    return (int(np.count_nonzero(np.abs(sums) >= reach)) + 1) / (FLIPS + 1)
