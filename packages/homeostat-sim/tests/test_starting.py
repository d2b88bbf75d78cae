"""Where a run starts: steady states, totals, and what is said about them."""

import numpy as np
import pytest
from scipy.optimize import brentq

from homeostat_sim import RunError, simulate
from support.plants import loop


def plant(rates, states, **top):
    model = {"states": states, "rates": rates} | top.pop("model", {})
    return {"duration": 10, "init": "steady", "models": {"m": model}, "units": [{"id": "M", "template": "m"}], **top}


def start(scenario):
    run = simulate(scenario)
    return {name.removeprefix("M."): run[name][0] for name in run}


def codes(scenario):
    return [warning.code for warning in simulate(scenario).warnings]


@pytest.mark.parametrize("tau", [1e7, 1e10, 1e12])
@pytest.mark.parametrize("size", [1, 1e-12])
def test_a_slow_state_is_solved_for_however_slow_or_small(tau, size):
    found = start(plant({"x": f"({2 * size} - x) / {tau}"}, {"x": size}))
    assert found["x"] == pytest.approx(2 * size, rel=1e-8, abs=0)


def test_a_slow_operator_is_solved_for_too():
    custom = [{"id": "y", "op": "fopdt", "K": 3, "tau": 1e8, "theta": 50, "inputs": {"u": 2}}]
    assert start({"duration": 10, "custom": custom})["y"] == pytest.approx(6, rel=1e-6)


def test_a_slow_catalyst_under_control_with_dead_time_and_an_analyser():
    rates = {"y": "(activity * u - y) / 100", "activity": "(1 - activity - 0.02 * y * activity) / 1e7"}
    scenario = plant(rates, {"y": 0, "activity": 1}, model={"ports": {"u": 0}})
    analyser = {"sensor": "ideal", "sensor_period": 60, "sensor_delay": 30}
    scenario["units"] += [{"id": "QIC-1", "template": "controller", "measures": "M.y", "sp": 40, "Kc": 0.3, "Ti": 100}]
    scenario["units"][1] |= analyser
    scenario["custom"] = [{"id": "late", "op": "delay", "delay": 20, "inputs": {"u": "QV-1"}}]
    scenario["exogenous"] = [{"target": "M.u", "from": "late"}]
    for init in ("steady", "nearest"):
        run = simulate(scenario | {"init": init, "duration": 300})
        assert run["M.activity"] == pytest.approx(1 / 1.8, rel=1e-7)
        assert run["QV-1"] == pytest.approx(72, rel=1e-7)


def test_what_is_conserved_stays_so():
    rates = {"a": "(b - 3 * a * a) / 1e8", "b": "(3 * a * a - b) / 1e8"}
    found = start(plant(rates, {"a": 4, "b": 0}))
    assert (found["a"], found["b"]) == pytest.approx((1, 3), rel=1e-6)


@pytest.mark.parametrize(("first", "rest"), [(0.999, 0), (1.001, 3), (9, 3)])
def test_a_slow_plant_with_two_steady_states_takes_the_one_that_it_is_heading_for(first, rest):
    assert start(plant({"x": "x * (x - 1) * (3 - x) / 1e10"}, {"x": first}))["x"] == pytest.approx(rest, abs=1e-7)


def test_a_slow_state_may_come_to_rest_at_its_limit():
    states = {"x": {"initial": 1, "max": 1.5}, "y": 0}
    found = start(plant({"x": "(2 - x) / 1e9", "y": "(x - y) / 1e9"}, states))
    assert (found["x"], found["y"]) == pytest.approx((1.5, 1.5))


@pytest.mark.slow
def test_a_slow_chain_of_200_states():
    rates = {"x[1]": "(5 - x[1]) / 1e7", "x[i in 2..200]": "(x[i-1] - x[i]) * (1e3 if i == 50 else 1e-6)"}
    assert start(plant(rates, {"x[1..200]": 4}))["x[200]"] == pytest.approx(5, rel=1e-7)


def test_totals_keep_their_given_values_and_so_does_what_is_pinned():
    rates = {"x": "pinned - x", "error": "abs(2 - x)", "clock": "1", "pinned": "-pinned"}
    found = start(plant(rates, {"x": 0, "error": 0, "clock": 7, "pinned": {"initial": 2, "start": "given"}}))
    assert found == pytest.approx({"x": 2, "error": 0, "clock": 7, "pinned": 2})


