"""An eval task as a task of a study."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from homeostat_bench import Request, Row, scratch_folder
from homeostat_bench import runner as engine
from homeostat_bench.runner import Arm, EndpointAgent, Fixture, Grade, Sandbox, Session, Submission, Workspace, lay_over
from homeostat_eval._tasks import prompts
from homeostat_eval._tasks.answers import score_folder
from homeostat_eval._tasks.task import Task
from homeostat_eval.attempt.answer import Desk, final_answer
from homeostat_eval.attempt.measures import values_of

KIND = "attempt"


@dataclass(frozen=True)
class Setting:
    """What is the same for all attempts of a study."""

    lay_desk: Callable[[Path, Task, Arm], Desk]
    """Lays out an empty folder, with the `homeostat` command at hand."""
    minutes: float
    skills: Mapping[str, str]
    """By arm, advice for an agent that has no other way of taking it."""


class Attempt(engine.Task):
    kind = KIND
    desk: Desk

    def __init__(self, task: Task, setting: Setting, measures: Sequence[str]) -> None:
        self.id, self.task, self.measures, self._setting = task.id, task, measures, setting

    def changes_since(self, row: Row) -> Iterator[str]:
        if row.prompt_hash == prompt_hash(self.task):
            return
        if self.task.family_name:
            yield f"{self.id} was attempted on another set, or a file in {self.task.path} has changed since"
        else:
            yield f"the request of {self.id} has changed (to attempt it again, delete its solutions)"

    @contextmanager
    def workspace(self, sandbox: Sandbox, arm: Arm) -> Iterator[Workspace]:
        with scratch_folder() as root:
            self.desk = self._setting.lay_desk(root, self.task, arm)
            given = {path.as_posix(): Fixture(path, content) for path, content in self.task.files().items()}
            lay_over(self.desk.work, {**given, **arm.files})
            with sandbox.workspace(self.desk.work, root=root) as workspace:
                yield workspace.with_env(self.desk.env)

    def attempt(self, session: Session, workspace: Workspace) -> Submission:
        reply = session.ask(self._request(session.arm), workspace, "coding")
        self.desk.require_watched(after_a_call=True)
        final = final_answer(self.desk, reply.text)
        return Submission((self.desk.first_draft() or final, final), reply.error, idle=not final)

    def _request(self, arm: Arm) -> Request:
        prompt, skill = self.task.instructions(self._setting.minutes), self._setting.skills.get(arm.name)
        if not isinstance(arm.agent, EndpointAgent):
            return Request(prompt=f"{skill}\n\n{prompt}" if skill else prompt, model=arm.model, cwd=self.desk.work)
        if not self.task.needs_shell:
            prompt, skill = prompts.reply_with_scenario(self.task.prompt), skill and prompts.NO_SHELL + skill
        return Request(prompt=prompt, model=arm.model, cwd=self.desk.work, system=skill)

    def grade(self, session: Session, submission: Submission) -> Grade:
        with scratch_folder() as folder:
            for name, content in zip((f"{self.id}.first", self.id), submission.tries, strict=True):
                (folder / f"{name}.yaml").write_bytes(content)
            (result,) = score_folder(folder, [self.task])
        values = values_of(result.first, result.final)
        return Grade({**values, "error": submission.error, "prompt_hash": prompt_hash(self.task)})


def prompt_hash(task: Task) -> str:
    return task.hash[:16]
