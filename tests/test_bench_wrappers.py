"""`homeostat bench` with a `claude` that answers only some calls, as wrappers and older versions do."""

import json
import os
import sys

import pytest
from typer.testing import CliRunner

from homeostat_cli.main import app
from support.bench import Shop

pytestmark = pytest.mark.slow

CLAUDE = """
import json, os, sys

arguments, how = sys.argv[1:], os.environ["HOW"]
print("[wrapper] starting")
if arguments[0] == "plugin":
    print(json.dumps([{"id": "homeostat@homeostat", "enabled": True}], indent=2))
    sys.exit()
if "-p" not in arguments:
    sys.exit("unknown command")
trial = sys.stdin.read() == "/usage"
if trial and how != "paid-trial":
    sys.exit("--dangerously-skip-permissions cannot be used with root" if how == "root" else "not supported")
with open(os.environ["CALLS"], "a") as log:
    print(json.dumps(arguments), file=log)
result = {"type": "result", "result": "Cents.", "total_cost_usd": 0.25, "permission_denials": None}
if "--json-schema" in arguments:
    print(json.dumps({**result, "structured_output": {"score": 2, "reason": "Yes."}}))
    sys.exit()
settings = json.loads(arguments[arguments.index("--settings") + 1])
on = how == "always-on" or settings["enabledPlugins"]["homeostat@homeostat"]
init = {"type": "system", "subtype": "init", "plugins": [{"name": "homeostat"}] * on}
init["mcp_servers"] = [{"name": "plugin:homeostat:rules", "status": "connected"}] * on
init["memory_paths"] = {"auto": "memory/"} if how == "memory" else None
print(json.dumps([result] if how == "no-init" else [init, result]))
"""


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "bench")


@pytest.fixture
def bench(shop, tmp_path):
    (tmp_path / "claude").write_text(f"#!{sys.executable} -IS{CLAUDE}")
    (tmp_path / "claude").chmod(0o755)

    def bench(how, command="run"):
        flags = ["--budget", "9", "--repeats", "1"] if command == "run" else ["--json"]
        env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "HOW": how, "CALLS": str(tmp_path / "calls")}
        env["CLAUDE_CONFIG_DIR"] = str(tmp_path)
        arguments = ["bench", command, "--tasks", str(shop.file), "--only", "prices-in-cents", *flags]
        arguments.append("--no-sandbox")  # the wrapper logs its calls outside
        return CliRunner().invoke(app, arguments, env=env, catch_exceptions=False)

    return bench


def test_a_run_needs_only_the_plugin_list_and_the_calls(bench, shop):
    done = bench("plain")
    assert (done.exit_code, len(done.stderr.splitlines())) == (0, 1)  # the warning that there is no sandbox
    assert [(row["score"], row["costUsd"]) for row in (*shop.rows(), *shop.rows("after"))] == [(2, 0.5)] * 2


@pytest.mark.parametrize(
    ("how", "words"), [("always-on", "was loaded"), ("no-init", "what it loaded"), ("root", "with root")]
)
def test_there_is_no_row_without_proof_of_the_switch(bench, shop, tmp_path, how, words):
    done = bench(how)
    assert (done.exit_code, shop.rows(), shop.rows("after")) == (1, [], [])
    assert words in done.stderr
    assert (tmp_path / "calls").exists() == (how != "root")


def test_a_trial_that_is_not_free_is_capped_and_counted(bench, tmp_path):
    done = bench("paid-trial")
    calls = [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]
    caps = [float(call[call.index("--max-budget-usd") + 1]) for call in calls]
    assert caps == [1e-6, 1e-6, 8.5, 8.25, 8, 7.75]
    assert "Spent $1.50 of $9.00" in done.stdout
    assert "mcp__plugin_homeostat_rules" in calls[4]  # a server that only the trial's session named


def test_memory_that_stays_on_is_said_once(bench):
    done = bench("memory")
    assert (done.exit_code, done.stderr.count("auto-memory")) == (0, 1)


def test_check_does_not_vouch_for_what_it_could_not_try(bench):
    done = bench("plain", "check")
    findings = [(one["status"], one["code"]) for one in json.loads(done.stdout)["findings"]]
    assert (done.exit_code, findings) == (
        0,
        [("warning", "advice"), ("warning", "login"), ("warning", "plugin"), ("ok", "prompt")],
    )
