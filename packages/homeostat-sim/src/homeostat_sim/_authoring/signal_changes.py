"""How the signals of two runs differ."""

from dataclasses import dataclass

from homeostat_sim._run.export import Summary
from homeostat_sim._run.statistics import Statistics


@dataclass(frozen=True)
class SignalChange:
    """A signal's statistics in each of two runs."""

    signal: str
    lane: int
    a: Statistics
    b: Statistics


def signal_changes(a: Summary, b: Summary) -> list[SignalChange]:
    """The signals that both runs record and whose statistics differ, the largest change first."""
    shared = [
        SignalChange(name, lane, first[name], second[name])
        for lane, (first, second) in enumerate(zip(a.statistics, b.statistics, strict=False))
        for name in first
        if name in second
    ]
    changed = [each for each in shared if _distance(each.a, each.b) > 0]
    return sorted(changed, key=lambda each: -_distance(each.a, each.b))


def _distance(a: Statistics, b: Statistics) -> float:
    """The largest change of a statistic, as a share of the range that the signal covers. Rounding counts as none."""
    if a.mean is None or b.mean is None:
        return float(a.count != b.count and not (a.count and b.count))
    pairs = [(x or 0, y or 0) for x, y in ((a.mean, b.mean), (a.std, b.std), (a.min, b.min), (a.max, b.max))]
    low, high = min(pairs[2]), max(pairs[3])
    change = max(abs(x - y) for x, y in pairs)
    return change / (high - low) if high > low and change > 1e-9 * max(abs(low), abs(high)) else 0.0
