"""One sub-step by the explicit method."""

from homeostat_sim._solver.system import System, copy, evaluate, keep, relative_size, weighted
from homeostat_sim._solver.tableaus import DORMAND_PRINCE

_LAST = len(DORMAND_PRINCE.rows)


def explicit_step(s: System, h: float) -> float:
    """Leaves the result in `end`, and returns its error as a multiple of what is allowed."""
    for stage, row in enumerate(DORMAND_PRINCE.rows, 1):
        for i in range(s.n):
            s.point[i] = s.x[i] + h * weighted(s, row, i)
        finish_stage(s, stage)
    for i in range(s.n):
        s.delta[i] = h * weighted(s, DORMAND_PRINCE.error, i)
    copy(s, s.point, s.end)
    return relative_size(s, s.delta, s.end)


def finish_stage(s: System, stage: int) -> None:
    evaluate(s)
    keep(s, stage)


def explicit_stiffness(s: System) -> float:
    """About h times the fastest eigenvalue: the last two stages are at one time, so they differ by that mode."""
    for i in range(s.n):
        s.delta[i] = s.slopes[_LAST * s.n + i] - s.slopes[(_LAST - 1) * s.n + i]
        s.spare[i] = weighted(s, DORMAND_PRINCE.rows[-1], i) - weighted(s, DORMAND_PRINCE.rows[-2], i)
    return relative_size(s, s.delta, s.end) / (relative_size(s, s.spare, s.end) + 1e-300)
