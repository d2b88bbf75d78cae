"""What a fit minimises, as a negative log-likelihood, and its slopes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._fitting.parameters import Box
from homeostat_sim._fitting.trials import FilterTrials, Trials
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._problems import Problem

_NUDGE, _WIDEST_NUDGE = 1e-5, 0.1  # of the box
_LINEAR = 1e-3  # of a signal's spread: the most that a nudge may move it
_CLEAR = 1e-6  # and the least that stands out from the solver's error
_SMOOTHED_NUDGE = 1e-4
_KNEE = 1.287  # deviations at which soft_l1 bends; it then loses 5 % of its efficiency on normal noise


class Misfit:
    """Least squares, with the size of each signal's noise taken from its own residuals.

    It works in shares of the box. The *outputs* of a point are [kind, row], with all targets' rows end to end.
    """

    def __init__(self, trials: Sequence[Trials], box: Box) -> None:
        self.trials, self.box = trials, box
        self.targets = [target for each in trials for target in each.targets]
        self.measured = np.concatenate([target.values for target in self.targets])
        ends = np.cumsum([0, *(len(target.values) for target in self.targets)]).tolist()
        self.parts = [slice(*pair) for pair in pairwise(ends)]
        names = list(dict.fromkeys(target.signal for target in self.targets))
        self.signal_of = np.repeat([names.index(target.signal) for target in self.targets], np.diff(ends))
        self.signals = [self.signal_of == i for i in range(len(names))]
        sizes = [
            (float(np.std(self.measured[rows])), float(np.abs(self.measured[rows]).max())) for rows in self.signals
        ]
        self.spreads = np.array([spread if spread > 1e-9 * size else size or 1.0 for spread, size in sizes])[
            self.signal_of
        ]
        # The rows that share one size of noise, relative to their spreads. At first that is all of them: far from the
        # answer, a likelihood would rather match one signal well and give up on the rest.
        self.pools = np.ones((len(self.measured), 1))
        self.runs = 0
        self.has_exact_slopes = True
        self.free_term: Floats | None = None  # added to each point's signals, in whatever amount suits it best
        self._nudges = np.full(len(box.names), _NUDGE)

    @property
    def problem(self) -> Problem:
        """Why no point gave numbers."""
        reason = "a matched signal has no value at some of the record's times"
        otherwise = Problem("not_finite", "match", None, reason, "Match the true value, which has no gaps.")
        return next((each.problem for each in self.trials if each.problem), otherwise)

    @property
    def is_provisional(self) -> bool:
        return type(self) is Misfit and self.pools.shape[1] < len(self.signals)

    def run(self, points: Floats, on_trial: bool = False) -> Floats:
        """Each point's outputs. See `Trials.run`."""
        self.runs += len(points)
        values = self.box.values(points)
        outputs = np.concatenate([each.run(values, on_trial) for each in self.trials], axis=2)
        if (term := self.free_term) is not None:
            outputs[:, 0] += np.outer((self.measured - outputs[:, 0]) @ term / (term @ term), term)
        return outputs

    def costs(self, points: Floats, outputs: Floats) -> Floats:
        costs = self.costs_of_rows(outputs) + np.square(self.box.prior_residuals(points)).sum(axis=1) / 2
        return np.where(np.isfinite(costs), costs, np.inf)

    def costs_of_rows(self, outputs: Floats) -> Floats:
        return np.asarray(np.log(self._variances(outputs[:, 0])) @ self.pools.sum(axis=0) / 2)

    def linearised(self, outputs: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """Residuals r and their Jacobian J, such that J'r is the rows' gradient, and J'J stands for their Hessian."""
        weights = 1 / (self.spreads * np.sqrt(self.pools @ self._variances(outputs[0])))
        return (outputs[0] - self.measured) * weights, (slopes[:, 0] * weights).T

    def normal_equations(self, outputs: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """The rows' Hessian and gradient."""
        residuals, jacobian = self.linearised(outputs, slopes)
        return jacobian.T @ jacobian, jacobian.T @ residuals

    def rows_per_draw(self, outputs: Floats) -> float:
        """About how many rows it takes for a residual to be a new one: 1 for white noise. The cost counts them all."""
        residuals = self.for_errors(outputs, np.zeros((0, *outputs.shape)))[0][: len(self.measured)]
        kept = max(float(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-300)), 0)
        return (1 + kept) / max(1 - kept, 1e-9)

    def reweigh(self, outputs: Floats) -> bool:
        """After a descent. Returns whether the cost has changed, so that another is needed."""
        changes = self.is_provisional
        self.pools = np.array(self.signals, float).T
        return changes

    def for_errors(self, outputs: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """The residuals and the Jacobian of a least-squares problem whose estimates vary as these do."""
        return self.linearised(outputs, slopes)

    def slopes(self, point: Floats, outputs: Floats, central: bool = False) -> Floats:
        """[parameter, kind, row], by differences.

        A nudge shrinks where its effect is too large to be linear, as in a very loose range. It grows where it has
        none, until a parameter that acts in whole steps, such as a `delay`, crosses a few.
        """
        slopes, nudges = np.zeros((len(point), *outputs.shape)), self._nudges.copy()
        todo, grown, before = np.arange(len(point)), np.zeros(len(point), bool), np.zeros(len(point))
        for _ in range(16):
            ahead = np.where(point[todo] + nudges[todo] <= 1, nudges[todo], -nudges[todo])
            steps = [ahead, np.clip(-ahead, -point[todo], 1 - point[todo])] if central else [ahead]
            moved = np.concatenate([point + np.eye(len(point))[todo] * step[:, None] for step in steps])
            changes = (self.run(moved) - outputs).reshape(len(steps), len(todo), *outputs.shape)
            spans = np.where(np.isfinite(changes.sum(axis=(2, 3))), steps, 0)
            changes[spans == 0] = 0
            total = np.abs(spans).sum(axis=0)
            change = np.einsum("sp,spkr->pkr", np.sign(spans), changes)
            slopes[todo] = change / np.maximum(total, 1e-300)[:, None, None]
            effect = np.sqrt(np.mean(np.square(change[:, 0] / self.spreads), axis=1)) / len(steps)
            is_flat = ~change.any(axis=(1, 2)) & (total > 0)
            shrink = ((effect > _LINEAR) | (total == 0)) & ~grown[todo] & (nudges[todo] > 1e-15)
            has_crossed_more = (effect > 1.5 * before[todo]) & (before[todo] > 0)
            grow = (is_flat | (grown[todo] & ~has_crossed_more)) & (nudges[todo] < _WIDEST_NUDGE)
            # A faint effect needs no second try now, but gets a wider nudge next time.
            faint = todo[~is_flat & ~grow & (effect < _CLEAR) & (nudges[todo] < 100 * _NUDGE)]
            nudges[faint] *= 10
            nudges[todo[shrink]] *= np.clip(_LINEAR / 10 / np.maximum(effect[shrink], 1e-300), 1e-3, 0.1)
            nudges[todo[grow]] = np.clip(nudges[todo[grow]] * 6, 100 * _NUDGE, _WIDEST_NUDGE)
            grown[todo[grow]], before[todo] = True, effect
            if not len(todo := todo[shrink | grow]):
                break
        self._nudges = nudges
        return slopes

    def _variances(self, simulated: Floats) -> Floats:
        """Of each pool. The floor is about the solver's error."""
        squares = np.square((simulated - self.measured) / self.spreads)
        return np.asarray(squares @ self.pools / self.pools.sum(axis=0) + 1e-18)


class RobustMisfit(Misfit):
    """SciPy's `soft_l1`: squares for residuals within the noise, and sizes beyond. The noise is judged by medians."""

    def __init__(self, trials: Sequence[Trials], box: Box) -> None:
        super().__init__(trials, box)
        self.deviations = self._typical(self.measured, of_values=True) / 10

    def costs_of_rows(self, outputs: Floats) -> Floats:
        sizes = (outputs[:, 0] - self.measured) / (_KNEE * self.deviations)
        return np.asarray(_KNEE**2 * (np.sqrt(1 + sizes * sizes) - 1).sum(axis=1))

    def linearised(self, outputs: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        residuals = (outputs[0] - self.measured) / self.deviations
        weights = (1 + np.square(residuals / _KNEE)) ** -0.25
        return residuals * weights, (slopes[:, 0] * (weights / self.deviations)).T

    def reweigh(self, outputs: Floats) -> bool:
        deviations = self._typical(outputs[0] - self.measured, of_values=False)
        if changes := bool(np.abs(np.log(deviations / self.deviations)).max() > 0.1):
            self.deviations = deviations
        return changes

    def for_errors(self, outputs: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """Huber's pseudo-residuals (Robust Statistics, 1981, section 7.10)."""
        residuals = (outputs[0] - self.measured) / self.deviations
        softness = 1 + np.square(residuals / _KNEE)
        return residuals / np.sqrt(softness) / np.mean(softness**-1.5), (slopes[:, 0] / self.deviations).T

    def _typical(self, values: Floats, of_values: bool) -> Floats:
        own = [values[rows] - (np.median(values[rows]) if of_values else 0) for rows in self.signals]
        sizes = np.array([1.4826 * np.median(np.abs(each)) or np.mean(np.abs(each)) for each in own])
        return np.asarray(np.maximum(sizes[self.signal_of], 1e-7 * self.spreads))


class FilterMisfit(Misfit):
    """The likelihood of a Kalman filter's innovations. J'J is their Fisher information, so a descent is scoring."""

    def costs_of_rows(self, outputs: Floats) -> Floats:
        errors = (outputs[:, 0] - self.measured) * np.exp(-outputs[:, 1])
        return np.asarray((errors * errors / 2 + outputs[:, 1]).sum(axis=1))

    def linearised(self, outputs: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        weights = np.exp(-outputs[1])
        errors = (outputs[0] - self.measured) * weights
        residuals = np.concatenate([errors, (1 - errors * errors) / 2**0.5])
        return residuals, np.concatenate([slopes[:, 0] * weights, 2**0.5 * slopes[:, 1]], axis=1).T

    def reweigh(self, outputs: Floats) -> bool:
        return False


class SmoothedMisfit(FilterMisfit):
    """The same likelihood for many parameters, with the slopes of a `Smoother`.

    Their J'J is the information in the signals' means. It is half of that in a noise's size (Gilmour, Thompson and
    Cullis, Biometrics 51, 1995), so it is doubled for the parameters that are `of_noise`. A parameter that acts in
    whole steps, such as a `delay`, has no such slopes, and the fit then goes on by differences.
    """

    def __init__(self, trials: Sequence[FilterTrials], box: Box, of_noise: Sequence[bool]) -> None:
        super().__init__(trials, box)
        self._filters, self._boost = trials, np.where(of_noise, 2**0.5, 1)
        self._of_logs = np.zeros(len(box.names))  # the slopes of the deviations' logs, where `slopes` was last called
        self._is_checked = False
        self._use_smoother(True)

    @property
    def has_rough_error(self) -> NDArray[np.bool_]:
        """Where a record says little of a wander's size and time, the smoother makes their errors too small."""
        return (self._boost > 1) & (not self.has_exact_slopes)

    def slopes(self, point: Floats, outputs: Floats, central: bool = False) -> Floats:
        """`central` ones are for the standard errors, and are exact."""
        if self.has_exact_slopes:
            return super().slopes(point, outputs, central)
        if central:
            exact = super().slopes(point, outputs, central)
            self._use_smoother(False)
            return exact
        nudges = np.where(point + _SMOOTHED_NUDGE <= 1, _SMOOTHED_NUDGE, -_SMOOTHED_NUDGE)
        values = self.box.values(np.vstack([point, point + np.diag(nudges)]))
        found = [changes for each in self._filters if (changes := each.changes(values))]
        self.runs += len(point)
        if len(found) == len(self._filters):
            rows = np.concatenate([each[0] for each in found], axis=1) / nudges[:, None]
            if self._is_checked or not self._acts_in_steps(point, outputs, ~rows.any(axis=1)):
                self._of_logs, self._is_checked = np.sum([each[1] for each in found], axis=0) / nudges, True
                return np.stack([rows * np.exp(outputs[1]) * self._boost[:, None], np.zeros_like(rows)], axis=1)
        self._use_smoother(False)
        return super().slopes(point, outputs, central)

    def normal_equations(self, outputs: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        hessian, gradient = super().normal_equations(outputs, slopes)
        return hessian, gradient if self.has_exact_slopes else gradient / self._boost + self._of_logs

    def _acts_in_steps(self, point: Floats, outputs: Floats, is_flat: NDArray[np.bool_]) -> bool:
        far = point + is_flat * np.where(point < 0.5, _WIDEST_NUDGE, -_WIDEST_NUDGE)
        return bool(is_flat.any()) and not np.allclose(self.run(far[None])[0], outputs, rtol=1e-6, atol=1e-9)

    def _use_smoother(self, wanted: bool) -> None:
        self.has_exact_slopes = not wanted
        for each in self._filters:
            each.smooths = wanted
