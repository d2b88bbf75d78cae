"""Matches a scenario's parameters to a plant's records."""

import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.engine import Options
from homeostat_sim._engine.stack import Tick
from homeostat_sim._estimation.estimate import Deviations, noise_in, read_deviations
from homeostat_sim._estimation.structure import has_noise_of_its_own
from homeostat_sim._estimation.threads import one_thread
from homeostat_sim._fitting import doubts
from homeostat_sim._fitting.errors import errors_at
from homeostat_sim._fitting.experiments import Experiment, scenarios_for, with_guesses, with_overrides
from homeostat_sim._fitting.misfit import FilterMisfit, Misfit, RobustMisfit, SmoothedMisfit
from homeostat_sim._fitting.parameters import Box, Parameter, read_parameters
from homeostat_sim._fitting.search import Point, Search
from homeostat_sim._fitting.trials import FilterTrials, Trials
from homeostat_sim._fitting.uncertainty import Z_95, log_likelihood_of
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.load import Scenario, reload
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Problem, RunError, ScenarioError, quote, suggest
from homeostat_sim._program.trace import Quiet
from homeostat_sim._scenario.document import Document, Findings
from homeostat_sim._scenario.scalars import parse_duration, parse_signed_duration
from homeostat_sim._studies.points import Variant, Variants
from homeostat_sim._studies.record import check_arguments, read_targets

if TYPE_CHECKING:
    import pandas as pd

_FEW = 6  # parameters, up to which each can have a filter of its own


@dataclass(frozen=True, eq=False)
class Comparison:
    """One signal against its column, at the record's times. `r_squared` is the share of the variance explained.

    With the filter, `simulated` is what it predicted from the rows before.
    """

    column: str
    rmse: float
    r_squared: float
    seconds: Floats = field(repr=False)
    measured: Floats = field(repr=False)
    simulated: Floats = field(repr=False)


@dataclass(frozen=True)
class FitProgress:
    """The latest point of a search that has taken `seconds` and `runs`. `rmse` is by signal."""

    seconds: float
    runs: int
    rmse: Mapping[str, float]
    values: Mapping[str, float] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Fit:
    """By address, with times in seconds. `intervals` are for 95 %, and are 1.96 `standard_errors` to either side.

    With the filter, that is on a log scale for a range that spans decades. An error is infinite if the record says
    nothing of that parameter alone, or if the model is plainly wrong. `plant` is loaded with the `values`, for the
    first record. Of two models of one record, the lower `bic` or `aic` is better. `idle` are the parameters whose
    prior's mean is within their interval. `noise` is what the filter found, for each signal that has none of its own.
    """

    values: Mapping[str, float]
    standard_errors: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]
    comparisons: Mapping[str, Comparison]
    warnings: tuple[Problem, ...]
    plant: Plant
    log_likelihood: float
    aic: float
    bic: float
    idle: tuple[str, ...]
    noise: Mapping[str, float]

    @property
    def scenario(self) -> dict[str, Any]:
        """The fitted scenario, to edit or to save. Its paths are relative to `plant.document.folder`, as before."""
        return deepcopy(self.plant.document.data)


