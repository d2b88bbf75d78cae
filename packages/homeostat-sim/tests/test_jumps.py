"""Jumps, strides, and the functions and wires that models can use."""

import numpy as np
import pytest
from scipy.special import erf

from homeostat_sim import RunError, Simulation, simulate
from homeostat_sim.authoring import explain
from support.plants import both_back_ends, errors, single


def ball(duration, dt, floor=0, **limits):
    jumps = {"bounce": {"when": f"h < {floor}", "set": {"v": "-0.9 * v"}}}
    states = {"h": {"initial": floor + 10, **limits}, "v": 0}
    return single(duration, dt, states=states, rates={"h": "v", "v": "-9.81"}, jumps=jumps)


def ball_height(t):
    speed = np.sqrt(2 * 9.81 * 10)
    since = t + speed / 9.81
    while since > 2 * speed / 9.81 and speed > 1e-9:
        since, speed = since - 2 * speed / 9.81, 0.9 * speed
    return max(speed * since - 9.81 / 2 * since**2, 0)


@pytest.mark.parametrize("dt", [0.001, 0.1, 5])
def test_a_ball_bounces(dt):
    run = simulate(ball(25, dt) | {"output": {"every": max(dt, 0.1)}})
    assert run["M.h"] == pytest.approx([ball_height(t) for t in run.seconds], abs=1e-6)


@pytest.mark.parametrize("dt", [0.01, 1, 30])
@pytest.mark.parametrize("floor", [0, 3])
def test_a_ball_that_bounces_without_end_is_refused_with_advice_that_works(dt, floor):
    with pytest.raises(RunError) as caught:
        simulate(ball(60, dt, floor))
    problem = caught.value.problem
    assert (problem.code, problem.location) == ("endless_jump", "models.m.jumps.bounce")
    assert "`flying: 1`, have the jump set it to `v < -0.01`" in problem.fix
    scenario = ball(60, dt, floor, min=floor)
    model = scenario["models"]["m"]
    model["states"]["flying"], model["jumps"]["bounce"]["set"]["flying"] = 1, "v < -0.01"
    model["rates"] = {"h": "v * flying", "v": "-9.81 * flying"}
    run = simulate(scenario)
    assert run["M.h"] == pytest.approx([floor + ball_height(t) for t in run.seconds], abs=1e-3)


def test_jumps_that_undo_each_other_are_refused():
    jumps = {"on": {"when": "x < 1", "set": {"x": 1}}, "off": {"when": "x > 0.5", "set": {"x": 0}}}
    with pytest.raises(RunError, match="fires without end, in the step that begins at 0s"):
        simulate(single(states={"x": 0}, jumps=jumps))


@pytest.mark.parametrize("dt", [1, 60, 1800])
def test_a_batch_sequence(dt):
    """Fill, heat to 80 degrees, hold and drain, with each change at its exact moment."""
    rates = {
        "V": "0.002 if phase == 0 else -0.004 if phase == 3 else 0",
        "T": "(120 - T) / 900 if phase == 1 else 0",
        "timer": "1",
    }
    jumps = {
        "full": {"when": "phase == 0 and V >= 1", "set": {"phase": 1}},
        "hot": {"when": "T >= 80", "set": {"phase": 2, "timer": 0}},
        "done": {"when": "phase == 2 and timer >= 1200", "set": {"phase": 3}},
        "empty": {"when": "phase == 3 and V <= 0", "set": {"phase": 0, "T": 20, "batches": "batches + 1"}},
    }
    states = {"V": {"min": 0, "max": 1}, "T": 20, "timer": 0, "phase": 0, "batches": 0}
    run = simulate(single("6h", dt, states=states, rates=rates, jumps=jumps))
    ends = np.cumsum([0, 500, 900 * np.log(2.5), 1200, 250])
    batches, t = np.divmod(run.seconds, ends[-1])
    assert run["M.batches"].tolist() == batches.tolist()
    assert run["M.V"] == pytest.approx(np.interp(t, ends, [0, 1, 1, 1, 0]), abs=1e-5)
    assert run["M.T"] == pytest.approx(np.clip(120 - 100 * np.exp((500 - t) / 900), 20, 80), rel=1e-5)


