"""A question about the repository, whose answer a judge scores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from homeostat_bench._core.arm import Arm
from homeostat_bench._core.call import Request
from homeostat_bench._core.session import Session
from homeostat_bench._core.task import Grade, Submission
from homeostat_bench._core.workspace import Sandbox, Workspace
from homeostat_bench._system.snapshot import snapshot
from homeostat_bench._tasks.base import FileTask
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.models import Question
from homeostat_bench._tasks.workspaces import copy_of, files_of, lay_over_checkout, served


class QuestionTask(FileTask):
    kind = "question"
    measures = ("question_accuracy", "question_score")
    certain_calls = ("question", "judge")

    def __init__(self, question: Question, file: TaskFile, private: Sequence[Path]) -> None:
        super().__init__(question, file)
        self._question, self._private = question, private

    @contextmanager
    def workspace(self, sandbox: Sandbox, arm: Arm) -> Iterator[Workspace]:
        with copy_of(self.file.repo, self._private) as (folder, for_git):
            lay_over_checkout(folder, files_of(arm, self.file, folder, snapshot(folder) if self.file.rules else ()))
            with sandbox.with_image(self.image).workspace(folder, root=folder.parent) as workspace:
                yield served(arm, self.file, workspace.granted(for_git))

    def attempt(self, session: Session, workspace: Workspace) -> Submission:
        request = Request(prompt=self._question.prompt, model=session.arm.model, cwd=workspace.folder, access="read")
        reply = session.ask(request, workspace, "question")
        error = reply.error or (None if reply.text.strip() else "no-answer")
        return Submission((reply.text.encode(errors="replace"),), error, idle=bool(error))

    def grade(self, session: Session, submission: Submission) -> Grade:
        values, evidence = self.common_values(session, submission.error), {"Reference": self._question.reference}
        if submission.error:
            return Grade({**values, "score": 0}, evidence)
        score, reason = self.judge.score(session, self._question, submission.tries[-1].decode(errors="replace"))
        values |= {
            "score": score,
            "judge_model": self.judge.model,
            "error": "judge-unusable" if score is None else None,
        }
        return Grade(values, {**evidence, "Judge": reason})
