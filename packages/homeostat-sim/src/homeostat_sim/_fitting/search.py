"""Searches the box for the least misfit.

A descent is Levenberg and Marquardt's, within bounds. SciPy's `least_squares` tries one point at a time, whereas a
vector of lanes runs many for the price of one. So each iteration tries a spread of dampings and takes the best.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np

from homeostat_sim._estimation.box import box_minimum
from homeostat_sim._fitting.misfit import FilterMisfit, Misfit
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._problems import RunError

_SCATTERED_EACH, _MOST_SCATTERED = 8, 96  # trial points for each parameter, and in all
_STARTS, _MOST_STARTS = 3, 12  # descents from the best of them, until two agree; more while none is near the record
_MANY = 12  # parameters, beyond which a random start is no rival to a good descent
_NEGLIGIBLE = 5e-4  # of log-likelihood: a thirtieth of a standard error
_ROUGH = 1.0  # the same, while the signals' weights are still to be set
_SAMPLED = 0.02  # the same for each parameter, where slopes are sampled: a fifth of a standard error
_WIDEST_STEP = 1.5  # of a prior's standard deviation, or of a tenth of the box
_ITERATIONS = 300
_REWEIGHINGS = 8


@dataclass(frozen=True)
class Point:
    """`slopes` are the latest that were taken, here or one small step away."""

    shares: Floats
    outputs: Floats
    cost: float
    slopes: Floats | None = None
    converged: bool = False


class _OutOfTime(Exception):
    """Gives up a run that is under way."""


class Search:
    """`report` is called with each point that is better than the last."""

    def __init__(self, misfit: Misfit, deadline: float, report: Callable[[Point], None]) -> None:
        self.misfit, self.deadline, self.report = misfit, deadline, report
        self._is_costly = len(misfit.box.names) > _MANY or isinstance(misfit, FilterMisfit)
        self._may_give_up = False

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def check_time(self) -> None:
        """For runs to call often."""
        if self._may_give_up and self.is_out_of_time:
            raise _OutOfTime

    @contextmanager
    def while_there_is_time(self) -> Iterator[None]:
        """The block is left as soon as a run in it passes the deadline."""
        before, self._may_give_up = self._may_give_up, True
        try:
            with suppress(_OutOfTime):
                yield
        finally:
            self._may_give_up = before

    def best(self) -> Point:
        """Raises RunError if no point can be simulated."""
        misfit, guess = self.misfit, self.misfit.box.guess
        began, first = time.monotonic(), self._tried(guess[None], on_trial=False)
        one_pass = sum(each.time_for_result for each in misfit.trials)
        if isinstance(misfit, FilterMisfit):  # compiling a large filter could otherwise leave no time for a step
            self.deadline += time.monotonic() - began - one_pass
        self.deadline -= one_pass
        found = [self.descend(own) for own in first if math.isfinite(own.cost)]
        if not found or not (self.is_out_of_time or self._leaves_little(found[0])):
            for start in self._scattered(found[0].cost if found else math.inf)[: _MOST_STARTS - len(found)]:
                found.append(self.descend(start, found[0] if found else None))
                found.sort(key=lambda point: point.cost)
                agree = len(found) > 1 and found[1].cost < found[0].cost + min(100 * self._negligible(found[0]), 10)
                is_lost = self._unexplained(found[0]) > 0.5 and misfit.rows_per_draw(found[0].outputs) > 2
                is_enough = (agree or len(found) >= _STARTS) and (self._is_costly or not is_lost)
                if is_enough or self._leaves_little(found[0]) or self.is_out_of_time:
                    break
        if not found:
            raise RunError(misfit.problem)
        best = found[0]
        for _ in range(_REWEIGHINGS):
            if not misfit.reweigh(best.outputs):
                break
            best = self.descend(replace(best, cost=misfit.costs(best.shares[None], best.outputs[None])[0]))
        return best

    def descend(self, point: Point, rival: Point | None = None, iterations: int = _ITERATIONS) -> Point:
        """It ends early if it comes to where a `rival` ended."""
        with self.while_there_is_time():
            for point in self._descent(point, rival, iterations):  # noqa: B020
                if point is rival or point.converged:
                    return point
        return replace(point, converged=False)

    def _descent(self, point: Point, rival: Point | None, iterations: int) -> Iterator[Point]:
        """Each point on the way."""
        misfit, box = self.misfit, self.misfit.box
        damping, radius, slow, scale = 1e-2, _WIDEST_STEP / 2, 0, np.zeros(len(point.shares))
        for _ in range(iterations):
            if self.is_out_of_time:
                return
            point = replace(point, slopes=(slopes := misfit.slopes(point.shares, point.outputs)))
            hessian, gradient = misfit.normal_equations(point.outputs, slopes)
            prior = box.prior_jacobian(point.shares)
            hessian += prior.T @ prior
            gradient += prior.T @ box.prior_residuals(point.shares)
            if (
                rival
                and point.cost > rival.cost
                and (gap := point.shares - rival.shares) @ hessian @ gap < misfit.rows_per_draw(point.outputs)
            ):
                yield rival
            # As in MINPACK, a parameter whose effect fades keeps some of its damping, so that it does not run away.
            scale = np.maximum(np.diag(hessian), scale / 4)
            if misfit.has_exact_slopes:
                better, damping = self._improve(point, hessian, gradient, scale, damping)
            else:
                better, radius = self._improve_within(point, hessian, gradient, radius)
            if better is None:
                yield replace(point, converged=True)
                return
            slow = slow + 1 if point.cost - better.cost < self._negligible(better) else 0
            point = replace(better, slopes=slopes, converged=slow == 2)
            self.report(point)
            yield point

    def _improve(
        self, point: Point, hessian: Floats, gradient: Floats, scale: Floats, damping: float
    ) -> tuple[Point | None, float]:
        """A better point if there is one worth having, and the damping that found it."""
        size = np.sqrt(np.where(scale > 0, scale, 1))
        hessian, gradient = hessian / size / size[:, None], gradient / size
        low, high, unit = -point.shares * size, (1 - point.shares) * size, np.eye(len(size))
        lanes = min(each.width if each.has_free_lanes else 1 for each in self.misfit.trials)
        factors = np.array([0.2] if lanes < 4 else [0.03, 0.3, 3, 30] if lanes < 16 else [0.003, 0.03, 0.2, 1, 8, 100])
        lengths = np.array([1, 2] if lanes >= 16 else [1])
        while damping < 1e10:
            dampings = np.maximum(damping * factors, 1e-12)
            steps = np.array([box_minimum(hessian + each * unit, gradient, low, high) for each in dampings])
            if -steps[0] @ (gradient + hessian @ steps[0] / 2) < _NEGLIGIBLE / 10 and dampings[0] < 1e-4:
                break
            tries = np.clip(point.shares + (lengths[:, None, None] * steps).reshape(-1, len(size)) / size, 0, 1)
            tries[tries < 1e-15], tries[tries > 1 - 1e-15] = 0, 1
            best = min(enumerate(self._tried(tries)), key=lambda pair: pair[1].cost)
            if best[1].cost < point.cost:
                return best[1], float(dampings[best[0] % len(dampings)])
            if -steps[-1] @ gradient < _NEGLIGIBLE / 10:
                break
            damping = float(dampings[-1] / factors[0] * 10)
        return None, damping

    def _improve_within(
        self, point: Point, hessian: Floats, gradient: Floats, radius: float
    ) -> tuple[Point | None, float]:
        """The same in a trust region, and its next radius. Each try costs a whole filter, and a wild one far more."""
        box, units = self.misfit.box, np.full(len(gradient), 0.1)
        units[box.with_prior] = np.minimum(1 / box.prior_jacobian(point.shares).sum(axis=1), 0.15)
        hessian, gradient = hessian * units * units[:, None], gradient * units
        low, high, damping = -point.shares / units, (1 - point.shares) / units, 0.01
        while True:
            step = box_minimum(hessian + damping * np.eye(len(units)), gradient, low, high)
            if (length := float(np.abs(step).max())) > radius:
                damping = 1.5 * damping + 0.1
                continue
            if not (promise := -step @ (gradient + hessian @ step / 2)) > self._negligible(point) / 2:
                return None, radius
            (tried,) = self._tried(np.clip(point.shares + step * units, 0, 1)[None])
            kept = (point.cost - tried.cost) / promise
            radius = min(2 * radius, _WIDEST_STEP) if kept > 0.7 else radius if kept > 0.3 else length / 2
            if kept > 0:
                return tried, radius

    def _tried(self, points: Floats, on_trial: bool = True) -> list[Point]:
        outputs = self.misfit.run(points, on_trial)
        return [Point(*each) for each in zip(points, outputs, self.misfit.costs(points, outputs).tolist(), strict=True)]

    def _scattered(self, least: float) -> list[Point]:
        """Points all over the box, best first. One with a prior stays at its guess, or near it if that failed."""
        box, found, has_fallback = self.misfit.box, list[Point](), least < math.inf
        count = 16 if self._is_costly else min(16 + _SCATTERED_EACH * len(box.guess), _MOST_SCATTERED)
        points = _spread_evenly(count, len(box.guess))
        # Some lie nearer zero, by up to twelve decades, in case the ranges are far too loose.
        points[3::4] = box.zero + (points[3::4] - box.zero) * np.logspace(-1, -12, len(points[3::4]))[:, None]
        reach = 0 if has_fallback else np.geomspace(0.05, 1, count)[:, None]
        points = np.where(box.with_prior, box.guess + reach * (points - box.guess), points)
        is_filtered = isinstance(self.misfit, FilterMisfit)
        for first in range(0, count, batch := 1 if is_filtered else 32):
            is_enough = found and is_filtered and box.with_prior.all()  # the nearest come first, and wild ones are slow
            if not (is_enough or (self.is_out_of_time and (has_fallback or found))):
                found += (each for each in self._tried(points[first : first + batch]) if each.cost < math.inf)
        found.sort(key=lambda point: point.cost)
        # A descent from beside the guess would only repeat the first, unless it starts better than that one ended.
        far = [each for each in found if each.cost < least or np.abs(each.shares - box.guess).max() > 0.1]
        return far or found

    def _leaves_little(self, point: Point) -> bool:
        """Whether no other start is worth its time: what is left is white noise, or little of a costly fit."""
        misfit, unexplained = self.misfit, self._unexplained(point)
        is_white = misfit.rows_per_draw(point.outputs) < 1.5 and len(misfit.measured) >= 50
        if isinstance(misfit, FilterMisfit) or misfit.box.with_prior.all():
            return True
        return unexplained < 1e-12 or (unexplained < 0.1 and (is_white or self._is_costly))

    def _unexplained(self, point: Point) -> float:
        """As a share of the record's variance."""
        return float(np.mean(np.square((point.outputs[0] - self.misfit.measured) / self.misfit.spreads)))

    def _negligible(self, point: Point) -> float:
        """A gain in the cost that is lost in the noise."""
        if self.misfit.is_provisional:
            return _ROUGH
        if not self.misfit.has_exact_slopes:
            return _SAMPLED * len(point.shares)
        return _NEGLIGIBLE * max(len(point.shares) / 4, 1) * min(self.misfit.rows_per_draw(point.outputs), 100)


def _spread_evenly(count: int, size: int) -> Floats:
    """A Latin hypercube, the same each time."""
    order = np.random.default_rng(0).random((count, size)).argsort(axis=0)
    return np.asarray((order + 0.5) / count)
