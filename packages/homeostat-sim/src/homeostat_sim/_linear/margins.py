"""How far a loop is from instability."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._linear.point import operating_point
from homeostat_sim._linear.response import GROWTH, Complex, LoopResponse
from homeostat_sim._plant.load import Scenario
from homeostat_sim._plant.plant import Plant
from homeostat_sim._problems import Problem, RunError, ScenarioError, quote, suggest
from homeostat_sim._run.loops import controllers
from homeostat_sim._studies.simulation import Snapshot

_FIRST_POINTS, _MOST_POINTS, _HALVINGS = 400, 100_000, 40
_TURN = 0.3  # radians between neighbouring frequencies
_EXTREME = 1e6  # a gain margin beyond this factor, up or down, counts as none


@dataclass(frozen=True)
class Margins:
    """`gain_margin` is the factor on the controller's gain, and `phase_margin` the added lag in degrees, that would
    put the loop on the edge of stability. Where there are several, each is the smallest change; a factor below 1 is
    then a loss of gain. They are reached at `phase_crossover` and `gain_crossover`, in rad/s. With no such point, a
    margin is infinite and its frequency None. `ms` is the peak of the sensitivity 1/(1 + L).

    They measure safety only if the loop is `stable`.
    """

    stable: bool
    gain_margin: float
    phase_margin: float
    ms: float
    gain_crossover: float | None
    phase_crossover: float | None


def margins(scenario: "Scenario | Plant", loop: str, *, at: Snapshot | None = None) -> Margins:
    """Of a loop or a `pid` operator, with all other loops closed, at the start or at a snapshot.

    They are those of the plant as it is simulated, so they allow for `dt`. Raises ScenarioError, or RunError if the
    plant cannot start or the loop is open.
    """
    from scipy import optimize

    point = operating_point(scenario, at)
    if loop not in (loops := controllers(point.plant)):
        reason, fix = f"there is no loop {quote(loop)}", suggest(str(loop), loops, "This plant has none.")
        raise ScenarioError([Problem("unknown_target", "loop", None, reason, fix)])
    response = LoopResponse(point, loops[loop].output)
    if response.is_open:
        reason = f"{loop} is open at this point: its output, {point(point.trace.signals[loops[loop].output]):g}, "
        fix = "Choose a point where it is not in MAN, and its output and reading are off their limits."
        raise RunError(Problem("open_loop", "loop", None, f"{reason}does not come back to it", fix))
    frequencies, gains, directions = _scan(response)

    def gain(frequency: float) -> complex:
        return complex(response(np.array([frequency]))[0][0])

    def nearest(excess: Callable[[Complex], Floats], among: Floats) -> list[float]:
        """The frequencies where `excess` is zero, in the few intervals for which `among` is least."""
        found = np.flatnonzero((np.diff(excess(gains) > 0)) & np.isfinite(among))
        return [
            optimize.brentq(
                lambda w: float(excess(np.array(gain(w)))), frequencies[i], frequencies[i + 1], xtol=1e-300, rtol=1e-12
            )
            for i in found[np.argsort(among[found], kind="stable")[:3]]
        ]

    with np.errstate(divide="ignore"):
        sizes = np.abs(np.log(np.abs(gains)))
    is_usable = (gains.real < 0) & (sizes < math.log(_EXTREME))
    # L is real at both ends of the range, so a margin may lie there with no change of sign.
    ends = [float(frequencies[i]) for i in (0, -1) if is_usable[i]]
    inner = np.where(is_usable[:-1] & is_usable[1:], sizes[:-1], np.inf)
    inner[[0, -1]] = np.inf
    phase_crossover = min(nearest(np.imag, inner) + ends, key=lambda w: abs(math.log(abs(gain(w)))), default=None)
    at_unit_gain = nearest(lambda value: np.abs(value) - 1, np.abs(np.angle(-gains[:-1])))
    gain_crossover = min(at_unit_gain, key=lambda w: abs(np.angle(-gain(w))), default=None)

    closest = int(np.argmin(np.abs(1 + gains)))
    around = frequencies[max(closest - 1, 0)], frequencies[min(closest + 1, len(gains) - 1)]
    peak = optimize.minimize_scalar(lambda w: abs(1 + gain(w)), bounds=around, options={"xatol": 1e-7 * around[1]})
    return Margins(
        # By the argument principle, each unstable pole turns the polynomial by half a turn over the range.
        stable=bool(abs(_turns(directions).sum()) < math.pi / 2),
        gain_margin=math.inf if phase_crossover is None else 1 / abs(gain(phase_crossover)),
        phase_margin=math.inf if gain_crossover is None else math.degrees(np.angle(-gain(gain_crossover))),
        ms=float(1 / min(peak.fun, abs(1 + gains[closest]))),
        gain_crossover=gain_crossover,
        phase_crossover=phase_crossover,
    )


def _scan(response: LoopResponse) -> tuple[Floats, Complex, Complex]:
    """From zero to the highest frequency that steps of dt can show, closely enough to follow every turn."""
    frequencies = np.r_[0, np.geomspace(GROWTH / 10, math.pi, _FIRST_POINTS)] / response.dt
    gains, directions = response(frequencies)
    for _ in range(_HALVINGS):
        matters = np.abs(gains[1:]) > 1e-3
        coarse = np.flatnonzero((np.abs(_turns(directions)) > _TURN) | (matters & (np.abs(_turns(gains)) > _TURN)))
        if not 0 < len(coarse) < _MOST_POINTS - len(frequencies):
            break
        between = (frequencies[coarse] + frequencies[coarse + 1]) / 2
        more_gains, more_directions = response(between)
        frequencies, gains = np.insert(frequencies, coarse + 1, between), np.insert(gains, coarse + 1, more_gains)
        directions = np.insert(directions, coarse + 1, more_directions)
    return frequencies, gains, directions


def _turns(values: Complex) -> Floats:
    return np.angle(values[1:] * values[:-1].conj())
