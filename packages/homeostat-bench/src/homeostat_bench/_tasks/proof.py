"""Proves for free that a task's tests fail on its base and pass on its fix, so that a broken one is never paid for."""

import json
import os
import platform
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from homeostat_bench._core.arm import digest
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import CANNOT_RUN, Sandbox
from homeostat_bench._system.files import write_atomically
from homeostat_bench._system.history import History, history
from homeostat_bench._system.patches import patch_to
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.finding import Finding, some
from homeostat_bench._tasks.image_leaks import require_no_answer_in_image
from homeostat_bench._tasks.installed import require_no_installed_copy
from homeostat_bench._tasks.leaks import leaks
from homeostat_bench._tasks.models import CodingTask, HiddenTests, task_hash
from homeostat_bench._tasks.tests import Changed, Tester, TestRun

_ENVIRONMENT = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "NODE_PATH", "JAVA_HOME")
_GRADER = "2"
"""Raised whenever a proof has come to show more, so that remembered ones are made again."""
_UPGRADE = "To grade by test, and notice a change that breaks other tests, add `junit` and `must_pass`."


@dataclass(frozen=True)
class Proof:
    """What the tests were seen to do in a sound environment."""

    counts: bool = False
    """Whether the command tells how many tests passed."""
    passing_on_base: int | None = None
    warning: str | None = None
    exit_code_tells: bool = True
    """False if the command fails with the fix although no test does."""

    def casts_doubt(self, run: TestRun) -> bool:
        """Whether a run fared worse than no change at all does, as it would if the environment had broken since."""
        fewer = self.passing_on_base is not None and (run.count is None or run.count < self.passing_on_base)
        return not run.passed and (fewer or run.code in CANNOT_RUN)


def prove(task: CodingTask, file: TaskFile, sandbox: Sandbox, tester_for: Callable[..., Tester] | None = None) -> Proof:
    """Raises `BenchError` for a task that could not tell a right change from a wrong one."""
    with history(file.repo, task.base) as past:
        tester = (tester_for or proving_tester)(past, task, file, sandbox)
        on_base, on_fix, findings = first_round(tester, patch_to(past, task.fix) if task.fix else None)
    warning = None
    if task.draft:  # nobody has read its prompt yet
        findings += leaks(task, file.repo)
    if task.grade.tests:
        findings += verdicts(task.grade.tests, on_base, on_fix)
    for finding in findings:
        if finding.code == "passes-on-base" and not (task.fix or tester.tests.must_pass):
            warning = "The tests of some tasks pass with no change at all, so those count as solved in every arm."
        elif finding.status == "failed":
            raise BenchError(f"{task.id}: {finding.message}\n{finding.output}".rstrip())
    counts = any(run.count is not None for run in (*on_base, *on_fix))
    exit_code_tells = not any(run.fails_besides_tests for run in on_fix)
    return Proof(counts, on_base[0].count if on_base else None, warning, exit_code_tells)


def proving_tester(past: History, task: CodingTask, file: TaskFile, sandbox: Sandbox) -> Tester:
    """For the base and the fix alone, which show what the exit code is worth."""
    require_no_answer_in_image(task, file, sandbox)
    return Tester(past, task, sandbox, file.network, exit_code_tells=False, trusted=True)


def first_round(
    tester: Tester, fix: bytes | None, env: Mapping[str, str] | None = None
) -> tuple[list[TestRun], list[TestRun], list[Finding]]:
    """The tests once on the base and once on the fix, and what is wrong with the checks."""
    grading = tester.task.grade
    runs: tuple[list[TestRun], list[TestRun]] = [], []
    findings: list[Finding] = []
    for patch, tests in zip([b""] if fix is None or not grading.runs_commands else [b"", fix], runs, strict=False):
        with tester.changed(patch) as changed:
            if tests is runs[0]:
                require_no_installed_copy(changed.workspace)
            findings += _about_the_checks(tester, changed, on_fix=tests is runs[1], has_fix=fix is not None)
            if grading.tests:
                tests.append(tester.test(replace(changed, workspace=changed.workspace.with_env(env or {}))))
    return *runs, findings


