"""The manual's links, and the pages that no other test follows."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from homeostat_sim import feasibility, simulate
from homeostat_sim.reading import Document
from support.pages import ROOT, blocks, session
from support.sandbox import needs_bubblewrap

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").rglob("*.md")),
    *sorted(ROOT.glob("packages/*/README.md")),
]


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


def test_the_readme_links_every_written_page():
    written = {page for page in (ROOT / "docs").rglob("*.md") if "reference" not in page.relative_to(ROOT).parts}
    assert written - {ROOT / link for link in re.findall(r"\((docs/[\w/-]+\.md)", prose(PAGES[0]))} == set()


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "scripts" / "reference_docs.py"))["pages"]()
    saved = {page: page.read_text(encoding="utf-8") for page in (ROOT / "docs" / "reference").rglob("*.md")}
    stale = [page.name for page in pages.keys() | saved.keys() if pages.get(page) != saved.get(page)]
    assert not stale, "run `uv run scripts/reference_docs.py`"


def test_the_readme_names_the_test_command_of_ci():
    (command,) = re.findall(r"`(uv run pytest.*?)`", prose(PAGES[0]))
    assert f"{command}\n" in (ROOT / ".ci" / "run").read_text()


@needs_bubblewrap
@pytest.mark.slow
def test_the_readme_shows_real_output(tmp_path):
    script, shown = session("README.md", start="\n## ")
    assert shown <= set(shell(script, tmp_path).splitlines())
    assert (tmp_path / "plant.png").exists()


@needs_bubblewrap
@pytest.mark.slow
def test_the_walk_through_of_the_bench_needs_no_agent(tmp_path):
    script, shown = session("docs/bench/walkthrough.md", end="## With a real agent")
    assert shown <= set(shell(script, tmp_path).splitlines())
    assert "log.event" in (tmp_path / "proof.html").read_text()
    assert (tmp_path / "demo/shop-bench/tasks.yaml").read_text().count("\n  draft: true") == 2


@needs_bubblewrap
@pytest.mark.slow
def test_the_walk_through_of_the_eval_needs_no_assistant(tmp_path):
    script, shown = session("docs/eval/measure.md", end="## With a real assistant")
    assert shown <= set(shell(script, tmp_path).splitlines())
    assert "<svg" in (tmp_path / "rehearsal.html").read_text()


@pytest.mark.slow
def test_a_first_rule(tmp_path):
    page = "docs/rules/rules.md"
    shell("git init -q && mkdir -p .homeostat/rules", tmp_path)
    (tmp_path / ".homeostat/rules/log-events.md").write_text(blocks(page, "markdown")[0])
    script, shown = session(page, end="## The format")
    assert shown <= set(shell(script + " || [ $? = 3 ]", tmp_path).splitlines())
    (tmp_path / "cases.yaml").write_text(blocks(page, "yaml")[0])
    shell("homeostat rules eval cases.yaml --min hit@1=1", tmp_path)


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        "docs/sim/python.md",
        "docs/sim/estimation.md",
        "docs/sim/running-plant.md",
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
