"""What goes to Harbor and what comes back, with real containers and a small stand-in for Harbor itself."""

import json
import os
import re
import signal
import sys
import threading

import pytest

from homeostat_bench import BenchError, Reply, load_tasks, plan_runs, regrade, run
from support import small_harbor
from support.bench import FIX, Scripted, approve, eventually
from support.containers import image  # noqa: F401

pytestmark = pytest.mark.slow
PAY = "echo '{\"costUsd\": 0.25}' > $HOMEOSTAT_USAGE"


@pytest.fixture
def sent(tmp_path, monkeypatch, shop, image):  # noqa: F811
    """Returns the settings of each trial so far."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/harbor").write_text(f'#!/bin/sh\nexec {sys.executable} -P {small_harbor.__file__} "$@"\n')
    (tmp_path / "bin/harbor").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("SMALL_HARBOR_LOG", str(log := tmp_path / "log"))
    monkeypatch.setattr("homeostat_bench._harbor.waves._QUIET_S", 0.5)
    shop.data["image"] = image
    del shop.cart["fix"]  # which halves its proof
    log.touch()
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def study(shop, commands, *only, harbor="podman", jobs=4, timeout_s=60, budget_usd=100, **options):
    shop.data["arms"] = {name: {"command": command, "prices": [1, 1]} for name, command in commands.items()}
    options = {"repeats": 1, "only": only or ["reject-empty-cart"], **options}
    plan = plan_runs(load_tasks(shop.save()), harbor=harbor, **options)
    return run(plan, budget_usd=budget_usd, jobs=jobs, timeout_s=timeout_s, assistants={"judge": Scripted(approve)})


def outcomes(end):
    assert end.stopped is None, end.stopped
    return {row.condition: (row.outcome, row.error) for row in end.rows}


def test_changes_rules_and_services_come_out_as_on_this_machine(shop, sent):
    shop.commit("echo kept > tracked.log; echo '*.log' >> .gitignore; git add -f tracked.log", "Keep a log")
    shop.cart |= {"base": "HEAD", "max_feedback": 0, "setup": "! grep -q BREAK log.py && mkdir data && date > made"}
    shop.cart["services"] = {
        "db": {"run": "while :; do date +%N > data/wal; sleep 0.05; done", "ready": "cat data/wal"}
    }
    shop.cart["grade"] = {"checks": {"done": "test -e data/wal && test $(id -u) != 0 && test -x 'a b/run'"}}
    (shop.folder / "own").mkdir()
    (shop.folder / "own/no-link.md").write_text("---\ncheck: {run: '! test -L link'}\n---\nMake no link.\n")
    shop.data["rules"] = "own"
    busy = (
        "mkdir 'a b'; printf '\\0\\1' > 'a b/run'; chmod +x 'a b/run'; ln -s /etc/passwd link; mkfifo pipe; "
        "echo more >> tracked.log; echo > new.log; echo > forced.log; git add -f forced.log; mv README.md READ.md; "
        "git rm -q --cached cart.py; echo cart.py >> .gitignore; head -c 11000000 /dev/zero > huge; sleep 0.2"
    )
    commands = {"busy": busy, "breaks": "mkfifo tests/.gitignore; echo '# BREAK' >> log.py; chmod 0 log.py"}
    here = study(shop, commands, harbor=None, out=shop.folder / "local")
    there = study(shop, commands)
    assert outcomes(there) == outcomes(here) == {"busy": ("solved", None), "breaks": ("unsolved", None)}
    facts = [{row.condition: (row.rules, row.checks, row.warnings) for row in end.rows} for end in (here, there)]
    assert facts[0] == facts[1]
    assert facts[1]["busy"][0] == {"no-link": "broken"}
    for name in (f"{arm}-transcripts/reject-empty-cart.1.try-1.patch" for arm in commands):
        assert (shop.out / name).read_text() == (shop.folder / "local" / name).read_text()
    with pytest.raises(BenchError, match="begun on Harbor, which has no corrections"):
        study(shop, commands, harbor=None)


def test_a_killed_harbor_costs_no_finished_run_and_blames_no_agent(shop, sent, monkeypatch):
    commands = {"quick": f"{FIX}; {PAY}", "slow": f"nap=$NAP_S; sleep $nap; {PAY}"}
    monkeypatch.setenv("NAP_S", "500")
    study(shop, commands, arms=["quick"])  # so that the task is proven
    monkeypatch.setenv("KILL_AFTER", "1")
    end = study(shop, commands, repeats=2)
    assert end.stopped.cause == "server"
    assert "cut short" in str(end.stopped)
    assert [(row.condition, row.repeat, row.solved) for row in end.rows] == [("quick", 2, True)]
    assert end.spent_usd == 0.25 + 2 * 0.375  # each cut call at its estimate

    monkeypatch.delenv("KILL_AFTER")
    monkeypatch.setenv("NAP_S", "0")
    assert outcomes(study(shop, commands, repeats=2)) == {"slow": ("unsolved", None)}
    assert [sorted(row["repeat"] for row in shop.rows(arm)) for arm in commands] == [[1, 2], [1, 2]]
    assert not any(shop.out.glob(".harbor/runs/*"))


def test_ctrl_c_keeps_the_agents_that_had_finished_and_a_timeout_is_the_agents_own(shop, sent):
    commands = {"quick": f"{FIX}; {PAY}", "slow": "sleep 500"}

    def interrupt():
        if eventually(lambda: any(shop.out.glob(".harbor/runs/*/attempt.tar")), 200):
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    end = study(shop, commands)
    assert (end.stopped.cause, end.rows) == ("interrupted", ())

    end = study(shop, commands, timeout_s=1)
    assert outcomes(end) == {"quick": ("solved", None), "slow": ("unsolved", "timeout")}
    assert (end.spent_usd, shop.rows("quick")[0]["costUsd"]) == (3.0, 0.25)
    assert sum(bool(trial["agent"]) for trial in sent()) == 3


def test_waves_go_on_until_the_verdict_is_clear_and_limit_the_network(shop, sent):
    shop.data |= {"primary": "question_accuracy", "network": ["docs.example.com:8443"]}
    (script := shop.folder / "agent.sh").write_text("grep -h cents cart.py")
    shop.data["arms"] = {"wrong": {"command": "echo No."}, "right": {"command": f"sh {script}"}}
    plan = plan_runs(load_tasks(shop.save()), only=["prices-in-cents"], until_clear=True, harbor="podman")

    def judge(request):
        return Reply(structured={"score": 2 * ("whole cents" in request.prompt), "reason": "."}, cost_usd=0.01)

    end = run(plan, budget_usd=100, jobs=8, assistants={"judge": Scripted(judge)})
    assert end.standing["right"].endswith("which is clear")
    assert len(end.rows) == len(sent()) <= 32
    assert len({trial["job"] for trial in sent()}) < len(end.rows) / 2
    network = sent()[0]["agent"]
    assert network["network_mode"] == "allowlist"
    assert {"docs.example.com", "api.anthropic.com"} <= set(network["allowed_hosts"])


def test_saved_work_is_graded_again_there(shop, sent):
    study(shop, {"rash": f'{PAY}; rm -rf "$PWD"'}, jobs=1)
    shop.tests["cmd"] = "test -e never-made || grep -q ValueError cart.py"
    with pytest.raises(BenchError, match="with --harbor ENV"):
        regrade(load_tasks(shop.save()))
    ((old, new),) = regrade(load_tasks(shop.file), harbor="podman").rows
    assert (new.solved, new.cost_usd) == (False, 0.25)
    assert new.task_hash != old.task_hash


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"image": "localhost/not-there:1"}, "Harbor could not start a container.*not-there"),
        ({"setup": "echo no compiler; false"}, "setup of reject-empty-cart fails on its base.*no compiler"),
        ({"services": {"db": {"run": "echo no disk", "ready": "false"}}}, "service `db` .* not become ready.*no disk"),
    ],
)
def test_trouble_before_the_agent_costs_nothing(shop, sent, change, said):
    shop.data |= change
    end = study(shop, {"any": PAY})
    assert (end.stopped.cause, end.rows, end.spent_usd) == ("setup", (), 0)
    assert re.search(said, str(end.stopped), re.DOTALL), end.stopped
