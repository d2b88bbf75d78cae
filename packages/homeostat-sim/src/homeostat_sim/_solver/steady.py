"""Two searches for a point at which nothing moves: the one that a plant is heading for, and the nearest one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_NUDGE = 1e-6  # for differences, as a share of a value's size
_OF_SIZE = 1e-3  # a value near zero counts as this share of its usual size
_JUMP = 100  # a slope that only a jump can give, in a value that is updated once a step
_AT_REST, _NEARLY_AT_REST = 1e-14, 1e-10  # a movement, as a share of the terms that cancel in it
_LONGEST = 1e13  # in steps
_ITERATIONS, _RETRIES = 150, 25
_OTHER_STARTS = (0.5, 0.25, -0.25, -0.5)  # as shares of the way to the first steady state found
_CLOSE, _CLEARLY_NEARER = 0.01, 0.8
_MOST_FOR_SEVERAL = 100  # values, since each further search costs as much as the first


@dataclass(frozen=True)
class Motion:
    """`moves(x)` is how far each value would go in one step. It is NaN where the plant has no value."""

    moves: Callable[[Floats], Floats]
    low: Floats
    high: Floats
    continuous: NDArray[np.bool_]

    def __call__(self, x: Floats) -> Floats:
        moves = self.moves(x)
        return np.where(((x <= self.low) & (moves < 0)) | ((x >= self.high) & (moves > 0)), 0, moves)

    def slopes(self, x: Floats, moves: Floats, size: Floats) -> Floats:
        """The Jacobian by differences, with each value measured in its `size`."""
        slopes = np.empty((len(x), len(x)))
        for j, nudge in enumerate(_NUDGE * np.maximum(np.abs(x), _OF_SIZE * size)):
            nudged = x.copy()
            nudged[j] += nudge if x[j] + nudge <= self.high[j] else -nudge
            slopes[:, j] = (self(nudged) - moves) / size * (size[j] / (nudged[j] - x[j]))
        slopes[((x <= self.low) | (x >= self.high)) & (moves == 0) & (np.abs(slopes.diagonal()) > 0)] = 0
        flags = np.flatnonzero(~self.continuous & (np.abs(slopes.diagonal()) > _JUMP))
        slopes[:, flags] = 0
        slopes[flags, flags] = -1
        return np.nan_to_num(slopes, posinf=0, neginf=0)


def heading_for(motion: Motion, x: Floats, size: Floats, waited: float) -> Floats | None:
    """By implicit Euler steps that grow until they are Newton's (pseudo-transient continuation).

    They follow the plant's own path, and keep what it conserves. Modes too slow to show in `waited` steps must be
    stable; the caller checks the faster ones by running the plant.
    """
    moves, span = motion(x), waited
    for _ in range(_ITERATIONS):
        size = np.maximum(size, np.abs(x))
        slopes = motion.slopes(x, moves, size)
        growth = _slow_growth(slopes, waited)
        span = min(span, 0.5 / growth if growth else _LONGEST)
        for _ in range(_RETRIES):
            inverse = _inverse(slopes, span)
            step = inverse @ (moves / size)
            if _at_rest(slopes, moves / size, step):
                return None if growth else x
            trial = np.clip(x + step * size, motion.low, motion.high)
            after = motion(trial)
            surprise = np.abs(inverse @ ((after - moves) / size - slopes @ ((trial - x) / size))).max()
            if surprise < 0.05:
                break
            span /= 4
        else:
            return None
        x, moves, span = trial, after, span * (10 if surprise < 0.005 else 2)
    return None


def nearest_of_several(motion: Motion, x: Floats, size: Floats) -> Floats | None:
    """Newton's first step may leap over a steady state, or away from it. So one that is found far off is compared
    with those that are reached from other points on the line to it, at both sides of `x`."""

    def distance(point: Floats) -> float:
        return float(np.linalg.norm(((point - x) / size)[motion.continuous]))

    best = nearest_to(motion, x, size)
    if best is None or len(x) > _MOST_FOR_SEVERAL or distance(best) < _CLOSE:
        return best
    for start in x + np.outer(_OTHER_STARTS, best - x):
        # Clipping a start would change a total that the plant conserves.
        if ((motion.low <= start) & (start <= motion.high)).all():
            other = nearest_to(motion, start, size)
            if other is not None and distance(other) < _CLEARLY_NEARER * distance(best):
                best = other
    return best


def nearest_to(motion: Motion, x: Floats, size: Floats) -> Floats | None:
    """By Newton's method, stable or not. A step is shortened until the next one would be shorter still."""
    moves = motion(x)
    for _ in range(_ITERATIONS // 3):
        size = np.maximum(size, np.abs(x))
        slopes = motion.slopes(x, moves, size)
        # Least squares leaves alone what no equation fixes, such as a conserved total.
        terms = np.abs(slopes).sum(axis=1, keepdims=True) + 1e-300
        inverse = -np.linalg.pinv(slopes / terms, 1e-9) / terms.T * (terms.T > 1e-300)
        step = inverse @ (moves / size)
        if _at_rest(slopes, moves / size, step):
            return x
        for share in 0.5 ** np.arange(_RETRIES):
            trial = np.clip(x + share * step * size, motion.low, motion.high)
            after = motion(trial)
            if np.linalg.norm(inverse @ (after / size)) < (1 - share / 4) * np.linalg.norm(step):
                break
        else:
            return None
        x, moves = trial, after
    return None


def _inverse(slopes: Floats, span: float) -> Floats:
    try:
        return np.asarray(np.linalg.inv(np.eye(len(slopes)) / span - slopes), float)
    except np.linalg.LinAlgError:
        return np.full_like(slopes, np.nan)


def _at_rest(slopes: Floats, moves: Floats, step: Floats) -> bool:
    share = _NEARLY_AT_REST if np.abs(step).max() < _NEARLY_AT_REST else _AT_REST
    return bool((np.abs(moves) <= share * np.abs(slopes).sum(axis=1)).all())


def _slow_growth(slopes: Floats, waited: float) -> float:
    """The rate of the fastest-growing slow mode, per step, or 0."""
    modes = np.linalg.eigvals(slopes)
    speeds = np.abs(modes)
    grows = (speeds * waited < 30) & (modes.real > 1e-3 * speeds + 1e-11 * speeds.max())
    return float(modes.real[grows].max(initial=0))
