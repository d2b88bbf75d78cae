"""Makes a task of one commit, and tries whether its tests tell the fix from the base.

The whole suite runs once on each side. Only the tests that decide the task are then run again, to see that they are
not flaky. Before all that, the commit's own test files run on the base, since many commits fall there.
"""

import math
import shutil
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from homeostat_bench._authoring.check import ROUNDS, failure, of_task, require_own_code, watching_imports
from homeostat_bench._authoring.commits import Commit, changed_lines
from homeostat_bench._authoring.editing import add_task
from homeostat_bench._authoring.interface import needs_of, with_interface
from homeostat_bench._authoring.lists import TestLists, passing
from homeostat_bench._authoring.toolchains.commands import Commands
from homeostat_bench._core.arm import Fixture
from homeostat_bench._core.errors import BenchError, TaskFileError
from homeostat_bench._core.stop import in_parallel
from homeostat_bench._core.workspace import Image, Sandbox
from homeostat_bench._system.checkout import checkout
from homeostat_bench._system.files import lay_over
from homeostat_bench._system.history import history
from homeostat_bench._system.patches import patch_to
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._tasks.file import TaskFile, load_tasks
from homeostat_bench._tasks.finding import Finding, some
from homeostat_bench._tasks.installed import require_no_installed_copy
from homeostat_bench._tasks.leaks import leaks
from homeostat_bench._tasks.models import DEFAULT_TIMEOUT_S, CodingTask, HiddenTests
from homeostat_bench._tasks.proof import proving_tester, verdicts
from homeostat_bench._tasks.tests import Changed, Tester, TestRun, judged

_LONGEST_LIST = 10
_FIRST_LOOK_S = 30
_PATIENCE_S = 20
"""The base hangs if it takes this much more than three times as long as the fix."""

_Side = Callable[..., TestRun]
"""Runs the tests in one checkout. Its keywords replace those of `HiddenTests`."""


@dataclass(frozen=True)
class Ground:
    """Where commits are tried."""

    repo: Path
    sandbox: Sandbox
    network: tuple[str, ...]
    timeout_s: float | None
    on_progress: Callable[[str], None]
    jobs: int
    image: Image | None = None
    earlier: TaskFile | None = None
    """The file that is carried on, whose `setup` and `services` hold for new tasks too."""
    _speaking: threading.Lock = field(default_factory=threading.Lock)

    def say(self, step: str) -> None:
        """One thread at a time, or the lines of two sides run into each other."""
        with self._speaking:
            self.on_progress(step)

    @property
    def can_run_both_sides_at_once(self) -> bool:
        """Outside a sandbox they would share ports, and with `network` perhaps a database."""
        return self.jobs == 1 and self.sandbox.isolation != "none" and not self.network


@dataclass
class Draft:
    entry: dict[str, Any]
    """As the task file will have it."""
    way: Commands
    files: dict[str, Fixture] = field(default_factory=dict)
    """By their paths in the task's own folder of fixtures."""
    finding: Finding = field(init=False)

    @property
    def tests(self) -> dict[str, Any]:
        tests: dict[str, Any] = self.entry["grade"]["tests"]
        return tests

    def attach(self, path: str, content: bytes, *, executable: bool = False) -> str:
        """Returns its name in the task file."""
        self.files[path] = Fixture(Path(path), content, executable)
        return f"fixtures/{self.entry['id']}/{path}"

    def save(self, file: Path, repo: Path, model: str) -> None:
        """The fixtures go first, so that the file never names one that is missing."""
        folder = file.parent / "fixtures" / self.entry["id"]
        with ExitStack() as undo:
            undo.callback(shutil.rmtree, folder, ignore_errors=True)
            try:
                folder.mkdir(parents=True, exist_ok=True)
                lay_over(folder, self.files)
                add_task(file, repo, model, self.entry)
            except OSError as error:
                raise BenchError(f"Cannot write {file}: {error}. Name another place with --tasks.") from error
            undo.pop_all()


