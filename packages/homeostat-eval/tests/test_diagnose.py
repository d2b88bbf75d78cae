"""What diagnose points out unasked, and what it leaves alone."""

import numpy as np
import pytest

from homeostat_eval import diagnose
from homeostat_eval._symptoms.cycles import find_cycle
from homeostat_sim import load


def loop(template="flow_loop", unit=None, events=(), **top):
    events = [{"at": "1h", "target": "XIC-1", **event} for event in events]
    units = [{"id": "XIC-1", "template": template, **(unit or {})}]
    return {"duration": "4h", "units": units, "interventions": events, "output": {"every": 5}, **top}


def wander(target, mean, std, tau):
    return {"target": target, "source": {"kind": "ou", "mean": mean, "std": std, "tau": tau}}


PRESSURE = [wander("XIC-1.pressure", 0, 0.3, "10min")]
UNREACHABLE = {"regimes": {"hot": {"XIC-1.sp": 150}}, "plan": {"production": [{"at": "1h", "to": "hot"}]}}


@pytest.mark.parametrize(
    ("scenario", "codes"),
    [
        (loop("temperature_loop", {"sp": 150}), ["off_setpoint", "saturated"]),
        (loop("temperature_loop", **UNREACHABLE), ["saturated", "unsettled"]),
        (loop("temperature_loop", events=[{"target": "XIC-1.pid.Kc", "value": 20}]), ["saturated", "oscillating"]),
        (loop(events=[{"fault": "valve_stiction", "magnitude": 8, "over": 0}], exogenous=PRESSURE), ["oscillating"]),
        (loop(events=[{"fault": "sensor_bias", "magnitude": 0.001}], exogenous=PRESSURE), ["hidden_fault"]),
        (loop(events=[{"fault": "sensor_bias", "magnitude": 5}], exogenous=PRESSURE), []),
        (loop(unit={"mode": "MAN", "man_out": 100, "span": [0, 80]}), ["off_scale"]),
        (loop(plan={"maintenance": [{"at": "1h", "task": "stop", "target": "XIC-1", "duration": "2h"}]}), []),
    ],
)
def test_symptoms(scenario, codes):
    found = diagnose(scenario)
    assert found.ok
    assert [symptom.code for symptom in found.symptoms] == codes


@pytest.mark.parametrize("seed", range(8))
def test_sound_loops_under_random_disturbances_have_none(seed):
    templates = {"F": "flow_loop", "L": "level_loop", "T": "temperature_loop"}
    found = diagnose(
        {
            "seed": seed,
            "duration": "12h",
            "dt": 2,
            "units": [{"id": name, "template": template} for name, template in templates.items()],
            "exogenous": [
                wander("F.pressure", 0, 0.3, 600),
                wander("L.inflow", 20, 2, 900),
                wander("T.feed_temp", 25, 3, 7200),
            ],
            "output": {"every": 10},
        }
    )
    assert (found.ok, found.symptoms) == (True, ())


def test_a_cycle_is_measured_and_dated():
    rows = np.arange(8000)
    noise = np.random.default_rng(1).normal(0, 0.1, len(rows))
    cycle = find_cycle(noise + 3 * np.sin(2 * np.pi * rows / 50) * (rows >= 5000), 0.5)
    assert (cycle.first, cycle.period, cycle.amplitude) == pytest.approx((5000, 50, 3), rel=0.05)
    assert find_cycle(noise, 0) is None
    assert find_cycle(np.exp(-rows / 40) * np.sin(2 * np.pi * rows / 50), 0) is None


def test_a_symptom_names_its_lane_and_omissions_are_told():
    found = diagnose(loop(events=[{"target": "XIC-1.pressure", "value": -15, "lanes": [2]}], lanes=5))
    assert [(symptom.code, symptom.lane) for symptom in found.symptoms] == [("saturated", 2)]
    assert found.skipped == ("Only the first 4 lanes were examined.",)


def test_checks_see_signals_that_are_not_recorded():
    expect = [{"kind": "stat", "signal": "XV-1", "stat": "mean", "at_least": 49}]
    found = diagnose(loop(expect=expect, output={"signals": ["XT-1"]}))
    assert [check.status for check in found.checks] == ["PASS"]


def test_a_plant_that_does_not_run_is_an_error():
    found = diagnose({"duration": 9, "custom": [{"id": "x", "op": "formula", "formula": "1 / t", "inputs": {"t": 0}}]})
    assert (found.ok, [error.code for error in found.errors]) == (False, ["not_finite"])


def test_a_loaded_plant_is_diagnosed_as_its_scenario_is():
    scenario = loop("temperature_loop", {"sp": 150}, expect=[{"kind": "feasible"}, {"kind": "length", "duration": 5}])
    plant = load(scenario)
    found, expected = diagnose(plant), diagnose(scenario)
    assert found.plant is plant
    assert (found.checks, found.symptoms, found.warnings) == (expected.checks, expected.symptoms, expected.warnings)
    assert len(found.checks) == 2
    assert [error.code for error in diagnose(load(loop(expect=[{"kind": "nope"}]))).errors] == ["unknown_check"]


CASCADE = [
    {"id": "TIC-2", "template": "temperature_loop", "cascade": "XIC-1"},
    {"id": "XIC-1", "template": "flow_loop"},
]


@pytest.mark.parametrize(
    ("scenario", "named"),
    [
        (loop(events=[{"fault": "valve_stuck"}, {"at": "2h", "target": "XIC-1.sp", "value": 70}]), {"XIC-1": True}),
        (loop("temperature_loop", {"sp": 150}, [{"fault": "valve_stuck"}]), {"XIC-1": False}),
        (
            loop(events=[{"fault": "valve_stuck", "until": "61min"}, {"at": "2h", "target": "XIC-1.sp", "value": 500}]),
            {"XIC-1": False},
        ),
        (
            loop(
                events=[{"fault": "valve_stuck"}, {"target": "TIC-2.sp", "action": "shift", "value": 9}], units=CASCADE
            ),
            {"XIC-1": True, "TIC-2": True},
        ),
    ],
)
def test_a_stuck_valve_is_named_only_where_it_causes_the_saturation(scenario, named):
    saturated = [symptom for symptom in diagnose(scenario).symptoms if symptom.code == "saturated"]
    assert {each.subject: "XV-1 is stuck from 1h" in each.reason for each in saturated} == named
