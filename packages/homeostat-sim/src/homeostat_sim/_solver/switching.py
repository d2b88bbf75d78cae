"""Finds where a switch changes within a sub-step, and lets one that chatters slide.

A sub-step keeps each switch in its mode, and is cut short to end just past the first threshold. A thermostat would
then change for ever. So a switch that comes back before its gap has opened gets a thin layer, across which it goes
from 0 to 1 in a straight line. The states rest in that layer, with the switch at the share of the time that it is on.
"""

from math import inf

from numpy import sqrt

from homeostat_sim._solver.jumps import any_condition_changed, fire_jumps, rearm
from homeostat_sim._solver.system import OFF, ON, SLIDING, STAGES, System, copy, evaluate, keep, measure_sensitivity

# As shares of a gap's size.
OVERSHOOT = 1e-10  # a sub-step may end this far past a threshold
_CHATTER = 1e-6  # a switch that comes back from no further than this slides
_LAYER = 1e-7  # the thinnest layer

_LEFT_BEHIND = 1000  # layer widths, after which a switch is sharp again
_DEEPEST = 30  # switches that depend on each other in a chain
_END = STAGES - 1


def share_to_keep(s: System, stages: tuple[tuple[int, float], ...], overshoot: float) -> float:
    """How much of the sub-step just tried comes before a switch changes: 1 for all of it."""
    share = 1.0
    for j in range(s.switches):
        low, high = s.edge[j], s.edge[j] + s.width[j]
        if s.mode[j] != OFF:
            share = min(share, share_inside(s, stages, j, high if s.mode[j] == ON else low, 1.0, overshoot))
        if s.mode[j] != ON:
            share = min(share, share_inside(s, stages, j, low if s.mode[j] == OFF else high, -1.0, overshoot))
    return share


def share_inside(
    s: System, stages: tuple[tuple[int, float], ...], j: int, threshold: float, side: float, overshoot: float
) -> float:
    """For how much of the sub-step a gap stays on one side of a threshold, judged by a parabola through its stages."""
    slack = overshoot * s.gap_size[j]
    first = side * (s.gaps[j] - threshold) + slack
    rise = side * (s.gaps[_END * s.switches + j] - s.gaps[j])
    least, most = inf, -inf  # how far the stages sag below the straight line
    for stage, time in stages:
        sag = (rise * time - side * (s.gaps[stage * s.switches + j] - s.gaps[j])) * (1 / (time * (1 - time)))
        least, most = min(least, sag), max(most, sag)
    if first + rise < 0:
        sag, room = (least + most) / 2, first - 0.9 * slack  # aims at a tenth of the slack past the threshold
        fall = sag - rise
        root = sqrt(fall * fall - 4 * sag * room)
        share = 2 * room / (fall + root) if fall > 0 else (fall - root) / (2 * sag)  # the form that does not cancel
        return min(share, 1 - 1e-12) if share > 1e-12 else 0.001
    # It may have crossed and come back. The more the stages disagree, the deeper a dip they could hide.
    sag = most + 2 * (most - least)
    if sag > abs(rise):
        lowest_at = (sag - rise) / (2 * sag)
        if first < sag * lowest_at * lowest_at:
            return min(max(lowest_at, 0.1), 0.5)
    return 1.0


def note_excursions(s: System) -> bool:
    """After a sub-step that was accepted. Returns whether a switch must change."""
    changes = any_condition_changed(s)
    for j in range(s.switches):
        gap = s.gaps[_END * s.switches + j]
        s.gaps[j] = gap
        s.excursion[j] = max(s.excursion[j], abs(gap), abs(s.gaps[3 * s.switches + j]))
        if s.width[j] > 0 and abs(gap) > _LEFT_BEHIND * s.width[j]:
            s.edge[j], s.width[j] = 0.0, 0.0
        if mode_for(s, j, gap) != s.mode[j]:
            changes = True
    return changes


def any_switch_changed(s: System) -> bool:
    """At the latest evaluation."""
    changed = any_condition_changed(s)
    for j in range(s.switches):
        mode = mode_for(s, j, s.gap[j])
        changed = changed or mode != s.mode[j]
    return changed


def mode_for(s: System, j: int, gap: float) -> float:
    if s.may_rest > 0 and s.deadband > 0:
        is_corner = 0 <= j - s.may_slide - s.triggers < s.corners
        if is_corner and abs(gap) < s.deadband * s.gap_size[j]:
            return s.mode[j]  # type: ignore[no-any-return]
    above = gap - s.edge[j]
    return OFF if not above > 0 else ON if above > s.width[j] else SLIDING


def restart(s: System) -> None:
    """Evaluate the first stage at `x`, with each switch in the mode that it has there."""
    s.stale = 0.0
    if s.jumps > 0 and not s.rates_only:
        fire_jumps(s)
    if s.switches == 0:
        copy(s, s.x, s.point)
        evaluate(s)
        keep(s, 0)
    else:
        settle_modes(s)
    rearm(s)  # a limit may have made a condition false again


def settle_modes(s: System) -> None:
    for attempt in range(_DEEPEST):
        copy(s, s.x, s.point)
        evaluate(s)
        keep(s, 0)
        if update_levels(s):
            continue
        wrong = False
        for j in range(s.switches):
            if mode_for(s, j, s.gap[j]) != s.mode[j]:
                wrong = True
        for i in range(s.n):
            wrong = wrong or s.x[i] < s.low[i] or s.x[i] > s.high[i]  # a limit may have moved
        if not wrong:
            break
        if attempt == 0 and s.may_slide > 0:
            measure_sensitivity(s)
        for j in range(s.switches):
            change_mode(s, j, s.gaps[j])
        for i in range(s.n):
            s.x[i], s.last_slope[i] = min(max(s.x[i], s.low[i]), s.high[i]), 0.0
        s.jacobian_life = 0.0


def update_levels(s: System) -> bool:
    """Returns whether any `floor` has a new value."""
    changed = False
    for k in range(s.floors):
        if s.level[k] != s.true_level[k] and s.true_level[k] == s.true_level[k]:
            s.reversals += 1.0 if s.true_level[k] == s.former_level[k] else 0.0
            s.former_level[k], changed = s.level[k], True
        s.level[k] = s.true_level[k]
    return changed


def change_mode(s: System, j: int, gap: float) -> None:
    if mode_for(s, j, gap) != s.mode[j]:
        excursion = max(s.excursion[j], abs(gap))
        if j < s.may_slide and s.width[j] == 0 and gap != 0 and excursion < _CHATTER * s.gap_size[j]:
            # The layer goes on the side just entered, which is the one where a state at its limit can be.
            s.width[j] = max(excursion, _LAYER * s.gap_size[j])
            s.edge[j] = 0.0 if gap > 0 else -s.width[j]
        s.mode[j], s.excursion[j] = mode_for(s, j, gap), 0.0
        if s.mode[j] == SLIDING:
            s.stiff = 1.0
