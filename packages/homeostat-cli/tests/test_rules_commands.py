"""`homeostat rules`, and the MCP tool."""

import shutil
import subprocess
from pathlib import Path

import pytest

from homeostat_cli.mcp import tools
from support.command import as_json, homeostat
from support.pages import ROOT

FOLDER = Path(".homeostat/rules")


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".git/cache"))
    for name in ("HOMEOSTAT_RULES", "HOMEOSTAT_AGENT"):
        monkeypatch.delenv(name, raising=False)
    subprocess.run(["git", "init", "-q"], check=True)
    shutil.copytree(ROOT / "packages/homeostat-rules/tests/fixtures/rules-v1", FOLDER)
    Path("shop").mkdir()


def selected(*arguments, **options):
    return [rule["id"] for rule in as_json("rules", "select", *arguments, **options)["rules"]]


def test_paths_start_at_the_current_folder_and_the_rules_may_be_anywhere(monkeypatch, tmp_path):
    monkeypatch.chdir("shop")
    assert selected("--path", "cart.py") == ["spelling", "log-events"]
    (tmp_path / FOLDER).rename(tmp_path / "kb")
    assert "rules import" in homeostat("rules", "select", code=1).stderr
    assert selected("--rules", "../kb") == ["spelling"]
    monkeypatch.setenv("HOMEOSTAT_RULES", str(tmp_path / "kb"))
    assert selected("--path", tmp_path / "shop/cart.py") == ["spelling", "log-events"]


def test_check_names_the_lines_and_exits_with_3():
    Path("shop/cart.py").write_text("x = 1\nprint(x)\nraise E\n")
    assert "shop/cart.py:2: print(x)" in homeostat("rules", "check", code=3).stdout
    Path("shop/cart.py").write_text("raise E\n")
    assert as_json("rules", "check")["rules"] == {
        "log-events": "kept",
        "login": "not applicable",
        "messages": "not checked",
        "migrations": "not applicable",
        "scripts": "not applicable",
    }


def test_a_rule_and_its_exports_may_quote_what_it_forbids():
    (FOLDER / "word.md").write_text("---\ncheck: {forbid: utilise}\n---\nDo not write utilise.\n")
    homeostat("rules", "export", "--to", "claude,agents,cursor,copilot")
    homeostat("rules", "check")
    Path("AGENTS.md").write_text(Path("AGENTS.md").read_text() + "We utilise it.\n")
    assert len(as_json("rules", "check", code=3)["details"]["word"]["lines"]) == 1


@pytest.mark.slow
def test_a_check_that_gives_no_verdict_is_an_error():
    (FOLDER / "slow.md").write_text("---\n\ncheck: {forbid: '^(a|a)*$'}\n---\nText.\n")
    Path("a").write_text("a" * 60 + "!")
    assert ".homeostat/rules/slow.md:3: not checked" in homeostat("rules", "check", code=1).stderr


def test_every_command_reports_a_bad_rule_and_no_export_is_removed_for_it():
    homeostat("rules", "export", "--to", "claude")
    (FOLDER / "cents.md").write_text("---\npath: a\n---\nText.\n")
    for command in (["select"], ["check"], ["export", "--to", "claude"], ["eval", "cases.yaml"]):
        assert ".homeostat/rules/cents.md:2:" in homeostat("rules", *command, code=1).stderr
    assert Path(".claude/rules/cents.md").exists()


def test_a_stale_export_exits_with_3_and_writes_nothing():
    assert "Stale: AGENTS.md" in homeostat("rules", "export", "--to", "agents", "--check", code=3).stdout
    assert not Path("AGENTS.md").exists()
    homeostat("rules", "export", "--to", "agents")
    homeostat("rules", "export", "--to", "agents", "--check")
    homeostat("rules", "export", "--to", "codex", code=2)


def test_eval_scores_and_holds_a_floor():
    Path("cases.yaml").write_text("cases:\n- {task: Round prices, expect: cents}\n- {paths: [a.go], expect: [login]}\n")
    found = as_json("rules", "eval", "cases.yaml", "--min", "hit@5=0.5")
    assert [found[key] for key in ("cases", "hit@1", "hit@5", "hit@10", "mrr", "served")] == [2, 0, 0.5, 0.5, 0.25, 0.5]
    homeostat("rules", "eval", "cases.yaml", "--min", "hit@5=0.8", code=3)
    homeostat("rules", "eval", "cases.yaml", "--min", "hit@5=80", code=2)
    Path("cases.yaml").write_text("cases:\n- task: a\n  expect: cent\n")
    said = homeostat("rules", "eval", "cases.yaml", code=1).stderr
    assert ("cases.yaml:3" in said, "Did you mean `cents`" in said) == (True, True)


def test_the_tool_searches_the_rules(tmp_path):
    text, failed = tools.call("rules", {"query": "prices", "paths": ["shop/cart.py"]}, tmp_path)
    assert ("log.event" in text, "whole cents" in text, "login" in text, failed) == (True, True, False, False)
    shutil.rmtree(FOLDER)
    assert tools.call("rules", {"query": "prices"}, tmp_path) == ("This repository has no rules.", False)
