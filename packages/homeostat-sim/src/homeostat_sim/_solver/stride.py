"""Strides: sub-steps that span many steps of the plant, taken while its inputs rest.

The steps inside a stride are read off a curve through its ends: a cubic for the implicit method, and a quartic for the
explicit one (dense output; Hairer, Nørsett and Wanner 1993, II.6). A long sub-step could pass over a short pulse in a
rate without seeing it. So at every step the rates are evaluated on the curve, and compared with its slope (the defect;
Enright 1989). If they differ, or a switch has changed, the stride is dropped and the step is crossed as usual.
Rates that are polynomials, as in mass-action kinetics, can hide no pulse, so one such check serves a whole stride.
"""

from numpy import floor, sqrt

from homeostat_sim._program.routine import Vector
from homeostat_sim._solver.implicit import back_substitute
from homeostat_sim._solver.substep import accept, growth_for, share_before_switch, try_step
from homeostat_sim._solver.switching import any_switch_changed
from homeostat_sim._solver.system import STAGES, System, evaluate, relative_size, weighted
from homeostat_sim._solver.tableaus import DORMAND_PRINCE_CURVE, ESDIRK5

RESTED = 3  # steps before the first stride. A stride is no longer than the rest so far, so little work is dropped.
# Explicit strides are cheap, and are taken on oscillations, in which errors add up. So they keep a tighter tolerance.
_STRICTER = 1000.0
_DEFECT = 5.0  # the largest, as a multiple of the error allowed
_TELLING = 0.3  # the share of a stride at which the curve's errors in value and in slope are both near their largest
_END = 5  # the row of `curve` that has the stride's end


def plan_stride(s: System, steps: float, stiff: float) -> None:
    """From the error of a sub-step that spanned so many steps."""
    growth = growth_for(s, 1.0 if stiff else _STRICTER)
    steps = steps if 1 <= growth <= 1.2 else floor(steps * growth)  # the same length keeps the factors
    s.next_stride = steps if steps >= 2 else 0.0


def begin_stride(s: System) -> None:
    steps, stiff = min(s.next_stride, s.rested), s.stiff
    h = steps * s.span
    error = try_step(s, h)
    plan_stride(s, steps, stiff)
    if not error <= (1.0 if stiff else 1 / _STRICTER):
        s.jacobian_life = 0.0
        return
    if s.switches > 0:
        share = share_before_switch(s, False)
        if share < 1:
            return
    fit_curve(s, h)
    s.stride, s.stride_is_stiff, s.defect = steps, stiff, 1e-10
    if s.may_pulse == 0:
        is_on_curve(s, _TELLING)
    if s.defect > 1:
        return
    accept(s, h)
    s.stride_left, s.stale_after, s.stale = steps, s.stale, 0.0


def fit_curve(s: System, h: float) -> None:
    for i in range(s.n):
        rise = s.end[i] - s.x[i]
        first = h * s.slopes[i]
        cubic = 2 * rise - first - h * s.slopes[(STAGES - 1) * s.n + i]
        quartic = 0.0
        if not s.stiff:
            quartic = h * weighted(s, DORMAND_PRINCE_CURVE, i)
        s.curve[i], s.curve[s.n + i] = s.x[i], first
        s.curve[2 * s.n + i] = cubic + quartic - first + rise
        s.curve[3 * s.n + i], s.curve[4 * s.n + i] = -cubic - 2 * quartic, quartic
        s.curve[_END * s.n + i] = s.end[i]


def follow_stride(s: System) -> bool:
    """Read the next step off the curve. Returns False if there is no stride, or if it had to be dropped."""
    if s.stride_left == 0:
        return False
    s.stride_left -= 1
    if s.stride_left == 0:
        for i in range(s.n):
            s.x[i] = s.curve[_END * s.n + i]
        s.stale = s.stale_after
        s.next_stride = min(s.next_stride, max(floor(s.stride * 0.85 / sqrt(sqrt(s.defect))), 2.0))
        return True
    share = 1 - s.stride_left / s.stride
    if s.may_pulse == 0:
        read_curve(s, share, s.x)
        return True
    if is_on_curve(s, share):
        for i in range(s.n):
            s.x[i] = s.point[i]
        return True
    for i in range(s.n):
        s.x[i] = s.last_x[i]
    s.stride_left, s.stale = 0.0, 1.0
    return False


def read_curve(s: System, share: float, values: Vector) -> None:
    n = s.n
    for i in range(n):
        a, b, c, d = s.curve[n + i], s.curve[2 * n + i], s.curve[3 * n + i], s.curve[4 * n + i]
        values[i] = s.curve[i] + share * (a + share * (b + share * (c + share * d)))


def is_on_curve(s: System, share: float) -> bool:
    """Puts the curve's value at this share of the stride in `point`. Returns whether the equations agree with it."""
    n, h = s.n, s.stride * s.span
    read_curve(s, share, s.point)
    for i in range(n):
        a, b, c, d = s.curve[n + i], s.curve[2 * n + i], s.curve[3 * n + i], s.curve[4 * n + i]
        s.delta[i] = a + share * (2 * b + share * (3 * c + share * (4 * d)))
    evaluate(s)
    s.work += 0.125 * s.cost
    for i in range(n):
        s.delta[i] = 0.0 if s.pinned[i] else ESDIRK5.diagonal * (h * s.rate[i] - s.delta[i])
    if s.stride_is_stiff:
        back_substitute(s, s.delta)  # in a fast mode, a large defect is a small error
    if any_switch_changed(s):
        return False
    s.defect = max(s.defect, relative_size(s, s.delta, s.point) / _DEFECT)
    return s.defect <= 1
