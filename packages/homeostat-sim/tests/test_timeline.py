"""Changes, faults, ageing, maintenance and plans."""

import numpy as np
import pytest

from homeostat_sim import RunError, load, simulate
from support.plants import errors, loop

HELD = {"mode": "MAN"}


def fault(at, kind, target="FIC-101", **more):
    return {"at": at, "target": target, "fault": kind, **more}


def tasks(*entries, target="FIC-101"):
    return {"maintenance": [{"at": at, "task": task, "target": target, **dict(more)} for at, task, *more in entries]}


def test_a_change_starts_from_the_current_value_and_takes_over_a_ramp():
    changes = [
        {"at": 1.5, "value": 60},
        {"at": 3, "value": 20, "action": "shift", "over": 4},
        {"at": 5, "value": 0.5, "action": "scale", "profile": "ramp", "over": 2},
        {"at": 9, "value": 1, "over": 0},
    ]
    run = simulate(loop(duration=10, interventions=[{"target": "FIC-101.SP", **change} for change in changes]))
    assert run["FIC-101.sp"].tolist() == [50, 50, 60, 60, 65, 70, 52.5, 35, 35, 1]
    assert [(e.time, e.before, e.after, e.over) for e in run.events] == [
        (2, 50, 60, 0),
        (3, 60, 80, 4),
        (5, 70, 35, 2),
        (9, 35, 1, 0),
    ]


def test_a_parameter_can_be_ramped():
    run = simulate(loop(unit=HELD, interventions=[{"at": 0, "target": "FIC-101.plant.K", "value": 2, "over": 1000}]))
    assert run["FIC-101.cv"][[500, -1]] == pytest.approx([50 * (1.5 - 0.0055), 100], abs=0.002)


def test_a_change_that_leaves_its_range_stops_the_run():
    with pytest.raises(RunError, match=r"interventions\[0\]: FIC-101.plant.tau would be -5 at 1min"):
        simulate(loop(interventions=[{"at": 60, "target": "FIC-101.plant.tau", "value": "-10s", "action": "shift"}]))


def test_factors_multiply_and_until_removes_only_its_own():
    faults = [
        fault(10, "sensor_gain", magnitude=1.2, over=20, until=50),
        fault(20, "sensor_gain", magnitude=0.5, over=20),
    ]
    run = simulate(loop(duration=60, unit=HELD, interventions=faults))
    first, second = np.interp(run.seconds, [10, 30], [1, 1.2]), np.interp(run.seconds, [20, 40], [1, 0.5])
    assert run["FT-101"] == pytest.approx(50 * np.where(run.seconds < 50, first, 1) * second)


def test_a_stuck_valve_stays_stuck_until_it_is_replaced():
    events = [
        fault(10, "valve_stuck"),
        fault(20, "valve_stiction", over=0, until=40),
        {"at": 30, "target": "FIC-101.sp", "value": 70},
    ]
    run = simulate(loop(interventions=events, plan=tasks((100, "calibrate"), (200, "replace_valve"))))
    assert run["FV-101"][:200] == pytest.approx(50)
    assert run["FV-101"][-1] == pytest.approx(70)
    assert [f.ends for f in run.plant.faults] == [200, 40]


def test_stiction_slips_by_half_its_size():
    events = [
        fault(0, "valve_stiction", magnitude=10, profile="step"),
        {"at": 0, "target": "FIC-101.man_out", "value": 80, "over": 300},
    ]
    run = simulate(loop(duration=300, unit=HELD, interventions=events))
    gap = run["FIC-101.out"] - run["FV-101"]
    assert (gap[150:].min(), gap.max()) == pytest.approx((5, 10), abs=0.11)