@pytest.mark.slow
def test_new_values_come_from_the_old_ones_and_a_jump_fires_once():
    jumps = {"swap": {"when": "u > 0", "set": {"x[i in 1..2]": "x[3 - i]"}}}
    scenario = single(6, ports={"u": 0}, states={"x": {"initial": [1, 2]}}, jumps=jumps)
    scenario["interventions"] = [{"at": at, "target": "M.u", "value": u} for at, u in ((1, 1), (3, 0), (4, 1))]
    run = simulate(scenario)
    assert (run["M.x[1]"].tolist(), run["M.x[2]"].tolist()) == ([1, 1, 2, 2, 2, 1], [2, 2, 1, 1, 1, 2])
    assert ("M.u", "M.x[1]") in {(edge.cause, edge.effect) for edge in run.graph}
    assert "when u > 0, the jump swap sets x[i in 1..2] to x[3 - i]" in str(explain(run.plant))


def test_a_jump_of_a_state_that_does_not_exist():
    scenario = ball(1, 1)
    scenario["models"]["m"]["jumps"]["bounce"]["set"] = {"vv": 0}
    (problem,) = errors(scenario)
    assert (problem.location, problem.reason) == ("models.m.jumps.bounce.set.vv", "`vv` is not a state")
    assert "Did you mean `v`?" in problem.fix


@pytest.mark.slow
def test_jumps_and_strides_are_the_same_in_both_back_ends():
    kick = {"at": 1, "target": "M.v", "value": 3, "lanes": [1]}
    native, interpreted = both_back_ends(ball(4, 0.1) | {"lanes": 2, "interventions": [kick]})
    np.testing.assert_array_equal(native, interpreted)


@pytest.mark.parametrize("fast", [1, 1e5])
def test_a_stride_does_not_pass_over_a_pulse(fast):
    rates = {"t": "1", "dose": "exp(-((t - 5000) / 3) ** 2)", "lag": f"{fast} * (t - lag)", "on": "sin(t / 20) > 0.99"}
    run = simulate(single(6000, states=dict.fromkeys(rates, 0), rates=rates))
    assert run["M.dose"] == pytest.approx(1.5 * np.sqrt(np.pi) * (1 + erf((run.seconds - 5000) / 3)), abs=1e-5)
    assert run["M.on"][-1] == pytest.approx(48 * 40 * np.arccos(0.99), rel=1e-6)


@pytest.mark.parametrize("fast", [1, 1e4])
def test_stepping_through_strides_gives_the_numbers_of_simulate(fast):
    scenario = single(
        400, ports={"u": 1}, states={"x": 0, "y": 0}, rates={"x": "(u - x) / 90", "y": f"{fast} * (x * x - y)"}
    )
    run = simulate(scenario | {"interventions": [{"at": 150, "target": "M.u", "value": 2}]})
    simulation = Simulation(scenario, inputs=["M.u"])
    for t in range(0, 390, 10):
        snapshot = simulation.snapshot()
        simulation.step(7, {"M.u": 9.0})
        simulation.restore(snapshot)
        simulation.step(10, {"M.u": 1.0 if t < 150 else 2.0})
        assert simulation["M.y"] == run["M.y"][t + 10]


