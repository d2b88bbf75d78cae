"""Small plants that are easy to get silently wrong. Each is a file in fixtures/equations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from homeostat_sim import Options, RunError, simulate, write_dataset
from support.plants import errors


def case(name, **changes):
    return yaml.safe_load((Path(__file__).parent / "fixtures" / "equations" / f"{name}.yaml").read_text()) | changes


def warning(run, code):
    (found,) = (each for each in run.warnings if each.code == code)
    return f"{found.reason} {found.fix}"


@pytest.mark.parametrize("dt", [1, 10, 60])
def test_wired_bodies_keep_their_energy(dt):
    run = simulate(case("wired-units-create-energy", dt=dt))
    assert 2 * run["A.T"] + 200 * run["B.T"] == pytest.approx(200, rel=1e-12)
    assert run["A.T"][-1] == pytest.approx(200 / 202, rel=1e-6)


def test_a_batch_that_ends_before_time_zero_is_warned_of():
    run = simulate(case("batch-finished-before-start"))
    assert (run["U.A"][0], run["U.B"][0]) == pytest.approx((0, 1))
    assert "U.A starts at 0" in warning(run, "start_moved")
    scenario = case("batch-finished-before-start")
    scenario["models"]["m"]["states"]["A"] = {"initial": 1, "start": "given"}
    advised = simulate(scenario)
    assert advised["U.B"] == pytest.approx(1 - np.exp(-advised.seconds / 3600), abs=1e-7)
    assert not advised.warnings


def test_an_unstable_steady_state_that_is_left_is_warned_of():
    run = simulate(case("unstable-steady-state-left"))
    assert run["U.T"][0] == pytest.approx(324.4754)
    assert "`init: nearest`" in warning(run, "start_moved")
    assert simulate(case("unstable-steady-state-left", init="nearest"))["U.T"][:60] == pytest.approx(350, abs=0.01)


def test_the_evaporator_settles_and_keeps_its_level():
    run = simulate(case("evaporator-steady"))
    assert (run["E.L2"][0], run["E.X2"][0], run["E.P2"][0]) == (1, pytest.approx(25), pytest.approx(50.5, abs=0.01))


def test_a_time_constant_of_116_days():
    assert simulate(case("slow-state-settles-for-ever"))["U.x"] == pytest.approx(2, rel=1e-9)


def test_the_iae_recipe_on_a_plant_that_does_not_rest_at_zero():
    run = simulate(case("integrator-keeps-settling-history"))
    assert (run["iae"][0], run["iae"][-1]) == (0, pytest.approx(187.67, abs=0.005))


def test_a_cancelled_integrator():
    assert simulate(case("tf-cancelled-integrator"))["y"] == pytest.approx(2)


def test_simc_allows_for_an_analyser():
    scenario = case("simc-with-analyzer", interventions=[{"at": 0, "target": "TIC-1.sp", "value": 85}])
    scenario["units"][0] |= {"sensor_noise": 0, "sensor_resolution": 0}
    run = simulate(scenario)
    assert (run["TIC-1.cv"][0], run["TIC-1.cv"][-1]) == pytest.approx((80, 85), abs=1e-3)
    assert run["TIC-1.cv"].max() < 85.5


def test_advice_is_about_the_loop_that_does_not_settle():
    scenario = case("wrong-dt-advice")
    with pytest.raises(RunError) as caught:
        simulate(scenario)
    assert caught.value.problem.fix.startswith("Slow TIC-2 down: lower Kc, or with `tuning: simc`")
    for advised in ({"Kc": 0.5}, {"tuning": "simc"}):
        units = [scenario["units"][0] | advised, scenario["units"][1]]
        run = simulate(scenario | {"units": units})
        assert run.start["TIC-2.cv"] == pytest.approx(run.start["TIC-2.sp"])


def test_two_changes_on_one_step_are_warned_of():
    assert "Use dt: 1s" in warning(simulate(case("events-short-pulse")), "off_grid")
    assert simulate(case("events-short-pulse", dt=1))["U.dosed"][-1] == pytest.approx(3)


def test_a_fault_shorter_than_a_step_is_applied_and_warned_of():
    run = simulate(case("fault-short"))
    assert "shorter than dt" in warning(run, "off_grid")
    assert np.flatnonzero(run["TT-1"] > 90).tolist() == [11]


@pytest.mark.slow
def test_an_event_on_a_first_value_is_warned_of():
    assert "only gives a state its first value" in warning(
        simulate(case("initial-parameter-event-ignored")), "no_effect"
    )


def test_dry_friction_stops():
    run = simulate(case("model-dry-friction"))
    assert run["U.w"] == pytest.approx(np.maximum(10 - run.seconds / 2, 0), abs=1e-6)


def test_a_short_pulse_is_not_stepped_over():
    assert simulate(case("model-short-pulse"))["U.dosed"][-1] == pytest.approx(10, rel=1e-6)


def test_a_thermostat_slides():
    run = simulate(case("model-thermostat"))
    assert run["U.T"] == pytest.approx(np.minimum(100 - 80 * np.exp(-run.seconds / 300), 60), abs=1e-5)


def test_robertson():
    run = simulate(case("robertson-stiff"))
    assert [run[f"R.{x}"][-1] for x in "abc"] == pytest.approx(
        [0.0389833771, 1.62176832e-7, 0.961016461], rel=1e-5, abs=0
    )


def test_ph_as_a_fast_state():
    assert simulate(case("ph-as-fast-state-hangs"))["U.pH"][0] == pytest.approx(7.025791)


def test_ph_as_a_signal_that_needs_itself_is_told_to_use_solves():
    scenario = case("ph-implicit")
    assert "solves: {pH: {zero: pH - (ITS EXPRESSION), between" in errors(scenario)[0].fix
    model = scenario["models"]["m"]
    model["solves"] = {"pH": {"zero": f"pH - ({model.pop('signals')['pH']})", "between": [0, 14]}}
    assert simulate(scenario)["U.pH"][[0, 60]] == pytest.approx([7.025791, 8.685156])


@pytest.mark.slow
def test_a_clogged_outlet_is_labelled_and_absent_from_the_twin(tmp_path):
    clog = {"at": "1d", "target": "T", "fault": "clog", "magnitude": 0.6}
    scenario = case("own-process-fault-unlabelled", interventions=[clog])
    scenario["models"]["tank"]["faults"] = {"clog": {"parameter": "a", "acts": "factor"}}
    tables = write_dataset(scenario, tmp_path / "data", twins=True, workers=1).tables
    labels, truth, twin = (pd.read_parquet(tables[name]) for name in ("labels", "truth", "twin_truth"))
    assert labels.faulty.tolist() == (labels.time_s >= 86_400).tolist()
    late = labels.time_s > 100_000
    assert truth["T.q"][late].mean() == pytest.approx(0.6 * twin["T.q"][late].mean(), rel=1e-3)


def one_state(rate, state=1, **keys):
    models = {"m": {"states": {"x": state}, "rates": {"x": rate}}}
    return {"duration": 60, "models": models, "units": [{"id": "U", "template": "m"}], **keys}


@pytest.mark.parametrize("growth", [1e-3, 1])
def test_growth_fails_to_settle_at_once_and_the_advice_works(growth):
    ticks = iter(range(5000))  # running on after the overflow would use these up
    with pytest.raises(RunError, match=r"(?s)U.x became infinite while.*`init: none`.*`init: nearest`"):
        simulate(one_state(f"{growth} * x"), options=Options(progress=lambda *_: next(ticks)))
    run = simulate(one_state(f"{growth} * x", init="none"))
    assert run["U.x"] == pytest.approx(np.exp(growth * run.seconds), 1e-5)
    assert simulate(one_state(f"{growth} * (x - 2)", init="nearest"))["U.x"][0] == pytest.approx(2)


def test_a_tank_that_runs_dry_is_told_of_its_minimum():
    with pytest.raises(RunError, match="`min: 0`"):
        simulate(one_state("-0.1 * sqrt(x) - 0.01", 4, init="none"))
    run = simulate(one_state("-0.1 * sqrt(x)", {"initial": 4, "min": 0}, init="none"))
    assert run["U.x"] == pytest.approx(np.maximum(2 - 0.05 * run.seconds, 0) ** 2, abs=1e-6)


@pytest.mark.parametrize(("lanes", "threads"), [(1, 2), (17, 1), (17, 2)])
def test_costly_equations_report_progress_within_a_chunk(lanes, threads):
    spring = {"states": {"x": 1, "v": 0}, "rates": {"x": "v", "v": "-1e6 * x"}}
    scenario = one_state("0", init="none", lanes=lanes, duration=1000) | {"models": {"m": spring}}
    seen = []

    def progress(done, total):
        seen.append(done / total)
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(scenario, options=Options(progress=progress, threads=threads))
    assert 0 < seen[-1] < 0.5


@pytest.mark.parametrize("function", ["log10", "log2", "log1p", "expm1", "tan", "sinh", "cosh", "sign"])
def test_the_advice_for_a_missing_function_gives_its_value(function):
    (error,) = errors(one_state(f"{function}(x)"))
    scenario = one_state("0", 0.7, init="none", duration=1)
    scenario["models"]["m"]["signals"] = {"y": error.fix.removeprefix("Write ").removesuffix(".")}
    assert simulate(scenario)["U.y"][0] == pytest.approx(getattr(np, function)(0.7))


@pytest.mark.parametrize(
    ("rate", "advice"),
    [
        ("atan(x)", "`solves`"),
        ("sin(t)", "a state whose rate is 1"),
        ("pi * x", "3.14159"),
        ("np.exp(x)", "Write `exp` alone"),
        ("if x > 1 then 1 else 0", "Write a choice"),
        ("x > 1 && x != 2", "Write `and`"),
        ("dx = -x", "right-hand side"),
        ("2x >= 1", "Write each product"),
    ],
)
def test_other_languages_habits_get_their_own_advice(rate, advice):
    (error,) = errors(one_state(rate))
    assert advice in error.fix


def test_a_derived_parameter_and_a_first_value_on_a_unit_are_told_where_to_go():
    scenario = one_state("-x", units=[{"id": "U", "template": "m", "x": 5}])
    assert "`initial`" in errors(scenario)[0].fix
    scenario["models"]["m"]["parameters"] = {"a": 2, "b": "2 * a"}
    assert "`signals`" in errors(scenario)[0].fix


def test_a_division_by_a_state_that_runs_out_is_not_blamed_on_dt_alone():
    with pytest.raises(RunError, match=r"(?s)division by.*`init: none`"):
        simulate(one_state("-0.001 / x"))
    run = simulate(one_state("-0.001 / x", init="none"))
    assert run["U.x"] == pytest.approx(np.sqrt(1 - 0.002 * run.seconds))
