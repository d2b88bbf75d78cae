"""Operators and sources against closed forms and SciPy."""

import numpy as np
import pytest
from scipy import signal, stats

from homeostat_sim import simulate
from support.plants import driven


def fed(op, values, port="u", **parameters):
    """The output of one operator for a given input series."""
    scenario = driven(op, duration=len(values), **{"inputs": {port: "u"}} | parameters)
    scenario["custom"][0]["value"] = values[0]
    scenario["interventions"] = [{"at": i, "target": "u", "value": x} for i, x in enumerate(values)]
    return simulate(scenario)["y"]


def source(duration, dt=1, lanes=1, **parameters):
    return simulate(
        {"duration": duration, "dt": dt, "lanes": lanes, "exogenous": [{"target": "x", "source": parameters}]}
    )


@pytest.mark.parametrize("dt", [0.25, 1, 20])
@pytest.mark.parametrize(
    ("op", "theta"), [("first_order", 0), ("fopdt", 0), ("fopdt", 0.1), ("fopdt", 7.3), ("fopdt", 20)]
)
def test_step_responses_are_exact_at_any_step(op, theta, dt):
    run = simulate(driven(op, dt=dt, K=2.5, tau=10, **({"theta": theta} if op == "fopdt" else {})))
    assert run["y"] == pytest.approx(2.5 * -np.expm1(-np.maximum(run.seconds - theta, 0) / 10), abs=1e-12)


def test_lag_starts_at_its_input():
    assert fed("lag", [3, 3, 4, 4, 4], tau=2) == pytest.approx([3, 3, 3, 4 - np.exp(-0.5), 4 - np.exp(-1)])


@pytest.mark.parametrize(
    ("num", "den"),
    [
        ([2], [3]),
        ([1], [1, 0]),
        ([1], [25, 2, 1]),
        ([-3, 1], [20, 9, 1]),
        ([4, 1], [2, 1]),
        ([1], [1, 5, 10, 10, 5, 1]),
    ],
)
@pytest.mark.parametrize("delay", [0, 2, 2.25])
def test_transfer_functions_match_scipy(num, den, delay):
    y = simulate(driven("transfer_function", num=num, den=den, delay=delay))["y"]
    fine = signal.step((num, den), T=np.arange(240) / 4)[1] if len(den) > 1 else np.full(240, 2 / 3)
    assert y == pytest.approx(np.r_[np.zeros(int(4 * delay)), fine][:240:4], abs=1e-9)


def test_transfer_function_in_minutes():
    y = simulate(driven("transfer_function", duration=600, num=[2], den=[3, 1], time="min"))["y"]
    assert y[180] == pytest.approx(2 * (1 - np.exp(-1)))


@pytest.mark.parametrize(
    ("op", "parameters", "inputs", "outputs"),
    [
        ("integrator", {"k": 2, "hi": 3, "lo": 0}, [1, 1, 1, -1, -1, -1], [0, 2, 3, 3, 1, 0]),
        ("saturation", {"lo": 0, "hi": 1}, [-1, 0.5, 2], [0, 0.5, 1]),
        ("clip", {"lo": 0, "hi": ".inf"}, [-1, 9], [0, 9]),
        ("stiction", {"fs": 3, "fd": 1}, [0, 2, 3, 4, 5, 7, 4, 2], [0, 0, 0, 3, 3, 6, 6, 3]),
        ("backlash", {"width": 2}, [0, 0.5, 3, 2, 0], [0, 0, 2, 2, 1]),
        ("rate_limit", {"rate": 1, "down": 2}, [0, 3, 3, 3, 0, 0], [0, 1, 2, 3, 1, 0]),
        ("table", {"x": [0, 1, 3], "y": [5, 7, 3]}, [-1, 0.5, 2, 9], [5, 6, 5, 3]),
        ("quantize", {"step": 0.5}, [0.2, 0.3, -1.1], [0, 0.5, -1]),
        ("bias", {"offset": 2}, [1], [3]),
        ("delay", {"delay": 2}, [5, 6, 7, 8], [5, 5, 5, 6]),
        ("delay", {"delay": 1.5}, [5, 6, 7, 8], [5, 5, 5, 6]),
        ("sample_hold", {"period": 3, "phase": 1}, [0, 1, 2, 3, 4, 5], [0, 1, 1, 1, 4, 4]),
        ("sample_hold", {"period": 2.5}, [0, 1, 2, 3, 4, 5, 6, 7, 8], [0, 0, 0, 3, 3, 5, 5, 5, 8]),
        ("gate", {"inputs": {"u": 7, "open": "u"}}, [1, 0], [7, np.nan]),
        ("product", {"gain": 2, "inputs": {"in0": "u", "in1": "u"}}, [3], [18]),
        ("weighted_mean", {"inputs": {"x0": 1, "x1": 5, "w0": "u", "w1": "u"}}, [1, 0], [3, 3]),
        (
            "log_linear",
            {"weights": [2, 1], "transforms": ["log", "inv"], "inputs": {"in0": "u", "in1": 0.5}},
            [3],
            [9 * np.e**2],
        ),
        ("formula", {"formula": "max(u, 2) if 0 < u <= 5 else -u ** 2"}, [1, 3, 6], [2, 3, -36]),
        ("integrator", {"period": 2}, [1, 9, 1, 9, 1], [0, 0, 2, 2, 4]),
    ],
)
def test_small_cases_worked_out_on_paper(op, parameters, inputs, outputs):
    assert fed(op, inputs, **parameters) == pytest.approx(outputs, nan_ok=True)


