"""Lanes that end early: by an alarm, or by a failure."""

import numpy as np
import pandas as pd
import pytest

from homeostat_sim import Options, RunError, Simulation, export, load, simulate, summarize, visibility, write_dataset


def runaway(**more):
    """With the fault, x = t - 10 passes 20.5 at 31 s, and has no logarithm from 40 s."""
    model = {
        "parameters": {"rise": 0},
        "states": {"x": 0},
        "signals": {"margin": "log(30 - x)"},
        "rates": {"x": "rise"},
        "faults": {"runaway": {"parameter": "rise", "acts": "offset", "magnitude": 1}},
    }
    return {
        "duration": 60,
        "lanes": 3,
        "models": {"m": model},
        "units": [{"id": "R", "template": "m"}],
        "instruments": [{"tag": "XT", "measures": "R.x", "sensor": "ideal", "span": [0, 50]}],
        "alarms": [{"id": "XSH", "signal": "R.x", "above": 20.5, "shutdown": True}],
        "interventions": [{"at": 10, "target": "R", "fault": "runaway", "lanes": [1]}],
        **more,
    }


@pytest.mark.parametrize("every", [1, 4])
def test_a_shutdown_ends_its_own_lane_and_keeps_the_rows_so_far(every):
    run = simulate(runaway(output={"every": every}))
    tripped, t = run.lane(1), run.seconds
    np.testing.assert_allclose(tripped["R.x"], np.where(t <= 31, np.maximum(t - 10, 0), np.nan))
    assert (tripped.shutdown.time, tripped.shutdown.target, tripped.shutdown.after) == (31, "XSH", pytest.approx(21))
    assert [warning.reason for warning in run.warnings] == ["XSH shut the plant down at 31s in lane 1, with R.x at 21"]
    for sound in (run.lane(0), run.lane(2), tripped.twin()):
        assert sound.shutdown is None
        assert not sound["R.x"].any()


def test_a_long_run_that_streams_stays_empty_after_its_shutdown():
    summary = summarize(runaway(duration="3d"))
    assert [lane["XT"].count for lane in summary.statistics] == [259_200, 32, 259_200]


def test_files_have_empty_cells_after_a_shutdown(tmp_path):
    export(runaway(), tmp_path)
    assert pd.read_csv(tmp_path / "measured.lane1.csv")["XT"].count() == 32
    assert '"shutdown"' in (tmp_path / "meta.json").read_text()


def test_the_empty_rows_do_not_make_a_fault_visible():
    other = {"tag": "YT", "measures": "y", "sensor": "ideal", "span": [0, 1]}
    scenario = runaway(duration="2h", custom=[{"id": "y", "op": "schedule"}])
    scenario["instruments"].append(other)
    assert visibility(simulate(scenario).lane(1), signals=["YT"])[0].at is None


def test_stepping_sees_the_shutdown():
    simulation = Simulation(load(runaway()))
    simulation.step(50)
    assert {lane: problem.code for lane, problem in simulation.ended.items()} == {1: "shutdown"}


def test_a_failed_lane_ends_alone_if_asked():
    scenario = runaway(alarms=[], interventions=[{"at": 10, "target": "R.rise", "value": 1.6, "lanes": [1]}])
    with pytest.raises(RunError, match=r"(?s)at 29s in lane 1.*--keep-going"):
        simulate(scenario)
    run = simulate(scenario, options=Options(keep_going=True))
    assert [int(np.isfinite(run.lane(lane)["R.x"]).sum()) for lane in range(3)] == [60, 29, 60]
    assert [warning.code for warning in run.warnings] == ["not_finite"]


def test_a_data_set_labels_the_fault_until_the_shutdown(tmp_path):
    tables = write_dataset(runaway(), tmp_path / "data", twins=True, workers=1).tables
    labels, truth, twin = (
        pd.read_parquet(tables[name]).query("lane == 1") for name in ("labels", "truth", "twin_truth")
    )
    assert labels.time_s[labels.faulty].tolist() == list(range(10, 32))
    assert labels.shut_down.tolist() == truth["R.x"].isna().tolist() == [False] * 32 + [True] * 28
    assert twin["R.x"].tolist() == [0] * 60
