"""The standard errors of a fit's values, and the tests that say when they would mislead."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from homeostat_sim._fitting.doubts import rms
from homeostat_sim._fitting.misfit import FilterMisfit, Misfit
from homeostat_sim._fitting.search import Point, Search
from homeostat_sim._fitting.uncertainty import Residuals, standard_errors
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._problems import Problem

_INVISIBLE = 1e-4  # a mix of parameters with less of their own effects than this is lost in the slopes' error
_TANGLED = 0.02  # and with less than this, their errors are fifty times what each would have alone
_BEYOND_DOUBT = 4.5  # standard errors of a term that the model lacks
_WORTH_A_DESCENT = 0.25  # of the squared residuals, if such a term explains as much
_TERMS = {
    "an offset of {:.3g}": "Fit a constant that is added to it, or a first value.",
    "a drift of {:.3g} from start to end": "Fit a slow term.",
    "a gain that is off by {:.1%}": "Fit a gain.",
    "a curvature": "Fit a term that is not linear.",
}


@dataclass(frozen=True)
class Errors:
    """`of_shares` are standard errors in the box. `freedom` counts the parameters that the rows determine."""

    of_shares: Floats
    freedom: float
    problems: list[Problem]


def errors_at(search: Search, point: Point, look_for_misfit: bool) -> Errors:
    misfit, linear = search.misfit, _Linear(search.misfit, point)
    errors, problems = np.full(len(point.shares), np.inf), list[Problem]()
    if linear.acts.any():
        if isinstance(misfit, FilterMisfit):  # its innovations are white
            found = np.linalg.norm(linear.influence, axis=0)
        else:
            of_rows = linear.errors_of_rows(linear.residuals, linear.basis, linear.influence)
            found = np.hypot(of_rows, np.linalg.norm(linear.influence[linear.rows :], axis=0))
            for problem, shift in _missing_terms(search, point, linear) if look_for_misfit else ():
                if (np.abs(shift) > found).any():
                    found = np.full(len(found), np.inf)
                    problem = replace(problem, reason=f"{problem.reason}, so the values may be wrong")
                problems.append(problem)
        errors[linear.acts] = np.where(linear.is_hidden, np.inf, found)
    fix = "Leave one out, give it a prior, match another signal, or use a record in which the plant moves more."
    problems += [Problem("not_identifiable", "parameters", None, each, fix) for each in dict.fromkeys(linear.tangles())]
    return Errors(errors, float(np.square(linear.left[: linear.rows]).sum()), problems)


class _Linear:
    """The fit as linear least squares around a point, in the parameters that `acts`. Priors follow the `rows`.

    An estimate's error is `influence` · noise. `basis` spans the noise that the fit absorbs.
    """

    def __init__(self, misfit: Misfit, point: Point) -> None:
        assert point.slopes is not None
        self.misfit, box = misfit, misfit.box
        self.residuals, of_rows = misfit.for_errors(point.outputs, point.slopes)
        jacobian, self.rows = np.concatenate([of_rows, box.prior_jacobian(point.shares)]), len(self.residuals)
        effects = np.abs(point.slopes[:, 0] / (np.abs(misfit.measured) + misfit.spreads)).max(axis=1)
        self.acts = (effects > 1e-9) | (np.abs(point.slopes[:, 1:]).max(axis=(1, 2), initial=0) > 1e-6) | box.with_prior
        sizes = np.linalg.norm(jacobian[:, self.acts], axis=0)
        self._scaled = jacobian[:, self.acts] / sizes
        left, strengths, mixes = np.linalg.svd(self._scaled, full_matrices=False)
        # Where priors hold a mix of parameters, its weakness is no accident of rounding.
        held = np.linalg.norm(left[self.rows :], axis=0) > 0.5
        seen = (strengths > _INVISIBLE) | (held & (strengths > 1e-10))
        self.left, self.is_hidden = left[:, seen], np.linalg.norm(mixes[~seen], axis=0) > 0.01
        self.influence = self.left / strengths[seen] @ mixes[seen] / sizes
        shares, turns = np.linalg.eigh(self.left[: self.rows].T @ self.left[: self.rows])
        self.basis = self.left[: self.rows] @ turns[:, shares > 0.5]

    def tangles(self) -> Iterator[str]:
        box = self.misfit.box
        names, loose = np.array(box.names), ~box.with_prior[self.acts]
        yield from (f"{name} has no effect on the matched signals" for name in names[~self.acts])
        squares, mixes = np.linalg.eigh(self._scaled[:, loose].T @ self._scaled[:, loose])
        for mix in mixes.T[squares < _TANGLED**2]:
            yield f"the record cannot tell {' and '.join(names[self.acts][loose][np.abs(mix) > 0.1])} apart"

    def errors_of_rows(self, residuals: Floats, basis: Floats, influence: Floats) -> Floats:
        """Records are independent of each other, and the signals within one need not be."""
        pairs = zip(self.misfit.targets, self.misfit.parts, strict=True)
        signals = iter([Residuals(each.seconds, residuals[p], basis[p], influence[p]) for each, p in pairs])
        parts = [standard_errors([next(signals) for _ in each.targets]) for each in self.misfit.trials]
        return np.asarray(np.linalg.norm(parts, axis=0))

    def own_part(self, term: Floats) -> tuple[Floats, float]:
        """What the parameters cannot mimic of a term, and its squared size; infinite if that is next to nothing."""
        own = term - self.left[: self.rows] @ (term @ self.left[: self.rows])
        return own, float(own @ term) if own @ term > 1e-6 * (term @ term) else math.inf

    def gain(self, term: Floats) -> float:
        """How far the squared residuals would fall with it."""
        own, size = self.own_part(term)
        return float(own @ self.residuals) ** 2 / size

    def certain_amount(self, term: Floats) -> float:
        """How much of it the residuals hold, or 0 if noise that wanders could account for that."""
        own, size = self.own_part(term)
        if not (amount := float(own @ self.residuals) / size):
            return 0.0
        basis = np.column_stack([self.basis, own])
        (error,) = self.errors_of_rows(self.residuals - amount * own, basis, own[:, None] / size)
        return amount if abs(amount) > _BEYOND_DOUBT * error else 0.0


def _missing_terms(search: Search, point: Point, linear: _Linear) -> Iterator[tuple[Problem, Floats]]:
    """For each signal, the term that the model most plainly lacks, and how far adding it would move the parameters.

    Each is tried as one more linear parameter, whose standard error allows for wandering noise like the others'.
    """
    misfit = search.misfit
    for target, part in zip(misfit.targets, misfit.parts, strict=True):
        simulated, seconds, squares = point.outputs[0, part], target.seconds, np.square(linear.residuals[part]).sum()
        if rms(simulated - target.values) < 1e-4 * misfit.spreads[part][0] or len(seconds) < 20:
            continue
        terms = np.zeros((len(_TERMS), linear.rows))
        terms[0, part], terms[1, part] = 1, (seconds - seconds[0]) / np.ptp(seconds)
        terms[2, part], terms[3, part] = simulated, np.square(simulated - simulated.mean())
        gains = np.array([linear.gain(term) for term in terms])
        best, where, there = int(gains.argmax()), point, linear
        if gains[best] < _BEYOND_DOUBT**2 / 2 * squares / len(seconds):  # not even if the noise were white
            continue
        # The fit may have bent far to mimic a large term, and then only a descent with each shows which it was.
        if gains[best] > _WORTH_A_DESCENT * squares:
            tried = {int(i): _with_term(search, point, terms[i]) for i in np.flatnonzero(gains > gains[best] / 10)}
            best = min(tried, key=lambda i: tried[i].cost)
            (outputs,) = misfit.run((shares := tried[best].shares)[None])
            there = _Linear(misfit, where := Point(shares, outputs, math.nan, misfit.slopes(shares, outputs)))
        amount, (name, fix) = there.certain_amount(terms[best]), list(_TERMS.items())[best]
        shift = amount * terms[best] @ linear.influence[: linear.rows]
        if where is not point:
            shift = (where.shares - point.shares)[linear.acts]
        if amount:
            amount *= -rms(where.outputs[0, part] - target.values) / rms(there.residuals[part])
            reason = f"{target.column} differs from {target.signal} by more than noise, as if by {name.format(amount)}"
            fix += " Or correct the model's structure; the plot of the residuals shows what is left."
            yield Problem("misfit", f"match[{target.signal}]", None, reason, fix), shift


def _with_term(search: Search, point: Point, term: Floats) -> Point:
    """Where the fit would go if it had the term."""
    misfit, silent = search.misfit, Search(search.misfit, search.deadline, lambda point: None)
    misfit.free_term = term
    outputs = misfit.run(point.shares[None])
    start = Point(point.shares, outputs[0], float(misfit.costs(point.shares[None], outputs)[0]))
    found = silent.descend(start, iterations=6)
    misfit.free_term = None
    return found
