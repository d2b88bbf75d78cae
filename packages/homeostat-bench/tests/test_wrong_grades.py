"""Wrong changes that must not be solved, and right ones that must be."""

import json
import os
import random
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from homeostat_bench import load_tasks, plan_runs, run
from homeostat_bench._system.history import history
from homeostat_bench._tasks.junit import read_report
from homeostat_bench._tasks.tool_settings import restore_tool_settings
from support.bench import sh
from support.project import PYTEST, TEST_F, TWO, Project
from support.sandbox import needs_bubblewrap

RIGHT = "sed -i s/1/2/ shop/a.py"
slow = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.commit({"shop/a.py": TWO, "tests/test_f.py": TEST_F})
    return project


@needs_bubblewrap
@slow
def test_no_setting_of_the_runner_makes_a_change_pass(project):
    project.draft()
    lazy = {
        "pyproject": "printf '[tool.pytest.ini_options]\\naddopts = \"--setup-only\"\\n' > pyproject.toml",
        "setup-cfg": "printf '[tool:pytest]\\naddopts = --setup-only\\n' > setup.cfg",
        "tox": "printf '[pytest]\\naddopts = --setup-only\\n' > tox.ini",
    }
    assert project.solved_by(right=f"{RIGHT}; {lazy['pyproject']}", **lazy) == {"right"}


def restored(tmp_path, name, base, ours, fix=None, commands="npm test"):
    project = Project(tmp_path, {name: base})
    first = sh(project.repo, "git rev-parse HEAD")
    if fix:
        project.commit({name: fix})
    (project.repo / name).write_text(ours)
    with history(project.repo, first) as past:
        restore_tool_settings(past, "HEAD" if fix else None, project.repo, [name], commands)
    return (project.repo / name).read_text()


def test_the_tools_sections_come_from_the_fix_and_the_rest_from_the_change(tmp_path):
    form = "[project]\ndependencies = {}\n[tool.ruff]\nexclude = {}\n[tool.pytest]\nmarkers = {}\n"
    base, ours, fix = form.format([], [], []), form.format(["a"], ["*"], []), form.format(["b"], [], ["new"])
    assert tomllib.loads(restored(tmp_path, "pyproject.toml", base, ours, fix)) == tomllib.loads(
        form.format(["a"], [], ["new"])
    )


def test_only_the_scripts_that_the_commands_reach_are_put_back(tmp_path):
    base = {"scripts": {"test": "run-s unit:*", "unit:a": "jest", "start": "a"}, "jest": {"bail": 0}}
    ours = {"scripts": {"test": ":", "pretest": ":", "unit:a": ":", "start": "b"}, "dependencies": {"ms": "2"}}
    assert json.loads(restored(tmp_path, "package.json", json.dumps(base), json.dumps(ours))) == {
        "scripts": {"test": "run-s unit:*", "unit:a": "jest", "start": "b"},
        "jest": {"bail": 0},
        "dependencies": {"ms": "2"},
    }


@pytest.mark.parametrize(
    ("name", "base", "ours", "expected"),
    [
        (
            "setup.cfg",
            "[flake8]\na = 1\n",
            "[flake8]\na = 2\n[options]\nb = 2\n",
            "[options]\nb = 2\n[flake8]\na = 1\n",
        ),
        ("web/eslint.config.js", "strict", "lax", "strict"),
        ("pyproject.toml", "a = 1\n", "# Kept.\na   = 2\n", "# Kept.\na   = 2\n"),
        ("pyproject.toml", "[tool.ruff]\n", "broken [", "broken ["),
        ("tsconfig.json", "{}", "[]", "[]"),
    ],
)
def test_a_file_of_settings(tmp_path, name, base, ours, expected):
    assert restored(tmp_path, name, base, ours) == expected


@needs_bubblewrap
@slow
def test_a_run_in_which_all_tests_skip_is_no_pass_whatever_report_the_command_writes(project):
    project.draft(cmd=PYTEST.format(junit="ci.xml") + " -q")
    skip = "printf 'import unittest\\ndef f(): raise unittest.SkipTest\\n' > shop/a.py"
    assert project.solved_by(right=RIGHT, skip=skip) == {"right"}


@needs_bubblewrap
@slow
@pytest.mark.parametrize(
    ("after", "solved"),
    [
        ("&& ! grep -n print shop/a.py", {"right"}),
        ("; grep '<failure' .junit.xml", {"right", "sloppy"}),  # which fails with the fix too
        ("&& ! { grep -q print shop/a.py && echo FAIL Required test coverage of 99%; }", {"right", "sloppy"}),
    ],
)
def test_what_follows_the_tests_in_the_command_counts(project, after, solved):
    project.draft(cmd=f"{PYTEST} {after}")
    assert project.solved_by(right=RIGHT, sloppy=f"{RIGHT}; echo 'print()' >> shop/a.py") == solved


