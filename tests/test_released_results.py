"""Whole folders that release 0.1 wrote give the reports that it gave, and can be carried on."""

import json
import shutil
from pathlib import Path

import pytest

from support.bench import Shop, shell_agent
from support.command import as_json
from support.mock_chat import MockChat, say

RELEASED = Path(__file__).parent / "fixtures" / "release-0.1"


def assert_holds(old, new, place="report"):
    """Every released field has its value. There may be more fields, and more measures after the released ones."""
    if isinstance(old, dict):
        for key in old.keys() - {"generatedAt"}:
            assert_holds(old[key], new[key], f"{place}.{key}")
    elif place.endswith(".measures"):
        for one, other in zip(old, new[: len(old)], strict=True):
            assert_holds(one, other, f"{place}.{one['name']}")
    else:
        assert new == old, place


def released_report(name):
    return json.loads((RELEASED / name / "report.json").read_text())


@pytest.mark.parametrize("name", ["bench", "bench-verdicts"])
def test_results_give_the_same_report(name):
    assert_holds(released_report(name), as_json("bench", "report", "--out", RELEASED / name / "results"))


@pytest.mark.parametrize("name", ["attempts-claude", "attempts-chat"])
def test_attempts_give_the_same_report(name):
    runs = RELEASED / name / "runs"
    assert_holds(released_report(name), as_json("eval", "compare", runs / "before", runs / "after"))


def test_results_can_be_carried_on(tmp_path):
    shop = Shop(tmp_path / "bench")
    shutil.copytree(RELEASED / "bench", shop.folder, dirs_exist_ok=True)
    old, repeats = (shop.out / "before.jsonl").read_bytes(), max(row["repeat"] for row in shop.rows())
    assert shop.plan(conditions=("before", "after"), repeats=repeats).remaining == ()
    end = shop.run(shop.plan("prices-in-cents", repeats=repeats + 1), shell_agent("echo Cents."))
    assert [(row.id, row.repeat) for row in end.rows] == [("prices-in-cents", repeats + 1)]
    assert (shop.out / "before.jsonl").read_bytes().startswith(old)


def test_attempts_can_be_carried_on(tmp_path):
    runs = shutil.copytree(RELEASED / "attempts-chat" / "runs", tmp_path / "runs")
    model = json.loads(next(runs.rglob("*.json")).read_text())["model"]
    flags = ("--only", "flow_disturbance", "--condition", "both", "--repeats", 3, "--prices", "2,10", "--budget", 5)
    with MockChat(lambda body: say("I cannot.")) as server:
        as_json("eval", "attempt", "--out", runs, "--model", model, "--endpoint", server.url, *flags)
    assert len(server.requests) == 2
    assert len(list(runs.glob("*/repeat-*/attempts/flow_disturbance.json"))) == 6
