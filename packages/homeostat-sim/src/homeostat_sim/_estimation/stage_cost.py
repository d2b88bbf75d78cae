"""The cost of each stage of a horizon, and a convex quadratic that stands for it nearby."""

from collections.abc import Collection
from itertools import combinations, product

import numpy as np

from homeostat_sim._estimation.formula import Formula
from homeostat_sim._kernel.kernel import Floats


class StageCost:
    """A formula over `names`. Arrays of their values are [name, stage, ...]. Raises Invalid."""

    def __init__(self, text: str, known: Collection[str]) -> None:
        self.formula = Formula(text, known, on_arrays=True)
        self.names, count = self.formula.names, len(self.formula.names)
        self.has_corners = any(op in {"abs", "where"} for op, _ in self.formula.operations)
        self._pairs = np.array(sorted(self._coupled()), np.int64).reshape(-1, 2).T
        unit = np.eye(count)
        moves = np.concatenate([unit, unit[self._pairs[0]] + unit[self._pairs[1]]]).T
        self._stencil = np.concatenate([np.zeros((count, 1)), moves, -moves], axis=1)[:, None]

    def __call__(self, values: Floats) -> Floats:
        costs = self.formula.of(dict(zip(self.names, values, strict=True)))
        return np.asarray(costs + np.zeros(values.shape[1:]))

    def quadratic(self, values: Floats, sizes: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """The gradient and Gauss-Newton Hessian of the total, against what `slopes` [name, stage, move] are for.

        The formula is differenced over `sizes`, which rounds the corners of `abs` and `max`. Where it curves
        downwards it is taken as flat.
        """
        count, half = len(self.names), self._stencil.shape[2] // 2
        costs = self(values[:, :, None] + sizes[:, None, None] * self._stencil)
        centre, up, down = costs[:, :1], costs[:, 1 : 1 + half], costs[:, 1 + half :]
        rises, bends = np.nan_to_num((up - down)[:, :count] / 2), np.nan_to_num(up + down - 2 * centre)
        scaled = slopes / sizes[:, None, None]
        gradient = rises.T.ravel() @ scaled.reshape(-1, scaled.shape[2])
        if self._pairs.size:
            (i, j), curvature = self._pairs, bends[:, :count, None] * np.eye(count)
            curvature[:, i, j] = curvature[:, j, i] = (bends[:, count:] - bends[:, i] - bends[:, j]) / 2
            strengths, axes = np.linalg.eigh(curvature)
            scaled = (axes.transpose(0, 2, 1) @ scaled.transpose(1, 0, 2)).transpose(1, 0, 2)
        else:
            strengths = bends
        bent = 1e-14 * np.abs(centre.T) < strengths.T  # less than this is rounding
        rows = scaled[bent] * np.sqrt(strengths.T[bent])[:, None]
        return gradient, rows.T @ rows

    def _coupled(self) -> set[tuple[int, int]]:
        """The pairs of names that meet in anything but a sum. Most costs have few."""
        uses, pairs = [{i} for i in range(len(self.names))], set[tuple[int, int]]()
        for op, args in self.formula.operations:
            parts = [uses[arg] for arg in (args[1:] if op == "where" else args)]
            uses.append(set().union(*parts))
            if op == "mul":
                pairs |= {(min(i, j), max(i, j)) for i, j in product(*parts) if i != j}
            elif op not in {"add", "sub", "neg", "where"} and not (op == "div" and not parts[1]):
                pairs |= set(combinations(sorted(uses[-1]), 2))
        return pairs
