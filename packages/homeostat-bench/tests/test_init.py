"""Drafting tasks from histories that mislead: skipped tests, data, source that looks like tests, submodules."""

import os
import sys
from datetime import date
from pathlib import Path

import pytest

from homeostat_bench import BenchError, Budget, Reply, load_tasks, write_prompts
from homeostat_bench._authoring import trial
from homeostat_bench._authoring.commits import candidates
from support.bench import GIT, Scripted, sh
from support.project import ONE, PYTEST, TEST_F, TWO, Project
from support.sandbox import needs_bubblewrap

pytestmark = [pytest.mark.slow, needs_bubblewrap]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def change(project, number):
    project.commit({"shop/a.py": ONE.replace("1", str(number)), "tests/test_f.py": TEST_F.replace("2", str(number))})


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
    project.draft(sandbox=False)
    tests = project.tasks[0].grade.tests
    assert (*tests.must_pass, *tests.must_keep_passing) == ("tests.test_f::test_f",)


def test_a_commit_whose_only_test_is_skipped_is_dropped(project):
    skipped = "import pytest\nfrom shop.a import g\ndef test_g(): pytest.importorskip('an_optional_library')\n"
    project.commit({"shop/a.py": "def g(): raise NotImplementedError\n", "tests/test_g.py": skipped})
    with pytest.raises(BenchError, match="1 skipped"):
        project.draft()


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
        change(project, number)
    project.draft(count=1)
    edited = f"# My note.\n{project.file.read_text().replace('Change', 'My words')}"
    project.file.write_text(edited)
    assert len(project.draft(count=2, jobs=2)) == 1
    assert project.file.read_text().startswith(edited)
    assert len({task.fix for task in project.tasks}) == 2


def test_a_bad_commit_is_no_error_in_a_file_that_has_tasks(project):
    change(project, 2)
    project.draft()
    project.commit({"shop/a.py": "broken(", "tests/test_f.py": TEST_F.replace("2", "3")})
    assert [one.code for one in project.draft()] == ["fails-on-fix"]


def test_it_stops_when_commits_fail_for_one_reason(project):
    for number in range(2, 9):
        change(project, number)
    steps = []
    with pytest.raises(BenchError, match=r"(?s)No module named pytest.*--setup"):
        project.draft(cmd="python3 -S -m pytest --junitxml={junit}", on_progress=steps.append)
    assert len({step.partition(":")[0] for step in steps}) == 5


def test_a_submodule_that_is_not_checked_out_is_named_as_the_cause(project, tmp_path):
    sh(tmp_path, f"git init -q lib; cd lib; {GIT} commit -qm One --allow-empty")
    sh(project.repo, f"git -c protocol.file.allow=always submodule add -q {tmp_path}/lib lib; {GIT} commit -qm Lib")
    for number in range(2, 9):
        change(project, number)
    sh(tmp_path, "git clone -q repo clone")
    project.repo = tmp_path / "clone"
    with pytest.raises(BenchError, match="git submodule update --init"):
        project.draft()


def test_a_slow_suite_stops_at_once_and_names_the_flag(project):
    for number in (2, 3):
        change(project, number)
    steps = []
    with pytest.raises(BenchError, match=r"(?s)did not end within 1 s.*--timeout"):
        project.draft(cmd=f"sleep 1.5; {PYTEST}", timeout=1, on_progress=steps.append)
    assert [step.split(": ")[1] for step in steps] == ["testing the fix"]
    project.draft(cmd=f"sleep 1.5; {PYTEST}", timeout="10 min", count=1)
    assert project.tasks[0].grade.tests.timeout == 600


def test_a_base_that_hangs_is_a_failing_test(project, monkeypatch):
    monkeypatch.setattr(trial, "_PATIENCE_S", 2)
    project.commit({"shop/a.py": "import time\ndef f():\n    while True: time.sleep(1)\n"})
    change(project, 2)
    (finding,) = project.draft()
    tests = project.tasks[0].grade.tests
    assert ("hang" in finding.message, tests.must_pass) == (True, ("tests.test_f::test_f",))
    assert 60 <= tests.timeout < 300


def test_hosts_and_paths_are_used_and_written(project, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/two").write_text("2")
    test = TEST_F.replace("2", f"int(open('{tmp_path}/data/two').read())")
    project.commit({"shop/a.py": TWO, "tests/test_f.py": test})
    project.draft(network=["localhost:5999"], show=[tmp_path / "data"])
    change(project, 3)
    project.draft(network=["localhost:5998", "localhost:5999"])
    file = load_tasks(project.file)
    assert (file.network, file.show) == (("localhost:5999", "localhost:5998"), (tmp_path / "data",))
    assert len(file.tasks) == 2
    with pytest.raises(BenchError, match="needs its port"):
        project.draft(network=["localhost"])


def test_commits_are_chosen_by_size_place_and_date_and_chores_are_left_out(project):
    def lines(count, word="x"):
        return "".join(f"{word}{number} = {number}\n" for number in range(count))

    for name, files in {
        "old": {"shop/old.py": lines(12), "shop/v.py": "VERSION = '1.0.0'\n"},
        "new": {"web/new.py": lines(20, "y")},
        "huge": {"shop/huge.py": lines(500, "z")},
        "tiny": {"shop/a.py": TWO, "docs/conf.py": lines(50)},
        "moved": {"shop/old.py": "", "shop/moved.py": lines(12)},
        "bumped": {"shop/v.py": "VERSION = '1.1.0'\n"},
    }.items():
        project.commit({**files, f"tests/test_{name}.py": TEST_F}, name)
    project.commit({"shop/b.py": lines(15), "tests/test_old.py": f"import pytest\n@pytest.mark.skip\n{TEST_F}"})

    def chosen(*options):
        return [commit.message for commit in candidates(project.repo, 200, *options)]

    assert chosen((10, 400)) == ["new", "old", "tiny", "huge"]
    assert chosen((400, 600))[0] == "huge"
    assert chosen((10, 400), ["web"]) == chosen((10, 400), ["web/*.py"]) == ["new"]
    with pytest.raises(BenchError, match="--since"):
        project.draft(since=date(2099, 1, 1))


def test_with_no_change_in_range_it_takes_the_nearest_and_says_so(project):
    change(project, 2)
    said = []
    assert [one.status for one in project.draft(on_status=said.append)] == ["ok"]
    assert sum("the nearest" in one for one in said) == 1


@pytest.mark.parametrize(
    ("written", "status", "kept"),
    [
        ("Add `halve_all`: it halves each number.\n# Keep the order.", "ok", True),
        ("Add a way to halve numbers.", "ok", True),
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
    assert (task.prompt.partition("\n\nThe tests rely")[0], task.draft, budget.spent_usd) == (
        written if kept else "wip",
        True,
        0.05,
    )
    assert task.prompt.endswith("`def halve_all(numbers)` in shop/a.py")
    assert code.strip() in writer.requests[0].prompt


def test_a_project_with_no_dependencies_needs_no_flags_even_with_a_tests_py(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    project.commit({"tests.py": ""})
    project.commit({"shop/a.py": TWO, "tests.py": TEST_F})
    project.draft(cmd=None)
    assert project.tasks[0].grade.tests.must_pass == ("tests::test_f",)
