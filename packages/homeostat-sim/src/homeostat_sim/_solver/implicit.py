"""One sub-step by the implicit method, with a sparse Jacobian that is kept for as long as it serves.

The Jacobian only steers Newton's iteration, so its errors cost time and no accuracy. That is why differences are
good enough for it, and why the factors need no pivoting: a poor pivot fails the iteration, and a shorter sub-step
makes the diagonal dominate.
"""

from math import inf

from numpy import sqrt

from homeostat_sim._program.routine import Vector
from homeostat_sim._solver.system import (
    TINY,
    System,
    copy,
    evaluate,
    relative_size,
    weighted,
)
from homeostat_sim._solver.tableaus import ESDIRK5, guesses

JACOBIAN_LIFE = 50.0
_DIFFERENCE = 1e-9  # as a share of the state's size; well inside the layer in which a switch slides
_GUESSES = guesses(ESDIRK5)
_ITERATIONS = 8
_CONVERGED = 1e-2  # as a share of the allowed error, since the method's weights magnify what is left
_ROUNDING = 1e-7  # likewise
_SLOW = 0.02  # a contraction for which a new Jacobian pays


def implicit_step(s: System, h: float) -> float:
    """Leaves the result in `end`, and returns its error as a multiple of what is allowed."""
    own = h * ESDIRK5.diagonal
    if s.jacobian_life <= 0:
        update_jacobian(s, h)
        s.fastest = spectral_radius(s)
    if s.factored_for != own:
        factorise(s, own)
    s.contraction = 1.0
    for stage, (row, (of_slope, guess)) in enumerate(zip(ESDIRK5.rows, _GUESSES, strict=True), 1):
        for i in range(s.n):
            s.base[i] = s.x[i] + h * weighted(s, row, i)
            s.point[i] = s.x[i] + h * (of_slope * s.last_slope[i] + weighted(s, guess, i))
        if not solve_stage(s, stage, own):
            for i in range(s.n):
                s.last_slope[i] = 0.0
            return inf
    for i in range(s.n):
        s.delta[i] = h * weighted(s, ESDIRK5.error, i)
    back_substitute(s, s.delta)  # an error in a fast mode dies within the sub-step
    copy(s, s.point, s.end)
    return relative_size(s, s.delta, s.end)


def solve_stage(s: System, stage: int, own: float) -> bool:
    """Newton's iteration for point = base + own·rate(point). Returns whether it converged."""
    last, converged = inf, False
    for iteration in range(_ITERATIONS):
        evaluate(s)
        stuck = False
        for i in range(s.n):
            residual = s.base[i] - s.point[i] + (0.0 if s.pinned[i] else own * s.rate[i])
            # An old Jacobian that overstates a rate makes its corrections tiny, which would pass for convergence.
            stuck = stuck or (abs(residual - s.spare[i]) < 0.1 * abs(residual) and abs(residual) > s.floor[i])
            s.delta[i], s.spare[i] = residual, residual
        back_substitute(s, s.delta)
        for i in range(s.n):
            s.point[i] += s.delta[i]
        size = relative_size(s, s.delta, s.point)
        if not size < inf or (iteration > 0 and stuck and s.jacobian_life < JACOBIAN_LIFE):
            break
        if iteration > 0:
            s.contraction = size / last if size > _ROUNDING else 1e-4
        elif stage == 1:  # the first stage measures the contraction, and the others may rely on it
            last = size
            continue
        converged = size <= _ROUNDING or size * max(s.contraction, 1e-4) < _CONVERGED * (1 - s.contraction)
        if converged or s.contraction > 0.7:
            break
        last = size
    if converged:
        for i in range(s.n):
            s.slopes[stage * s.n + i] = (s.point[i] - s.base[i]) * (1 / own)
        if s.switches > 0:
            evaluate(s)
            for j in range(s.switches):
                s.gaps[stage * s.switches + j] = s.gap[j]
    return converged


