"""Finds the steady state that a system is heading for while its inputs stay as they are, whatever `dt` is.

Newton's method alone may find a steady state that the plant would never reach. So an implicit method follows the
plant's path at a loose tolerance, in sub-steps that grow without bound and so turn into Newton's (pseudo-transient
continuation; Kelley and Keyes 1998). Long implicit sub-steps also come to rest at unstable points, so the result is
then kicked, and must come back.

The path is followed again at the full tolerance where the end may depend on its details: if the plant stays where it
was kicked to, as the products of a batch do; if it swung back and forth on the way; or if it nearly stopped and then
sped up, as it does when it passes an unstable steady state.
"""

from math import inf

from homeostat_sim._solver.implicit import spectral_radius, update_jacobian
from homeostat_sim._solver.rosenbrock import rough_step
from homeostat_sim._solver.substep import set_floors, sub_step
from homeostat_sim._solver.switching import restart
from homeostat_sim._solver.system import OF_PEAK, System, copy, measure_sensitivity

_ROUGHLY, _UNTIL_BACK, _EXACTLY = 0.0, 1.0, 2.0
_LOOSE = 3e-3
_KICK = 1e-5  # as a share of each state's size
_BACK, _NEAR = 0.05, 1000.0  # distances from the steady state, in kicks
_SWINGS, _SPEEDS_UP = 5.0, 4.0  # turns of one state, and a factor on the least speed
_GONE = 1e-40  # the share of its peak at which a state that decays has reached zero
_ATTEMPTS = 4000
_FOREVER = 1e40  # seconds


def come_to_rest(s: System) -> None:
    """Sets `at_rest`. Without a stable steady state, `x` stays as it was."""
    copy(s, s.x, s.first)
    s.of_peak, s.reach = OF_PEAK, inf
    s.slowest, s.is_sensitive = inf, 0.0
    for i in range(s.n):
        s.heading[i], s.turns[i] = 0.0, 0.0
    found = follow(s, _LOOSE, _ROUGHLY)
    if found:
        copy(s, s.x, s.rest)
        found = is_stable(s)
        distance = distance_from_rest(s)
        if found and (distance > _BACK or s.is_sensitive):
            copy(s, s.first, s.x)
            found = follow(s, s.tolerance / 10, _EXACTLY)
            copy(s, s.x, s.rest)
            if found:
                found = is_stable(s)
    for i in range(s.n):
        s.x[i] = min(max(s.rest[i], s.low[i]), s.high[i]) if found else s.first[i]
        s.peak[i], s.rounding[i], s.last_slope[i] = abs(s.x[i]), 0.0, 0.0
    s.at_rest, s.failure, s.of_peak, s.deadband = found, 0.0, 0.0, 0.0
    s.stiff, s.h, s.jacobian_life = found and s.span * s.fastest > 3, 0.0, 0.0


def is_stable(s: System) -> bool:
    """Whether it stays near `rest` after a kick from there."""
    kick(s)
    comes_to_rest = follow(s, _KICK / 100, _UNTIL_BACK)
    distance = distance_from_rest(s)
    return comes_to_rest and distance < _NEAR


def follow(s: System, tolerance: float, how: float) -> bool:
    """Returns whether it came to rest or, if that is asked for, back to `rest`."""
    s.relative, s.stiff, s.done, s.horizon, s.longest = tolerance, 1.0, 0.0, 0.0, inf
    s.boldness, s.deadband, s.until_measured = 4.0, 0.0, 0.0
    restart(s)
    s.deadband = 0.0 if how == _EXACTLY else tolerance
    set_floors(s, 0.0)
    update_jacobian(s, 0.0)
    s.fastest = spectral_radius(s)
    s.h = 0.3 / s.fastest if s.fastest > 1 / _FOREVER else 1.0
    for _ in range(_ATTEMPTS):
        before = s.done
        s.horizon = s.done + 2 * s.h
        copy(s, s.x, s.last_x)
        if how == _EXACTLY:
            sub_step(s, inf)
        else:
            rough_step(s)
        if s.done > before:
            if how == _ROUGHLY:
                watch_path(s)
            distance = distance_from_rest(s)
            if how == _UNTIL_BACK and distance <= _BACK:
                return True
            if is_at_rest(s):
                return True
        if not 1e-300 < s.h < _FOREVER:
            break
    return False


def watch_path(s: System) -> None:
    """After a rough sub-step. Only movements beyond its tolerance count."""
    speed, moves = 0.0, False
    for i in range(s.n):
        size, move = s.peak[i] + abs(s.x[i]) + 1e-300, s.x[i] - s.last_x[i]
        speed = max(speed, abs(s.slopes[i]) / size)
        if abs(move) > _LOOSE * size:
            s.turns[i] += move * s.heading[i] < 0
            s.heading[i], moves = move, True
            s.is_sensitive = s.is_sensitive or s.turns[i] >= _SWINGS
    s.is_sensitive = s.is_sensitive or (moves and speed > _SPEEDS_UP * s.slowest)
    s.slowest = min(s.slowest, speed)


def is_at_rest(s: System) -> bool:
    """Whether every rate is lost in the rounding of its terms. That is worth asking once the states hardly move."""
    moves = False
    for i in range(s.n):
        moves = moves or abs(s.x[i] - s.last_x[i]) > s.floor[i] + s.relative * abs(s.x[i])
    if moves:
        return False
    s.h *= 4  # the error estimate sees nothing now, and the way left is Newton's
    measure_sensitivity(s)
    restart(s)
    if not rates_vanish(s):
        return False
    if s.switches > 0:  # it must also be at rest with each corner on its true side
        deadband, s.deadband = s.deadband, 0.0
        restart(s)
        s.deadband = deadband
    return rates_vanish(s)


def rates_vanish(s: System) -> bool:
    vanish = True
    for i in range(s.n):
        vanish = vanish and (abs(s.slopes[i]) <= 10 * s.rounding[i] or abs(s.x[i]) < _GONE * s.peak[i])
    return vanish


def kick(s: System) -> None:
    """Each state by another amount, so that every mode gets a share. One that was always zero stays so."""
    share = 0.0
    for i in range(s.n):
        share += 0.618034 if share < 0.381966 else -0.381966
        size = 0.0 if s.pinned[i] else _KICK * (0.5 + share) * (abs(s.x[i]) + OF_PEAK * s.peak[i])
        s.x[i] = max(s.x[i] + (size if s.x[i] + size <= s.high[i] else -size), s.low[i])


def distance_from_rest(s: System) -> float:
    """In kicks."""
    largest = 0.0
    for i in range(s.n):
        largest = max(largest, abs(s.x[i] - s.rest[i]) / (abs(s.rest[i]) + OF_PEAK * s.peak[i] + 1e-300))
    return largest / _KICK
