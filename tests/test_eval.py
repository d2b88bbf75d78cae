"""`homeostat eval list`, `show`, `score`, `run` and `check`."""

import shlex
import shutil
from pathlib import Path

import pytest

from homeostat_eval import load_tasks, validate
from homeostat_sim.reading import Document
from support.command import as_json, homeostat
from support.pages import blocks

ROOT = Path(__file__).parents[1]
SOLUTIONS = ROOT / "tests" / "evals" / "solutions"
STEP = (SOLUTIONS / "setpoint_step.yaml").read_text()
THREE = "flow_disturbance,level_disturbance,setpoint_step"


@pytest.mark.slow
def test_the_nine_core_solutions_succeed():
    assert "9 of 9 tasks succeed (9 valid)" in homeostat("eval", "run", SOLUTIONS).stdout


def test_the_list_is_the_core_set_easiest_first():
    assert [task["level"] for task in as_json("eval", "list")] == [1, 1, 1, 2, 2, 3, 3, 3, 4]
    assert len(homeostat("eval", "list", "--set", "all").stdout.splitlines()) == 1 + 21


def test_show_gives_the_request_alone():
    (task,) = load_tasks(only=["sensor_gap"])
    assert homeostat("eval", "show", "sensor_gap").stdout == f"{task.prompt}\n"
    assert set(as_json("eval", "show", "sensor_gap")) == {"id", "title", "level", "set", "prompt"}


@pytest.mark.slow
@pytest.mark.parametrize("task", load_tasks("all"), ids=lambda task: task.id)
def test_the_answer_key_can_be_pasted_into_a_scenario(task):
    key = homeostat("eval", "show", task.id, "--checks").stdout.removeprefix(task.prompt)
    found = validate(Document.parse((SOLUTIONS / f"{task.id}.yaml").read_text() + key))
    assert (found.errors, found.warnings, found.checks) == ((), (), task.checks)
    assert len(as_json("eval", "show", task.id, "--checks")["checks"]) == len(task.checks)


def test_score_gives_evidence_and_exits_with_3_unless_it_succeeds():
    right = homeostat("eval", "score", "setpoint_step", "-", stdin=STEP).stdout
    assert right.startswith("setpoint_step: ok, 9 of 9 checks hold\n  PASS  starts_on_setpoint: TIC-101 starts at 80")
    wrong = as_json("eval", "score", "setpoint_step", "-", stdin=STEP.replace("at: 1h", "at: 2h"), code=3)
    assert [wrong[key] for key in ("task", "valid", "as_written", "success", "passed", "total")] == [
        *("setpoint_step", True, True, False, 7, 9)
    ]
    evidence = {check["id"]: check["evidence"] for check in wrong["checks"] if check["status"] == "FAIL"}
    assert evidence["at_once_at_1h"] == "TIC-101.sp goes from 80 to 90 at 2h, at once; wanted 90 at 1h, at once"
    assert as_json("eval", "score", "setpoint_step", "nowhere.yaml", code=3)["valid"] is False


@pytest.fixture
def drafts(tmp_path):
    for name in THREE.split(","):
        shutil.copy(SOLUTIONS / f"{name}.yaml", tmp_path)
    flow = (tmp_path / "flow_disturbance.yaml").read_text()
    (tmp_path / "flow_disturbance.first.yaml").write_text(flow + "expect: [{kind: mean}]")
    (tmp_path / "level_disturbance.first.yaml").write_text("duration: 3h")
    return tmp_path


def test_run_tells_first_drafts_from_finals(drafts):
    assert homeostat("eval", "run", drafts, "--only", THREE).stdout in blocks("docs/eval/fixed-tasks.md", "text")
    summary = as_json("eval", "run", drafts, "--only", THREE)["summary"]
    counts = {"tasks": 2, "success": 1, "valid": 1, "as_written": 0, "passed": 7, "total": 15, "repaired": 1}
    assert summary["first"] == counts | {"score": 0.5, "unscored": 0}