def age_jacobian(s: System) -> None:
    """After a sub-step that was accepted."""
    s.jacobian_life -= 10.0 if s.contraction > _SLOW else 1.0


def update_jacobian(s: System, h: float) -> None:
    """By differences. States of one colour share no rate, so one evaluation serves them all."""
    copy(s, s.x, s.point)
    evaluate(s)
    copy(s, s.rate, s.base)
    difference(s, h)


def difference(s: System, h: float) -> None:
    """With the rates at `x` in `base`."""
    for i in range(s.n):
        nudge = _DIFFERENCE * max(abs(s.x[i]), h * abs(s.last_slope[i]), s.floor[i] / s.relative)
        s.spare[i] = s.x[i] + (nudge if s.x[i] + nudge <= s.high[i] else -nudge)
    for colour in range(s.colours):
        for i in range(s.n):
            s.point[i] = s.spare[i] if s.colour[i] == colour else s.x[i]
        evaluate(s)
        for k in range(s.colour_start[colour], s.colour_start[colour + 1]):
            entry, row = s.coloured_entry[k], s.coloured_row[k]
            slope = (s.rate[row] - s.base[row]) / (s.spare[s.column[entry]] - s.x[s.column[entry]])
            s.jacobian[entry] = slope if abs(slope) < inf and not s.pinned[row] else 0.0
    s.jacobian_life, s.factored_for = JACOBIAN_LIFE, 0.0


def spectral_radius(s: System) -> float:
    """A rough one, by power iteration. It takes the mean of two rounds, since a complex pair alternates."""
    share, growth, earlier = 0.0, 0.0, 0.0
    for i in range(s.n):
        share += 0.618034 if share < 0 else -0.381966
        s.delta[i] = (share + 0.01) * (abs(s.x[i]) + s.peak[i] + TINY)
    for _ in range(8):
        earlier, growth = growth, 1e-300
        for i in range(s.n):
            total = 0.0
            for entry in range(s.row_start[i], s.row_start[i + 1]):
                total += s.jacobian[entry] * s.delta[s.column[entry]]
            s.spare[i] = total
            growth = max(growth, abs(total) / (abs(s.x[i]) + s.peak[i] + TINY))
        for i in range(s.n):
            s.delta[i] = s.spare[i] / growth
    return sqrt(growth * earlier)  # type: ignore[no-any-return]


def factorise(s: System, own: float) -> None:
    """The LU factors of I − own·J, a row at a time. The diagonal is kept as its inverse."""
    for i in range(s.n):
        for entry in range(s.row_start[i], s.row_start[i + 1]):
            s.spare[s.column[entry]] = -own * s.jacobian[entry]
        s.spare[i] += 1.0
        for entry in range(s.row_start[i], s.diagonal[i]):
            k = s.column[entry]
            multiple = s.spare[k] * s.factors[s.diagonal[k]]
            s.spare[k] = multiple
            for above in range(s.diagonal[k] + 1, s.row_start[k + 1]):
                s.spare[s.column[above]] -= multiple * s.factors[above]
        s.spare[i] = 1.0 / s.spare[i]
        for entry in range(s.row_start[i], s.row_start[i + 1]):
            s.factors[entry] = s.spare[s.column[entry]]
    s.factored_for = own


def back_substitute(s: System, vector: Vector) -> None:
    """Replace `vector` by the solution that has it as its right-hand side."""
    for i in range(s.n):
        total = vector[i]
        for entry in range(s.row_start[i], s.diagonal[i]):
            total -= s.factors[entry] * vector[s.column[entry]]
        vector[i] = total
    for i in range(s.n - 1, -1, -1):
        total = vector[i]
        for entry in range(s.diagonal[i] + 1, s.row_start[i + 1]):
            total -= s.factors[entry] * vector[s.column[entry]]
        vector[i] = total * s.factors[s.diagonal[i]]
