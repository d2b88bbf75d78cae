"""Scenario text as people type it: a plant or located errors, never a traceback."""

import json
from copy import deepcopy
from importlib.resources import files

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_sim import Options, RunError, ScenarioError, feasibility, load, settling, simulate, visibility
from homeostat_sim._scenario.scalars import parse_duration
from homeostat_sim.reading import Document, Invalid, format_duration
from support.plants import errors, loop

CLEAN = """\
duration: 2h
units:
  - {id: FIC-101, template: flow_loop, sp: 50}
interventions:
  - {at: 90min, target: FIC-101.sp, value: 60}
"""
EXAMPLES = sorted(
    path.read_text()
    for path in (files("homeostat_sim") / "examples").iterdir()
    if path.name.endswith(".yaml") and path.name != "tennessee_eastman.yaml"  # too large to load hundreds of times
)
seeded = settings(derandomize=True, deadline=None, max_examples=250)


def meaning(text):
    plant = load(Document.parse(text))
    return plant.duration, plant.units, plant.changes


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        ("# 80 °C\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        f"Here it is:\n\n```yaml\n{CLEAN}```\nIt steps the setpoint.",
        f"---\n{CLEAN}---\n",
        CLEAN.replace("units", "Units").replace("sp: 50", "SP: 050, Mode: auto").replace("flow_loop", "Flow_Loop"),
        CLEAN.replace("60", "'6e1'") + "exogenous:\nplan:\noutput:\nregimes: {}\nexpect:\n",
        "x-base: &base {template: flow_loop, sp: 1}\n" + CLEAN.replace("template: flow_loop", "<<: *base"),
        json.dumps(yaml.safe_load(CLEAN) | {"note": "\N{GRINNING FACE}"}, indent="\t"),
    ],
    ids=range(13),
)
def test_other_spellings_mean_the_same(text):
    assert meaning(text) == meaning(CLEAN)


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        "90": 90, "250ms": 0.25, "90 min": 5400, "10m": 600, "1h30m": 5400, "2 hours": 7200, "1H": 3600, "3d2h": 266400,
        "1w": 604800, "PT10M": 600, "P1DT0.5S": 86400.5, "0.1h": 360, "1e3s": 1000, "1 hour and 5 minutes": 3900,
    }.items(),
)  # fmt: skip
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["1:30", "1,5h", "1h30", "30m1h", "1M", "P1M", "P", "-1h", "1y", "inf", "1e99d", "", True]
)
def test_doubtful_durations_are_refused(text):
    with pytest.raises(Invalid):
        parse_duration(text)


@pytest.mark.slow
@seeded
@given(st.text("0123456789.,:eE+-_ mshdwinPTM", max_size=12) | st.text(max_size=8))
def test_any_text_is_a_duration_or_an_error(text):
    try:
        seconds = parse_duration(text)
    except Invalid as bad:
        assert bad.reason and bad.fix  # noqa: PT017, PT018
    else:
        assert 0 <= seconds <= 1e15


@seeded
@given(st.integers(0, 10**12))
def test_a_formatted_duration_reads_back(milliseconds):
    assert parse_duration(format_duration(milliseconds / 1000)) == milliseconds / 1000


def test_all_problems_are_reported_together_with_their_lines():
    text = """\
duration: 2h
sede: 1
units:
  - {id: FIC-101, template: flow_loop, Kcc: 2, tau: -5}
  - {id: TIC-102, template: temprature_loop}
exogenous:
  - {target: FIC-101.presure, source: {kind: ou, std: 1, tau: 9}}
  - {target: TIC-102.feed_temp, from: TT-102}
interventions:
  - {at: 1:30, target: FIC-101.Kc, value: 2}
  - {at: 1h, target: FIC-101, fault: bias}
  - {at: 1h, target: FIC-101.sp, value: on}
"""
    found = [(p.line, p.location, p.fix.split("?")[0]) for p in errors(text)]
    assert found == [
        (2, "sede", "Did you mean `seed`"),
        (4, "units[0].tau", "Write a time of 0 or more."),
        (4, "units[0].Kcc", "Did you mean `Kc`"),
        (5, "units[1].template", "Did you mean `temperature_loop`"),
        (7, "exogenous[0].target", "Did you mean `FIC-101.pressure`"),
        (10, "interventions[0].at", "Write 1h30min or 90s."),
        (10, "interventions[0].target", "Did you mean `FIC-101.pid.Kc`"),
        (11, "interventions[1].fault", "Did you mean `sensor_bias`"),
        (12, "interventions[2].value", "Write a number, such as 50."),
    ]