@pytest.mark.parametrize("dt", [1, 250])
def test_floor_and_remainder_are_followed_within_a_step(dt):
    rates = {"t": "1", "dosed": "1 if t % 100 < 0.5 else 0", "stairs": "floor(-t / 100)"}
    run = simulate(single(1250, dt, states=dict.fromkeys(rates, 0), rates=rates, signals={"left": "-7 % 3"}))
    assert (run["M.dosed"][1000 // dt], run["M.stairs"][1000 // dt]) == pytest.approx((5, -5500), rel=1e-6)
    assert run["M.left"][0] == 2


def test_interp_is_numpys():
    xs, ys = [1, 2.5, 4, 8], [3, -1, 0, 5]
    signals = {"a": "interp(t, xs, ys)", "b": f"interp(t, {xs}, {ys})"}
    rates = {"t": "1", "area": "a"}
    run = simulate(
        single(11, parameters={"xs": xs, "ys": ys}, states={"t": 0, "area": 0}, signals=signals, rates=rates)
    )
    assert run["M.a"] == pytest.approx(np.interp(run.seconds, xs, ys))
    assert run["M.b"] == pytest.approx(run["M.a"])
    assert run["M.area"][-1] == pytest.approx(3 + 1.5 - 0.75 + 10 + 10, rel=1e-8)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("interp(1, xs, xs)", "in `xs` 1 follows 2"),
        ("interp(1, [0, 0], xs)", "must increase"),
        ("interp(1, [0, 1, 2], xs)", "3 points and 2 values"),
        ("interp(1, 2, xs)", "no array or list"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused(text, reason):
    (problem,) = errors(single(parameters={"xs": [2, 1]}, signals={"y": text}))
    assert reason in problem.reason


def test_time_in_days():
    assert simulate(single("2d", "1d", time="d", states={"x": 1}, rates={"x": "-x"}))["M.x"][1] == pytest.approx(
        1 / np.e
    )


def test_one_wire_joins_whole_arrays():
    scenario = single(ports={"u[1..12]": 0}, signals={"y[i in 1..12]": "u[i] + i"})
    scenario["units"] += [{"id": "N", "template": "m"}, {"id": "O", "template": "m"}]
    scenario["exogenous"] = [{"target": "N.u", "from": "M.y"}, {"target": "O.u", "from": "N.y[3]"}]
    run = simulate(scenario)
    assert [(run[f"N.y[{i}]"][0], run[f"O.u[{i}]"][0]) for i in range(1, 13)] == [(2 * i, 6) for i in range(1, 13)]
    scenario["models"]["m"]["signals"] = {"y[i in 1..3]": "u[i]"}
    assert errors(scenario)[0].reason == "`M.y` has 3 elements, and `N.u` has 12"


@pytest.mark.parametrize(("when", "times"), [("abs(t - 7.3) < 0.01", 1), ("t % 2 < 0.01", 10), ("floor(t / 3) > n", 6)])
def test_a_brief_condition_fires_within_a_long_step(when, times):
    jumps = {"count": {"when": when, "set": {"n": "n + 1"}}}
    assert simulate(single(39, 19.5, states={"t": 0, "n": 0}, rates={"t": 1}, jumps=jumps))["M.n"][1] == times


def test_a_condition_that_could_never_be_seen_to_hold_is_refused():
    (problem,) = errors(single(states={"x": 0}, rates={"x": 0.7}, jumps={"reset": {"when": "x == 1", "set": {"x": 0}}}))
    assert (problem.location, problem.fix) == ("models.m.jumps.reset.when", "Compare it with `>=` or `<=`.")


def counted(when):
    model = {"states": {"t": 0, "n": 0, "x[1..2]": 0}, "rates": {"t": 1, "x[1]": 1, "x[2]": 0}}
    model["signals"] = {"later": "2 * scaled", "scaled": "0.8 * t", "hour": "floor(t)"}
    model["solves"] = {"z": {"zero": "z - scaled", "between": [-1, 99]}}
    return single(20, 20, **model, jumps={"count": {"when": when, "set": {"n": "n + 1"}}}) | {"duration": 40}


@pytest.mark.parametrize("when", ["t % 8 == 0", "n < 1 and later == 2", "5 == 2 * t", "x[1] - 1 == 0", "z == 2"])
def test_equality_with_anything_that_moves_smoothly_is_refused(when):
    (problem,) = errors(counted(when))
    assert "moves smoothly" in problem.reason


@pytest.mark.parametrize(
    ("when", "times"), [("hour % 8 == 0", 3), ("t % 8 < 1", 3), ("min(t, 3) == 3", 1), ("x[2] == 0 < t", 1)]
)
def test_equality_with_a_value_that_rests_fires(when, times):
    assert simulate(counted(when))["M.n"][1] == times


def test_a_state_that_chatters_on_a_floor_gets_advice_that_works():
    with pytest.raises(RunError, match="steps back and forth without end") as caught:
        simulate(single(states={"x": 0}, rates={"x": "2.5 - floor(x)"}))
    steps = "(x >= 1) + (x >= 2) + (x >= 3)"
    assert steps in caught.value.problem.fix
    assert simulate(single(states={"x": 0}, rates={"x": f"2.5 - ({steps})"}))["M.x"][-1] == pytest.approx(3)
