"""Drafting tasks from histories that mislead: skipped tests, data, source that looks like tests, submodules."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from homeostat_bench import BenchError, Budget, Reply, draft_tasks, load_tasks, plan_runs, run, write_prompts
from homeostat_bench._authoring import javascript, python
from homeostat_bench._authoring.toolchain import Snapshot
from support.bench import GIT, Scripted, sh

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -q --junitxml={{junit}}"
ONE, TWO = "def f(): return 1\n", "def f(): return 2\n"
TEST_F = "from shop.a import f\ndef test_f(): assert f() == 2\n"


class Project:
    def __init__(self, folder):
        self.repo, self.file = folder / "repo", folder / "bench" / "tasks.yaml"
        sh(folder, "git init -q repo")
        self.commit({"shop/__init__.py": "", "shop/a.py": ONE})

    def commit(self, files, message="Change"):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(exist_ok=True, parents=True)
            (self.repo / name).write_text(text)
        sh(self.repo, f"git add -A; {GIT} commit -qm '{message}'")

    def draft(self, cmd=PYTEST, **options):
        return list(draft_tasks(self.repo, self.file, cmd=cmd, **options))

    @property
    def tasks(self):
        return load_tasks(self.file).tasks

    def attempt(self, command):
        with self.file.open("a") as file:
            file.write(f"arms:\n  arm: {{command: {command!r}}}\n")
        (row,) = run(plan_runs(load_tasks(self.file), repeats=1)).rows
        return row, next((self.file.parent / "results/arm-transcripts").glob("*.md")).read_text()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_it_lists_the_tests_and_warns_of_those_that_the_fix_breaks(project):
    others = "from shop import a\ndef test_g(): assert a.g() == 5\ndef test_name(): assert a.f.__name__ == 'f'\n"
    project.commit({"shop/a.py": f"{ONE}def g(): return 5\n", "tests/test_g.py": others})
    project.commit({"shop/a.py": TWO, "tests/test_f.py": TEST_F})
    (finding,) = project.draft(commits=1)
    tests = project.tasks[0].grade.tests
    assert (tests.must_pass, tests.must_keep_passing) == (("tests.test_f::test_f",), ("tests.test_g::test_name",))
    assert "breaks other tests, which are left out: tests.test_g::test_g" in finding.message


def test_a_flaky_test_is_left_out(project, tmp_path):
    count = tmp_path / "count"
    flaky = f"def test_flaky():\n    file = open('{count}', 'a')\n    file.write('x')\n    assert file.tell() % 3\n"
    project.commit({"shop/a.py": TWO, "tests/test_f.py": TEST_F + flaky})
    project.draft()
    tests = project.tasks[0].grade.tests
    assert (*tests.must_pass, *tests.must_keep_passing) == ("tests.test_f::test_f",)


def test_a_commit_whose_only_test_is_skipped_is_dropped(project):
    skipped = "import pytest\nfrom shop.a import g\ndef test_g(): pytest.importorskip('an_optional_library')\n"
    project.commit({"shop/a.py": "def g(): raise NotImplementedError\n", "tests/test_g.py": skipped})
    assert [(one.status, one.code) for one in project.draft()] == [("failed", "no-tests")]


def test_a_data_file_is_hidden_but_not_run(project):
    test = (
        "import json, unittest\nfrom shop.a import f\nclass T(unittest.TestCase):\n"
        "    def test_f(self): self.assertEqual(f(), json.load(open('tests/test_cases.json')))\n"
    )
    project.commit({"shop/a.py": TWO, "tests/test_cases.json": "2", "tests/test_a.py": test})
    project.draft(cmd="python3 -m unittest {files}")
    tests = project.tasks[0].grade.tests
    assert (tests.cmd, set(tests.files)) == (
        "python3 -m unittest tests/test_a.py",
        {"tests/test_a.py", "tests/test_cases.json"},
    )


def test_source_with_the_name_of_a_test_is_never_hidden(project):
    project.commit({"shop/ab_test.py": ONE})
    project.commit({"shop/ab_test.py": TWO, "shop/a.py": "", "tests/test_f.py": TEST_F.replace(".a ", ".ab_test ")})
    project.draft(commits=1)
    assert set(project.tasks[0].grade.tests.files) == {"tests/test_f.py"}


def test_a_submodule_is_there_as_it_was_at_the_base(project, tmp_path):
    sh(tmp_path, f"git init -q lib; cd lib; echo 'N = 2' > n.py; git add -A; {GIT} commit -qm One")
    sh(project.repo, f"git -c protocol.file.allow=always submodule add -q {tmp_path}/lib lib; {GIT} commit -qm Lib")
    project.commit({"shop/a.py": "from lib.n import N\ndef f(): return N\n", "tests/test_f.py": TEST_F})
    sh(project.repo / "lib", f"echo LATER > n.py; {GIT} commit -qam LATER")
    assert [one.status for one in project.draft()] == ["ok"]
    row, transcript = project.attempt("cat lib/n.py; git -C lib log --all; sed -i s/1/2/ shop/a.py")
    assert (row.solved, "N = 2" in transcript, "LATER" in transcript) == (True, True, False)


def test_a_partial_clone_works_and_does_not_lead_to_the_fix(project, tmp_path):
    project.commit({"shop/a.py": f"{TWO}# THE_FIX\n", "tests/test_f.py": TEST_F})
    project.commit({"shop/a.py": "# Moved on.\n"})
    fix = sh(project.repo, "git config uploadpack.allowFilter true; git rev-parse HEAD~")
    sh(tmp_path, f"git clone -q --filter=blob:none file://{project.repo} partial")
    project.repo = tmp_path / "partial"
    assert [one.status for one in project.draft()] == ["ok"]
    row, transcript = project.attempt(f"git show {fix}; git fetch; git log --all -p; sed -i s/1/2/ shop/a.py")
    assert (row.solved, "THE_FIX" in transcript) == (True, False)


def test_it_carries_a_file_on_and_keeps_what_was_edited(project):
    for number in (2, 3):
        project.commit(
            {"shop/a.py": ONE.replace("1", str(number)), "tests/test_f.py": TEST_F.replace("2", str(number))}
        )
    project.draft(count=1)
    edited = f"# My note.\n{project.file.read_text().replace('Change', 'My words')}"
    project.file.write_text(edited)
    assert len(project.draft(count=2, jobs=2)) == 1
    assert project.file.read_text().startswith(edited)
    assert len({task.fix for task in project.tasks}) == 2


def test_it_stops_when_commits_fail_for_one_reason(project):
    for number in range(2, 9):
        project.commit(
            {"shop/a.py": ONE.replace("1", str(number)), "tests/test_f.py": TEST_F.replace("2", str(number))}
        )
    with pytest.raises(BenchError, match=r"5 commits failed for one reason.*No module named pytest"):
        project.draft(cmd="python3 -S -m pytest --junitxml={junit}")


@pytest.mark.parametrize(
    ("written", "status", "kept"),
    [
        ("Add `halve_all`: it halves each number.\n# Keep the order.", "ok", True),
        ("Add a way to halve numbers.", "warning", True),
        ("def halve_all(numbers): return [number / 2 for number in numbers if number is not None]", "failed", False),
    ],
)
def test_a_model_writes_the_prompt_and_it_stays_a_draft(project, written, status, kept):
    code = "def halve_all(numbers): return [number / 2 for number in numbers if number is not None]\n"
    test = "from shop import a\ndef test_it(): assert a.halve_all([4]) == [2]\n"
    project.commit({"shop/a.py": ONE + code, "tests/test_a.py": test}, "wip")
    project.draft()
    writer, budget = Scripted(lambda request: Reply(structured={"request": written}, cost_usd=0.05)), Budget(1)
    assert [one.status for one in write_prompts(project.file, budget, assistant=writer)] == [status]
    (task,) = project.tasks
    assert (task.prompt.strip(), task.draft, budget.spent_usd) == (written if kept else "wip", True, 0.05)
    assert code.strip() in writer.requests[0].prompt


def test_a_project_with_no_dependencies_needs_no_flags_even_with_a_tests_py(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    project.commit({"tests.py": ""})
    project.commit({"shop/a.py": TWO, "tests.py": TEST_F})
    project.draft(cmd=None)
    assert project.tasks[0].grade.tests.must_pass == ("tests::test_f",)


@pytest.mark.parametrize(
    ("files", "setup", "cmd"),
    [
        (
            {"pyproject.toml": "[project]\noptional-dependencies.test = ['x']\n[dependency-groups]\ntests = ['y']"},
            "-e '.[test]' --group tests pytest",
            ".venv/bin/python -m pytest",
        ),
        ({"requirements/dev.txt": "x", "src/a.py": ""}, "-r requirements/dev.txt", "PYTHONPATH=src .venv/bin/python"),
        (
            {"package.json": '{"scripts": {"test": "eslint . && vitest typecheck --coverage"}}', "pnpm-lock.yaml": ""},
            "pnpm@9 install",
            "node_modules/.bin/vitest run --reporter=default --reporter=junit",
        ),
        ({"package.json": '{"devDependencies": {"jest": "29"}}', "yarn.lock": ""}, "yarn@1 install", "jest-junit"),
        ({"package.json": '{"scripts": {"test": "node --test test/"}}'}, "npm install", "--test test/"),
    ],
)
def test_the_commands_follow_from_the_projects_own_files(project, monkeypatch, files, setup, cmd):
    for module in (python, javascript):
        monkeypatch.setattr(module, "find_program", lambda *names: None)
    project.commit(files)
    commands_for = javascript.javascript_commands if "package.json" in files else python.python_commands
    first = commands_for(Snapshot(project.repo, "HEAD"), None)[0]
    assert (setup in first.setup, cmd in first.cmd) == (True, True), first
