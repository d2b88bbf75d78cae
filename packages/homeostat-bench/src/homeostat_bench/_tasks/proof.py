"""Proves for free that a task's tests fail on its base and pass on its fix, so that a broken one is never paid for."""

import json
import os
import platform
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from homeostat_bench._core.arm import digest
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import NoSandbox, Sandbox
from homeostat_bench._system.files import write_atomically
from homeostat_bench._system.history import history
from homeostat_bench._system.patches import patch_to
from homeostat_bench._system.process import CANNOT_RUN
from homeostat_bench._tasks.models import CodingTask, HiddenTests, task_hash
from homeostat_bench._tasks.tests import Tester, TestRun, set_up

PROOFS_FILE = ".proofs.json"
_ENVIRONMENT = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "NODE_PATH", "JAVA_HOME")
_UPGRADE = "To grade by test, and notice a change that breaks other tests, add `junit` and `must_pass`."


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warning", "failed"]
    code: str
    message: str
    output: str = ""
    """The end of what the command in question printed."""
    task: str | None = None
    """None for what concerns the whole file, the login or the plugin."""


@dataclass(frozen=True)
class Proof:
    """What the tests were seen to do in a sound environment."""

    counts: bool = False
    """Whether the command tells how many tests passed."""
    passing_on_base: int | None = None
    warning: str | None = None

    def casts_doubt(self, run: TestRun) -> bool:
        """Whether a run fared worse than no change at all does, as it would if the environment had broken since."""
        fewer = self.passing_on_base is not None and (run.count is None or run.count < self.passing_on_base)
        return not run.passed and (fewer or run.code in CANNOT_RUN)


def prove(task: CodingTask, repo: Path, sandbox: Sandbox) -> Proof:
    """Raises `BenchError` for a task that could not tell a right change from a wrong one."""
    with history(repo, task.base) as past:
        if not task.grade.tests:
            with past.checkout() as folder, sandbox.enclose(folder, [folder.parent]) as workspace:
                set_up(task, workspace)
            return Proof()
        tester = Tester(past, task, task.grade.tests, sandbox)
        on_base = [tester.run(b"")]
        on_fix = [tester.run(patch_to(past, repo, task.fix))] if task.fix else []
    warning = None
    for finding in verdicts(task.grade.tests, on_base, on_fix):
        if finding.code == "passes-on-base" and not (task.fix or task.grade.tests.must_pass):
            warning = "The tests of some tasks pass with no change at all, so those count as solved in every arm."
        elif finding.status == "failed":
            raise BenchError(f"{task.id}: {finding.message}\n{finding.output}".rstrip())
    return Proof(any(run.count is not None for run in (*on_base, *on_fix)), on_base[0].count, warning)


class Proofs:
    """The proofs that a results folder remembers. Each holds for one version of a task in one environment."""

    def __init__(self, out: Path, repo: Path, sandbox: Sandbox) -> None:
        self._file, self._repo, self._sandbox = out / PROOFS_FILE, repo, sandbox
        self._saving = threading.Lock()
        self._known: dict[str, Proof] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):  # they are then simply made again
            self._known = {key: Proof(**fields) for key, fields in json.loads(self._file.read_bytes()).items()}

    def has(self, task: CodingTask) -> bool:
        return self._key(task) in self._known

    def of(self, task: CodingTask) -> Proof:
        return self._known.get(self._key(task)) or self.renew(task)

    def renew(self, task: CodingTask) -> Proof:
        proof = None
        try:
            proof = prove(task, self._repo, self._sandbox)
            return proof
        finally:
            with self._saving:
                self._known.pop(self._key(task), None)
                self._known |= {self._key(task): proof} if proof else {}
                write_atomically(
                    self._file, json.dumps({key: asdict(one) for key, one in self._known.items()}).encode()
                )

    def _key(self, task: CodingTask) -> str:
        where = [
            platform.node(),
            str(isinstance(self._sandbox, NoSandbox)),
            *(os.environ.get(n, "") for n in _ENVIRONMENT),
        ]
        return digest([task_hash(task, ""), task.fix or "", *where])


