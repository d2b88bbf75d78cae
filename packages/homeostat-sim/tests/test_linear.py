"""Linear models and margins, against published poles, closed forms, python-control and the simulator's own runs."""

import math

import control
import numpy as np
import pytest
import yaml

from homeostat_sim import RunError, ScenarioError, Simulation, linearize, load, margins, simulate
from homeostat_sim._plant.load import reload
from support.plants import driven, example, loop

VAN_DE_VUSSE = yaml.safe_load("""
duration: 1h
models:
  vessel:
    time: h
    ports: {F: 14.19, Q: -1113.5}
    states: {a: {initial: 2}, b: {initial: 1}, T: {initial: 114}, Tk: {initial: 113}}
    signals:
      k1: 1.287e12 * exp(-9758.3 / (T + 273.15))
      k3: 9.043e9 * exp(-8560 / (T + 273.15))
      heat: 4.2 * k1 * a - 11 * k1 * b - 41.85 * k3 * a**2
    rates:
      a: F * (5.1 - a) - k1 * a - k3 * a**2
      b: -F * b + k1 * a - k1 * b
      T: F * (104.9 - T) + (4032 * 0.215 * (Tk - T) / 10 - heat) / (0.9342 * 3.01)
      Tk: (Q + 4032 * 0.215 * (T - Tk)) / 10
units: [{id: R, template: vessel}]
""")


def closed(num, den, delay=0.0, dt=0.01, **pid):
    custom = [
        {"id": "C", "op": "pid", "lo": -1e9, "hi": 1e9, "inputs": {"pv": "G"}, **pid},
        {"id": "G", "op": "transfer_function", "num": num, "den": den, "delay": delay, "inputs": {"u": "C"}},
    ]
    return {"duration": 100, "dt": dt, "init": "none", "custom": custom}


def test_the_van_de_vusse_poles():
    linear = linearize(VAN_DE_VUSSE, inputs=["R.F", "R.Q"], outputs=["R.b"])
    assert linear.states == ("R.a", "R.b", "R.T", "R.Tk")
    assert np.sort(linear.to_control().poles()) * 3600 == pytest.approx(
        [-117.8129, -37.44036, -20.51555, -13.65854], 1e-6
    )
    a, b, temperature = 2.14021053, 1.09030436, 114.19108442
    assert linear.b * 3600 == pytest.approx(np.array([[5.1 - a, 0], [-b, 0], [104.9 - temperature, 0], [0, 0.1]]))
    assert (linear.c.tolist(), linear.d.tolist()) == ([[0, 1, 0, 0]], [[0, 0]])
    assert (linear.point["R.F"], linear.point["R.b"]) == pytest.approx((14.19, b))
    assert np.abs(linear.rates).max() < 1e-7


def test_at_a_snapshot_with_an_implicit_signal_and_a_ramp():
    model = {
        "parameters": {"k": 1},
        "ports": {"u": 0},
        "states": {"x": {"initial": 2}},
        "solves": {"q": {"zero": "q**3 - k * x", "between": [0, 100]}},
        "rates": {"x": "u - q"},
    }
    scenario = {"duration": 99, "init": "none", "models": {"m": model}, "units": [{"id": "U", "template": "m"}]}
    scenario["interventions"] = [{"at": 0, "target": "U.k", "value": 3, "over": 20}]
    simulation = Simulation(scenario, inputs=["U.u"])
    simulation.step(10, {"U.u": 5})
    x, q = simulation["U.x"], simulation["U.q"]
    linear = linearize(scenario, inputs=["U.u", "U.k"], outputs=["U.q"], at=simulation.snapshot())
    by_x, by_k = 2 / (3 * q * q), x / (3 * q * q)
    assert np.block([[linear.a, linear.b], [linear.c, linear.d]]) == pytest.approx(
        np.array([[-by_x, 1, -by_k], [by_x, 0, by_k]])
    )
    assert linear.rates == pytest.approx([5 - q])
    with pytest.raises(ValueError, match="another plant"):
        linearize(VAN_DE_VUSSE, inputs=[], outputs=[], at=simulation.snapshot())