def test_plug_flow_follows_throughput_and_holds_at_a_standstill():
    rates = np.repeat([2.0, 0, 0.5, 1], [20, 100, 30, 30])
    scenario = {
        "duration": len(rates),
        "init": "none",
        "custom": [
            {"id": "t", "op": "clock"},
            {"id": "q", "op": "schedule"},
            {
                "id": "y",
                "op": "variable_delay",
                "capacity": 10,
                "max_delay": 30,
                "initial": -1,
                "inputs": {"u": "t", "rate": "q"},
            },
        ],
        "interventions": [{"at": i, "target": "q", "value": q} for i, q in enumerate(rates)],
    }
    passed = np.r_[0, np.cumsum(rates)]
    entered = np.searchsorted(passed, passed[:-1] - 10, side="right") - 1
    assert simulate(scenario)["y"].tolist() == entered.tolist()


def test_pid_follows_its_difference_equation():
    readings = (50 + 30 * np.sin(np.arange(80) / 6)).tolist()
    out = fed("pid", readings, Kc=3, Ti=8, Td=2, bias=40, inputs={"pv": "u", "sp": 50})
    integral, derivative, expected = 40, 0, []
    for last, pv in zip([readings[0], *readings], readings, strict=False):
        derivative = (0.2 * derivative - 3 * 2 * (pv - last)) / 1.2
        unclipped = 3 * (50 - pv) + integral + derivative
        expected.append(np.clip(unclipped, 0, 100))
        integral += 3 / 8 * (50 - pv) + (expected[-1] - unclipped) / np.sqrt(8 * 2)
    assert {0, 100} <= set(expected)
    assert out == pytest.approx(expected)


@pytest.mark.parametrize("dt", [1, 30])
def test_ou_has_its_stationary_law_at_any_step(dt):
    x = source(200_000 * dt, dt, kind="ou", mean=5, std=2, tau=30)["x"]
    assert (x.mean(), x.std()) == pytest.approx((5, 2), rel=0.03)
    assert np.corrcoef(x[: -30 // dt], x[30 // dt :])[0, 1] == pytest.approx(np.exp(-1), abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameters", "lag_one"),
    [
        ({"kind": "ou", "tau": 100}, np.exp(-0.01)),
        ({"kind": "ar", "coef": -0.8}, -0.8),
        ({"kind": "ar", "coef": [1.2, -0.5]}, 0.8),
    ],
)
def test_random_sources_are_stationary_from_the_first_row(parameters, lag_one):
    run = source(6, lanes=2000, mean=5, std=2, **parameters)
    x = np.array([run.lane(k)["x"] for k in range(2000)])
    for row in range(5):
        assert stats.kstest(x[:, row], "norm", (5, 2)).pvalue > 0.001
        assert np.corrcoef(x[:, row], x[:, row + 1])[0, 1] == pytest.approx(lag_one, abs=0.03)


def test_sine_and_prbs():
    sine = source(100, kind="sine", mean=1, amplitude=2, period=40)
    assert sine["x"] == pytest.approx(1 + 2 * np.sin(2 * np.pi * sine.seconds / 40))
    holds = source(10_000, kind="prbs", low=-1, high=3, hold=10)["x"].reshape(-1, 10)
    assert (holds == holds[:, :1]).all()
    assert set(holds[:, 0]) == {-1, 3}
    assert stats.binomtest(int((holds[:, 0] == 3).sum()), len(holds)).pvalue > 0.001


def test_a_file_is_replayed_with_straight_lines_across_gaps(tmp_path):
    (tmp_path / "export.csv").write_text(
        "Time;FT-1\n2026-03-01 00:00:00;1,5\n2026-03-01 00:00:02;Bad\n2026-03-01 00:00:04;3,5\n"
    )
    scenario = tmp_path / "replay.yaml"
    scenario.write_text("duration: 7\nexogenous: [{target: x, source: {kind: file, path: export.csv, column: FT-1}}]")
    run = simulate(scenario)
    assert run["x"].tolist() == [1.5, 2, 2.5, 3, 3.5, 3.5, 3.5]
    assert any("last value holds" in warning.reason for warning in run.warnings)


@pytest.mark.parametrize(("capacity", "steps"), [(0.3, 1), (2, 2), (2.1, 3)])
def test_a_variable_delay_is_rounded_up_to_whole_steps(capacity, steps):
    pipe = {"id": "y", "op": "variable_delay", "capacity": capacity, "inputs": {"u": "u"}}
    run = simulate({"duration": 10, "init": "none", "custom": [{"id": "u", "op": "clock"}, pipe]})
    assert (run["u"] - run["y"])[4:] == pytest.approx(steps)
