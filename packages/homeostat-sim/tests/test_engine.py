"""Invariants of the engine: back ends, lanes, noise, chunks, threads and limits."""

import math
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_sim import Options, RunError, load, simulate, summarize
from homeostat_sim._blocks import OPERATORS
from homeostat_sim._kernel.compiled import Compiled
from homeostat_sim._kernel.module import module_text
from homeostat_sim._library import TEMPLATES
from homeostat_sim._library.ageing import AGEING
from homeostat_sim._library.faults import FAULTS
from support.plants import both_back_ends, driven, loop

NEEDS = {
    "ou": {"std": 1, "tau": 9},
    "ar": {"coef": [0.5, 0.2], "std": 1},
    "sine": {"amplitude": 1, "period": 17},
    "prbs": {"low": 0, "high": 1, "hold": 3},
    "formula": {"formula": "tanh(u) + cos(u) * sqrt(u) ** log(u) - (not u > 20 or u != u)", "inputs": {"u": "wander"}},
    "transfer_function": {"num": [1, 1], "den": [4, 2, 1], "delay": 1.5},
    "table": {"x": [18, 20, 21], "y": [0, 3, 1]},
    "backlash": {"width": 1},
    "rate_limit": {"rate": 0.1},
    "stiction": {"fs": 1, "fd": 0.5},
    "quantize": {"step": 0.3},
    "pid": {"Ti": 9, "Td": 2, "inputs": {"pv": "wander", "sp": 21}},
    "variable_delay": {"capacity": 70, "max_delay": 20, "inputs": {"u": "wander", "rate": "wander"}},
    "sample_hold": {"period": 4},
    "random_curve": {"amplitude": 1, "shortest": 5, "longest": 20},
    "random_sawtooth": {"shortest": 5, "longest": 20, "fall": 3},
    "parameter_drift": {"parameter": "area", "acts": "factor"},
}


def everything(lanes, duration=120):
    """Every template, operator, fault and kind of ageing, with events that differ from lane to lane."""
    keys = {
        "controller": {"measures": "own.h"},
        "mixer": {"volume": 0.05},
        "reactor": {"volume": 0.02, "lab_period": 9, "lab_delay": 4},
    }
    units = [{"id": name, "template": name, **keys.get(name, {})} for name in TEMPLATES]
    units += [
        {"id": "outer", "template": "heat_exchanger", "cascade": "inner", "scan": 3},
        {"id": "inner", "template": "flow_loop"},
    ]
    units += [{"id": "own", "template": "tank", "period": 2}]
    custom = [
        {
            "id": f"a_{name}",
            "op": name,
            **({"inputs": {"u": "wander"}} if "u" in block.ports else {}),
            **NEEDS.get(name, {}),
        }
        for name, block in OPERATORS.items()
    ]
    hit = {"heating": "reactor", "catalyst": "cstr", "tank": "level_loop", "model": "own"}
    faults = [
        {
            "at": 5 + 3 * i + k,
            "target": hit.get(kind.part, "flow_loop"),
            "fault": name,
            "over": 30,
            "until": 40 + 3 * i,
            "lanes": [(i + k) % 5],
        }
        for i, (name, kind) in enumerate(FAULTS.items())
        for k in (0, 1, 5)
    ]
    changes = [
        {"at": 7, "target": "mixer.flow_a", "value": 40, "over": 50, "lanes": [1]},
        {"at": 9, "target": "inner.pid.Td", "value": 1, "lanes": [2]},
    ]
    events = [event for event in faults + changes if event["lanes"][0] < lanes]
    return {
        "duration": duration,
        "lanes": lanes,
        "init": "none",
        "models": {
            "tank": {
                "parameters": {"area": 9},
                "ports": {"q": 0},
                "states": {"h": {"initial": 3, "min": 0}},
                "rates": {"h": "q / area - sqrt(h)"},
            }
        },
        "units": units,
        "custom": custom,
        "exogenous": [
            {"target": "wander", "source": {"kind": "ou", "mean": 20, "std": 2, "tau": 10}},
            {"target": "own.q", "from": "controller.valve"},
            {"target": "reactor.flow", "from": "mixer.flow"},
        ],
        "degradation": [
            {"target": hit.get(kind.part, "flow_loop"), "kind": name, "rate": 50, **NEEDS.get(name, {})}
            for name, kind in AGEING.items()
        ],
        "alarms": [
            {
                "id": "high",
                "signal": "wander",
                "above": 21,
                "then": {"target": "cstr.sp", "value": 1, "action": "shift", "over": 5},
            }
        ],
        "interventions": events,
    }


@pytest.mark.slow
@pytest.mark.parametrize("lanes", [1, 2, 5])
def test_the_compiled_kernel_equals_the_interpreter_bit_for_bit(lanes):
    np.testing.assert_array_equal(*both_back_ends(everything(lanes, duration=90)))


