"""A change to the code, graded by hidden tests, by checks such as a linter, and by a judge."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from homeostat_bench._core.arm import Arm
from homeostat_bench._core.call import Request
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.measures import CHECK_PREFIX
from homeostat_bench._core.rows import CallKind
from homeostat_bench._core.session import Session
from homeostat_bench._core.task import Grade, Submission
from homeostat_bench._core.workspace import CANNOT_RUN, Sandbox, Workspace
from homeostat_bench._system.git import tree
from homeostat_bench._system.history import history
from homeostat_bench._system.patches import LARGEST_FILE, ChangeTracker
from homeostat_bench._system.snapshot import differences, snapshot
from homeostat_bench._tasks.base import FileTask
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.finding import some
from homeostat_bench._tasks.models import CodingTask
from homeostat_bench._tasks.proof import Proofs
from homeostat_bench._tasks.services import Serving, data_places
from homeostat_bench._tasks.tests import Changed, Tester, TestRun, set_up, start_services
from homeostat_bench._tasks.workspaces import checkout_in, exclude_from_git, files_of, lay_over_checkout, served
from homeostat_rules import Rule

FEEDBACK_CHARACTERS = 2500
UNCORRECTED = (
    "Some runs stopped when their tests passed, and fail the tests as they are now. They count as unsolved, "
    "since what corrections would have done cannot be known. The first try is the sound measure."
)
_MOST_FAILED_TESTS = 20
_BINARY = re.compile(r"^GIT binary patch\n(?:(?:literal|delta) \d+\n(?:.+\n)*\n)+", re.MULTILINE)


@dataclass(frozen=True)
class _Try:
    """What the commands said of one change."""

    tests: TestRun | None
    checks: Mapping[str, TestRun]
    is_empty: bool

    @property
    def passed(self) -> bool:
        """Checks say only that no harm was done, which doing nothing must not earn."""
        return (self.tests.passed if self.tests else not self.is_empty) and all(
            run.passed for run in self.checks.values()
        )

    def correction(self) -> str:
        parts = ["You have changed nothing."] if self.is_empty and not self.tests else []
        if self.tests and not self.tests.passed:
            opening = "\n".join(["The tests fail with your change. Put it right.", *self.tests.faults])
            parts.append(f"{opening}\nThis is the end of their output:\n\n{_end_of(self.tests)}")
        for name, run in self.checks.items():
            if not run.passed:
                opening = f"The check `{name}` fails with your change. Put it right."
                parts.append(f"{opening}\nThis is the end of its output:\n\n{_end_of(run)}")
        return "\n\n".join(parts)


class ChangeTask(FileTask):
    kind = "coding"
    _tracker: ChangeTracker
    _serving: Serving
    _tries: tuple[_Try, ...] = ()
    """Corrections need these during the attempt, and grading does not run them again."""

    def __init__(self, task: CodingTask, file: TaskFile, proofs: Proofs) -> None:
        super().__init__(task, file)
        self._task, self._proofs, grading = task, proofs, task.grade
        self.measures = ["coding_repeated_mistake", "coding_solved", "coding_first_try"]
        self.measures += [CHECK_PREFIX + name for name in grading.checks]
        further: list[CallKind] = ["judge" for _ in file.rules.of_kind("judge")] if file.rules else []
        if grading.runs_commands:
            self.measures.append("coding_corrections")
            further += ["correction" for _ in range(task.max_feedback)]
        if grading.tests and grading.tests.must_pass:
            self.measures.append("tests_passed")
        if file.rules:
            self.measures.append("rules_kept")
        self.certain_calls, self.further_calls = ("coding", "judge") if grading.judge else ("coding",), further

    def is_proven(self, sandbox: Sandbox) -> bool:
        return self._proofs.has(self._task, sandbox)

    def prove(self, sandbox: Sandbox) -> None:
        self._proofs.renew(self._task, sandbox)

    @contextmanager
    def workspace(self, sandbox: Sandbox, arm: Arm) -> Iterator[Workspace]:
        with history(self.file.repo, self._task.base) as past, ExitStack() as stack:
            checkout, workspace = stack.enter_context(checkout_in(sandbox, past, self.image))
            set_up(self._task, workspace, self.file.network)
            files = files_of(arm, self.file, checkout.folder, past.blobs)
            lay_over_checkout(checkout.folder, files)
            data = self._start_services(workspace, past.blobs, stack)
            self._tracker = ChangeTracker(checkout, [*files, *data], set_up=bool(self._task.setup or data))
            yield served(arm, self.file, self._serving.workspace)

    def _start_services(self, workspace: Workspace, tracked: Iterable[str], stack: ExitStack) -> list[str]:
        """Returns where they keep data in the checkout, which is no part of the agent's change."""
        if not self._task.services:
            self._serving = Serving(workspace)
            return []
        before = snapshot(workspace.folder)
        self._serving = start_services(self._task, workspace, stack)
        after = snapshot(workspace.folder)
        written = [path for path in differences(before, after) if not (workspace.folder / path).is_dir()]
        data = data_places(written, {*tracked, *tree(self.file.repo, self._task.fix or self._task.base)})
        exclude_from_git(workspace.folder, data)  # or `git clean` would remove the database
        return data

    def attempt(self, session: Session, workspace: Workspace) -> Submission:
        request = Request(prompt=self._task.prompt, model=session.arm.model, cwd=workspace.folder)
        patches = [b""]
        while True:
            reply = session.ask(request, workspace, "correction" if self._tries else "coding")
            for name, last_words in self._serving.ended().items():
                session.note(f"Service {name}", last_words)
                session.warn("In some runs a service ended while the agent worked. Their transcripts have its output.")
            change = self._tracker.change()
            patches.append(change.patch)
            if change.too_large:
                session.note("Left out of the change, for their size", "\n".join(change.too_large))
                session.warn(
                    f"Some files were left out of a change for their size, such as over {LARGEST_FILE // 10**6} MB."
                )
            tried = self._try(session, change.patch) if self._task.grade.runs_commands else None
            if not tried or tried.passed or reply.error or len(self._tries) > self._task.max_feedback:
                return Submission(tuple(patches[1:]), reply.error, idle=patches[-1] == patches[-2])
            too_large = (
                f"These files were left out for their size: {some(change.too_large)}.\n" if change.too_large else ""
            )
            request = replace(request, prompt=too_large + tried.correction(), resume=reply.session_id)

    def grade(self, session: Session, submission: Submission) -> Grade:
        values = {
            **self.common_values(session, submission.error),
            "tests_passed": None,
            "failed_tests": (),
            "checks": None,
        }
        evidence: dict[str, str] = {}
        if self._task.grade.runs_commands:
            values |= self._by_commands(session, submission)
        else:
            values |= {"grade": "judge", "corrections": 0, "solved": True}
            session.note("Change", _readable(submission.tries[0]), "diff")
        if self._task.grade.judge and values["solved"]:
            diff = _readable(submission.tries[max(len(self._tries) - 1, 0)])
            outcome, reason = self.judge.verdict(session, self._task.grade.judge, diff) if diff else ("incomplete", "")
            evidence |= {"Judge": reason} if diff else {}
            values |= {"judge_model": self.judge.model if diff else None, **self._by_verdict(outcome)}
        if self.file.rules:
            values["rules"], evidence["Rules"] = self._held_to_the_rules(session, submission.tries[0])
        return Grade(values, evidence)

    def _by_commands(self, session: Session, submission: Submission) -> dict[str, Any]:
        if not self._tries:
            any(self._try(session, patch).passed for patch in submission.tries)
        first, solved, corrections = self._tries[0], self._tries[-1].passed, len(self._tries) - 1
        # When old tries are graded again, the agent may have stopped where it would now have been corrected.
        known = solved or submission.error or corrections == self._task.max_feedback
        if not known:
            session.warn(UNCORRECTED)
        values: dict[str, Any] = {
            "grade": "tests",
            "outcome": "solved" if solved else "unsolved",
            "solved": solved,
            "repeated_mistake": not first.passed,
            "corrections": corrections if known else None,
            "checks": {name: run.passed and not first.is_empty for name, run in first.checks.items()} or None,
        }
        if first.tests and (tests := self._task.grade.tests):
            values["tests_passed"] = first.tests.share_passed(tests)
            values["failed_tests"] = tuple(first.tests.not_passed(tests)[:_MOST_FAILED_TESTS])
        return values

    def _by_verdict(self, outcome: str | None) -> dict[str, Any]:
        """The judge sees only a change that the commands, if there are any, have passed."""
        if outcome is None:
            return {"outcome": None, "error": "judge-unusable", "solved": None, "repeated_mistake": None}
        if not self._tries:
            return {"outcome": outcome, "solved": outcome == "ok", "repeated_mistake": outcome == "repeated-mistake"}
        return {} if outcome == "ok" else {"outcome": "unsolved", "solved": False, "repeated_mistake": True}

    @contextmanager
    def _changed(self, session: Session, patch: bytes) -> Iterator[tuple[Tester, Changed]]:
        proof = self._proofs.of(self._task, session.sandbox)
        with history(self.file.repo, self._task.base) as past:
            tester = Tester(past, self._task, session.sandbox, self.file.network, proof.counts, proof.exit_code_tells)
            with tester.changed(patch) as changed:
                yield tester, changed

    def _try(self, session: Session, patch: bytes) -> _Try:
        proof = self._proofs.of(self._task, session.sandbox)
        if proof.warning:
            session.warn(proof.warning)
        session.note("Change so far", _readable(patch), "diff")
        with self._changed(session, patch) as (tester, changed):
            # Before the hidden files come, so that no check fails on those or shows them.
            checks = {name: tester.check(changed, command) for name, command in self._task.grade.checks.items()}
            tests = tester.test(changed) if self._task.grade.tests else None
        if changed.left_out:
            session.note("Left out of the grading", "\n".join(changed.left_out))
        for name, run in checks.items():
            session.note(f"Check {name} {'passed' if run.passed else 'failed'}", run.output)
        if tests:
            session.note(
                "Tests passed" if tests.passed else "Tests failed", "\n".join([tests.output.rstrip(), *tests.faults])
            )
            if proof.casts_doubt(tests) and not any(one.tests and proof.casts_doubt(one.tests) for one in self._tries):
                self.prove(session.sandbox)  # raises if the environment is at fault, before the agent is blamed
        self._tries += (_Try(tests, checks, is_empty=not patch),)
        return self._tries[-1]

    def _held_to_the_rules(self, session: Session, patch: bytes) -> tuple[dict[str, str], str]:
        """Each rule's outcome for the first try, and the evidence. They are measured, and never sent back."""
        assert self.file.rules
        diff = _readable(patch)
        with ExitStack() as stack:
            prepared = cache(lambda: stack.enter_context(self._changed(session, patch)))

            def run(rule: Rule) -> tuple[bool | None, str]:
                tester, changed = prepared()
                done = tester.check(changed, rule.check.value if rule.check else "", users_own=False)
                if done.code in CANNOT_RUN and not changed.failed_setup:
                    raise BenchError(
                        f"The check of the rule {rule.id} cannot run. Have `setup` install it.\n{_end_of(done)}"
                    )
                return done.passed, _end_of(done)

            outcomes = self.file.rules.outcomes(diff, run=run, judge=lambda rule: self.judge.keeps(session, rule, diff))
        lines = (f"{name}: {one.status}" + (f"\n{one.detail}" if one.detail else "") for name, one in outcomes.items())
        return {name: one.status for name, one in outcomes.items()}, "\n".join(lines) or "None applied."


def _end_of(run: TestRun) -> str:
    return run.output[-FEEDBACK_CHARACTERS:] or "(no output)"


def _readable(patch: bytes) -> str:
    return _BINARY.sub("Binary files differ\n", patch.decode(errors="replace"))
