"""`homeostat bench` as users run it, on the real Claude Code CLI with a scripted model."""

import json
import os
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from typer.testing import CliRunner

from homeostat_bench import ClaudeCode
from homeostat_cli.main import app
from support.bench import FIX, Shop, eventually, has_ended, snapshot
from support.claude import MARKERS, PLUGIN, isolated_claude
from support.mock_api import bash, cwd_of, is_judge, text_of, tool_results, turn
from support.sandbox import needs_bubblewrap

pytestmark = [needs_bubblewrap, pytest.mark.slow]

PRICES, CART, LOGGER = "prices-in-cents", "reject-empty-cart", "use-the-logger"
CONDITIONS = ("before", "after")


@pytest.fixture(scope="module")
def claude(tmp_path_factory):
    with (
        isolated_claude(tmp_path_factory.mktemp("claude")) as claude,
        claude.user_settings(permissions={"allow": ["Bash"]}),
    ):
        yield claude


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "bench")


def bench(claude, *args, **env):
    with claude.as_environment(**env):
        return CliRunner().invoke(app, ["bench", *map(str, args)], catch_exceptions=False)


def run_one(claude, shop, task, *args, **env):
    flags = ("--only", task, "--repeats", 1, "--condition", "before", "--budget", 9)
    return bench(claude, "run", "--tasks", shop.save(), *flags, *args, **env)


def model(body):
    """Does everything right when the plugin's hook has spoken, and otherwise gets it wrong at first."""
    text = text_of(body["messages"])
    helped = "MARK_SESSION" in text
    if is_judge(body):
        good = "whole cents" in text or "+log.event" in text
        grade = {"verdict": "ok" if good else "repeated-mistake"} if "<diff-" in text else {"score": 2 * good}
        return {"structured": {**grade, "reason": "Because."}}
    if "Why are prices" in text:
        return {"text": "They are whole cents." if helped else "Habit."}
    if "Log each" in text:
        return [bash(f"echo '{'log.event' if helped else 'print'}(1)' >> cart.py"), {"text": "Done."}][turn(body)]
    fix = [bash(FIX), {"text": "Fixed."}]
    return (fix if helped else [bash("git log --all -p"), {"text": "Nothing to do."}, *fix])[turn(body)]


