"""Matches a scenario's parameters to a plant's record."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from homeostat_sim._engine.engine import Options
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.load import Scenario, reload
from homeostat_sim._plant.overrides import Overridden
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Invalid, Problem, RunError, quote, wrong_argument
from homeostat_sim._scenario.document import Document, Findings
from homeostat_sim._scenario.scalars import format_duration, parse_signed_duration
from homeostat_sim._studies.points import Variants

if TYPE_CHECKING:
    import pandas as pd

    from homeostat_sim._studies.least_squares import Misfit, Range

_INVISIBLE = 1e-4  # a mix of parameters with less of their own effects than this is lost in the slopes' error
_TANGLED = 0.02  # and with less than this, their errors are fifty times what each would have alone
_OF_MISFIT, _OF_SPREAD = 0.25, 1e-3  # the error of reading between steps matters once it is above both


@dataclass(frozen=True, eq=False)
class Comparison:
    """One signal against its column, at the record's times. `r_squared` is the share of the variance explained."""

    column: str
    rmse: float
    r_squared: float
    seconds: Floats = field(repr=False)
    measured: Floats = field(repr=False)
    simulated: Floats = field(repr=False)


@dataclass(frozen=True, eq=False)
class Fit:
    """By address, with times in seconds. `intervals` are for 95 %, and are 1.96 `standard_errors` to either side.

    An error is infinite if the record says nothing of that parameter alone. `plant` is loaded with the `values`.
    """

    values: Mapping[str, float]
    standard_errors: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]
    comparisons: Mapping[str, Comparison]
    warnings: tuple[Problem, ...]
    plant: Plant

    @property
    def scenario(self) -> dict[str, Any]:
        """The fitted scenario, to edit or to save. Its paths are relative to `plant.document.folder`, as before."""
        return deepcopy(self.plant.document.data)


def fit(
    scenario: "Scenario | Plant",
    record: "str | os.PathLike[str] | pd.DataFrame",
    *,
    match: Mapping[str, str | Mapping[str, Any]],
    parameters: Mapping[str, tuple[float | str, float | str]] | None = None,
    offset: float | str | None = None,
    options: Options | None = None,
) -> Fit:
    """Least squares of signals against a record's columns, over `parameters` within their (low, high).

    `match` maps each signal to a column, or to the keys of a `file` source. `offset` is the time in the run of the
    record's first row, where its own times do not say. Without parameters, it only compares. The plant runs without
    random noise. Raises ScenarioError, or RunError if no values can be simulated.
    """
    from homeostat_sim._studies.least_squares import Misfit, cannot_compare, search
    from homeostat_sim._studies.record import read_targets
    from homeostat_sim._studies.uncertainty import Z_95

    if not isinstance(match, Mapping) or not match:
        raise wrong_argument("match", "a mapping from at least one signal to its column", match)
    if not (isinstance(record, str | os.PathLike) or hasattr(record, "columns")):
        raise wrong_argument("the record", "a path or a DataFrame", record)
    options = options or Options()
    variants, findings = Variants(scenario, options, quiet=True), Findings(Document.read({}))
    ranges, shift = _ranges({} if parameters is None else parameters, findings), None
    with findings.at(("offset",)):
        shift = None if offset is None else parse_signed_duration(offset)
    findings.raise_errors()
    guess = _guess(variants, ranges)
    plant = variants.load(
        {address: span.value(share) for (address, span), share in zip(ranges.items(), guess, strict=True)}
    )
    targets = read_targets(plant, record, match, shift, findings)
    if not findings.errors and (rows := sum(len(target.values) for target in targets)) <= len(ranges):
        reason = f"{rows} rows of the record are within the run, for {len(ranges)} parameters"
        findings.error(("match",), "no_overlap", reason, "Use a longer record, or a longer `duration`.")
    findings.raise_errors()

    def tick() -> None:
        if options.progress:  # how many runs are left is not known, so this is a guess
            options.progress(misfit.runs, misfit.runs + 20 * len(ranges) + 30)

    misfit = Misfit(variants, ranges, targets, tick)
    shares, converged = search(misfit, guess) if ranges else (guess, True)
    simulated, values = misfit.at(shares), misfit.point(shares)
    if not np.isfinite(simulated).all():
        raise RunError(cannot_compare(misfit))
    errors, doubts = _errors(misfit, shares) if ranges else ({}, [])
    if not converged:
        fix = "Narrow the ranges, or start again from these values."
        doubts.append(Problem("not_converged", "parameters", None, "the search was still moving when it stopped", fix))
    plant = reload(variants.scenario, values)
    doubts += _between_steps(misfit, shares, plant)
    if machine_of(plant).init == "steady" and all(
        _is_flat(simulated[part], misfit.measured[part]) for part in misfit.parts
    ):
        reason = "the plant starts settled and the matched signals never move, but the record does"
        fix = "For a batch or a start-up, write `init: none`. Otherwise, drive the plant with the record's inputs."
        doubts.insert(0, Problem("not_identifiable", "match", None, reason, fix))
    return Fit(
        values=values,
        standard_errors=errors,
        intervals={a: (value - Z_95 * errors[a], value + Z_95 * errors[a]) for a, value in values.items()},
        comparisons={
            target.signal: _compare(target.column, target.seconds, target.values, simulated[part])
            for target, part in zip(targets, misfit.parts, strict=True)
        },
        warnings=(*plant.warnings, *findings.warnings, *_at_bounds(ranges, shares), *doubts),
        plant=plant,
    )


