"""Finds the moves with the least cost over a horizon.

This is single shooting with a generalised Gauss-Newton method. One copy of the plant for each move gives the signals'
slopes. The formula is minimised on that linear plant within the inputs' limits, and a vector of copies then tries
several lengths of that step on the true one. Each call starts from the last plan and takes only a few such steps, as in
the real-time iteration of Diehl, Bock and Schlöder (SIAM J. Control Optim. 43, 2005).
"""

import math

import numpy as np

from homeostat_sim._estimation.box import box_minimum
from homeostat_sim._estimation.copies import WIDTH, groups_for
from homeostat_sim._estimation.horizon import Horizon
from homeostat_sim._estimation.stage_cost import StageCost
from homeostat_sim._estimation.structure import Ints
from homeostat_sim._kernel.kernel import Floats

_NUDGE = 1e-4  # of an input's range
# For each Newton step on the linear plant, as a share of the most that one move can do to a signal. See
# `StageCost.quadratic`. Corners are rounded widely at first, or the steps would stick at the nearest one.
_ROUNDINGS = (0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-3, 1e-3)
_LENGTHS = np.array([1, 0, 2, 1.4, 0.8, 0.6, 0.45, 0.3, 0.2, 0.12, 0.07, 0.03, 0.01, 3e-3, 1e-3, 1e-4])
_SETTLED = 2e-3  # of an input's range: a smaller step is the last


def first_stages(stages: int, moves: int) -> Ints:
    """Of each move. Where there are fewer moves than stages, the first last one stage, and later ones ever more."""
    share = np.arange(moves) / moves
    return np.asarray(np.arange(moves) + np.floor((stages - moves) * share**3), np.int64)