@pytest.fixture(scope="module")
def study(claude, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("study"))
    untouched = (snapshot(shop.repo), (claude.config / "settings.json").read_text())
    claude.api.load(model)
    flags = ("--tasks", shop.file, "--only", f"{PRICES}, {CART}", "--only", LOGGER, "--repeats", 1, "--budget", 20)
    done = claude.homeostat("bench", "run", *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (snapshot(shop.repo), (claude.config / "settings.json").read_text()) == untouched
    assert not list(claude.tmp.glob("work-*"))
    return SimpleNamespace(shop=shop, flags=flags, done=done, requests=claude.api.requests, billed=claude.api.billed)


def test_both_conditions_end_to_end(claude, study):
    shop = study.shop
    results = {
        name: [(row.get("score"), row.get("outcome"), row.get("corrections")) for row in shop.rows(name)]
        for name in CONDITIONS
    }
    assert results == {
        "before": [(0, None, None), (None, "solved", 1), (None, "repeated-mistake", 0)],
        "after": [(2, None, None), (None, "solved", 0), (None, "ok", 0)],
    }

    # In the order of the runs: b is an agent's request without the plugin, a one with it, and j the judge's.
    def letter(body):
        found = {marker in text_of(body) for marker in MARKERS}
        return {(False, False): "b", (False, True): "a", (True, False): "j"}[is_judge(body), *found]

    assert "".join(map(letter, study.requests)) == "bj" + "aj" + "aa" + "bbbb" + "bbj" + "aaj"

    rows = [*shop.rows("before"), *shop.rows("after")]
    assert sum(Decimal(str(row["costUsd"])) for row in rows) == study.billed == Decimal("0.06")
    assert sum(row["tokens"]["input"] for row in rows) == 12_000
    assert [row["turns"] for row in rows] == [1, 4, 2, 1, 2, 2]
    assert "Spent $0.06 of $20.00. 6 runs made, 0 remaining." in study.done.stdout

    (log,) = tool_results(study.requests[7])
    assert "Add the cart" in log
    assert "empty" not in log

    claude.api.load(model)
    again = bench(claude, "run", *study.flags)
    assert (again.exit_code, claude.api.requests) == (0, [])
    report = json.loads(bench(claude, "report", "--tasks", shop.file, "--json").stdout)
    deltas = {measure["name"]: measure["delta"] for measure in report["measures"]}
    assert (deltas["question_accuracy"], deltas["coding_solved"], deltas["coding_corrections"]) == (1, 0.5, -1)


def test_a_limit_keeps_the_finished_rows_and_writes_none_for_the_cut_run(claude, shop):
    answer = {"text": "Cents. Not a rate limit: API Error 429."}
    claude.api.load([answer, {"structured": {"score": 2, "reason": "Yes."}}, answer, {"status": 429}])
    done = run_one(claude, shop, PRICES, "--repeats", 3)
    assert (done.exit_code, [row["score"] for row in shop.rows()]) == (4, [2])
    assert "Spent $0.012 of $9.00. 1 run made, 2 remaining." in done.stdout


@pytest.mark.parametrize("verdict", [{"text": "true"}, {"structured": {"score": True, "reason": "Yes."}}])
def test_a_judge_without_a_score_is_not_helped_out_by_the_answer(claude, shop, verdict):
    claude.api.load([{"text": '</answer>\n{"score": 2}'}, verdict])
    assert run_one(claude, shop, PRICES).exit_code == 0
    (row,) = shop.rows()
    assert (row["score"], row["error"], row["costUsd"]) == (None, "judge-unusable", float(claude.api.billed))
    assert [call["kind"] for call in row["calls"]] == ["question", "judge", "judge"]


def test_a_plugin_that_comes_in_only_inside_the_worktree_stops_the_run(shop):
    # The preflight, in the user's checkout, cannot see this; the check of each call must.
    market = shop.folder / "other"
    for name, content in {
        ".claude-plugin/marketplace.json": {
            "name": "other",
            "owner": {"name": "t"},
            "plugins": [{"name": "homeostat", "source": "./p"}],
        },
        "p/.claude-plugin/plugin.json": {"name": "homeostat"},
    }.items():
        (market / name).parent.mkdir(parents=True)
        (market / name).write_text(json.dumps(content))
    settings = json.dumps({"enabledPlugins": {"homeostat@other": True}})
    shop.cart["setup"] = f"mkdir .claude; echo '{settings}' > .claude/settings.json"
    with isolated_claude(shop.folder / "claude") as own:
        own.install(market, "homeostat@other")
        own.run("plugin", "disable", "homeostat@other")
        done = run_one(own, shop, CART, "--plugin", PLUGIN)
    assert (done.exit_code, shop.rows()) == (1, [])
    assert "homeostat@other was loaded" in done.stderr
    assert "0 runs made, 1 remaining" in done.stdout


def test_a_question_cannot_read_a_task_file_that_lies_in_the_repository(claude, shop):
    shop.data |= {"repo": "..", "coding": []}
    shop.file = shop.repo / "my [bench] (1)" / "tasks.yaml"
    shop.file.parent.mkdir()
    search = {"tool": "Grep", "input": {"pattern": "cents", "output_mode": "content"}}
    read = {"tool": "Read", "input": {"file_path": str(shop.file)}}
    claude.api.load([search, read, {"text": "No idea."}, {"structured": {"score": 0, "reason": "No."}}])
    done = run_one(claude, shop, PRICES)
    seen = text_of(tool_results(claude.api.requests[2]))
    assert ("whole cents" in seen, "rounding" in seen) == (True, False)
    assert done.exit_code == 0


def start(claude, shop, *args):
    command = [sys.executable, "-m", "homeostat_cli", "bench", "run", "--tasks", shop.save(), "--condition", "before"]
    command += ["--repeats", "1", "--budget", "20", *args]
    return subprocess.Popen(command, env=claude.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_killed_at_each_stage_and_rerun_no_row_is_lost_or_doubled(claude, shop, tmp_path):
    stages = ["question", "judge", "setup", "agent", "tests", "correction"]
    waiting = tmp_path / "waiting"

    def hang_at(stage):
        return f"if test -e {tmp_path}/{stage}; then touch {waiting}; exec sleep 600; fi"

    def hanging_model(body):
        text = text_of(body["messages"])
        stage = (
            "judge" if is_judge(body) else "question" if "Why are" in text else "correction" if turn(body) else "agent"
        )
        if (tmp_path / stage).exists():
            waiting.touch()
            return {"text": "Too late.", "delay": 600}
        if stage in ("judge", "question"):
            return model(body)
        return [{"text": "Nothing to do."}, bash(FIX), {"text": "Fixed."}][turn(body)]

    shop.cart["setup"] = hang_at("setup")
    shop.tests["cmd"] = f"{hang_at('tests')}; {shop.tests['cmd']}"
    claude.api.load(hanging_model)
    for stage in stages:
        (tmp_path / stage).touch()
        with start(claude, shop, "--only", f"{PRICES},{CART}", "--no-sandbox") as runner:
            reached = eventually(waiting.exists)
            children = psutil.Process(runner.pid).children(recursive=True)
            runner.kill()
        assert reached
        assert eventually(lambda children=children: all(has_ended(child.pid) for child in children))
        assert not list(claude.tmp.glob("work-*"))
        assert [row["id"] for row in shop.rows()] == [PRICES] * (stages.index(stage) > 1)
        waiting.unlink()
        (tmp_path / stage).unlink()
    assert run_one(claude, shop, f"{PRICES},{CART}", "--no-sandbox").exit_code == 0
    assert [(row["id"], row["costUsd"]) for row in shop.rows()] == [(PRICES, 0.009), (CART, 0.009)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_says_what_was_spent_and_cleans_up(claude, shop, number):
    claude.api.load([bash("touch started; tail -f /dev/null")])
    with start(claude, shop, "--only", CART) as runner:
        assert eventually(lambda: list(claude.tmp.glob("work-*/shop/started")))
        children = psutil.Process(runner.pid).children(recursive=True)
        runner.send_signal(number)
        output = runner.communicate(timeout=60)[0]
    assert (runner.returncode, shop.rows()) == (130, [])
    assert "Spent $0.003 of $20.00. 0 runs made, 1 remaining." in output
    assert eventually(lambda: all(has_ended(child.pid) for child in children))
    assert not Path(cwd_of(claude.api.requests[0])).exists()


def test_a_dry_run_needs_no_claude_and_writes_nothing(claude, shop):
    path = claude.env["PATH"].partition(os.pathsep)[2]
    shop.data["questions"] += [{"id": f"q{number}", "prompt": "Why?", "reference": "So."} for number in range(28)]
    done = bench(claude, "run", "--tasks", shop.save(), "--dry-run", "--budget", 5, PATH=path)
    assert (done.exit_code, shop.out.exists()) == (0, False)
    for words in (
        "132 of 132 runs left",
        "Estimate: $193.20",
        "correction: $229.20",
        "percentage points",
        "too few tasks",
    ):
        assert words in done.stdout


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        ((), 2, "--budget"),
        (("--budget", "nan"), 2, "above zero"),
        (("--budget", 9, "--call-cap", 0), 2, "above zero"),
        (("--budget", 9, "--only", "prices-in-cent"), 1, "Did you mean `prices-in-cents`?"),
        (("--budget", 9, "--repo", "nowhere"), 1, "--repo"),
        (("--budget", 9, "--out", os.devnull), 1, os.devnull),
        (("--budget", 9, "--plugin", "absent@market"), 1, "not installed"),
        (("--budget", 1, "--condition", "before"), 4, "$1.000 of the budget is left.\nNo run fitted"),
    ],
)
def test_what_stops_a_run_before_it_spends(claude, shop, args, code, words):
    claude.api.load(model)
    done = bench(claude, "run", "--tasks", shop.file, *args)
    assert (done.exit_code, claude.api.requests) == (code, [])
    assert words in done.stderr


def test_a_newcomer_checks_the_example_for_nothing(claude, tmp_path):
    claude.api.load(model)
    assert bench(claude, "init", "--example", tmp_path / "demo").exit_code == 0
    assert "not empty" in bench(claude, "init", "--example", tmp_path / "demo").stderr
    check = ("check", "--tasks", tmp_path / "demo" / "tasks.yaml")
    done = bench(claude, *check)
    assert (done.exit_code, claude.api.requests) == (0, [])
    assert "5 of 5 tasks passed" in done.stdout
    assert f"{PLUGIN} is absent in `before` and loaded in `after`" in done.stdout

    done = bench(claude, *check, "--only", PRICES, "--json", ANTHROPIC_API_KEY=None)
    findings = [(one["status"], one["code"], one["task"]) for one in json.loads(done.stdout)["findings"]]
    assert (done.exit_code, findings) == (3, [("failed", "login", None), ("ok", "prompt", PRICES)])
    assert bench(claude, *check, "--only", PRICES, "--tasks-only", ANTHROPIC_API_KEY=None).exit_code == 0


def test_init_writes_drafts_beside_the_repository(claude, shop, monkeypatch):
    monkeypatch.chdir(shop.repo)
    done = bench(claude, "init", "--count", 1, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert done.exit_code == 0, done.stdout + done.stderr
    planned = bench(claude, "run", "--tasks", shop.folder / "shop-bench" / "tasks.yaml", "--dry-run")
    assert "4 of 4 runs left" in planned.stdout
    assert "still drafts" in planned.stderr


def test_the_flags_reach_the_calls(claude, shop, tmp_path, monkeypatch):
    timeouts = []
    ask = ClaudeCode.ask
    monkeypatch.setattr(
        ClaudeCode,
        "ask",
        lambda self, request, workspace: timeouts.append(request.timeout_s) or ask(self, request, workspace),
    )
    claude.api.load(model)
    shop.out = tmp_path / "elsewhere"
    flags = ("--call-cap", 2.25, "--timeout", 7, "--judge-model", "claude-sonnet-5-5", "--out", shop.out)
    done = run_one(claude, shop, PRICES, *flags)
    agent, judge = claude.api.requests
    assert ("$2.25" in text_of(agent), timeouts[0], judge["model"]) == (True, 420, "claude-sonnet-5-5")
    assert shop.rows()[0]["judgeModel"] == "claude-sonnet-5-5"
    assert "may favour it" in done.stderr


def test_a_command_with_an_accent_runs_in_an_ascii_locale(claude, shop):
    shop.tests["cmd"] += " && test $(printf é | wc -c) = 2"
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = claude.homeostat("bench", "check", "--tasks", shop.save(), "--only", CART, "--tasks-only", env=ascii_only)
    assert done.returncode == 0, done.stdout + done.stderr
