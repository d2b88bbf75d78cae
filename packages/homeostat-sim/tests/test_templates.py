"""The library's units against SciPy's integration of their equations, and against their balances."""

import numpy as np
import pytest
from scipy import integrate, optimize, signal

from homeostat_sim import RunError, load, simulate
from homeostat_sim._library import TEMPLATES
from support.plants import loop


def change(at, target, value, **more):
    return {"at": at, "target": target, "value": value, **more}


def step_response(num, den, seconds):
    return signal.step((num, den), T=seconds)[1]


@pytest.mark.parametrize(
    ("template", "duration", "dt", "pi", "process", "theta"),
    [
        ("flow_loop", 80, 0.01, (0.8, 5), ([1], [5, 1]), 1),
        ("temperature_loop", 3000, 0.5, (4, 600), ([0.8], [600, 1]), 60),
        ("heat_exchanger", 2000, 0.25, (4, 300), ([0.6], [300, 1]), 30),
        ("level_loop", 6000, 0.5, (1.4, 1200), ([0.5 / 3600 / 6 * 100], [2, 1, 0]), 0),
    ],
)
def test_closed_loops_match_the_continuous_response(template, duration, dt, pi, process, theta):
    run = simulate(loop(template, "X", duration, dt=dt, interventions=[change(0, "X.sp", 1, action="shift")]))
    pade = np.array([theta**4 / 1680, theta**3 / 84, 3 * theta**2 / 28, theta / 2, 1])
    num = np.polymul(np.polymul([pi[0] * pi[1], pi[0]], process[0]), pade * [1, -1, 1, -1, 1])
    den = np.polymul(np.polymul([pi[1], 0], process[1]), pade)
    response = run["X.cv"] - run["X.cv"][0]
    after_dead_time = run.seconds > 2 * theta  # before it, the Padé approximation is the one that errs
    expected = step_response(num, np.polyadd(den, num), run.seconds)
    assert response[after_dead_time] == pytest.approx(expected[after_dead_time], abs=0.004)


@pytest.mark.parametrize(
    ("template", "unit", "valve"),
    [
        ("flow_loop", {}, 50),
        ("level_loop", {}, 20 / 0.5),
        ("temperature_loop", {}, (80 - 10 - 0.5 * 25) / 0.8),
        ("temperature_loop", {"mode": "MAN"}, (80 - 10 - 0.5 * 25) / 0.8),
        ("temperature_loop", {"fs": 10, "fd": 5}, (80 - 10 - 0.5 * 25) / 0.8),
        ("temperature_loop", {"scan": 30, "period": 10, "Td": 20}, (80 - 10 - 0.5 * 25) / 0.8),
        ("heat_exchanger", {}, (70 - 25) / 0.6),
        ("flow_loop", {"mode": "MAN", "man_out": 30}, 30),
    ],
)
def test_steady_starts(template, unit, valve):
    assert simulate(loop(template, "X", unit=unit))["X.valve"] == pytest.approx(valve, abs=1e-6)


def test_the_other_starts():
    noisy = {"sensor": "magnetic_flowmeter"}
    assert simulate(loop(init="none"))["FIC-101.cv"][[0, -1]] == pytest.approx([0, 50])
    assert simulate(loop(unit=noisy))["FIC-101.cv"][0] == pytest.approx(50, abs=1e-9)
    lead_in = simulate(loop(unit=noisy, init={"burn_in": "10min"}))
    assert 1e-6 < abs(lead_in["FIC-101.cv"][0] - 50) < 1.5
    assert len(lead_in.seconds) == 3600


def test_a_plant_that_cannot_settle_is_valid_but_names_what_moves():
    scenario = loop(unit={"Kc": 20})
    scenario["units"].append({"id": "TIC-102", "template": "temperature_loop"})
    plant = load(scenario)
    with pytest.raises(RunError, match=r"FIC-101\.out") as caught:
        simulate(plant)
    assert "TIC-102" not in caught.value.problem.reason
    assert simulate(scenario | {"init": {"burn_in": 60}})["FIC-101.cv"].std() > 1