def test_calibration_removes_offsets_and_replacement_noise_as_well():
    faults = [fault(0, "sensor_bias", "FT-101"), fault(0, "sensor_noise"), fault("2h", "sensor_bias", magnitude=-1)]
    plan = tasks(("1h", "calibrate"), ("2h", "replace_sensor"))
    run = simulate(loop(duration="3h", unit=HELD | {"sensor": "magnetic_flowmeter"}, interventions=faults, plan=plan))
    hours = (run["FT-101"] - 50).reshape(3, -1)
    assert hours.mean(axis=1) == pytest.approx([2, 0, -1], abs=0.15)
    assert hours.std(axis=1) == pytest.approx([2.5, 2.5, 0.5], rel=0.05)


def test_frozen_spiking_and_missing_readings():
    faults = [
        fault("1h", "sensor_spikes", until="9h"),
        fault("9h", "sensor_dropout", magnitude=0.3, until="12h"),
        fault("13h", "sensor_frozen"),
    ]
    step = {"at": "14h", "target": "FIC-101.man_out", "value": 10}
    reading = simulate(loop(duration="15h", unit=HELD, interventions=[*faults, step]))["FT-101"] - 50
    spikes = reading[3600 : 9 * 3600].round(6)
    assert set(spikes) == {-10, 0, 10}
    assert (spikes != 0).mean() == pytest.approx(0.01, rel=0.2)
    assert np.isnan(reading[9 * 3600 : 12 * 3600]).mean() == pytest.approx(0.3, rel=0.05)
    assert reading[12 * 3600 :] == pytest.approx(0, abs=1e-9)


def test_leaks():
    valve = simulate(loop(unit=HELD | {"man_out": 0}, interventions=[fault(0, "valve_leak", magnitude=4)]))
    assert valve["FIC-101.cv"][-1] == pytest.approx(4)
    tank = simulate(loop("level_loop", "X", "12h", {"sp": 25}, interventions=[fault(0, "tank_leak", "X", magnitude=6)]))
    assert tank["X.outflow"][-1] == pytest.approx(20 - 6 * 0.5)


def test_fouling_grows_with_temperature_and_cleaning_removes_both_kinds():
    scenario = loop(
        "temperature_loop",
        "X",
        "12d",
        {"sp": 60},
        dt=30,
        output={"every": "1d"},
        plan=tasks(("10d", "clean"), target="X"),
    )
    scenario |= {
        "degradation": [{"target": "X", "kind": "fouling", "rate": 0.04, "max": 0.2}],
        "interventions": [fault("1d", "fouling", "X")],
    }
    run = simulate(scenario | {"init": {"burn_in": "1d"}})
    assert run["X.fouling"] == pytest.approx([0, 0.03, 0.06, 0.09, 0.12, 0.15, 0.18, 0.2, 0.2, 0.2, 0, 0.03], abs=2e-4)
    assert run["X.out"][[9, 11]] == pytest.approx([37.5 / (0.8 * 0.8 * 0.7), 37.5 / (0.8 * 0.97)], rel=1e-3)


def test_the_other_kinds_of_ageing():
    ageing = [
        {"kind": "sensor_drift", "target": "AT-1", "rate": 1},
        {"kind": "valve_wear", "target": "TIC-1"},
        {"kind": "catalyst_decay", "target": "TIC-1", "E": 4000},
    ]
    run = simulate(loop("reactor", "TIC-1", "3d", HELD | {"sp": 90}, dt=60, degradation=ageing, output={"every": "2d"}))
    decay = 2 * 0.02 * np.exp(-4000 * (1 / 363.15 - 1 / 353.15))
    assert [run[name][1] for name in ("AT-1.drift", "TV-1.wear", "TIC-1.activity")] == pytest.approx(
        [0.2, 0.1, 1 - decay]
    )


def test_overlapping_stops_end_with_the_later_and_leave_man_out_unset():
    plan = tasks((100, "stop", ("duration", 200)), (200, "stop", ("duration", 300)))
    run = simulate(loop(plan=plan))
    assert np.flatnonzero(run["FIC-101.mode"] == 0).tolist() == list(range(100, 500))
    assert not run["FV-101"][100:500].any()
    assert np.isnan(run["FIC-101.man_out"][500:]).all()
    assert run["FIC-101.cv"][-1] == pytest.approx(50)