def try_commit(ground: Ground, commit: Commit, name: str, way: Commands) -> Draft:
    tests: dict[str, Any] = {"files": {}, "cmd": way.cmd}
    tests |= {"junit": way.junit} if way.junit else {}
    tests |= {"timeout": math.ceil(ground.timeout_s)} if ground.timeout_s else {}
    entry = {"id": name, "draft": True, "base": commit.parent[:12], "fix": commit.hash[:12]}
    entry |= {"setup": way.setup} if way.setup else {}
    draft = Draft({**entry, "prompt": commit.message, "grade": {"tests": tests}}, way)
    try:
        _hide_the_tests(draft, ground.repo, commit)
        with scratch_folder() as folder:
            draft.save(folder / "tasks.yaml", ground.repo, "none")
            file = replace(load_tasks(folder / "tasks.yaml"), network=ground.network)
        (task,) = file.tasks
        assert isinstance(task, CodingTask)
        setup, services = (ground.earlier.setup, ground.earlier.services) if ground.earlier else (None, {})
        task = task.with_shared(setup, {}, services, ground.image)
        if any(leaks(task, ground.repo)):  # its first line may still do
            task = task.model_copy(update={"prompt": commit.message.partition("\n")[0]})
        findings = list(leaks(task, ground.repo)) or _prove(ground, task, file, commit, draft)
        draft.finding = min(of_task(task, findings), key=lambda one: one.status == "warning")
        if draft.finding.status == "ok":
            draft.entry["prompt"] = with_interface(task.prompt, needs_of(task, ground.repo))
            notes = (f" Warning: {one.message}" for one in findings if one.status == "warning")
            draft.finding = replace(draft.finding, message=draft.finding.message + "".join(notes))
    except TaskFileError as error:
        problem = error.problems[0]
        draft.finding = Finding("failed", problem.code, f"{problem.reason} {problem.fix}", task=name)
    except BenchError as error:
        draft.finding = replace(failure(error), task=name)
    return draft


def _hide_the_tests(draft: Draft, repo: Path, commit: Commit) -> None:
    """From a checkout, so that they have the line endings and the encoding that .gitattributes gives them."""
    hidden = draft.tests["files"]
    with history(repo, commit.hash) as past, checkout(past) as made:
        for path in (*commit.tests, *commit.support):
            file = made.folder / path
            if file.is_symlink():
                hidden[path] = {"link": str(file.readlink())}
            else:
                hidden[path] = draft.attach(path, file.read_bytes(), executable=bool(file.stat().st_mode & 0o100))
    for path, content in draft.way.reporter.items():
        hidden[path] = draft.attach(path, content)


def _prove(ground: Ground, task: CodingTask, file: TaskFile, commit: Commit, draft: Draft) -> list[Finding]:
    """Where there is a report, this also puts the lists of tests into the draft."""
    assert task.grade.tests
    tests = task.grade.tests
    with history(ground.repo, task.base) as past, watching_imports(ground.sandbox) as log, ExitStack() as stack:
        tester = proving_tester(past, task, file, ground.sandbox)
        # Any list makes the tester take the repository's tests from the base, as it will when it grades.
        tester = _with_tests(tester, must_pass=("?",) if tests.junit else ())

        def say(doing: str, command: str) -> None:
            ground.say(f"{commit.hash[:7]}: {doing}: {' '.join(command.split())}")

        def set_up(where: str, patch: bytes, lasting: ExitStack) -> _Side:
            if task.setup:
                say(f"setting up {where}", task.setup)
            changed = lasting.enter_context(tester.changed(patch))
            if not patch:
                require_no_installed_copy(changed.workspace)
            return partial(_run, tester, changed, log.env if log else {}, partial(say, f"testing {where}"))

        def prepared(where: str, patch: bytes) -> _Side:
            """One checkout serves all runs on a side, unless a service would keep what one run has stored."""

            def run_afresh(**changes: object) -> TestRun:
                with ExitStack() as one_run:
                    return set_up(where, patch, one_run)(**changes)

            return run_afresh if task.services else set_up(where, patch, stack)

        base = prepared("the base", b"")
        first: TestRun | None = None
        on_base: TestRun | None
        if draft.way.narrowed and commit.tests:
            first = base(cmd=draft.way.narrowed(commit.tests, ()), timeout=min(tests.timeout, _FIRST_LOOK_S))
            require_own_code(log, None, past)
            all_pass = first.code == 0 and first.count and not (first.report and first.report.has_failures)
            if all_pass and not commit.support:  # which other tests may read
                return [Finding("failed", "passes-on-base", "Its tests pass without the fix.")]
        fix = prepared("the fix", patch_to(past, commit.hash))
        # A base that may hang has to wait, since the fix shows how long is too long.
        if first and first.code is not None and ground.can_run_both_sides_at_once:
            on_fix, on_base = in_parallel(lambda side: side(), (fix, base), 2)
        else:
            on_fix, on_base = fix(), None
        require_own_code(log, on_fix, past)
        if hopeless := _why_the_fix_fails(on_fix, tests):
            return [hopeless]
        base = partial(base, timeout=min(tests.timeout, 3 * on_fix.seconds + _PATIENCE_S))
        on_base = on_base or base()
        _set_the_timeout(draft, tests, on_base, on_fix)
        if tests.junit:
            return _prove_by_test(draft, tests, commit, ground.repo, (base, on_base), (fix, on_fix))
        runs = [on_base], [on_fix]
        while len(runs[0]) < ROUNDS and runs[1][-1].passed and runs[0][-1].code and not runs[0][-1].passed:
            runs[0].append(base())
            runs[1].append(fix())
        return list(verdicts(tests, *runs))


