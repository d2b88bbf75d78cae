"""Each kind of check, on plants whose answers are known in closed form."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_eval import CHECKS, judge, validate
from homeostat_eval._checks.trajectories import trajectories
from homeostat_sim import simulate
from homeostat_sim.reading import Document, Invalid, evaluate_formula

LOOP = "duration: 4h\ndt: 10s\nunits: [{id: TIC-1, template: temperature_loop}]\n"
# t is 0, 1, ..., 99, and `late` is missing before 50.
CLOCK = """
duration: 100
custom:
  - {id: t, op: clock}
  - {id: open, op: formula, formula: t >= 50, inputs: {t: t}}
  - {id: late, op: gate, inputs: {u: t, open: open}}
  - {id: square, op: formula, formula: t * t, inputs: {t: t}}
"""


def verdicts(scenario, *checks):
    found = validate(Document.parse(f"{scenario}\nexpect: [{', '.join(checks)}]"))
    assert found.ok, found.errors
    return judge(simulate(found.plant, signals=found.plant.signals))


def status(scenario, *checks):
    return verdicts(scenario, *checks)[-1].status


@pytest.mark.parametrize(
    ("signal", "move", "wanted"),
    [("open", "at: 50, to: 1", "PASS"), ("open", "at: 49, to: 1", "FAIL"), ("t", "at: 0, to: 99, over: 99", "PASS")],
)
def test_a_function_of_the_clock_is_judged_by_its_rows(signal, move, wanted):
    assert status(CLOCK, f"{{kind: change, target: {signal}, {move}}}") == wanted


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ("signal: t, stat: mean", 49.5),
        ("signal: t, stat: std", math.sqrt((100**2 - 1) / 12)),
        ("signal: t, stat: min, window: [10, 20]", 10),
        ("signal: t, stat: max, window: [10, 20]", 19),
        ("signal: late, stat: count", 50),
        ("signal: late, stat: count, window: [0, 50]", 0),
        ("signal: late, stat: mean", 74.5),
        ("signal: square, minus: t, stat: max", 99 * 98),
        ("signal: square, per: t, stat: min", 1),
        ("signal: square, stat: max, when: {signal: t, at_most: 5}", 25),
    ],
)
def test_a_statistic_is_its_closed_form(keys, value):
    bounds = (f"at_least: {value}, at_most: {value}", f"at_least: {value + 1e-6}", f"at_most: {value - 1e-6}")
    found = verdicts(CLOCK, *(f"{{kind: stat, {keys}, {each}}}" for each in bounds))
    assert [verdict.status for verdict in found] == ["PASS", "FAIL", "FAIL"]
    assert f"is {value:.6g};" in found[0].evidence


@pytest.mark.parametrize("keys", ["signal: t, window: [200, 300]", "signal: late, window: [0, 50]"])
def test_a_statistic_of_no_samples_cannot_be_made(keys):
    assert status(CLOCK, f"{{kind: stat, stat: mean, at_least: 0, {keys}}}") == "ERROR"


def test_a_shift_has_a_sign_unless_it_is_absolute():
    shift = "{kind: shift, signal: t, before: [90, 100], after: [0, 10], at_least: 90"
    signed, absolute = verdicts(CLOCK, shift + "}", shift + ", absolute: true}")
    assert (signed.status, absolute.status) == ("FAIL", "PASS")
    assert "a shift of -90" in signed.evidence


def test_saturation_is_the_share_of_samples_at_a_limit():
    stopped = (
        LOOP + "interventions: [{at: 3h, target: TIC-1.mode, value: MAN}, {at: 3h, target: TIC-1.man_out, value: 0}]"
    )
    checks = ("at_most: 0.25, loop: TIC-1", "at_most: 0.249", "at_most: 0, window: [0, 3h]")
    assert [v.holds for v in verdicts(stopped, *(f"{{kind: saturation, {c}}}" for c in checks))] == [True, False, True]


@pytest.mark.parametrize(("setpoint", "outcome"), [(102, "PASS"), (103, "FAIL")])
def test_feasible_ends_where_the_valve_is_wide_open(setpoint, outcome):
    assert status(LOOP.replace("}]", f", sp: {setpoint}}}]"), "{kind: feasible}") == outcome  # 10 + 12.5 + 80


def test_settling_counts_from_the_start_of_a_transition():
    plan = "regimes: {A: {TIC-1.sp: 80}, B: {TIC-1.sp: 90}}\nplan: {start: A, production: [{at: 1h, to: B, over: 1h}]}"
    # The ramp enters the band of 0.9 after 54.6 min, and the loop trails it by Ti/(K·Kc), about 3 min.
    checks = ("within: 1h, transition: A -> B", "within: 55min", "within: 40min, band: 5", "within: 1h, hold: 3h")
    found = verdicts(LOOP + plan, *(f"{{kind: settles, {keys}}}" for keys in checks))
    assert [verdict.holds for verdict in found] == [True, False, True, False]
    assert status(LOOP, "{kind: settles, within: 1h}") == "FAIL"


def test_a_fault_is_visible_on_its_own_loop_only():
    two = LOOP.replace("}]", "}, {id: TIC-2, template: temperature_loop}]")
    checks = ("signal: TIC-1.out, within: 10min", "signal: TIC-2.out", "signal: TT-2, visible: false, target: TT-1")
    found = verdicts(
        two + "interventions: [{at: 1h, target: TIC-1, fault: sensor_bias}]",
        *(f"{{kind: visible, fault: sensor_bias, {keys}}}" for keys in checks),
    )
    assert [verdict.holds for verdict in found] == [True, False, True]


@pytest.mark.parametrize(
    ("source", "law", "outcome"),
    [
        (
            "{kind: sine, mean: 1, amplitude: 2, period: 1h}",
            "{kind: sine, mean: 13, amplitude: 6, period: 60min}",
            "PASS",
        ),
        ("{kind: sine, mean: 1, amplitude: 2, period: 1h}", "{kind: sine, amplitude: 2}", "FAIL"),
        ("{kind: prbs, low: 0, high: 1, hold: 5min}", "{kind: prbs, low: 10, high: 13, hold: 300}", "PASS"),
        ("{kind: constant, value: 5}", "{kind: constant, value: 25}", "PASS"),
        ("{kind: ou, std: 0, tau: 1h}", "{kind: ou}", "FAIL"),
        (f"{{kind: ar, std: 1, coef: {math.exp(-10 / 600)}}}", "{kind: ou, mean: 10, std: 3, tau: 10min}", "PASS"),
        ("{kind: ar, std: 1, coef: [0.5, 0.3]}", "{kind: ou}", "FAIL"),
    ],
)
def test_a_source_is_judged_by_what_arrives(source, law, outcome):
    wiring = f"""custom: [{{id: y, op: formula, formula: 3 * x + 10, inputs: {{x: x}}}}]
