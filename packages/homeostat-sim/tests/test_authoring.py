"""explain, diff and convert."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_sim import load
from homeostat_sim.authoring import Difference, convert, diff, explain
from homeostat_sim.reading import Document
from support.plants import example

PLANT = """\
seed: 3
duration: 4h
dt: 2s
lanes: 2
noise_keys: [0, 0]
models:
  tank: {parameters: {a: 2}, ports: {feed: 1}, states: {h: {initial: 1, min: 0}}, rates: {h: "feed - a * h"}}
units:
  - {id: FIC-1, template: flow_loop, sp: 20}
  - {id: LIC-2, template: level_loop, area: 3}
  - {id: TIC-3, template: temperature_loop}
  - {id: T, template: tank}
custom:
  - {id: half, op: formula, formula: "x / 2", inputs: {x: T.h}}
exogenous:
  - {target: FIC-1.pressure, source: {kind: ou, std: 0.2, tau: 10min}, measured: {tag: PT-1, span: [-2, 2]}}
  - {target: LIC-2.inflow, from: FIC-1.cv}
interventions:
  - {at: 1h, target: FIC-1.sp, value: 25, over: 10min}
  - {at: 1h, target: FIC-1.sp, value: 2, action: shift}
  - {at: 2h, target: TIC-3.mode, value: MAN, lanes: [1]}
  - {at: 30min, target: TIC-3, fault: sensor_bias}
regimes: {cool: {TIC-3.sp: 70, TIC-3.plant.K: 0.9}, warm: {TIC-3.sp: 75}}
plan:
  start: cool
  production: [{at: 90min, to: warm}]
  maintenance: [{at: 3h, task: calibrate, target: TIC-3}]