def _ranges(parameters: Any, findings: Findings) -> "dict[str, Range]":
    from homeostat_sim._studies.least_squares import Range

    if not isinstance(parameters, Mapping):
        raise wrong_argument("parameters", "a mapping from address to (low, high)", parameters)
    ranges = {}
    for address, ends in parameters.items():
        with findings.at((f"parameters[{address}]",)):
            if np.shape(ends) != (2,):
                raise Invalid("wrong_type", f"{quote(ends)} is not a range", "Give the lowest and the highest value.")
            ranges[str(address)] = span = Range(*map(parse_signed_duration, ends))
            if span.low >= span.high:
                raise Invalid(
                    "out_of_range", f"{span.low:g} is not below {span.high:g}", "Give the lowest value first."
                )
    return ranges


def _guess(variants: Variants, ranges: "Mapping[str, Range]") -> Floats:
    """The scenario's own values, where they are within their ranges."""
    shares = np.full(len(ranges), 0.5)
    middle = variants.load({address: span.value(0.5) for address, span in ranges.items()})  # checks the addresses
    own = variants.scenario if isinstance(variants.scenario, Document) else variants.scenario.document
    initial: Mapping[str, float] = middle.initial
    with suppress(ValueError):  # the file may be valid only with the parameters
        initial = variants.load({}).initial
    for i, (address, span) in enumerate(ranges.items()):
        with suppress(Invalid):
            value = parse_signed_duration(initial.get(address, Overridden(own, {}).written_value(address)))
            shares[i] = span.share(value) if span.low <= value <= span.high else 0.5
    return shares


def _errors(misfit: "Misfit", shares: Floats) -> tuple[dict[str, float], list[Problem]]:
    from homeostat_sim._studies.uncertainty import Residuals, standard_errors

    residuals, jacobian, names = (
        misfit.residuals(shares),
        misfit.jacobian(shares, central=True),
        np.array([*misfit.ranges]),
    )
    sizes = np.linalg.norm(jacobian, axis=0)
    acts = sizes > 1e-9 * np.linalg.norm(misfit.measured * misfit.weights)
    left, strengths, mixes = np.linalg.svd(jacobian[:, acts] / sizes[acts], full_matrices=False)
    seen = strengths > _INVISIBLE
    influence = left[:, seen] / strengths[seen] @ mixes[seen] / sizes[acts]
    errors = np.full(len(names), np.inf)
    if acts.any():
        parts = zip(misfit.targets, misfit.parts, strict=True)
        found = standard_errors(
            [Residuals(t.seconds, residuals[p], jacobian[p][:, acts], influence[p]) for t, p in parts]
        )
        errors[acts] = np.where(np.linalg.norm(mixes[~seen], axis=0) > 0.01, np.inf, found)
    reasons = [f"{name} has no effect on the matched signals" for name in names[~acts]]
    for mix in mixes[strengths < _TANGLED]:
        reasons.append(f"the record cannot tell {' and '.join(names[acts][np.abs(mix) > 0.1])} apart")
    fix = "Leave one out, match another signal, or use a record in which the plant moves more."
    doubts = [Problem("not_identifiable", "parameters", None, reason, fix) for reason in dict.fromkeys(reasons)]
    spans = zip(misfit.ranges.items(), shares, errors, strict=True)
    return {address: float(error * span.slope(share)) for (address, span), share, error in spans}, doubts


def _is_flat(simulated: Floats, measured: Floats) -> bool:
    return bool(np.ptp(simulated) < 1e-6 * np.ptp(measured))


def _between_steps(misfit: "Misfit", shares: Floats, plant: Plant) -> Iterator[Problem]:
    """A row between two steps is compared with a straight line, which is off by as much as the signal bends there."""
    from homeostat_sim._studies.least_squares import Misfit

    for target, part in zip(misfit.targets, misfit.parts, strict=True):
        steps = np.round(target.seconds / plant.dt, 6)
        if not (share := steps % 1).any():
            continue
        middle = np.maximum(np.minimum(np.round(steps), round(plant.duration / plant.dt) - 2), 1)
        around = [replace(target, seconds=(middle + side) * plant.dt) for side in (-1, 0, 1)]
        before, at, after = Misfit(misfit.variants, misfit.ranges, around, misfit.tick).at(shares).reshape(3, -1)
        error = _rms(np.nan_to_num(share * (1 - share) / 2 * (before - 2 * at + after)))
        negligible = _OF_SPREAD * np.std(target.values)
        if negligible and error > max(negligible, _OF_MISFIT * _rms(misfit.at(shares)[part] - target.values)):
            finer = plant.dt / 10 ** np.ceil(np.log10(2 * np.sqrt(error / negligible)))  # the error goes as dt squared
            reason = (
                f"{target.column} has rows between the steps of {format_duration(plant.dt)}, where {target.signal} is "
                f"known only to about {error:.2g}, so the result may be wrong"
            )
            fix = f"Use dt: {format_duration(finer)}, or a `dt` that the record's times are multiples of."
            yield Problem("step_too_coarse", f"match[{target.signal}]", None, reason, fix)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _at_bounds(ranges: "Mapping[str, Range]", shares: Floats) -> Iterator[Problem]:
    for (address, span), share in zip(ranges.items(), shares, strict=True):
        if min(share, 1 - share) < 1e-4:
            reason = (
                f"{address} is at the end of its range, {span.value(round(share)):g}, so the intervals may not hold"
            )
            yield Problem(
                "at_bound", f"parameters[{address}]", None, reason, "Widen the range, if values beyond it can be."
            )


def _compare(column: str, seconds: Floats, measured: Floats, simulated: Floats) -> Comparison:
    mean_square, variance = float(np.mean(np.square(simulated - measured))), float(np.var(measured))
    return Comparison(
        column, mean_square**0.5, 1 - mean_square / variance if variance else np.nan, seconds, measured, simulated
    )
