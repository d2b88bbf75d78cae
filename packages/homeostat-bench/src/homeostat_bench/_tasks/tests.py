"""Grades a change by hidden tests, in a clean checkout that the agent never sees."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import MAX_OUTPUT_BYTES, Sandbox, Workspace
from homeostat_bench._sandboxes.caches import warm_caches
from homeostat_bench._sandboxes.machine import for_repository_code
from homeostat_bench._system.files import lay_over
from homeostat_bench._system.history import History
from homeostat_bench._system.patches import apply_patch
from homeostat_bench._tasks.junit import NoReport, TestReport, count_passed, read_report, report_files
from homeostat_bench._tasks.layout import RepositoryLayout
from homeostat_bench._tasks.models import CodingTask, HiddenTests
from homeostat_bench._tasks.services import NotReady, Serving, serving
from homeostat_bench._tasks.tool_settings import restore_tool_settings
from homeostat_bench._tasks.workspaces import checkout_in

SETUP_TIMEOUT_S = 1800
_KEPT_OUTPUT_BYTES = 50_000
_MOST_NAMED = 20
_PYTEST_REPORT = "pytest-report.xml"
_NO_TESTS = HiddenTests(cmd="true")
_OWN_PYTEST_REPORT = re.compile(r"--junit-?xml[= ]['\"]?(\w[\w./-]*)")
# A change's own tests are left out, so it could never meet a threshold of coverage.
_LOW_COVERAGE = re.compile(r"Required test coverage of|Coverage failure|(?i:coverage.*threshold|threshold.*coverage)")
_COLOURS = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|\([A-Z0-9])?")


class SetupFailed(BenchError):
    """`setup` or a service fails on the base itself, which is no fault of any agent."""


@dataclass(frozen=True)
class TestRun:
    code: int | None
    """None if the command had to be ended."""
    output: str
    report: TestReport | None = None
    count: int | None = None
    """How many tests passed, where that can be told."""
    faults: tuple[str, ...] = ()
    """Why it is no pass, where the output may not say."""
    passed: bool = False
    left_out: tuple[str, ...] = ()
    seconds: float = 0.0

    @property
    def fails_besides_tests(self) -> bool:
        """Whether the command failed although no test did, as `pytest && ruff check` can."""
        if not self.code or not self.report or self.report.has_failures:
            return False
        return not _LOW_COVERAGE.search(self.output)

    def share_passed(self, tests: HiddenTests) -> float | None:
        outcomes = [self.report and self.report.outcome_of(test) for test in tests.must_pass]
        return outcomes.count("passed") / len(outcomes) if outcomes else None

    def not_passed(self, tests: HiddenTests) -> list[str]:
        """Of the listed tests. Other names could be the agent's own words, which no row holds."""
        listed = dict.fromkeys((*tests.must_pass, *tests.must_keep_passing))
        return [test for test in listed if self.report and self.report.outcome_of(test) != "passed"]


def set_up(task: CodingTask, workspace: Workspace, network: Sequence[str]) -> None:
    if task.setup and (done := _shell(task.setup, workspace, network, SETUP_TIMEOUT_S)).code != 0:
        raise SetupFailed(f"The setup of {task.id} fails on its base: `{task.setup}`\n{done.output[-1500:]}".rstrip())


def start_services(task: CodingTask, workspace: Workspace, stack: ExitStack) -> Serving:
    """On the base, once it is set up. They end with the stack."""
    try:
        return stack.enter_context(serving(task.services, workspace))
    except NotReady as error:
        raise SetupFailed(str(error)) from None


@dataclass(frozen=True)
class Changed:
    """A fresh checkout with a change applied, and set up."""

    workspace: Workspace
    left_out: tuple[str, ...]
    failed_setup: TestRun | None = None
    """Where the change has broken the set-up or a service, every test and check fails with this."""
    ended_services: Callable[[], Mapping[str, str]] = dict


