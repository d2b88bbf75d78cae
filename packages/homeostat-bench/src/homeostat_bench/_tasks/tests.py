"""Grades a change by hidden tests, in a clean checkout that the agent never sees."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import Sandbox, Workspace
from homeostat_bench._system.files import lay_over
from homeostat_bench._system.history import History
from homeostat_bench._system.patches import apply_patch
from homeostat_bench._system.process import MAX_OUTPUT_BYTES, execute
from homeostat_bench._tasks.junit import NoReport, TestReport, count_passed, read_report, report_files
from homeostat_bench._tasks.layout import Layout
from homeostat_bench._tasks.models import CodingTask, HiddenTests

SETUP_TIMEOUT_S = 1800
_KEPT_OUTPUT_BYTES = 50_000
_MOST_NAMED = 20
_PYTEST_REPORT = "pytest-report.xml"
_COLOURS = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|\([A-Z0-9])?")


class SetupFailed(BenchError):
    """`setup` fails on the base itself, which is no fault of any agent."""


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

    def share_passed(self, tests: HiddenTests) -> float | None:
        outcomes = [self.report and self.report.outcome_of(test) for test in tests.must_pass]
        return outcomes.count("passed") / len(outcomes) if outcomes else None


def set_up(task: CodingTask, workspace: Workspace) -> None:
    if task.setup and (done := _shell(task.setup, workspace, SETUP_TIMEOUT_S)).code != 0:
        raise SetupFailed(f"The setup of {task.id} fails on its base: `{task.setup}`\n{done.output[-1500:]}".rstrip())


@dataclass(frozen=True)
class Tester:
    """Runs one task's tests on changes to its base."""

    past: History
    task: CodingTask
    tests: HiddenTests
    sandbox: Sandbox
    counts: bool = False
    """Whether the command is known to tell how many tests passed. It is then no pass if it does not."""

    def run(self, patch: bytes, env: Mapping[str, str] | None = None) -> TestRun:
        """Apply the patch to a fresh checkout, set it up, copy the hidden files in and run the command."""
        with self.past.checkout() as folder, self.sandbox.enclose(folder, [folder.parent]) as workspace:
            # Before the set-up, which may build the code or install what the change has come to need.
            left_out = tuple(apply_patch(self.past, patch, folder, self.leaves_out))
            if not patch:
                set_up(self.task, workspace)
            elif self.task.setup and (setup := _shell(self.task.setup, workspace, SETUP_TIMEOUT_S)).code != 0:
                with self.past.checkout() as plain, self.sandbox.enclose(plain, [plain.parent]) as untouched:
                    set_up(self.task, untouched)
                return TestRun(setup.code, f"{setup.output}\n[The set-up failed: {self.task.setup}]", left_out=left_out)
            lay_over(folder, self.tests.files)
            return replace(self._test(replace(workspace, env={**workspace.env, **(env or {})})), left_out=left_out)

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
    def _layout(self) -> Layout:
        return Layout.of(self.past.store, self.past.commit)

    def _test(self, workspace: Workspace) -> TestRun:
        folder, tests = workspace.folder, self.tests
        if not tests.junit:
            return self._by_exit_code(workspace)
        for stale in report_files(folder, tests.junit):
            stale.unlink()
        done = _shell(tests.cmd, workspace, tests.timeout)
        try:
            report = read_report(folder, tests.junit)
        except NoReport as missing:
            return replace(done, faults=(str(missing),))
        return judged(replace(done, report=report, count=len(report.passed)), tests)

    def _by_exit_code(self, workspace: Workspace) -> TestRun:
        """pytest is asked for a report through its environment, so that the command stays as it is."""
        root = workspace.folder.parent
        flags = shlex.join([f"--junitxml={root / _PYTEST_REPORT}", "-o", "junit_family=xunit1"])
        asked = {**workspace.env, "PYTEST_ADDOPTS": f"{os.environ.get('PYTEST_ADDOPTS', '')} {flags}"}
        done = _shell(self.tests.cmd, replace(workspace, env=asked), self.tests.timeout)
        output = re.sub(rf"(?m)^.*generated xml file: .*{_PYTEST_REPORT}.*\n", "", done.output)
        try:
            count: int | None = len(read_report(root, _PYTEST_REPORT).passed)
        except NoReport:
            count = count_passed(output)
        hollow = done.code == 0 and (count == 0 or (count is None and self.counts))
        faults = ("The command exited with 0, but no test ran and passed.",) * hollow
        return TestRun(done.code, output, count=count, faults=faults, passed=done.code == 0 and not hollow)


def judged(run: TestRun, tests: HiddenTests) -> TestRun:
    """With `must_pass`, the listed tests decide and the exit code does not, since others may have failed all along."""
    if run.report is None:
        return run
    words = {"failed": "failed", "skipped": "was skipped", None: "did not run"}
    listed = dict.fromkeys((*tests.must_pass, *tests.must_keep_passing))
    faults = [f"{test} {words[found]}." for test in listed if (found := run.report.outcome_of(test)) != "passed"]
    if len(faults) > _MOST_NAMED:
        faults[_MOST_NAMED:] = [f"Nor did {len(faults) - _MOST_NAMED:,} more tests pass."]
    if not run.count and not faults:
        faults = ["No test ran and passed."]
    all_well = run.code == 0 and "failed" not in run.report.outcomes.values()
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


def _shell(command: str, workspace: Workspace, timeout_s: float) -> TestRun:
    done = execute(["/bin/sh", "-c", f"exec 2>&1\n{command}"], workspace, timeout_s, tail_bytes=_KEPT_OUTPUT_BYTES)
    # The checkout is gone by the time anyone reads this, so its paths are made relative.
    output = (done.stdout + done.stderr).replace(f"{workspace.folder}/", "").replace(str(workspace.folder), ".")
    output = _COLOURS.sub("", output.replace("\0", ""))
    match done.ending:
        case "exited":
            return TestRun(done.code, output)
        case "interrupted":
            raise KeyboardInterrupt
        case "timeout":
            return TestRun(None, f"{output}\n[Timed out after {timeout_s:g} s.]")
        case _:
            return TestRun(None, f"{output}\n[Ended after {MAX_OUTPUT_BYTES >> 20} MB of output.]")
