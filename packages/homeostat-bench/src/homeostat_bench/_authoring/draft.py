"""Drafts coding tasks from a repository's history, and keeps those that prove sound."""

import re
import shlex
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import count as count_from
from pathlib import Path
from typing import Any

from homeostat_bench._authoring.check import Runs, failure, of_task, run_on_both_sides
from homeostat_bench._authoring.commits import Commit, candidates
from homeostat_bench._authoring.editing import add_task
from homeostat_bench._authoring.javascript import javascript_commands
from homeostat_bench._authoring.leaks import leaks
from homeostat_bench._authoring.lists import TestLists
from homeostat_bench._authoring.python import python_commands
from homeostat_bench._authoring.toolchain import REPORT, Commands, Snapshot
from homeostat_bench._core.errors import BenchError, TaskFileError
from homeostat_bench._core.stop import in_parallel
from homeostat_bench._core.workspace import Sandbox
from homeostat_bench._runner.run import require_jobs
from homeostat_bench._sandboxes.choose import sandbox_for
from homeostat_bench._study.from_file import confinement_of
from homeostat_bench._system.git import git_bytes, resolve_commit, top_folder, tree
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._system.reuse import keeping_for_reuse
from homeostat_bench._tasks.file import TaskFile, load_tasks
from homeostat_bench._tasks.models import CodingTask, HiddenTests
from homeostat_bench._tasks.proof import Finding, some, verdicts
from homeostat_bench._tasks.tests import TestRun, judged
from homeostat_bench._tasks.values import slug

DEFAULT_MODEL = "claude-sonnet-5-5"
_LONGEST_LIST = 10
_SAME_CAUSE_LIMIT = 5
_OF_THE_ENVIRONMENT = ("setup", "no-report", "no-command", "fails-on-fix", "checkout", "editable-install")


@dataclass(frozen=True)
class _Ground:
    """Where commits are tried."""

    repo: Path
    sandbox: Sandbox
    network: tuple[str, ...]


@dataclass(frozen=True)
class _Draft:
    finding: Finding
    entry: dict[str, Any]
    files: dict[str, tuple[bytes, bool]]
    """By their paths in the task's own folder of fixtures: the content, and whether it is executable."""


def draft_tasks(
    repo: Path,
    file: Path,
    *,
    count: int = 10,
    commits: int = 200,
    cmd: str | None = None,
    setup: str | None = None,
    model: str = DEFAULT_MODEL,
    junit: str | None = None,
    jobs: int = 1,
    sandbox: bool = True,
    on_status: Callable[[str], None] = lambda status: None,
) -> Iterator[Finding]:
    """Try the last `commits`, smallest change first, and yield a finding for each until `file` has `count` tasks.

    `file` and its fixtures are saved after each that passes, and a file that exists is carried on. Without `cmd`,
    the commands are worked out for Python and JavaScript. In `cmd`, `{files}` stands for the commit's test files,
    and `{junit}` for the report to write; `junit` names a report that it writes elsewhere.
    """
    require_jobs(jobs)
    top = top_folder(repo) if repo.is_dir() else None
    if not top or not resolve_commit(top, "HEAD"):
        raise BenchError(f"{repo} is not a git checkout with commits. Name one with --repo.")
    if junit and not cmd:
        raise BenchError("--junit names the report that --cmd writes. Give both.")
    earlier = _drafted_before(file, top)
    coding = [task for task in earlier.tasks if isinstance(task, CodingTask)] if earlier else []
    kept, fixes, taken = (
        len(coding),
        {task.fix for task in coding},
        {task.id for task in earlier.tasks} if earlier else set(),
    )
    walls = sandbox_for(confinement_of(top, [file], earlier.show if earlier else ()) if sandbox else None)
    ground = _Ground(top, walls, earlier.network if earlier else ())
    if kept >= count:
        on_status(f"{file} has {kept} coding tasks already. A higher --count adds more.")
        return
    found = [commit for commit in candidates(top, commits) if commit.tests or "{files}" not in (cmd or "")]
    if not found:
        raise BenchError(
            f"None of the last {commits} commits changes code and tests together. Look further with --commits."
        )
    known = [(commit, ways) for commit in found if (ways := _commands(top, commit, cmd, setup, junit))]
    if not known:
        raise BenchError("The tests are neither pytest's nor a JavaScript runner's. Say how to run them with --cmd.")
    names = {commit: _unique_name(commit, file, taken) for commit, _ in known}
    todo = [(commit, ways) for commit, ways in known if commit.hash not in fixes]
    on_status(f"Commits that change code and tests together: {len(todo)}. Trying the smallest first, to keep {count}.")
    causes: Counter[tuple[str, str]] = Counter()
    drafting = in_parallel(lambda one: _draft(ground, one[0], names[one[0]], one[1]), todo, jobs)
    with keeping_for_reuse(), closing(drafting) as drafts:
        for draft in drafts:
            if draft.finding.status == "ok":
                _save(file, top, model, draft)
                kept += 1
            yield draft.finding
            if kept >= count:
                return
            if not kept:
                _stop_at_a_common_cause(causes, draft.finding)


