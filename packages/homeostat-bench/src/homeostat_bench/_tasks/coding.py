"""A change to the code, graded by hidden tests or by a judge."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from homeostat_bench._core.assistant import Request
from homeostat_bench._core.rows import CallKind, Outcome
from homeostat_bench._core.session import Session
from homeostat_bench._core.trial import UNCORRECTED, Grade, Submission
from homeostat_bench._core.workspace import Workspace
from homeostat_bench._system.history import History, history
from homeostat_bench._system.patches import ChangeTracker
from homeostat_bench._tasks.checkouts import lay_over_checkout
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.judge import Judge
from homeostat_bench._tasks.models import CodingTask, HiddenTests, Rubric, certain_calls, prompt_hash, task_hash
from homeostat_bench._tasks.proof import Proofs
from homeostat_bench._tasks.tests import Tester, TestRun, set_up

FEEDBACK_CHARACTERS = 2500
_BINARY = re.compile(r"^GIT binary patch\n(?:(?:literal|delta) \d+\n(?:.+\n)*\n)+", re.MULTILINE)


@dataclass
class ChangeTask:
    task: CodingTask
    file: TaskFile
    judge: Judge
    proofs: Proofs
    _past: History = field(init=False)
    _tested: list[TestRun] = field(default_factory=list)
    """One for each try so far. Corrections need them during the attempt, and grading does not run them again."""

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def certain_calls(self) -> Sequence[CallKind]:
        return certain_calls(self.task)

    @contextmanager
    def workspace(self, session: Session) -> Iterator[Workspace]:
        with (
            history(self.file.repo, self.task.base) as self._past,
            self._past.checkout() as folder,
            session.sandbox.enclose(folder, [folder.parent]) as workspace,
        ):
            set_up(self.task, workspace)
            lay_over_checkout(folder, session.arm.files)
            yield workspace

    def attempt(self, session: Session, workspace: Workspace) -> Submission:
        tracker = ChangeTracker(self._past, workspace.folder, ignored=list(session.arm.files))
        request = Request(prompt=self.task.prompt, model=session.arm.model, cwd=workspace.folder)
        tries: list[bytes] = []
        while True:
            reply = session.ask(request, workspace, "correction" if tries else "coding")
            tries.append(tracker.patch())
            run = self.task.grade.tests and self._test(session, self._past, self.task.grade.tests, tries[-1])
            if not run or run.passed or reply.error or len(tries) > self.task.max_feedback:
                return Submission(tuple(tries), reply.error)
            request = replace(request, prompt=_correction(run), resume=reply.session_id)

    def grade(self, session: Session, submission: Submission) -> Grade:
        mode, grading = self.file.permission_mode, self.task.grade
        grade = Grade(
            kind="coding",
            error=submission.error,
            judge_model=None,
            tests_passed=None,
            task_hash=task_hash(self.task, mode),
            prompt_hash=prompt_hash(self.task, mode),
        )
        if grading.tests:
            self._by_tests(session, grading.tests, submission, grade)
        elif grading.judge:
            self._by_judge(session, grading.judge, _readable(submission.tries[0]), grade)
        return grade

    def _test(self, session: Session, past: History, tests: HiddenTests, patch: bytes) -> TestRun:
        proof = self.proofs.of(self.task)
        if proof.warning:
            session.warn(proof.warning)
        session.note("Change so far", _readable(patch), "diff")
        run = Tester(past, self.task, tests, session.sandbox, proof.counts).run(patch)
        if run.left_out:
            session.note("Left out of the grading", "\n".join(run.left_out))
        session.note("Tests passed" if run.passed else "Tests failed", "\n".join([run.output.rstrip(), *run.faults]))
        if proof.casts_doubt(run) and not any(map(proof.casts_doubt, self._tested)):
            self.proofs.renew(self.task)  # raises if the environment is at fault, before the agent is blamed
        self._tested.append(run)
        return run

    def _by_tests(self, session: Session, tests: HiddenTests, submission: Submission, grade: Grade) -> None:
        if not self._tested:
            with history(self.file.repo, self.task.base) as past:
                any(self._test(session, past, tests, patch).passed for patch in submission.tries)
        solved, corrections = self._tested[-1].passed, len(self._tested) - 1
        # When old tries are graded again, the agent may have stopped where it would now have been corrected.
        known = solved or submission.error or corrections == self.task.max_feedback
        if not known:
            session.warn(UNCORRECTED)
        grade["grade"], grade["outcome"] = "tests", "solved" if solved else "unsolved"
        grade["solved"], grade["repeated_mistake"] = solved, not self._tested[0].passed
        grade["corrections"] = corrections if known else None
        grade["tests_passed"] = self._tested[0].share_passed(tests)

    def _by_judge(self, session: Session, rubric: Rubric, diff: str, grade: Grade) -> None:
        session.note("Change", diff, "diff")
        outcome: Outcome | None = "incomplete"
        if diff:
            outcome, reason = self.judge.verdict(session, rubric, diff)
            session.note("Judge", reason)
            grade["judge_model"] = self.judge.model
        grade["grade"], grade["outcome"], grade["corrections"] = "judge", outcome, 0
        if outcome is None:
            grade["error"], grade["solved"], grade["repeated_mistake"] = "judge-unusable", None, None
        else:
            grade["solved"], grade["repeated_mistake"] = outcome == "ok", outcome == "repeated-mistake"


def _correction(run: TestRun) -> str:
    opening = "\n".join(["The tests fail with your change. Put it right.", *run.faults])
    return f"{opening}\nThis is the end of their output:\n\n{run.output[-FEEDBACK_CHARACTERS:] or '(no output)'}"


def _readable(patch: bytes) -> str:
    return _BINARY.sub("Binary files differ\n", patch.decode(errors="replace"))