@dataclass(frozen=True)
class Tester:
    """Runs one task's tests and checks on changes to its base."""

    past: History
    task: CodingTask
    sandbox: Sandbox
    network: Sequence[str] = ()
    counts: bool = False
    """Whether the command is known to tell how many tests passed. It is then no pass if it does not."""
    exit_code_tells: bool = True
    """False for a command that is known to fail with the fix too, although no test does."""
    trusted: bool = False
    """Whether it gets only the repository's own commits, so that its workspaces may share package caches."""

    @property
    def tests(self) -> HiddenTests:
        return self.task.grade.tests or _NO_TESTS

    @contextmanager
    def changed(self, patch: bytes) -> Iterator[Changed]:
        with ExitStack() as stack:
            checkout, workspace = stack.enter_context(checkout_in(self.sandbox, self.past, self.task.image))
            if self.trusted:
                stack.enter_context(warm_caches(workspace, self.past.source))
            # Before the set-up, which may build the code or install what the change has come to need.
            left_out = self._apply(patch, checkout.folder)
            if patch:
                started = self._start_changed(workspace, stack)
            else:
                set_up(self.task, workspace, self.network)
                started = start_services(self.task, workspace, stack)
            if isinstance(started, Serving):
                yield Changed(started.workspace, left_out, ended_services=started.ended)
                return
        with self.changed(b""):  # raises if the base fails too, which is no fault of the change
            pass
        yield Changed(workspace, left_out, replace(started, left_out=left_out))

    def _start_changed(self, workspace: Workspace, stack: ExitStack) -> Serving | TestRun:
        """The services, once all is set up, or else the failure."""
        if self.task.setup and (done := _shell(self.task.setup, workspace, self.network, SETUP_TIMEOUT_S)).code != 0:
            return TestRun(done.code, f"{done.output}\n[The set-up failed: {self.task.setup}]")
        try:
            return stack.enter_context(serving(self.task.services, workspace))
        except NotReady as error:
            return TestRun(1, _readable(str(error), workspace))

    def _apply(self, patch: bytes, folder: Path) -> tuple[str, ...]:
        """Returns the paths whose change is left out, as a whole or in part."""
        paths: set[str] = set()

        def leaves_out(path: str) -> bool:
            paths.add(path)
            return self.leaves_out(path)

        left_out = apply_patch(self.past, patch, folder, leaves_out)
        commands = " ".join([self.tests.cmd, *self.task.grade.checks.values()])
        restored = restore_tool_settings(self.past, self.task.fix, folder, paths.difference(left_out), commands)
        return (*left_out, *restored)

    def run(self, patch: bytes, env: Mapping[str, str] | None = None) -> TestRun:
        with self.changed(patch) as changed:
            return self.test(replace(changed, workspace=changed.workspace.with_env(env or {})))

    def check(self, changed: Changed, command: str, *, users_own: bool = True) -> TestRun:
        done = changed.failed_setup or _shell(command, changed.workspace, self.network, self.tests.timeout, users_own)
        return replace(done, passed=done.code == 0)

    def test(self, changed: Changed) -> TestRun:
        """Copy the hidden files in, and run the command."""
        if changed.failed_setup:
            return changed.failed_setup
        lay_over(changed.workspace.folder, self.tests.files)
        run = self._test(changed.workspace)
        output = "\n".join([run.output, *changed.ended_services().values()])
        return replace(run, output=output, left_out=changed.left_out)

    def leaves_out(self, path: str) -> bool:
        """Whether a change at `path` could get in the way of the tests."""
        changed = PurePosixPath(path.casefold())  # macOS does not tell Conftest.py from conftest.py
        for hidden in (PurePosixPath(name.casefold()) for name in self.tests.files):
            if changed.is_relative_to(hidden) or hidden.is_relative_to(changed):
                return True
        if any(_matches(changed, pattern.casefold()) for pattern in self.tests.protect):
            return True
        return bool(self.tests.must_pass or self.tests.must_keep_passing) and self._layout.belongs_to_tests(path)

    @cached_property
    def _layout(self) -> RepositoryLayout:
        return RepositoryLayout.of(self.past.store, self.past.commit)

    def _test(self, workspace: Workspace) -> TestRun:
        folder, tests = workspace.folder, self.tests
        if not tests.junit:
            return self._by_exit_code(workspace)
        for stale in report_files(folder, tests.junit):
            stale.unlink()
        done = _shell(tests.cmd, workspace, self.network, tests.timeout)
        try:
            report = read_report(folder, tests.junit, exited_well=done.code == 0)
        except NoReport as missing:
            return replace(done, faults=(str(missing),))
        output = _readable(report.failures[-_KEPT_OUTPUT_BYTES:], workspace) + done.output
        run = replace(done, output=output, report=report, count=report.count)
        return judged(run, tests, exit_code_tells=self.exit_code_tells)

    def _by_exit_code(self, workspace: Workspace) -> TestRun:
        """pytest is asked for a report through its environment, so that the command stays as it is."""
        root = workspace.folder.parent
        flags = shlex.join([f"--junitxml={root / _PYTEST_REPORT}", "-o", "junit_family=xunit1"])
        asked = {"PYTEST_ADDOPTS": f"{os.environ.get('PYTEST_ADDOPTS', '')} {flags}"}
        done = _shell(self.tests.cmd, workspace.with_env(asked), self.network, self.tests.timeout)
        output = re.sub(rf"(?m)^.*generated xml file: .*{_PYTEST_REPORT}.*\n", "", done.output)
        own = _OWN_PYTEST_REPORT.search(self.tests.cmd)  # which wins over ours
        try:
            report = read_report(workspace.folder, own[1]) if own else read_report(root, _PYTEST_REPORT)
            count: int | None = report.count
        except NoReport:
            count = count_passed(output)
        done = replace(done, output=output, count=count)
        if done.code == 0 and (count == 0 or (count is None and self.counts)):
            return replace(done, faults=("The command exited with 0, but no test ran and passed.",))
        return replace(done, passed=done.code == 0)


