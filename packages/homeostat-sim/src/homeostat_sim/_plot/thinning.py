"""Cuts a long series down to what a picture can show, without losing a spike or a gap."""

import numpy as np

from homeostat_sim._kernel.kernel import Floats

BUCKETS = 1500


class Envelope:
    """The lowest and highest value in each bucket of rows, gathered a piece at a time."""

    def __init__(self, lanes: int, signals: int, rows: int) -> None:
        self.rows, self.size = rows, -(-rows // BUCKETS) if rows > 2 * BUCKETS else 1
        self.low, self.high = np.full((2, lanes, signals, -(-rows // self.size)), np.nan)

    def add(self, first: int, piece: Floats) -> None:
        """`piece` is [lane, signal, row], from row `first` on."""
        buckets = np.arange(first // self.size, (first + piece.shape[2] - 1) // self.size + 1)
        starts = np.maximum(buckets * self.size - first, 0)
        for kept, extreme in ((self.low, np.fmin), (self.high, np.fmax)):
            kept[:, :, buckets] = extreme(kept[:, :, buckets], extreme.reduceat(piece, starts, axis=2))

    def line(self, lane: int, signal: int) -> tuple[Floats, Floats]:
        """Row numbers and values. Each bucket gives its two extremes, in the order of the series' trend."""
        low, high = self.low[lane, signal], self.high[lane, signal]
        first = np.arange(len(low), dtype=float) * self.size
        if self.size == 1:
            return first, low
        falling = np.gradient(low / 2 + high / 2) < 0
        values = np.column_stack([np.where(falling, high, low), np.where(falling, low, high)])
        return np.column_stack([first, np.minimum(first + self.size, self.rows) - 1]).ravel(), values.ravel()
