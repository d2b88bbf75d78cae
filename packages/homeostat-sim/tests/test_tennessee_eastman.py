"""The Tennessee Eastman example, against SciPy's LSODA and statistics of the data of Russell, Chiang and Braatz."""

import numpy as np
import pytest

from homeostat_sim import simulate
from support.plants import example

pytestmark = pytest.mark.slow

PLANT = example("tennessee_eastman")


def test_open_loop_with_less_cooling_water():
    less = {"at": 0, "target": "TE.command[10]", "value": 38}
    scenario = {"duration": "33min", "dt": "3min", "init": "none", "models": PLANT["models"], "interventions": [less]}
    run = simulate(scenario | {"units": PLANT["units"][:1]})
    rows = [0, 2, 5, 10]
    assert run["TE.reactor_pressure"][rows] == pytest.approx([2705.000, 2691.280, 2581.916, 2440.091], rel=1e-5)
    assert run["TE.reactor_temp"][rows] == pytest.approx([120.400, 125.919, 136.957, 131.920], rel=1e-5)


def test_the_base_case_holds_for_48_hours():
    run = simulate(PLANT)
    assert (len(run.seconds), len(run.plant.instruments), run.shutdown, run.warnings) == (960, 41, None, ())
    published = {"FT-6": 42.339, "PT-7": 2705, "LT-8": 75, "TT-9": 120.4, "JT-20": 341.43, "AT-40": 53.724}
    assert {tag: run[tag].mean() for tag in published} == pytest.approx(published, rel=2e-3)
    assert 4 < run["PT-7"].std() < 10
    assert run["TT-9"].std() == pytest.approx(0.0198, rel=0.1)


@pytest.fixture(scope="module")
def disturbed():
    """Five hours in which lane n has disturbance n. All have the same noise, so lane 0 is the twin of each."""
    faults = [{"at": 0, "target": "TE", "fault": f"idv{n}", "lanes": [n]} for n in range(1, 21)]
    return simulate(PLANT | {"duration": "5h", "lanes": 21, "noise_keys": [0] * 21, "interventions": faults})


@pytest.mark.parametrize(
    ("number", "signal", "statistic", "public", "tolerance"),
    [
        (1, "FT-1", np.mean, 0.772, 0.05),
        (2, "FT-10", np.mean, 0.5678, 0.03),
        (4, "TIC-21.out", np.mean, 44.86, 0.005),
        (5, "PT-13", np.std, 52.8, 0.3),
        (6, "PT-16", np.mean, 3227, 0.003),
        (7, "FIC-4.out", np.mean, 75.98, 0.01),
        (11, "TIC-21.out", np.std, 3.67, 0.3),
        (14, "TT-21", np.std, 1.327, 0.15),
        (19, "FT-5", np.std, 0.473, 0.3),
    ],
)
def test_the_first_five_hours_of_a_disturbance(disturbed, number, signal, statistic, public, tolerance):
    """Both sides are one noisy run, so each tolerance allows for how much that statistic varies between runs."""
    assert statistic(disturbed.lane(number)[signal]) == pytest.approx(public, rel=tolerance)


@pytest.mark.parametrize("number", range(1, 21))
def test_each_disturbance_is_a_labelled_fault_that_moves_the_plant(disturbed, number):
    lane = disturbed.lane(number)
    assert [event.detail for event in lane.events if event.kind == "fault"] == [f"idv{number}"]
    assert np.abs(lane["TT-22"] - disturbed.lane(0)["TT-22"]).max() > 0.001