def judged(run: TestRun, tests: HiddenTests, *, exit_code_tells: bool = True) -> TestRun:
    """With `must_pass`, tests that are not listed may fail, since they may have failed all along."""
    if run.report is None:
        return run
    words = {"failed": "failed", "skipped": "was skipped", None: "did not run"}
    listed = dict.fromkeys((*tests.must_pass, *tests.must_keep_passing))
    faults = [f"{test} {words[found]}." for test in listed if (found := run.report.outcome_of(test)) != "passed"]
    if len(faults) > _MOST_NAMED:
        faults[_MOST_NAMED:] = [f"Nor did {len(faults) - _MOST_NAMED:,} more tests pass."]
    if not run.count and not faults:
        faults = ["No test ran and passed."]
    if not faults and exit_code_tells and run.fails_besides_tests:
        faults = [f"No test failed, but the command exited with {run.code}."]
    all_well = run.code == 0 and not run.report.has_failures
    return replace(
        run, faults=tuple(faults), passed=not faults and run.code is not None and (all_well or bool(tests.must_pass))
    )


def _matches(path: PurePosixPath, pattern: str) -> bool:
    """A pattern without a slash matches at any depth, and one that matches a folder covers all of it."""
    pattern = pattern.rstrip("/")
    if "/" not in pattern:
        return any(fnmatchcase(part, pattern) for part in path.parts)
    pattern = pattern.removeprefix("./").lstrip("/")
    spellings = (pattern, pattern.replace("**/", ""))
    return any(fnmatchcase(str(place), one) for place in (path, *path.parents[:-1]) for one in spellings)


def _readable(output: str, workspace: Workspace) -> str:
    """The checkout is gone by the time anyone reads this, so its paths are made relative."""
    output = output.replace(f"{workspace.folder}/", "").replace(str(workspace.folder), ".")
    return _COLOURS.sub("", output.replace("\0", ""))


def _shell(
    command: str, workspace: Workspace, network: Sequence[str], timeout_s: float, users_own: bool = True
) -> TestRun:
    """A command that is not the user's own, such as a rule's, gets no file or key by naming it."""
    workspace = workspace.granted(for_repository_code(command if users_own else "", network))
    done = workspace.exec(["/bin/sh", "-c", f"exec 2>&1\n{command}"], timeout_s, tail_bytes=_KEPT_OUTPUT_BYTES)
    output = _readable(done.stdout + done.stderr, workspace)
    if done.code and workspace.refused_hosts:
        output += (
            f"\n[The sandbox refused {', '.join(workspace.refused_hosts)}. `network` in the task file allows a host.]"
        )
    match done.ending:
        case "exited":
            return TestRun(done.code, output, seconds=done.seconds)
        case "interrupted":
            raise KeyboardInterrupt
        case "timeout":
            return TestRun(None, f"{output}\n[Timed out after {timeout_s:g} s.]")
        case _:
            return TestRun(None, f"{output}\n[Ended after {MAX_OUTPUT_BYTES >> 20} MB of output.]")
