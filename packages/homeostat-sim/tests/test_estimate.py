"""The Kalman filter against the textbook's, and fits by its likelihood."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, stats

from homeostat_sim import RunError, ScenarioError, estimate, fit, load, simulate

NOISE = 0.2


def lags(duration=120, k=0.05, std=1.5, delay=0):
    """Two lags in series, pushed by a wander and a step. An instrument reads the second, perhaps late."""
    model = {"parameters": {"k": k}, "ports": {"u": 0, "d": 0}, "states": {"a": 1, "b": 0}}
    model["rates"] = {"a": "k * (u + d - a)", "b": "0.03 * (a - b)"}
    return {
        "duration": duration,
        "init": "none",
        "models": {"m": model},
        "units": [{"id": "U", "template": "m"}],
        "exogenous": [{"target": "U.d", "source": {"kind": "ou", "std": std, "tau": 20}}],
        "instruments": [
            {"tag": "Y", "measures": "U.b", "sensor": "ideal", "span": [-99, 99], "noise": NOISE, "delay": delay}
        ],
        "interventions": [{"at": 30, "target": "U.u", "value": 4}],
    }


def textbook(readings, k=0.05, std=1.5, first=(0, 0), delay=0):
    """For each step, the filtered mean and deviation of (a, b, d), and in all the log-likelihood.

    Past values of b are further states. A late reading is missing at first, so they need no first values.
    """
    keep, size = np.exp(-1 / 20), 3 + delay
    held = linalg.expm(np.array([[-k, 0, k], [0.03, -0.03, 0], [0, 0, 0]]))
    motion, reads = np.eye(size, k=-1), np.eye(size)[size - 1 if delay else 1]
    motion[:2, :3], motion[2] = held[:2], keep * np.eye(size)[2]
    motion[3:4] = np.eye(size)[1]
    mean, covariance = np.eye(size)[0], np.diag(np.square([*first, std, *[0] * delay]))
    means, deviations, likelihood = [], [], 0.0
    for step, reading in enumerate(readings):
        if np.isfinite(reading):
            variance, error = reads @ covariance @ reads + NOISE**2, reading - reads @ mean
            gain = covariance @ reads / variance
            mean, covariance = mean + gain * error, covariance - variance * np.outer(gain, gain)
            likelihood -= (error**2 / variance + np.log(2 * np.pi * variance)) / 2
        means.append(mean[:3])
        deviations.append(np.sqrt(np.diag(covariance))[:3])
        mean, covariance = motion @ mean, motion @ covariance @ motion.T
        mean[:2] += held[:2, 2] * 4 * (step >= 30)
        covariance[2, 2] += std**2 * (1 - keep**2)
    return np.array(means), np.array(deviations), likelihood


def record(readings):
    return pd.DataFrame({"time_s": np.arange(len(readings)), "Y": readings})


@pytest.mark.parametrize(("share", "delay"), [(1, 0), (0.6, 0), (1, 5)])
def test_on_a_linear_plant_it_is_the_kalman_filter(share, delay):
    scenario = lags(delay=delay)
    readings = np.where(np.random.default_rng(0).random(120) < share, simulate(scenario)["Y"], np.nan)
    readings[:delay] = np.nan
    found = estimate(scenario, record(readings), match={"Y": "Y"}, initial={"U.a": 0.5, "U.b": 2})
    means, deviations, likelihood = textbook(readings, first=(0.5, 2), delay=delay)
    rows = np.isfinite(readings)
    for column, name in enumerate(["U.a", "U.b", "U.d"]):
        assert found.values[name] == pytest.approx(means[rows, column], abs=1e-8)
        assert found.standard_errors[name] == pytest.approx(deviations[rows, column], abs=1e-8)
    assert found.log_likelihood == pytest.approx(likelihood, 1e-8)
    assert found.innovations["Y"].rms == pytest.approx(1, 0.2)


def test_rows_that_are_many_steps_apart_are_nearly_exact():
    readings = np.where(np.arange(1200) % 60 == 0, simulate(lags(1200))["Y"], np.nan)
    found, (means, deviations, _) = estimate(lags(1200), record(readings), match={"Y": "Y"}), textbook(readings)
    assert found.standard_errors["U.a"] == pytest.approx(deviations[::60, 0], rel=0.03, abs=1e-9)
    assert (np.abs(found.values["U.a"] - means[::60, 0]) <= 0.15 * deviations[::60, 0] + 1e-9).all()


@pytest.mark.slow
def test_the_errors_of_a_closed_loop_with_dead_time_are_the_true_ones():
    scenario = {
        "duration": "8h",
        "dt": 10,
        "units": [{"id": "TIC-1", "template": "heat_exchanger", "tuning": "simc"}],
        "exogenous": [{"target": "TIC-1.inlet_temp", "source": {"kind": "ou", "mean": 25, "std": 2, "tau": "10min"}}],
    }
    run = simulate(scenario)
    found = estimate(scenario, run.observed.reset_index(), match={"TT-1": "TT-1"})
    for name in ("TIC-1.inlet_temp", "TIC-1.cv"):
        assert np.std((found.values[name] - run[name]) / found.standard_errors[name]) == pytest.approx(1, 0.2)
    assert found.standard_errors["TIC-1.inlet_temp"][-1] < 1.5
    assert found.warnings == ()


def test_an_analyser_that_repeats_its_result_counts_once():
    scenario = lags(600)
    scenario["instruments"][0]["period"] = 20
    readings = simulate(scenario)["Y"]
    found = estimate(scenario, record(readings), match={"Y": "Y"})
    assert found.log_likelihood == pytest.approx(textbook(np.where(np.arange(600) % 20, np.nan, readings))[2], 1e-6)


def test_a_parameter_in_doubt_is_learnt_and_noise_is_judged_from_the_record():
    readings = simulate(lags(300, std=0))["Y"]
    found = estimate(lags(300, k=0.07, std=0), record(readings), match={"U.b": "Y"}, initial={"U.k": 0.02})
    assert abs(found.values["U.k"][-1] - 0.05) < 3 * found.standard_errors["U.k"][-1] < 0.01
    assert found.noise["U.b"] == pytest.approx(NOISE, 0.2)


def test_a_record_that_wanders_more_than_the_scenario_is_warned_of():
    readings = simulate(lags(600, std=3))["Y"]
    (warning,) = estimate(lags(600, std=0.01), record(readings), match={"Y": "Y"}).warnings
    assert warning.code == "misfit"
    assert not estimate(lags(600, std=0.01), record(readings), match={"Y": "Y"}, drift={"U.a": 15}).warnings


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"initial": {"U.c": 1}}, ScenarioError, "U.c"),
        ({"drift": {"U.a": -1}}, ScenarioError, "is negative"),
        ({"noise": {"U.a": 1}}, ScenarioError, "cannot be given `noise`"),
        ({"signals": ["U.aa"]}, ScenarioError, "Did you mean `U.a`"),
        ({"scenario": lags(delay=2000)}, RunError, "Use a longer `dt`"),
    ],
)
def test_what_cannot_be_estimated_is_refused(arguments, error, words):
    with pytest.raises(error, match=words):
        estimate(**{"scenario": lags(), "record": record(np.zeros(120)), "match": {"Y": "Y"}, **arguments})


@pytest.mark.slow
def test_a_fit_by_the_filter_finds_the_textbook_likelihoods_maximum():
    readings = simulate(lags(400))["Y"]
    ranges = {"U.k": (0.005, 0.5), "U.d.std": (0.1, 10)}
    found = fit(lags(400, k=0.1, std=0.5), record(readings), match={"Y": "Y"}, parameters=ranges, method="filter")
    best = optimize.minimize(lambda x: -textbook(readings, *np.exp(x))[2], np.log([0.05, 1.5]), tol=1e-4)
    assert list(found.values.values()) == pytest.approx(np.exp(best.x), 0.01)
    assert found.log_likelihood == pytest.approx(-best.fun, abs=0.01)
    assert list(found.standard_errors.values()) == pytest.approx(np.exp(best.x) * np.sqrt(np.diag(best.hess_inv)), 0.3)


@pytest.mark.slow
def test_a_fit_by_the_filter_finds_an_events_size_and_time_and_the_noise():
    scenario = lags(400, std=0.3)
    scenario["interventions"].append({"id": "leak", "at": 200, "target": "U.u", "value": 3})
    readings = simulate(load(scenario, overrides={"leak.at": 260, "leak.value": 0.5}))["Y"]
    ranges = {"leak.at": (50, 390), "leak.value": (-5, 5)}
    found = fit(scenario, record(readings), match={"U.b": "Y"}, parameters=ranges, method="filter")
    assert abs(found.values["leak.at"] - 260) < 3 * found.standard_errors["leak.at"] < 20
    assert abs(found.values["leak.value"] - 0.5) < 3 * found.standard_errors["leak.value"] < 1
    assert found.noise["U.b"] == pytest.approx(NOISE, 0.1)


@pytest.mark.slow
def test_the_noise_on_a_signal_that_a_wander_reaches_at_once_is_fitted():
    source = {"kind": "ou", "std": 1, "tau": 10}
    scenario = {"duration": 200, "exogenous": [{"target": "w", "source": source}]}
    seconds = np.arange(200.0)
    readings = simulate(scenario)["w"] + np.random.default_rng(1).normal(0, 0.5, 200)

    def unlikelihood(logs):
        std, tau, noise = np.exp(logs)
        covariance = linalg.toeplitz(std**2 * np.exp(-seconds / tau)) + noise**2 * np.eye(200)
        return -stats.multivariate_normal.logpdf(
            readings, cov=stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
        )

    best = np.exp(optimize.minimize(unlikelihood, np.log([1, 10, 0.5])).x)
    record, ranges = pd.DataFrame({"Time (s)": seconds, "w": readings}), {"w.std": (0.1, 10), "w.tau": (1, 100)}
    found = fit(scenario, record, match={"w": "w"}, parameters=ranges, method="filter")
    assert [*found.values.values(), found.noise["w"]] == pytest.approx(best, rel=0.01)


def test_a_doubt_about_nothing_is_reported_under_its_own_argument():
    with pytest.raises(ScenarioError, match="initial: there is no"):
        estimate(lags(), pd.DataFrame({"Time (s)": [0, 1], "Y": [0, 0]}), match={"Y": "Y"}, initial={"U.z": 1})


@pytest.mark.parametrize(("first", "doubt"), [(70, {}), (40, {"U.T": 30})])
def test_errors_stay_honest_from_a_rough_guess_at_a_rate_constant(first, doubt):
    model = {"time": "min", "parameters": {"k": 0.1, "air": 15}, "states": {"T": 70}, "rates": {"T": "k * (air - T)"}}
    scenario = lags(1800) | {"dt": 30, "models": {"m": model}, "exogenous": [], "instruments": [], "interventions": []}
    seconds, misses = 30.0 * np.arange(60), []
    for seed in range(8):
        readings = 20 + (first - 20) * np.exp(-0.2 * seconds / 60) + np.random.default_rng(seed).normal(0, NOISE, 60)
        record, initial = pd.DataFrame({"Time (s)": seconds, "T": readings}), {"U.k": 0.1, "U.air": 10} | doubt
        found = estimate(scenario, record, match={"U.T": "T"}, initial=initial, noise={"U.T": NOISE})
        misses.append((found.values["U.k"][-1] - 0.2) / found.standard_errors["U.k"][-1])
    assert 0.4 < np.sqrt(np.mean(np.square(misses))) < 2
