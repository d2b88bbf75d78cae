"""The plain reasons to doubt a fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from homeostat_sim._fitting.misfit import Misfit
from homeostat_sim._fitting.search import Point
from homeostat_sim._fitting.trials import Trials
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._problems import Problem
from homeostat_sim._scenario.scalars import format_duration

_OF_MISFIT, _OF_SPREAD = 0.25, 1e-3  # the error of reading between steps matters once it is above both


def at_bounds(misfit: Misfit, shares: Floats) -> Iterator[Problem]:
    for name, value, share in zip(misfit.box.names, misfit.box.values(shares), shares, strict=True):
        if share in (0, 1):
            reason = f"{name} is at the end of its range, {value:g}, so the intervals may not hold"
            fix = "Widen the range, if values beyond it can be."
            yield Problem("at_bound", f"parameters[{name}]", None, reason, fix)


def never_moves(misfit: Misfit, point: Point) -> Iterator[Problem]:
    is_flat = (np.ptp(point.outputs[0, part]) < 1e-6 * np.ptp(misfit.measured[part]) for part in misfit.parts)
    if misfit.trials[0].plant.init == "steady" and all(is_flat):
        reason = "the plant starts settled and the matched signals never move, but the record does"
        fix = "For a batch or a start-up, write `init: none`. Otherwise, drive the plant with the record's inputs."
        yield Problem("not_identifiable", "match", None, reason, fix)


def explains_nothing(misfit: Misfit, point: Point) -> Iterator[Problem]:
    pairs = zip(misfit.targets, misfit.parts, strict=True)
    if misfit.box.names and all(rms(point.outputs[0, p] - t.values) > 1.02 * np.std(t.values) > 0 for t, p in pairs):
        reason = "the best fit that was found is further from the record than the record's own mean is"
        fix = "Start the scenario's values nearer the answer, or correct the model's structure."
        yield Problem("misfit", "match", None, reason, fix)


def between_steps(misfit: Misfit, point: Point) -> Iterator[Problem]:
    """A row between two steps is compared with a straight line, which is off by as much as the signal bends there."""
    parts = iter(misfit.parts)
    for trials, target in ((each, target) for each in misfit.trials for target in each.targets):
        dt, part = trials.plant.dt, next(parts)
        steps = np.round(target.seconds / dt, 6)
        if not (share := steps % 1).any():
            continue
        middle = np.maximum(np.minimum(np.round(steps), round(trials.plant.duration / dt) - 2), 1)
        around = [replace(target, seconds=(middle + side) * dt) for side in (-1, 0, 1)]
        beside = Trials(trials.variants, trials.plant, trials.columns, around, trials.tick)
        before, at, after = beside.run(misfit.box.values(point.shares[None])).reshape(3, -1)
        error = rms(np.nan_to_num(share * (1 - share) / 2 * (before - 2 * at + after)))
        negligible = _OF_SPREAD * np.std(target.values)
        if negligible and error > max(negligible, _OF_MISFIT * rms(point.outputs[0, part] - target.values)):
            finer = dt / 10 ** np.ceil(np.log10(2 * np.sqrt(error / negligible)))  # the error goes as dt squared
            reason = (
                f"{target.column} has rows between the steps of {format_duration(dt)}, where {target.signal} is "
                f"known only to about {error:.2g}, so the result may be wrong"
            )
            fix = f"Use dt: {format_duration(finer)}, or a `dt` that the record's times are multiples of."
            yield Problem("step_too_coarse", f"match[{target.signal}]", None, reason, fix)


def rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