@pytest.mark.parametrize(
    ("op", "keys", "num", "den", "delay"),
    [
        ("first_order", {"K": 2, "tau": 0.1}, [2], [0.1, 1], 0),
        ("fopdt", {"K": 2, "tau": 4, "theta": 2.5}, [2], [4, 1], 2.5),
        ("integrator", {"k": 3}, [3], [1, 0], 0),
        (
            "transfer_function",
            {"num": [1, -2, 1], "den": [2, 3, 4], "delay": 1.5, "time": "min"},
            [3600, -120, 1],
            [7200, 180, 4],
            1.5,
        ),
        ("delay", {"delay": 3}, [1], [1], 3),
        ("sample_hold", {"period": 10}, [1], [1], 5),
        ("lag", {"tau": 9, "period": 4}, [1], [9, 1], 2),
        ("variable_delay", {"capacity": 7}, [1], [1], 7),
        ("stiction", {"fs": 2}, [1], [1], 0),
        ("backlash", {"width": 2}, [1], [1], 0),
        ("quantize", {"step": 2}, [1], [1], 0),
        ("pid", {"Kc": 2, "Ti": 5, "Td": 3, "lo": -9, "inputs": {"pv": "u"}}, [-33, -10.6, -2], [1.5, 5, 0], 0),
    ],
)
@pytest.mark.parametrize("order", [0, 3, 8])
def test_each_block_has_its_transfer_function(op, keys, num, den, delay, order):
    linear = linearize(driven(op, **keys), inputs=["u"], outputs=["y"], pade=order)
    expected = control.tf(num, den) * control.tf(*control.pade(delay, order))
    s = 1j * np.array([0.01, 0.3, 2])
    assert linear.to_control()(s) == pytest.approx(expected(s), rel=1e-9)
    assert sum(linear.dead_times.values()) == delay


@pytest.mark.slow
@pytest.mark.parametrize("template", ["flow_loop", "level_loop", "heat_exchanger", "reactor", "cstr"])
@pytest.mark.parametrize("opened", [False, True])
def test_a_small_step_in_a_template_follows_the_linear_model(template, opened):
    scenario = loop(template, "XIC-1", "30min", {"tuning": "simc", "detune": 2}, dt=0.05, output={"every": 1})
    steps = (
        [("XIC-1.mode", "MAN", "set"), ("XIC-1.man_out", 1e-3, "shift")] if opened else [("XIC-1.sp", 1e-3, "shift")]
    )
    events = [{"at": 1, "target": target, "value": value, "action": action} for target, value, action in steps]
    run = simulate(scenario | {"interventions": events})
    linear = linearize(scenario, inputs=["XIC-1.out" if opened else "XIC-1.sp"], outputs=["XIC-1.cv"], pade=10)
    moved = (run["XIC-1.cv"][1:] - linear.point["XIC-1.cv"]) / 1e-3
    expected = control.step_response(linear.to_control(), run.seconds[:-1]).outputs
    assert np.abs(moved - expected).max() < 0.01 * np.abs(moved).max()


@pytest.mark.parametrize(
    ("num", "den", "delay", "pid"),
    [
        ([1], [4, 1], 1, {"Kc": 2, "Ti": 4}),
        ([1], [1, 0], 1, {"Kc": 0.5, "Ti": 8}),
        ([-2, 1], [6, 5, 1], 0, {"Kc": 0.8, "Ti": 4, "Td": 0.5}),
        ([1], [1, 3, 3, 1], 0, {"Kc": 10}),
        ([1], [5, -1], 0.5, {"Kc": 2, "Ti": 20}),
        ([1], [5, -1], 0.5, {"Kc": 0.7}),
    ],
)
def test_margins_agree_with_python_control(num, den, delay, pid):
    found, s = margins(closed(num, den, delay, dt=1e-4, **pid), "C"), control.tf("s")
    terms = (
        1 + (1 / (pid["Ti"] * s) if "Ti" in pid else 0 * s) + pid.get("Td", 0) * s / (0.1 * pid.get("Td", 0) * s + 1)
    )
    gain = pid["Kc"] * terms * control.tf(num, den) * control.tf(*control.pade(delay, 6))
    gm, pm, distance, phase_crossover, gain_crossover, _ = control.stability_margins(gain)
    assert found.stable == (control.feedback(gain).poles().real < 0).all()
    assert (found.gain_margin, found.phase_margin) == pytest.approx((gm, pm), rel=1e-3)
    assert found.ms == pytest.approx(max(1 / distance, abs(1 / (1 + gain(1e-9j)))), rel=1e-3)
    assert found.phase_crossover == pytest.approx(phase_crossover, rel=1e-3)
    assert found.gain_crossover == (None if math.isnan(gain_crossover) else pytest.approx(gain_crossover, rel=1e-3))


