"""The lowest point of a quadratic within a box."""

import numpy as np

from homeostat_sim._kernel.kernel import Floats

_ROUNDS = 40


def box_minimum(hessian: Floats, gradient: Floats, low: Floats, high: Floats) -> Floats:
    """Minimises ½·x'Hx + g'x for a positive definite H, with low ≤ 0 ≤ high.

    This is Bertsekas' projected Newton method (SIAM J. Control Optim. 20, 1982). Each round holds the variables that
    press against a bound, solves for the others, and shortens that step until its projection goes downhill. Many
    bounds can change in one round, so a few rounds do even for hundreds of variables.
    """
    x, slope, value = np.zeros(len(gradient)), gradient, 0.0
    solved = None  # the free variables, if the last round reached their minimum
    for _ in range(_ROUNDS):
        free = ~(((x <= low) & (slope > 0)) | ((x >= high) & (slope < 0)))
        if not free.any() or (solved is not None and (free == solved).all()):
            break
        step = np.zeros(len(x))
        step[free] = -np.linalg.solve(hessian if free.all() else hessian[free][:, free], slope[free])
        for length in 0.5 ** np.arange(25):
            wanted = x + length * step
            trial = np.minimum(np.maximum(wanted, low), high)
            new_slope = gradient + hessian @ trial
            if (new_value := trial @ (gradient + new_slope) / 2) < value:
                break
        else:
            break
        solved = free if length == 1 and (trial == wanted).all() else None
        gain, x, slope, value = value - new_value, trial, new_slope, new_value
        if gain < 1e-9 * -value:
            break
    return x
