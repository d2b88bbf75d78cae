"""When a fault shows in a signal, judged against a twin that lacks that one fault and has the same noise."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._labels.settling import first_lasting
from homeostat_sim._parts import Fault
from homeostat_sim._run.run import Run, require_run

WINDOW = 1800.0
_FEWEST_SAMPLES = 10
_STANDARD_ERRORS = 3
_P = 0.001
_BLOCK = 4096


@dataclass(frozen=True)
class Visibility:
    """`at` is the time in seconds from which the fault shows on the signal, or None if it stays hidden."""

    fault: Fault
    signal: str
    at: float | None


def visibility(
    run: Run, *, faults: Iterable[Fault] | None = None, signals: Iterable[str] | None = None
) -> list[Visibility]:
    """For each fault in the run's lane and each observed signal, or for those given. Simulates one twin per fault.

    Over a trailing window a fault shows when the mean difference passes three standard errors of the twin, or the
    variance of the values or of their differences changes at p < 0.001, or readings go missing; and that must last
    half a window. The window is 30 minutes, or ten samples where that is longer. Rows after a shutdown do not count.
    """
    require_run(run)
    plant = run.plant
    chosen = [fault for fault in (plant.faults if faults is None else faults) if run.lane_index in fault.lanes]
    names = [name for name in run.signals if plant.signals[name].observed] if signals is None else list(signals)
    labels = []
    for fault, twin in zip(chosen, run._twins([[fault] for fault in chosen], names), strict=True):
        last = min((each.shutdown.time for each in (run, twin) if each.shutdown), default=math.inf)
        kept = slice(int(np.searchsorted(run.seconds, last, side="right")))
        for name in names:
            period = max(plant.every, plant.instruments[name].period if name in plant.instruments else 0)
            rows = math.ceil(max(WINDOW, _FEWEST_SAMPLES * period) / plant.every - 1e-9)
            at = _first_visible(
                run[name][kept], twin[name][kept], run.seconds[kept], rows, rows * plant.every / 2, period / plant.every
            )
            labels.append(Visibility(fault, name, at))
    return labels


def _first_visible(x: Floats, twin: Floats, seconds: Floats, window: int, lasting: float, hold: float) -> float | None:
    """Works through the rows in blocks from the first difference on, since most faults show early."""
    differs = np.flatnonzero((x != twin) & ~(np.isnan(x) & np.isnan(twin)))
    if not len(differs):
        return None
    start, last = int(differs[0]), min(int(differs[-1]) + window, len(x))
    size = 2 * window
    while start < last:
        lead, stop = min(start, window), start + size + window
        shows = _shows(x[start - lead : stop], twin[start - lead : stop], window, hold)[lead:]
        if (at := first_lasting(shows, seconds[start:stop], lasting)) is not None:
            return at
        start, size = start + size, max(min(2 * size, _BLOCK), 4 * window)
    return None


def _shows(x: Floats, twin: Floats, window: int, hold: float) -> NDArray[np.bool_]:
    """For each row, whether the window that ends there tells the two apart. `hold` rows share one sample."""
    gaps = _trailing_sum(np.isnan(x) != np.isnan(twin), window) > 0
    both = ~(np.isnan(x) | np.isnan(twin))
    if not both.any():
        return gaps
    centre = twin[both].mean()
    # Differences at the level of rounding error are none.
    floor = (1e-9 * abs(centre)) ** 2 + 1e-12 * max(x[both].var(), twin[both].var()) + 1e-300
    x, twin = np.where(both, x - centre, np.nan), np.where(both, twin - centre, np.nan)
    with np.errstate(all="ignore"):
        faulty, sound = _Moments(x, window, floor), _Moments(twin, window, floor)
        independent = np.clip(sound.n * (1 - sound.rho) / (1 + sound.rho), 1, np.maximum(sound.n / hold, 1))
        shifted = np.abs(faulty.mean - sound.mean) > _STANDARD_ERRORS * np.sqrt(sound.variance / independent)
        jumps = [_Moments(np.diff(values, prepend=np.nan), window, floor) for values in (x, twin)]
        spread = _variance_differs(faulty, sound, hold) | _variance_differs(jumps[0], jumps[1], hold)
    return gaps | ((shifted | spread) & (sound.n >= min(_FEWEST_SAMPLES, window)))  # type: ignore[no-any-return]


class _Moments:
    """Count, mean, variance and lag-one autocorrelation over a trailing window, skipping NaN."""

    def __init__(self, values: Floats, window: int, floor: float) -> None:
        present = np.nan_to_num(values)
        self.n = _trailing_sum(~np.isnan(values), window)
        self.mean = _trailing_sum(present, window) / self.n
        self.variance = np.maximum(_trailing_sum(present**2, window) / self.n - self.mean**2, floor)
        jumps = np.diff(values, prepend=np.nan) ** 2
        mean_jump = _trailing_sum(np.nan_to_num(jumps), window) / np.maximum(_trailing_sum(~np.isnan(jumps), window), 1)
        self.rho = np.clip(1 - mean_jump / (2 * self.variance), -0.999, 0.999)
        self.rho[self.variance <= floor] = 0


def _variance_differs(faulty: _Moments, sound: _Moments, hold: float) -> NDArray[np.bool_]:
    """A two-sided F test, on the degrees of freedom that the twin's autocorrelation leaves."""
    freedom = np.clip(np.minimum(sound.n * (1 - sound.rho**2) / (1 + sound.rho**2), sound.n / hold) - 1, 1, 1e7)
    return np.abs(np.log(faulty.variance / sound.variance)) > np.exp(np.interp(np.log(freedom), *_critical_ratios()))  # type: ignore[no-any-return]


@lru_cache(maxsize=1)
def _critical_ratios() -> tuple[Floats, Floats]:
    """log(log F) against log degrees of freedom, which is nearly a straight line."""
    from scipy.special import fdtri

    freedom = np.geomspace(1, 1e7, 200)
    return np.log(freedom), np.log(np.log(fdtri(freedom, freedom, 1 - _P / 2)))


def _trailing_sum(values: "Floats | NDArray[np.bool_]", window: int) -> Floats:
    sums = np.cumsum(values, dtype=float)
    sums[window:] -= sums[:-window].copy()
    return sums
