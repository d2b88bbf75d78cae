"""The plugin in the real Claude Code CLI, with a scripted model."""

import json

import pytest

from homeostat_cli.plugin.install import skill_text
from support.bench import Shop
from support.claude import PLUGIN, claude_with_our_plugin
from support.drafts import FLOW, good, homeostat, invalid
from support.mock_api import bash, is_judge, text_of, tool_results
from support.sandbox import needs_bubblewrap

pytestmark = pytest.mark.slow

TOOLS = "mcp__plugin_homeostat_homeostat"
HOOK_SAYS = "Homeostat validated the scenario"


@pytest.fixture(scope="module")
def claude(tmp_path_factory):
    with claude_with_our_plugin(tmp_path_factory.mktemp("claude") / "a folder") as claude:
        yield claude


def test_a_session_gets_the_skill_the_hook_the_tools_and_the_command(claude, tmp_path):
    installed_skill = claude.config / "homeostat-marketplace/homeostat/skills/homeostat/SKILL.md"
    installed_skill.write_text(skill_text() + "As an older release had it.\n")
    (tmp_path / "typer.py").write_text("raise SystemExit('the project has a module of the same name')")
    claude.api.load(
        [
            {"tool": "Write", "input": {"file_path": str(tmp_path / "ci.yaml"), "content": "on: push\njobs: {}\n"}},
            {"tool": "Write", "input": {"file_path": str(tmp_path / "a.yaml"), "content": invalid(FLOW)}},
            {"tool": f"{TOOLS}__diagnose", "input": {"text": good(FLOW)}},
            bash("homeostat --version"),
            {"tool": "Skill", "input": {"skill": "homeostat:homeostat"}},
            {"text": "Done."},
        ]
    )
    flags = ("--model", "claude-sonnet-5-5", "--permission-mode", "acceptEdits")
    allowed = ("--allowedTools", TOOLS, "Bash(homeostat:*)", "Skill")
    done = claude.run("-p", "Go.", *flags, *allowed, cwd=tmp_path, env={"CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000"})
    assert done.returncode == 0, done.stderr

    _, after_other_yaml, after_scenario, *_, last = (text_of(body["messages"]) for body in claude.api.requests)
    assert HOOK_SAYS not in after_other_yaml
    assert HOOK_SAYS in after_scenario
    assert "Did you mean `duration`" in after_scenario
    _, _, diagnosis, version, _ = tool_results(claude.api.requests[-1])
    assert homeostat("diagnose", "-", input=good(FLOW)).stdout.splitlines()[-1] in diagnosis
    assert homeostat("--version").stdout.strip() in version
    assert "Feedback holds the reading still" in last
    assert installed_skill.read_text() == skill_text()


def test_installing_again_leaves_one_valid_plugin_of_this_version(claude):
    assert claude.homeostat("plugin", "install").returncode == 0
    (row,) = (row for row in json.loads(claude.run("plugin", "list", "--json").stdout) if row["id"] == PLUGIN)
    assert (row["enabled"], row["version"]) == (True, homeostat("--version").stdout.split()[1])
    checked = claude.run("plugin", "validate", claude.config / "homeostat-marketplace/homeostat")
    assert checked.returncode == 0, checked.stdout


@needs_bubblewrap
def test_the_bench_switches_it_without_being_told_its_name(claude, tmp_path):
    def model(body):
        if is_judge(body):
            return {"structured": {"score": 2 * ("With it." in text_of(body["messages"])), "reason": "Because."}}
        return {"text": "With it." if TOOLS in text_of(body) else "Without."}

    claude.api.load(model)
    tasks = Shop(tmp_path / "bench").save()
    with claude.as_environment():
        done = homeostat("bench", "run", "--tasks", tasks, "--only", "prices-in-cents", "--repeats", 1, "--budget", 9)
    assert done.exit_code == 0, done.output
    rows = [json.loads((tasks.parent / f"results/{name}.jsonl").read_text()) for name in ("before", "after")]
    assert [(row["plugin"], row["score"]) for row in rows] == [(None, 0), (PLUGIN, 2)]