@pytest.mark.parametrize(
    ("template", "unit", "gains"),
    [
        ("temperature_loop", {}, (600 / (0.8 * 210), 600)),
        ("flow_loop", {"detune": 0.1}, (5 / 1.125, 4.5)),
        ("level_loop", {"detune": 2}, (1 / (0.5 / 3600 / 6 * 100 * 602), 4 * 602)),
    ],
)
def test_simc(template, unit, gains):
    initial = load(loop(template, "X", unit={"tuning": "simc", **unit})).initial
    assert (initial["X.pid.Kc"], initial["X.pid.Ti"]) == pytest.approx(gains)


def test_manual_holds_and_the_return_is_bumpless():
    events = [
        change(100, "FIC-101.mode", "MAN"),
        change(200, "FIC-101.man_out", -20, action="shift"),
        change(400, "FIC-101.mode", "auto"),
    ]
    out = simulate(loop(interventions=events))["FIC-101.out"]
    assert out[[150, 200, 399, 400, -1]] == pytest.approx([50, 30, 30, 30, 50])


def test_a_shut_valve_passes_nothing_whatever_the_pressure():
    run = simulate(loop(unit={"mode": "MAN", "man_out": 0}, interventions=[change(5, "FIC-101.pressure", 2)]))
    assert not run["FIC-101.cv"].any()


def test_a_tank_keeps_its_mass_balance_while_it_spills_and_runs_dry():
    events = [change("1h", "X.inflow", 80), change("3h", "X.mode", "MAN"), change("3h", "X.inflow", 5)]
    run = simulate(loop("level_loop", "X", "5h", interventions=events))
    level, net = run["X.cv"], run["X.inflow"] - run["X.outflow"] - run["X.overflow"]
    assert np.diff(level) / 100 * 6 == pytest.approx(net[:-1] / 3600, abs=1e-12)
    assert (level[10_000], run["X.overflow"][10_000]) == pytest.approx((100, 30))
    assert (level[-1], run["X.outflow"][-1]) == pytest.approx((0, 5), abs=1e-9)


def test_tanks_in_a_ring_are_no_algebraic_loop():
    tanks = [{"id": name, "template": "level_loop", "sensor": "ideal", "mode": "MAN", "man_out": 40} for name in "AB"]
    wires = [{"target": "A.inflow", "from": "B.outflow"}, {"target": "B.inflow", "from": "A.outflow"}]
    run = simulate(
        {"duration": "1h", "units": tanks, "exogenous": wires, "interventions": [change(0, "A.man_out", 80)]}
    )
    assert run["A.cv"] + run["B.cv"] == pytest.approx(100)
    assert run["A.cv"][-1] < 1


def test_mixer_delays_by_volume_over_flow_and_its_analyser_holds_samples():
    run = simulate(
        {
            "duration": "2h",
            "units": [{"id": "MX-7", "template": "mixer"}],
            "interventions": [change(1000, "MX-7.flow_b", 30)],
        }
    )
    assert run["MX-7.mix"][[999, 1000]].tolist() == [2, 2.5]
    assert np.flatnonzero(run["MX-7.out"] > 2)[0] == 1000 + 3600 * 2 // 40
    assert set(np.flatnonzero(np.diff(run["AT-7"])) + 1) <= set(range(300, 7200, 600))
    assert run["AT-7"] * 100 == pytest.approx(np.round(run["AT-7"] * 100))


