"""A question about the repository, whose answer a judge scores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from homeostat_bench._core.assistant import Request
from homeostat_bench._core.rows import CallKind
from homeostat_bench._core.session import Session
from homeostat_bench._core.trial import Grade, Submission
from homeostat_bench._core.workspace import Workspace
from homeostat_bench._tasks.checkouts import copy_of, lay_over_checkout
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.judge import Judge
from homeostat_bench._tasks.models import Question, certain_calls, prompt_hash, task_hash


@dataclass(frozen=True)
class QuestionTask:
    question: Question
    file: TaskFile
    judge: Judge
    private: Sequence[Path]

    @property
    def id(self) -> str:
        return self.question.id

    @property
    def certain_calls(self) -> Sequence[CallKind]:
        return certain_calls(self.question)

    @contextmanager
    def workspace(self, session: Session) -> Iterator[Workspace]:
        if not self.file.arms and not session.arm.sandboxed:
            yield Workspace(self.file.repo)  # nothing is laid over it, and Claude Code is given no tool that writes
            return
        with copy_of(self.file.repo, self.private) as folder:
            lay_over_checkout(folder, session.arm.files)
            with session.sandbox.enclose(folder, [folder.parent]) as workspace:
                yield workspace

    def attempt(self, session: Session, workspace: Workspace) -> Submission:
        request = Request(prompt=self.question.prompt, model=session.arm.model, cwd=workspace.folder, access="read")
        reply = session.ask(request, workspace, "question")
        error = reply.error or (None if reply.text.strip() else "no-answer")
        return Submission((reply.text.encode(errors="replace"),), error)

    def grade(self, session: Session, submission: Submission) -> Grade:
        mode = self.file.permission_mode
        grade = Grade(
            kind="question",
            error=submission.error,
            score=0,
            judge_model=None,
            task_hash=task_hash(self.question, mode),
            prompt_hash=prompt_hash(self.question, mode),
        )
        session.note("Reference", self.question.reference)
        if not submission.error:
            score, reason = self.judge.score(session, self.question, submission.tries[-1].decode(errors="replace"))
            session.note("Judge", reason)
            grade.update({"score": score, "judge_model": self.judge.model})
            grade["error"] = "judge-unusable" if score is None else None
        return grade
