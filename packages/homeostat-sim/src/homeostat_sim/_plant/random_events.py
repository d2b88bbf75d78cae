"""Random plans, recurring maintenance and random faults, expanded into times."""

import math
from collections.abc import Iterator

import numpy as np

from homeostat_sim import _limits
from homeostat_sim._problems import Invalid
from homeostat_sim._scenario.draws import Distribution, pick
from homeostat_sim._scenario.scalars import parse_number, parse_signed_duration
from homeostat_sim._scenario.sections import CampaignsEntry, MaintenanceEntry, RandomFaultsEntry

_POSITIVE = (math.ulp(0), math.inf)


def sample(
    value: float | Distribution, rng: np.random.Generator, key: str, bounds: tuple[float, float] = (0, math.inf)
) -> float:
    """A number within `bounds`. A distribution is drawn again when it falls outside them."""
    parse = parse_number if key == "magnitude" else parse_signed_duration
    for _ in range(_limits.REDRAWS + 1):
        number = parse(value.draw(rng)) if isinstance(value, Distribution) else value
        if bounds[0] <= number <= bounds[1]:
            return number
    wanted = "above 0" if bounds == _POSITIVE else f"between {bounds[0]:g} and {bounds[1]:g}"
    raise Invalid("out_of_range", f"`{key}` comes out as {number:g}", f"Keep it {wanted}.", key)


def _bounded() -> Iterator[int]:
    yield from range(_limits.EVENTS)
    reason = f"this makes more than the limit of {_limits.EVENTS:,} events"
    raise Invalid("limit", reason, "Space them further apart, or shorten the run.")


def campaigns(
    plan: CampaignsEntry, start: str, end: float, rng: np.random.Generator
) -> Iterator[tuple[float, str, float]]:
    """(at, to, over) for each transition."""
    now, regime = 0.0, start
    position = plan.cycle.index(start) if plan.cycle and start in plan.cycle else -1
    for _ in _bounded():
        length = plan.campaign[regime] if isinstance(plan.campaign, dict) else plan.campaign
        now += sample(length, rng, "campaign", _POSITIVE)
        if plan.cycle:
            position = (position + 1) % len(plan.cycle)
            following = plan.cycle[position]
        else:
            weights = (plan.next or {}).get(regime) or {regime: 1.0}
            following = list(weights)[pick(rng, list(weights.values()))]
        if now >= end:
            return
        if following != regime:
            yield now, following, sample(plan.over, rng, "over")
        regime = following


def occurrences(entry: MaintenanceEntry, end: float, rng: np.random.Generator) -> Iterator[float]:
    """Jitter moves one occurrence, and does not build up."""
    if entry.every is None:
        yield entry.at or 0.0
        return
    due = sample(entry.every, rng, "every", _POSITIVE) if entry.first is None else entry.first
    for _ in _bounded():
        if due >= end:
            return
        at = max(due + sample(entry.jitter or 0.0, rng, "jitter", (-math.inf, math.inf)), 0)
        if at < end:
            yield at
        due += sample(entry.every, rng, "every", _POSITIVE)


def arrivals(entry: RandomFaultsEntry, end: float, rng: np.random.Generator) -> Iterator[tuple[float, str, str]]:
    """(at, target, kind) for each fault."""
    now = entry.after
    for _ in _bounded():
        now += entry.every * rng.standard_exponential()
        if now >= end:
            return
        target = entry.target[pick(rng, [1.0] * len(entry.target))]
        yield now, target, list(entry.kinds)[pick(rng, list(entry.kinds.values()))]