@pytest.mark.slow
def test_reactor_quality_and_its_lab():
    events = [change("5h", "TIC-3.ratio", 1.5)]
    run = simulate(loop("reactor", "TIC-3", "12h", {"sp": 86, "b": 2, "lab_noise": 0}, interventions=events))
    before = 2 * np.exp(-5000 * (1 / 359.15 - 1 / 353.15))
    since = np.maximum(run.seconds - 5 * 3600 - 1800, 0)
    assert run["TIC-3.q_product"] == pytest.approx(before * (2.25 - 1.25 * np.exp(-since / 600)), rel=1e-7)
    assert (np.flatnonzero(np.diff(run["AT-3"])) + 1).tolist() == [9 * 3600]
    assert run["AT-3"][-1] == pytest.approx(2.25 * before, abs=0.025)


@pytest.mark.parametrize("cooling", [False, True])
def test_cstr_steady_state(cooling):
    unit = {"sp": 82, "side_effect": 0.2, "cooling": cooling, "base": 100 if cooling else 10}
    start = simulate(loop("cstr", "R", 10, unit, regimes={"A": {"R.flow_a": 10}}, plan={"start": "A"})).start

    def a(energy, reference):
        return np.exp(-energy * (1 / 355.15 - 1 / (reference + 273.15)))

    residence, x_in, impurity = 5 / 12, 2 / 12, 10 / 12
    k = 4 * a(8000, 80) * np.exp(-0.3 * impurity)
    x_b = optimize.brentq(lambda x: (x_in - x) / residence - k * x, 0, 1)
    quality = (x_b / 0.08) ** 0.8 * a(3000, 80) * np.exp(0.15 * impurity - 0.2 * 10 / 12 * a(40000, 84))
    valve = (82 - unit["base"] - 12.5 - 50 * (x_in - x_b) + 1.5 * 2) / (-0.8 if cooling else 0.8)
    found = [start[f"R.{name}"] for name in ("residence", "k", "x_B", "q_product", "valve")]
    assert found == pytest.approx([residence, k, x_b, quality, valve], rel=1e-7)


@pytest.mark.parametrize("template", sorted(TEMPLATES.keys() - {"controller"}))
@pytest.mark.parametrize("from_the_start", [False, True])
def test_zero_flow_is_harmless(template, from_the_start):
    shut = {f"X.{port}": 0 for port in TEMPLATES[template].ports if "flow" in port}
    plan = {"start": "shut"} if from_the_start else {"production": [{"at": "1h", "to": "shut"}]}
    unit = {"mode": "MAN", "man_out": 1} if template != "mixer" else {}
    scenario = {"duration": "12h", "dt": 2, "units": [{"id": "X", "template": template, **unit}]}
    run = simulate(scenario | {"regimes": {"shut": shut}, "plan": plan})
    assert all(np.isfinite(run[name]).all() for name in run.signals)


def test_a_sensor_lags_by_its_time_constant_at_any_step():
    for dt in (1, 60):
        ramp = {"id": "x", "op": "clock"}
        device = {"tag": "XT", "measures": "x", "span": [0, 4000], "sensor": "thermocouple"}
        run = simulate({"duration": 3600, "dt": dt, "lanes": 40, "custom": [ramp], "instruments": [device]})
        behind = np.array([run.seconds - run.lane(k)["XT"] for k in range(40)])[:, run.seconds > 300]
        assert (behind.mean(), behind.std()) == pytest.approx((20, 2), abs=0.15)


@pytest.mark.parametrize(
    ("template", "unit", "dt", "valve"),
    [
        ("flow_loop", {"Ti": 0}, 1, 50),
        ("flow_loop", {"Kc": 0}, 1, 50),
        ("flow_loop", {"Kc": -1}, 1, 50),
        ("flow_loop", {"Kc": 20, "Td": 1}, 1, 50),
        ("flow_loop", {}, 60, 50),
        ("level_loop", {"Ti": 0}, 600, 40),
        ("temperature_loop", {"sensor": "lab", "K": -0.8, "base": 100}, 60, (100 + 12.5 - 80) / 0.8),
    ],
)
def test_a_start_in_manual_gives_the_setpoint_whatever_the_tuning(template, unit, dt, valve):
    run = simulate(loop(template, "X", unit={"mode": "MAN", **unit}, dt=dt))
    assert run["X.valve"] == pytest.approx(valve)
    assert run["X.cv"] == pytest.approx(run["X.sp"])
    assert not run.warnings


