"""Advances a system across one step of the plant.

An input may change at any step, so the solver is called once for each. Usually it crosses that step in sub-steps, the
last of which ends with it (`substep`). While the inputs rest, it may instead take one sub-step across many steps, and
read each of them off a curve (`stride`). All that it remembers is in the plant's memory, so a run gives the same
numbers however it is cut into calls, and a snapshot holds a stride that is under way.
"""

from math import inf

from homeostat_sim import _limits
from homeostat_sim._solver.rest import come_to_rest
from homeostat_sim._solver.stride import RESTED, begin_stride, follow_stride, plan_stride
from homeostat_sim._solver.substep import SHORT, sub_step
from homeostat_sim._solver.switching import restart
from homeostat_sim._solver.system import CHATTER, ENDLESS_JUMP, NOT_FINITE, SINGULAR, TOO_FAST, System, copy

_STALLED = 5000  # short sub-steps in a row
_RESTLESS, _UNWATCHED = 4.0, 16.0  # steps with a change in a row, and those for which the inputs are then left alone
_MANY_FIRINGS = (
    1000  # of jumps, or reversals of a `floor`, in a step that could not be crossed, for them to be the cause
)
_WORK_BETWEEN_INTERRUPTS = 3e8  # instructions, or about a tenth of a second


def advance(s: System) -> None:
    """Move `x` on by `span` seconds. If that cannot be done, `failure` says why, and `done` how far it got."""
    s.done, s.failure, s.interrupt, s.firings, s.reversals = 0.0, 0.0, 0.0, 0.0, 0.0
    s.relative, s.horizon = s.tolerance, s.span
    if s.rates_only:
        restart(s)
    elif s.may_rest > 0 and s.seeks_rest:
        come_to_rest(s)
    elif s.span > 0:
        note_changes(s)
        if s.stride_left == 0 and s.next_stride > 0:
            begin_stride(s)
        if not follow_stride(s):
            cross_step(s)
        if s.stale and not s.failure:
            restart(s)  # puts the states back within their limits, and lets a jump fire
        copy(s, s.x, s.last_x)
        s.clock += s.span
    # A long run is interrupted now and then, so that it shows progress and can be stopped.
    if s.failure or s.work > (s.next_interrupt if s.next_interrupt > 0 else _WORK_BETWEEN_INTERRUPTS):
        s.interrupt, s.next_interrupt = 1.0, s.work + _WORK_BETWEEN_INTERRUPTS


def note_changes(s: System) -> None:
    """Count the steps for which the inputs have rested. A change to one, or to a state, ends a stride."""
    changed, was_set = inputs_changed(s), False
    for i in range(s.n):
        was_set = was_set or s.x[i] != s.last_x[i]
    if was_set:
        for i in range(s.n):
            s.rounding[i], s.last_slope[i] = 0.0, 0.0
    s.rested += 1
    if changed or was_set or not s.h > 0:
        s.rested, s.stride_left, s.next_stride, s.stale = 0.0, 0.0, 0.0, 1.0
    s.reach = s.span * (1 + s.rested)


def inputs_changed(s: System) -> bool:
    """Inputs that change at every step are looked at only now and then. To assume a change is always safe."""
    s.restless += 1
    if _RESTLESS < s.restless < _RESTLESS + _UNWATCHED:
        return True
    changed = s.restless > _RESTLESS  # what was last seen is out of date
    for k in range(s.inputs):
        now, before = s.given[k], s.last_given[k]
        changed = changed or (now != before and (now == now or before == before))  # NaN is a value like any other
        s.last_given[k] = now
    s.restless = 0.0 if not changed else _RESTLESS - 1 if s.restless > _RESTLESS else s.restless
    return changed


def cross_step(s: System) -> None:
    s.h, s.longest = s.h if s.h > 0 else s.span, inf
    attempts, stalled = 0.0, 0.0
    while s.done < s.span and not s.failure:
        h = sub_step(s, s.span - s.done)
        attempts += 1
        stalled = stalled + 1 if h <= SHORT * s.span else 0.0
        if (stalled > _STALLED and s.error > 1) or stalled > 2 * _STALLED or s.h < 1e-300:
            give_up(s, NOT_FINITE if s.error == inf else SINGULAR)
        elif attempts > _limits.SUB_STEPS:
            give_up(s, TOO_FAST)
    s.next_stride = 0.0
    if attempts == 1 and s.rested >= RESTED:
        plan_stride(s, 1.0, s.stiff)


def give_up(s: System, failure: float) -> None:
    s.failure = ENDLESS_JUMP if s.firings > _MANY_FIRINGS else CHATTER if s.reversals > _MANY_FIRINGS else failure
