"""Stepping gives the numbers of `simulate`."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_sim import RunError, ScenarioError, Simulation, load, simulate
from support.plants import example, loop

INPUTS = {
    "L-1.sp": st.floats(30, 70),
    "L-1.pid.Kc": st.floats(0.2, 2),
    "L-1.pid.Td": st.floats(0, 2),
    "L-1.mode": st.sampled_from(["MAN", "AUTO"]),
    "L-1.man_out": st.floats(0, 100),
    "tank.k": st.floats(0.5, 2),
    "feed": st.floats(0, 3),
}


@st.composite
def plants(draw):
    """Few structures, so that few kernels are compiled, with events that collide with the inputs."""
    template, lanes, init = draw(
        st.sampled_from([("flow_loop", 1, "steady"), ("reactor", 3, "none"), ("level_loop", 5, {"burn_in": 700})])
    )
    at = st.integers(0, 1200)
    trip = [{"target": "L-1.sp", "value": 45, "over": 7}, {"target": "feed", "value": 0.5, "action": "scale"}]
    return {
        "seed": draw(st.integers(0, 99)),
        "duration": 1500,
        "lanes": lanes,
        "init": init,
        "models": {
            "tank": {
                "parameters": {"k": 1},
                "ports": {"q": 0},
                "states": {"h": {"initial": 1, "min": 0}},
                "rates": {"h": "(q - k * h) / 20"},
            }
        },
        "units": [{"id": "L-1", "template": template, "sp": 50, "fs": 0.5}, {"id": "tank", "template": "tank"}],
        "custom": [
            {"id": "feed", "op": "schedule", "value": 1},
            {"id": "late", "op": "delay", "delay": draw(st.sampled_from([2, 3, 6, 7])), "inputs": {"u": "feed"}},
            {
                "id": "pipe",
                "op": "variable_delay",
                "capacity": 9,
                "max_delay": 14,
                "inputs": {"u": "w", "rate": "feed"},
            },
        ],
        "exogenous": [
            {"target": "tank.q", "from": "late"},
            {"target": "w", "source": {"kind": "ou", "std": 1, "tau": draw(st.integers(1, 30))}},
        ],
        "alarms": [{"id": "trip", "signal": "w", "above": draw(st.floats(0.5, 2)), "then": trip}],
        "faults": [{"target": "L-1", "every": 400, "kinds": {"sensor_bias": 1, "sensor_drift": 1}}],
        "interventions": [
            {"at": draw(at), "target": "L-1.sp", "value": 3, "action": "shift", "over": draw(st.integers(1, 300))},
            {"at": draw(at), "target": "feed", "value": 2, "lanes": [lanes - 1]},
        ],
    }


@pytest.mark.slow
@settings(max_examples=20, deadline=None, derandomize=True)
@given(plants(), st.data())
def test_random_strides_with_snapshots_between_give_the_numbers_of_simulate(scenario, data):
    simulation, lanes = Simulation(scenario, inputs=list(INPUTS)), scenario["lanes"]
    signals, events, rows = list(load(scenario).signals), [], {}
    strides = data.draw(st.lists(st.sampled_from([0, 1, 1, 2, 7, 60, 530]), min_size=8, max_size=25))
    for stride in strides:
        if simulation.time + stride >= 1500:
            continue
        if data.draw(st.booleans()):
            saved = pickle.loads(pickle.dumps(simulation.snapshot()))
            simulation.step(min(1100, 1500 - simulation.time), {"feed": 3, "L-1.sp": 60})
            simulation["late"]
            if data.draw(st.integers(0, 5)) == 0:
                simulation.reset(seed=100)
            simulation.restore(saved)
        names = data.draw(st.lists(st.sampled_from(list(INPUTS)), unique=True, max_size=3))
        values = {name: [data.draw(INPUTS[name]) for _ in range(lanes)] for name in names}
        events += [
            {"at": simulation.time, "target": name, "value": value, "lanes": [lane]}
            for name in names
            for lane, value in enumerate(values[name])
        ]
        simulation.step(0, values if lanes > 1 else {name: value for name, (value,) in values.items()})
        rows[int(simulation.time)] = [np.atleast_1d(simulation[name]) for name in signals]
        simulation.step(stride)
        rows[int(simulation.time)] = [np.atleast_1d(simulation[name]) for name in signals]
    # One past the last row, so that every input has an event and all examples share a kernel.
    unseen = [{"at": 1500, "target": name, "value": 1} for name in INPUTS]
    run = simulate(scenario | {"duration": 1501, "interventions": scenario["interventions"] + events + unseen})
    for lane in range(lanes):
        whole = run.lane(lane)
        for row, values in rows.items():
            np.testing.assert_array_equal([v[lane] for v in values], [whole[name][row] for name in signals])
        alarms = [event for event in whole.events if event.kind != "change" and event.time < simulation.time]
        assert [event for event in simulation.events if event.kind != "change" and event.lane == lane] == alarms


@pytest.mark.parametrize("name", ["first_loop", "family"])
def test_reset_with_a_seed_is_the_scenario_with_that_seed(name):
    scenario = example(name) | {"duration": "3d" if name == "family" else "1h"}
    simulation = Simulation(scenario)
    simulation.step("10min")
    for seed in (3, None):
        simulation.reset(seed)
        run = simulate(scenario | {"seed": 3})
        simulation.step(run.seconds[-1])
        np.testing.assert_array_equal([simulation[name] for name in run], [run[name][-1] for name in run])
    assert simulate(simulation.plant).events == run.events


@pytest.mark.parametrize(
    ("seconds", "inputs", "error", "words"),
    [
        (1, {"FIC-101.sp": 60, "FIC-101.pid.Kc": 1}, KeyError, "not an input"),
        (1, {"FIC-101.pressure": 1, "FIC-101.sp": float("nan")}, ValueError, "not a finite number"),
        (1, {"FIC-101.sp": np.array([np.inf])}, ValueError, "would be inf"),
        (1, {"FIC-101.sp": [1, 2]}, ValueError, "does not fit 1 lane"),
        (1, {"FIC-101.sp": None}, ValueError, "no value"),
        (1, [60], TypeError, "a mapping"),
        (0.5, {"FIC-101.sp": 60}, ValueError, "not a multiple of dt"),
        (-1, None, ValueError, "negative"),
        ("2h", {"FIC-101.sp": 60}, ValueError, "passes the end"),
    ],
)
def test_a_bad_step_changes_nothing(seconds, inputs, error, words):
    simulation = Simulation(loop(), inputs=["FIC-101.sp", "FIC-101.pressure"])
    with pytest.raises(error, match=words):
        simulation.step(seconds, inputs)
    simulation.step(20)
    assert (simulation.time, simulation["FT-101"]) == (20, simulate(loop())["FT-101"][20])


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("FIC-101.spp", "Did you mean `FIC-101.sp`"),
        ("FT-101", "results from the loop"),
        ("FIC-101.man_out", "used only in MAN"),
        ("FIC-101.rsp", "followed only in CAS"),
    ],
)
def test_an_input_that_could_do_nothing_is_refused(address, words):
    with pytest.raises(ScenarioError, match=words):
        Simulation(loop(), inputs=[address])


def test_a_snapshot_of_another_plant_is_refused():
    simulation = Simulation(loop())
    for other in (Simulation(loop(unit={"K": 2})), Simulation(loop(), inputs=["FIC-101.sp"])):
        with pytest.raises(ValueError, match="another plant"):
            simulation.restore(other.snapshot())
    simulation.step(5)
    assert simulation["FT-101"] == pytest.approx(50)


def test_a_lane_that_fails_ends_alone_and_a_restore_brings_it_back():
    custom = [
        {"id": "u", "op": "schedule", "value": 1},
        {"id": "y", "op": "formula", "formula": "log(u)", "inputs": {"u": "u"}},
    ]
    simulation = Simulation({"duration": "1h", "lanes": 3, "custom": custom}, inputs=["u"])
    saved = simulation.snapshot()
    simulation.step(60, {"u": [np.e, -1, 1]})
    np.testing.assert_array_equal(simulation["y"], [1, np.nan, 0])
    assert {lane: problem.code for lane, problem in simulation.ended.items()} == {1: "not_finite"}
    with pytest.raises(RunError, match="y became NaN at 1min in lane 0"):
        simulation.step(60, {"u": -1})
    simulation.restore(saved)
    simulation.step(60)
    assert (simulation["y"].tolist(), simulation.ended) == ([0, 0, 0], {})