@pytest.mark.parametrize(
    ("old", "new", "code", "line"),
    [
        ("sp: 50", "sp: 50,5", "ambiguous", 3),
        ("90min", "1,5h", "ambiguous", 5),
        ("sp: 50", "sp: 50, SP: 40", "duplicate_key", 3),
        ("sp: 50", "sp: 50, sp: 40", "duplicate_key", 3),
        ("sp: 50", "sp: 50, ID: X", "duplicate_key", 3),
        ("sp: 50", "sp: ", "not_a_number", 3),
        ("sp: 50", "sp: 0x32", "not_a_number", 3),
        ("sp: 50", "sp: 1e999", "not_finite", 3),
        ("sp: 50", "sp: !!python/name:os.system 1", "syntax", 3),
        ("sp: 50", "pressure: 1", "unknown_key", 3),
        ("sp: 50", "span: [5, 5]", "out_of_range", 3),
        ("2h", "2h\ndt: 7s", "off_grid", 1),
        ("2h", "2h\nlanes: 2\nnoise_keys: [1]", "conflict", 3),
        ("2h", "2h\nlanes: 1e9", "out_of_range", 2),
        ("2h", "2h\n---\nseed: 1", "syntax", 3),
        ("2h", "2h\ninstruments: [{tag: '=1+1', measures: FV-101, span: [0, 1]}]", "bad_name", 2),
        ("2h", "2h\nexogenous: [{target: FIC101.pressure, source: {kind: constant}}]", "unknown_port", 2),
        (".sp", ".out", "not_settable", 5),
        ("FIC-101.sp", "FV-101", "not_settable", 5),
        (".sp, value: 60", ".mode, value: MAN, over: 9", "conflict", 5),
        ("value: 60", "value: 60, lanes: [1]", "out_of_range", 5),
        ("value: 60", "value: 60, profile: ramp", "missing_key", 5),
    ],
)
def test_mistakes(old, new, code, line):
    assert [(p.code, p.line) for p in errors(CLEAN.replace(old, new))] == [(code, line)]


def test_a_bad_duration_causes_no_other_complaint():
    with pytest.raises(ScenarioError) as caught:
        load(Document.parse(CLEAN.replace("2h", "soon\ndt: 7s")))
    assert ([problem.location for problem in caught.value.errors], caught.value.warnings) == (["duration"], ())


@pytest.mark.parametrize(
    ("extra", "location"),
    [
        ({"interventions": [{"at": "1h", "target": "FIC-101.sp", "value": 1}]}, "interventions[0].at"),
        ({"interventions": [{"at": 0, "target": "FIC-101.sp", "value": 60, "action": "shift"}]}, "interventions[0]"),
        ({"interventions": [{"at": 0, "target": "FIC-101.man_out", "value": 1}]}, "interventions[0]"),
        ({"exogenous": [{"target": "pressure", "source": {"kind": "constant"}}]}, "exogenous[0]"),
        ({"regimes": {"A": {"FIC-101.sp": 1}}}, "regimes.A"),
        ({"unit": {"mode": "CAS"}}, "units[0].mode"),
        ({"unit": {"sp": 120}}, "units[0].sp"),
        ({"unit": {"tuning": "simc", "Kc": 3}}, "units[0].Kc"),
        ({"custom": [{"id": "y", "op": "lag"}]}, "custom[0]"),
        ({"dt": 20}, "dt"),
        (
            {
                "plan": {
                    "maintenance": [
                        {"at": i, "task": task, "target": "FT-101"}
                        for i, task in enumerate(["remove_sensor", "replace_sensor"])
                    ]
                }
            },
            "plan.maintenance[1]",
        ),
    ],
)
def test_warnings(extra, location):
    assert [warning.location for warning in load(loop(**extra)).warnings] == [location]