degradation: [{target: TIC-3, kind: fouling, rate: 0.02}]
alarms: [{id: LAH, signal: LT-2, above: 90, then: {target: FIC-1.sp, value: 5}}]
"""


def edited(*pairs):
    text = PLANT
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return Document.parse(text)


def test_explain_follows_a_disturbance_downstream_only():
    assert explain(edited())["disturbances"][0] == (
        "FIC-1.pressure wanders at random (ou: mean 0, std 0.2, tau 10min). "
        "It is measured by PT-1, and acts on FIC-1.cv and LIC-2.cv."
    )


def test_explain_gives_what_the_file_leaves_to_defaults_and_regimes():
    sections = explain(edited())
    assert "It has 2 lanes: lanes 0 and 1 share their noise." in sections["run"]
    assert sections["loops"][2].startswith("TIC-3 holds TIC-3.cv at 70 degC: it reads TT-3 and moves TV-3.")
    assert sections["timeline"][1:] == [
        "At 30min, sensor_bias of 4 strikes on TT-3, until 3h.",
        "At 1h, FIC-1.sp ramps to 25 m3/h over 10min.",
        "At 1h, FIC-1.sp steps by 2 m3/h.",
        "At 1h30min, production moves to warm (TIC-3.sp 75 degC).",
        "At 2h, TIC-3.mode goes to MAN, in lane 1.",
        "At 3h, calibrate on TT-3.",
    ]


def test_spelling_makes_no_difference():
    other = edited(
        ("4h", "14400"),
        ("cool", "A"),
        ("warm", "B"),
        ("area: 3", "AREA: 3.0, sp: 50, note: hello"),
        ("x / 2", "(x)/2.0"),
        ("feed - a * h", "feed-(a*h)"),
        ("fault: sensor_bias", "fault: sensor_bias, magnitude: 4, id: first"),
        ("template: temperature_loop", "template: temperature_loop, sp: 99"),  # the start regime overrides it
    )
    assert diff(edited(), other) == []


@pytest.mark.parametrize(
    ("old", "new", "subject"),
    [
        ("seed: 3", "seed: 4", "seed"),
        ("dt: 2s", "dt: 1s", "dt"),
        ("[0, 0]", "[0, 1]", "lanes noise_keys"),
        ("a * h", "a * h * h", "T rate of h"),
        ("initial: 1", "initial: {uniform: [2, 3]}", "T initial h"),
        ("feed: 1", "feed: 3", "T.feed"),
        ("sp: 20", "sp: 21", "FIC-1.sp"),
        ("area: 3", "area: 3.00000000001", "LIC-2 area"),
        ("x: T.h", "x: FT-1", "half input x"),
        ("std: 0.2", "std: 0.3", "FIC-1.pressure std"),
        ("[-2, 2]", "[-3, 3]", "PT-1"),
        ("[-2, 2]", "[-2, 2], installed: no", "PT-1.installed"),
        ("from: FIC-1.cv", "from: FT-1", "LIC-2.inflow"),
        ("over: 10min", "over: 0", "FIC-1.sp"),
        ("lanes: [1]", "lanes: [0]", "TIC-3.mode"),
        ("fault: sensor_bias", "fault: sensor_bias, until: 1h", "TT-3 sensor_bias"),
        ("K: 0.9", "K: 0.7", "TIC-3.plant.K"),
        ("TIC-3.sp: 75", "TIC-3.sp: 76", "production"),
        ("rate: 0.02", "rate: 0.03", "TIC-3.fouling rate"),
        ("value: 5", "value: 6", "LAH"),
    ],
)
def test_each_edit_is_found(old, new, subject):
    found = [each for each in diff(edited(), edited((old, new))) if each.subject != "output.every"]
    assert [each.subject for each in found] == [subject]
    assert found[0].a != found[0].b


def test_the_order_of_changes_on_one_step_matters():
    lines = [line for line in PLANT.splitlines(keepends=True) if "at: 1h," in line]
    assert diff(edited(), edited(("".join(lines), "".join(reversed(lines)))))


def test_what_only_one_plant_has():
    other = edited(("  - {id: T,", "  - {id: M, template: mixer}\n  - {id: T,"))
    assert diff(edited(), other) == [Difference("units", "M", None, "mixer")]


@pytest.mark.parametrize("to", ["json", "yaml"])
def test_convert_keeps_the_plant_and_its_draws(to):
    original = edited(("area: 3", "AREA: {Uniform: [03, 4e0]}, height: {choice: [03, 4.50]}"))
    text = convert(original, to)
    assert diff(original, Document.parse(text)) == []
    assert load(Document.parse(text)).draws == load(original).draws
    unit = yaml.safe_load(text)["units"][1]
    assert (unit["AREA"], unit["height"]) == ({"Uniform": [3, 4]}, {"choice": [3, 4.5]})
    assert convert(Document.parse(text), to) == text


def test_convert_knows_names_from_numbers():
    document = Document.parse(
        "seed: 123456789012345678901234567890\nduration: 060\nnote: 1:30\n"
        "x-base: &base {template: mixer, analyzer: off}\n"
        "units: [{<<: *base, id: 050, volume: 1e-5}, {<<: *base, id: on}, {<<: *base, id: 6e1}]\n"
        "custom: [{id: '007', op: product, n: 2, inputs: {in0: 050.flow, in1: 02}},"
        " {id: y, op: bias, inputs: {u: 007}}]\n"
        "expect: [{kind: anything, id: 010, at_least: 5}]"
    )
    text = convert(document, "yaml")
    data = yaml.safe_load(text)
    assert data == json.loads(convert(document, "json"))
    assert (data["seed"], data["duration"], data["note"]) == (123456789012345678901234567890, 60, "1:30")
    assert data["units"][0] == {"template": "mixer", "analyzer": False, "id": "050", "volume": 1e-5}
    assert [each["inputs"] for each in data["custom"]] == [{"in0": "050.flow", "in1": 2}, {"u": "007"}]
    assert data["expect"] == [{"kind": "anything", "id": "010", "at_least": 5}]
    assert all(f'"{word}"' in text for word in ("on", "6e1", "y", "n"))  # PyYAML would not misread all, but others do


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text() | st.sampled_from(["null", "~", "a\xa0b", "```\nx\n```", "2026-01-01", "<<", "0o7", "a: b", " x"]))
def test_any_text_survives(note):
    scenario = {"duration": 1, "note": note, "custom": [{"id": "x", "op": "clock"}]}
    for to, read in (("json", json.loads), ("yaml", yaml.safe_load)):
        text = convert(scenario, to)
        assert read(text)["note"] == Document.parse(text).data["note"] == note


def test_explain_gives_a_models_equations():
    lines = explain(example("ph_neutralisation"))["equations"]
    assert lines[:2] == [
        "The model tank, of T1, counts time in seconds:",
        "  d h/dt = (sum(q) - 4.59 * (h + 11.5) ** 0.607) / area",
    ]
    assert lines[4].startswith("  pH, between 0 and 14, solves 0 = wa + 10 ** (pH - 14) - 10 ** -pH + wb * (1 +")


def test_explain_gives_the_rules_of_a_random_plan():
    rules = explain(example("family"))["rules"]
    assert rules[0].startswith(
        "Faults strike TIC-101 or TIC-201 at random, on average every 5d from 1d on: sensor_bias (29%)"
    )
    assert rules[1:3] == [
        "Production cycles through light and heavy. A campaign lasts 2d to 4d (uniform), and a transition 3h.",
        "calibrate is done on TIC-101 and TIC-201 at intervals of 4d, each time moved by -12h to 12h (uniform).",
    ]
