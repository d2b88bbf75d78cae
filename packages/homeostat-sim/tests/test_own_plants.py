"""Models, controllers, cascades, feedforward and alarms."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import gammainc

from homeostat_sim import RunError, load, simulate
from support.plants import driven, errors, loop


def model(rates, states, duration=20, dt=1, **more):
    definition = {"states": states, "rates": rates, **more}
    return {
        "duration": duration,
        "dt": dt,
        "init": "none",
        "models": {"m": definition},
        "units": [{"id": "M", "template": "m"}],
    }


def cascade(*changes, **more):
    units = [
        {"id": "TIC-1", "template": "heat_exchanger", "cascade": "FIC-2", "sensor": "ideal", "sp": 55},
        {"id": "FIC-2", "template": "flow_loop", "span": [0, 125], "sensor": "ideal"},
    ]
    events = [{"at": at, "target": target, "value": value} for at, target, value in changes]
    return simulate({"duration": "14h", "units": units, "interventions": events, **more})


@pytest.mark.parametrize("dt", [0.1, 1, 5])
def test_rates_match_scipy_at_any_step(dt):
    run = simulate(model({"x": "v", "v": "3 * (1 - x**2) * v - x"}, {"x": 2, "v": 0}, duration=60, dt=dt))
    exact = solve_ivp(
        lambda t, y: [y[1], 3 * (1 - y[0] ** 2) * y[1] - y[0]],
        (0, 60),
        [2, 0],
        "DOP853",
        run.seconds,
        rtol=1e-11,
        atol=1e-12,
    )
    assert run["M.x"] == pytest.approx(exact.y[0], abs=2e-5)


def test_tiny_values_are_integrated_as_well_as_large_ones():
    run = simulate(model({"x": "-3 * x"}, {"x": 1e-15}, duration=2))
    assert run["M.x"][1] == pytest.approx(1e-15 * np.exp(-3), rel=1e-6, abs=0)


def test_limits_hold_at_every_stage():
    run = simulate(model({"h": "-sqrt(h)", "g": "sqrt(4 - g)"}, {"h": {"initial": 9, "min": 0}, "g": {"max": 4}}))
    assert run["M.h"] == pytest.approx(np.maximum(3 - run.seconds / 2, 0) ** 2, abs=1e-5)
    assert run["M.g"] == pytest.approx(4 - np.maximum(2 - run.seconds / 2, 0) ** 2, abs=1e-5)


def test_a_rate_far_faster_than_the_step_is_followed():
    assert simulate(model({"x": "1e6 * (1 - x)"}, {"x": 0}))["M.x"][1:] == pytest.approx(1, abs=1e-7)


def test_a_flat_sum_is_not_nested():
    assert simulate(driven("formula", formula="u+" * 900 + "u"))["y"][-1] == 901


@pytest.mark.parametrize(("rate", "outcome"), [("x ** 2", "(infinite|NaN|coarse)"), ("-1 - sqrt(x)", "M.x became NaN")])
def test_a_singularity_is_never_stepped_over(rate, outcome):
    with pytest.raises(RunError, match=outcome):
        simulate(model({"x": rate}, {"x": 0.9}))


def test_parameters_are_per_unit_and_events_may_target_them():
    scenario = model(
        {"x": "k"}, {"x": {"initial": "2 * x0"}}, duration=7200, dt=1800, parameters={"k": 1, "x0": 0}, time="h"
    )
    scenario["units"][0]["x0"] = 5
    scenario["interventions"] = [{"at": "1h", "target": "M.k", "value": 4}]
    assert simulate(scenario)["M.x"] == pytest.approx([10, 10.5, 11, 13])


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').system('true')",
        "u.real",
        "[u][0]",
        "(lambda: 1)()",
        "'a'",
        "u ^ 2",
        "1,5 * u",
        "2 u",
        "exp(u, u)",
        "min(*u)",
        "v",
        "1e999",
        "9" * 400,
        "u\0",
        "u+" * 2000 + "u",
        "(" * 900 + "u" + ")" * 900,
        "-" * 1900 + "u",
    ],
    ids=lambda text: text[:12].strip("\0"),
)
def test_anything_but_arithmetic_is_a_located_error(text):
    (problem,) = errors(driven("formula", formula=text))
    assert problem.location == "custom[1].formula"


def test_huge_powers_are_not_computed_while_loading():
    with pytest.raises(RunError, match="y became infinite"):
        simulate(load(driven("formula", formula="u + 9 ** 9 ** 9 ** 9")))


def test_an_algebraic_loop_names_its_signals():
    custom = [{"id": a, "op": "sum", "inputs": {"in0": b}} for a, b in ("ab", "bc", "ca")]
    (problem,) = errors({"duration": 1, "custom": custom})
    assert problem.code == "algebraic_loop"
    assert "a -> c -> b -> a" in problem.reason


def test_a_sensor_lag_is_enough_to_close_a_loop_around_a_formula():
    controller = {"id": "PIC-1", "template": "controller", "measures": "p", "sp": 30, "Ti": 20}
    scenario = {
        "duration": 10,
        "units": [controller],
        "custom": [{"id": "p", "op": "formula", "formula": "v / 2", "inputs": {"v": "PV-1"}}],
    }
    assert simulate(scenario).start["PV-1"] == pytest.approx(60)
    controller["sensor"] = "ideal"
    assert errors(scenario)[0].code == "algebraic_loop"


def test_a_controller_holds_an_own_tank_and_takes_faults():
    scenario = model({"h": "(q - 0.071 * sqrt(2 * 981 * h)) / 28"}, {"h": {"min": 0}}, "2h", ports={"q": 0}) | {
        "init": "steady"
    }
    scenario["units"].append(
        {
            "id": "LIC-1",
            "template": "controller",
            "measures": "M.h",
            "span": [0, 20],
            "sp": 12,
            "Kc": 8,
            "Ti": "2min",
            "sensor": "ideal",
        }
    )
    scenario |= {
        "custom": [{"id": "pump", "op": "formula", "formula": "0.2 * v", "inputs": {"v": "LV-1"}}],
        "exogenous": [{"target": "M.q", "from": "pump"}],
        "interventions": [{"at": 60, "target": "LIC-1", "fault": "sensor_bias", "magnitude": 1}],
    }
    run = simulate(scenario)
    assert run["LV-1"][0] == pytest.approx(5 * 0.071 * np.sqrt(2 * 981 * 12))
    assert (run["M.h"][-1], run["LT-1"][-1]) == pytest.approx((11, 12))


def test_a_cascade_sets_the_inner_setpoint_across_its_span():
    run = cascade(("1h", "FIC-2.pressure", 2))
    assert "TV-1" not in run
    assert run["FIC-2.sp"] == pytest.approx(1.25 * run["TIC-1.out"])
    assert (run["TIC-1.out"][0], run["FIC-2.cv"][0]) == pytest.approx((50, 62.5))
    assert np.abs(run["TIC-1.cv"] - 55).max() < 0.15


def test_the_outer_loop_does_not_wind_up_on_a_saturated_inner_one():
    run = cascade(("1h", "TIC-1.sp", 74), ("11h", "TIC-1.sp", 72))  # the inner tops out at 80 % of its span: 73 degC
    assert run["FIC-2.out"][11 * 3600 - 1] == 100
    assert run["TIC-1.out"][11 * 3600 - 1] == pytest.approx(80 + 4 * 1)
    assert run["FIC-2.out"][11 * 3600 + 10] < 100


@pytest.mark.parametrize("mode", ["AUTO", "MAN"])
def test_the_return_to_cascade_is_bumpless(mode):
    run = cascade(("1h", "FIC-2.mode", mode), ("10h", "FIC-2.mode", "CAS"), ("1h", "TIC-1.sp", 60))
    assert run["FIC-2.sp"][36_000] == pytest.approx(run["FIC-2.cv"][35_999])
    assert run["TIC-1.cv"][-1] == pytest.approx(60)


def test_a_stopped_inner_loop_goes_back_to_cascade():
    run = cascade(plan={"maintenance": [{"at": "1h", "task": "stop", "target": "FIC-2", "duration": "1h"}]})
    assert (run["FIC-2.mode"][-1], run["TIC-1.cv"][-1]) == pytest.approx((2, 55))


def test_a_cascade_cannot_be_a_circle():
    units = [{"id": a, "template": "flow_loop", "cascade": b} for a, b in ("AB", "BA")]
    assert {problem.code for problem in errors({"duration": 1, "units": units})} == {"conflict"}


def test_ideal_feedforward_cancels_a_disturbance():
    scenario = loop(
        "temperature_loop",
        "X",
        unit={"tau_d": 600, "theta": 0},
        interventions=[{"at": 9, "target": "X.feed_temp", "value": 35}],
    )
    scenario["custom"] = [
        {"id": "ff", "op": "formula", "formula": "-0.5 / 0.8 * (d - 25)", "inputs": {"d": "X.feed_temp"}}
    ]
    assert simulate(scenario | {"exogenous": [{"target": "X.feedforward", "from": "ff"}]})["X.cv"] == pytest.approx(80)


def test_an_alarm_waits_for_its_delay_and_clears_past_its_deadband():
    values = [0, 11, 0, 11, 11, 11, 9.5, 9, 11]
    scenario = driven("lag", duration=len(values)) | {
        "alarms": [{"id": "A", "signal": "u", "above": 10, "deadband": 1, "delay": 2}]
    }
    run = simulate(scenario | {"interventions": [{"at": i, "target": "u", "value": x} for i, x in enumerate(values)]})
    assert run["A"].tolist() == [0, 0, 0, 0, 0, 1, 1, 0, 0]
    assert [(e.time, e.kind) for e in run.events if e.target == "A"] == [(5, "alarm"), (7, "alarm_end")]


def test_a_flood_of_alarms_is_cut_from_the_log_with_a_warning(monkeypatch):
    monkeypatch.setattr("homeostat_sim._limits.LOGGED_ALARMS", 50)
    run = simulate(
        loop(unit={"sensor": "magnetic_flowmeter"}, duration=600, alarms=[{"id": "A", "signal": "FT-101", "below": 50}])
    )
    assert len(run.events) == 50
    assert [warning.code for warning in run.warnings] == ["alarm_flood"]
    assert run["A"].tolist() == (run["FT-101"] < 50).tolist()


@pytest.mark.parametrize("speed", [3, 10, 30, 100, 300])
@pytest.mark.parametrize("start", [0, 0.2, 0.9, 1])
def test_limits_do_not_hide_an_overshoot_of_the_method(speed, start):
    run = simulate(model({"x": f"{speed} * (0.6 - x)"}, {"x": {"initial": start, "min": 0, "max": 1}}, duration=3))
    assert run["M.x"] == pytest.approx(0.6 + (start - 0.6) * np.exp(-speed * run.seconds), abs=1e-6)


@pytest.mark.parametrize("dt", [0.1, 5])
def test_a_long_chain_of_states_leaves_zero(dt):
    rates = {"x0": "1 - x0"} | {f"x{i}": f"x{i - 1} - x{i}" for i in range(1, 12)}
    run = simulate(model(rates, dict.fromkeys(rates, 0), dt=dt))
    assert run["M.x11"] == pytest.approx(gammainc(12, run.seconds), abs=1e-6)


def test_a_controller_holds_while_the_reading_that_it_measures_is_missing():
    scenario = loop(unit={"mode": "CAS"}, exogenous=[{"target": "FIC-101.rsp", "from": "QV-2"}])
    scenario["units"].append({"id": "QIC-2", "template": "controller", "measures": "FT-9", "Kc": 0.2, "Ti": 20})
    scenario |= {
        "instruments": [{"tag": "FT-9", "measures": "FIC-101.cv", "span": [0, 100]}],
        "plan": {"maintenance": [{"at": 100, "task": "remove_sensor", "target": "FT-9", "duration": 200}]},
        "interventions": [{"at": 150, "target": "QIC-2.sp", "value": 60}],
    }
    run = simulate(scenario)
    assert np.flatnonzero(np.isnan(run["QT-2"])).tolist() == list(range(100, 300))
    assert set(run["QIC-2.out"][99:300]) == {run["QIC-2.out"][99]}
    assert run["FIC-101.cv"][-1] == pytest.approx(60, abs=0.1)


def test_a_bad_parameter_is_one_error_and_not_one_for_each_use():
    (problem,) = errors(model({"x": "-x / tau"}, {"x": 1}, parameters={"tau": "5min"}))
    assert "300 if in seconds" in problem.fix


def test_a_port_written_as_a_parameter_is_told_where_to_go():
    scenario = model({"x": "u - x"}, {"x": 1}, ports={"u": 0}) | {"custom": [{"id": "c", "op": "pid", "sp": 3}]}
    scenario["units"][0]["u"] = 3
    fixes = {problem.location: problem.fix for problem in errors(scenario)}
    assert "target: M.u" in fixes["units[0].u"]
    assert "inputs: {sp:" in fixes["custom[0].sp"]


@pytest.mark.parametrize("dt", [0.5, 2, 10])
@pytest.mark.parametrize("start", [0, 1])
def test_a_state_leaves_its_limit_when_its_rate_turns_within_a_step(dt, start):
    states = {"x": {"initial": start, "min": 0}, "y": {"initial": -start, "max": 0}, "t": 0}
    run = simulate(model({"x": "t - 5.3", "y": "5.3 - t", "t": "1"}, states, duration=30, dt=dt))
    exact = np.maximum(run.seconds[1:] - 5.3, 0) ** 2 / 2
    assert run["M.x"][1:] == pytest.approx(exact, abs=1e-5)
    assert run["M.y"][1:] == pytest.approx(-exact, abs=1e-5)


def test_a_runaway_is_not_blamed_on_the_step():
    with pytest.raises(RunError, match=r"M\.x became infinite"):
        simulate(model({"x": "x"}, {"x": 1}, duration=1000))