def _with_tests(tester: Tester, **changes: object) -> Tester:
    grade = tester.task.grade.model_copy(update={"tests": tester.tests.model_copy(update=changes)})
    return replace(tester, task=tester.task.model_copy(update={"grade": grade}))


def _run(
    tester: Tester, changed: Changed, env: Mapping[str, str], say: Callable[[str], None], **changes: object
) -> TestRun:
    tester = _with_tests(tester, **changes)
    say(tester.tests.cmd)
    return tester.test(replace(changed, workspace=changed.workspace.with_env(env)))


def _why_the_fix_fails(on_fix: TestRun, tests: HiddenTests) -> Finding | None:
    if on_fix.code is None:
        return _failed("timeout", f"With the fix, the tests did not end within {tests.timeout:g} s.", on_fix)
    if not tests.junit:
        return None if on_fix.passed else _failed("fails-on-fix", "The tests fail on the fix.", on_fix)
    if on_fix.report is None:
        return _failed("no-report", " ".join(on_fix.faults) or "The set-up fails with the fix.", on_fix)
    if on_fix.count:
        return None
    if on_fix.code and (on_fix.report.has_failures or not on_fix.report.results):
        return _failed("fails-on-fix", "With the fix no test passes.", on_fix)
    return _failed("no-tests", "With the fix no test passes: all are skipped, or there are none.", on_fix)


def _set_the_timeout(draft: Draft, tests: HiddenTests, on_base: TestRun, on_fix: TestRun) -> None:
    """Room for a busy machine. Where the base hangs, many tries will too, and nobody wants to wait long for each."""
    seconds = max(tests.timeout, 3 * on_fix.seconds)
    if on_base.code is None and "timeout" not in draft.tests:
        seconds = min(seconds, max(60, 10 * on_fix.seconds))
    if seconds != DEFAULT_TIMEOUT_S:
        draft.tests["timeout"] = math.ceil(seconds)


def _prove_by_test(
    draft: Draft, tests: HiddenTests, commit: Commit, repo: Path, *sides: tuple[_Side, TestRun]
) -> list[Finding]:
    (base, on_base), (fix, on_fix) = sides
    hangs = on_base.code is None
    lists = TestLists.of(on_base, on_fix, "\n".join(changed_lines(repo, commit.parent, commit.hash, commit.source)[0]))
    if not lists.must_pass:
        if on_fix.report and on_fix.report.has_failures:
            return [_failed("fails-on-fix", "No test starts to pass with the fix, and some fail with it.", on_fix)]
        return [Finding("failed", "passes-on-base", "No test goes from failing to passing.")]
    narrowed = draft.way.narrowed(commit.tests, lists.must_pass) if draft.way.narrowed and commit.tests else None
    for _ in range(ROUNDS - 1):
        # A test may behave differently alone, so only the whole suite can show that it is flaky.
        if narrowed and not lists.varying(None if hangs else base(cmd=narrowed), fix(cmd=narrowed)):
            continue
        narrowed, again = None, (None if hangs else base(), fix())
        lists = lists.without(lists.varying(*again) | (passing(on_fix) - passing(again[1])))
        lists = lists.without(passing(on_base) - passing(again[0]) if again[0] else ())
        if not lists.must_pass:
            return [
                Finding("failed", "flaky", f"The tests that tell the fix from the base are flaky: {some(lists.flaky)}.")
            ]
    for key, names in (("must_pass", lists.must_pass), ("must_keep_passing", lists.must_keep_passing)):
        if len(names) > _LONGEST_LIST:
            draft.tests[key] = draft.attach(f"{key}.txt", "".join(f"{one}\n" for one in names).encode())
        elif names:
            draft.tests[key] = list(names)
    tests = tests.model_copy(update={"must_pass": lists.must_pass, "must_keep_passing": lists.must_keep_passing})
    found = verdicts(tests, *([judged(run, tests, exit_code_tells=False)] for run in (on_base, on_fix)))
    return [replace(one, message=_summary(commit, lists, hangs)) if one.status == "ok" else one for one in found]


def _summary(commit: Commit, lists: TestLists, hangs: bool) -> str:
    parts = [
        f"Lines changed: {commit.code_lines:,}. Tests that must start passing: {len(lists.must_pass):,}, "
        f"and keep passing: {len(lists.must_keep_passing):,}."
    ]
    if hangs:
        parts.append("Without the fix the tests hang, which counts as failing.")
    if lists.flaky:
        parts.append(f"Flaky ones left out: {len(lists.flaky):,}.")
    if lists.broken and not commit.removes_tests:
        parts.append(f"Warning: the fix itself breaks other tests, which are left out: {some(lists.broken)}.")
    return " ".join(parts)


def _failed(code: str, message: str, run: TestRun) -> Finding:
    return Finding("failed", code, message, run.output[-1500:].strip())