def test_the_loop_has_its_own_tuning_after_a_start_in_manual():
    events = [change(5, "X.mode", "AUTO"), change(10, "X.sp", 59)]
    run = simulate(loop(id="X", unit={"mode": "MAN", "Ti": 0}, interventions=events))
    assert run["X.cv"][-1] == pytest.approx(50 + 9 * 0.8 / 1.8)


@pytest.mark.parametrize(("man_out", "level"), [(40, 50), (39, 100), (41, 0)])
def test_a_tank_balanced_by_hand_starts_at_its_setpoint(man_out, level):
    run = simulate(loop("level_loop", "X", unit={"mode": "MAN", "man_out": man_out}, dt=60))
    assert run["X.cv"] == pytest.approx(level, abs=1e-9)
    assert ("X.man_out", "X.outflow") not in {(edge.cause, edge.effect) for edge in run.graph}


def test_settling_goes_on_while_the_plant_is_calming_down(monkeypatch):
    monkeypatch.setattr("homeostat_sim._engine.quiet_run._PATIENCE", 0)
    monkeypatch.setattr("homeostat_sim._engine.quiet_run._MOST_UNKNOWNS", 0)  # as in a plant too large to solve for
    assert simulate(loop("temperature_loop", "X", 1, dt=0.01))["X.cv"] == pytest.approx(80)


def test_a_reactor_without_mixing_adds_no_delay():
    run = simulate(loop("reactor", "R", unit={"tau_mix": 0}, dt=60, interventions=[change(0, "R.ratio", 2)]))
    assert run["R.q_product"] == pytest.approx(np.where(run.seconds < 1800, 2, 4))


def test_cstr_transients_match_scipy():
    steps = {"flow_a": 11, "flow_b": 3, "impurity": 2}
    events = [change(0, f"R.{port}", value) for port, value in steps.items()]
    run = simulate(loop("cstr", "R", unit={"mode": "MAN", "side_effect": 0.3}, interventions=events))

    def rates(t, y):
        celsius, impurity, x_b, side, quality = y
        pairs = ((8000, 80), (3000, 80), (40000, 84))
        k, q, made = (np.exp(-e * (1 / (celsius + 273.15) - 1 / (ref + 273.15))) for e, ref in pairs)
        heat = 80 + 50 * (3 / 14 - x_b - run.start["R.converted"]) - 1.5 * 4
        q *= (x_b / 0.08) ** 0.8 * np.exp(0.15 * impurity - 0.3 * side)
        flushed = np.array([2 * 11 / 14 - impurity, 3 / 14 - x_b, 10 / 14 * made - side, q - quality]) * 14 / 5
        flushed[1] -= 4 * k * np.exp(-0.3 * impurity) * x_b
        return [(heat - celsius) / 600, *flushed / 3600]

    names = [f"R.{name}" for name in ("cv", "impurity_reactor", "x_B", "side_product", "q_reactor")]
    exact = integrate.solve_ivp(rates, (0, 3600), [run.start[name] for name in names], t_eval=run.seconds, rtol=1e-8)
    assert np.array([run[name] for name in names]) == pytest.approx(exact.y, abs=1e-3)


def test_a_cstr_without_flow_loses_all_of_its_flushing():
    shut = {"regimes": {"A": {"R.flow_a": 0, "R.flow_b": 0}}, "plan": {"start": "A"}}
    run = simulate(loop("cstr", "R", 60, {"mode": "MAN", "man_out": 0}, dt=60, **shut))
    assert run["R.cv"] == pytest.approx(10 + 0.5 * 25 + 1.5 * 10)
