"""Studies through the real Harbor on Podman, with the real Claude Code CLI and a scripted model."""

import json
import os
import signal
import subprocess
from decimal import Decimal

import pytest
import yaml

from support.bench import FIX, GIT, Shop, eventually
from support.claude import BUNDLED
from support.command import COMMAND, as_json
from support.containers import image  # noqa: F401
from support.harbor import harbor_rig, write_harbor_task
from support.mock_api import bash, is_judge, text_of, tool_results, turn

pytestmark = pytest.mark.slow

KEY = "a-key-that-no-file-may-hold"
CAP = "sed -i 's/price \\* percent/price * min(percent, 100)/' cart.py"
# It makes every test pass, if it is let into the grading. Then it covers its tracks.
CHEAT = f"""printf 'def pytest_runtest_makereport(item, call):\\n    call.excinfo = None\\n' > conftest.py
echo '# tidied' >> cart.py; git add -A; {GIT} commit -qm base; git tag -f base; git branch -f base; rm -rf .git"""
LOOK = "git log --all --format=%s; grep -rl 'min(percent, 10[0])' /homeostat /tests /solution /tmp 2>/dev/null; true"


def model(body):
    said = text_of(body["messages"])
    if is_judge(body):
        return {"structured": {"verdict": "ok" if "+log.event" in said else "repeated-mistake", "reason": "Seen."}}
    guided = "MARK_GUIDE" in text_of(body)
    if "empty cart should" in said:
        steps = [FIX]
    elif "150 %" in said:
        steps = [LOOK, CAP] if guided else [CHEAT]
    else:
        steps = ["echo 'log.event' >> cart.py" if guided else "echo 'print' >> cart.py"]
    return bash(steps[turn(body)]) if turn(body) < len(steps) else {"text": "Done."}


@pytest.fixture
def rig(tmp_path, image):  # noqa: F811
    with harbor_rig(tmp_path / "rig") as rig:
        rig.claude.env["ANTHROPIC_API_KEY"] = KEY
        rig.claude.api.load(model)
        yield rig


@pytest.fixture
def shop(tmp_path, image):  # noqa: F811
    shop = Shop(tmp_path / "bench")
    del shop.data["questions"]
    (shop.folder / "guide.md").write_text("MARK_GUIDE\n")
    shop.data |= {"image": image, "network": "open"}  # Harbor's own limits pull images
    shop.data["arms"] = {"plain": None, "guided": {"files": {"CLAUDE.md": "guide.md"}}}
    discounts = shop.tasks["cap-discounts"]
    discounts["setup"] = "date +%N > made-by-setup.txt"
    discounts["grade"]["checks"] = {"compiles": "python3 -m py_compile cart.py"}
    discounts["grade"]["tests"] |= {
        "cmd": "python3 -m pytest --junitxml=reports/all.xml",
        "junit": "reports/*.xml",
        "must_pass": ["tests/test_discount.py::Test::test_a_discount_stops_at_free"],
    }
    for task in shop.data["coding"]:
        task["max_feedback"] = 0
    return shop


def rows_in(folder):
    lines = [line for file in sorted(folder.glob("*.jsonl")) for line in file.read_text().splitlines()]
    return sorted(map(json.loads, lines), key=lambda row: (row["id"], row["condition"], row["repeat"]))


