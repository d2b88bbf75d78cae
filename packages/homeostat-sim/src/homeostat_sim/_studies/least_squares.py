"""Searches a box of parameters for the least squared misfit to a record."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import optimize
from scipy.stats import qmc

from homeostat_sim._engine.stack import WIDEST, Stack
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._problems import Problem, RunError
from homeostat_sim._studies.points import Variant, Variants, batches, started
from homeostat_sim._studies.record import Target

_TRIALS_EACH = 10  # scattered trial points for each parameter
_STARTS = 3  # searches from the best of them, until two agree
_NUDGE = 1e-4  # of a range; well above the solver's tolerance
_ITERATIONS = 60


@dataclass(frozen=True)
class Range:
    """Maps 0 to `low` and 1 to `high`, by ratios if it spans decades."""

    low: float
    high: float

    @property
    def by_ratio(self) -> bool:
        return self.low > 0 and self.high >= 30 * self.low

    def value(self, share: float) -> float:
        if self.by_ratio:
            return min(max(float(self.low * (self.high / self.low) ** share), self.low), self.high)
        return min(float(self.low + (self.high - self.low) * share), self.high)

    def share(self, value: float) -> float:
        if self.by_ratio:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def slope(self, share: float) -> float:
        return self.value(share) * math.log(self.high / self.low) if self.by_ratio else self.high - self.low


class Misfit:
    """Works in shares of the ranges. Residuals are all targets' end to end, each times its signal's weight."""

    def __init__(
        self, variants: Variants, ranges: Mapping[str, Range], targets: Sequence[Target], tick: Callable[[], None]
    ) -> None:
        self.variants, self.ranges, self.targets, self.tick = variants, ranges, targets, tick
        self.measured = np.concatenate([target.values for target in targets])
        ends = np.cumsum([0, *(len(target.values) for target in targets)]).tolist()
        self.parts = [slice(*pair) for pair in pairwise(ends)]
        self.weights = np.ones(len(self.measured))
        self.weigh_by([float(np.std(target.values)) for target in targets])
        self.runs = 0
        self.problem: Problem | None = None  # why the first point that gave no numbers did not
        self._latest: tuple[bytes, Floats] | None = None

    def weigh_by(self, deviations: Sequence[float]) -> None:
        for part, deviation in zip(self.parts, deviations, strict=True):
            self.weights[part] = 1 / (max(deviation, 1e-9 * float(np.abs(self.measured[part]).max())) or 1)

    def point(self, shares: Floats) -> dict[str, float]:
        return {address: span.value(share) for (address, span), share in zip(self.ranges.items(), shares, strict=True)}

    def simulated(self, points: Sequence[Floats]) -> Floats:
        """[point, row]; NaN for a point that fails, or shuts down before the record ends."""
        out, variants = np.full((len(points), len(self.measured)), np.nan), []
        for i, shares in enumerate(points):
            if isinstance(variant := self.variants.build(i, self.point(shares)), Variant):
                variants.append(variant)
            else:
                self.problem = self.problem or variant
        for batch in batches(variants):
            ready, stack, problems = started(batch, 1 if len(batch) == 1 else WIDEST, self.tick)
            self.runs += len(batch)
            if stack:
                out[[variant.index for variant in ready]] = self._at_record_times(stack)
                problems |= {v.index: p.ending.problem for v, p in zip(ready, stack.progress, strict=True) if p.ending}
            self.problem = self.problem or next(iter(problems.values()), None)
        return out

    def at(self, shares: Floats) -> Floats:
        if self._latest is None or self._latest[0] != shares.tobytes():
            self._latest = shares.tobytes(), self.simulated([shares])[0]
        return self._latest[1]

    def residuals(self, shares: Floats) -> Floats:
        return (self.at(shares) - self.measured) * self.weights

    def jacobian(self, shares: Floats, central: bool = False) -> Floats:
        """A parameter that acts in whole steps, such as a `delay`, is nudged further until it crosses a few."""
        centre, slopes = self.at(shares), np.zeros((len(self.measured), len(shares)))
        nudges, was_flat = dict.fromkeys(range(len(shares)), _NUDGE), set[int]()
        while nudges:
            points = []
            for i, nudge in nudges.items():
                for sign in (1, -1) if central else (1 if shares[i] + nudge <= 1 else -1,):
                    points.append((i, shares.copy()))
                    points[-1][1][i] = min(max(shares[i] + sign * nudge, 0), 1)
            rows = self.simulated([moved for _, moved in points])
            for i in list(nudges):
                sides = [(m[i] - shares[i], row) for (k, m), row in zip(points, rows, strict=True) if k == i]
                if sides := [(step, row - centre) for step, row in sides if step and np.isfinite(row).all()]:
                    slopes[:, i] = sum(np.sign(step) * change for step, change in sides) / sum(
                        abs(step) for step, _ in sides
                    )
                is_flat = not slopes[:, i].any()
                if nudges[i] < 0.1 and (is_flat or i in was_flat):
                    nudges[i] *= 4
                    was_flat = was_flat | {i} if is_flat else was_flat - {i}
                else:
                    del nudges[i]
        return slopes * self.weights[:, None]

    def _at_record_times(self, stack: Stack) -> Floats:
        """Straight lines between steps."""
        clock, lanes = stack.machine.clock, stack.group.size
        out, before = np.full((lanes, len(self.measured)), np.nan), None
        steps = [np.clip(np.round(target.seconds / clock.dt, 6), 0, clock.steps - 1) for target in self.targets]
        for first, piece in stack.every_step([target.signal for target in self.targets]):
            if before is not None:
                first, piece = first - 1, np.concatenate([before, piece], axis=2)
            before, grid = piece[:, :, -1:], np.arange(first, first + piece.shape[2])
            for k, (wanted, part) in enumerate(zip(steps, self.parts, strict=True)):
                rows = slice(np.searchsorted(wanted, grid[0]), np.searchsorted(wanted, grid[-1], side="right"))
                for lane in range(lanes):
                    out[lane, part][rows] = np.interp(wanted[rows], grid, piece[lane, k])
            if grid[-1] >= max(wanted[-1] for wanted in steps):
                break
        return out


def search(misfit: Misfit, guess: Floats) -> tuple[Floats, bool]:
    """The best shares, and whether the search converged. Raises RunError if no point can be simulated."""
    scattered = qmc.Halton(len(guess), scramble=False).random(_TRIALS_EACH * len(guess) + 1)[1:]
    trials = [guess, *scattered]
    with np.errstate(all="ignore"):
        costs = [
            float(np.square((row - misfit.measured) * misfit.weights).sum())
            for first in range(0, len(trials), 4 * WIDEST)
            for row in misfit.simulated(trials[first : first + 4 * WIDEST])
        ]
    usable = sorted((i for i, cost in enumerate(costs) if math.isfinite(cost)), key=costs.__getitem__)
    if not usable:
        raise RunError(cannot_compare(misfit))
    starts = list(dict.fromkeys([*[0] * (0 in usable), *usable]))[:_STARTS]
    found = []
    for start in starts:
        found.append(_descend(misfit, trials[start]))
        found.sort(key=lambda result: result.cost)
        if len(found) > 1 and found[1].cost <= found[0].cost * (1 + 1e-4) + 1e-12:
            break
    best = found[0]
    for _ in range(2 * (len(misfit.parts) > 1)):  # each signal counts by its own noise
        errors = misfit.at(best.x) - misfit.measured
        misfit.weigh_by([float(np.sqrt(np.mean(np.square(errors[part])))) for part in misfit.parts])
        best = _descend(misfit, best.x)
    return best.x, best.status > 0


def cannot_compare(misfit: Misfit) -> Problem:
    reason = "a matched signal has no value at some of the record's times"
    return misfit.problem or Problem("not_finite", "match", None, reason, "Match the true value, which has no gaps.")


def _descend(misfit: Misfit, start: Floats) -> optimize.OptimizeResult:
    """SciPy's first trust region is as large as the start, so shares are moved away from zero."""

    def residuals(x: Floats) -> Floats:
        return misfit.residuals(x - 1)

    def jacobian(x: Floats) -> Floats:
        return misfit.jacobian(x - 1)

    with np.errstate(all="ignore"):
        result = optimize.least_squares(
            residuals,
            start + 1,
            jacobian,
            bounds=(1, 2),
            ftol=1e-7,
            xtol=1e-8,
            gtol=1e-10,
            max_nfev=_ITERATIONS + 10 * len(start),
        )
    result.x = result.x - 1
    return result
