"""Whole folders that releases wrote give the reports that those gave, and can be carried on."""

import json
import shutil
from pathlib import Path

import pytest

from support.bench import Shop, shell_agent
from support.claude import claude_with_our_plugin
from support.codex import add_codex
from support.command import as_json
from support.mock_api import is_judge
from support.mock_chat import MockChat, say
from support.sandbox import needs_bubblewrap

RELEASED = Path(__file__).parent / "fixtures"


def assert_holds(old, new, place="report"):
    """Every released field has its value. There may be more fields, and more measures after the released ones."""
    if isinstance(old, dict):
        for key in old.keys() - {"generatedAt"}:
            assert_holds(old[key], new[key], f"{place}.{key}")
    elif place.endswith(".measures"):
        for one, other in zip(old, new[: len(old)], strict=True):
            assert_holds(one, other, f"{place}.{one['name']}")
    elif isinstance(old, float):
        assert new == pytest.approx(old, rel=1e-12, abs=0), place
    else:
        assert new == old, place


def released_report(name):
    return json.loads((RELEASED / f"release-{name}" / "report.json").read_text())


@pytest.mark.parametrize(
    "name", ["0.1/bench", "0.1/bench-verdicts", "0.2/bench-arms", "0.2/bench-until-clear", "0.3/bench-rules"]
)
def test_results_give_the_same_report(name):
    assert_holds(released_report(name), as_json("bench", "report", "--out", RELEASED / f"release-{name}" / "results"))


@pytest.mark.parametrize(
    "name", ["0.1/attempts-claude", "0.1/attempts-chat", "0.2/attempts-claude", "0.2/attempts-command"]
)
def test_attempts_give_the_same_report(name):
    runs = RELEASED / f"release-{name}" / "runs"
    assert_holds(released_report(name), as_json("eval", "compare", runs / "before", runs / "after"))


def test_results_can_be_carried_on(tmp_path):
    shop = Shop(tmp_path / "bench")
    shutil.copytree(RELEASED / "release-0.1/bench", shop.folder, dirs_exist_ok=True)
    old, repeats = (shop.out / "before.jsonl").read_bytes(), max(row["repeat"] for row in shop.rows())
    assert shop.plan(conditions=("before", "after"), repeats=repeats, sandbox=False).remaining == ()
    end = shop.run(shop.plan("prices-in-cents", repeats=repeats + 1, sandbox=False), shell_agent("echo Cents."))
    assert [(row.id, row.repeat) for row in end.rows] == [("prices-in-cents", repeats + 1)]
    assert (shop.out / "before.jsonl").read_bytes().startswith(old)


def test_attempts_can_be_carried_on(tmp_path):
    runs = shutil.copytree(RELEASED / "release-0.1/attempts-chat" / "runs", tmp_path / "runs")
    model = json.loads(next(runs.rglob("*.json")).read_text())["model"]
    flags = ("--only", "flow_disturbance", "--condition", "both", "--repeats", 3, "--prices", "2,10", "--budget", 5)
    with MockChat(lambda body: say("I cannot.")) as server:
        as_json("eval", "attempt", "--out", runs, "--model", model, "--endpoint", server.url, "--no-sandbox", *flags)
    assert len(server.requests) == 2
    assert len(list(runs.glob("*/repeat-*/attempts/flow_disturbance.json"))) == 6


@needs_bubblewrap
@pytest.mark.slow
def test_named_arms_and_attempts_of_the_real_agents_can_be_carried_on(tmp_path):
    shop = Shop(tmp_path / "bench")
    shutil.copytree(RELEASED / "release-0.2/bench-arms", shop.folder, dirs_exist_ok=True)
    runs = shutil.copytree(RELEASED / "release-0.2/attempts-command/runs", tmp_path / "runs")
    old = {arm: shop.rows(arm) for arm in ("codex", "mine")}
    with claude_with_our_plugin(tmp_path / "machine") as machine, add_codex(machine):
        machine.api.load(
            lambda body: {"structured": {"score": 2, "reason": "Yes."}} if is_judge(body) else {"text": "?"}
        )
        flags = ("--tasks", shop.file, "--only", "prices-in-cents", "--budget", 9)
        done = machine.homeostat("bench", "run", *flags, "--arms", "codex,mine")
        assert done.returncode == 0, done.stderr
        # Our plugin was installed beside these arms, and has changed since.
        assert "the other plugins that the agent loads" in machine.homeostat("bench", "run", *flags).stderr
    for arm, rows in old.items():
        assert (shop.rows(arm)[:2], [row["repeat"] for row in shop.rows(arm)[2:]]) == (rows, [2])
    flags = ("--only", "flow_disturbance", "--condition", "both", "--repeats", 3, "--no-sandbox")
    assert (
        as_json("eval", "attempt", "--out", runs, "--command", "echo 'duration: 1h' > scenario.yaml", *flags)["made"]
        == 2
    )
