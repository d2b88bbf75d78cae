"""Fits of many parameters by the filter, and forecasts several rows ahead."""

import numpy as np
import pytest

import homeostat_sim as sim
from homeostat_sim._fitting import fit as fitting
from homeostat_sim._fitting import smoother

pytestmark = pytest.mark.slow

TANKS = {
    "time": "min",
    "parameters": {"k1": 0.5, "k2": 0.5, "a1": 3, "a2": 2},
    "ports": {"feed": 1, "d": 0},
    "states": {"upper": 4, "lower": 4},
    "rates": {"upper": "(feed + d - k1 * sqrt(upper)) / a1", "lower": "(k1 * sqrt(upper) - k2 * sqrt(lower)) / a2"},
}
ANALYSER = {"period": "4min", "delay": "2min"}
SCENARIO = {
    "duration": "4h",
    "dt": "1min",
    "init": "none",
    "models": {"m": TANKS},
    "units": [{"id": "U", "template": "m"}],
    "exogenous": [{"target": "U.d", "source": {"kind": "ou", "std": 0.05, "tau": "20min"}}],
    "instruments": [
        {"tag": tag, "measures": state, "sensor": "ideal", "span": [0, 20], "noise": 0.02, **keys}
        for tag, state, keys in (("LT-1", "U.upper", ANALYSER), ("LT-2", "U.lower", {}))
    ],
    "interventions": [{"at": f"{40 * i}min", "target": "U.feed", "value": 1 + 0.2 * (-1) ** i} for i in range(1, 6)],
}
PRIORS = {"U.k1": (0.52, "x2"), "U.k2": (0.5, "x2"), "U.a1": (2.4, "x2"), "U.a2": (2.5, "x2"), "U.d.mean": (0, 0.1)}
PRIORS |= {"U.d.std": (0.1, "x3"), "U.d.tau": ("40min", "x3"), "LT-2.noise": (0.04, "x3")}
MATCH = {"LT-1": "LT-1", "LT-2": "LT-2"}


@pytest.fixture(scope="module")
def record():
    return sim.simulate(SCENARIO).observed.reset_index()


def fitted(record, priors=PRIORS):
    start = sim.load(SCENARIO, overrides={name: prior[0] for name, prior in priors.items()})
    return sim.fit(start, record, match=MATCH, priors=priors, method="filter", initial={"U.upper": 0.3})


@pytest.mark.parametrize(("spacing", "memory"), [(1, 2e8), (3, 2e8), (1, 6e5)])
def test_the_smoothers_slopes_lead_to_the_fit_that_differences_find(record, monkeypatch, spacing, memory):
    monkeypatch.setattr(smoother, "_MOST_BYTES", memory)
    quick = fitted(record[::spacing])
    monkeypatch.setattr(fitting, "_FEW", 100)
    exact = fitted(record[::spacing])
    assert quick.log_likelihood != exact.log_likelihood
    for name, error in exact.standard_errors.items():
        assert quick.values[name] == pytest.approx(exact.values[name], abs=0.5 * error), name
        is_of_noise = name.endswith((".std", ".tau", ".noise"))
        assert quick.standard_errors[name] == (float("inf") if is_of_noise else pytest.approx(error, rel=0.35)), name


@pytest.mark.slow
def test_without_priors_the_errors_are_those_of_exact_slopes(record, monkeypatch):
    ranges = {"U.k1": (0.2, 1), "U.a1": (1, 6), "U.d.std": (0.01, 0.5), "U.d.tau": ("5min", "5h")}
    exact = sim.fit(SCENARIO, record, match=MATCH, parameters=ranges, method="filter")
    monkeypatch.setattr(fitting, "_FEW", 0)
    quick = sim.fit(exact.plant, record, match=MATCH, parameters=ranges, method="filter")
    assert dict(quick.standard_errors) == pytest.approx(dict(exact.standard_errors), rel=0.1)


def test_a_parameter_that_acts_in_whole_steps_is_still_found(record):
    found = fitted(record, PRIORS | {"LT-2.delay": ("2min", "1min")})
    assert found.values["LT-2.delay"] <= 60


def test_an_analysers_repeats_do_not_count_in_rmse(record):
    compared = sim.fit(SCENARIO, record, match=MATCH, method="filter").comparisons["LT-1"]
    found = sim.estimate(SCENARIO, record, match=MATCH)
    assert compared.rmse == pytest.approx(found.innovations["LT-1"].rmse)
    assert compared.rmse > 0.018
    assert not [name for name in found.values if "installed" in name]


def test_a_forecast_is_the_estimate_of_that_time_run_on():
    model = {"time": "min", "ports": {"u": 0}, "states": {"x": 0}, "rates": {"x": "(u - x) / 10"}}
    scenario = {"duration": "2h", "dt": "1min", "init": "none", "models": {"m": model}}
    scenario |= {
        "units": [{"id": "U", "template": "m"}],
        "interventions": [{"at": "50min", "target": "U.u", "value": 2}],
    }
    minutes = np.arange(120)
    record = sim.simulate(scenario).observed.reset_index().assign(y=np.sin(minutes / 7))
    found = sim.estimate(scenario, record, match={"U.x": "y"}, noise={"U.x": 0.1}, drift={"U.x": 1}, ahead="8min")
    driven = 2 * (1 - np.exp(-np.clip(minutes[8:] - 50, 0, 8) / 10))
    expected = found.values["U.x"][:-8] * np.exp(-0.8) + driven
    assert found.innovations["U.x"].forecast[8:] == pytest.approx(expected, abs=1e-5)


def test_a_guess_at_which_the_filter_fails_is_replaced_by_one_nearby(record):
    far = {"U.k1": (0.6, "x2"), "U.k2": (0.4, "x2"), "U.a1": (2, "x2"), "U.a2": (3, "x2")}
    assert fitted(record, PRIORS | far).values["U.a1"] == pytest.approx(3, rel=0.1)
