"""Files as people type them, and the fixes that `validate` offers for them."""

import re

import pytest

from support.command import INPUTS, as_json, homeostat

SAME = ["windows_1252", "utf16", "fenced", "upper_case_keys", "duration_spellings", "leading_zero", "exponent"]
# The line, and words that the reason or the fix must hold.
ERRORS = {
    "clock_time": (9, "ambiguous", "1h30min", "90s"),
    "decimal_comma": (9, "comma", "60.5"),
    "section_twice": (12, "lines 8 and 12"),
    "value_on": (9, "`on` is not a number"),
    "tab_indent": (7, "tab"),
    "not_a_number": (7, "not a finite number"),
    "targets_true_value": (9, "FIC-101.sp"),
    "nested_parameters": (7, "parameters are keys of the unit"),
}


def test_every_file_has_an_outcome():
    assert {path.stem for path in INPUTS.glob("*.yaml")} == {*SAME, *ERRORS, "clean", "step_too_coarse", "endless"}


def tables(name, folder):
    report = as_json("run", INPUTS / f"{name}.yaml", "--out", folder)
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}, report["warnings"]


@pytest.mark.parametrize("name", SAME)
def test_other_spellings_give_the_same_data(name, tmp_path):
    (clean, _), (other, warnings) = tables("clean", tmp_path / "clean"), tables(name, tmp_path / "other")
    assert len(clean) == 3
    assert other == clean
    assert [warning["code"] for warning in warnings] == ["fence"] * (name == "fenced")


@pytest.mark.slow
@pytest.mark.parametrize("name", ERRORS)
def test_mistakes_are_located_errors_in_every_command(name):
    file, (line, *words) = INPUTS / f"{name}.yaml", ERRORS[name]
    report = as_json("validate", file, code=1)
    assert list(report) == ["ok", "file", "errors", "warnings", "summary"]
    (error,) = report["errors"]
    assert list(error) == ["code", "location", "line", "reason", "fix"]
    assert error["line"] == line
    assert all(word in error["reason"] + error["fix"] for word in words)
    assert f"{file}:{line}: error" in homeostat("validate", file, code=1).stdout
    for command in ("run", "explain", "diagnose"):
        assert as_json(command, file, code=1)["errors"] == [error]
        result = homeostat(command, file, code=1)
        assert error["fix"] in result.stderr
        assert not result.stdout


@pytest.mark.slow
def test_a_coarse_step_warns_with_a_step_that_works():
    file = INPUTS / "step_too_coarse.yaml"
    report = as_json("diagnose", file)
    (warning,) = report["warnings"]
    assert "FIC-101" in warning["reason"]
    assert [each["code"] for each in report["symptoms"]] == ["oscillating"]
    fixed = re.sub(r"dt: \w+", re.search(r"dt: \w+", warning["fix"])[0], file.read_text())
    report = as_json("diagnose", "-", stdin=fixed)
    assert report["warnings"] == report["symptoms"] == []


def test_an_endless_run_is_refused_and_names_the_limit(tmp_path):
    file = INPUTS / "endless.yaml"
    result = homeostat("run", file, "--out", tmp_path / "out", "--plot", tmp_path / "plot.png", code=1)
    assert "limit of 1,000,000,000" in result.stderr
    assert "--max-steps" in result.stderr
    assert not list(tmp_path.iterdir())
    assert [warning["code"] for warning in as_json("validate", file)["warnings"]] == ["limit"]


GOOD = """\
duration: 2h
dt: 2s
units:
  - {id: FIC-5, template: flow_loop, sp: 45, sensor: magnetic_flowmeter}
  - {id: TIC-6, template: temperature_loop, Kc: 4}
exogenous:
  - {target: FIC-5.pressure, source: {kind: ou, std: 0.25, tau: 10min}}
interventions:
  - {at: 90min, target: FIC-5.sp, value: 60.5}
  - {at: 1h, target: TIC-6.pid.Kc, value: 3}
  - {at: 1h, target: TIC-6.mode, value: AUTO}
  - {at: 20min, target: TIC-6, fault: sensor_bias, profile: step}
regimes: {usual: {TIC-6.sp: 75}}
plan: {start: usual, maintenance: [{at: 1h, task: calibrate, target: TT-6}]}
output: {every: 10s}
expect:
  - {kind: stat, signal: FT-5, stat: mean, at_least: 40}
"""
# What was meant, what was typed, and the part of that which the fix replaces.
SLIPS = [
    ("duration:", "durration:", "durration"),
    ("interventions:", "events:", "events"),
    ("flow_loop", "flowloop", "flowloop"),
    ("sp: 45", "setpoint: 45", "setpoint"),
    ("sp: 45", "sp: 45 m3/h", "45 m3/h"),
    ("magnetic_flowmeter", "magnetic_flow", "magnetic_flow"),
    ("FIC-5.pressure", "FIC-5.presure", "FIC-5.presure"),
    ("std: 0.25", "std: 0,25", "0,25"),
    ("std: 0.25", "stdev: 0.25", "stdev"),
    ("90min", "1:30", "1:30"),
    ("{at: 90min", "{time: 90min", "time"),
    ("FIC-5.sp", "FIC-5.cv", "FIC-5.cv"),
    ("FIC-5.sp", "FV-5", "FV-5"),
    ("TIC-6.pid.Kc", "TIC-6.Kc", "TIC-6.Kc"),
    ("AUTO", "ATUO", "ATUO"),
    ("sensor_bias", "sensor_bais", "sensor_bais"),
    ("profile: step", "profile: stpe", "stpe"),
    ("start: usual", "start: usaul", "usaul"),
    ("calibrate", "calibration", "calibration"),
    ("every: 10s", "every: 9s", "9s"),
    ("kind: stat", "kind: statistic", "statistic"),
    ("signal: FT-5", "signal: FT5", "FT5"),
    ("at_least", "atleast", "atleast"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("meant", "typed", "wrong"), SLIPS)
def test_applying_the_fix_gives_the_plant_that_was_meant(meant, typed, wrong, tmp_path):
    lines = GOOD.replace(meant, typed, 1).splitlines()
    error = as_json("validate", "-", stdin="\n".join(lines), code=1)["errors"][-1]
    offered = re.match(r"(?:Did you mean `|Write |Target )([\w.-]*\w)", error["fix"])[1]
    lines[error["line"] - 1] = lines[error["line"] - 1].replace(wrong, offered, 1)
    (tmp_path / "fixed.yaml").write_text("\n".join(lines))
    report = as_json("validate", tmp_path / "fixed.yaml")
    assert report["warnings"] == []
    assert as_json("diff", tmp_path / "fixed.yaml", "-", stdin=GOOD)["same"]


def test_every_problem_comes_at_once_with_those_in_expect():
    text = GOOD.replace("sp: 45", "sp: on").replace("90min", "1:30").replace("stat: mean", "stat: average")
    assert [error["line"] for error in as_json("validate", "-", stdin=text, code=1)["errors"]] == [4, 9, 17]
