"""`homeostat eval compare` on folders made by hand."""

import json
from pathlib import Path

import pytest

from support import browser
from support.drafts import FLOW, LEVEL, compared, good, homeostat, invalid, means

RECORD = (Path(__file__).parent / "fixtures/attempt-v1.json").read_text()
OWN = [f"PRIVATE{number}" for number in range(7)]
RIGHT = "duration: 1min\nunits: [{id: F, template: flow_loop, sp: 50}]\n"
HALF_RIGHT = RIGHT.replace("50", "20")
BAD_EXPECT = RIGHT + "expect: [{kind: no_such_kind}]\n"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


@pytest.fixture
def own():
    """Seven tasks of two checks. A gets one check of each; B gets both, from first drafts of every quality."""
    checks = "[{kind: feasible}, {kind: stat, signal: F.cv, stat: mean, at_least: 45}]"
    task = "{{id: {}, title: PRIVATE, level: 1, prompt: PRIVATE, expect: {}}}"
    write("tasks", {f"{name}.yaml": task.format(name, checks) for name in OWN})
    write("PRIVATE-A", {f"{name}.yaml": HALF_RIGHT for name in OWN})
    write("PRIVATE-B", {f"{name}.yaml": RIGHT for name in OWN})
    drafts = (RIGHT, BAD_EXPECT, BAD_EXPECT, HALF_RIGHT, "PRIVATE: [")
    write("PRIVATE-B", {f"{name}.first.yaml": text for name, text in zip(OWN, drafts, strict=False)})
    return "PRIVATE-A", "PRIVATE-B", "--tasks", "tasks"


def test_every_measure_against_a_count_by_hand(own):
    report = compared(*own)
    assert {name: means(report, name) for name in report["measures"]} == {
        "final_success": (0, 1),
        "first_success": (None, 3 / 5),
        "first_valid": (None, 4 / 5),
        "as_written": (None, 2 / 5),
        "checks_held": (0.5, 1),
        "cost_usd": (None, None),
        "turns": (None, None),
        "cost_per_solved": (None, None),
    }
    primary = report["measures"][report["primary"]]
    assert (primary["name"], primary["delta"], primary["verdict"]) == ("final_success", 1, "better")
    assert primary["p"] == 2 / 2**7
    assert "no first draft for 2 of its runs" in report["warnings"][0]
    assert "PRIVATE" not in json.dumps(report)
    assert compared(own[1], own[0], *own[2:])["measures"]["final_success"]["verdict"] == "worse"


@pytest.mark.slow
def test_the_page_is_private_unless_asked_and_shows_the_verdict(own, tmp_path):
    assert homeostat("eval", "compare", *own, "--html", "a.html").exit_code == 0
    assert homeostat("eval", "compare", *own, "--html", "b.html", "--tasks-detail").exit_code == 0
    assert "PRIVATE" not in Path("a.html").read_text()
    assert all(name in Path("b.html").read_text() for name in OWN)
    ask = "d => [d.body.innerText, d.documentElement.scrollWidth <= d.defaultView.innerWidth]"
    for text, fits in browser.evaluate(Path("a.html").read_text(), ask, tmp_path, widths=(400, 1100)):
        assert "after is better on final_success." in text
        assert fits


def test_a_missing_or_broken_file_fails_as_in_eval_run():
    write("a", {f"{FLOW}.yaml": good(FLOW), f"{LEVEL}.yaml": invalid(LEVEL), "sensor_gap.yaml": ""})
    Path("b").mkdir()
    report = compared("a", "b")
    assert means(report, "final_success") == (1 / 9, 0)
    lacks_a, lacks_b, left_out = report["warnings"]
    assert ("7 of its 9" in lacks_a, "9 of its 9" in lacks_b, "--set" in left_out) == (True, True, True)


def test_a_task_counts_once_as_the_mean_of_its_repeats():
    for repeat, flow in enumerate((good, invalid, invalid, invalid), 1):
        write(f"out/before/repeat-{repeat}", {f"{FLOW}.yaml": flow(FLOW)})
    write("out/after", {f"{FLOW}.yml": good(FLOW)})
    measure = compared("out", "--only", FLOW)["measures"]["final_success"]
    assert (measure["before"]["runs"], measure["pairedTasks"], measure["delta"]) == (4, 1, 0.75)


def test_a_record_of_format_1_opens():
    write("a", {f"{FLOW}.yaml": good(FLOW), f"attempts/{FLOW}.json": RECORD})
    report = compared("a", "a")
    assert (means(report, "cost_usd"), means(report, "turns")) == ((0.25, 0.25), (7, 7))
    assert json.loads(homeostat("eval", "compare", "--json", "a", "a").stdout)["runs"] == report["runs"]
    assert report["models"] == ["claude-sonnet-5-5"]
    assert "PRIVATE" not in json.dumps(report)


@pytest.mark.parametrize(
    ("record", "said"),
    [
        (RECORD[:50], "Invalid JSON"),
        (RECORD.replace('"format": 1', '"format": 2'), "a newer release"),
        (RECORD.replace("0.25", "NaN"), "costUsd"),
    ],
)
def test_a_damaged_record_is_named(record, said):
    write("a", {f"{FLOW}.yaml": "", f"attempts/{FLOW}.json": record})
    done = homeostat("eval", "compare", "a", "a")
    assert done.exit_code == 1
    assert f"{FLOW}.json: {said}" in done.stderr


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (("out/before", "nowhere"), 1, "nowhere is not a folder"),
        (("out", "out/after"), 1, "holds both conditions"),
        (("out/before",), 2, "Give two folders"),
        (("out", "--html", f"out/after/{FLOW}.yaml"), 2, "Name another"),
    ],
)
def test_wrong_folders(args, code, said):
    write("out", {f"{name}/{FLOW}.yaml": "mine" for name in ("before", "after")})
    done = homeostat("eval", "compare", *args)
    assert (done.exit_code, Path(f"out/after/{FLOW}.yaml").read_text()) == (code, "mine")
    assert said in done.stderr


def test_the_terminal_gives_the_same_advice_as_the_page_when_one_side_did_not_finish(own):
    record = json.dumps(json.loads(RECORD) | {"error": "timeout"})
    write("PRIVATE-A", {f"attempts/{name}.json": record for name in OWN})
    done = homeostat("eval", "compare", *own, "--html", "page.html")
    for form in (done.stdout, Path("page.html").read_text()):
        assert "Next: Find out why so many runs did not finish" in form
    assert ("warning:" in done.stdout, "did not finish" in done.stderr) == (False, True)


def test_no_verdict_rests_on_an_agent_that_crashed(own):
    record = json.dumps(json.loads(RECORD) | {"error": "command-failed"})
    write("PRIVATE-A", {f"attempts/{name}.json": record for name in OWN})
    primary = compared(*own)["measures"]["final_success"]
    assert (primary["delta"], primary["verdict"], primary["withheld"]) == (1, "no evidence", True)
