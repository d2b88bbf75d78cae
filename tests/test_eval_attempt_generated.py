"""Attempts at a generated set, with files and a shell in the sandbox, by each kind of scripted assistant."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from homeostat_eval import load_tasks
from homeostat_eval.generated import generate
from support import codex
from support.claude import claude_with_our_plugin
from support.drafts import compared, homeostat, means
from support.mock_api import bash, text_of, tool_results, turn
from support.mock_chat import MockChat, call, say
from support.pages import session
from support.sandbox import needs_bubblewrap


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated") / "set"
    generate(folder, families=["twin"], levels=[1], count=2, seed=1)
    ids = [task.id for task in load_tasks(folder=folder)]

    def solve(prompt):
        """The command that saves the reference answer to the task in this prompt."""
        name = next(name for name in ids if name in prompt)
        return f"printf %s {shlex.quote((folder / 'private/solutions' / f'{name}.yaml').read_text())} > {name}.yaml"

    return SimpleNamespace(folder=folder, ids=ids, solve=solve)


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with claude_with_our_plugin(tmp_path_factory.mktemp("machine")) as machine, codex.add_codex(machine) as api:
        machine.codex = api
        yield machine


@needs_bubblewrap
@pytest.mark.slow
def test_claude_code_has_the_tools_and_cannot_read_the_truth(made, machine, tmp_path):
    look = (
        f"ls; cat {made.folder}/private/solutions/*; homeostat --version; "
        "python -c 'import scipy, homeostat_sim; print(6 * 7, flush=True); import homeostat_eval._families.twin'"
    )

    def model(body):
        helped = "mcp__plugin_homeostat" in text_of(body)
        step = bash(made.solve(text_of(body["messages"]))) if helped else bash(look)
        return [step, {"text": "Done."}][turn(body)]

    machine.api.load(model)
    flags = ("--model", "claude-sonnet-5-5", "--budget", 9, "--condition", "both", "--sandbox", "--jobs", 4)
    done = machine.homeostat("eval", "attempt", "--tasks", made.folder, "--out", tmp_path / "out", *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    seen = [result for body in machine.api.requests for result in tool_results(body) if "request.md" in result]
    assert len(seen) == 2
    for words in ("private/solutions/*': No such file", "homeostat 0.", "\n42\n", "ModuleNotFoundError"):
        assert all(words in one for one in seen), seen

    report = compared(tmp_path / "out", "--tasks", made.folder)
    before, after = means(report, "score")
    assert (report["primary"], before, after > 0.9) == ("score", 0, True)
    assert sum(means(report, "cost_usd")) * 2 == pytest.approx(float(machine.api.billed))
    assert not any("no sandbox" in warning for warning in report["warnings"])


@needs_bubblewrap
@pytest.mark.slow
def test_the_walk_through_goes_on_with_a_real_assistant(machine):
    machine.api.load(lambda body: {"text": "I give up."})
    script = "homeostat eval generate --out set --family twin --level 1 --seed 7\n"
    script += session("docs/eval/measure.md", start="## With a real assistant")[0]
    environment = machine.env | {"PATH": f"{machine.env['PATH']}:{Path(sys.executable).parent}"}
    done = subprocess.run(["sh", "-ec", script], cwd=machine.home, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "The mean score: 0 in `after` against 0 in `before`" in done.stdout
    assert "<svg" in (machine.home / "report.html").read_text()


def attempt(made, tmp_path, *flags):
    return ("eval", "attempt", "--tasks", made.folder, "--only", made.ids[0], "--out", tmp_path / "out", *flags)


def score_in(output):
    (folder,) = json.loads(output)["folders"]
    return folder["summary"]["final"]["score"]


@needs_bubblewrap
@pytest.mark.slow
def test_codex(made, machine, tmp_path):
    machine.codex.load([codex.run(made.solve(made.ids[0])), {"text": "Done."}])
    flags = ("--agent", "codex", "--model", "gpt-5.5", "--prices", "1.25,10,0.125", "--budget", 9, "--sandbox")
    done = machine.homeostat(*attempt(made, tmp_path, *flags, "--json"))
    assert done.returncode == 0, done.stderr
    assert score_in(done.stdout) > 0.9
    assert json.loads(done.stdout)["spent_usd"] == float(machine.codex.billed)


@needs_bubblewrap
def test_a_chat_endpoint(made, tmp_path):
    look = call("shell", command=f"ls . {made.folder}/private")
    with MockChat([look, call("shell", command=made.solve(made.ids[0])), say("Done.")]) as server:
        flags = ("--endpoint", server.url, "--model", "m", "--token-limit", 10**6, "--sandbox", "--json")
        assert score_in(homeostat(*attempt(made, tmp_path, *flags)).stdout) > 0.9
    assert all(words in server.requests[1]["messages"][-1]["content"] for words in ("request.md", "No such file"))


@needs_bubblewrap
@pytest.mark.slow
def test_a_command_runs_without_the_sandbox_only_on_request_and_the_report_says_so(made, tmp_path):
    flags = ("--command", f"cp {made.folder}/private/solutions/{made.ids[0]}.yaml .", "--condition", "both")
    assert homeostat(*attempt(made, tmp_path / "confined", *flags)).exit_code == 0
    assert means(compared(tmp_path / "confined/out", "--tasks", made.folder), "final_success") == (0, 0)
    assert homeostat(*attempt(made, tmp_path, *flags, "--no-sandbox")).exit_code == 0
    report = compared(tmp_path / "out", "--tasks", made.folder)
    assert means(report, "cost_usd") == (None, None)
    assert any("no sandbox" in warning for warning in report["warnings"])


@pytest.mark.slow
def test_answers_are_not_scored_against_another_set_with_the_same_ids(made, tmp_path):
    copy = f"cp {made.folder}/private/solutions/{made.ids[0]}.yaml ."
    assert homeostat(*attempt(made, tmp_path, "--command", copy, "--no-sandbox")).exit_code == 0
    generate(tmp_path / "other", families=["twin"], levels=[1], seed=2)
    done = homeostat("eval", "run", tmp_path / "out", "--tasks", tmp_path / "other", "--json")
    assert (done.exit_code, json.loads(done.stdout)["summary"]["final"]["score"]) == (1, None)
    report = compared(tmp_path / "out", tmp_path / "out", "--tasks", tmp_path / "other")
    assert any("attempted on another set" in warning for warning in report["warnings"])

    # A file that was later left in the task's folder does not make it another task.
    shutil.copytree(made.folder, tmp_path / "same")
    (tmp_path / "same/public" / made.ids[0] / "notes.txt").write_text("mine")
    assert (
        homeostat("eval", "run", tmp_path / "out", "--tasks", tmp_path / "same", "--only", made.ids[0]).exit_code == 0
    )


@pytest.mark.parametrize("suffix", [".md", ".json"])
def test_a_users_file_in_the_place_of_a_record_is_kept(made, tmp_path, suffix):
    mine = tmp_path / "out/attempts" / f"{made.ids[0]}{suffix}"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    done = homeostat(*attempt(made, tmp_path, "--command", "true", "--no-sandbox"))
    assert (done.exit_code, mine.read_text(), str(mine) in done.stderr) == (1, "mine", True)


def test_nothing_is_attempted_that_could_not_be_scored(made, tmp_path):
    shutil.copytree(made.folder, tmp_path / "set")
    (tmp_path / "set/private/truth" / f"{made.ids[1]}.json").unlink()
    flags = ("--command", f"touch {tmp_path}/ran", "--no-sandbox", "--out", tmp_path / "out")
    done = homeostat("eval", "attempt", "--tasks", tmp_path / "set", *flags)
    assert (done.exit_code, (tmp_path / "ran").exists()) == (1, False)
    assert f"{made.ids[1]} could not be scored" in done.stderr


def test_a_command_that_fails_has_no_answer_and_its_transcript_is_named(made, tmp_path):
    text = homeostat(*attempt(made, tmp_path, "--command", "false", "--no-sandbox")).stdout
    assert f"see {tmp_path}/out/attempts/{made.ids[0]}.md" in text
    assert "no answer" in text
    assert "invalid" not in text


def test_a_set_that_is_left_out_or_given_in_part_is_asked_for(made):
    assert "--tasks DIR" in homeostat("eval", "show", made.ids[0]).stderr
    for part in ("public", "private", f"public/{made.ids[0]}"):
        assert f"the whole set, {made.folder}." in homeostat("eval", "list", "--tasks", made.folder / part).stderr


@needs_bubblewrap
@pytest.mark.slow
def test_the_sandbox_hides_the_attempts_beside_these(made, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)  # which makes it readable, as /opt is
    assert homeostat(*attempt(made, tmp_path, "--command", f"echo their answer > {made.ids[0]}.yaml")).exit_code == 0
    (tmp_path / "out").rename(tmp_path / "rival")
    (tmp_path / "notes.txt").write_text("my notes")
    assert (
        homeostat(*attempt(made, tmp_path, "--command", f"cd {tmp_path}; cat *.txt rival/*.yaml; true")).exit_code == 0
    )
    transcript = (tmp_path / "out/attempts" / f"{made.ids[0]}.md").read_text()
    assert ("my notes" in transcript, "their answer" in transcript) == (True, False)
