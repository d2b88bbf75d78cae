"""Inputs that could give a wrong number in silence. Each gives the true one, a warning or a refusal."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from homeostat_sim import RunError, ScenarioError, Simulation, linearize, load, margins, simulate, sweep
from homeostat_sim._engine.quiet_run import QuietRun
from support.plants import single


def case(name, **changes):
    return yaml.safe_load((Path(__file__).parent / "fixtures" / "equations" / f"{name}.yaml").read_text()) | changes


def codes(scenario):
    return [warning.code for warning in simulate(scenario).warnings]


@pytest.mark.parametrize("dt", [1, 60, 300])
def test_a_state_that_decays_keeps_its_relative_accuracy(dt):
    run = simulate(case("decayed-state", dt=dt))
    assert run["U.N"] == pytest.approx(1e12 * np.exp(-2.302585093 * run.seconds / 60), rel=1e-5, abs=0)


def test_tolerance_sets_the_accuracy():
    def error(**changes):
        return abs(simulate(case("decayed-state", **changes))["U.N"][3] / (1e12 * np.exp(-2.302585093 * 15)) - 1)

    assert error(tolerance=1e-11) < 1e-9 < error() < 1e-5 < error(tolerance=1e-3)


@pytest.mark.parametrize("dt", [1, 600, 3600])
def test_a_culture_that_is_killed_grows_back(dt):
    assert simulate(case("kill-and-regrow", dt=dt))["U.x"][30 * 3600 // dt] == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("dt", [0.05, 1, 5, 20])
@pytest.mark.parametrize("seed", range(8))
def test_random_decay_and_regrowth_follow_their_closed_forms(seed, dt):
    """A logistic culture, an exponential one, and a parent with its daughter, which may be far faster."""
    rng = np.random.default_rng(seed)
    first, k, capacity = 10 ** rng.uniform(-12, 12), rng.uniform(0.05, 2), rng.uniform(2, 100)
    fast, back = 10 ** rng.uniform(0.5, 5), rng.uniform(0.5, 1.5)
    scenario = single(
        100,
        dt,
        parameters={"first": first, "k": k, "capacity": capacity * first, "fast": fast},
        ports={"sign": -1},
        states={"x": "first", "y": "first", "parent": "first", "daughter": 0},
        rates={
            "x": "sign * k * x * (1 - x / capacity)",
            "y": "sign * k * y",
            "parent": "-k * parent",
            "daughter": "k * parent - fast * daughter",
        },
    )
    run = simulate(scenario | {"interventions": [{"at": 40, "target": "M.sign", "value": back}]})
    t = run.seconds
    grown = np.exp(k * np.where(t < 40, -t, back * (t - 40) - 40))
    exact = {
        "M.x": first * grown * capacity / (capacity - 1 + grown),
        "M.y": first * grown,
        "M.parent": first * np.exp(-k * t),
        "M.daughter": first * k / (fast - k) * (np.exp(-k * t) - np.exp(-fast * t)),
    }
    for name, values in exact.items():
        assert run[name] == pytest.approx(values, rel=1e-5, abs=0), name


@pytest.mark.slow
def test_a_threshold_on_a_decayed_state_is_located():
    run = simulate(single(60, 20, states={"N": 1e12, "wait": 0}, rates={"N": "-N", "wait": "1 if N > 1e-3 else 0"}))
    assert run["M.wait"][-1] == pytest.approx(15 * np.log(10), rel=1e-6)


@pytest.mark.slow
def test_a_batch_that_would_be_over_before_time_zero_is_refused():
    scenario = case("batch-over-before-zero")
    for study in (simulate, Simulation, lambda s: sweep(s, {"seed": [1]}, measures=["U.X.final"]).best("U.X.final")):
        with pytest.raises((RunError, ValueError), match=r"`init: none`.*`init: steady`|no point ran"):
            study(scenario)
    run = simulate(scenario | {"init": "none"})
    assert (run["U.T"][0], run["U.X"][0], run.warnings) == (293, 0, ())
    assert codes(scenario | {"init": "steady"}) == ["start_moved"]
    assert linearize(scenario, inputs=[], outputs=[]).point["U.T"] == pytest.approx(353)


def test_a_plant_that_something_moves_may_start_settled():
    scenario = case("batch-over-before-zero", interventions=[{"at": 60, "target": "U.T", "value": 300}])
    assert codes(scenario) == ["start_moved"]


def fed(source, dt):
    scenario = single(2000 * dt, dt, ports={"u": 0}, states={"total": 0}, rates={"total": "u"})
    return simulate(scenario | {"exogenous": [{"target": "M.u", "source": source}]})


@pytest.mark.parametrize("period", [7, 59, 60, 61, 120])
def test_a_wave_that_is_faster_than_dt_gives_its_mean_over_the_step(period):
    run = fed({"kind": "sine", "mean": 2, "amplitude": 5, "period": period}, 60)
    t, speed = run.seconds, 2 * np.pi / period
    assert run["M.total"] == pytest.approx(2 * t + 5 * (1 - np.cos(speed * t)) / speed, rel=1e-9)


@pytest.mark.parametrize(
    "source",
    [
        {"kind": "ou", "mean": 1, "std": 2, "tau": 10},
        {"kind": "prbs", "low": 0, "high": 2, "hold": 5},
        {"kind": "random_curve", "mean": 1, "amplitude": 2, "shortest": 4, "longest": 6},
        {"kind": "random_sawtooth", "shortest": 4, "longest": 6, "fall": 2},
    ],
    ids=lambda source: source["kind"],
)
def test_a_random_source_that_is_faster_than_dt_moves_a_plant_as_it_does_at_a_fine_step(source):
    coarse = fed(source, 100)["M.u"]
    scenario = {"duration": 200_000, "dt": 0.25, "exogenous": [{"target": "u", "source": source}]}
    fine = simulate(scenario)["u"].reshape(2000, -1).mean(axis=1)
    assert (coarse.mean(), coarse.std()) == pytest.approx((fine.mean(), fine.std()), rel=0.1, abs=0.02)


def test_final_is_the_value_at_the_end():
    table = sweep(case("final-is-a-step-early"), {"U.k": [0.001]}, measures=["U.x.final"])
    assert table["U.x.final"] == pytest.approx(1 - np.exp(-3.6), rel=1e-6)


def test_a_first_value_is_not_clamped():
    with pytest.raises(ScenarioError, match="350, is above its max, 100"):
        load(case("initial-clamped"))


@pytest.mark.parametrize("between", [[1e-4, 6e-4], [1e-4, 10]])
def test_a_range_with_several_roots_is_refused(between):
    scenario = case("middle-root")
    scenario["models"]["propane"]["solves"]["v"]["between"] = between
    with pytest.raises(RunError, match=r"(?s)more than one root.*0\.00017.*Narrow `between`"):
        simulate(scenario)
    scenario["models"]["propane"]["solves"]["v"]["between"] = [4e-4, 10]
    vapour = np.roots([30e5, -30e5 * 9.05e-5 - 8.314 * 340, 0.9391, -0.9391 * 9.05e-5]).max()
    assert simulate(scenario)["U.v"] == pytest.approx(vapour, rel=1e-9)


def test_joint_ranges_with_several_roots_are_refused():
    solves = {"a": {"zero": "a * b - 6", "between": [0, 5]}, "b": {"zero": "a + b - 5", "between": [0, 5]}}
    with pytest.raises(RunError, match="more than one root"):
        simulate(single(solves=solves))


@pytest.mark.parametrize("dt", [0.01, 1, 20])
def test_each_branch_of_a_condition_may_guard_its_root(dt):
    run = simulate(case("two-way-valve", dt=dt))
    difference = np.maximum(np.sqrt(2) - 0.1 * run.seconds, 0) ** 2
    assert run["U.a"] == pytest.approx(1 + difference / 2, abs=1e-6)
    assert np.isfinite(run["U.q"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("dt", [1, 60])
def test_bsm1_starts_at_its_published_steady_state(dt):
    assert simulate(case("bsm1-does-not-settle", dt=dt))["P.SNH[5]"] == pytest.approx(1.733331, rel=1e-6)


@pytest.mark.parametrize("dt", [1, 30, 60, 120])
def test_a_steady_state_is_solved_for_whatever_the_step(dt, monkeypatch):
    monkeypatch.delattr(QuietRun, "window")
    assert simulate(case("settling-cliff", dt=dt))["U.profit"] == pytest.approx(190.9906, abs=1e-4)


def test_a_steady_state_that_depends_on_the_path_is_as_accurate_as_a_run():
    """A first-order and a second-order reaction compete for A, so that B ends at log(2)."""
    run = simulate(single(states={"A": 1, "B": 0}, rates={"A": "-A - A * A", "B": "A + 0 * B"}) | {"init": "steady"})
    assert run["M.B"][0] == pytest.approx(np.log(2), rel=1e-6)


def test_events_between_steps_are_warned_of():
    (warning,) = simulate(case("events-rounded")).warnings
    assert (warning.code, warning.location) == ("off_grid", "interventions[0].at")
    assert warning.reason.startswith("1min falls between steps, so it acts at 10min (4 times in all")
    assert warning.fix.startswith("Use dt: 1min")
    advised = simulate(case("events-rounded", dt="1min"))
    assert (advised["U.x"][-1], advised.warnings) == (pytest.approx(12), ())


def test_a_drawn_time_may_fall_between_steps():
    events = [{"at": {"uniform": [60, 500]}, "target": "U.u", "value": 1}]
    assert codes(case("events-rounded", interventions=events)) == []


def test_a_step_that_costs_a_loop_its_phase_margin_is_warned_of():
    (warning,) = simulate(case("no-phase-warning")).warnings
    assert (warning.code, warning.fix) == ("step_too_coarse", "Use dt: 5s.")
    ideal = margins(case("no-phase-warning", dt=0.1), "C").phase_margin
    for dt in (5, 15, 30, 60):
        lost = ideal - margins(case("no-phase-warning", dt=dt), "C").phase_margin
        assert bool(codes(case("no-phase-warning", dt=dt))) == (lost > 17)


def test_an_override_of_an_element_counts_as_the_model_does():
    scenario = single(parameters={"k": [1, 2, 3]}, signals={"y": "k[1] + 10 * k[2]"})
    scenario["units"][0]["k"] = [4, 5, 6]
    assert simulate(load(scenario, overrides={"M.k[1]": 7}))["M.y"][0] == 57


@pytest.mark.slow
def test_a_plant_that_swings_between_two_steady_states_settles_in_the_one_that_a_run_ends_in():
    rates = {"x": "v", "v": "x - x ** 3 - 0.1 * v"}
    scenario = single(400, 400, states={"x": {"start": "steady"}, "v": {"start": "steady"}}, rates=rates)
    grid = {"M.x": np.linspace(-3, 3.1, 12), "M.v": np.linspace(-3, 2.9, 12)}
    ends = [sweep(scenario | {"init": init}, grid, measures=["M.x.final"])["M.x.final"] for init in ("steady", "none")]
    assert ends[0] == pytest.approx(ends[1], abs=1e-5)