@pytest.mark.parametrize(("template", "dt"), [("flow_loop", 60), ("heat_exchanger", 450), ("level_loop", 1200)])
def test_the_suggested_step_works(template, dt):
    (warning,) = load(loop(template, dt=dt)).warnings
    run = simulate(loop(template, dt=warning.fix.removeprefix("Use dt: ").removesuffix(".")))
    assert not run.warnings


@pytest.mark.parametrize(
    "text",
    [
        "#" * 2_000_001,
        "a: " + "[" * 100_000,
        "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(25)),
        "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(2000)),
        "duration: 1\nunits:\n" + "- {id: a}\n" * 2001,
        CLEAN + "  - {at: 0, target: FIC-101, fault: sensor_bias}\n" * 1001,
        "duration: 1\ncustom:\n" + "".join(f"- {{id: x{i}, op: sum, weights: {[1] * 100}}}\n" for i in range(410)),
    ],
    ids=["size", "nesting", "aliases", "nested aliases", "units", "faults", "terms"],
)
def test_limits(text):
    assert [problem.code for problem in errors(text)] == ["limit"]


def test_checking_stops_after_many_errors():
    found = errors(CLEAN + "".join(f"  - {{time: 0, target: FIC-101.sp, value: {i}}}\n" for i in range(500)))
    assert [problem.code for problem in found] == ["unknown_key"] * 200 + ["limit"]


def test_a_confined_scenario_reads_nothing_outside_its_folder(tmp_path):
    (tmp_path / "outside.csv").write_text("time,x\n0,1\n9,2\n")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "link.csv").symlink_to(tmp_path / "outside.csv")
    for path in ("../outside.csv", "link.csv", str(tmp_path / "outside.csv")):
        scenario = tmp_path / "in" / "s.json"
        scenario.write_text(
            json.dumps(
                {"duration": 1, "exogenous": [{"target": "x", "source": {"kind": "file", "path": path, "column": "x"}}]}
            )
        )
        assert load(scenario).sources
        assert errors(scenario, confine=True)[0].code == "forbidden_path"


def survives(read):
    """A plant that runs, or says why not; or errors that each have a reason and a fix."""
    problems = []
    try:
        simulate(load(read()), options=Options(max_steps=30_000))
    except ScenarioError as error:
        problems = error.errors
    except RunError as error:
        problems = [error.problem]
    return all(problem.code and problem.reason and problem.fix for problem in problems)


@pytest.mark.slow
@seeded
@given(st.sampled_from(EXAMPLES), st.randoms(use_true_random=False))
def test_damaged_text(text, random):
    raw = bytearray(text.encode())
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(raw))
        raw[at : at + random.randint(0, 4)] = random.choice(
            [b"", *(bytes([c]) for c in b"\t\n :,-{}[]&*!'\"#0\\\x00\xff|?")]
        )
    assert survives(lambda: Document.parse(bytes(raw)))


ODD = [
    None,
    True,
    0,
    -1,
    1e-300,
    1e300,
    10**400,
    "",
    "x",
    "1ms",
    "9w",
    [],
    {},
    [[]],
    [None],
    {"a": None},
    {"choice": [1, "a", {}]},
]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.slow
@seeded
@given(st.sampled_from(EXAMPLES), st.randoms(use_true_random=False))
def test_values_of_the_wrong_kind(text, random):
    data = yaml.safe_load(text) | {"expect": None, "init": "none"}
    (parent, key), (other, other_key) = random.sample(list(places(data)), 2)
    parent[key] = deepcopy(random.choice([*ODD, *[other[other_key]] * 5]))
    assert survives(lambda: data)


def test_the_fix_for_a_percentage_does_not_just_drop_the_sign():
    (problem,) = errors(loop("reactor", degradation=[{"target": "FIC-101", "kind": "fouling", "rate": "2%/day"}]))
    assert "0.02 if it is a share" in problem.fix