exogenous: [{{target: x, source: {source}}}, {{target: TIC-1.feed_temp, from: y}}]"""
    assert status(LOOP + wiring, f"{{kind: source, target: TIC-1.feed_temp, source: {law}}}") == outcome


def test_independent_sources_add_in_variance():
    parts = """custom:
  - {id: a, op: ou, std: 3, tau: 1h}
  - {id: b, op: ou, std: 4, tau: 1h}
  - {id: c, op: sum, inputs: {in0: a, in1: b}}"""
    assert status(LOOP + parts, "{kind: source, target: c, source: {kind: ou, std: 5, tau: 1h}}") == "PASS"


@pytest.mark.parametrize(
    ("keys", "outcome"),
    [
        ("signal: square, equals: x ** 2", "PASS"),
        ("signal: square, equals: x ** 2 + 0.001", "FAIL"),
        ("signal: square, rate: s, equals: 2 * x", "PASS"),
        ("signal: square, rate: min, equals: 120 * x", "PASS"),
        ("signal: square, rate: s, equals: 2.1 * x", "FAIL"),
        ("signal: late, equals: x", "FAIL"),
        ("signal: late, equals: x, window: [50, 100]", "PASS"),
        ("signal: t, equals: sqrt(-1 - x)", "FAIL"),
    ],
)
def test_an_equation_holds_on_every_row(keys, outcome):
    assert status(CLOCK, f"{{kind: equation, inputs: {{x: t}}, {keys}}}") == outcome


@pytest.mark.parametrize(
    "formula",
    [
        "-x ** 2 / 3 + 1",
        "clip(x, 10, 20) if x > 5 else min(x, 2, 3)",
        "tanh(x / 50) * exp(-x / 9) + max(log(x + 1), 2)",
        "10 < x <= 20 or not x > 3 and x != 1",
        "x * (x > 50)  # a comment",
    ],
)
def test_an_expression_means_what_it_does_in_a_scenario(formula):
    operators = [{"id": "t", "op": "clock"}, {"id": "y", "op": "formula", "formula": formula, "inputs": {"x": "t"}}]
    run = simulate({"duration": 100, "dt": 0.02, "custom": operators})
    np.testing.assert_array_equal(evaluate_formula(formula, {"x": run["t"]}), run["y"])
    check = CHECKS["equation"](kind="equation", signal="y", equals=formula, inputs={"x": "t"})
    assert judge(run, [check])[0].holds


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"x()+-*/,.<[]'\0 9", "**", "min", "sqrt", " if ", " else ", "1e999"])).map("".join))
def test_any_expression_gives_a_number_or_a_reason(text):
    try:
        outcome = np.asarray(evaluate_formula(text, {"x": 2.0}), float).shape
    except Invalid as bad:
        outcome = () if bad.reason and bad.fix else None
    assert outcome == ()


CHANGE = st.fixed_dictionaries(
    {
        "at": st.integers(0, 12),
        "over": st.sampled_from([0, 0, 2, 4, 8]),
        "action": st.sampled_from(["set", "shift", "scale"]),
        "value": st.sampled_from([-2, 0, 1, 2]),
        "target": st.just("x"),
    }
)


@pytest.mark.slow
@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(CHANGE, max_size=6))
def test_the_moves_of_a_setting_redraw_its_recorded_course(changes):
    run = simulate({"duration": 24, "custom": [{"id": "x", "op": "schedule", "value": 1}], "interventions": changes})
    course, drawn = trajectories(run)["x.value"], np.ones(24)
    for move in course.moves:
        share = np.clip((run.seconds - move.at) / move.over, 0, 1) if move.over else run.seconds >= move.at
        drawn += share * (move.after - move.before)
    np.testing.assert_allclose(drawn, run["x"], atol=1e-9)
    assert course.start == pytest.approx(run["x"][0])


def test_a_time_off_the_grid_is_met_at_the_next_step():
    step = LOOP + "interventions: [{at: 95, target: TIC-1.sp, value: 81}]"
    found = verdicts(step, *(f"{{kind: change, target: TIC-1.sp, to: 81, at: {at}}}" for at in (95, 100, 90, 101)))
    assert [verdict.holds for verdict in found] == [True, True, False, False]


def test_an_arrhenius_rate_is_moved_to_the_temperature_asked_for():
    ageing = (
        LOOP.replace("temperature_loop", "reactor") + "degradation: [{target: TIC-1, kind: catalyst_decay, E: 6000}]"
    )
    rate = 0.02 * math.exp(-6000 * (1 / 363.15 - 1 / 353.15))
    check = f"{{kind: degradation, degradation: catalyst_decay, target: TIC-1, t_ref: 90, rate: {rate}}}"
    assert status(ageing, check) == "PASS"


def test_a_task_answers_for_the_changes_that_it_makes():
    stop = LOOP + "plan: {maintenance: [{at: 0, task: stop, target: TIC-1, duration: 1h}]}"
    unit, job = "{kind: unit, unit: TIC-1}", "{kind: maintenance, task: stop, target: TIC-1, at: 0, duration: 1h}"
    assert [verdict.holds for verdict in verdicts(stop, "{kind: nothing_else}", unit, job)] == [True] * 3
    assert verdicts(stop, unit, "{kind: nothing_else}")[1].evidence == "not asked for: stop on TIC-1 at 0s, for 1h"
    assert status(stop, unit, "{kind: nothing_else, allow: [{what: stop, before: 1h}]}") == "PASS"
    assert status(stop, unit, "{kind: nothing_else, allow: [{what: stop, before: 59min}]}") == "FAIL"


def test_a_signal_that_was_not_recorded_is_an_error_and_no_crash():
    scenario = LOOP + "output: {signals: TT-1}\nexpect: [{kind: stat, signal: TIC-1.CV, stat: min, at_least: 0}]"
    (verdict,) = judge(simulate(Document.parse(scenario)))
    assert (verdict.id, verdict.status, verdict.evidence) == ("stat_1", "ERROR", "TIC-1.cv was not recorded")


def test_every_problem_is_reported_at_once_with_its_line():
    found = validate(
        Document.parse("""duration: 1h
