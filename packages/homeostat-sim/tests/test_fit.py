"""Fits to records made from closed forms, and how often their intervals hold the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, signal

from homeostat_sim import Experiment, Options, RunError, ScenarioError, fit, simulate
from support.plants import driven, loop

TRUTH = {"y.K": 2.5, "y.tau": 80.0, "y.theta": 47.3}
RANGES = {"y.K": (0.1, 10), "y.tau": (1, "20min"), "y.theta": (0, 200)}
STEP_TEST = driven("fopdt", duration=601, step_at=60)
TIMES = np.arange(0, 601, 2.0)


def response(seconds, gain=2.5, tau=80.0, theta=47.3):
    return gain * -np.expm1(-np.maximum(seconds - 60 - theta, 0) / tau)


def noise(rng, count, keep):
    """Of unit variance, with this correlation between neighbours."""
    return signal.lfilter([(1 - keep**2) ** 0.5], [1, -keep], rng.normal(size=count + 500))[500:]


def record(values, seconds=TIMES):
    return pd.DataFrame({"time_s": seconds, "TT": values})


@pytest.mark.slow
def test_a_clean_record_with_gaps_and_uneven_times_gives_the_truth(tmp_path):
    seconds = np.sort(np.random.default_rng(0).choice(np.arange(20, 600), 150, replace=False))
    values = np.where((seconds > 200) & (seconds < 260), np.nan, response(seconds))
    record(values, seconds).to_csv(tmp_path / "export.csv", index=False)
    found = fit(STEP_TEST, tmp_path / "export.csv", parameters=RANGES, match={"y": "TT"})
    assert found.values == pytest.approx(TRUTH, 1e-5)
    assert simulate(found.scenario)["y"] == pytest.approx(response(np.arange(601)), abs=1e-5)
    assert len(found.comparisons["y"].seconds) == np.isfinite(values).sum()


def test_with_white_noise_values_and_errors_are_those_of_scipy():
    values = response(TIMES) + 0.05 * noise(np.random.default_rng(1), len(TIMES), 0)
    found = fit(STEP_TEST, record(values), parameters=RANGES, match={"y": "TT"})
    expected, covariance = optimize.curve_fit(response, TIMES, values, list(TRUTH.values()))
    assert list(found.values.values()) == pytest.approx(expected, 1e-3)
    assert list(found.standard_errors.values()) == pytest.approx(np.sqrt(np.diag(covariance)), 0.25)
    assert found.warnings == ()


@pytest.mark.slow
def test_the_same_column_twice_is_no_more_evidence():
    values = response(TIMES) + 0.05 * noise(np.random.default_rng(3), len(TIMES), 0.8)
    scenario = STEP_TEST | {"exogenous": [{"target": "copy", "from": "y"}]}
    once, twice = (
        fit(scenario, record(values), parameters=RANGES, match=dict.fromkeys(s, "TT")) for s in (["y"], ["y", "copy"])
    )
    assert twice.standard_errors == pytest.approx(once.standard_errors, 0.02)


def test_parameters_that_cannot_be_told_apart_or_do_nothing_are_named():
    scenario = driven("fopdt", duration=601, step_at=60, tau=80, theta=47.3)
    scenario["interventions"][0]["id"] = "step"
    scenario["custom"].append({"id": "idle", "op": "constant"})
    ranges = {"y.K": (0.1, 10), "step.value": (0.1, 10), "idle": (0, 1), "y.tau": (10, 70)}
    found = fit(scenario, record(response(TIMES)), parameters=ranges, match={"y": "TT"})
    assert [warning.reason for warning in found.warnings if warning.code != "at_bound"] == [
        "idle has no effect on the matched signals",
        "the record cannot tell y.K and step.value apart",
    ]
    assert "y.tau is at the end of its range, 70" in str(found.warnings)
    assert [np.isinf(error) for error in found.standard_errors.values()] == [True, True, True, False]


def test_a_delay_of_whole_steps_is_found():
    scenario = driven("first_order", duration=601, step_at=60, K=2.5, tau=80)
    scenario["custom"].append({"id": "late", "op": "delay", "inputs": {"u": "y"}})
    found = fit(scenario, record(response(TIMES, theta=47)), parameters={"late.delay": (0, 200)}, match={"late": "TT"})
    assert 46 < found.values["late.delay"] <= 47


def test_a_closed_loop_is_fitted_without_the_scenarios_own_noise():
    step = [{"at": 100, "target": "TIC-1.sp", "value": 80}]
    scenario = loop("heat_exchanger", "TIC-1", unit={"sensor": "thermocouple"}, interventions=step)
    truth = {"TIC-1.K": 0.7, "TIC-1.tau": 250, "TIC-1.theta": 42}
    observed = simulate(scenario | {"units": [scenario["units"][0] | {"K": 0.7, "tau": 250, "theta": 42}]}).observed
    ranges = {"TIC-1.K": (0.55, 1), "TIC-1.tau": (200, 600), "TIC-1.theta": (5, 60)}
    found = fit(scenario, observed[::10].reset_index(), parameters=ranges, match={"TT-1": "TT-1"})
    assert all(
        abs(found.values[name] - value) < 3 * found.standard_errors[name] < value / 10 for name, value in truth.items()
    )
    assert found.comparisons["TT-1"].rmse == pytest.approx(0.1, 0.1)


def test_dates_are_placed_by_the_scenarios_start_and_without_parameters_it_compares():
    scenario = driven("fopdt", duration=601, step_at=60, K=2.5, tau=80, theta=47.3)
    dated = pd.DataFrame({"when": pd.Timestamp("2026-03-01 06:01:40") + pd.to_timedelta(TIMES[:250], "s")})
    dated["TT"] = response(TIMES[:250] + 100) + 0.5
    for found in (
        fit(scenario | {"output": {"start": "2026-03-01T06:00"}}, dated, match={"y": "TT"}),
        fit(scenario, dated, match={"y": {"column": "TT", "time": "when"}}, offset="100s"),
    ):
        assert (found.values, found.comparisons["y"].rmse) == ({}, pytest.approx(0.5))
    with pytest.raises(ScenarioError, match="does not overlap the run: TT runs from 1d1min40s"):
        fit(scenario | {"output": {"start": "2026-02-28T06:00"}}, dated, match={"y": "TT"})


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"record": record(TIMES, TIMES + 5000)}, ScenarioError, "does not overlap"),
        ({"record": "missing.csv"}, ScenarioError, "cannot be read"),
        ({"match": {"yy": "TT"}}, ScenarioError, "Did you mean `y`"),
        ({"match": {"y": "PT"}}, ScenarioError, "PT"),
        ({"parameters": {"y.gain": (0, 1)}}, ScenarioError, "no parameter `gain`"),
        ({"parameters": {"y.K": (2, 1)}}, ScenarioError, "lowest value first"),
        ({"parameters": {"y.K": 2}}, ScenarioError, "not a range"),
        ({"priors": {"y.K": (2, 0)}}, ScenarioError, r"priors\[y.K\]: .* has no width"),
        ({"loss": "huber"}, ScenarioError, "Use squares or soft_l1"),
        ({"record": []}, ScenarioError, "list of records is empty"),
        ({"options": Options(max_steps=5)}, RunError, "past the limit"),
    ],
)
def test_a_fit_that_cannot_be_right_is_refused(arguments, error, words):
    with pytest.raises(error, match=words):
        fit(STEP_TEST, **{"record": record(TIMES), "match": {"y": "TT"}, **arguments})


def fit_batch(**keys):
    """A -> B -> C, sampled at odd times."""
    seconds = np.array([0, 1.5, 3, 4.2, 7, 10, 14, 20, 30, 45])
    values = 0.3 / (0.07 - 0.3) * (np.exp(-0.3 * seconds) - np.exp(-0.07 * seconds))
    model = {"parameters": {"k": 0.1}, "states": {"A": 1, "B": 0}, "rates": {"A": "-k * A", "B": "k * A - 0.07 * B"}}
    scenario = {"duration": 50, "models": {"m": model}, "units": [{"id": "U", "template": "m"}], **keys}
    return fit(scenario, record(values, seconds), parameters={"U.k": (0.05, 2)}, match={"U.B": "TT"})


@pytest.mark.slow
def test_rows_between_long_steps_are_warned_of_and_the_advice_works():
    (warning,) = fit_batch(init="none", dt=5).warnings
    assert warning.code == "step_too_coarse"
    assert "dt: 0.05s" in warning.fix
    advised = fit_batch(init="none", dt=0.05)
    assert advised.values["U.k"] == pytest.approx(0.3, 1e-5)
    assert not advised.warnings


@pytest.mark.slow
def test_a_batch_that_ended_while_settling_is_told_how_to_start():
    with pytest.raises(RunError, match="`init: none`"):
        fit_batch()


def decay(k=0.02):
    model = {"parameters": {"k": k, "bias": 0, "slope": 0}, "ports": {"u": 0}, "states": {"x": 1}}
    model |= {"signals": {"y": "x + bias + slope * x * x"}, "rates": {"x": "k * (u - x)"}}
    return {"duration": 601, "init": "none", "models": {"m": model}, "units": [{"id": "M", "template": "m"}]}


def decayed(seed=1, first=1.0, keep=0.0):
    return first * np.exp(-0.012 * TIMES) + 0.005 * noise(np.random.default_rng(seed), len(TIMES), keep)


@pytest.mark.parametrize(("guess", "span"), [(0.02, (0, 1e6)), (0, (0, 1e6)), (0.02, (-1e9, 1e15)), (5e5, (0, 1e6))])
def test_a_loose_range_gives_what_a_tight_one_does(guess, span):
    tight, loose = (
        fit(decay(k), record(decayed()), parameters={"M.k": ends}, match={"M.y": "TT"})
        for k, ends in ((0.02, (0, 1)), (guess, span))
    )
    assert tight.values["M.k"] == pytest.approx(0.012, 0.01)
    assert loose.intervals["M.k"] == pytest.approx(tight.intervals["M.k"], 1e-3)
    assert loose.warnings == ()


@pytest.mark.slow
@pytest.mark.parametrize(("extra", "words"), [(0.3, "an offset of 0.3"), (TIMES / 2000, "a drift of 0.3")])
def test_what_the_model_lacks_is_named_and_no_interval_is_claimed(extra, words):
    values = response(TIMES) + extra + 0.01 * noise(np.random.default_rng(2), len(TIMES), 0)
    found = fit(STEP_TEST, record(values), parameters=RANGES, match={"y": "TT"})
    (warning,) = found.warnings
    assert warning.code == "misfit"
    assert words in warning.reason or words.replace("0.3", "0.29") in warning.reason
    assert np.isinf(list(found.standard_errors.values())).all()


def test_soft_l1_shrugs_off_outliers():
    values = decayed() + 3.0 * (np.arange(len(TIMES)) % 25 == 3)
    plain, robust = (
        fit(decay(), record(values), parameters={"M.k": (0, 1)}, match={"M.y": "TT"}, loss=loss)
        for loss in ("squares", "soft_l1")
    )
    assert abs(plain.values["M.k"] - 0.012) > 0.002
    assert abs(robust.values["M.k"] - 0.012) < 3 * robust.standard_errors["M.k"] < 1e-4


def test_several_records_each_drive_the_model_and_may_have_parameters_of_their_own(tmp_path):
    paths = [tmp_path / "short.csv", tmp_path / "long.csv"]
    for path, level, first, seconds in zip(paths, (2, -1), (1, 3), (TIMES, 2 * TIMES), strict=True):
        values = (
            level + (first - level) * np.exp(-0.012 * seconds) + 0.005 * noise(np.random.default_rng(first), 301, 0)
        )
        record(values, seconds).assign(OP=level).to_csv(path, index=False)
    scenario = decay() | {
        "exogenous": [{"target": "M.u", "source": {"kind": "file", "path": paths[0], "column": "OP"}}]
    }
    arguments = {"parameters": {"M.k": (0, 1)}, "match": {"M.y": "TT"}}
    both = fit(scenario, [paths[0], Experiment(paths[1], parameters={"M.x": (0, 10)})], **arguments)
    assert both.values == pytest.approx({"M.k": 0.012, "M.x@2": 3}, 2e-3)
    assert [len(both.comparisons[f"M.y@{number}"].seconds) for number in (1, 2)] == [301, 301]
    assert both.standard_errors["M.k"] < fit(scenario, paths[0], **arguments).standard_errors["M.k"]
    frames = [pd.read_csv(paths[1])] * 2
    known = fit(scenario, [paths[0], Experiment(frames[0], overrides={"M.x": 3})], **arguments)
    assert known.values["M.k"] == pytest.approx(0.012, 2e-3)
    with pytest.raises(ScenarioError, match="none of the records"):
        fit(scenario, frames, **arguments)


def test_a_prior_on_a_linear_parameter_gives_bayes_closed_form():
    values = decayed() + 0.001
    found = fit(decay(0.012), record(values), priors={"M.bias": (0, 3e-4)}, match={"M.y": "TT"})
    of_rows = len(TIMES) / found.comparisons["M.y"].rmse ** 2
    precision = of_rows + 1 / 3e-4**2
    mean = np.mean(values - np.exp(-0.012 * TIMES)) * of_rows / precision
    assert found.values["M.bias"] == pytest.approx(mean, 0.01)
    assert found.standard_errors["M.bias"] == pytest.approx(precision**-0.5, 0.3)


@pytest.mark.slow
@pytest.mark.parametrize("keep", [0, 0.8])
def test_the_criterion_prefers_the_true_structure_and_idle_parameters_are_listed(keep):
    values, both = decayed(keep=keep) + 0.02, {"M.bias": (0, 0.1), "M.slope": (0, 0.1)}
    none, right, rich = (
        fit(decay(), record(values), parameters={"M.k": (0, 1)}, priors=priors, match={"M.y": "TT"})
        for priors in ({}, {"M.bias": (0, 0.1)}, both)
    )
    assert right.bic < min(none.bic, rich.bic)
    assert rich.idle == ("M.slope",)
    if not keep:
        variance = right.comparisons["M.y"].rmse ** 2
        assert right.log_likelihood == pytest.approx(-len(TIMES) / 2 * (np.log(2 * np.pi * variance) + 1), abs=2)


def test_progress_is_reported_and_time_can_run_out():
    seen, arguments = [], {"parameters": {"M.k": (0, 1)}, "match": {"M.y": "TT"}}
    found = fit(decay(), record(decayed()), progress=seen.append, **arguments)
    assert seen[0].rmse["M.y"] > seen[-1].rmse["M.y"] == found.comparisons["M.y"].rmse
    late = fit(decay(), record(decayed()), max_time=0, **arguments)
    assert (late.values["M.k"], late.standard_errors["M.k"]) == (pytest.approx(0.02), np.inf)
    assert "`max_time` was up" in late.warnings[0].reason
