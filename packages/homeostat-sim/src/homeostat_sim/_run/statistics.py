"""Each signal's statistics, gathered from a run's pieces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from homeostat_sim._kernel.kernel import Floats


@dataclass(frozen=True)
class Statistics:
    """Over the `count` rows that are not missing; with none, the others are None. `std` is the population's."""

    count: int
    mean: float | None = None
    std: float | None = None
    min: float | None = None
    max: float | None = None


class Accumulator:
    """Merges the pieces' means and squared deviations (Chan et al.), which loses no precision to a large mean."""

    def __init__(self, lanes: int, signals: int) -> None:
        self.count, self.mean, self.squares = np.zeros((3, lanes, signals))
        self.low, self.high = np.full((2, lanes, signals), np.nan)

    def add(self, piece: Floats) -> None:
        low, missing = np.fmin.reduce(piece, axis=2), np.isnan(piece)
        count = piece.shape[2] - missing.sum(axis=2)
        with np.errstate(all="ignore"):
            above = piece - low[:, :, None]
            above[missing] = 0
            offset = above.sum(axis=2) / np.maximum(count, 1)
            above -= offset[:, :, None]
            above[missing] = 0
            shift, share = np.nan_to_num(low + offset - self.mean), count / np.maximum(self.count + count, 1)
            self.squares += np.einsum("lsr,lsr->ls", above, above) + self.count * share * shift * shift
        self.mean += shift * share
        self.count += count
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, np.fmax.reduce(piece, axis=2))

    def results(self, signals: Sequence[str]) -> list[Mapping[str, Statistics]]:
        std = np.sqrt(self.squares / np.maximum(self.count, 1))
        return [
            {
                name: Statistics(int(n), *rest) if n else Statistics(0)
                for name, (n, *rest) in zip(signals, lane, strict=True)
            }
            for lane in np.stack([self.count, self.mean, std, self.low, self.high], axis=2).tolist()
        ]
