"""Predictive control against closed forms and SciPy, and in closed loop on plants that differ from its model."""

from importlib.resources import files

import numpy as np
import pytest
from scipy import optimize

from homeostat_sim import MPC, RunError, ScenarioError, Simulation, load
from homeostat_sim._estimation.box import box_minimum

KEPT = np.exp(-0.1)


def lag(gain=2, disturbance=None, **keys):
    model = {"parameters": {"K": gain}, "ports": {"u": 0, "d": 0}, "states": {"x": 0}}
    model["rates"] = {"x": "(K * u + d - x) / 10"}
    scenario = {"duration": 150, "init": "none", "models": {"m": model}, "units": [{"id": "U", "template": "m"}]}
    return scenario | ({"exogenous": [{"target": "U.d", "source": disturbance}]} if disturbance else {}) | keys


def tracker(scenario=None, **arguments):
    usual = {"inputs": {"U.u": (-3, 3)}, "cost": "(U.x - 1) ** 2", "horizon": 20, "readings": ["U.x"]}
    return MPC(scenario or lag(), **(usual | arguments))


@pytest.mark.parametrize("seed", range(5))
def test_the_box_minimum_is_scipys(seed):
    rng = np.random.default_rng(seed)
    matrix, wanted = rng.normal(size=(40, 30)), 3 * rng.normal(size=40)
    low, high = -rng.random(30) * (rng.random(30) < 0.8) - 1e-12, rng.random(30)
    expected = optimize.lsq_linear(matrix, wanted, (low, high), "bvls").x
    assert box_minimum(matrix.T @ matrix, -matrix.T @ wanted, low, high) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("high", "dt"), [(3, 1), (0.8, 1), (0.8, 0.25)])
def test_the_plan_of_a_linear_plant_is_that_of_bounded_least_squares(high, dt):
    mpc = tracker(lag(dt=dt), inputs={"U.u": (-3, high)}, move_cost={"U.u": 0.25}, every=1)
    first = mpc.step({"U.x": 0.2})
    ages = np.subtract.outer(np.arange(21), np.arange(20)) - 1
    effects = np.where(ages >= 0, 2 * (1 - KEPT) * KEPT**ages, 0)
    matrix = np.vstack([effects, 0.5 * (np.eye(20) - np.eye(20, k=-1))])
    best = optimize.lsq_linear(matrix, np.r_[1 - 0.2 * KEPT ** np.arange(21), np.zeros(20)], (-3, high), "bvls").x
    assert mpc.plan["U.u"][:20] == pytest.approx(best, abs=2e-3)
    assert first == {"U.u": mpc.plan["U.u"][0]}
    assert mpc.plan["U.x"] == pytest.approx(effects @ best + 0.2 * KEPT ** np.arange(21), abs=2e-3)


@pytest.mark.slow
def test_with_a_wander_in_its_model_it_leaves_no_offset_on_another_plant():
    mpc = tracker(lag(disturbance={"kind": "ou", "std": 1, "tau": "10h"}), noise={"U.x": 0.01}, move_cost={"U.u": 0.1})
    real = lag(gain=1.4, disturbance={"kind": "constant", "value": -0.7})
    first, again = mpc.rehearse(real), mpc.rehearse(Simulation(real, inputs=["U.u"]))
    assert first.signals["U.x"][-1] == pytest.approx(1, abs=2e-3)
    moves = np.diff(first.signals["U.u"], prepend=0)
    assert first.cost == again.cost == pytest.approx(np.sum((first.signals["U.x"] - 1) ** 2) + 0.1 * moves @ moves)
    assert (mpc.time, mpc.plan) == (0, {})


def test_it_acts_ahead_of_what_is_known_to_come_and_of_the_scenarios_events():
    told = tracker(known=["U.d"], cost="U.x ** 2", inputs={"U.u": (-0.5, 0.5)})
    scheduled = lag(interventions=[{"at": 5, "target": "U.d", "value": 1.5}])
    written = tracker(scheduled, cost="U.x ** 2", inputs={"U.u": (-0.5, 0.5)})
    told.step({"U.x": 0}, future={"U.d": [0] * 5 + [1.5]})
    written.step({"U.x": 0})
    assert told.plan["U.x"][5] < -0.05
    assert told.plan["U.x"] == pytest.approx(written.plan["U.x"], abs=1e-4)


@pytest.mark.slow
def test_it_stores_while_a_price_is_low_and_keeps_to_a_soft_limit():
    cost = "price * U.u + 1000 * max(1 - U.x, U.x - 2, 0) ** 2"
    mpc = tracker(inputs={"U.u": (0, 2)}, cost=cost, known=["price"], horizon=30)
    with pytest.raises(ValueError, match="price has no value yet"):
        mpc.step({"U.x": 1})
    plant = load(lag(duration=60), overrides={"U.x": 1})
    found = mpc.rehearse(plant, future=lambda now: {"price": np.where(now + np.arange(31) < 30, 1, 5)})
    levels = found.signals["U.x"]
    assert levels[[10, 30, 55]] == pytest.approx([1, 2, 1], abs=0.02)
    assert 0.98 < levels.min() < levels.max() < 2.02
    assert found.signals["U.u"][31:36] == pytest.approx(0, abs=1e-3)