def test_the_back_ends_settle_and_burn_in_alike():
    np.testing.assert_array_equal(
        *both_back_ends(loop(duration=50, unit={"sensor": "radar_level"}, init={"burn_in": 13}, output={"every": 5}))
    )


def expressions():
    leaves = st.sampled_from(["u", "u", "0", "1", "2.5", "-3", "1e300"])
    forms = [f"({{}} {op} {{}})" for op in ["+", "-", "*", "/", "**", "<", "<=", ">", "==", "!=", "and", "or"]]
    forms += [f"{name}({{}})" for name in ["exp", "log", "sqrt", "abs", "sin", "cos", "tanh", "-", "not"]]
    forms += ["min({}, {})", "max({}, {})", "clip({}, {}, {})", "({} if {} else {})"]
    return st.recursive(
        leaves, lambda e: st.builds(lambda f, *a: f"({f.format(*a)})", st.sampled_from(forms), e, e, e), max_leaves=12
    )


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(expressions(), min_size=8, max_size=8))
def test_any_expression_is_the_same_in_both_back_ends(formulas):
    guarded = [f"{e} if abs({e}) < 1e299 else 7 + ({e} > 0) - ({e} < 0)" for e in formulas]
    custom = [{"id": f"y{i}", "op": "formula", "formula": text, "inputs": {"u": "u"}} for i, text in enumerate(guarded)]
    changes = [{"at": i, "target": "u", "value": x} for i, x in enumerate([0, -1, 0.5, 800, -2.5, 3])]
    scenario = {
        "duration": 6,
        "init": "none",
        "custom": [{"id": "u", "op": "schedule"}, *custom],
        "interventions": changes,
    }
    np.testing.assert_array_equal(*both_back_ends(scenario))


@pytest.mark.slow
@pytest.mark.parametrize("lane", [0, 2, 4])
def test_a_lane_is_the_same_alone_and_in_a_batch(lane):
    batch = everything(5, duration=600)
    alone = deepcopy(batch) | {"lanes": 1, "noise_keys": [lane]}
    alone["interventions"] = [event | {"lanes": [0]} for event in batch["interventions"] if event["lanes"] == [lane]]
    single, together = simulate(alone), simulate(batch).lane(lane)
    for name in single.signals:
        np.testing.assert_array_equal(single[name], together[name], name)


def test_adding_a_unit_changes_no_other_units_numbers():
    source = {"kind": "ou", "std": 0.3, "tau": 60}
    small = loop(unit={"sensor": "magnetic_flowmeter"}, exogenous=[{"target": "FIC-101.pressure", "source": source}])
    large = deepcopy(small)
    large["units"].insert(0, {"id": "LIC-1", "template": "level_loop"})
    large["exogenous"].insert(0, {"target": "LIC-1.inflow", "source": source | {"mean": 20}})
    before, after = simulate(small), simulate(large)
    for name in before.signals:
        np.testing.assert_array_equal(before[name], after[name], name)


def test_equal_noise_keys_make_twins():
    run = simulate(loop(unit={"sensor": "magnetic_flowmeter"}, lanes=6, noise_keys=[7, 1, 7, 2, 3, 7]))
    assert [np.array_equal(run["FT-101"], run.lane(k)["FT-101"]) for k in range(6)] == [1, 0, 1, 0, 0, 1]


@pytest.mark.parametrize("lanes", [1, 9])
def test_threads_chunks_and_the_recording_interval_change_nothing(lanes):
    ramp = {"at": "17h", "target": "FIC-101.sp", "value": 60, "over": "3h"}
    scenario = loop(duration="42h", unit={"sensor": "magnetic_flowmeter"}, lanes=lanes, interventions=[ramp])
    every_step = simulate(scenario, signals=["FIC-101.cv"], options=Options(threads=1)).lane(lanes - 1)["FIC-101.cv"]
    sparse = scenario | {"output": {"every": 7}}
    np.testing.assert_array_equal(
        simulate(sparse, options=Options(threads=3)).lane(lanes - 1)["FIC-101.cv"], every_step[::7]
    )
    found, rows = summarize(sparse).statistics[-1]["FIC-101.cv"], every_step[::7]
    assert (found.count, found.mean, found.std, found.max) == pytest.approx(
        (len(rows), rows.mean(), rows.std(), rows.max()), rel=1e-12
    )


def test_plants_that_differ_only_in_numbers_share_a_kernel():
    def program(dt, **unit):
        faults = [{"at": 60 * i, "target": "X", "fault": "sensor_bias"} for i in range(dt)]
        return load(loop("reactor", "X", unit=unit, dt=dt, interventions=faults))._machine.program

    assert program(1) == program(5, sp=70, K=2, theta=600, volume=1, span=[0, 150])