@one_thread()
def fit(
    scenario: "Scenario | Plant",
    record: "str | os.PathLike[str] | pd.DataFrame | Sequence[str | os.PathLike[str] | pd.DataFrame | Experiment]",
    *,
    match: Mapping[str, str | Mapping[str, Any]],
    parameters: Mapping[str, tuple[float | str, float | str]] | None = None,
    priors: Mapping[str, tuple[float | str, float | str]] | None = None,
    method: Literal["simulation", "filter"] = "simulation",
    loss: Literal["squares", "soft_l1"] = "squares",
    initial: Deviations = None,
    offset: float | str | None = None,
    max_time: float | str | None = None,
    progress: Callable[[FitProgress], None] | None = None,
    options: Options | None = None,
) -> Fit:
    """Matches signals to the columns of one record or a list, over `parameters` within their (low, high).

    `match` maps each signal to a column, or to the keys of a `file` source. `priors` are (mean, standard deviation),
    or such as (4, "x2") for a size that is known to a factor. A `simulation` runs the plant without random noise; the
    `filter` maximises the likelihood of `estimate`, with `initial` doubts about states. `offset` is the time in the run
    of a record's first row, where its own times do not say. Without parameters, it only compares.
    Raises ScenarioError, or RunError if no values can be simulated.
    """
    began, options, findings = time.monotonic(), options or Options(), Findings(Document.read({}))
    listed: list[Any] = list(record) if isinstance(record, list | tuple) else [record]
    if not listed:
        findings.error(("record",), "missing_key", "the list of records is empty", "Give at least one.")
        findings.raise_errors()
    experiments = [each if isinstance(each, Experiment) else Experiment(each) for each in listed]
    experiments = [replace(each, offset=offset) if each.offset is None else each for each in experiments]
    for each in experiments:
        check_arguments(each.record, match)
    _check_choices(method, loss, findings)
    deadline = math.inf
    with findings.at(("max_time",)):
        deadline = math.inf if max_time is None else began + parse_duration(max_time)

    def tick() -> None:
        search.check_time()
        if options.progress:  # how many runs are left is not known, so this is a guess
            options.progress(misfit.runs, misfit.runs + 20 * len(misfit.box.names) + 30)

    def report(point: Point) -> None:
        if progress:
            # The filter gives a row that it leaves out a deviation of exactly 1, whose log is 0.
            used = np.asarray(point.outputs[1:].all(axis=0))
            rmse = {name: each.rmse for name, each in _comparisons(misfit, point.outputs[0], used).items()}
            values = dict(zip(misfit.box.names, misfit.box.values(point.shares).tolist(), strict=True))
            progress(FitProgress(time.monotonic() - began, misfit.runs, rmse, values))

    shared = read_parameters(parameters, priors, findings)
    trials, varied = _prepare(scenario, experiments, match, shared, method == "filter", options, findings, tick)
    misfit = _misfit(trials, varied, method, loss, _read_initial(initial, trials[0].plant, method, findings))
    search = Search(misfit, deadline, report)
    with np.errstate(all="ignore"), one_thread(with_scipy=not misfit.has_exact_slopes):
        if misfit.box.names:
            point = search.best()
        else:
            point = Point(misfit.box.guess, misfit.run(misfit.box.guess[None])[0], 0.0, converged=True)
        if not np.isfinite(point.outputs).all():
            raise RunError(misfit.problem)
        return _result(search, point, len(varied), findings)


def _check_choices(method: str, loss: str, findings: Findings) -> None:
    for key, value, choices in (("method", method, ("simulation", "filter")), ("loss", loss, ("squares", "soft_l1"))):
        if value not in choices:
            findings.error((key,), "unknown_choice", f"{quote(value)} is not a {key}", f"Use {' or '.join(choices)}.")
    if method == "filter" and loss == "soft_l1":
        reason = "the filter's likelihood is that of normal noise, so it takes no other loss"
        findings.error(("loss",), "not_settable", reason, "Empty the cells of the outliers, or use a simulation.")


def _prepare(
    scenario: "Scenario | Plant",
    experiments: Sequence[Experiment],
    match: Mapping[str, Any],
    shared: list[Parameter],
    is_filtered: bool,
    options: Options,
    findings: Findings,
    tick: Tick,
) -> tuple[list[Trials], list[Parameter]]:
    """Each record's trials, and all the parameters with their guesses. Raises ScenarioError."""
    own = [read_parameters(each.parameters, None, findings, i) for i, each in enumerate(experiments)]
    for parameter in (each for some in own for each in some if each.address in {other.address for other in shared}):
        reason = f"{parameter.address} is fitted both for all records and for one"
        findings.error((f"parameters[{parameter.address}]",), "duplicate_key", reason, "Keep one.")
    shifts: list[float | None] = []
    for experiment in experiments:
        with findings.at(("offset",)):
            shifts.append(None if experiment.offset is None else parse_signed_duration(experiment.offset))
    findings.raise_errors()

    quiet: Quiet = "gaussian" if is_filtered else True
    base = scenario if isinstance(scenario, Plant | Document) else Document.read(scenario)
    trials, varied = list[Trials](), list[Parameter]()
    for experiment, source, added, shift in zip(
        experiments, scenarios_for(base, experiments), own, shifts, strict=True
    ):
        new = added if trials else [*shared, *added]
        middles = {each.address: each.starting_at(math.nan).guess for each in (*shared, *added)}
        plant = None
        with suppress(ScenarioError):  # the file may be valid only with the parameters
            plant = reload(source, quiet=quiet)
        varied += with_guesses(new, source, plant or reload(source, middles, quiet=quiet))
        columns = {each.address: i for i, each in enumerate(varied) if each.record in (None, len(trials))}
        guess = {address: varied[i].guess for address, i in columns.items()}
        variants = Variants(source, options, quiet)
        plant = first.plant if isinstance(first := variants.build(0, guess), Variant) else variants.load(guess)
        targets = read_targets(plant, experiment.record, match, shift, findings, whole=len(experiments) > 1)
        findings.raise_errors()
        # One `duration` cannot suit records of several lengths.
        if (
            steps := math.ceil(max(target.seconds[-1] for target in targets) / plant.dt - 1e-6) + 1
        ) * plant.dt > plant.duration * (1 + 1e-9):
            variants = Variants(with_overrides(source, {"duration": steps * plant.dt}), options, quiet)
            plant = variants.load(guess)
        # An address takes the short cut past loading once it has matched a load. This one load does that for all.
        variants.build(0, {address: varied[i].beside_guess for address, i in columns.items()})
        trials.append(Trials(variants, plant, columns, targets, tick))
    if (rows := sum(each.rows for each in trials)) <= (free := sum(not each.prior for each in varied)):
        reason = f"{rows} rows of the record are within the run, for {free} parameters"
        findings.error(("match",), "no_overlap", reason, "Use a longer record, or a longer `duration`.")
    findings.raise_errors()
    return trials, varied