units: [{id: FIC-1, template: flow_loop}]
Expect:
  - {Kind: STAT, signal: FT-2, stat: mean, at_least: 1}
  - {kind: stats}
  - {kind: stat, signal: FT-1, stat: mean}
  - {kind: shift, signal: FT-1, before: [1h, 0], after: 1h, at_most: 1}
  - {kind: saturation, loop: FIC-2, at_most: 0.1, lane: 1}
  - {kind: visible, fault: sensor_bias, signal: FIC-1.cv}
  - {kind: equation, signal: FT-1, equals: __import__('os')}
  - {kind: stat, signal: FT-1, stat: max, at_most: 60, window: [0, 2h]}
""")
    )
    assert [(problem.line, problem.code) for problem in found.errors] == [
        *[(4, "unknown_signal"), (5, "unknown_check"), (6, "missing_key"), (7, "out_of_range"), (7, "wrong_type")],
        *[(8, "out_of_range"), (8, "unknown_loop"), (9, "not_observed"), (9, "unknown_fault"), (10, "bad_expression")],
    ]
    assert "Did you mean `FT-1`?" in found.errors[0].fix
    assert [(problem.line, problem.code) for problem in found.warnings] == [(11, "after_end")]
    assert found.plant is not None
    assert len(found.checks) == 1


def test_expect_is_read_although_the_plant_does_not_build():
    found = validate({"duration": "1h", "units": [{"id": "A", "template": "pump"}], "expect": [{"kind": "stats"}]})
    assert found.plant is None
    assert [problem.code for problem in found.errors] == ["unknown_template", "unknown_check"]


WORDS = st.sampled_from(
    ["TIC-1", "TIC-1.sp", "TIC-1.mode", "TT-1", "ou", "mean", "0", "1", "-1", "1h", "MAN", "", None]
)
VALUES = st.recursive(
    WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["kind", "sp", "at_most"]), inner),
)


@pytest.mark.slow
@pytest.mark.parametrize("kind", CHECKS)
@settings(derandomize=True, max_examples=15, deadline=None)
@given(data=st.data())
def test_any_entry_gives_a_verdict_or_a_located_error(kind, data):
    keys = [info.alias or name for name, info in CHECKS[kind].model_fields.items()]
    entry = data.draw(st.dictionaries(st.sampled_from(keys), VALUES)) | {"kind": kind}
    found = validate({"duration": 60, "units": [{"id": "TIC-1", "template": "temperature_loop"}], "expect": [entry]})
    assert all(problem.location.startswith("expect[0]") and problem.fix for problem in found.errors)
    assert found.errors or judge(simulate(found.plant))[0].evidence


@pytest.mark.parametrize("kind", CHECKS)
def test_every_kind_and_key_is_described(kind):
    assert all(info.description for info in CHECKS[kind].model_fields.values())
    assert CHECKS[kind].model_json_schema()["description"]


@pytest.mark.parametrize(
    "check",
    [
        "kind: stat, signal: t, stat: max, at_most: 70, window: [0, END]",
        "kind: shift, signal: t, before: [0, 10], after: [10, END], at_most: 70",
    ],
)
def test_a_plant_cannot_pass_by_shutting_down(check):
    trips = f"{CLOCK}alarms: [{{id: trip, signal: t, above: 59.5, shutdown: true}}]"
    early, late = verdicts(trips, *(f"{{{check.replace('END', end)}}}" for end in ("60", "100")))
    assert (early.status, late.status) == ("PASS", "FAIL")
    assert "shut down at 1min" in late.evidence
