"""Loop measures against closed forms and python-control, and sweeps against single runs."""

import math
from dataclasses import asdict

import control
import numpy as np
import pytest

from homeostat_sim import Options, RunError, ScenarioError, load, loop_measures, simulate, summarize, sweep
from support.plants import example, loop


def second_order(gain):
    """Proportional control of 1/(s(s + 1)), stepped up by 2 and then down by 1."""
    return {
        "duration": 80,
        "dt": 0.001,
        "init": "none",
        "custom": [
            {"id": "u", "op": "pid", "Kc": gain, "lo": -100, "hi": 100, "inputs": {"pv": "y"}},
            {"id": "y", "op": "transfer_function", "num": [1], "den": [1, 1, 0], "inputs": {"u": "u"}},
        ],
        "interventions": [{"at": 0, "target": "u.sp", "value": 2}, {"at": 40, "target": "u.sp", "value": 1}],
        "output": {"every": 10, "signals": ["y"]},
    }


def test_responses_match_the_second_order_closed_forms():
    measures = loop_measures(simulate(second_order(4)))["u"]
    damping, speed = 0.25, 2
    settling = control.step_info(control.tf([4], [1, 1, 4]), np.linspace(0, 20, 20001))["SettlingTime"]
    assert [(r.at, r.before, r.after) for r in measures.responses] == [(0, 0, 2), (40, 2, 1)]
    for response in measures.responses:
        assert response.overshoot == pytest.approx(100 * math.exp(-math.pi * damping / (1 - damping**2) ** 0.5), 3e-3)
        assert response.settling_time == pytest.approx(settling, abs=0.02)
    assert measures.ise == pytest.approx((4 + 1) * (damping + 1 / (4 * damping)) / speed, 3e-3)


def test_integrals_match_an_exponential_decay():
    """With Ti = tau and no dead time, the error after a step of 10 is 10·exp(−t/20)."""
    step = [{"at": 0, "target": "FIC-101.sp", "value": 60}]
    scenario = loop(duration=600, dt=0.01, unit={"Kc": 0.25, "theta": 0}, interventions=step, output={"every": 100})
    measures = loop_measures(simulate(scenario))["FIC-101"]
    expected = {"iae": 200, "ise": 1000, "itae": 4000, "settling_time": 20 * math.log(50), "valve_travel": 7.5}
    assert {name: getattr(measures, name) for name in expected} == pytest.approx(expected, 2e-3)
    assert (measures.overshoot, measures.time_at_limit) == (pytest.approx(0, abs=1e-4), 0)


def test_an_unreachable_setpoint_never_settles_and_each_lane_has_its_own_measures():
    step = [{"at": 100, "target": "FIC-101.sp", "value": 99, "lanes": [4]}]
    scenario = loop(duration=1000, lanes=5, unit={"K": 0.6, "Kc": 1}, interventions=step)
    run = simulate(scenario).lane(4)
    lanes = summarize(scenario).loop_measures()
    assert lanes[4] == loop_measures(run)
    assert (lanes[4]["FIC-101"].settling_time, lanes[0]["FIC-101"].settling_time) == (math.inf, None)
    assert lanes[4]["FIC-101"].time_at_limit == (run["FIC-101.out"] == 100).sum() == 900


def test_a_cascades_inner_loop_is_judged_on_its_remote_setpoint():
    run = simulate(example("cascade") | {"output": {}})
    for name, measures in loop_measures(run).items():
        error = run[f"{name}.sp"] - run[f"{name}.cv"]
        assert measures.iae == pytest.approx(np.abs(error).sum() * run.plant.dt)


@pytest.mark.parametrize(
    "points",
    [
        {"FIC-11.pid.Kc": np.array([0.2, 0.5, 0.9]), "FIC-11.pid.Ti": [3, 8.5, 20]},
        {"FIC-11.theta": [0, "1.5s", 2, 9], "FIC-11.Kc": [0.2, 0.3]},
        [{"seed": 4, "FIC-11.sp": 30}, {"seed": 5, "FIC-11.sp": 60}],
    ],
)
def test_each_point_has_the_numbers_of_its_own_run(points):
    scenario = example("first_loop") | {"output": {}}
    kinds = ["iae", "itae", "overshoot", "settling_time", "valve_travel"]
    measures = {kind: f"FIC-11.{kind}" for kind in kinds} | {"last": lambda run: run["FT-11"][-1]}
    table = sweep(scenario, points, measures=measures | {s: f"FT-11.{s}" for s in ("mean", "std", "max", "final")})
    assert len(table) == math.prod(table.shape) == len(table.to_pandas())
    for row in range(len(table)):
        point = {address: table[address][row] for address in table.addresses}
        run = simulate(load(scenario, overrides=point))
        longer = simulate(load(scenario, overrides=point | {"duration": 2 * run.plant.duration}))
        reading, own = run["FT-11"], asdict(loop_measures(run)["FIC-11"])
        expected = [
            *(own[kind] for kind in kinds),
            reading[-1],
            reading.mean(),
            reading.std(),
            reading.max(),
            longer["FT-11"][len(reading)],
        ]
        assert [table[name][row] for name in table.measures] == pytest.approx(expected, 1e-12)


