"""Published and independently computed values, and faults that users of other simulators have reported."""

import numpy as np
import pytest

from homeostat_sim import simulate
from support.plants import driven, example, loop


def within_a_percent(value):
    return pytest.approx(value, rel=0.01)


def test_cstr_rests_at_the_published_state():
    scenario = example("exothermic_cstr") | {"init": "steady", "duration": 10}
    scenario["models"]["stirred_tank"] |= {"ports": {"Tc": 300}, "states": {"CA": 0.9, "T": 320}}
    run = simulate(scenario)
    assert (run["R1.CA"][0], run["R1.T"][0]) == pytest.approx((0.877253, 324.4754), rel=1e-6)


def test_cstr_runs_away_and_cycles():
    run = simulate(example("exothermic_cstr"))
    minutes, temperature = run.seconds / 60, run["R1.T"]
    assert temperature.max() == pytest.approx(441.45, abs=0.05)
    assert minutes[temperature.argmax()] == within_a_percent(0.580)
    assert run["R1.CA"].min() == within_a_percent(0.00615)
    late = temperature[minutes > 15]
    assert (late.min(), late.max()) == pytest.approx((362.45, 405.45), abs=0.05)
    rising = np.flatnonzero((late[:-1] < 390) & (late[1:] >= 390))
    assert np.diff(rising).mean() * 0.1 / 60 == within_a_percent(2.193)


def test_cstr_is_right_at_a_step_where_euler_gives_452_9():
    fine, coarse = (simulate(example("exothermic_cstr") | {"dt": dt, "duration": 120})["R1.T"] for dt in (0.1, 1))
    assert coarse.max() == within_a_percent(441.45)
    assert coarse == pytest.approx(fine[::10], abs=0.01)


def test_quadruple_tank_drains_and_refills():
    run = simulate(example("quadruple_tank"))
    levels = np.array([run[f"T{i}.h"] for i in (1, 2, 3, 4)])
    expected = pytest.approx([12.2630, 12.7832, 1.6339, 1.4090], abs=1e-4)
    assert levels[:, 0] == expected
    assert levels.min() >= 0
    assert levels[:, run.seconds == 1195].max() < 1e-6
    assert levels[:, -1] == expected


def test_wood_berry_column():
    run = simulate(example("wood_berry"))
    assert (run["top_iae"][-1], run["bottom_iae"][-1]) == within_a_percent((4.559, 16.761))


@pytest.mark.parametrize(("name", "expected"), [("simc_lag", (2.169, 2.000)), ("simc_integrator", (3.924, 16.00))])
def test_simc_loops(name, expected):
    run = simulate(example(name))
    assert (run["iae"][-1], run.lane(1)["iae"][-1]) == within_a_percent(expected)


def test_events_are_not_a_step_early_or_late():
    scenario = driven("lag", duration=1, dt=0.01)
    scenario["interventions"] = [{"at": at, "target": "u", "value": 1, "action": "shift"} for at in (0.07, 0.13, 0.29)]
    assert np.flatnonzero(np.diff(simulate(scenario)["u"], prepend=0)).tolist() == [7, 13, 29]


def test_the_clock_does_not_drift():
    run = simulate(driven("lag", duration=100, dt=0.01) | {"output": {"every": 0.1}})
    assert run.seconds.tolist() == [float(f"{i / 10:.1f}") for i in range(1000)]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1)])
def test_no_hidden_delay_between_blocks(order):
    blocks = [{"id": "x0", "op": "constant", "value": 1}]
    blocks += [{"id": f"x{i}", "op": "sum", "weights": [2], "inputs": {"in0": f"x{i - 1}"}} for i in (1, 2, 3)]
    assert simulate({"duration": 2, "init": "none", "custom": [blocks[i] for i in order]})["x3"][0] == 8


def test_dead_time_is_exact_between_steps():
    y = simulate(driven("fopdt", K=1, tau=10, theta=2.5))["y"]
    assert y[2] == 0
    assert y[3] == pytest.approx(0.048771, abs=1e-6)


def test_recovery_does_not_depend_on_how_long_the_loop_was_saturated():
    def recovery(hours):
        changes = [
            {"at": 0, "target": "FIC-101.sp", "value": 99},
            {"at": f"{hours}h", "target": "FIC-101.sp", "value": 30},
        ]
        run = simulate(loop(duration=f"{hours + 1}h", unit={"K": 0.8}, interventions=changes))
        assert run["FIC-101.out"][hours * 3600 - 1] == 100
        return run["FIC-101.cv"][hours * 3600 :]

    assert recovery(10) == pytest.approx(recovery(1), abs=1e-9)
    assert recovery(10)[60] == pytest.approx(30, abs=0.1)


def test_a_steady_start_is_steady_from_the_first_row():
    run = simulate(loop(unit={"sp": 40}))
    assert run["FV-101"] == pytest.approx(40, abs=1e-9)
    assert run["FIC-101.out"] == pytest.approx(40, abs=1e-9)


def test_overlapping_faults_add_up():
    faults = [
        {"at": "1h", "target": "FIC-101", "fault": "sensor_bias", "magnitude": 2},
        {"at": "2h", "target": "FIC-101", "fault": "sensor_drift", "magnitude": 2, "over": "2h"},
        {"at": "3h", "target": "FIC-101", "fault": "sensor_bias", "magnitude": 1},
    ]
    run = simulate(loop(duration="5h", interventions=faults, output={"every": "30min"}))
    assert run["FT-101"] - run["FIC-101.cv"] == pytest.approx([0, 0, 2, 2, 2, 2.5, 4, 4.5, 5, 5], abs=1e-9)


def test_a_fault_starts_on_its_own_row():
    fault = {"at": "8h", "target": "FIC-101", "fault": "sensor_bias"}
    run = simulate(loop(duration="10h", interventions=[fault], output={"every": "3min"}))
    assert np.flatnonzero(run["FT-101"] != run["FIC-101.cv"])[0] == 160


def test_a_trip_is_logged_and_keeps_all_rows():
    trip = [{"target": "FIC-101.mode", "value": "MAN"}, {"target": "FIC-101.man_out", "value": 0}]
    run = simulate(
        loop(
            interventions=[{"at": 600, "target": "FIC-101.sp", "value": 80}],
            alarms=[{"id": "FAH-101", "signal": "FT-101", "above": 70, "then": trip}],
        )
    )
    raised = np.flatnonzero(run["FT-101"] > 70)[0]
    assert len(run.seconds) == 3600
    assert [(e.time, e.kind, e.target) for e in run.events if e.time in (raised, raised + 1)] == [
        (raised, "alarm", "FAH-101"),
        (raised + 1, "change", "FIC-101.mode"),
        (raised + 1, "change", "FIC-101.man_out"),
    ]
    assert not run["FV-101"][raised + 1 :].any()


def test_an_unmeasured_disturbance_is_in_no_observed_table():
    source = {"target": "FIC-101.pressure", "source": {"kind": "ou", "std": 0.2, "tau": 60}}
    run = simulate(loop(exogenous=[source]))
    assert set(run.observed) == {"FT-101", "FIC-101.sp", "FIC-101.mode", "FIC-101.out"}
    assert list(run.measured) == ["FT-101"]
    assert set(run.truth) == set(run.signals) - {"FT-101"}
    assert "FIC-101.pressure" in run.truth


def test_large_seeds_do_not_collide():
    a, b = (simulate(loop(unit={"sensor": "magnetic_flowmeter"}, seed=str(2**53 + i)))["FT-101"] for i in (0, 1))
    assert not np.array_equal(a, b)