def _drafted_before(file: Path, repo: Path) -> TaskFile | None:
    if not file.exists():
        return None
    try:
        earlier = load_tasks(file)
    except TaskFileError as error:
        raise BenchError(
            f"{file} exists already, and cannot be carried on. Mend it, or name a new file.\n{error}"
        ) from None
    if earlier.repo != repo:
        raise BenchError(f"{file} exists already, with tasks of {earlier.repo}. Name a new file with --tasks.")
    return earlier


def _unique_name(commit: Commit, file: Path, taken: set[str]) -> str:
    """Of the task and of its folder of fixtures, so that nothing that is there gets replaced."""
    name = slug(f"{commit.hash[:7]}-{commit.message.partition(chr(10))[0]}")
    names = (name if number == 1 else f"{name}-{number}" for number in count_from(1))
    return next(one for one in names if one not in taken and not (file.parent / "fixtures" / one).exists())


def _commands(repo: Path, commit: Commit, cmd: str | None, setup: str | None, junit: str | None) -> list[Commands]:
    """The ways to run its tests, the likeliest first."""
    if cmd:
        report = junit or (REPORT if "{junit}" in cmd else None)
        return [
            Commands(setup, cmd.replace("{files}", shlex.join(commit.tests)).replace("{junit}", report or ""), report)
        ]
    base = Snapshot(repo, commit.parent)
    tests = commit.tests or [path for path in base.paths if "test" in path]
    in_python = any(path.endswith(".py") for path in tests)
    return python_commands(base, setup) if in_python else javascript_commands(base, setup)


def _draft(ground: _Ground, commit: Commit, name: str, ways: Sequence[Commands]) -> _Draft:
    """With the first commands under which the tests can run at all, or else the first of all."""
    tried = []
    for way in ways:
        tried.append(_try(ground, commit, name, way))
        if tried[-1].finding.code not in _OF_THE_ENVIRONMENT:
            return tried[-1]
    return tried[0]


def _try(ground: _Ground, commit: Commit, name: str, way: Commands) -> _Draft:
    repo = ground.repo
    modes = tree(repo, commit.hash)
    hidden = [path for path in (*commit.tests, *commit.support) if modes[path][0].startswith("100")]  # no links
    files = {path: (git_bytes(repo, "cat-file", "blob", modes[path][1]), modes[path][0] == "100755") for path in hidden}
    tests: dict[str, Any] = {"files": {path: f"fixtures/{name}/{path}" for path in files}, "cmd": way.cmd}
    entry = {
        "id": name,
        "draft": True,
        "base": commit.parent[:12],
        "fix": commit.hash[:12],
        **({"setup": way.setup} if way.setup else {}),
        "prompt": commit.message,
        "grade": {"tests": tests | ({"junit": way.junit} if way.junit else {})},
    }
    draft = _Draft(Finding("failed", "", "", task=name), entry, files)
    try:
        with scratch_folder() as folder:
            _save(folder / "tasks.yaml", repo, DEFAULT_MODEL, draft)
            file = replace(load_tasks(folder / "tasks.yaml"), network=ground.network)
        (task,) = file.tasks
        assert isinstance(task, CodingTask)
        assert task.grade.tests
        findings = list(leaks(task, repo)) or _prove(task, task.grade.tests, file, ground.sandbox, commit, draft)
    except TaskFileError as error:
        return replace(draft, finding=Finding("failed", error.problems[0].code, error.problems[0].reason, task=name))
    except BenchError as error:
        return replace(draft, finding=replace(failure(error), task=name))
    return replace(draft, finding=min(of_task(task, findings), key=lambda one: one.status == "warning"))


