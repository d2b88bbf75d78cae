"""`homeostat bench report`, through the command."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from homeostat_cli.main import app


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    """Ten questions that go from wrong to right, on two different models."""
    monkeypatch.chdir(tmp_path)
    Path("tasks.yaml").write_text("version: 1\n")
    Path("results").mkdir()
    for condition, score in (("before", 0), ("after", 2)):
        row = {"kind": "question", "repeat": 1, "condition": condition, "score": score, "model": f"m-{condition}"}
        lines = [json.dumps({"id": f"private-{number}", **row}) for number in range(10)]
        Path(f"results/{condition}.jsonl").write_text("\n".join(lines) + '\n{"id": "torn')


def report(arguments):
    return CliRunner().invoke(app, ["bench", "report", *arguments.split()])


@pytest.mark.parametrize("source", ["--tasks tasks.yaml", "--out results"])
def test_the_table_is_printed_and_warnings_go_to_stderr(source):
    done = report(source)
    assert done.exit_code == 0
    assert "`after` is better on question_accuracy and question_score." in done.stdout
    assert "differ in model" in done.stderr
    assert "differ in model" not in done.stdout


@pytest.mark.parametrize("arguments", ["--out results --json", "--json --out results", "--json - --out results"])
def test_json_alone_prints_nothing_else(arguments):
    export = json.loads(report(arguments).stdout)
    assert (export["schema"], export["measures"][0]["p"]) == ("homeostat-bench/1", 2 / 2**10)


@pytest.mark.parametrize("flag", ["--json site/r.json", "--json=site/r.json"])
def test_files_are_written_beside_the_printed_form(flag):
    done = report(f"{flag} --out results --html site/r.html --markdown")
    page, export = (Path("site", name).read_text(encoding="utf-8") for name in ("r.html", "r.json"))
    assert "| question_accuracy | 0% | 100% | +100 pts |" in done.stdout
    assert json.loads(export)["measures"][0]["verdict"] == "better"
    assert all("differ in model" in text and "private-" not in text for text in (done.stdout, page, export))


def test_tasks_detail_names_tasks_everywhere_but_in_json():
    done = report("--out results --tasks-detail --html r.html --json r.json")
    assert "private-7" in done.stdout
    assert "private-7" in Path("r.html").read_text(encoding="utf-8")
    assert "private-" not in Path("r.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("", 2, "--tasks FILE or --out DIR"),
        ("--out results --json --markdown", 2, "would both print"),
        ("--tasks tasks.yaml --json tasks.yaml", 2, "already reads or writes"),
        ("--out results --json results/after.jsonl", 2, "already reads or writes"),
        ("--out results --json r --html r", 2, "already reads or writes"),
        ("--tasks results", 1, "no such task file"),
        ("--out elsewhere", 1, "no results here"),
        ("--out tasks.yaml", 1, "Not a directory"),
        ("--out results --html results", 1, "cannot write the report here"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(arguments, code, message):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    done = report(arguments)
    assert (done.exit_code, done.stdout) == (code, "")
    assert message in done.stderr
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


@pytest.mark.slow
def test_the_simulation_behind_the_documented_error_rates_runs_and_holds():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "simulate_verdicts.py"))
    study, claims, rng = script["Study"], script["claims_something"], np.random.default_rng(0)
    assert np.mean([claims(study(rng, 10, arms=3).fixed(2)) for _ in range(60)]) <= 0.05
    assert all(claims(study(rng, 10, lift=script["lift_for"](0.4)).until_clear()) for _ in range(5))
    assert np.mean([claims(study(rng, 10, spread=0).until_clear(2, 40)) for _ in range(40)]) <= 0.05


@pytest.mark.parametrize(("condition", "code"), [("worse", 0), ("not-better", 0), ("not-no-worse", 1)])
def test_an_exit_code_for_ci(condition, code):
    assert report(f"--out results --fail-if {condition}").exit_code == 1  # there is no primary measure
    Path("results/plan.json").write_text('{"primary": "question_accuracy"}')
    assert report(f"--out results --fail-if {condition}").exit_code == code
    Path("results/plan.json").write_text('{"primary": "question_accuracy", "margin": 0.1, "arms": ["after", "before"]}')
    assert report(f"--out results --fail-if {condition}").exit_code == 3


def test_runs_that_time_out_at_once_earn_no_better():
    row = {"kind": "coding", "grade": "tests", "repeat": 1, "solved": False, "repeatedMistake": True}
    for arm, own in {"before": {"corrections": 3}, "after": {"corrections": 0, "error": "timeout"}}.items():
        rows = (json.dumps({"id": f"c{number}", "condition": arm, **row, **own}) for number in range(10))
        Path(f"results/{arm}.jsonl").write_text("\n".join(rows))
    export = json.loads(report("--out results --json").stdout)
    assert "better" not in {measure["verdict"] for measure in export["measures"]}
    assert any("did not finish" in warning for warning in export["warnings"])


def test_a_second_folder_is_joined_and_a_tag_picks_its_tasks():
    Path("more").mkdir()
    for arm in ("before", "after"):
        row = {"id": "new", "kind": "question", "repeat": 1, "condition": arm, "score": 2, "tags": ["billing"]}
        Path(f"more/{arm}.jsonl").write_text(json.dumps(row))
    for flags, tasks in (("", 11), ("--tag billing", 1)):
        assert json.loads(report(f"--out results --out more {flags} --json").stdout)["tasks"]["questions"] == tasks
    assert "already reads or writes" in report("--out results --out more --json more/after.jsonl").stderr


def test_a_page_with_transcripts_is_for_its_owner_alone():
    Path("results/after-transcripts").mkdir()
    Path("results/after-transcripts/private-1.1.md").write_text("## Answer\n\n```text\nThe secret sauce.\n```\n")
    report("--out results --html open.html")
    report("--out results --html own.html --tasks-detail")
    assert ["secret sauce" in Path(name).read_text() for name in ("open.html", "own.html")] == [False, True]
    assert Path("own.html").stat().st_mode & 0o077 == 0