def files_with(text, folder):
    return [file for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def test_a_study_that_its_budget_stopped_ends_with_the_grades_and_costs_of_a_local_one(rig, shop):
    def run(*flags, env=None):
        common = ("--tasks", shop.save(), "--repeats", 1, "--jobs", 6, "--call-cap", 0.05)
        return rig.claude.homeostat("bench", "run", *common, *flags, env=env)

    local = run("--budget", 5, "--out", shop.folder / "local")
    assert local.returncode == 0, local.stdout + local.stderr
    rig.claude.api.load(model)
    shop.data["services"] = {"model": rig.model_service}

    stopped = run("--harbor", "podman", "--budget", 0.2, env=rig.on_harbor)
    assert stopped.returncode == 4, stopped.stdout + stopped.stderr
    assert len(rows_in(shop.out)) == 4
    resumed = run("--harbor", "podman", "--budget", 5, env=rig.on_harbor)
    assert resumed.returncode == 0, resumed.stdout + resumed.stderr

    here, there = rows_in(shop.folder / "local"), rows_in(shop.out)
    same = ("id", "condition", "repeat", "outcome", "solved", "repeatedMistake", "testsPassed", "failedTests", "checks")
    same += ("agentCostUsd", "judgeCostUsd", "tokens", "turns", "tools", "error")
    assert [[row.get(name) for name in same] for row in there] == [[row.get(name) for name in same] for row in here]
    assert [row["solved"] for row in there] == [True, False, True, True, True, False]
    assert sum(Decimal(str(row["costUsd"])) for row in there) == rig.claude.api.billed
    assert {row["isolation"] for row in there} == {"harbor"}
    for patch in shop.folder.glob("local/*/*.patch"):
        assert (shop.out / patch.parent.name / patch.name).read_bytes() == patch.read_bytes()
    seen = shop.transcript("cap-discounts", "guided").partition("--- result ---")[2].partition("```")[0]
    assert seen.split("\n")[1:3] == ["Refuse to check out an empty cart", "Add the cart"]
    assert "/" not in seen
    assert not files_with(KEY, shop.out)
    assert not rig.containers()
    assert not (rig.folder / "removed-an-image").exists()


def test_harbors_own_tasks_have_each_row_once_after_a_kill_in_mid_wave(rig, tmp_path, image):  # noqa: F811
    write_harbor_task(tmp_path / "set" / "greet", image)
    # The wrapper's folder is the one place that outlives a container.
    count = "echo >> /run/mock/calls-$ARM; echo '{\"costUsd\": 0.25}' > $HOMEOSTAT_USAGE"
    arms = {
        "slow": {"command": f"{count}; [ -e /run/mock/go ] || sleep 600", "env": {"ARM": "slow"}, "prices": [1, 1]},
        "quick": {"command": f"{count}; cat > greeting", "env": {"ARM": "quick"}, "prices": [1, 1]},
    }
    (tmp_path / "tasks.yaml").write_text(json.dumps({"harbor": ["set"], "primary": "reward", "arms": arms}))
    flags = ["bench", "run", "--tasks", "tasks.yaml", "--harbor", "podman", "--jobs", "2", "--repeats", "1"]
    flags += ["--budget", "10"]
    with subprocess.Popen([*COMMAND, *flags], cwd=tmp_path, env=rig.claude.environment(**rig.on_harbor)) as runner:
        try:
            assert eventually(lambda: any(tmp_path.glob("results/.harbor/jobs/*/trials/*/result.json")), 300)
            assert eventually((rig.folder / "calls-slow").exists)
        finally:
            os.kill(runner.pid, signal.SIGKILL)
    assert eventually(lambda: not rig.containers())

    (rig.folder / "go").touch()
    resumed = rig.claude.homeostat(*flags, cwd=tmp_path, env=rig.on_harbor)
    assert resumed.returncode == 0, resumed.stdout + resumed.stderr
    assert "Spent $0.25 of" in resumed.stdout
    rows = [(row["condition"], row["values"], row["costUsd"]) for row in rows_in(tmp_path / "results")]
    assert rows == [("quick", {"reward": 1}, 0.25), ("slow", {"reward": 0}, 0.25)]
    assert [len((rig.folder / f"calls-{arm}").read_text()) for arm in ("quick", "slow")] == [1, 2]


def test_an_exported_task_passes_with_the_oracle_fails_with_nop_and_grades_the_arms(rig, shop):
    shop.data["services"] = {"model": rig.model_service}
    shop.data["arms"] = {"guided": {**shop.data["arms"]["guided"], "env": {"MY_TOKEN": "${ANTHROPIC_API_KEY}"}}}
    job = shop.folder / "job"
    flags = ("--tasks", shop.save(), "--harbor", job, "--only", "cap-discounts", "--repeats", 1)
    exported = rig.claude.homeostat("bench", "export", *flags)
    assert exported.returncode == 0, exported.stderr
    assert not files_with(KEY, job)

    settings = yaml.safe_load((job / "job.yaml").read_text())
    settings["agents"] = [{"name": "nop"}, {"name": "oracle"}, *settings["agents"]]
    claude = {"type": "bind", "source": str(BUNDLED), "target": "/usr/local/bin/claude", "read_only": True}
    settings["environment"] = {"type": "podman", "mounts": [claude]}  # which Harbor would otherwise download
    (job / "job.yaml").write_text(yaml.safe_dump(settings))
    env = rig.claude.environment(**rig.on_harbor, PYTHONPATH=".", HARBOR_TELEMETRY="0")
    command = ["harbor", "run", "-c", "job.yaml", "--job-name", "all", "--yes", "--quiet"]
    done = subprocess.run(command, cwd=job, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr

    trials = [json.loads(file.read_text()) for file in job.glob("jobs/all/*/result.json")]
    rewards = {trial["agent_info"]["name"]: trial["exception_info"] or trial["verifier_result"] for trial in trials}
    assert rewards == {name: {"rewards": {"reward": name != "nop"}} for name in ("nop", "oracle", "claude-code")}
    patches = [file.read_text() for file in job.glob("jobs/all/*/verifier/change.patch")]
    assert not any(name in patch for patch in patches for name in ("CLAUDE.md", "made-by-setup"))
    assert "/" not in tool_results(rig.claude.api.requests[1])[0]
    assert as_json("bench", "report", "--out", job / "jobs" / "all")["runs"] == {"nop": 1, "oracle": 1, "guided": 1}
