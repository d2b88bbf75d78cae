"""One sub-step: how long it is, by which method it is taken, and whether it is kept.

Each is tried, and its error estimated by a method of lower order that shares its stages. It is kept if every state's
error is within the tolerance, and the estimate gives the next length (Hairer, Nørsett and Wanner 1993, II.4).

The tolerance is relative however small a state gets, since a culture that was killed down to 1e-20 may grow back.
There are three exceptions, each an error that cannot be told from rounding: in a state that is just leaving zero, in a
rate that is a small difference of large terms, and in the time.
"""

from math import inf

from numpy import sqrt

from homeostat_sim._solver.explicit import explicit_step, explicit_stiffness
from homeostat_sim._solver.implicit import JACOBIAN_LIFE, age_jacobian, implicit_step
from homeostat_sim._solver.switching import OVERSHOOT, note_excursions, restart, share_to_keep
from homeostat_sim._solver.system import STAGES, TINY, System, measure_sensitivity
from homeostat_sim._solver.tableaus import DORMAND_PRINCE, ESDIRK5, inner_stages

SHORT = 1e-13  # a sub-step, as a share of the horizon
_INSTANT = 1e-14  # likewise: a shift in time that is lost in rounding
_GROWN = 1e-22  # a state that was zero has left it once it is above this
_UNDERFLOW = 1e-290
_OF_START = 1e-3  # a state that ends a sub-step near zero is judged against this share of what it began with
_BETWEEN_MEASURES = 24.0  # sub-steps

# The explicit method is stable while h times the fastest eigenvalue is below 3.3. An implicit sub-step costs about as
# much as three explicit ones.
_NEAR_UNSTABLE, _WORTH_IMPLICIT, _SIGNS_NEEDED = 1.5, 3.0, 8
_EXPLICIT_STAGES, _IMPLICIT_STAGES = inner_stages(DORMAND_PRINCE), inner_stages(ESDIRK5)


def sub_step(s: System, left: float) -> float:
    """Try one of at most `left` seconds, and return its length. If it is kept, `done` and `x` move on."""
    if s.stale:
        restart(s)
    h = min(s.h, s.longest)
    if h >= left:
        h = left
    elif 2 * h > left and h < s.longest:  # two even sub-steps, and no long one followed by a sliver
        h = left / 2
    error = try_step(s, h)
    share = 1.0
    if error <= 1 and s.switches > 0 and h > SHORT * s.horizon:
        share = share_before_switch(s, s.longest < inf)
    if share < 1:
        s.longest = h * share
    elif error <= 1:
        s.done = s.horizon if h == left else s.done + h
        plan_length(s, h)
        accept(s, h)
        s.longest = inf if s.stale or 4 * h > s.h else 4 * s.longest
    elif s.stiff and error == inf and s.jacobian_life < JACOBIAN_LIFE:
        s.jacobian_life = 0.0  # try again with a new one
    else:
        s.h = h * growth_for(s, 1.0)
    return h


def try_step(s: System, h: float) -> float:
    """Leaves the result in `end`, and returns its error as a multiple of what is allowed."""
    s.work += s.cost
    s.until_measured -= 1
    if s.until_measured <= -_BETWEEN_MEASURES:
        measure_sensitivity(s)
        s.until_measured = 0.0
    set_floors(s, h)
    if s.stiff:
        s.error = implicit_step(s, h)
    else:
        s.error = explicit_step(s, h)
    return s.error


def set_floors(s: System, h: float) -> None:
    """The error that is allowed in each state, besides that in proportion to its size at the sub-step's end."""
    of_start, of_peak, instant = s.relative * _OF_START, s.relative * s.of_peak, _INSTANT * s.horizon
    for i in range(s.n):
        size = abs(s.x[i])
        s.peak[i] = max(s.peak[i], size)
        s.from_zero[i] = TINY if size == 0 else s.from_zero[i] if size < _GROWN else 0.0
        rounding = h * s.rounding[i]
        if s.stiff:  # a fast state forgets it
            rounding /= 1 + h * abs(s.jacobian[s.diagonal[i]])
        unknowable = _UNDERFLOW + s.from_zero[i] + rounding + instant * abs(s.last_slope[i])
        s.floor[i] = of_start * size + of_peak * s.peak[i] + unknowable


def growth_for(s: System, stricter: float) -> float:
    """The factor on the latest sub-step's length that would keep it safely within a tolerance so much stricter."""
    return min(max(0.8 / sqrt(sqrt(stricter * s.error + 1e-10)), 0.2), 5.0)


def plan_length(s: System, h: float) -> None:
    if h < s.horizon or s.error > 0.1:
        growth = growth_for(s, 1.0)
        if growth < 1 or growth > 1.2:  # the implicit method's factors serve as long as h stays
            s.h = h * growth if h >= s.h else max(s.h, h * growth)


def share_before_switch(s: System, measured: bool) -> float:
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


def accept(s: System, h: float) -> None:
    changes_method = other_method_pays(s, h)
    for i in range(s.n):
        slope = s.slopes[(STAGES - 1) * s.n + i]
        s.x[i], s.slopes[i], s.last_slope[i] = s.end[i], slope, slope
    if changes_method:
        s.stiff, s.signs_of_stiffness, s.jacobian_life, s.stale = 1 - s.stiff, 0.0, 0.0, 1.0
    if s.switches + s.jumps > 0:
        switched = note_excursions(s)
        s.stale = s.stale or switched


def other_method_pays(s: System, h: float) -> bool:
    """The implicit method pays where stability keeps the explicit one far below the length that it could use."""
    if s.stiff:
        age_jacobian(s)
        usable = min(max(s.h, h), s.reach)
        return usable * s.fastest < _NEAR_UNSTABLE * _WORTH_IMPLICIT and s.jacobian_life > 0 and not s.seeks_rest
    if h * _WORTH_IMPLICIT < s.reach:
        sign = 1.0
        if not explicit_stiffness(s) > _NEAR_UNSTABLE:
            sign = -1.0
        s.signs_of_stiffness = max(s.signs_of_stiffness + sign, 0.0)
    return s.signs_of_stiffness >= _SIGNS_NEEDED