def test_many_points_on_wide_vectors_have_the_numbers_of_a_few():
    trip = {"id": "high", "signal": "FT-101", "above": 62, "shutdown": True}
    step = {"at": 9, "target": "FIC-101.sp", "value": 60}
    scenario = loop(
        duration=200, unit={"sensor": "thermocouple"}, init={"burn_in": 300}, alarms=[trip], interventions=[step]
    )
    gains, measures = np.linspace(0.1, 1.5, 203), ["FIC-101.iae", "FIC-101.ise", "FIC-101.itae", "FT-101.max"]
    many, few = (sweep(scenario, {"FIC-101.pid.Kc": each}, measures=measures) for each in (gains, gains[::101]))
    assert all((many[name][::101] == few[name]).all() for name in measures)
    assert list(few.problems)[-1] == 2
    run = simulate(load(scenario, overrides={"FIC-101.pid.Kc": 1.5}))
    error = np.abs(run["FIC-101.sp"] - run["FIC-101.cv"])
    expected = [np.nansum(terms) for terms in (error, error**2, error * run.seconds)]
    assert [few[name][2] for name in measures[:3]] == pytest.approx(expected, 1e-12)


def test_a_loop_that_stays_in_manual_is_still_judged_on_its_setpoint():
    scenario = {
        "duration": 10,
        "init": "none",
        "custom": [{"id": "C", "op": "pid", "inputs": {"pv": 1, "mode": "MAN"}}],
    }
    assert sweep(scenario, {"C.sp": [3, 4]}, measures=["C.iae"])["C.iae"].tolist() == [20, 30]


def test_a_parameter_that_the_first_state_follows_from_is_not_just_written_in():
    decay = {"parameters": {"a": 1, "k": 1}, "states": {"x": "max(a, 2)"}, "rates": {"x": "-k * x"}}
    scenario = {"duration": 2, "init": "none", "models": {"m": decay}, "units": [{"id": "U", "template": "m"}]}
    table = sweep(scenario, {"U.a": [0, 1, 2, 3], "U.k": [1, 2, 3]}, measures=["U.x.final"])
    assert table["U.x.final"] == pytest.approx(np.maximum(table["U.a"], 2) * np.exp(-2 * table["U.k"]), 1e-5)


def test_points_that_fail_are_marked_and_the_rest_stand():
    blow_up = {"parameters": {"k": 1}, "states": {"x": 1}, "rates": {"x": "k * x * x"}}
    scenario = loop(duration=11, init="none", models={"m": blow_up})
    scenario["units"].append({"id": "U", "template": "m"})
    seen = []
    options = Options(progress=lambda *counts: seen.append(counts))
    table = sweep(
        scenario, {"FIC-101.tau": [-1, 5], "U.k": [0.05, 1, -1]}, measures={"x": "U.x.final"}, options=options
    )
    assert table.failed.tolist() == [True, True, True, False, True, False]
    assert table["x"] == pytest.approx([np.nan] * 3 + [1 / 0.45, np.nan, 1 / 12], 1e-5, nan_ok=True)
    assert table.problems[0].location == "overrides[FIC-101.tau]"
    assert "U.x" in table.problems[4].reason
    assert (table.best("x"), seen[-1]) == ({"FIC-101.tau": 5, "U.k": -1}, (6, 6))


@pytest.mark.parametrize(
    ("points", "measure", "error", "words"),
    [
        ({"FIC-101.Kcc": [1]}, "FIC-101.iae", ScenarioError, "Did you mean `Kc`"),
        ({"FIC-101.tau": [-1, -2]}, "FIC-101.iae", ScenarioError, "negative"),
        ({"FIC-101.Kc": [1]}, "FIC-10.iae", ScenarioError, "Did you mean `FIC-101`"),
        ({"FIC-101.Kc": [1]}, "FT-101.average", ScenarioError, "not a measure"),
        ({"FIC-101.Kc": []}, "FIC-101.iae", ValueError, "no point"),
        ({"FIC-101.Kc": 1}, "FIC-101.iae", TypeError, "a list or an array"),
        ([{"FIC-101.Kc": 1}, {"FIC-101.Ti": 1}], "FIC-101.iae", ValueError, "make them alike"),
        ({"duration": [1e12]}, "FIC-101.iae", RunError, "past the limit"),
    ],
)
def test_a_sweep_that_cannot_be_right_is_refused(points, measure, error, words):
    with pytest.raises(error, match=words):
        sweep(loop(), points, measures=[measure])
