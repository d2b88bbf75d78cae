"""Advances a system across one step of the plant, choosing the method and the length of each sub-step."""

from math import inf

from numpy import sqrt

from homeostat_sim import _limits
from homeostat_sim._solver.explicit import explicit_step, explicit_stiffness
from homeostat_sim._solver.implicit import JACOBIAN_LIFE, age_jacobian, implicit_step
from homeostat_sim._solver.switching import OVERSHOOT, note_excursions, restart, share_to_keep
from homeostat_sim._solver.system import OF_PEAK, STAGES, TINY, TOLERANCE, System, measure_sensitivity
from homeostat_sim._solver.tableaus import DORMAND_PRINCE, SDIRK4, inner_stages

# Values of `failure`.
NOT_FINITE, SINGULAR, TOO_FAST = 1.0, 2.0, 3.0

_SHORT = 1e-13  # as a share of the step
_STALLED = 5000  # short sub-steps in a row
_WORK_BETWEEN_INTERRUPTS = 3e8  # instructions, or about a tenth of a second
_STRUGGLING = 50  # sub-steps, after which rounding errors are measured and allowed for

# The explicit method is stable while h times the fastest eigenvalue is below 3.3. An implicit sub-step costs about as
# much as three explicit ones.
_NEAR_UNSTABLE, _WORTH_IMPLICIT, _SIGNS_NEEDED = 1.5, 3.0, 8
_EXPLICIT_STAGES, _IMPLICIT_STAGES = inner_stages(DORMAND_PRINCE), inner_stages(SDIRK4)


def advance(s: System) -> None:
    """Move `x` on by `span` seconds. If that cannot be done, `failure` says why, and `done` how far it got."""
    s.done, s.failure, s.interrupt = 0.0, 0.0, 0.0
    if s.rates_only:
        restart(s)
        return
    if not s.h > 0:
        s.h = s.span
    attempts, stalled, until_measured = 0.0, 0.0, 1.0 * _STRUGGLING
    longest = inf  # sub-steps are kept short while a switch is being located
    fresh = not s.stiff or s.switches > 0  # the implicit method has no use for the slope at the start
    while s.done < s.span:
        if fresh:
            restart(s)
        left = s.span - s.done
        h = min(s.h, longest)
        h = left if h >= left else left / 2 if 2 * h > left and h < longest else h
        error, fresh = try_step(s, h), False
        share = 1.0
        if error <= 1 and s.switches > 0 and h > _SHORT * s.span:
            share = find_switch(s, longest < inf)
        if share < 1:
            longest = h * share
        elif error <= 1:
            s.done = s.span if h == left else s.done + h
            fresh = accept(s, h, error)
            longest = inf if fresh or 4 * h > s.h else 4 * longest
        elif s.stiff and error == inf and s.jacobian_life < JACOBIAN_LIFE:
            s.jacobian_life = 0.0
        else:
            s.h = h * max(0.8 / sqrt(sqrt(error)), 0.2)

        attempts, until_measured = attempts + 1, until_measured - 1
        stalled = stalled + 1 if h <= _SHORT * s.span else 0.0
        if until_measured <= 0:
            measure_sensitivity(s)
            until_measured = 1.0 * _STRUGGLING
        if (stalled > _STALLED and error > 1) or stalled > 2 * _STALLED or s.h < 1e-300:
            s.failure = NOT_FINITE if error == inf else SINGULAR
            break
        if attempts > _limits.SUB_STEPS:
            s.failure = TOO_FAST
            break
    if fresh and s.span > 0 and not s.failure:
        restart(s)  # puts the states back within their limits
    if attempts >= _STRUGGLING:
        for i in range(s.n):
            s.rounding[i] = 0.0
    s.work += attempts * s.cost
    if s.failure or s.work > s.next_interrupt:  # so that a long run shows progress, and can be stopped
        s.interrupt, s.next_interrupt = 1.0, s.work + _WORK_BETWEEN_INTERRUPTS


def try_step(s: System, h: float) -> float:
    for i in range(s.n):
        s.peak[i] = max(s.peak[i], abs(s.x[i]))
        s.floor[i] = TOLERANCE * OF_PEAK * s.peak[i] + TINY
        if s.rounding[i] > 0:
            s.floor[i] += h * s.rounding[i] / (1 + h * s.stiff * abs(s.jacobian[s.diagonal[i]]))
    if s.stiff:
        return implicit_step(s, h)
    return explicit_step(s, h)


def find_switch(s: System, measured: bool) -> float:
    """The share of the sub-step to keep. The gaps' sizes are measured only when a switch comes near."""
    for _ in range(2):
        if s.stiff:
            share = share_to_keep(s, _IMPLICIT_STAGES, OVERSHOOT if measured else 0.0)
        else:
            share = share_to_keep(s, _EXPLICIT_STAGES, OVERSHOOT if measured else 0.0)
        if share == 1 or measured:
            break
        measure_sensitivity(s)
        measured = True
    return share


def accept(s: System, h: float, error: float) -> bool:
    """Take the sub-step, and plan the next. Returns whether that must begin by evaluating the equations afresh."""
    if h < s.span or error > 0.1:
        growth = min(0.8 / sqrt(sqrt(error + 1e-10)), 5.0)
        if growth < 1 or growth > 1.2:  # the implicit method's factors serve as long as h stays
            s.h = h * growth if h >= s.h else max(s.h, h * growth)
    changed = False
    if s.stiff:
        age_jacobian(s)
        changed = min(s.h, s.span) * s.fastest < _NEAR_UNSTABLE * _WORTH_IMPLICIT and s.jacobian_life > 0
    elif h * _WORTH_IMPLICIT < s.span:
        sign = 1.0
        if not explicit_stiffness(s) > _NEAR_UNSTABLE:
            sign = -1.0
        s.signs_of_stiffness = max(s.signs_of_stiffness + sign, 0.0)
        changed = s.signs_of_stiffness >= _SIGNS_NEEDED
    for i in range(s.n):
        s.x[i], s.slopes[i] = s.end[i], s.slopes[(STAGES - 1) * s.n + i]
    if changed:
        s.stiff, s.signs_of_stiffness, s.jacobian_life = 1 - s.stiff, 0.0, 0.0
        for i in range(s.n):
            s.trend[i] = 0.0
    if s.switches > 0:
        switched = note_excursions(s)
        changed = changed or switched
    return changed