def test_an_id_may_have_dots():
    change = {"at": 1, "target": "area.1.SP", "value": 60}
    assert load(loop(id="area.1", interventions=[change])).changes[0].target == "area.1.sp"
    (problem,) = errors(loop(id="area.1", exogenous=[{"target": "area.1.presure", "from": "area.1.cv"}]))
    assert "`area.1.pressure`" in problem.fix


@pytest.mark.parametrize(
    ("extra", "location"),
    [
        ({"exogenous": [{"target": "LIC-2.inflow", "from": "FIC-101.cv"}]}, "exogenous[0]"),
        ({"exogenous": [{"target": "pressure", "from": "FIC-101.cv"}]}, "exogenous[0]"),
        ({"exogenous": [{"target": "true_flow", "from": "FIC-101.cv"}]}, None),
        ({"faults": [{"target": "FIC-101", "every": 60, "after": "2h", "kinds": "sensor_bias"}]}, "faults[0].after"),
        (
            {"plan": {"maintenance": [{"task": "calibrate", "target": "FIC-101", "every": "2h"}]}},
            "plan.maintenance[0].every",
        ),
        ({"plan": {"maintenance": [{"task": "calibrate", "target": "FIC-101", "every": "2h", "first": 5}]}}, None),
        (
            {"regimes": {"A": {}, "B": {}}, "plan": {"production": {"cycle": ["A", "B"], "campaign": "2h"}}},
            "plan.production.campaign",
        ),
        ({"custom": [{"id": "c", "op": "pid", "inputs": {"pv": "FT-101", "rsp": "FIC-101.sp"}}]}, "custom[0]"),
        ({"custom": [{"id": "c", "op": "pid", "inputs": {"pv": "FT-101", "rsp": "FIC-101.sp", "mode": "CAS"}}]}, None),
        ({"unit": {"scan": 30}}, "units[0].scan"),
        ({"unit": {"period": 30}}, "units[0].period"),
        ({"unit": {"Kc": 20}}, None),  # no step would steady it
    ],
)
def test_warnings_point_at_the_cause_and_spare_what_is_sound(extra, location):
    assert [warning.location for warning in load(loop(**extra)).warnings] == [location] * bool(location)


@pytest.mark.parametrize("comment", ["// one hour", "/* one hour */", "// see: the note, below"])
@pytest.mark.parametrize("where", ["{}\n{}", "{1} {0}"], ids=["above", "after"])
@pytest.mark.parametrize("line", [1, 2, 3, 4])
def test_a_comment_in_json_is_blamed_on_its_own_line(comment, where, line):
    lines = ["{", '  "note": "http://x/*",', '  "duration": "1h",', '  "seed": 1,', '  "dt": 1', "}"]
    lines[line - 1] = where.format(comment, lines[line - 1])
    with pytest.raises(ScenarioError) as refusal:
        load(Document.parse("\n".join(lines)))
    assert [(each.line, each.reason) for each in refusal.value.errors] == [(line, "JSON has no comments")]


@pytest.mark.parametrize("label", [feasibility, settling, visibility])
def test_a_label_of_anything_but_a_run_says_what_it_needs(label):
    with pytest.raises(TypeError, match="must be a Run, as simulate returns, not a value of type Plant"):
        label(load(Document.parse(CLEAN)))


@pytest.mark.parametrize("op", ["Sine", " sine "])
def test_an_operator_keeps_its_own_period_however_its_name_is_written(op):
    run = simulate({"duration": 3, "custom": [{"id": "wave", "op": op, "amplitude": 2, "period": 8}]})
    assert run["wave"][2] == pytest.approx(2)


@pytest.mark.parametrize(
    "text", ["duration:\t2h\t# only libyaml reads these tabs", "{duration: 2h, units:[]}"], ids=["C", "Python"]
)
def test_what_only_one_of_the_yaml_parsers_reads(text):
    assert Document.parse(text).data["duration"] == "2h"


def test_empty_text_is_not_called_none():
    with pytest.raises(ScenarioError, match="template: it has no value"):
        load(Document.parse(CLEAN.replace("flow_loop", "")))