@pytest.mark.slow
def test_it_holds_a_reactor_at_its_unstable_steady_state():
    reactor = load(files("homeostat_sim") / "examples" / "exothermic_cstr.yaml", overrides={"dt": "3s"})
    arguments = {"cost": "(R1.T - 350) ** 2", "horizon": "1min", "every": "3s", "move_cost": {"R1.Tc": 0.01}}
    found = MPC(reactor, inputs={"R1.Tc": (270, 330)}, readings=["R1.T", "R1.CA"], **arguments).rehearse(
        reactor, "8min"
    )
    assert found.signals["R1.T"][-40:] == pytest.approx(350, abs=0.05)


@pytest.mark.slow
def test_it_takes_over_a_library_loop_with_dead_time_and_a_noisy_instrument():
    scenario = {
        "duration": "2h",
        "dt": 10,
        "units": [{"id": "TIC-1", "template": "heat_exchanger", "mode": "MAN"}],
        "exogenous": [{"target": "TIC-1.inlet_temp", "source": {"kind": "ou", "mean": 25, "std": 1, "tau": "1h"}}],
    }
    arguments = {"cost": "(TIC-1.cv - 78) ** 2", "horizon": "20min", "every": "1min", "readings": ["TT-1"]}
    mpc = MPC(scenario, inputs={"TIC-1.man_out": (0, 100)}, move_cost={"TIC-1.man_out": 0.01}, **arguments)
    assert np.abs(mpc.rehearse(scenario).signals["TIC-1.cv"][30:] - 78).max() < 0.5


def test_it_follows_a_plant_that_something_else_controls():
    mpc = tracker(lag(disturbance={"kind": "ou", "std": 1, "tau": "10h"}), noise={"U.x": 0.001})
    plant = Simulation(lag(disturbance={"kind": "constant", "value": 0.4}), inputs=["U.u"])
    for step in range(40):
        mpc.observe({"U.x": plant["U.x"] if step % 7 else None, "other": 1}, applied={"U.u": plant["U.u"]})
        plant.step(1, {"U.u": np.sin(step)})
    assert (mpc.time, mpc.estimates["U.d"]) == (39, pytest.approx(0.4, 1e-3))
    assert abs(mpc.innovations["U.x"]) < 0.01


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"inputs": {"U.v": (0, 1)}}, ScenarioError, "U.v"),
        ({"inputs": {"U.u": (1, 0)}}, ScenarioError, "lowest value first"),
        ({"cost": "U.y ** 2"}, ScenarioError, "there is no signal `U.y`"),
        ({"cost": "3"}, ScenarioError, "names no signal"),
        ({"known": ["price"]}, ScenarioError, "neither in the plant nor in the cost"),
        ({"readings": ["U.d"]}, ScenarioError, "would never correct it"),
        ({"move_cost": {"U.x": 1}}, ScenarioError, "cannot be given `move_cost`"),
        ({"horizon": 2, "every": 5}, ValueError, "horizon"),
        ({"moves": 21}, ValueError, "from 1 to 20"),
    ],
)
def test_a_controller_that_cannot_be_right_is_refused(arguments, error, words):
    with pytest.raises(error, match=words):
        tracker(**arguments)


def test_a_bad_call_changes_nothing_and_a_cost_without_a_value_is_named():
    mpc = tracker()
    for arguments in (({"x": 1},), ({"U.x": "high"},), ({"U.x": 0}, {"U.d": 1}), ({"U.x": 0}, None, {"U.u": np.nan})):
        with pytest.raises((KeyError, TypeError, ValueError)):
            mpc.step(*arguments)
    assert mpc.step({"U.x": 0.5}) == tracker().step({"U.x": 0.5})
    with pytest.raises(RunError, match="no value under any plan"):
        tracker(cost="log(U.x - 100)").step({"U.x": 0})


def test_a_cost_with_corners_comes_near_the_linear_programs_optimum():
    mpc = tracker(cost="abs(U.x - 1) + 0.1 * abs(U.u)", inputs={"U.u": (-1, 1.5)})
    mpc.step({"U.x": 0})
    ages = np.subtract.outer(np.arange(21), np.arange(20)) - 1
    effects, unit = np.where(ages >= 0, 2 * (1 - KEPT) * KEPT**ages, 0), np.eye(21)
    prices = np.r_[[0.1] * 19, 0.2, np.ones(21)]  # the last move also holds on the last row
    sides = np.block([[effects, -unit], [-effects, -unit]])
    best = optimize.linprog(prices, sides, np.r_[np.ones(21), -np.ones(21)], bounds=[(0, 1.5)] * 20 + [(0, 9)] * 21)
    assert np.sum(np.abs(mpc.plan["U.x"] - 1) + 0.1 * np.abs(mpc.plan["U.u"])) == pytest.approx(best.fun, 0.01)
