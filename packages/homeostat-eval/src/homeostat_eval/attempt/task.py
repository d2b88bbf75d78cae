"""An eval task in the form that the runner takes. It is scored later, from its folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from homeostat_bench import scratch_folder
from homeostat_bench.runner import Grade, Session, Submission, Workspace
from homeostat_eval._generated.sets import GeneratedTask
from homeostat_eval._tasks.task import Task
from homeostat_eval.attempt.writer import Condition, Desk, Writer


@dataclass
class Attempt:
    task: Task
    condition: Condition
    repeat: int
    folder: Path
    """Where its solutions go."""
    writer: Writer
    _desk: Desk = field(init=False, repr=False, compare=False)

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def certain_calls(self) -> Sequence[Literal["coding"]]:
        return ("coding",)

    @contextmanager
    def workspace(self, session: Session) -> Iterator[Workspace]:
        given = _public_files(self.task)
        with scratch_folder() as root:
            self._desk = desk = self.writer.desk(root, self.task, list(given.values()))
            laid = {Path(path): file.content for path, file in session.arm.files.items() if file}
            for path, content in (given | laid).items():
                (desk.work / path).parent.mkdir(parents=True, exist_ok=True)
                (desk.work / path).write_bytes(content)
            with session.sandbox.enclose(desk.work, [root]) as workspace:
                yield replace(workspace, env={**workspace.env, **desk.env})

    def attempt(self, session: Session, workspace: Workspace) -> Submission:
        reply = session.ask(self.writer.request(self.task, self.condition, self._desk), workspace, "coding")
        answers = self._desk.collect(reply.text)
        return Submission((answers.first, answers.final), reply.error)

    def grade(self, session: Session, submission: Submission) -> Grade:
        return Grade(kind="coding", error=submission.error)


def _public_files(task: Task) -> dict[Path, bytes]:
    files = task.path.rglob("*") if isinstance(task, GeneratedTask) else ()
    return {file.relative_to(task.path): file.read_bytes() for file in files if file.is_file()}
