"""Finds the signals under `solves`. Each search starts from the last root, so it usually takes two or three steps."""

from math import inf, nan

from homeostat_sim._program.routine import Array, Count, Scalar, Workspace

_SETTLED = 1e-9  # a Newton step this small leaves an error of its square
_PIECES = 64  # into which a range is cut, when its ends do not show where a root is
_STARTS = 8
_DISTINCT = 1e-6  # two roots that differ by less than this share are one
SEVERAL = 2.0  # a value of `no_root`


class Roots(Workspace):
    """residual(x, inputs) = 0, with each x between its low and high."""

    n = Count()
    square = Count()
    room_for_inputs = Count()

    given = Array("room_for_inputs")
    low = Array("n")
    high = Array("n")
    x = Array("n")  # NaN where there is no root

    point = Array("n")
    residual = Array("n")
    jacobian = Array("square")

    last = Array("n")
    found_before = Scalar()
    had_a_value = Scalar()
    no_root = Scalar()  # in the latest search whose inputs were numbers
    another = Array("n")  # a second root, if `no_root` is SEVERAL
    matrix = Array("square")
    step = Array("n")
    origin = Array("n")
    row_size = Array("n")


def find_root(s: Roots) -> None:
    """One unknown. The last root is followed; without one, the range must hold just one."""
    low, high = s.low[0], s.high[0]
    x, s.had_a_value, s.another[0] = nan, 0.0, nan
    if s.found_before and low <= s.last[0] <= high:
        x = newton_from(s, s.last[0])
    if x != x and s.found_before:  # it has moved far, and the range is known to be sound
        x = between(s, low, high)
    if x != x:
        x = search(s, low, high)
    s.point[0] = x
    finish(s, x == x)


def newton_from(s: Roots, x: float) -> float:
    """NaN if a few steps do not reach a root within the range."""
    for _ in range(6):
        residual = residual_at(s, x)
        step = 0.0 if residual == 0 else residual / s.jacobian[0]
        x -= step
        if not (s.low[0] <= x <= s.high[0] and (abs(s.jacobian[0]) < inf or residual == 0)):
            break
        if abs(step) <= _SETTLED * abs(x):
            return x
    return nan


def residual_at(s: Roots, x: float) -> float:
    s.point[0] = x
    s.evaluate()
    if s.residual[0] == s.residual[0]:
        s.had_a_value = 1.0
    return s.residual[0]  # type: ignore[no-any-return]


def search(s: Roots, low: float, high: float) -> float:
    """Look for a change of sign in each piece of the range. A second root goes in `another`."""
    x, start = nan, low
    for piece in range(_PIECES):
        end = cut_at(s, low, high, (piece + 1.0) / _PIECES)
        root = between(s, start, end)
        if x != x:
            x = root
        elif abs(root - x) > _DISTINCT * abs(root):
            s.another[0] = root
            break
        start = end
    if x != x:  # the expression may have no value at some of the cuts
        x = between(s, low, high)
    if x != x:  # or touch zero without changing its sign
        x = newton_from(s, (low + high) / 2)
    return x


def cut_at(s: Roots, low: float, high: float, share: float) -> float:
    """In a positive range of many decades, the pieces are shorter towards its low end, where the roots crowd."""
    square = share * share
    fourth = square * square
    return high if share == 1 else low + (high - low) * (fourth * fourth if 0 <= 100 * low < high else share)


def between(s: Roots, a: float, b: float) -> float:
    """Newton's method, with bisection where that would leave the bracket or gain too little. NaN for no root."""
    at_a, at_b = residual_at(s, a), residual_at(s, b)
    if not abs(at_a) < inf:  # a pole or a logarithm at the very end
        a += 1e-15 * abs(a) + 1e-200
        at_a = residual_at(s, a)
    if not abs(at_b) < inf:
        b -= 1e-15 * abs(b) + 1e-200
        at_b = residual_at(s, b)
    if at_a == 0 or at_b == 0:
        return a if at_a == 0 else b
    if not (at_a < 0 < at_b or at_b < 0 < at_a):
        return nan
    x, moved, residual = (a + b) / 2, inf, nan
    for _ in range(300):
        residual = residual_at(s, x)
        if not abs(residual) > 0:
            break
        if residual < 0 < at_b or at_b < 0 < residual:
            a = x
        else:
            b = x
        step = residual / s.jacobian[0]
        newton = a <= x - step <= b and abs(step) < moved / 2 and abs(s.jacobian[0]) < inf
        step = step if newton else x - (a + b) / 2
        x, moved = x - step, abs(step)
        if moved <= (_SETTLED * abs(x) if newton else 0.0):
            break
    # The sign also changes at a pole or a jump, where the residual does not shrink.
    return x if abs(residual) <= 1e-3 * max(abs(at_a), abs(at_b)) else nan


