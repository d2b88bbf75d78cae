"""Adaptive fourth-order integration across one step, inside the kernel."""

from collections.abc import Callable, Sequence
from functools import reduce

from homeostat_sim import _limits
from homeostat_sim._program.values import Real, Value, at_least, at_most, is_nan, iterate, lift, total, where

_TOLERANCE = 1e-7
# Zonneveld's pair: the classical Runge-Kutta stages and a fifth, which gives a third-order result to compare with.
_STAGES = ((1 / 2,), (0, 1 / 2), (0, 0, 1), (5 / 32, 7 / 32, 13 / 32, -1 / 32))
_FOURTH = (1 / 6, 1 / 3, 1 / 3, 1 / 6)
_THIRD = (-1 / 2, 7 / 3, 7 / 3, 13 / 6, -16 / 3)
# The two agree by chance on a step of exactly three time constants. The midpoint rule does not.
_SECOND = (0, 1)

Vector = Sequence[Value]


def integrate(
    rates: Callable[[Vector], Vector],
    bound: Callable[[Vector], Vector],
    start: Vector,
    scales: Vector,
    span: Value,
    share: Value,
) -> tuple[Vector, Value, Value]:
    """Advance `start` by `span`, in sub-steps that halve or double from `share` of it.

    `bound` applies the states' limits, and `scales` are their typical sizes. Returns the new states, the share to
    begin the next step with, and whether the sub-steps ran out.
    """

    def attempt(carried: Vector) -> tuple[Vector, Value]:
        done, size, *x = carried
        used = at_most(size, 1 - done)
        slopes = [rates(x)]

        def moved(weights: Sequence[Real]) -> Vector:
            mean = [total([w * k[i] for w, k in zip(weights, slopes, strict=False) if w != 0]) for i in range(len(x))]
            return [xi + used * span * slope for xi, slope in zip(x, mean, strict=True)]

        for weights in _STAGES:
            slopes.append(rates(bound(moved(weights))))
        # Compared before the limits are applied: two wild results could end up on the same limit and agree.
        fourth, third, second = moved(_FOURTH), moved(_THIRD), moved(_SECOND)
        # A state that is just leaving zero has no size yet, so it is judged by where it is heading.
        sizes = [where(scale > 0, scale, abs(k) * span) for scale, k in zip(scales, slopes[3], strict=True)]
        # A state that turns round at a limit leaves from there, and not from where its smooth rate would have taken it.
        halfway = moved(_STAGES[0])
        turns = [
            0.0 if kept is free else where(first * last < 0, abs(kept - free), 0)
            for free, kept, first, last in zip(halfway, bound(halfway), slopes[0], slopes[3], strict=True)
        ]
        errors = [
            (abs(a - b) + 1e-4 * abs(a - c) + turn) / (_TOLERANCE * (abs(a) + 0.1 * typical) + 1e-30)
            for a, b, c, turn, typical in zip(fourth, third, second, turns, sizes, strict=True)
        ]
        worst = reduce(lambda a, b: where(is_nan(b), b, at_least(a, b)), errors, lift(0))
        # A kink needs a short sub-step but no shorter than this. A real singularity then shows as inf or NaN.
        accept = (worst <= 1) | (used < 1e-12)
        done = where(accept, done + used, done)
        size = where(accept, where(worst < 1 / 32, at_most(2 * size, 1), size), used / 2)
        x = [where(accept, new, old) for new, old in zip(bound(fourth), x, strict=True)]
        return [done, size, *x], (done < 1) & ~is_nan(total(x))

    done, size, *end = iterate([0, share, *start], attempt, _limits.SUB_STEPS)
    return end, size, (done < 1) & ~is_nan(total(end))