def test_an_integrator_in_a_loop_still_settles():
    custom = [
        {"id": "e", "op": "formula", "formula": "3 - y", "inputs": {"y": "y"}},
        {"id": "y", "op": "integrator", "k": 0.1, "inputs": {"u": "e"}},
        {"id": "sum", "op": "integrator", "initial": 5, "inputs": {"u": "y"}},
    ]
    run = simulate({"duration": 3, "custom": custom})
    assert run["sum"] == pytest.approx([5, 8, 11])


def reactor(temperature, **top):
    rates = {"Ca": "1 - Ca - k*Ca", "T": "350 - T + 5e4/239*k*Ca + 5e4/23900*(300 - T)"}
    model = {"time": "min", "signals": {"k": "7.2e10*exp(-8750/T)"}}
    return plant(rates, {"Ca": 0.5, "T": temperature}, model=model, **top)


@pytest.mark.parametrize("dt", [1, 600])
def test_nearest_takes_an_unstable_steady_state(dt):
    def heat(T):
        k = 7.2e10 * np.exp(-8750 / T)
        return 350 - T + 5e4 / 239 * k / (1 + k) + 5e4 / 23900 * (300 - T)

    scenario = reactor(349, init="nearest", dt=dt, duration=dt)
    assert start(scenario)["T"] == pytest.approx(brentq(heat, 345, 355), abs=1e-7)
    assert codes(scenario) == []


def test_a_start_far_from_the_given_states_is_warned_of_unless_they_are_guesses():
    assert codes(plant({"x": "10 - x"}, {"x": 1})) == ["start_moved"]
    assert codes(plant({"x": "10 - x"}, {"x": {"initial": 1, "start": "steady"}})) == []
    assert codes(plant({"x": "10 - x"}, {"x": 9})) == codes(plant({"x": "353 - x"}, {"x": 350})) == []
    assert codes(plant({"x": "10 - x"}, {"x": 0})) == codes(plant({"x": "353 - x"}, {"x": 293})) == ["start_moved"]


def test_an_unstable_loop_is_refused_with_advice_that_works():
    scenario = loop("temperature_loop", "TIC-1", 60, {"Kc": 30, "sp": 70})
    with pytest.raises(RunError, match=r"(?s)Slow TIC-1 down.*`init: nearest`"):
        simulate(scenario)
    assert simulate(scenario | {"init": "nearest"})["TIC-1.cv"] == pytest.approx(70)


@pytest.mark.slow
def test_a_state_that_runs_away_is_refused_with_advice_that_works(monkeypatch):
    monkeypatch.setattr("homeostat_sim._engine.quiet_run._PATIENCE", 3e8)
    with pytest.raises(RunError, match=r"M\.x, or keep it at its first value with `start: given`"):
        simulate(plant({"x": "1 + 1 / (1 + x * x)"}, {"x": 1}))
    assert start(plant({"x": "1 + 1 / (1 + x * x)"}, {"x": {"initial": 1, "start": "given"}}))["x"] == 1


@pytest.mark.parametrize(
    ("num", "den"), [([2, 0], [5, 1, 0]), ([2, 0, 0], [5, 1, 0, 0]), ([2, -2], [5, -4, -1]), ([2, 0, 2], [5, 1, 5, 1])]
)
def test_a_common_factor_of_a_transfer_function_cancels(num, den):
    custom = [{"id": "y", "op": "transfer_function", "num": num, "den": den, "inputs": {"u": 1}}]
    assert simulate({"duration": 100, "custom": custom})["y"] == pytest.approx(2)
    cold = simulate({"duration": 100, "custom": custom, "init": "none"})
    assert cold["y"] == pytest.approx(2 - 2 * np.exp(-cold.seconds / 5))


@pytest.mark.parametrize(
    ("c", "T", "nearest"), [(0.5, 340, 350.0055), (0.5, 345, 350.0055), (0.8, 330, 324.4754), (0.25, 360, 369.7049)]
)
def test_the_nearest_of_three_steady_states_is_found_from_a_rough_guess(c, T, nearest):
    rates = {"c": "1 - c - r", "T": "350 - T + 209.205 * r + 2.09205 * (300 - T)"}
    model = {"time": "min", "signals": {"r": "7.2e10 * exp(-8750 / T) * c"}}
    assert simulate(plant(rates, {"c": c, "T": T}, model=model, init="nearest"))["M.T"][0] == pytest.approx(nearest)


@pytest.mark.parametrize(("rate", "first"), [("(2 - x) / 100", 1), ("-x / 1e7", 1), ("1 - x", 0), ("x - x * x", 1e-3)])
def test_without_init_a_state_that_would_move_in_the_run_or_is_used_up_is_refused(rate, first):
    scenario = plant({"x": rate}, {"x": first})
    del scenario["init"]
    with pytest.raises(RunError, match="nothing would ever move it"):
        simulate(scenario)
