"""Named arms, running until clear, and the versions of an answer. The agents are shell commands."""

import json
import shutil
from pathlib import Path

import pytest

from support.drafts import compared, homeostat, means
from support.sandbox import needs_bubblewrap

RIGHT = "{duration: 1min, units: [{id: F, template: flow_loop, sp: 50}]}"
WRONG = RIGHT.replace("50", "20")
STORED = Path(__file__).parent / "fixtures/attempt-versions-v1"


@pytest.fixture(autouse=True)
def one_task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tasks").mkdir()
    checks = "[{kind: stat, signal: F.cv, stat: mean, at_least: 45}]"
    Path("tasks/flow.yaml").write_text(f"{{id: flow, title: Flow, level: 1, prompt: A flow., expect: {checks}}}")


def saving(*answers):
    steps = "; sleep 0.5; ".join(f"echo '{answer}' > scenario.yaml" for answer in answers)
    return f"""{steps}; echo '{{"costUsd": 0.5}}' > $HOMEOSTAT_USAGE"""


def attempt(arms, *flags):
    Path("arms.yaml").write_text(arms if isinstance(arms, str) else json.dumps({"arms": arms}))
    return homeostat("eval", "attempt", "--tasks", "tasks", "--out", "out", "--arms", "arms.yaml", *flags)


def report(*folders):
    done = homeostat("eval", "compare", *folders, "--tasks", "tasks", "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@needs_bubblewrap
@pytest.mark.slow
def test_every_version_is_kept_and_a_spoilt_success_counts_at_the_limit():
    arms = {"spoils": saving(RIGHT, WRONG), "mends": saving(WRONG, RIGHT, RIGHT + " # again"), "idle": "true"}
    done = attempt({name: {"command": command} for name, command in arms.items()}, "--timeout", 2, "--call-cap", 3)
    assert "Next: homeostat eval compare out --tasks tasks" in done.stdout, done.output
    kept = Path("out/mends/attempts/flow.versions")
    assert [(kept / f"{n}.yaml").read_text().strip() for n in (1, 2, 3)] == [WRONG, RIGHT, RIGHT + " # again"]
    first, second, last = json.loads((kept / "index.json").read_text())["versions"]
    assert [one["score"] for one in (first, second, last)] == [0, 1, 1]
    assert first["seconds"] < second["seconds"] < last["seconds"]
    assert 0 < first["costUsd"] < second["costUsd"] < last["costUsd"] <= 0.5

    def to_success(arm):
        measures = [one for one in found["arms"][arm]["measures"] if one["name"].endswith("_to_success")]
        return [(one["before"]["mean"], one["after"]["mean"]) for one in measures]

    found = report("out")
    assert to_success("mends") == [(120, second["seconds"]), (3, second["costUsd"])]
    assert to_success("idle") == [(120, 120), (3, None)]
    assert [mean for _, mean in found["progress"]["minutes"]["spoils"]] == [0, 1, 0]
    assert list(found["progress"]["usd"]) == ["spoils", "mends"]
    assert homeostat("eval", "compare", "out", "--tasks", "tasks", "--html", "a.html", "--plot", "a.png").exit_code == 0
    assert "Score as the attempts went on" in Path("a.html").read_text()
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")

    Path("out/spoils/flow.yaml").write_text(RIGHT)  # its versions no longer lead to this answer
    assert any("no versions" in warning for warning in report("out")["warnings"])


def test_stored_versions_open_and_are_scored_by_todays_checks():
    shutil.copytree(STORED, "out")
    assert means(compared("out", "out", "--tasks", "tasks"), "time_to_success") == (90, 90)
    Path("tasks/flow.yaml").write_text(Path("tasks/flow.yaml").read_text().replace("45", "15"))
    assert means(compared("out", "out", "--tasks", "tasks"), "cost_to_success") == (0.05, 0.05)


@pytest.mark.slow
def test_until_clear_stops_by_itself_and_is_judged_by_its_rule():
    taught = f"grep -q 'Homeostat scenarios' && echo '{RIGHT}' > scenario.yaml; true"
    arms = {"plain": {"command": taught}, "taught": {"command": taught, "skill": True}}
    assert attempt(arms, "--until-clear", "--max-pairs", 30, "--no-sandbox").exit_code == 0
    found = report("out")
    primary = found["arms"]["taught"]["measures"][0]
    assert (found["untilClear"], primary["onTheseTasks"]["verdict"]) == (True, "better")
    assert 5 < found["runs"]["taught"] < 30
    assert report("out/plain", "out/taught")["untilClear"]
    assert "0 attempts made" in attempt(arms, "--until-clear", "--max-pairs", 30, "--no-sandbox").stdout


@pytest.mark.parametrize(
    ("arms", "flags", "words"),
    [
        ("model: m", (), "There are no arms"),
        ("arms: {a: {comand: ls}}", ("--model", "m"), "Did you mean `command`"),
        ("arms: {a: {command: ls, skill: maybe}}", (), "true or false"),
        ("arms: {a: {command: ls, rules: file}}", (), "`rules`"),
        ("arms: {..: {command: ls}}", (), "another name"),
        ("arms: {a: {command: ls}}", ("--command", "ls"), "does not go with --arms"),
        ("arms: {a: {command: ls}}", ("--until-clear",), "at least one more"),
        ("arms: {a: {command: ls}}", ("--until-clear", "--repeats", 2), "--max-pairs instead"),
    ],
)
def test_wrong_arms_are_refused_before_any_attempt(arms, flags, words):
    done = attempt(arms, *flags)
    assert (done.exit_code > 0, Path("out").exists()) == (True, False)
    assert words in done.stderr