def test_the_output_holds_while_the_sensor_is_out():
    push = {"at": 150, "target": "FIC-101.pressure", "value": 1}
    run = simulate(
        loop(unit={"Td": 0.5}, plan=tasks((100, "remove_sensor"), (300, "install_sensor")), interventions=[push])
    )
    assert np.flatnonzero(np.isnan(run["FT-101"])).tolist() == list(range(100, 300))
    assert run["FIC-101.out"][:300] == pytest.approx(50)
    assert run["FIC-101.out"][-1] == pytest.approx(45)


def test_a_transition_ramps_numbers_and_switches_modes_at_once():
    regimes = {"A": {"FIC-101.sp": 40}, "B": {"FIC-101.sp": 60, "FIC-101.mode": "MAN"}}
    run = simulate(
        loop(duration=8, regimes=regimes, plan={"start": "A", "production": [{"at": 2, "to": "B", "over": 4}]})
    )
    assert run["FIC-101.cv"][0] == pytest.approx(40)
    assert run["FIC-101.sp"].tolist() == [40, 40, 40, 45, 50, 55, 60, 60]
    assert run["FIC-101.mode"].tolist() == [1, 1, 0, 0, 0, 0, 0, 0]


def test_default_sizes_and_ramps():
    faults = load(
        loop(
            "temperature_loop",
            "X",
            interventions=[fault(0, k, "X") for k in ("sensor_bias", "sensor_drift", "valve_stiction", "fouling")],
        )
    ).faults
    assert [(f.magnitude, f.over / 3600) for f in faults] == [(4, 0), (4, 24), (3, 12), (0.7, 48)]


@pytest.mark.parametrize(
    "extra",
    [
        {"interventions": [fault(0, "fouling")]},
        {"interventions": [fault(0, "sensor_noise")]},
        {"degradation": [{"target": "FIC-101", "kind": "catalyst_decay"}]},
        {"plan": tasks((0, "clean"))},
        {"faults": [{"target": "FIC-101", "every": "100w", "kinds": {"tank_leak": 1}}]},
    ],
)
def test_what_cannot_apply_is_an_error(extra):
    assert [problem.code for problem in errors(loop(**extra))] == ["not_applicable"]


def test_a_stuck_valve_is_not_moved_by_a_leak_that_starts_or_ends():
    for leak, position in ((fault(4, "valve_leak"), 2), (fault(0, "valve_leak", until=4), 5)):
        run = simulate(loop(duration=8, unit=HELD | {"man_out": 2}, interventions=[fault(2, "valve_stuck"), leak]))
        assert run["FV-101"].tolist() == [position] * 8


def test_a_frozen_lab_keeps_the_result_that_it_last_showed():
    frozen = fault("270min", "sensor_frozen", "AT-1", until="14h")
    run = simulate(loop("reactor", "TIC-1", "16h", dt=60, interventions=[frozen]))
    assert set(run["AT-1"][269 : 14 * 60]) == {run["AT-1"][269]}
    assert run["AT-1"][14 * 60 :].tolist() == run.twin()["AT-1"][14 * 60 :].tolist()


def test_the_end_of_a_task_keeps_what_was_set_while_it_lasted():
    plan = tasks((2, "remove_sensor", ("duration", 4)), (4, "remove_sensor"), (2, "stop", ("duration", 4)))
    run = simulate(loop(duration=9, plan=plan, interventions=[{"at": 5, "target": "FIC-101.man_out", "value": 20}]))
    assert np.isnan(run["FT-101"][2:]).all()
    assert run["FIC-101.man_out"][2:].tolist() == [0, 0, 0, 20, 20, 20, 20]


def test_an_unset_remote_setpoint_ramps_from_the_local_one_on_the_first_step():
    ramp = {"at": 0, "target": "FIC-101.rsp", "value": 60, "over": 2}
    run = simulate(loop(duration=4, init="none", unit={"mode": "CAS"}, interventions=[ramp]))
    assert run["FIC-101.sp"].tolist() == [50, 55, 60, 60]
