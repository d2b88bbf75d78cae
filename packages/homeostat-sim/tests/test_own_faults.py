"""Faults, ageing and sensors in a user's own model."""

import numpy as np
import pytest

from homeostat_sim import load, simulate
from support.plants import errors, loop

FAULTS = {
    "clog": {"parameter": "a", "acts": "factor"},
    "hole": {"parameter": "a", "acts": "offset", "magnitude": 3, "repaired_by": "repair_tank"},
}


def outlet(*interventions, faults=FAULTS, **more):
    """`T.flow` shows the parameter as the faults leave it, and `T.total` is its integral."""
    model = {"parameters": {"a": 2}, "states": {"total": 0}, "signals": {"flow": "a"}, "rates": {"total": "flow"}}
    return {
        "duration": 10,
        "init": "none",
        "models": {"m": model | {"faults": faults}},
        "units": [{"id": "T", "template": "m"}, {"id": "U", "template": "m"}],
        "interventions": [{"target": "T", **each} for each in interventions],
        **more,
    }


def test_a_fault_ramps_ends_and_is_absent_from_the_twin():
    run = simulate(outlet({"at": 2, "until": 8, "over": 4, "fault": "clog", "magnitude": 0.5}))
    assert run["T.flow"] == pytest.approx([2, 2, 2, 1.75, 1.5, 1.25, 1, 1, 2, 2])
    assert run["T.total"][1:] == pytest.approx(np.cumsum(run["T.flow"])[:-1])
    assert set(run["U.flow"]) == set(run.twin()["T.flow"]) == {2}
    assert [(e.time, e.kind, e.detail) for e in run.events] == [(2, "fault", "clog"), (8, "fault_end", "clog")]


def test_factors_act_before_offsets_and_on_top_of_an_event():
    hole, clog = {"at": 1, "fault": "hole"}, {"at": 2, "fault": "clog", "magnitude": 0.5}
    run = simulate(outlet(hole, clog, clog | {"at": 3}, {"at": 4, "target": "T.a", "value": 8}))
    assert run["T.flow"][:5] == pytest.approx([2, 5, 4, 3.5, 5])


@pytest.mark.parametrize(("task", "after"), [("repair", 2), ("repair_tank", 1)])
def test_a_task_removes_the_faults_that_name_it(task, after):
    plan = {"maintenance": [{"at": 5, "task": task, "target": "T"}]}
    run = simulate(outlet({"at": 1, "fault": "hole"}, {"at": 1, "fault": "clog", "magnitude": 0.5}, plan=plan))
    assert run["T.flow"][[4, 5]] == pytest.approx([4, after])


def test_a_fault_on_an_array_acts_on_every_element():
    scenario = outlet({"at": 1, "fault": "all"}, {"at": 2, "fault": "one"})
    faults = {
        "all": {"parameter": "k", "acts": "factor", "magnitude": 10},
        "one": {"parameter": "k[2]", "acts": "offset", "magnitude": 0.5},
    }
    scenario["models"]["m"] = {"parameters": {"k": [1, 2]}, "signals": {"flow": "sum(k)"}, "faults": faults}
    assert simulate(scenario)["T.flow"][:3] == pytest.approx([3, 30, 30.5])


def test_faults_are_drawn_at_random():
    drawn = {"target": "T", "kinds": {"clog": 1}, "every": "1h", "magnitude": {"clog": {"uniform": [0.5, 0.9]}}}
    run = simulate(outlet(duration="10h", dt=60) | {"faults": [drawn]})
    assert len(run.plant.faults) > 2
    assert run["T.flow"][-1] == pytest.approx(2 * np.prod([fault.magnitude for fault in run.plant.faults]))


@pytest.mark.parametrize(("acts", "lost_a_day"), [("factor", 0.2), ("offset", 0.1)])
def test_a_parameter_drifts_until_it_is_repaired(acts, lost_a_day):
    drift = {"target": "T", "kind": "parameter_drift", "parameter": "a", "acts": acts, "rate": -0.1}
    plan = {"maintenance": [{"at": "3d", "task": "repair", "target": "T"}]}
    run = simulate(outlet(duration="5d", dt="1d", degradation=[drift], plan=plan))
    assert run["T.flow"] == pytest.approx(2 - lost_a_day * np.array([0, 1, 2, 0, 1]))


@pytest.mark.parametrize(
    ("scenario", "location", "words"),
    [
        (outlet({"at": 1, "fault": "clog"}), "interventions[0]", "needs a `magnitude`"),
        (outlet({"at": 1, "fault": "clogg"}), "interventions[0].fault", "clog"),
        (outlet({"at": 1, "fault": "clog"}, faults={}), "interventions[0].fault", "Declare it"),
        (outlet({"at": 1, "fault": "tank_leak"}), "interventions[0].target", "declares its own"),
        (outlet({"at": 1, "fault": "clog", "magnitude": -1}), "interventions[0].magnitude", "between 0"),
        (outlet(faults={"f": {"parameter": "total", "acts": "factor"}}), "models.m.faults.f.parameter", "total"),
    ],
)
def test_a_mistake_in_a_fault_is_located(scenario, location, words):
    (problem,) = errors(scenario)
    assert problem.location == location
    assert words in problem.reason + problem.fix


def reading(**settings):
    instrument = {"tag": "XT", "measures": "x", "sensor": "ideal", "span": [-1e4, 1e4], **settings}
    scenario = {"duration": 5000, "custom": [{"id": "x", "op": "clock"}], "instruments": [instrument]}
    run = simulate(scenario)
    return run.seconds, run["XT"]


def test_each_setting_of_an_instrument_does_what_it_says():
    t, x = reading(noise=0.5)
    assert np.std(x - t) == pytest.approx(0.5, rel=0.05)
    assert reading(delay=7)[1] == pytest.approx(np.maximum(t - 7, 0))
    assert reading(period=10)[1] == pytest.approx(t // 10 * 10)
    assert reading(period=10, delay=25)[1] == pytest.approx(np.maximum(t - 25, 0) // 10 * 10)
    assert reading(resolution=5)[1] == pytest.approx(np.round(t / 5) * 5)
    assert t[-1] - reading(lag=100)[1][-1] == pytest.approx(100, abs=1)


def test_a_loop_takes_the_same_settings():
    settings = {"sensor_noise": 0.3, "sensor_lag": 4, "sensor_resolution": 0.1, "sensor_period": 2, "sensor_delay": 3}
    device = load(loop(unit=settings)).instruments["FT-101"]
    assert (device.noise, device.lag, device.step, device.period, device.delay) == (0.3, 4, 0.1, 2, 3)


def test_an_event_on_the_tau_of_a_cstr_changes_all_its_lags():
    def response(unit, *events):
        steps = [{"at": 60, "target": "TIC-1.F_nom", "value": 40}, *events]
        return simulate(loop("cstr", "TIC-1", unit={"mode": "MAN", **unit}, interventions=steps))["TIC-1.cv"]

    changed = response({}, {"at": 0, "target": "TIC-1.plant.tau", "value": 50})
    assert np.ptp(changed) > 0.1
    assert changed == pytest.approx(response({"tau": 50}), abs=1e-5)


def test_one_signal_may_be_named_without_a_list():
    assert simulate(loop(duration=5), signals="FT-101").signals == ("FT-101",)
