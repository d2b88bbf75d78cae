"""The standard errors of least-squares estimates whose residuals are correlated in time.

An estimate's error is a weighted sum of the noise, a·e, whose variance is a'Σa. Σ is taken to be white noise plus a
first-order (Ornstein-Uhlenbeck) wander, which suits uneven times and gaps. Its parameters come from the restricted
likelihood, since a fit absorbs slow noise and leaves residuals that look too white. A record seldom pins them down, so
the interval is that of the mixture over all that are plausible.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special
from scipy.linalg import lapack

from homeostat_sim._kernel.kernel import Floats

Z_95 = 1.959963984540054
_GRID, _ZOOMS = 7, 3
_PLAUSIBLE = 7.0  # how far below the best a log-likelihood may be
_WANDER_TO_WHITE = (1e-3, 1e4)  # the range of the ratio of their variances
_BLOCKS = 100


@dataclass(frozen=True)
class Residuals:
    """One signal's. `jacobian` and `influence` are [row, parameter]; an estimate's error is influence · noise."""

    seconds: Floats
    values: Floats
    jacobian: Floats
    influence: Floats


def standard_errors(signals: Sequence[Residuals]) -> Floats:
    """Scaled so that 1.96 of them to either side make the 95 % interval."""
    parts = [_errors_from(signal) for signal in signals]
    variance = np.sum(np.square(parts), axis=0)
    # One disturbance can show in several signals. It then counts as far as their influences have one shape.
    for (a, error_a), (b, error_b) in combinations(zip(signals, parts, strict=True), 2):
        edges = np.linspace(min(a.seconds[0], b.seconds[0]), max(a.seconds[-1], b.seconds[-1]), _BLOCKS + 1)[1:-1]
        noise, shape = (
            _cosines(*(_binned(s.seconds, getattr(s, f), edges) for s in (a, b))) for f in ("values", "influence")
        )
        with np.errstate(invalid="ignore"):
            variance = variance + np.nan_to_num(2 * np.maximum(noise * shape, 0) * error_a * error_b)
    return np.sqrt(variance)  # type: ignore[no-any-return]


def _errors_from(signal: Residuals) -> Floats:
    errors = _mixture_errors(signal.seconds, signal.values, signal.jacobian, signal.influence)
    if len(signal.seconds) < 4 * _BLOCKS:
        return errors
    # Fast noise can take up the model's one wander, and hide a slow one. In block means it is white.
    firsts = np.linspace(0, len(signal.seconds), _BLOCKS, endpoint=False).astype(int)
    counts = np.diff(firsts, append=len(signal.seconds))
    seconds, values, jacobian = (
        (np.add.reduceat(x, firsts).T / counts).T for x in (signal.seconds, signal.values, signal.jacobian)
    )
    return np.maximum(errors, _mixture_errors(seconds, values, jacobian, np.add.reduceat(signal.influence, firsts)))


def _mixture_errors(seconds: Floats, residuals: Floats, jacobian: Floats, influence: Floats) -> Floats:
    scaled = jacobian / np.maximum(np.linalg.norm(jacobian, axis=0), 1e-300)
    basis, sizes, _ = np.linalg.svd(scaled, full_matrices=False)
    basis = basis[:, sizes > 1e-6]
    freedom = len(seconds) - basis.shape[1]
    if freedom < 1 or len(seconds) < 2:
        return np.where(influence.any(axis=0), np.inf, 0)
    size = float(np.linalg.norm(residuals - basis @ (basis.T @ residuals)))
    if size == 0:
        return np.zeros(influence.shape[1])
    gaps, columns = np.diff(seconds), np.column_stack([basis, residuals / size])
    box = _noise_box(seconds)
    for _ in range(_ZOOMS):
        axes = [np.linspace(low, high, _GRID) for low, high in box]
        fits = [_wander_models(gaps, np.exp(tau), special.expit(axes[1]), columns, influence) for tau in axes[0]]
        likelihood, variances = (np.array(part) for part in zip(*fits, strict=True))
        plausible = np.nonzero(likelihood > likelihood.max() - _PLAUSIBLE)
        ends = [(max(found.min() - 1, 0), min(found.max() + 1, _GRID - 1)) for found in plausible]
        if all(last - first > _GRID // 2 for first, last in ends):
            break
        box = np.array([axis[list(pair)] for axis, pair in zip(axes, ends, strict=True)])
    weights = special.softmax(likelihood).ravel()
    deviations = size * np.sqrt(variances.reshape(len(weights), -1))
    likely = weights > 1e-4
    return _half_widths(deviations[likely], weights[likely] / weights[likely].sum(), freedom) / Z_95


def _wander_models(
    gaps: Floats, tau: float, shares: Floats, columns: Floats, influence: Floats
) -> tuple[Floats, Floats]:
    """For each share of wander in the variance: the restricted log-likelihood, and each estimate's variance.

    The wander's precision matrix P is tridiagonal, and Σ⁻¹ = ((1 − share)·P + share·I)⁻¹·P, so all is linear in time.
    """
    kept, fresh = np.exp(-gaps / tau), np.maximum(-np.expm1(-2 * gaps / tau), 1e-9)
    diagonal, off = np.r_[1 / fresh, 1.0] + np.r_[0.0, kept * kept / fresh], -kept / fresh
    precise = diagonal[:, None] * columns
    precise[1:] += off[:, None] * columns[:-1]
    precise[:-1] += off[:, None] * columns[1:]
    white = np.einsum("rp,rp->p", influence, influence)
    wandering = np.einsum("rp,rp->p", influence, lapack.dptsv(diagonal, off, influence)[2]) if influence.size else white
    freedom, likelihoods, variances = len(columns) - columns.shape[1] + 1, [], []
    for share in shares:
        pivots, _, solved, _ = lapack.dptsv((1 - share) * diagonal + share, (1 - share) * off, precise)
        gram = columns.T @ solved
        of_fit, of_all = np.linalg.slogdet(gram[:-1, :-1])[1], np.linalg.slogdet(gram)[1]
        log_scale = of_all - of_fit - np.log(freedom)
        likelihoods.append(-(np.log(pivots).sum() + np.log(fresh).sum() + of_fit + freedom * log_scale) / 2)
        variances.append(np.exp(log_scale) * ((1 - share) * white + share * wandering))
    return np.array(likelihoods), np.array(variances)


def _half_widths(deviations: Floats, weights: Floats, freedom: int) -> Floats:
    """Of the central 95 % of a mixture of t distributions, for each column of `deviations`.

    The share within a width is concave in it, so Newton's method climbs to the answer from the narrowest member's.
    """
    is_zero = ~deviations.all(axis=0)
    deviations = np.where(is_zero, 1, deviations)
    widths = special.stdtrit(freedom, 0.975) * deviations.min(axis=0)
    peak = 1 / (np.sqrt(freedom) * special.beta(0.5, freedom / 2))
    for _ in range(50):
        sizes = widths / deviations
        lacking = 0.975 - weights @ special.stdtr(freedom, sizes)
        if lacking.max() < 1e-6:
            break
        densities = peak * (1 + sizes * sizes / freedom) ** (-(freedom + 1) / 2) / deviations
        widths = widths + lacking / (weights @ densities)
    return np.where(is_zero, 0, widths)


def log_likelihood_of(seconds: Floats, residuals: Floats, spread: float) -> float:
    """Under the likeliest white noise plus wander. Taken as white, a slow misfit would count once for every row."""
    rows, size = len(residuals), max(float(np.linalg.norm(residuals)), 1e-9 * spread)
    constant = -rows * (np.log(2 * np.pi * size * size) + 1) / 2
    white = float(constant + rows * np.log(rows) / 2)
    if rows < 3 or not residuals.any():
        return white
    gaps, column, best = np.diff(seconds), (residuals / np.linalg.norm(residuals))[:, None], -np.inf
    centre, reach = (box := _noise_box(seconds)).mean(axis=1), np.ptp(box, axis=1) / 2
    for points in (7, 3, 3, 3, 3, 3):
        taus, ratios = (middle + np.linspace(-side, side, points) for middle, side in zip(centre, reach, strict=True))
        shares = special.expit(ratios)
        grid = np.array([_wander_models(gaps, np.exp(tau), shares, column, column[:, :0])[0] for tau in taus])
        i, j = np.unravel_index(grid.argmax(), grid.shape)
        centre, reach, best = np.array([taus[i], ratios[j]]), reach / min(points - 1, 4) * 1.2, grid.max()
    return max(float(best + constant), white)


def _noise_box(seconds: Floats) -> Floats:
    """The ranges of the logs of the wander's correlation time, and of its variance over the white noise's."""
    usual = np.median(np.diff(seconds))
    return np.log([(usual / 2, max(seconds[-1] - seconds[0], usual)), _WANDER_TO_WHITE])


def _binned(seconds: Floats, values: Floats, edges: Floats) -> Floats:
    sums = np.zeros((len(edges) + 1, *values.shape[1:]))
    np.add.at(sums, np.searchsorted(edges, seconds), values)
    return sums


def _cosines(a: Floats, b: Floats) -> Floats:
    return (a * b).sum(axis=0) / np.maximum(np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0)), 1e-300)  # type: ignore[no-any-return]