def verdicts(tests: HiddenTests, on_base: Sequence[TestRun], on_fix: Sequence[TestRun]) -> Iterator[Finding]:
    """What some runs of the tests, with no change and with the fix, say about the task."""
    for place, runs in (("base", on_base), ("fix", on_fix)):
        if 0 < (passes := sum(run.passed for run in runs)) < len(runs):
            yield _failed(
                "flaky", f"The tests are flaky: on the {place} they passed {passes} of {len(runs)} times.", runs
            )
    misnamed = False
    if all(run.passed for run in on_base):
        message = "The tests pass on the base, so doing nothing solves the task. Is `base` the commit before the fix?"
        yield _failed("passes-on-base", message, on_base)
    elif tests.junit:
        findings = list(_lists(tests, on_base, on_fix))
        misnamed = any(finding.code == "unknown-test" for finding in findings)
        yield from findings
    if on_fix and not any(run.passed for run in on_fix):
        dropped = [path for path in on_fix[0].left_out if path not in tests.files]
        if misnamed and on_fix[0].code == 0 and not dropped:
            return  # the name is all that is wrong
        hint = f" Grading leaves out its change to {some(dropped)}; list that under `files`." if dropped else ""
        message = "The tests fail on the fix, so either their environment is broken or the task cannot be solved."
        yield _failed("fails-on-fix", " ".join([message, *on_fix[0].faults[:3]]) + hint, on_fix)
    if on_fix:
        message = f"The tests fail on the base and pass on the fix, {len(on_fix)} times out of {len(on_fix)}."
        lists = f"{len(tests.must_pass):,} must start passing, and {len(tests.must_keep_passing):,} keep passing."
        yield Finding("ok", "tests", f"{message} {lists if tests.must_pass else _UPGRADE}")
    elif all(_cannot_start(run, tests) for run in on_base):
        yield _failed("no-command", "The test command cannot run. Is its environment active?", on_base)
    elif not any(run.passed for run in on_base):
        message = "The tests fail on the base, but without a `fix` commit nothing shows that they can pass."
        yield Finding("warning", "no-fix", message + f" {_UPGRADE}" * (not tests.must_pass), _end_of(on_base[0]))


def _lists(tests: HiddenTests, on_base: Sequence[TestRun], on_fix: Sequence[TestRun]) -> Iterator[Finding]:
    whole = (on_fix or on_base)[0]
    if whole.report is None:
        if not on_fix:
            yield _failed("no-report", " ".join(whole.faults) or "The tests wrote no report.", on_base)
        return
    # Without the fix, a test may be missing only because its file cannot be loaded yet.
    sure = tests.must_pass if on_fix or "failed" not in whole.report.outcomes.values() else ()
    if unknown := [test for test in (*sure, *tests.must_keep_passing) if whole.report.outcome_of(test) is None]:
        example = next(iter(whole.report.outcomes), None)
        spelling = f" Its tests have names such as {example}." if example else " It has no tests at all."
        yield _failed("unknown-test", f"The report has no test {some(unknown)}.{spelling}", [whole])
        return
    reports = [run.report for run in on_base if run.report]
    if early := [test for test in tests.must_pass if any(one.outcome_of(test) == "passed" for one in reports)]:
        message = f"{some(early)} passes without the fix. Move it from `must_pass` to `must_keep_passing`."
        yield _failed("passes-on-base", message, on_base)
    if late := [test for test in tests.must_keep_passing if any(one.outcome_of(test) != "passed" for one in reports)]:
        message = f"{some(late)} does not pass on the base, so it has no place in `must_keep_passing`."
        # A change that passes it is still right, so this matters only where nothing shows that one can.
        yield Finding("warning" if on_fix else "failed", "fails-on-base", message, _end_of(on_base[0]))


def _cannot_start(run: TestRun, tests: HiddenTests) -> bool:
    runner_missing = re.search(r"^\S+: No module named (\S+)$", run.output, re.MULTILINE)
    return run.code in CANNOT_RUN or bool(runner_missing and runner_missing[1] in tests.cmd and run.count is None)


def _failed(code: str, message: str, runs: Sequence[TestRun]) -> Finding:
    return Finding("failed", code, message, _end_of(next((run for run in runs if not run.passed), runs[0])))


def _end_of(run: TestRun) -> str:
    return run.output[-1500:].strip()


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" (and {len(names) - 3:,} more)" if len(names) > 3 else "")