def _read_initial(initial: Deviations, plant: Plant, method: str, findings: Findings) -> dict[str, float]:
    """Raises ScenarioError."""
    found, machine = read_deviations("initial", initial, findings), machine_of(plant)
    states = [state.signal for state in machine.trace.continuous]
    for name in (name for name in found if name not in states):
        findings.error((f"initial[{name}]",), "unknown_target", f"{quote(name)} is no state", suggest(name, states))
    if found and method != "filter":
        fix = 'Write method="filter", or fit the first values as parameters.'
        findings.error(("initial",), "not_settable", "a simulation has no doubt about its states", fix)
    findings.raise_errors()
    return found


def _misfit(
    trials: Sequence[Trials], varied: Sequence[Parameter], method: str, loss: str, initial: Mapping[str, float]
) -> Misfit:
    if method == "simulation":
        return (RobustMisfit if loss == "soft_l1" else Misfit)(trials, Box(varied))
    every, columns = list(varied), {}
    for target in trials[0].targets:
        if not has_noise_of_its_own(machine_of(trials[0].plant), target.signal):
            columns[target.signal], size = len(every), noise_in(target.values)
            highest = 10 * max(size, float(np.std(target.values)))
            every.append(Parameter(f"the noise of {target.signal}", target.signal, size / 1e3, highest, size))
    filters, plant = [FilterTrials(each, columns, initial) for each in trials], trials[0].plant
    if len(every) <= _FEW:
        return FilterMisfit(filters, Box(every))
    random = [block.id for block in (*plant.sources, *plant.operators) if block.kind in {"ou", "ar", "white_noise"}]
    sizes = {f"{block}.{key}" for block in random for key in ("std", "tau", "coef")}
    sizes |= {*columns, *(f"{tag}.noise" for tag in plant.instruments)}
    return SmoothedMisfit(filters, Box(every), [each.address in sizes for each in every])


