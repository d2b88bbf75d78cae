"""The standard errors of least-squares estimates whose residuals are correlated in time.

An estimate's error is a weighted sum of the noise, a·e, whose variance is a'Σa. Σ is taken to be white noise plus a
first-order (Ornstein-Uhlenbeck) wander, which suits uneven times and gaps. Its parameters come from the restricted
likelihood, since a fit absorbs slow noise and leaves residuals that look too white. A record seldom pins them down, so
the interval is that of the mixture over all that are plausible.

SciPy is not used, because importing it would take a third of a whole `homeostat fit`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from homeostat_sim._kernel.kernel import Floats

Z_95 = 1.959963984540054
_GRID, _ZOOMS = 7, 3
_PLAUSIBLE = 7.0  # how far below the best a log-likelihood may be
_WANDER_TO_WHITE = (1e-3, 1e4)  # the range of the ratio of their variances
_BLOCKS = 100
_AT_ONCE = 2**18  # numbers, so that they stay in the cache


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
    rows = len(signal.seconds)
    if rows >= 8 * _BLOCKS and _is_white(signal.values):  # a faint, slow wander would still show in the blocks below
        variance = signal.values @ signal.values / max(rows - signal.jacobian.shape[1], 1)
        errors: Floats = np.sqrt(variance) * np.linalg.norm(signal.influence, axis=0)
    else:
        errors = _mixture_errors(signal.seconds, signal.values, signal.jacobian, signal.influence)
    if rows < 4 * _BLOCKS:
        return errors
    # Fast noise can take up the model's one wander, and hide a slow one. In block means it is white.
    firsts = np.linspace(0, len(signal.seconds), _BLOCKS, endpoint=False).astype(int)
    counts = np.diff(firsts, append=len(signal.seconds))
    seconds, values, jacobian = (
        (np.add.reduceat(x, firsts).T / counts).T for x in (signal.seconds, signal.values, signal.jacobian)
    )
    return np.maximum(errors, _mixture_errors(seconds, values, jacobian, np.add.reduceat(signal.influence, firsts)))


def _is_white(values: Floats) -> bool:
    """Whether the sums of 2, 4, 8, ... neighbours vary no more than those of independent draws would."""
    sums, variance = values, float(np.mean(np.square(values)))
    while len(sums) >= 2 * _BLOCKS:
        sums = (sums[:-1:2] + sums[1::2]) / 2**0.5
        if np.mean(np.square(sums)) > variance * (1 + 2 * (2 / len(sums)) ** 0.5):
            return False
    return True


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
        likelihood, variances = _wander_models(gaps, np.exp(axes[0]), np.exp(axes[1]), columns, influence)
        plausible = np.nonzero(likelihood > likelihood.max() - _PLAUSIBLE)
        ends = [(max(found.min() - 1, 0), min(found.max() + 1, _GRID - 1)) for found in plausible]
        if all(last - first > _GRID // 2 for first, last in ends):
            break
        box = np.array([axis[list(pair)] for axis, pair in zip(axes, ends, strict=True)])
    weights = np.exp(likelihood - likelihood.max()).ravel()
    deviations = size * np.sqrt(variances.reshape(len(weights), -1))
    likely = weights > 1e-4
    return _half_widths(deviations[likely], weights[likely] / weights[likely].sum(), freedom) / Z_95


def _wander_models(
    gaps: Floats, taus: Floats, ratios: Floats, columns: Floats, influence: Floats
) -> tuple[Floats, Floats]:
    """By [tau, ratio of wander to white variance]: the restricted log-likelihood, and each estimate's variance.

    The wander's precision matrix P is tridiagonal, and for Σ = I + ratio·P⁻¹, Σ⁻¹ = I − ratio·(P + ratio·I)⁻¹. So all
    is linear in time.
    """
    if len(taus) > 1 and len(taus) * len(ratios) * columns.size > _AT_ONCE:
        parts = [_wander_models(gaps, tau, ratios, columns, influence) for tau in taus[:, None]]
        return np.concatenate([each[0] for each in parts]), np.concatenate([each[1] for each in parts])
    kept, fresh = np.exp(-gaps / taus[:, None]), np.maximum(-np.expm1(-2 * gaps / taus[:, None]), 1e-9)
    diagonal, off = np.ones((len(taus), len(gaps) + 1)), -kept / fresh
    diagonal[:, :-1] = 1 / fresh
    diagonal[:, 1:] += kept * kept / fresh
    absorbed, log_size = _inverse_form(diagonal[:, None] + ratios[:, None], off[:, None], columns.T)
    gram = columns.T @ columns - ratios[:, None, None] * absorbed
    of_fit, of_all = np.linalg.slogdet(gram[..., :-1, :-1])[1], np.linalg.slogdet(gram)[1]
    freedom = len(columns) - columns.shape[1] + 1
    log_scale = of_all - of_fit - np.log(freedom)
    likelihoods = -(log_size + np.log(fresh).sum(axis=1)[:, None] + of_fit + freedom * log_scale) / 2
    wandering = np.einsum("tpp->tp", _inverse_form(diagonal, off, influence.T)[0])
    variances = np.square(influence).sum(axis=0) + ratios[:, None] * wandering[:, None]
    return likelihoods, np.exp(log_scale)[..., None] * variances


def _inverse_form(diagonal: Floats, off: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """R·M⁻¹·R' and log det M, for a stack of positive definite tridiagonal matrices M.

    This is cyclic reduction (Hockney, 1965): eliminating every other unknown leaves a tridiagonal of half the size.
    """
    form, log_size = np.zeros((*diagonal.shape[:-1], len(rows), len(rows))), np.zeros(diagonal.shape[:-1])
    while diagonal.shape[-1]:
        pivots, gone = diagonal[..., ::2], rows[..., ::2]
        solved = gone / pivots[..., None, :]
        form += solved @ np.ascontiguousarray(gone).swapaxes(-1, -2)
        log_size += np.log(pivots).sum(axis=-1)
        # Each unknown that stays has an eliminated one `before` it, and all but perhaps the last have one `after`.
        before, after = off[..., ::2], off[..., 1::2]
        kept, inner = before.shape[-1], after.shape[-1]
        diagonal = diagonal[..., 1::2] - before * before / pivots[..., :kept]
        diagonal[..., :inner] -= after * after / pivots[..., 1:]
        rows = rows[..., 1::2] - before[..., None, :] * solved[..., :kept]
        rows[..., :inner] -= after[..., None, :] * solved[..., 1:]
        off = -after[..., : max(kept - 1, 0)] * before[..., 1:] / pivots[..., 1:kept]
    return form, log_size


def _half_widths(deviations: Floats, weights: Floats, freedom: int) -> Floats:
    """Of the central 95 % of a mixture of t distributions, for each column of `deviations`, by bisection."""
    # With t = √freedom·tan(angle), the density of the angle is a power of its cosine.
    angles = np.linspace(0, min(np.pi / 2, 10 / freedom**0.5), 2001)
    within = np.r_[0, np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))]
    sizes, within = freedom**0.5 * np.tan(angles), within / within[-1]
    deviations, usual = np.maximum(deviations, 1e-150), np.interp(0.95, within, sizes)
    low, high = usual * deviations.min(axis=0), usual * deviations.max(axis=0)
    for _ in range(20):
        middle = np.sqrt(low * high)
        is_short = weights @ np.interp(middle / deviations, sizes, within) < 0.95
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return np.where(high < 1e-140, 0, high)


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
        grid = _wander_models(gaps, np.exp(taus), np.exp(ratios), column, column[:, :0])[0]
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