def test_run_says_why_each_task_fails(drafts):
    (drafts / "setpoint_step.yaml").write_text(STEP.replace("4h", "400d"))
    (drafts / "level_disturbance.yaml").write_text(STEP + '"\\e[2J": 1')
    (drafts / "twin_manual.yaml").write_text((SOLUTIONS / "twin_manual.yaml").read_text().replace("[0, 0]", "[0, 1]"))
    text = homeostat("eval", "run", drafts, code=3).stdout
    assert "1 of 9 tasks succeed (3 valid)" in text
    assert "setpoint_step: not run: it needs 34,560,000 steps" in text
    assert "level_disturbance: invalid (1 error)\n  line 9" in text
    assert "FAIL  twins: there are 2 lanes, on 2 different noise keys; wanted 2, on the same noise" in text
    assert "three_grades: missing\n  there is no file three_grades.yaml" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("show setpoint_stop", 1, "Did you mean `setpoint_step`?"),
        ("run nowhere", 1, "nowhere is not a folder"),
        ("list --tasks nowhere", 1, "cannot read the folder nowhere"),
        ("list --only ,", 1, "no task was named"),
        ("list --set all --tasks .", 2, "Give one of them"),
        ("check", 2, "--tasks DIR"),
    ],
)
def test_a_wrong_call_says_what_to_do(arguments, code, message):
    assert message in homeostat("eval", *arguments.split(), code=code).stderr


@pytest.mark.parametrize(
    "arguments", ["list", "show setpoint_step --checks", "show nothing", "score setpoint_step -", "run .", "check"]
)
def test_nothing_is_revealed_during_an_attempt(monkeypatch, arguments):
    monkeypatch.setenv("HOMEOSTAT_ATTEMPT", "")
    result = homeostat("eval", *arguments.split(), "--json", stdin=STEP, code=2)
    assert result.stdout == ""
    assert result.stderr.startswith("`homeostat eval` is not available during an attempt.")


@pytest.fixture
def documented_task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text in blocks("docs/eval/fixed-tasks.md", "yaml"):
        path = Path(text.splitlines()[0].removeprefix("# "))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Path("mine/leaky_tank.yaml")


@pytest.mark.slow
def test_the_manuals_own_task_runs_as_shown(documented_task):
    check, run = (shlex.split(line)[1:] for line in blocks("docs/eval/fixed-tasks.md", "sh")[-1].splitlines())
    assert homeostat(*check).stdout in blocks("docs/eval/fixed-tasks.md", "text")
    assert "1 of 1 tasks succeed" in homeostat(*run).stdout


@pytest.mark.slow
def test_check_names_the_near_miss_that_slips_through(documented_task):
    documented_task.write_text(documented_task.read_text().replace(", magnitude: 3", ""))
    text = homeostat("eval", "check", "--tasks", "mine", "--seeds", 0, code=3).stdout
    assert "near miss `interventions.0.magnitude: number off`: it passes every check" in text
    assert as_json("eval", "check", "--tasks", "mine", "--seeds", 0, code=3)["ok"] is False


def test_the_examples_of_checks_hold():
    (text,) = (text for text in blocks("docs/sim/scenarios.md", "yaml") if "expect:" in text)
    homeostat("diagnose", "-", stdin=text)


def test_the_python_examples_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    for page in ("docs/eval/fixed-tasks.md", "packages/homeostat-eval/README.md"):
        (code,) = blocks(page, "python")
        exec(code, {})
        assert "True" in capsys.readouterr().out


@pytest.mark.slow
def test_a_score_plot_replaces_an_earlier_plot_and_no_other_picture(tmp_path):
    (task,) = as_json("eval", "generate", "--out", tmp_path / "set", "--family", "twin", "--level", 1, "--seed", 1)[
        "tasks"
    ]
    answer, picture = tmp_path / "set/private/solutions" / f"{task['id']}.yaml", tmp_path / "fit.svg"
    command = ["eval", "score", task["id"], answer, "--tasks", tmp_path / "set", "--plot", picture]
    picture.write_text("<svg>mine</svg>")
    assert "not an earlier output" in homeostat(*command, code=1).stderr
    assert picture.read_text() == "<svg>mine</svg>"
    picture.unlink()
    for _ in range(2):
        homeostat(*command)
    assert "Drawn by Homeostat" in picture.read_text()