def find_roots(s: Roots) -> None:
    """Several unknowns that need each other: Newton's method from the last roots, and then from scattered points.

    The first search goes on from all of those, to see whether they agree.
    """
    s.had_a_value, s.another[0], found, share = 0.0, nan, False, 0.0
    for start in range(_STARTS):
        for i in range(s.n):
            share += 0.618034 if share < 0.381966 else -0.381966
            spread = 0.5 + (share - 0.5) * (start + 1) / _STARTS
            guess = s.last[i] if start == 0 and s.found_before else s.low[i] + spread * (s.high[i] - s.low[i])
            s.point[i] = min(max(guess, s.low[i]), s.high[i])
        if damped_newton(s):
            note_root(s, found)
            found = True
            if s.found_before:
                break
    for i in range(s.n):
        s.point[i] = s.x[i]
    finish(s, found)


def note_root(s: Roots, is_further: bool) -> None:
    differs = False
    for i in range(s.n):
        s.x[i] = s.x[i] if is_further else s.point[i]
        differs = differs or abs(s.point[i] - s.x[i]) > _DISTINCT * (s.high[i] - s.low[i])
    if differs:
        for i in range(s.n):
            s.another[i] = s.point[i]


def damped_newton(s: Roots) -> bool:
    s.evaluate()
    for _ in range(60):
        exact = True
        for i in range(s.n):
            s.origin[i], s.row_size[i] = s.point[i], 1e-300
            exact = exact and s.residual[i] == 0
            for j in range(s.n):
                s.row_size[i] += abs(s.jacobian[i * s.n + j]) * (s.high[j] - s.low[j])
        before = misfit(s)
        if exact or not before < inf:
            return exact
        s.had_a_value = 1.0
        eliminate(s)
        settled = True
        for i in range(s.n):
            s.point[i] = min(max(s.origin[i] - s.step[i], s.low[i]), s.high[i])
            allowed = _SETTLED * abs(s.point[i]) + 1e-15 * (s.high[i] - s.low[i])
            settled = settled and abs(s.step[i]) <= allowed and s.row_size[i] < inf
        if settled:
            return True
        share = 1.0
        while share > 1e-6:
            s.evaluate()
            if misfit(s) < (1 - share / 4) * before:
                break
            share /= 2
            for i in range(s.n):
                s.point[i] = min(max(s.origin[i] - share * s.step[i], s.low[i]), s.high[i])
        if not share > 1e-6:
            break
    return False


def misfit(s: Roots) -> float:
    total = 0.0
    for i in range(s.n):
        total += abs(s.residual[i]) / s.row_size[i]
    return total


def eliminate(s: Roots) -> None:
    """Newton's step, by Gaussian elimination with partial pivoting."""
    n = s.n
    for i in range(n):
        s.step[i] = s.residual[i] / s.row_size[i]
        for j in range(n):
            s.matrix[i * n + j] = s.jacobian[i * n + j] / s.row_size[i]
    for k in range(n):
        for i in range(k + 1, n):
            if abs(s.matrix[i * n + k]) > abs(s.matrix[k * n + k]):
                s.step[i], s.step[k] = s.step[k], s.step[i]
                for j in range(k, n):
                    s.matrix[i * n + j], s.matrix[k * n + j] = s.matrix[k * n + j], s.matrix[i * n + j]
        for i in range(k + 1, n):
            multiple = s.matrix[i * n + k] / s.matrix[k * n + k]
            if multiple != 0:
                s.step[i] -= multiple * s.step[k]
                for j in range(k, n):
                    s.matrix[i * n + j] -= multiple * s.matrix[k * n + j]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            s.step[i] -= s.matrix[i * n + j] * s.step[j]
        s.step[i] /= s.matrix[i * n + i]


def finish(s: Roots, found: bool) -> None:
    several = s.another[0] == s.another[0]
    for i in range(s.n):
        s.x[i] = s.point[i] if found and not several else nan
        s.last[i] = s.point[i] if found else s.last[i]
    s.found_before = (found and not several) or s.found_before
    if found or s.had_a_value:
        s.no_root = SEVERAL if several else 0.0 if found else 1.0