class Planner:
    """A plan is [move, input], in shares of the ranges from `low` to `high`.

    The cost's names are picked by `sources` from the horizon's signals, then the inputs, then what is known.
    """

    def __init__(
        self, horizon: Horizon, cost: StageCost, sources: Ints, low: Floats, high: Floats, weights: Floats, moves: int
    ) -> None:
        self.horizon, self.cost, self.sources, self.low, self.span = horizon, cost, sources, low, high - low
        self.firsts = first_stages(horizon.stages, moves)
        self.move_of = np.searchsorted(self.firsts, np.arange(horizon.stages + 1), side="right") - 1
        self.weights, size = weights * self.span**2, moves * len(low)
        changes = np.eye(moves) - np.eye(moves, k=-1)
        self._move_hessian = 2 * np.kron(changes.T @ changes, np.diag(self.weights))
        self._joins = [int(self.firsts[max(copy - 1, 0) // len(low)]) for copy in range(0, size + 1, WIDTH)]
        self._nudged = np.eye(size, groups_for(size + 1) * WIDTH, k=1)
        self.damping = 0.0  # the curvature that the plant itself was last seen to add

    def shifted(self, plan: Floats) -> Floats:
        """One stage later."""
        later = plan[self.move_of[1:]]
        return np.asarray(np.add.reduceat(later, self.firsts) / np.diff(self.firsts, append=len(later))[:, None])

    def improve(self, plan: Floats, last: Floats, known: Floats, iterations: int) -> tuple[Floats, Floats | None]:
        """Also the cost's names [name, stage] under it, or None if no plan that was tried can be simulated.

        `last` are the shares now in force, and `known` is [stage, name].
        """
        values = None
        for _ in range(iterations):
            nudges = np.where(plan.ravel() + _NUDGE > 1, -_NUDGE, _NUDGE)
            found = self._run(plan.reshape(-1, 1) + self._nudged * nudges[:, None], known, self._joins)
            cost = float(self._totals(found[:, :, :1], plan.reshape(-1, 1), last)[0])
            if cost == math.inf:  # perhaps holding all inputs at some other level keeps the plant alive
                tries = np.broadcast_to(np.linspace(0, 1, WIDTH), (plan.size, WIDTH))
                totals = self._totals(self._run(tries, known, [0]), tries, last)
                if totals.min() == math.inf:
                    return plan, None
                plan = tries[:, totals.argmin()].reshape(plan.shape)
                continue
            values, slopes = found[:, :, 0], np.nan_to_num((found[:, :, 1 : 1 + plan.size] - found[:, :, :1]) / nudges)
            step, expected, curvature, is_solved = self._step(plan.ravel(), last, values, slopes, cost)
            if not step.any():
                break
            tries = np.minimum(np.maximum(plan.reshape(-1, 1) + step[:, None] * _LENGTHS, 0), 1)
            found = self._run(tries, known, [0])
            totals = self._totals(found, tries, last)
            length = float(_LENGTHS[best := int(totals.argmin())])
            plan, values, gain = tries[:, best].reshape(plan.shape), found[:, :, best], cost - totals[best]
            if length < 0.7:
                self.damping += curvature * (1 / max(length, 0.03) - 1)
            else:
                self.damping /= 4
            # A step that did just what the linear plant promised leaves little for another, unless it stuck at corners.
            if np.abs(step).max() < _SETTLED or (is_solved and abs(gain - expected) < 0.02 * expected):
                break
        return plan, values

    def _step(
        self, plan: Floats, last: Floats, values: Floats, slopes: Floats, cost: float
    ) -> tuple[Floats, float, float, bool]:
        """The best change on the linear plant, its gain there, the curvature along it, and whether it converged."""
        reach, finest = np.abs(slopes).max(axis=(1, 2)), 1e-9 * np.abs(values).max(axis=1) + 1e-100
        step, least, curvature = np.zeros(len(plan)), cost, 0.0
        roundings = list(_ROUNDINGS) if self.cost.has_corners else [_ROUNDINGS[-1]] * 4
        while roundings:
            sizes = np.maximum((rounding := roundings.pop(0)) * reach, finest)
            gradient, hessian = self.cost.quadratic(values + slopes @ step, sizes, slopes)
            gradient += self._move_hessian @ (plan + step) + self.damping * step
            gradient[: len(last)] -= 2 * self.weights * last
            hessian += self._move_hessian
            hessian.flat[:: len(plan) + 1] += (
                self.damping + 1e-10 * hessian.max() + 1e-4 * np.abs(gradient).max() + 1e-300
            )
            more = box_minimum(hessian, gradient, -plan - step, 1 - plan - step)
            promise = -more @ (gradient + hessian @ more / 2)
            tries = step[:, None] + more[:, None] * _LENGTHS[_LENGTHS <= 1]
            totals = self._totals(values[:, :, None] + slopes @ tries, plan[:, None] + tries, last)
            totals += self.damping / 2 * np.square(tries).sum(axis=0)
            step, gain, least = tries[:, totals.argmin()], least - totals.min(), float(totals.min())
            curvature = float(step @ hessian @ step / (step @ step)) if step.any() else 0.0
            if abs(gain - promise) <= 0.01 * promise + 1e-4 * (cost - least):  # no corner was in the way
                if rounding == _ROUNDINGS[-1]:
                    break
                roundings = [each for each in roundings if each == _ROUNDINGS[-1]]
        return step, cost - least + self.damping / 2 * float(step @ step), curvature, bool(roundings)

    def _run(self, plans: Floats, known: Floats, joins: list[int]) -> Floats:
        """From [move and input, copy] to [name, stage, copy]."""
        shares = plans.reshape(len(self.firsts), len(self.low), -1)[self.move_of]
        inputs = self.low[:, None] + self.span[:, None] * shares
        given = np.concatenate([inputs, np.repeat(known[:, :, None], plans.shape[1], axis=2)], axis=1)
        signals = self.horizon.run(given[:, : len(self.horizon.settings)], joins)
        return np.concatenate([signals, given.transpose(1, 0, 2)])[self.sources]

    def _totals(self, values: Floats, plans: Floats, last: Floats) -> Floats:
        changes = plans.reshape(len(self.firsts), len(last), -1).copy()
        changes[1:] -= changes[:-1].copy()
        changes[0] -= last[:, None]
        totals = self.cost(values).sum(axis=0) + self.weights @ np.square(changes).sum(axis=0)
        return np.where(np.isfinite(totals), totals, np.inf)