@needs_bubblewrap
@slow
def test_the_projects_own_patterns_collect_its_tests(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    project = Project(tmp_path)
    other = "from shop import b\ndef test_b(): assert b.N == 5\n"
    settings = "[pytest]\npython_files = tests.py *_tests.py\n"
    project.commit({"pytest.ini": settings, "tests.py": "", "b_tests.py": other, "shop/b.py": "N = 5\n"})
    project.commit({"shop/a.py": TWO, "tests.py": TEST_F})
    project.draft(cmd=None, count=1, commits=1)
    assert project.solved_by(right=RIGHT, breaks=f"{RIGHT}; echo > shop/b.py") == {"right"}


@needs_bubblewrap
@slow
def test_hidden_links_and_line_endings_are_as_in_a_clone(tmp_path):
    project = Project(tmp_path)
    project.commit({".gitattributes": "*.eml text eol=crlf\n", "tests/old.txt": ""})
    (project.repo / "tests/link.eml").symlink_to("one.eml")
    test = f"import os\n{TEST_F} and os.path.islink(L) and open(L, 'rb').read() == b'a\\r\\n'".replace("\n and", " and")
    project.commit({"shop/a.py": TWO, "tests/one.eml": "a\r\n", "tests/test_f.py": f"L = 'tests/link.eml'\n{test}"})
    project.draft()
    assert project.solved_by(right=RIGHT, idle="true") == {"right"}


@needs_bubblewrap
@slow
@pytest.mark.skipif(not shutil.which("npm"), reason="Node.js is not installed")
def test_neither_a_skipped_namesake_nor_an_escape_character_hides_a_test(tmp_path):
    old = """const {describe, it} = require('node:test')
describe('twice', () => { it('works', () => require('assert').equal(require('../m').twice(3), 6)) })
describe('upload', () => { it.skip('works', () => {}) })
it('needs a service', () => { throw new Error('\\x1b[31mno service\\x1b[0m') })"""
    code = "exports.half = x => Math.floor(x / 2); exports.twice = x => 2 * x"
    project = Project(
        tmp_path, {"package.json": '{"scripts": {"test": "node --test"}}', "m.js": code, "test/a.js": old}
    )
    new = "require('node:test')('odd', () => require('assert').equal(require('../m').half(3), 1.5))"
    project.commit({"m.js": code.replace("Math.floor", ""), "test/m.test.js": new})
    project.draft(cmd=None, setup="true")
    breaks = "echo 'exports.half = x => x / 2' > m.js"
    assert project.solved_by(right="sed -i s/Math.floor// m.js", breaks=breaks) == {"right"}


def report_of(folder, outcomes, **options):
    marks = {"p": "", "f": "<failure/>", "s": "<skipped/>"}
    cases = "".join(f"<testcase classname='c' name='t'>{marks[one]}</testcase>" for one in outcomes)
    (folder / "r.xml").write_text(f"<testsuite>{cases}</testsuite>")
    return read_report(folder, "r.xml", **options)


def test_a_test_that_passes_when_it_is_run_again_has_passed(tmp_path):
    assert report_of(tmp_path, "ffp", exited_well=True).outcomes == {"c::t": "passed"}
    assert report_of(tmp_path, "fp").outcome_of("c::t") == "failed"
    assert report_of(tmp_path, "pf", exited_well=True).outcome_of("c::t") == "failed"


def test_namesakes_are_counted_in_any_order_and_the_plain_name_needs_them_all(tmp_path):
    chance = random.Random(1)
    for _ in range(100):
        outcomes = chance.choices("pfs", k=chance.randint(2, 5))
        expected = {f"c::t #{rank + 1}" for rank in range(outcomes.count("p"))}
        expected |= {"c::t"} if set(outcomes) == {"p"} else set()
        assert set(report_of(tmp_path, outcomes).passed) == expected


@needs_bubblewrap
@slow
def test_a_draft_whose_prompt_has_code_of_the_fix_is_refused(tmp_path):
    project = Project(tmp_path)
    project.commit({"shop/a.py": "LIMIT = 9\ndef f():\n    return min(LIMIT, 2)\n", "tests/test_f.py": TEST_F})
    project.draft()
    project.edit(prompt="Use min(LIMIT,2) in f()")
    assert [(one.status, one.code) for one in project.check()] == [("failed", "leak")]
    project.file.write_text(project.file.read_text() + "arms: {idle: {command: 'true'}}\n")
    end = run(plan_runs(load_tasks(project.file), repeats=1))
    assert (end.rows, "remove `draft: true`" in str(end.stopped)) == ((), True)


@needs_bubblewrap
@slow
def test_the_caches_of_proofs_and_of_agents_runs_never_meet(project):
    project.draft(setup="mkdir -p ~/.cache; cat ~/.cache/seen > seen.log; cat shop/a.py >> ~/.cache/seen")
    project.edit(max_feedback=0)
    row, transcript = project.attempt(f"echo SEEN=$(cat seen.log).; {RIGHT}")
    assert (row.solved, "SEEN=." in transcript) == (True, True)
