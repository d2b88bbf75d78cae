"""A rough sub-step for the search for rest, by the Rosenbrock method of order 2 of Shampine and Reichelt (1997).

It solves linear equations only, so it has no iteration that could fail, and as it grows long it becomes Newton's
method. Switches are not located: one that changed on the way shows in the error estimate.

A steady state may lie on a corner, as in a settler whose layers are equally thick, and one side of the corner may be
unstable. So a corner keeps its side for as long as the difference is within the tolerance. The unstable side is soon
left, and the stable one is kept.
"""

from homeostat_sim._solver.implicit import back_substitute, difference, factorise
from homeostat_sim._solver.substep import growth_for, set_floors
from homeostat_sim._solver.switching import restart
from homeostat_sim._solver.system import (
    System,
    copy,
    evaluate,
    evaluate_afresh,
    keep,
    measure_sensitivity,
    relative_size,
)

_OWN, _THIRD = 1 / (2 + 2**0.5), 6 + 2**0.5
_BETWEEN_MEASURES = 8.0  # of the gaps' sizes
_TIMID = 0.1  # the share by which a sub-step may grow after one has failed. It doubles with each that is kept.
_FIRST, _SECOND = 3, 4  # the rows of `slopes` that keep those stages. Rows 0 to 2 have the rates.


def rough_step(s: System) -> None:
    """Try one of length `h`, and plan the next. If it is kept, `done` and `x` move on. `slopes` is at `x`."""
    h, n = s.h, s.n
    s.work += s.cost
    set_floors(s, h)
    if s.jacobian_life <= 0:
        copy(s, s.slopes, s.base)
        difference(s, 0.0)
    factorise(s, _OWN * h)

    copy(s, s.slopes, s.delta)
    back_substitute(s, s.delta)
    for i in range(n):
        s.slopes[_FIRST * n + i], s.point[i] = s.delta[i], s.x[i] + 0.5 * h * s.delta[i]
    evaluate(s)
    keep(s, 1)

    for i in range(n):
        s.delta[i] = s.slopes[n + i] - s.slopes[_FIRST * n + i]
    back_substitute(s, s.delta)
    for i in range(n):
        s.slopes[_SECOND * n + i] = s.delta[i] + s.slopes[_FIRST * n + i]
        s.point[i] = s.x[i] + h * s.slopes[_SECOND * n + i]
    evaluate_afresh(s)
    keep(s, 2)

    s.error = estimate_error(s, h)
    growth = growth_for(s, 1.0)
    s.h = h * min(growth, 1 + s.boldness)
    s.boldness = min(2 * s.boldness, 4.0) if s.error <= 1 else _TIMID
    if s.error <= 1:
        copy(s, s.point, s.x)
        s.done, s.jacobian_life = s.done + h, 0.0
        if s.switches > 0 and s.until_measured <= 0:
            measure_sensitivity(s)
            s.until_measured = _BETWEEN_MEASURES
        s.until_measured -= 1
        restart(s)


def estimate_error(s: System, h: float) -> float:
    """By a third stage. Passing a state's limit counts as an error of that size."""
    n = s.n
    for i in range(n):
        first, second = s.slopes[_FIRST * n + i], s.slopes[_SECOND * n + i]
        s.delta[i] = s.slopes[2 * n + i] - _THIRD * (second - s.slopes[n + i]) - 2 * (first - s.slopes[i])
    back_substitute(s, s.delta)
    for i in range(n):
        beyond = max(s.low[i] - s.point[i], s.point[i] - s.high[i], 0.0)
        s.delta[i] = abs(h / 6 * (s.slopes[_FIRST * n + i] - 2 * s.slopes[_SECOND * n + i] + s.delta[i])) + beyond
    return relative_size(s, s.delta, s.point)
