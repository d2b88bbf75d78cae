"""The manual's links, and the pages that no other test follows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from homeostat_sim import feasibility, simulate
from homeostat_sim.reading import Document
from support.pages import ROOT, blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), *sorted(ROOT.glob("packages/*/README.md"))]


def shell(script, folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_scripts_exist(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for script in re.findall(r"scripts/\w+\.py", page.read_text(encoding="utf-8")):
        assert (ROOT / script).exists()


def test_the_readme_links_every_page():
    assert set(re.findall(r"\(docs/([\w/-]+\.md)", prose(PAGES[0]))) == {
        str(page.relative_to(ROOT / "docs")) for page in (ROOT / "docs").rglob("*.md")
    }


def test_the_readme_commands(tmp_path):
    shutil.copytree(ROOT / "tests" / "evals", tmp_path / "tests" / "evals")
    lines = "".join(blocks("README.md", "sh")).replace("uv run ", "").splitlines()
    (tests,) = [line.partition("#")[0].strip() for line in lines if line.startswith("pytest")]
    assert f"uv run {tests}\n" in (ROOT / ".ci" / "run").read_text()
    script = "\n".join(line for line in lines if not line.startswith("pytest"))
    assert "9 of 9 tasks succeed" in shell(script, tmp_path)
    assert (tmp_path / "plant.png").exists()


def test_the_readme_shows_real_output(tmp_path):
    (trial, *_) = blocks("docs/bench/walkthrough.md", "sh")
    shell(trial, tmp_path)
    for block in blocks("README.md", "console"):
        lines = block.splitlines()
        printed = shell("\n".join(line[2:] for line in lines if line.startswith("$ ")), tmp_path)
        assert {line for line in lines if not line.startswith("$ ")} <= set(printed.splitlines())


def test_the_walk_through_of_rules(tmp_path):
    page = "docs/rules/rules.md"
    shell("git init -q && mkdir -p .homeostat/rules", tmp_path)
    (tmp_path / ".homeostat/rules/log-events.md").write_text(blocks(page, "markdown")[0])
    lines = "".join(blocks(page, "console")).splitlines()
    printed = shell("\n".join(line[2:] for line in lines if line.startswith("$ ")) + " || [ $? = 3 ]", tmp_path)
    assert {line for line in lines if not line.startswith("$ ")} <= set(printed.splitlines())
    (tmp_path / "cases.yaml").write_text(blocks(page, "yaml")[0])
    shell("homeostat rules eval cases.yaml --min hit@1=1", tmp_path)


def test_the_walk_through_of_the_simulator(tmp_path):
    (scenario,) = blocks("docs/sim/walkthrough.md", "yaml")
    (tmp_path / "plant.yaml").write_text(scenario)
    (tmp_path / "use.py").write_text(blocks("docs/sim/walkthrough.md", "python")[0])
    printed = shell("".join(blocks("docs/sim/walkthrough.md", "sh")) + "python use.py", tmp_path)
    assert "at TIC-1.pid.Kc=8\n" in printed
    assert "\n62\n" in printed
    assert "[saturated]" not in printed
    assert "[saturated]" in shell("sed 's/value: 65/value: 85/' plant.yaml | homeostat diagnose -", tmp_path)


@pytest.mark.parametrize("page", ["docs/sim/scenarios.md", "docs/sim/control.md", "docs/sim/equations.md"])
def test_scenarios_run_without_a_warning(page):
    runs = [simulate(Document.parse(text)) for text in blocks(page, "yaml")]
    assert runs
    assert not [warning for run in runs for warning in run.warnings]
    assert all(label.feasible for run in runs for label in feasibility(run))


@pytest.mark.parametrize(
    "page",
    [
        "docs/sim/python.md",
        "docs/sim/studies.md",
        "docs/sim/estimation.md",
        "docs/eval/generated-tasks.md",
        "docs/architecture.md",
        "docs/bench/statistics.md",
        *(f"packages/homeostat-{name}/README.md" for name in ("sim", "stats", "rules")),
    ],
)
def test_python_examples_run(page, tmp_path):
    code = "".join(blocks(page, "python"))
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert code
    assert done.returncode == 0, done.stderr


def test_the_historian_example(tmp_path):
    (tmp_path / "export.csv").write_text(blocks("docs/sim/historian.md", "csv")[0])
    (scenario,) = blocks("docs/sim/historian.md", "text")
    assert simulate(Document.parse(scenario, tmp_path))["TIC-1.flow"] == pytest.approx([51.2, 51.6, 52])
