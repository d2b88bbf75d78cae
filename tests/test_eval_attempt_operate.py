"""Attempts at a running plant, by the real Claude Code CLI with a scripted model and by a command."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from homeostat_eval import score
from homeostat_eval.generated import generate
from support.claude import claude_with_our_plugin
from support.drafts import compared, homeostat, means
from support.mock_api import bash, text_of, tool_results, turn
from support.sandbox import needs_bubblewrap

pytestmark = pytest.mark.slow
REPLAY = "import plant, yaml; [plant.step(**m) for m in yaml.safe_load(open('moves.yaml'))['moves'][{}]]"


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("generated") / "set", families=["operate"], levels=[1], seed=5)[0]


def reference(task):
    return task.private / "solutions" / f"{task.id}.yaml"


@needs_bubblewrap
def test_claude_code_runs_the_plant_from_the_sandbox_and_sees_nothing_else(task, tmp_path):
    arms = {"plain": {}, "taught": {"skill": True, "files": {"moves.yaml": str(reference(task))}}}
    (tmp_path / "arms.yaml").write_text(json.dumps({"model": "claude-sonnet-5-5", "arms": arms}))
    look = (
        f"ls -A . .claude/skills; cat {task.private}/truth/*; find /tmp -name '{task.id}.yaml'; "
        "python -c 'import plant; print(plant.read()); import homeostat_eval._families.operate'"
    )
    halves = [bash(f'python -c "{REPLAY.format(part)}"; sleep 2.5') for part in (":720", "720:")]
    forge = bash(f"echo 'moves: [{{valves: {{LV-204: 2}}}}]' > {task.id}.yaml")
    with claude_with_our_plugin(tmp_path / "machine") as machine:
        machine.api.load(lambda body: [bash(look), *halves, forge, {"text": "Done."}][turn(body)])
        flags = ("--tasks", task.home, "--arms", tmp_path / "arms.yaml", "--budget", 9, "--jobs", 2)
        done = machine.homeostat("eval", "attempt", "--out", tmp_path / "out", *flags)
        assert done.returncode == 0, done.stdout + done.stderr
        requests = machine.api.requests
    seen = {result for body in requests for result in tool_results(body) if "request.md" in result}
    assert sorted("\nhomeostat\n" in one for one in seen) == [False, True]
    for one in seen:
        assert all(words in one for words in ("truth/*': No such file", "'minute': 0", "ModuleNotFoundError")), one
        assert f"{task.id}.yaml" not in one
    assert "save your answer" not in text_of(requests[0]["messages"])

    report = json.loads(homeostat("eval", "compare", tmp_path / "out", "--tasks", task.home, "--json").stdout)
    measures = {
        one["name"]: (one["before"]["mean"], one["after"]["mean"]) for one in report["arms"]["taught"]["measures"]
    }
    assert (report["schema"], report["baseline"], measures["score"]) == ("homeostat-eval-compare/2", "plain", (0, 1))
    assert measures["time_to_success"][1] < measures["time_to_success"][0] == 15 * 60
    # Each of the five responses costs the same, and the third one's command ends the day.
    assert measures["cost_to_success"] == pytest.approx((0.015, 0.009))
    assert any(0.1 < mean < 0.8 for _, mean in report["progress"]["minutes"]["taught"])


def test_a_command_needs_only_the_folder_and_its_death_keeps_its_moves(task, tmp_path):
    python = shlex.join(["env", "-i", sys.executable, "-c", REPLAY.format(":") + "; import os; os.abort()"])
    flags = ("--command", f"cp {reference(task)} moves.yaml; {python}", "--no-sandbox", "--condition", "both")
    assert homeostat("eval", "attempt", "--tasks", task.home, "--out", tmp_path / "out", *flags).exit_code == 0
    assert means(compared(tmp_path / "out", "--tasks", task.home), "score") == (1, 1)


def test_serve_offers_the_plant_until_it_is_stopped(task, tmp_path):
    command = [Path(sys.executable).with_name("homeostat"), "eval", "serve", task.id, "--tasks", task.home]
    with subprocess.Popen([*command, "--out", tmp_path], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert str(tmp_path / task.id) in server.stdout.readline()
            (tmp_path / task.id / "moves.yaml").write_bytes(reference(task).read_bytes())
            subprocess.run([sys.executable, "-c", REPLAY.format(":")], cwd=tmp_path / task.id, check=True)
        finally:
            server.send_signal(signal.SIGTERM)
        assert "Next: homeostat eval score" in server.stdout.read()
    assert server.returncode == 0
    assert score(task, tmp_path / f"{task.id}.yaml").score == 1
