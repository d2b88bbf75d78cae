"""explain, diagnose, diff and convert, and the functions behind the assistants' tools."""

import json

import pytest
import yaml

from homeostat_cli.render import scenario
from homeostat_sim.reading import Document
from support.command import INPUTS, as_json, homeostat

CLEAN = INPUTS / "clean.yaml"


def test_explain_does_not_run_the_plant():
    text = homeostat("explain", INPUTS / "endless.yaml").stdout
    assert "FIC-101 holds FIC-101.cv at 50 m3/h" in text
    assert as_json("explain", CLEAN)["sections"]["timeline"] == ["At 1h30min, FIC-101.sp steps to 60 m3/h."]


@pytest.mark.parametrize(("bound", "code", "status"), [(59, 0, "PASS"), (70, 3, "FAIL")])
def test_diagnose_exits_3_when_a_check_fails(bound, code, status):
    check = f"{{id: high, kind: stat, signal: FIC-101.sp, stat: max, at_least: {bound}, note: '[/b] mine'}}"
    text = f"{CLEAN.read_text()}\nexpect: [{check}]"
    printed = homeostat("diagnose", "-", stdin=text, code=code).stdout
    assert f"{status}  high: the max of FIC-101.sp" in printed
    assert ("note: [/b] mine" in printed) == (status == "FAIL")
    report = as_json("diagnose", "-", stdin=text, code=code)
    assert (report["ok"], report["passed"], report["total"]) == (not code, int(not code), 1)


def test_diff_gives_causes_and_effects():
    other = CLEAN.read_text().replace("value: 60", "value: 70")
    report = as_json("diff", CLEAN, "-", stdin=other)
    assert [each["subject"] for each in report["differences"]] == ["FIC-101.sp"]
    setpoint = next(each for each in report["signals"] if each["signal"] == "FIC-101.sp")
    assert (setpoint["a"]["mean"], setpoint["b"]["mean"]) == pytest.approx((52.5, 55))
    assert "B: at 1h30min, FIC-101.sp steps to 70 m3/h" in homeostat("diff", CLEAN, "-", stdin=other).stdout
    assert "the same plant" in homeostat("diff", CLEAN, INPUTS / "upper_case_keys.yaml").stdout


def test_diff_sees_a_change_in_a_replayed_file(tmp_path):
    for name, last in (("a", 1), ("b", 2)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "p.csv").write_text(f"time_s,p\n0,0\n60,{last}\n")
        (tmp_path / name / "s.yaml").write_text(
            "duration: 60\nunits: [{id: FIC-1, template: flow_loop}]\n"
            "exogenous: [{target: FIC-1.pressure, source: {kind: file, path: p.csv, column: p}}]"
        )
    report = as_json("diff", tmp_path / "a/s.yaml", tmp_path / "b/s.yaml")
    assert (report["same"], report["differences"]) == (False, [])


def test_diff_names_the_invalid_file_and_says_what_it_did_not_run():
    bad = INPUTS / "value_on.yaml"
    assert [error["file"] for error in as_json("diff", CLEAN, bad, code=1)["errors"]] == [str(bad)]
    assert "past the limit" in as_json("diff", CLEAN, INPUTS / "endless.yaml")["not_run"]


@pytest.mark.parametrize("name", ["utf16", "fenced", "upper_case_keys", "leading_zero", "exponent"])
def test_convert_gives_the_clean_file(name):
    clean = yaml.safe_load(CLEAN.read_text())
    for syntax, read in (("json", json.loads), ("yaml", yaml.safe_load)):
        assert read(homeostat("convert", INPUTS / f"{name}.yaml", "--to", syntax).stdout) == clean


def test_convert_refuses_what_it_would_have_to_guess():
    result = homeostat("convert", INPUTS / "section_twice.yaml", "--to", "json", code=1)
    assert (result.stdout, "appears twice" in result.stderr) == ("", True)


@pytest.mark.parametrize("tool", [scenario.validate, scenario.explain, scenario.diagnose])
def test_tools_take_documents_confine_them_and_never_raise(tool, tmp_path, capsys):
    (tmp_path / "outside.csv").write_text("time_s,p\n0,0\n60,1\n")
    (tmp_path / "work").mkdir()
    document = Document.parse(
        "duration: 60\nunits: [{id: FIC-1, template: flow_loop}]\n"
        "exogenous: [{target: FIC-1.pressure, source: {kind: file, path: ../outside.csv, column: p}}]",
        tmp_path / "work",
    )
    assert tool(document).ok
    for result in (tool(document, confine=True), tool(tmp_path), tool("a\0b")):
        assert not result.ok
        assert result.data["errors"][0]["fix"] in result.text
        json.dumps(result.data, allow_nan=False)
    assert capsys.readouterr() == ("", "")
