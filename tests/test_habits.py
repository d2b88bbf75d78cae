"""The project's own rules, and the workflow that the manual gives to a team."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from homeostat_bench import load_tasks, write_example
from homeostat_rules import check_change, load_rules
from support.command import COMMAND
from support.pages import ROOT
from support.sandbox import needs_bubblewrap

WORKFLOW = yaml.safe_load((ROOT / "docs/bench/rules-study.yml").read_text())


def test_agents_md_has_the_rules_as_they_are(tmp_path):
    shutil.copytree(ROOT / ".homeostat", tmp_path / ".homeostat")
    shutil.copy(ROOT / "AGENTS.md", tmp_path)
    subprocess.run([*COMMAND, "rules", "export", "--to", "agents"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "AGENTS.md").read_text() == (ROOT / "AGENTS.md").read_text()


@pytest.mark.parametrize(
    ("rule", "path", "line"),
    [
        ("libraries-never-print", "packages/homeostat-sim/src/homeostat_sim/a.py", "    print(total)"),
        ("if-not-multiplication", "packages/homeostat-cli/src/homeostat_cli/a.py", 'word += "s" * (count > 1)'),
        ("tests-are-not-timed", "tests/test_a.py", "assert time.perf_" + "counter() - start < 1"),
        ("documented-names-keep-working", "tests/fixtures/documented.txt", "homeostat_sim.new"),
        ("the-manual-is-about-today", "docs/sim/a.md", "Previously it was slower."),
        ("no-machine-paths", "scripts/a.py", "open('/home" + "/anna/data.csv')"),
    ],
)
def test_each_of_our_checks_catches_its_fault(rule, path, line):
    outcomes = check_change(load_rules(ROOT / ".homeostat/rules").rules, f"+++ b/{path}\n@@ -0,0 +1 @@\n+{line}")
    assert [name for name, outcome in outcomes.items() if outcome.status == "broken"] == [rule]


@pytest.mark.slow
@needs_bubblewrap
def test_the_workflow_runs_a_study_and_posts_its_report(tmp_path):
    tasks = write_example(tmp_path / "demo").with_name("rules-study.yaml")
    (tmp_path / "gh").write_text('#!/bin/sh\necho "$1 $2 $3" | cat - "$5" > posted\n')
    (tmp_path / "gh").chmod(0o755)
    env = {**os.environ, **{name: str(value) for name, value in WORKFLOW["env"].items()}}
    env |= {"TASKS": str(tasks), "RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": "summary", "PULL_REQUEST": "7"}
    env["PATH"] = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), env["PATH"]])
    steps = {step.get("name"): step.get("run") for step in WORKFLOW["jobs"]["study"]["steps"]}
    for name in ("Run the study", "Post the report"):
        done = subprocess.run(["bash", "-ec", steps[name]], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    posted = (tmp_path / "posted").read_text()
    assert posted == f"pr comment 7\n{(tmp_path / 'summary').read_text()}"
    assert ("told" in posted, load_tasks(tasks).tasks[0].id in posted) == (True, False)