def _prove(
    task: CodingTask, tests: HiddenTests, file: TaskFile, sandbox: Sandbox, commit: Commit, draft: _Draft
) -> list[Finding]:
    """Where there is a report, this also puts the lists of tests into the draft."""

    def sound(runs: Runs) -> bool:
        return bool(TestLists.of(*runs).must_pass) if tests.junit else runs[1][-1].passed and not runs[0][-1].passed

    # Any list makes the tester take the repository's tests from the base, as it will when it grades.
    listed = tests.model_copy(update={"must_pass": ("?",)}) if tests.junit else tests
    as_graded = task.model_copy(update={"grade": task.grade.model_copy(update={"tests": listed})})
    (on_base, on_fix), _ = run_on_both_sides(as_graded, file, sandbox, sound)
    if not tests.junit:
        return list(verdicts(tests, on_base, on_fix))
    lists = TestLists.of(on_base, on_fix)
    if not lists.must_pass:
        return [_why_no_test_tells(lists, on_fix[-1], len(on_fix))]
    tests = tests.model_copy(update={"must_pass": lists.must_pass, "must_keep_passing": lists.must_keep_passing})
    for key, names in (("must_pass", lists.must_pass), ("must_keep_passing", lists.must_keep_passing)):
        if len(names) > _LONGEST_LIST:
            draft.files[f"{key}.txt"] = "".join(f"{one}\n" for one in names).encode(), False
            draft.entry["grade"]["tests"][key] = f"fixtures/{task.id}/{key}.txt"
        elif names:
            draft.entry["grade"]["tests"][key] = list(names)
    notes = [f" {len(lists.flaky):,} flaky ones are left out."] * bool(lists.flaky)
    if lists.broken and not commit.removes_tests:
        notes.append(f" Warning: the fix itself breaks other tests, which are left out: {some(lists.broken)}.")
    found = verdicts(tests, [judged(run, tests) for run in on_base], [judged(run, tests) for run in on_fix])
    return [replace(one, message=one.message + "".join(notes)) for one in found]


def _why_no_test_tells(lists: TestLists, on_fix: TestRun, rounds: int) -> Finding:
    output = on_fix.output[-1500:].strip()
    if on_fix.report is None:
        return Finding("failed", "no-report", " ".join(on_fix.faults), output)
    if rounds > 1:  # the first round had tests that told
        return Finding("failed", "flaky", f"The tests that tell the fix from the base are flaky: {some(lists.flaky)}.")
    if "failed" in on_fix.report.outcomes.values():
        return Finding("failed", "fails-on-fix", "No test starts to pass with the fix, and some fail with it.", output)
    if not on_fix.count:
        return Finding("failed", "no-tests", "With the fix no test passes: all are skipped, or there are none.", output)
    return Finding("failed", "passes-on-base", "No test goes from failing to passing, so doing nothing would solve it.")


def _stop_at_a_common_cause(causes: Counter[tuple[str, str]], finding: Finding) -> None:
    errors = [line for line in finding.output.splitlines() if re.search("error|not found|no module", line, re.I)]
    reason = (errors or finding.output.splitlines()[::-1] or [finding.message])[0].strip()
    cause = finding.code, re.sub(r"[\d.]+|work-\w+", "", reason)
    causes[cause] += finding.code in _OF_THE_ENVIRONMENT
    if causes[cause] >= _SAME_CAUSE_LIMIT:
        raise BenchError(
            f"{_SAME_CAUSE_LIMIT} commits failed for one reason, and none has passed: {reason}\n"
            "Mend that, or say how to prepare and test a fresh checkout with --setup and --cmd."
        )


def _save(file: Path, repo: Path, model: str, draft: _Draft) -> None:
    """The fixtures go first, so that the file never names one that is missing."""
    folder = file.parent / "fixtures" / draft.entry["id"]
    with ExitStack() as undo:
        undo.callback(shutil.rmtree, folder, ignore_errors=True)
        try:
            for path, (content, executable) in draft.files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
                (folder / path).chmod(0o755 if executable else 0o644)
            add_task(file, repo, model, draft.entry)
        except OSError as error:
            raise BenchError(f"Cannot write {file}: {error}. Name another place with --tasks.") from error
        undo.pop_all()
