"""A plant's hidden states, from a record of it."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from homeostat_sim._engine.engine import Options, check_limits
from homeostat_sim._engine.stack import start_of
from homeostat_sim._estimation.followers import Forecasts
from homeostat_sim._estimation.kalman import Doubts, Filter, Update
from homeostat_sim._estimation.structure import find_structure, has_noise_of_its_own
from homeostat_sim._estimation.threads import one_thread
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.load import Scenario, reload
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Invalid, Problem, RunError, ScenarioError, quote, suggest, wrong_argument
from homeostat_sim._scenario.document import Document, Findings
from homeostat_sim._scenario.scalars import format_duration, parse_duration, parse_number, parse_signed_duration
from homeostat_sim._studies.record import Target, check_arguments, read_targets

if TYPE_CHECKING:
    import pandas as pd

Deviations = Mapping[str, float] | None
_USUAL_AHEAD = 30  # rows
_TOO_SURE = 1.5  # the RMS of the normalised innovations, above which errors are understated enough to matter


@dataclass(frozen=True, eq=False)
class Innovations:
    """One signal's readings against what the filter `predicted` just before, with the `deviations` that it expected.

    With a right model, the `normalised` differences are white noise of size 1, and `rms` is near 1. `rmse` is their
    size in the signal's unit. `rmse_ahead` is that of the `forecast`, which was made `Estimate.ahead` earlier with the
    recorded inputs. A wrong gain or delay can hide in the first, and shows in the second.
    """

    rms: float
    rmse: float
    rmse_ahead: float
    seconds: Floats = field(repr=False)
    measured: Floats = field(repr=False)
    predicted: Floats = field(repr=False)
    deviations: Floats = field(repr=False)
    forecast: Floats = field(repr=False)

    @property
    def normalised(self) -> Floats:
        return (self.measured - self.predicted) / self.deviations


@dataclass(frozen=True, eq=False)
class Estimate:
    """By signal, at each of the record's times: the best `values` given the rows so far, and their standard errors.

    `noise` is the standard deviation that was added to each matched signal. `ahead` is in seconds.
    """

    seconds: Floats = field(repr=False)
    values: Mapping[str, Floats] = field(repr=False)
    standard_errors: Mapping[str, Floats] = field(repr=False)
    innovations: Mapping[str, Innovations]
    log_likelihood: float
    noise: Mapping[str, float]
    warnings: tuple[Problem, ...]
    ahead: float


@one_thread()
def estimate(
    scenario: "Scenario | Plant",
    record: "str | os.PathLike[str] | pd.DataFrame",
    *,
    match: Mapping[str, str | Mapping[str, Any]],
    signals: Sequence[str] | None = None,
    noise: Deviations = None,
    initial: Deviations = None,
    drift: Deviations = None,
    offset: float | str | None = None,
    ahead: float | str | None = None,
    options: Options | None = None,
) -> Estimate:
    """A Kalman filter of a record, whose disturbances and noise are the scenario's own random sources.

    `match` and `offset` are as for `fit`. The rest are standard deviations: `noise` is added to a matched signal, and
    by default is judged from the record for one that has none of its own. `initial` is the doubt about a state or a
    parameter at the start, and `drift` how far one wanders in an hour. Forecasts look `ahead` by a time, which
    is by default 30 rows. Raises ScenarioError or RunError.
    """
    check_arguments(record, match)
    options, findings = options or Options(), Findings(Document.read({}))
    plant, doubts = load_for_filter(scenario, initial, drift, findings)
    machine, shift = machine_of(plant), None
    check_limits(machine, options, 1, 1, 0)
    with findings.at(("offset",)):
        shift = None if offset is None else parse_signed_duration(offset)
    with findings.at(("ahead",)):
        lead = None if ahead is None else parse_duration(ahead)
    added = read_deviations("noise", noise, findings, among=list(match))
    watched = watched_signals(plant, signals, findings)
    targets = read_targets(plant, record, match, shift, findings)
    findings.raise_errors()

    table = Readings.of(targets, plant.dt)
    for target in targets:
        if target.signal not in added:
            added[target.signal] = 0.0 if has_noise_of_its_own(machine, target.signal) else noise_in(target.values)
    structure = find_structure(
        machine, [*match, *(name for name in watched if name in plant.signals)], doubts_of(doubts)
    )
    variances = np.array([[added[name] ** 2 + rounding_variance(plant, name) for name in match]])
    kalman = Filter([machine], [start := start_of(machine)], structure, list(match), variances, doubts, watched)
    spacing = np.median(np.diff(table.steps)) if len(table.steps) > 1 else 1
    steps_ahead = max(round(_USUAL_AHEAD * spacing if lead is None else lead / plant.dt), 1)
    forecasts = Forecasts(kalman, start, kalman.wanted[: len(match)], steps_ahead)

    def tick() -> None:
        if options.progress:
            options.progress(max(kalman.step, 0), int(table.steps[-1]) + 1)

    found = table.filtered(kalman, tick, forecasts)
    if kalman.problems:
        raise RunError(kalman.problems[0])
    innovations = table.innovations(found, np.array(forecasts.rows))
    return Estimate(
        seconds=table.steps * plant.dt,
        values=dict(zip(watched, found.values[0].T, strict=True)),
        standard_errors=dict(zip(watched, found.errors[0].T, strict=True)),
        innovations=innovations,
        log_likelihood=found.log_likelihood(0),
        noise={name: added[name] for name in match},
        warnings=(*plant.warnings, *findings.warnings, *table.doubts(innovations)),
        ahead=steps_ahead * plant.dt,
    )


@dataclass(frozen=True)
class Readings:
    """A record on the grid of steps: `values` [row, signal] with NaN for a gap, and the `targets` that it holds."""

    steps: Any
    values: Floats
    targets: list[Target]
    dt: float

    @classmethod
    def of(cls, targets: Sequence[Target], dt: float) -> "Readings":
        """A row counts for the nearest step. Of several for one step, the nearest is kept."""
        kept = []
        for target in targets:
            steps = np.round(target.seconds / dt)
            order = np.lexsort([np.abs(target.seconds / dt - steps), steps])
            rows = order[np.unique(steps[order], return_index=True)[1]]
            kept.append(replace(target, seconds=target.seconds[rows], values=target.values[rows]))
        own = [np.round(target.seconds / dt).astype(np.int64) for target in kept]
        every = np.unique(np.concatenate(own))
        values = np.full((len(every), len(kept)), np.nan)
        for column, target in enumerate(kept):
            values[np.searchsorted(every, own[column]), column] = target.values
        return cls(every, values, kept, dt)

    def filtered(self, kalman: Filter, tick: Callable[[], None], forecasts: Forecasts | None = None) -> Update:
        """With arrays [plant, row, signal]."""
        updates = []
        for row, (step, readings) in enumerate(zip(self.steps.tolist(), self.values, strict=True)):
            if not row % 16:
                tick()
            updates.append(kalman.advance(step + 1, readings))
            if forecasts:
                forecasts.follow()
        return Update(*(np.stack([getattr(each, f.name) for each in updates], axis=1) for f in fields(Update)))

    def innovations(self, found: Update, forecasts: Floats | None = None) -> dict[str, Innovations]:
        """Of the first plant."""
        result = {}
        for column, target in enumerate(self.targets):
            used = found.used[0, :, column]
            predicted, deviations = found.predicted[0, used, column], found.deviations[0, used, column]
            measured = self.values[used, column]
            rms = _rms((measured - predicted) / deviations)
            seconds = target.seconds[used[np.isfinite(self.values[:, column])]]
            forecast = measured * np.nan if forecasts is None else forecasts[used, column]
            errors = _rms(measured - predicted), _rms((measured - forecast)[np.isfinite(forecast)])
            result[target.signal] = Innovations(rms, *errors, seconds, measured, predicted, deviations, forecast)
        return result

    def doubts(self, innovations: Mapping[str, Innovations]) -> Iterator[Problem]:
        for signal, each in innovations.items():
            place, rows = f"match[{signal}]", len(each.seconds)
            if not rows:
                reason = (
                    f"{signal} is left out: in the model it has no value, or follows exactly from the other signals"
                )
                yield Problem("no_effect", place, None, reason, "Give it `noise`, or do not match it.")
                continue
            if each.rms > max(_TOO_SURE, 1 + 3 / math.sqrt(rows)):
                reason = f"{signal} misses its record by {each.rms:.2g} times what its random sources allow for"
                fix = "The standard errors are too small. Add an `ou` source for what disturbs it, and fit its size."
                yield Problem("misfit", place, None, reason, fix)
            early = each.seconds - np.round(each.seconds / self.dt) * self.dt
            if rows > 1 and _rms(early * np.gradient(each.predicted, each.seconds) / each.deviations) > 0.25:
                reason = (
                    f"rows of {signal} count for the nearest step, and it moves too much in {format_duration(self.dt)}"
                )
                fix = "Use a shorter `dt`, or one that the record's times are multiples of."
                yield Problem("step_too_coarse", place, None, reason, fix)


def load_for_filter(
    scenario: "Scenario | Plant", initial: Deviations, drift: Deviations, findings: Findings, inputs: Sequence[str] = ()
) -> tuple[Plant, Doubts]:
    """With the doubts by their knobs' own addresses. Raises ScenarioError."""
    first, wander = read_deviations("initial", initial, findings), read_deviations("drift", drift, findings)
    findings.raise_errors()
    try:
        plant = reload(scenario, inputs=list(dict.fromkeys([*inputs, *first, *wander])), quiet="gaussian")
    except ScenarioError as error:
        # The doubts are loaded as inputs, which is not what the caller knows them as.
        keys = [key for key, names in (("inputs", inputs), ("initial", first), ("drift", wander)) if names]
        errors = [replace(p, location=" or ".join(keys)) if p.location == "inputs" else p for p in error.errors]
        raise ScenarioError(errors, error.warnings) from None
    machine = machine_of(plant)
    for name, address in machine.inputs.items():
        if address not in machine.layout.knobs:
            findings.error((name,), "no_effect", f"nothing in the plant uses {name}", "Leave it out.")
        elif machine.layout.knobs[address].ramps:
            findings.error((name,), "not_settable", f"an event of the scenario ramps {name}", "Remove that event.")
    findings.raise_errors()
    return plant, Doubts(*({machine.inputs[name]: size for name, size in each.items()} for each in (first, wander)))


