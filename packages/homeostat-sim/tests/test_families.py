"""Draws, random plans and random faults."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from homeostat_sim import load, simulate
from support.plants import errors, loop

REGIMES = {name: {"FIC-101.sp": sp} for name, sp in zip("ABC", (40, 50, 60), strict=True)}


@pytest.mark.slow
def test_draws_follow_their_laws_and_are_recorded():
    laws = {
        "sp": ({"normal": {"mean": 50, "sd": 2}}, stats.norm(50, 2)),
        "tau": ({"lognormal": {"median": "1min", "sigma": 0.3}}, stats.lognorm(0.3, scale=60)),
        "Kp": ({"uniform": [-1, 3]}, stats.uniform(-1, 4)),
        "Ti": ({"loguniform": ["10s", "1h"]}, stats.loguniform(10, 3600)),
    }
    unit = {name: law for name, (law, _) in laws.items()} | {"sensor": {"choice": {"ideal": 3, "lab": 1}}}
    plants = [load(loop(unit=unit), plant=i) for i in range(200)]
    for name, (_, expected) in laws.items():
        values = [plant.units["FIC-101"].parameters[name] for plant in plants]
        assert values == [plant.draws[f"units[FIC-101].{name}"] for plant in plants]
        assert stats.kstest(values, expected.cdf).pvalue > 0.001
    assert stats.binomtest(sum(p.instruments["FT-101"].sensor == "lab" for p in plants), 200, 0.25).pvalue > 0.001


def test_a_draw_depends_only_on_its_address_and_its_plant():
    small = loop(unit={"sp": {"uniform": [40, 60]}, "sensor": "radar_level"})
    large = small | {"units": [{"id": "X", "template": "flow_loop", "sp": {"uniform": [40, 60]}}, *small["units"]]}
    draws = load(large, plant=3, history=1).draws
    assert draws["units[FIC-101].sp"] == load(small, plant=3).draws["units[FIC-101].sp"] != draws["units[X].sp"]
    assert not np.array_equal(*(simulate(load(small, history=h))["FT-101"] for h in (0, 1)))


def test_an_invalid_plant_is_drawn_again_a_limited_number_of_times():
    plants = [load(loop(unit={"K": {"normal": {"mean": 0, "sd": 1}}}), plant=i) for i in range(20)]
    assert all(plant.initial["FIC-101.plant.K"] > 0 for plant in plants)
    assert any(warning.code == "redrawn" for plant in plants for warning in plant.warnings)
    assert errors(loop(unit={"K": {"uniform": [-2, -1]}}))[0].location == "units[0].K"


def test_the_letter_case_of_a_key_changes_no_draw():
    law = {"uniform": [0.5, 1]}
    assert (
        load(loop(unit={"Kc": law})).initial["FIC-101.pid.Kc"] == load(loop(unit={"KC": law})).initial["FIC-101.pid.Kc"]
    )


def test_a_drawn_duration_lands_on_the_grid():
    assert load(loop(duration={"uniform": ["1h", "2h"]}, dt=2)).duration % 2 == 0


def test_a_cycle_with_a_length_per_regime():
    production = {"cycle": ["A", "B"], "campaign": {"A": "1h", "B": "2h"}, "over": "5min"}
    plant = load(loop(duration="6h", regimes=REGIMES, plan={"production": production}))
    assert plant.start_regime == "A"
    assert [(t.at / 3600, t.origin, t.to, t.over) for t in plant.transitions] == [
        (1, "A", "B", 300),
        (3, "B", "A", 300),
        (4, "A", "B", 300),
    ]


def test_a_random_plan_follows_its_weights_and_draws_each_campaign():
    production = {
        "next": {"A": {"B": 0.7, "C": 0.3}, "B": {"A": 1}, "C": {"A": 1}},
        "campaign": {"uniform": ["1h", "3h"]},
    }
    moves = load(loop(duration="100d", regimes=REGIMES, plan={"start": "A", "production": production})).transitions
    from_a = [move.to for move in moves if move.origin == "A"]
    assert stats.binomtest(from_a.count("B"), len(from_a), 0.7).pvalue > 0.001
    assert stats.kstest([b.at - a.at for a, b in pairwise(moves)], stats.uniform(3600, 7200).cdf).pvalue > 0.001


def test_jitter_does_not_build_up():
    task = {
        "task": "calibrate",
        "target": "FIC-101",
        "every": "1d",
        "first": "12h",
        "jitter": {"uniform": ["-1h", "1h"]},
    }
    times = np.array([job.at for job in load(loop(duration="100d", plan={"maintenance": [task]})).maintenance])
    assert stats.kstest(times - 86400 * (np.arange(100) + 0.5), stats.uniform(-3600, 7200).cdf).pvalue > 0.001


def test_random_faults_are_a_poisson_process():
    entry = {"target": "FIC-101", "every": "1d", "after": "10d", "kinds": {"sensor_bias": 3, "valve_stuck": 1}}
    scenario = loop(duration="500d", faults=[entry | {"magnitude": {"sensor_bias": {"uniform": [1, 2]}}}])
    faults = load(scenario).faults
    sizes = [fault.magnitude for fault in faults if fault.kind == "sensor_bias"]
    assert stats.kstest(np.diff([10 * 86400, *(f.at for f in faults)]), stats.expon(scale=86400).cdf).pvalue > 0.001
    assert stats.binomtest(len(sizes), len(faults), 0.75).pvalue > 0.001
    assert stats.kstest(sizes, stats.uniform(1, 1).cdf).pvalue > 0.001
    assert load(scenario, history=1).faults[0].at != faults[0].at


@pytest.mark.parametrize(
    "endless",
    [
        {"faults": [{"target": "FIC-101", "every": "1ms", "kinds": "sensor_bias"}]},
        {"plan": {"maintenance": [{"task": "calibrate", "target": "FIC-101", "every": "1ms"}]}},
        {"plan": {"production": {"next": {"A": {"A": 1}}, "campaign": "1ms"}}, "regimes": REGIMES},
    ],
)
def test_too_many_events_are_refused(endless):
    assert [problem.code for problem in errors(loop(**endless))] == ["limit"]


def test_a_distribution_of_times_is_no_plain_number():
    metres = {"uniform": ["2m", "3m"]}
    tank = {"models": {"m": {"states": {"h": {"initial": metres}}, "rates": {"h": "0"}}}}
    found = errors(loop("level_loop", unit={"height": metres, "Ti": metres}, **tank))
    assert {problem.location for problem in found} == {"units[0].height", "models.m.states.h.initial"}
    assert 120 < load(loop(unit={"Ti": metres})).initial["FIC-101.pid.Ti"] < 180
