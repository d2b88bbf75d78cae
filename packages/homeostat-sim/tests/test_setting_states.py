"""Events, overrides and callers may set a model's states, and first values are data."""

import numpy as np
import pytest

from homeostat_sim import ScenarioError, Simulation, load, simulate, sweep
from homeostat_sim._plant import load as loading


def decay(state="x0", **changes):
    model = {"parameters": {"k": 0.1, "x0": 1, "top": 50}, "states": {"x": state}, "rates": {"x": "-k * x"}}
    return {"duration": 20, "init": "none", "models": {"m": model}, "units": [{"id": "U", "template": "m"}]} | changes


def refusal(scenario, **arguments):
    with pytest.raises(ScenarioError) as caught:
        load(scenario, **arguments)
    (problem,) = caught.value.errors
    return problem


@pytest.mark.parametrize(("action", "after"), [("set", 3), ("shift", np.exp(-1) + 3), ("scale", 3 * np.exp(-1))])
def test_an_event_makes_a_state_jump(action, after):
    run = simulate(decay(interventions=[{"at": 10, "target": "U.x", "value": 3, "action": action}]))
    t = run.seconds
    assert run["U.x"] == pytest.approx(np.where(t < 10, np.exp(-t / 10), after * np.exp(1 - t / 10)), rel=1e-6)
    assert (run.events[0].before, run.events[0].after) == pytest.approx((np.exp(-1), after), rel=1e-6)
    assert not run.warnings


def test_an_interlock_sets_a_state():
    refill = {"id": "low", "signal": "U.x", "below": 0.5, "then": [{"target": "U.x", "value": 1}]}
    assert np.flatnonzero(simulate(decay(alarms=[refill]))["U.x"] == 1).tolist() == [0, 8, 16]


def test_an_override_is_the_first_value():
    plant = load(decay(), overrides={"U.x": 4})
    assert plant.initial["U.x"] == 4
    assert simulate(plant)["U.x"] == pytest.approx(4 * np.exp(-np.arange(20) / 10), rel=1e-6)


def test_a_caller_sets_a_state_as_an_event_would():
    simulation = Simulation(decay(), inputs=["U.x"])
    simulation.step(10)
    simulation.step(5, {"U.x": 3.0})
    assert simulation["U.x"] == simulate(decay(interventions=[{"at": 10, "target": "U.x", "value": 3}]))["U.x"][15]


@pytest.mark.parametrize(("address", "factor"), [("U.x0", 2), ("U.x", 1)])
def test_a_sweep_of_first_values_does_not_load_again(address, factor, monkeypatch):
    builds, build = [], loading.build
    monkeypatch.setattr(loading, "build", lambda *arguments: builds.append(1) or build(*arguments))
    scenario = decay("2 * x0", custom=[{"id": "late", "op": "delay", "delay": 30, "inputs": {"u": "U.x"}}])
    table = sweep(scenario, {address: np.arange(1.0, 21)}, measures=["U.x.max", "late.max"])
    assert table["U.x.max"].tolist() == table["late.max"].tolist() == (factor * table[address]).tolist()
    assert len(builds) <= 2


def test_a_first_value_outside_its_limits_is_refused():
    problem = refusal(decay({"initial": 350, "min": 0, "max": 100}))
    assert (problem.location, problem.reason) == (
        "models.m.states.x",
        "the first value of U.x, 350, is above its max, 100",
    )
    limited = decay({"initial": "x0", "max": "top"})
    assert "above its max, 50" in refusal(limited, overrides={"U.x0": 51}).reason
    assert sweep(limited, {"U.x0": [1, 2, 3, 51]}, measures=["U.x.max"]).failed.tolist() == [False] * 3 + [True]


def test_a_parameter_is_a_limit_that_events_move():
    events = [{"at": 0, "target": "U.k", "value": -0.5}, {"at": 12, "target": "U.top", "value": 20}]
    x = simulate(decay({"initial": 1, "max": "top"}, interventions=events))["U.x"]
    assert x[:12] == pytest.approx(np.minimum(np.exp(np.arange(12) / 2), 50), rel=1e-6)
    assert x[13:].tolist() == [20] * 7


@pytest.mark.parametrize(
    ("event", "place", "advice"),
    [
        ({"target": "U.y", "value": 1}, "interventions[0].target", "U.x"),
        ({"target": "U.x", "value": 1, "over": 5}, "interventions[0]", "add a port"),
        ({"target": "U.x", "value": -1}, "interventions[0].value", "at least 0"),
    ],
)
def test_a_setting_that_cannot_be_is_refused(event, place, advice):
    problem = refusal(decay({"initial": 1, "min": 0}, interventions=[{"at": 1} | event]))
    assert problem.location == place
    assert advice in problem.fix
