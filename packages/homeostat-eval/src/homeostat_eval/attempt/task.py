"""An eval task as a task of a study."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from homeostat_bench import Reply, Request, Row, Stopped, scratch_folder
from homeostat_bench import runner as engine
from homeostat_bench.runner import Arm, EndpointAgent, Fixture, Grade, Sandbox, Session, Submission, Workspace, lay_over
from homeostat_eval._scoring.score import Score
from homeostat_eval._tasks import prompts
from homeostat_eval._tasks.answers import score_content
from homeostat_eval._tasks.task import Task, TaskError
from homeostat_eval.attempt.answer import Desk, final_answer
from homeostat_eval.attempt.measures import values_of
from homeostat_eval.attempt.versions import Saved, Version, VersionHistory, costs_so_far, watching

KIND = "attempt"
_LOG_RESTS_S = 2  # a log grows with every step, so its versions are where the assistant paused


@dataclass(frozen=True)
class Setting:
    """What is the same for all attempts of a study."""

    lay_desk: Callable[[Path, Task, Arm], Desk]
    """Lays out an empty folder, with the `homeostat` command at hand."""
    minutes: float
    skills: Mapping[str, str]
    """By arm, advice for an agent that has no other way of taking it."""
    cap_usd: float | None = None


@dataclass(frozen=True, kw_only=True)
class Answers(Submission):
    """`tries` are the first draft and the final answer. `contents` has a file for each of the history's versions."""

    history: VersionHistory
    contents: Sequence[bytes]


class Attempt(engine.Task):
    kind = KIND
    desk: Desk
    _score: Callable[[bytes], Score]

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
        self._score, limit_s = cache(partial(score_content, self.task)), 60 * self._setting.minutes
        with ExitStack() as stack:
            read = stack.enter_context(self._running_plant()) if self.task.is_live else self.desk.answer
            began = time.time()
            saved = stack.enter_context(watching(read, limit_s, _LOG_RESTS_S if self.task.is_live else 0))
            reply = session.ask(self._request(session.arm), workspace, "coding")
            ended = time.time() - began
        self.desk.require_watched(after_a_call=True)
        if self.task.is_live:
            first = final = saved[-1].content
        else:
            final = final_answer(self.desk, reply.text)
            first = self.desk.first_draft() or final
        if (saved[-1].content if saved else b"") != final:
            saved.append(Saved(final, ended))
        history = self._history(session, reply, began, saved)
        contents = [each.content for each in saved]
        return Answers((first, final), reply.error, idle=not final, history=history, contents=contents)

    @contextmanager
    def _running_plant(self) -> Iterator[Callable[[], bytes]]:
        """Gives a way to read its log, which lies outside all that the sandbox shows."""
        try:
            with scratch_folder() as ours, self.task.serve(self.desk.work, ours / self.task.answer_file):
                yield (ours / self.task.answer_file).read_bytes
        except TaskError as error:
            raise Stopped("setup", f"{self.id}: {error}") from None

    def _history(self, session: Session, reply: Reply, began: float, saved: Sequence[Saved]) -> VersionHistory:
        limit_s, charged = 60 * self._setting.minutes, [call.cost_usd for call in session.reservation.calls]
        seconds = [each.seconds for each in saved]
        costs = costs_so_far(reply, sum(charged), began, seconds) if charged else [None] * len(saved)
        versions = (
            Version(seconds=round(min(at, limit_s), 2), cost_usd=cost, score=result.score, success=result.success)
            for at, cost, result in zip(seconds, costs, (self._score(each.content) for each in saved), strict=True)
        )
        by_time = bool(charged) and not reply.spending
        return VersionHistory(
            limit_s=limit_s, cap_usd=self._setting.cap_usd, cost_by_time=by_time, versions=tuple(versions)
        )

    def _request(self, arm: Arm) -> Request:
        prompt, skill = self.task.instructions(self._setting.minutes), self._setting.skills.get(arm.name)
        if not isinstance(arm.agent, EndpointAgent):
            return Request(prompt=f"{skill}\n\n{prompt}" if skill else prompt, model=arm.model, cwd=self.desk.work)
        if not self.task.needs_shell:
            prompt, skill = prompts.reply_with_scenario(self.task.prompt), skill and prompts.NO_SHELL + skill
        return Request(prompt=prompt, model=arm.model, cwd=self.desk.work, system=skill)

    def grade(self, session: Session, submission: Submission) -> Grade:
        values = values_of(*map(self._score, submission.tries))
        return Grade({**values, "error": submission.error, "prompt_hash": prompt_hash(self.task)})


def prompt_hash(task: Task) -> str:
    return task.hash[:16]
