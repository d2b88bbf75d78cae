"""`homeostat eval attempt` on the real Claude Code CLI, with a scripted model that repairs a bad first draft."""

import json
from decimal import Decimal
from types import SimpleNamespace

import pytest

from support.claude import claude_with_our_plugin, isolated_claude
from support.drafts import FLOW, LEVEL, compared, good, homeostat, invalid, means, task_in
from support.mock_api import bash, cwd_of, text_of, tool_results, turn
from support.sandbox import needs_bubblewrap

pytestmark = pytest.mark.slow

TOOLS = "mcp__plugin_homeostat_homeostat"
MODEL = ("--model", "claude-sonnet-5-5", "--budget", 5)
BOTH_TASKS = ("--only", f"{FLOW},{LEVEL}")


def heredoc(text):
    return f"cat > scenario.yaml <<'EOF'\n{text}EOF\n"


def model(body):
    """Each of the four attempts gets its feedback by another route."""
    task, file = task_in(text_of(body["messages"])), f"{cwd_of(body)}/scenario.yaml"
    write_bad, write_good = (
        {"tool": "Write", "input": {"file_path": file, "content": f(task)}} for f in (invalid, good)
    )
    edit = {"tool": "Edit", "input": {"file_path": file, "old_string": "duraton:", "new_string": "duration:"}}
    check = "homeostat validate scenario.yaml"
    routes = {
        (FLOW, False): [bash(f"ls -A; homeostat eval show {FLOW} --checks"), write_bad, bash(check), edit],
        (LEVEL, False): [bash(f"{heredoc(invalid(task))}{check}\n{heredoc(good(task))}")],
        (FLOW, True): [write_bad, edit],
        (LEVEL, True): [{"tool": f"{TOOLS}__validate", "input": {"text": invalid(task)}}, write_good],
    }
    return [*routes[task, TOOLS in text_of(body)], {"text": "Done."}][turn(body)]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    root = tmp_path_factory.mktemp("attempt")
    with claude_with_our_plugin(root) as claude, claude.user_settings(disableAllHooks=True):
        claude.api.load(model)
        flags = ("--condition", "both", "--out", root / "out", "--no-sandbox")  # where commands need allowing
        with claude.as_environment():
            done = homeostat("eval", "attempt", *MODEL, *BOTH_TASKS, *flags)
        assert done.exit_code == 0, done.output
        yield SimpleNamespace(claude=claude, done=done, out=root / "out")


def test_a_repair_is_captured_by_every_route_and_shows_in_the_report(both):
    for folder in (both.out / "before", both.out / "after"):
        for task in (FLOW, LEVEL):
            assert (folder / f"{task}.first.yaml").read_text() == invalid(task)
            assert (folder / f"{task}.yaml").read_text() == good(task)
    endings = {cwd_of(body): body for body in both.claude.api.requests}.values()
    assert ["Did you mean `duration`" in text_of(body["messages"]) for body in endings] == [True] * 4
    assert both.done.stdout.count("2 repaired afterwards") == 2
    assert "refused Bash 1 time." in both.done.stderr  # `eval show` is not among the allowed subcommands

    report = compared(both.out / "before", both.out / "after", *BOTH_TASKS)
    assert (means(report, "first_valid"), means(report, "final_success")) == ((0, 0), (1, 1))
    assert means(report, "turns") == (3.5, 3)
    assert report["warnings"] == []

    costs = [
        json.loads(file.read_text(), parse_float=Decimal)["costUsd"] for file in both.out.glob("*/attempts/*.json")
    ]
    assert sum(costs) == both.claude.api.billed == Decimal("0.039")

    # `eval` was refused, and nothing is left behind.
    peek = next(tool_results(body)[0] for body in endings if len(tool_results(body)) == 4)
    assert "requires approval: homeostat eval show" in peek
    assert "answer key" not in text_of(both.claude.api.requests)
    assert not list(both.claude.tmp.glob("work-*"))


@needs_bubblewrap
def test_before_needs_no_plugin_and_after_says_how_to_get_it(tmp_path):
    with isolated_claude(tmp_path, marketplace=None) as claude, claude.as_environment():
        piped = bash(f"homeostat validate - <<'EOF'\n{invalid(FLOW)}EOF")
        claude.api.load([piped, bash(heredoc(good(FLOW))), {"text": "Done."}])
        command = ("eval", "attempt", *MODEL, "--only", FLOW)
        refused = homeostat(*command, "--condition", "after", "--out", tmp_path / "after")
        assert (refused.exit_code, claude.api.requests) == (1, [])
        assert "homeostat plugin install" in refused.stderr

        done = homeostat(*command, "--out", tmp_path / "out")
    assert done.exit_code == 0, done.output
    assert "Did you mean `duration`" in tool_results(claude.api.requests[-1])[0]
    assert (tmp_path / f"out/{FLOW}.first.yaml").read_text() == invalid(FLOW)
    assert "1 repaired afterwards" in homeostat("eval", "run", tmp_path / "out", "--only", FLOW).stdout


@needs_bubblewrap
def test_nothing_is_spent_where_drafts_could_not_be_captured(tmp_path):
    with isolated_claude(tmp_path, marketplace=None) as claude, claude.as_environment(CLAUDE_CODE_SIMPLE="1"):
        done = homeostat("eval", "attempt", *MODEL, "--out", tmp_path / "out")
    assert (done.exit_code, claude.api.requests) == (1, [])
    assert "hook that captures first drafts" in done.stderr