def _about_the_checks(tester: Tester, changed: Changed, *, on_fix: bool, has_fix: bool) -> Iterator[Finding]:
    grading = tester.task.grade
    alone = not (grading.tests or grading.judge)
    if has_fix and not on_fix and not alone:
        return
    runs = {name: tester.check(changed, command) for name, command in grading.checks.items()}
    for name, run in runs.items():
        if run.code in CANNOT_RUN or (on_fix and not run.passed):
            trouble = "cannot run" if run.code in CANNOT_RUN else "fails on the fix"
            yield _failed("check", f"The check `{name}` {trouble}, so no change may pass it.", [run])
    if alone and not on_fix and all(run.passed for run in runs.values()):
        message = "Every check passes on the base, so any change solves the task. Add `tests` or a `judge`."
        yield Finding("failed", "check", message)


class Proofs:
    """The proofs that a results folder remembers. Each holds for one version of a task in one environment."""

    def __init__(self, store: Path, file: TaskFile, tester_for: Callable[..., Tester] | None = None) -> None:
        """`tester_for` stands in for `proving_tester`."""
        self._store, self._file, self._tester_for = store, file, tester_for
        self._saving = threading.Lock()
        self._known: dict[str, Proof] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):  # they are then simply made again
            self._known = {key: Proof(**fields) for key, fields in json.loads(store.read_bytes()).items()}

    def has(self, task: CodingTask, sandbox: Sandbox) -> bool:
        return self._key(task, sandbox) in self._known

    def of(self, task: CodingTask, sandbox: Sandbox) -> Proof:
        return self._known.get(self._key(task, sandbox)) or self.renew(task, sandbox)

    def renew(self, task: CodingTask, sandbox: Sandbox) -> Proof:
        key, proof = self._key(task, sandbox), None
        try:
            proof = prove(task, self._file, sandbox, self._tester_for)
            return proof
        finally:
            with self._saving:
                self._known.pop(key, None)
                self._known |= {key: proof} if proof else {}
                write_atomically(
                    self._store, json.dumps({key: asdict(one) for key, one in self._known.items()}).encode()
                )

    def _key(self, task: CodingTask, sandbox: Sandbox) -> str:
        machine = [platform.node(), sandbox.isolation, *(os.environ.get(name, "") for name in _ENVIRONMENT)]
        return digest(
            [_GRADER, task_hash(task, ""), task.fix or "", *machine, *self._file.network, *map(str, self._file.show)]
        )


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
        after_the_tests = tests.cmd.rpartition(tests.junit)[2] if tests.junit else ""
        is_chained = "&&" in after_the_tests and after_the_tests != tests.cmd
        if on_fix[0].fails_besides_tests or (on_fix[0].code and is_chained):
            message = (
                f"The command exits with {on_fix[0].code} on the fix, so only the listed tests count. "
                "Put anything else that it is meant to check under `checks`."
            )
            yield Finding("warning", "exit-code", message, _end_of(on_fix[0]))
    elif all(_cannot_start(run, tests) for run in on_base):
        yield _failed("no-command", "The test command cannot run. Is its environment active?", on_base)
    elif not any(run.passed for run in on_base):
        advice = "" if tests.must_pass else f" {_UPGRADE}"
        message = "The tests fail on the base, but without a `fix` commit nothing shows that they can pass."
        yield Finding("warning", "no-fix", message + advice, _end_of(on_base[0]))


def _lists(tests: HiddenTests, on_base: Sequence[TestRun], on_fix: Sequence[TestRun]) -> Iterator[Finding]:
    whole = (on_fix or on_base)[0]
    if whole.report is None:
        if not on_fix:
            yield _failed("no-report", " ".join(whole.faults) or "The tests wrote no report.", on_base)
        return
    # Without the fix, a test may be missing only because its file cannot be loaded yet.
    sure = tests.must_pass if on_fix or not whole.report.has_failures else ()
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
