"""Jumps: states that take new values at the moment when a condition becomes true.

The comparisons in a condition are switches, so a sub-step ends just past that moment. A jump fires once, and not again
until its condition has been false. Jumps that are due together fire in the order of the file.
"""

from homeostat_sim._solver.system import ENDLESS_JUMP, OFF, ON, System, copy, evaluate

_MOST_AT_ONCE = 1000
# A ball that loses speed bounces infinitely often in a finite time (Zeno), and would in the end be lost in the
# overshoot, and fall through the floor. The signs of that are a short wait and a small excursion.
_HASTY = 0.01  # as a share of the longest wait between firings
_SHALLOW = 1e-6  # as a share of a gap's size


def fire_jumps(s: System) -> None:
    for _ in range(_MOST_AT_ONCE):
        copy(s, s.x, s.point)
        evaluate(s)
        if not fire_first(s):
            return
    s.failure = ENDLESS_JUMP


def fire_first(s: System) -> bool:
    """Returns whether a jump fired."""
    rearm(s)
    for k in range(s.jumps):
        if s.holds[k] and not s.held[k]:
            fire(s, k)
            return True
    return False


def rearm(s: System) -> None:
    for k in range(s.jumps):
        s.held[k] = s.held[k] and s.holds[k]


def fire(s: System, k: int) -> None:
    now = s.clock + s.done
    wait, shallow = now - s.fired_at[k], False
    for j in range(s.may_slide, s.may_slide + s.triggers):
        if (ON if s.gap[j] > 0 else OFF) != s.mode[j]:
            shallow = shallow or 0 < s.excursion[j] < _SHALLOW * s.gap_size[j]
            s.excursion[j] = 0.0
    if shallow and wait < _HASTY * s.longest_wait[k]:
        s.failure = ENDLESS_JUMP
    s.held[k], s.fired_at[k], s.longest_wait[k] = 1.0, now, max(s.longest_wait[k], wait)
    s.firings, s.last_jump = s.firings + 1, k
    for target in range(s.target_start[k], s.target_start[k + 1]):
        s.x[s.target_state[target]] = s.jump_to[target]
    for i in range(s.n):
        s.rounding[i], s.last_slope[i] = 0.0, 0.0
    s.jacobian_life = 0.0


def any_condition_changed(s: System) -> bool:
    """At the latest evaluation."""
    changed = False
    for k in range(s.jumps):
        changed = changed or s.holds[k] != s.held[k]
    return changed