def _result(search: Search, point: Point, count: int, findings: Findings) -> Fit:
    """The first `count` of the box's parameters are the user's."""
    misfit, is_late = search.misfit, search.is_out_of_time
    box, first = misfit.box, misfit.trials[0]
    values, is_filtered = box.values(point.shares), isinstance(misfit, FilterMisfit)
    problems = [each for each in doubts.at_bounds(misfit, point.shares) if "the noise of" not in each.location]
    if is_filtered:
        simulated, likelihood, used, found = _filtered(misfit, values)
        problems += found
    else:
        simulated, used = point.outputs[0], np.ones(len(misfit.measured), bool)
        pairs = zip(misfit.targets, misfit.parts, strict=True)
        likelihood = sum(log_likelihood_of(t.seconds, t.values - simulated[p], misfit.spreads[p][0]) for t, p in pairs)
        problems += [*doubts.never_moves(misfit, point), *doubts.between_steps(misfit, point)]
    if not point.converged:
        reason = "the search was still moving when " + ("`max_time` was up" if is_late else "it stopped")
        fix = "Start again from these values, with narrower ranges or more time."
        problems.append(Problem("not_converged", "parameters", None, reason, fix))
    errors, freedom = np.full(len(values), np.inf), float(len(values))
    if len(values) and (point.converged or not is_late):  # away from the optimum, no interval holds
        # Only central differences are exact enough to show that two parameters have one and the same effect.
        slopes = point.slopes
        if not is_late and box.with_prior.mean() <= 0.5:
            with search.while_there_is_time():
                slopes = misfit.slopes(point.shares, point.outputs, central=True)
        known = errors_at(search, replace(point, slopes=slopes), all(each.code == "at_bound" for each in problems))
        errors, freedom = known.of_shares * box.slopes(point.shares), known.freedom
        if isinstance(misfit, SmoothedMisfit):
            errors[misfit.has_rough_error] = np.inf
        if not is_filtered and not any(each.code == "misfit" for each in known.problems):
            problems += doubts.explains_nothing(misfit, point)
        if any(each.code == "misfit" for each in problems):
            errors[:] = np.inf
        problems += [each for each in known.problems if not each.reason.startswith("the noise of")]
    freedom += 0 if is_filtered else 3 * len(misfit.targets)  # the noise's two sizes and its correlation time
    plant = reload(first.variants.scenario, first.point(values))
    mine = list(zip(box.parameters[:count], values.tolist(), errors.tolist(), strict=False))
    return Fit(
        values={each.name: value for each, value, _ in mine},
        standard_errors={each.name: error for each, _, error in mine},
        intervals={each.name: _interval(x, error, is_filtered and each.spans_decades) for each, x, error in mine},
        comparisons=_comparisons(misfit, simulated, used),
        warnings=tuple(dict.fromkeys((*plant.warnings, *findings.warnings, *problems))),
        plant=plant,
        log_likelihood=likelihood,
        aic=2 * freedom - 2 * likelihood,
        bic=math.log(max(int(used.sum()), 1)) * freedom - 2 * likelihood,
        idle=tuple(p.name for p, value, error in mine if p.prior and abs(value - p.prior[0]) < Z_95 * error < math.inf),
        noise={each.address: float(size) for each, size in zip(box.parameters[count:], values[count:], strict=True)},
    )


def _interval(value: float, error: float, by_ratio: bool) -> tuple[float, float]:
    """The size and the time of a wander are known to within a factor rather than an amount."""
    if by_ratio and error < 100 * value:
        return value * math.exp(-Z_95 * error / value), value * math.exp(Z_95 * error / value)
    return value - Z_95 * error, value + Z_95 * error


def _filtered(misfit: Misfit, values: Floats) -> tuple[Floats, float, NDArray[np.bool_], list[Problem]]:
    """The filter's predictions of all rows, its log-likelihood, the rows that it used, and its warnings."""
    predicted, likelihood, used, problems = [], 0.0, [], list[Problem]()
    for trials in misfit.trials:
        assert isinstance(trials, FilterTrials)
        ((_, found, _),) = trials.filtered(values[None])
        present = np.isfinite(trials.readings.values).T
        predicted.append(found.predicted[0].T[present])
        used.append(found.used[0].T[present])
        likelihood += found.log_likelihood(0)
        problems += trials.readings.doubts(trials.readings.innovations(found))
    return np.concatenate(predicted), likelihood, np.concatenate(used), problems


def _comparisons(misfit: Misfit, simulated: Floats, used: NDArray[np.bool_]) -> dict[str, Comparison]:
    """With several records, the signals are named `signal@1` and so on.

    Only rows that were `used` count, unless none was. An analyser's repeats of its last result are no predictions.
    """
    found, parts = {}, iter(misfit.parts)
    for number, trials in enumerate(misfit.trials, 1):
        for target in trials.targets:
            own, counts = simulated[part := next(parts)], used[part] | ~used[part].any()
            mean_square = float(np.nanmean(np.square(own - target.values)[counts]))
            variance = float(np.var(target.values[counts]))
            explained = 1 - mean_square / variance if variance else math.nan
            name = f"{target.signal}@{number}" if len(misfit.trials) > 1 else target.signal
            found[name] = Comparison(target.column, mean_square**0.5, explained, target.seconds, target.values, own)
    return found