def doubts_of(doubts: Doubts) -> list[str]:
    return list(dict.fromkeys([*doubts.initial, *doubts.drift]))


def read_deviations(
    key: str, given: Deviations, findings: Findings, among: Sequence[str] | None = None
) -> dict[str, float]:
    if not isinstance(given, Mapping | None):
        raise wrong_argument(key, "a mapping from name to number", given)
    found = {}
    for name, value in (given or {}).items():
        with findings.at((f"{key}[{name}]",)):
            if among is not None and name not in among:
                raise Invalid("unknown_signal", f"{quote(name)} cannot be given `{key}`", suggest(name, among))
            found[name] = parse_number(float(value) if isinstance(value, np.number) else value)
            if found[name] < 0:
                raise Invalid("out_of_range", f"{found[name]:g} is negative", "Give a size of 0 or more.")
    return found


def watched_signals(plant: Plant, signals: Sequence[str] | None, findings: Findings) -> list[str]:
    """By default the models' states, the recorded signals that are no readings, and the parameters in doubt."""
    machine = machine_of(plant)
    if signals is None:
        of_instruments = {*machine.readings, *(f"{tag}.installed" for tag in plant.instruments)}
        recorded = (name for name in plant.recorded if name not in of_instruments)
        return list(dict.fromkeys([*(state.signal for state in machine.trace.continuous), *recorded, *machine.inputs]))
    if isinstance(signals, str):
        raise wrong_argument("signals", "a list of signals", signals)
    for name in signals:
        if name not in plant.signals and name not in machine.inputs:
            findings.error(
                ("signals",), "unknown_signal", f"there is no signal {quote(name)}", suggest(name, plant.signals)
            )
    return list(signals)


def noise_in(values: Floats) -> float:
    """The size of the white noise on a smooth signal, from the median size of its second differences."""
    bends = np.abs(np.diff(values, 2)) if len(values) > 2 else np.zeros(1)
    size = (1.4826 * float(np.median(bends)) or _rms(bends)) / math.sqrt(6)
    return max(size, 1e-4 * float(np.std(values))) or 1e-4 * max(float(np.abs(values).max()), 1.0)


def rounding_variance(plant: Plant, signal: str) -> float:
    """The filter's instruments do not round, so a real one's rounding counts as noise."""
    return plant.instruments[signal].step ** 2 / 12 if signal in plant.instruments else 0.0


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values)))) if len(values) else math.nan