def test_margins_allow_for_the_step_as_python_control_does_for_a_sampled_loop():
    model = {"ports": {"u": 0}, "states": {"x": {}, "y": {}}, "rates": {"x": "(u - x) / 2", "y": "(x - y) / 3"}}
    as_model = closed([1], [1], dt=1, Kc=2) | {"models": {"m": model}, "units": [{"id": "U", "template": "m"}]}
    as_model["custom"][1]["inputs"], as_model["exogenous"] = {"u": "U.y"}, [{"target": "U.u", "from": "C"}]
    expected = control.stability_margins(control.c2d(control.tf([2], [6, 5, 1]), 1), method="poly")
    for scenario in (closed([1], [6, 5, 1], dt=1, Kc=2), as_model):
        found = margins(scenario, "C")
        assert (found.gain_margin, found.phase_margin, 1 / found.ms) == pytest.approx(expected[:3], rel=1e-6)


@pytest.mark.parametrize(
    ("scenario", "name", "slack"),
    [
        (loop(unit={"sensor": "thermocouple"}), "FIC-101", 0.02),
        (loop("level_loop", "LIC-1"), "LIC-1", 0.02),
        (loop("heat_exchanger", "TIC-1", unit={"scan": 10}), "TIC-1", 0.05),
        (example("cascade"), None, 0.02),
    ],
)
def test_the_simulated_loop_goes_unstable_at_its_gain_margin(scenario, name, slack):
    scenario = {key: scenario[key] for key in ("units", "dt") if key in scenario} | {"duration": "3d"}
    plant = load(scenario)
    name = name or next(each.id for each in plant.loops.values() if each.inner)
    edge = plant.initial[f"{name}.pid.Kc"] * margins(plant, name).gain_margin
    for factor, is_stable in ((1 - slack, True), (1 + slack, False)):
        events = [
            {"at": 0, "target": f"{name}.pid.Kc", "value": edge * factor},
            {"at": 9, "target": f"{name}.sp", "value": 1e-4, "action": "shift"},
        ]
        quiet = reload(scenario | {"interventions": events}, quiet=True)
        assert (np.ptp(simulate(quiet)[f"{name}.cv"][-3000:]) < 1e-5) == is_stable
        simulation = Simulation(quiet)
        simulation.step(2)
        assert margins(quiet, name, at=simulation.snapshot()).stable == is_stable


def test_what_cannot_be_linearised_is_said():
    with pytest.raises(ScenarioError, match=r"(?s)Did you mean `FIC-101.sp`.*no signal `FT-1`"):
        linearize(loop(), inputs=["FIC-101.spp"], outputs=["FT-1"])
    with pytest.raises(ScenarioError, match="Did you mean `FIC-101`"):
        margins(loop(), "FIC-10")
    for unit in ({"mode": "MAN"}, {"sp": 99, "K": 0.5}):
        with pytest.raises(RunError, match="FIC-101 is open"):
            margins(loop(unit=unit), "FIC-101")
    with pytest.raises(RunError, match=r"T1\.h has no finite slope with respect to T1\.h"):
        linearize(example("quadruple_tank") | {"init": "none"}, inputs=["v1"], outputs=["T1.h"])
    (warning,) = linearize(loop(), inputs=["FIC-101.man_out"], outputs=["FT-101"]).warnings
    assert warning.code == "no_effect"
