"""Finds sustained oscillations: regular ones, and the irregular hunting of a sticky valve."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MIN_ROWS, _MIN_CYCLES = 48, 6
_MIN_SLIP = 0.5  # % of travel
_SEGMENT_COUNTS = (1, 2, 4, 8)  # the run is searched whole, and in halves, quarters and eighths
# In a sustained oscillation, the autocorrelation's first trough and first two peaks reach these values.
_TROUGH, _PEAK, _SECOND_PEAK = -0.45, 0.55, 0.4


@dataclass(frozen=True)
class Cycle:
    """`first` and `period` are in rows."""

    first: int
    period: float
    amplitude: float


def find_cycle(values: Floats, min_amplitude: float) -> Cycle | None:
    """A segment of the run whose autocorrelation has two strong peaks.

    Short segments are searched too, since a cycle may begin with a fault. The shortest that has it gives its start.
    """
    found = None
    for count in _SEGMENT_COUNTS:
        size = len(values) // count
        cycles = (_cycle(values, first, size) for first in range(0, count * size, size or 1) if size >= _MIN_ROWS)
        found = next((cycle for cycle in cycles if cycle and cycle.amplitude >= min_amplitude), found)
    return found


def find_hunting(output: Floats, valve: Floats) -> Cycle | None:
    """The output pulls ahead of the valve one way, the valve slips, and the output pulls ahead the other way."""
    gap = output - valve
    apart = np.flatnonzero(np.abs(gap) > _MIN_SLIP)
    turns = apart[np.flatnonzero(np.diff(gap[apart] > 0)) + 1]
    moves = np.cumsum(np.diff(valve, prepend=valve[0]) != 0)
    turns = turns[:-1][np.diff(moves[turns]) > 0]  # a stuck valve never slips
    if len(turns) < 2 * _MIN_CYCLES:
        return None
    return Cycle(int(turns[0]), 2 * float(np.median(np.diff(turns))), float(np.percentile(np.abs(gap[apart]), 98)))


def _cycle(values: Floats, first: int, size: int) -> Cycle | None:
    x = values[first : first + size] - values[first : first + size].mean()
    if not (largest := np.abs(x).max()) > 0:
        return None
    correlation = np.fft.irfft(np.abs(np.fft.rfft(x / largest, 2 << size.bit_length())) ** 2)[: size // 2]
    correlation /= correlation[0]
    crossings = np.flatnonzero(np.diff(correlation > 0))[:5] + 1
    if len(crossings) < 5:
        return None
    trough, peak, _, second = np.split(correlation, crossings)[1:5]
    period = (crossings[3] + second.argmax()) / 2
    strong = trough.min() <= _TROUGH and peak.max() >= _PEAK and second.max() >= _SECOND_PEAK
    if not strong or period * _MIN_CYCLES > size:
        return None
    low, high = np.percentile(x, [2, 98])
    return Cycle(first, float(period), float(high - low) / 2)