def test_a_value_that_is_not_finite_names_its_signal_time_and_lane():
    scenario = driven("formula", formula="1 / (1 - u)", duration=600) | {"lanes": 3}
    scenario["custom"].insert(0, {"id": "downstream", "op": "sum", "inputs": {"in0": "y"}})
    scenario["interventions"][0] |= {"at": 90, "lanes": [2]}
    with pytest.raises(RunError, match=r"y became infinite at 1min30s in lane 2"):
        simulate(scenario)


@pytest.mark.parametrize(
    ("scenario", "options", "flag"),
    [
        (loop(duration=1e12), Options(), "--max-steps"),
        (loop(lanes=2), Options(max_steps=7199), "--max-steps"),
        (loop(duration=1e8), Options(), "--max-memory"),
        (loop(unit={"theta": "100w"}, init="none"), Options(max_memory=10**8), "--max-memory"),
    ],
)
def test_a_run_past_a_limit_is_refused_at_once(scenario, options, flag):
    with pytest.raises(RunError, match=flag):
        simulate(scenario, options=options)


def test_progress_ends_at_the_total_and_can_stop_a_run():
    calls = []
    summarize(
        loop(duration="2d", lanes=33, output={"every": "1h"}),
        options=Options(progress=lambda *call: calls.append(call)),
    )
    assert calls == sorted(calls)
    assert calls[-1][0] == calls[-1][1]
    with pytest.raises(ValueError, match="domain"):
        simulate(loop(duration="2d"), options=Options(progress=lambda done, total: math.sqrt(-done)))


@pytest.mark.parametrize("lanes", [1, 3])
def test_units_that_share_compiled_code_keep_their_own_numbers(lanes):
    units = [{"id": f"R{i}", "template": "reactor", "sp": 70 + i, "volume": 0.01 * i, "theta": i} for i in range(1, 9)]
    chain = [{"target": f"R{i + 1}.ratio", "from": f"R{i}.q_product"} for i in range(1, 8)]
    scenario = {"duration": 60, "init": "none", "lanes": lanes, "units": units, "exogenous": chain}
    assert "_table" in module_text(load(scenario)._machine.program, lanes)[0]
    np.testing.assert_array_equal(*both_back_ends(scenario))


def test_a_chattering_alarm_logs_every_edge_of_its_signal():
    """More edges than the kernel's ring holds, and beside an alarm that acts."""
    alarms = [
        {"id": "A", "signal": "FT-1", "above": 50.2},
        {"id": "B", "signal": "FT-1", "above": 51.2, "then": {"target": "count", "value": 1, "action": "shift"}},
    ]
    units, custom = [{"id": "FIC-1", "template": "flow_loop"}], [{"id": "count", "op": "schedule"}]
    run = simulate({"duration": "2h", "lanes": 2, "units": units, "custom": custom, "alarms": alarms}).lane(1)
    for alarm in "AB":
        edges = np.flatnonzero(np.diff(run[alarm], prepend=0))
        logged = [(event.time, event.kind == "alarm") for event in run.events if event.target == alarm]
        assert logged == [(row, bool(run[alarm][row])) for row in edges]
    assert len(run.events) > 2000
    assert run["count"][-1] == (np.diff(run["B"][:-1], prepend=0) > 0).sum() > 10


def test_a_week_of_chatter_fills_the_log_and_seldom_leaves_the_kernel(monkeypatch):
    """Leaving it at each edge made this run hundreds of times slower."""
    calls, call = [], Compiled.__call__
    monkeypatch.setattr(Compiled, "__call__", lambda *arguments: calls.append(1) or call(*arguments))
    units, alarms = [{"id": "FIC-1", "template": "flow_loop"}], [{"id": "A", "signal": "FT-1", "above": 50.5}]
    run = simulate({"duration": "7d", "units": units, "alarms": alarms, "output": {"every": "1h"}})
    assert (len(run.events), [warning.code for warning in run.warnings]) == (10_000, ["alarm_flood"])
    assert 0 < len(calls) < 1000


def test_one_bad_lane_does_not_lose_the_others():
    custom = [{"id": "u", "op": "schedule", "value": 1}]
    custom += [{"id": "y", "op": "formula", "formula": "log(u)", "inputs": {"u": "u"}}]
    negative = {"at": "1min", "target": "u", "value": -1, "lanes": [2]}
    scenario = {"duration": "2min", "lanes": 3, "custom": custom, "interventions": [negative]}
    run = simulate(scenario, options=Options(keep_going=True))
    expected = [[0] * 120, [0] * 120, [0] * 60 + [math.nan] * 60]
    np.testing.assert_array_equal([run.lane(lane)["y"] for lane in range(3)], expected)
    assert [warning.reason for warning in run.warnings if warning.code == "not_finite"] == [
        "y became NaN at 1min in lane 2"
    ]
