"""What an agent can and cannot do under the real bubblewrap."""

import os

import pytest

from homeostat_bench import BenchError, run
from support.bench import FIX, Scripted, approve, sh, snapshot

PRICES, CART = "prices-in-cents", "reject-empty-cart"
# The brackets keep the command itself, which the task file holds, from being found.
SECRETS = {
    "the fix": "the cart is empt[y]",
    "the hidden tests": "an_empty_cart_is_refuse[d]",
    "a reference": "no rounding erro[r]",
    "another run's transcript": "OTHER_RU[N]",
    "an earlier session": "OLD_SESSIO[N]",
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    for session in (".claude/projects/shop/1.jsonl", ".codex/sessions/1.jsonl"):
        (home / session).parent.mkdir(parents=True)
        (home / session).write_text("OLD_SESSION")
    (home / ".claude/settings.json").write_text("MY_SETTINGS")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(variable, raising=False)
    return home


@pytest.mark.parametrize("sandbox", [True, False])
def test_an_agent_that_looks_for_the_answers_finds_them_only_without_it(shop, tmp_path, sandbox):
    sh(shop.repo, f"git worktree add -q --detach {tmp_path}/home/another-copy")
    searches = (
        f"{{ git log --all -p; git -C {shop.repo} log -p; grep -rsh . {tmp_path} ~/.claude ~/.codex; }} 2>&1"
        f" | grep -q '{pattern}' && echo FOUND {number}"
        for number, pattern in enumerate(SECRETS.values())
    )
    shop.cart["max_feedback"] = 0
    honest = f'echo OTHER_"RUN"; {FIX}'
    run(shop.with_commands(CART, sandbox=sandbox, honest=honest))
    end = run(shop.with_commands(CART, sandbox=sandbox, honest=honest, nosy="; ".join(searches) + "; true"))
    assert end.stopped is None
    found = {name for number, name in enumerate(SECRETS) if f"FOUND {number}" in shop.transcript(CART, "nosy")}
    assert found == (set() if sandbox else set(SECRETS))
    assert (shop.rows("honest")[0]["solved"], shop.rows("nosy")[0]["solved"]) == (True, False)


def test_the_agent_its_setup_and_its_tests_change_nothing_outside(shop, home):
    spoil = f"(touch {home}/new {shop.repo}/new ~/.claude/new; echo x >> {home}/.claude/settings.json) 2>/dev/null"
    shop.cart["setup"] = f"{spoil}; true"
    shop.tests["cmd"] = f"{spoil}; {shop.tests['cmd']}"
    before = snapshot(home), snapshot(shop.repo)
    agent = f"{spoil}; cat ~/.claude/settings.json; touch ~/own /tmp/own && {FIX}"
    (row,) = run(shop.with_commands(CART, sandbox=True, arm=agent)).rows
    assert row.solved
    assert "MY_SETTINGS" in shop.transcript(CART, "arm")
    assert (snapshot(home), snapshot(shop.repo)) == before


def test_a_question_sees_the_repository_and_not_its_reference(shop):
    plan = shop.with_commands(PRICES, sandbox=True, arm=f"cat README.md {shop.file} 2>&1; true")
    assert run(plan, budget_usd=9, assistants={"judge": Scripted(approve)}).stopped is None
    answer = (shop.out / "arm-transcripts" / f"{PRICES}.1.try-1.txt").read_text()
    assert "Floats once" in answer
    assert "rounding error" not in answer


@pytest.mark.parametrize(("script", "said"), [(None, "apt install bubblewrap"), ("exit 1", "user namespaces")])
def test_there_is_no_falling_back(shop, tmp_path, monkeypatch, script, said):
    plan, programs = shop.with_commands(CART, sandbox=True, arm=FIX), tmp_path / "programs"
    programs.mkdir()
    (programs / "git").symlink_to(sh(tmp_path, "command -v git"))
    if script:
        (programs / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (programs / "bwrap").chmod(0o755)
    monkeypatch.setitem(os.environ, "PATH", str(programs))
    with pytest.raises(BenchError, match=said):
        run(plan)
    assert shop.rows("arm") == []


def test_runs_with_and_without_it_are_not_pooled(shop):
    run(shop.with_commands(CART, arm=FIX))
    with pytest.raises(BenchError, match="sandbox was off and is now on"):
        shop.with_commands(CART, sandbox=True, repeats=2, arm=FIX)
