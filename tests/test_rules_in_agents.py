"""Rules in the real Claude Code and Codex CLIs, with scripted models."""

import json
import subprocess

import pytest

from homeostat_rules import Check, Rule, hook_settings, served_ids, write_rule
from support.claude import claude_with_our_plugin, isolated_claude
from support.codex import add_codex
from support.mock_api import text_of

pytestmark = pytest.mark.slow

FLAGS = ("--model", "claude-sonnet-5-5", "--permission-mode", "acceptEdits")
STREAM = ("--output-format", "stream-json", "--verbose", "--include-hook-events")
RULES = [
    Rule("spelling", "Write British English.", always=True),
    Rule("refunds", "A refund needs a receipt."),
    Rule("log-events", "Record events with log.event.", ("shop/**/*.py",), check=Check("forbid", r"\bprint\(")),
    Rule("styles", "Colours come from tokens.css.", ("web/**",)),
    Rule("draft", "A refund is never given.", draft=True),
]


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "a repository"
    (root / "shop").mkdir(parents=True)
    (root / "shop/cart.py").write_text("print('old')\ntotal = 1\n")
    subprocess.run(["git", "init", "-q", root], check=True)
    return root


def read_and_edit(claude, repository, *flags, env=None):
    """The ids of the rules that the model had in each request, its last request, and the CLI's events."""
    file = str(repository / "shop/cart.py")
    edit = {"file_path": file, "old_string": "= 1", "new_string": "= 1\nprint(total)"}
    read = {"tool": "Read", "input": {"file_path": file}}
    claude.api.load([read, {"tool": "Edit", "input": edit}, {"text": "Done."}])
    done = claude.run("-p", "Allow refunds.", *FLAGS, *STREAM, *flags, cwd=repository, env=env)
    assert done.returncode == 0, done.stderr
    sent = [text_of(body) for body in claude.api.requests]
    had = [[rule.id for rule in RULES if rule.text in text] for text in sent]
    return had, sent[-1], [json.loads(line) for line in done.stdout.splitlines()]


def assert_served_in_time(had, last, events):
    assert had[0] == ["spelling", "refunds"]
    assert had[1] == had[2] == ["spelling", "refunds", "log-events"]  # the second request is answered with the edit
    assert last.count("A refund needs a receipt.") == 1
    assert "line 3: print(total)" in last
    assert "line 1: print" not in last
    outputs = [event["stdout"] for event in events if event.get("subtype") == "hook_response"]
    assert [id for output in outputs for id in served_ids(output)] == ["spelling", "refunds", "log-events"]


def test_the_settings_serve_the_right_rule_before_the_edit(tmp_path, repository):
    for rule in RULES:
        write_rule(tmp_path / "elsewhere", rule)
    with isolated_claude(tmp_path, marketplace=None) as claude:
        env = {"HOMEOSTAT_RULES": str(tmp_path / "elsewhere")}
        assert_served_in_time(*read_and_edit(claude, repository, "--settings", json.dumps(hook_settings()), env=env))


def test_the_plugin_serves_the_right_rule_before_the_edit(tmp_path, repository):
    for rule in RULES:
        write_rule(repository / ".homeostat/rules", rule)
    with claude_with_our_plugin(tmp_path) as claude:
        assert_served_in_time(*read_and_edit(claude, repository))


def test_a_subagent_is_served_too(tmp_path, repository):
    for rule in RULES:
        write_rule(repository / ".homeostat/rules", rule)
    read = {"tool": "Read", "input": {"file_path": str(repository / "shop/cart.py")}}
    delegate = {
        "tool": "Agent",
        "input": {"description": "Look", "prompt": "Look.", "subagent_type": "general-purpose"},
    }
    with isolated_claude(tmp_path, marketplace=None) as claude:
        claude.api.load([read, delegate, read, {"text": "Done."}])
        flags = (*FLAGS, "--settings", json.dumps(hook_settings()))
        claude.run("-p", "Delegate.", *flags, cwd=repository, env={"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"})
        its_own = text_of(claude.api.requests[3]["messages"])
    assert "Delegate." not in its_own
    assert [rule.id for rule in RULES if rule.text in its_own] == ["spelling", "log-events"]


def test_exports_load_in_claude_code_and_codex(tmp_path, repository):
    for rule in RULES:
        write_rule(repository / ".homeostat/rules", rule)
    with isolated_claude(tmp_path, marketplace=None) as machine, add_codex(machine) as api:
        assert machine.homeostat("rules", "export", "--to", "claude", cwd=repository).returncode == 0
        had, _, _ = read_and_edit(machine, repository)
        assert had[:2] == [["spelling", "refunds"], ["spelling", "refunds", "log-events"]]

        (repository / "AGENTS.md").write_text("My own words.\n")
        assert machine.homeostat("rules", "export", "--to", "agents", cwd=repository).returncode == 0
        command = [machine.bin / "codex", "exec", "Go."]
        subprocess.run(command, cwd=repository, env=machine.env, input=b"", capture_output=True, timeout=120)
        sent = text_of(api.requests[0])
    assert "My own words." in sent
    assert [rule.id for rule in RULES if rule.text in sent] == ["spelling", "refunds", "log-events", "styles"]
