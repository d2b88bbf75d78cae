"""Visibility, settling, feasibility and the causal graph."""

import numpy as np
import pytest

from homeostat_sim import feasibility, settling, simulate, visibility
from support.plants import loop


def disturbed(*faults, seed=0, **top):
    source = {"target": "FIC-101.pressure", "source": {"kind": "ou", "std": 0.2, "tau": "10min"}}
    events = [{"at": "3h", "target": "FIC-101", **fault} for fault in faults]
    top = {"output": {"every": 10}} | top
    return simulate(
        loop(
            duration="9h",
            unit={"sensor": "magnetic_flowmeter"},
            seed=seed,
            exogenous=[source],
            interventions=events,
            **top,
        )
    )


def delays(run):
    return {(v.fault.kind, v.signal): None if v.at is None else v.at - v.fault.at for v in visibility(run)}


@pytest.mark.parametrize("seed", range(10))
def test_feedback_hides_a_bias_on_the_reading_and_shows_it_on_the_output(seed):
    found = delays(disturbed({"fault": "sensor_bias", "magnitude": 3}, seed=seed))
    assert 0 <= found.pop(("sensor_bias", "FIC-101.out")) < 900
    assert set(found.values()) == {None}


@pytest.mark.parametrize("kind", ["sensor_noise", "sensor_frozen", "sensor_dropout"])
@pytest.mark.parametrize("every", [1, 10, 60])
def test_faults_that_move_no_mean_still_show(kind, every):
    assert 0 <= delays(disturbed({"fault": kind}, output={"every": every}))[kind, "FT-101"] <= 1800


def test_a_tiny_fault_stays_hidden_even_beside_a_large_one():
    found = delays(disturbed({"fault": "sensor_gain", "magnitude": 1.0002}, {"fault": "sensor_bias", "magnitude": 5}))
    assert found["sensor_gain", "FIC-101.out"] is None
    assert found["sensor_bias", "FIC-101.out"] is not None


def test_the_threshold_is_three_standard_errors():
    def shows(size):
        fault = {"at": "1h", "target": "FIC-101", "fault": "sensor_bias", "magnitude": size}
        run = simulate(loop(duration="3h", unit={"sensor": "magnetic_flowmeter", "mode": "MAN"}, interventions=[fault]))
        return visibility(run, signals=["FT-101"])[0].at is not None

    three = 3 * 0.5 / np.sqrt(1800)
    assert (shows(0.8 * three), shows(1.2 * three)) == (False, True)


def test_a_twin_is_the_run_without_the_fault():
    np.testing.assert_array_equal(disturbed({"fault": "valve_stuck"}).twin()["FT-101"], disturbed()["FT-101"])


def test_settling_time_of_a_first_order_loop():
    regimes = {"A": {"FIC-101.sp": 50}, "B": {"FIC-101.sp": 80}, "C": {"FIC-101.sp": 200}}
    plan = {"start": "A", "production": [{"at": 100, "to": "B"}, {"at": 2000, "to": "C"}]}
    # Ti = tau cancels the pole, which leaves a closed loop with time constant tau/(Kc·K) = 100 s.
    run = simulate(loop(dt=0.1, unit={"theta": 0, "tau": 50, "Ti": 50, "Kc": 0.5}, regimes=regimes, plan=plan))
    reached, out_of_reach = settling(run)
    assert reached.after == pytest.approx(100 * np.log(30 / 0.8), abs=0.5)
    assert out_of_reach.after is None
    assert settling(run, band=3)[0].after == pytest.approx(100 * np.log(10), abs=0.5)
    assert settling(run, hold=1800)[0].after is None


@pytest.mark.parametrize(
    ("unit", "expected"), [({}, True), ({"sp": 99}, True), ({"K": 0.4}, False), ({"mode": "MAN", "man_out": 49}, False)]
)
def test_feasibility(unit, expected):
    assert feasibility(simulate(loop(unit=unit)))[0].feasible is expected


def test_the_graph_of_a_loop():
    graph = simulate(loop("temperature_loop", "TIC-1", unit={"sensor": "thermocouple"})).graph
    assert {(e.cause, e.effect): e.lag for e in graph if not e.cause.endswith(("mode", "man_out", "installed"))} == {
        ("TIC-1.cv", "TT-1"): 0,
        ("TT-1", "TIC-1.out"): 0,
        ("TIC-1.sp", "TIC-1.out"): 0,
        ("TIC-1.out", "TV-1"): 0,
        ("TV-1", "TIC-1.cv"): 61,
        ("TIC-1.feed_temp", "TIC-1.cv"): 1,
    }


def test_the_graph_joins_paths_through_what_is_not_recorded():
    scenario = {"duration": 1, "units": [{"id": "MX-1", "template": "mixer"}]}
    (edge,) = simulate(scenario, signals=["MX-1.prop_a", "AT-1"]).graph
    assert (edge.cause, edge.effect, edge.lag, edge.varies) == ("MX-1.prop_a", "AT-1", 360 + 300, True)


def test_the_graph_of_a_model_follows_its_equations():
    definition = {
        "ports": {"u": 1},
        "states": {"a": 0, "b": 0, "c": 0},
        "signals": {"s": "2 * a"},
        "rates": {"a": "u - a", "b": "s - b", "c": "-c"},
    }
    graph = simulate(
        {"duration": 1, "init": "none", "models": {"m": definition}, "units": [{"id": "M", "template": "m"}]}
    ).graph
    assert {(e.cause, e.effect, e.lag) for e in graph} == {("M.u", "M.a", 1), ("M.a", "M.s", 0), ("M.s", "M.b", 1)}
