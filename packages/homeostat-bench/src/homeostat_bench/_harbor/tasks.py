"""The kinds of task as they run on Harbor: a task file's own, and those that were written for Harbor."""

import shutil
import tarfile
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from homeostat_bench._core.arm import Arm, Fixture, digest
from homeostat_bench._core.call import Request, Stopped
from homeostat_bench._core.rows import Row
from homeostat_bench._core.session import Session
from homeostat_bench._core.task import Grade, Submission, Task
from homeostat_bench._core.workspace import Sandbox, Workspace
from homeostat_bench._harbor.archives import GIT_INDEX, overlay, pack_checkout, read_files
from homeostat_bench._harbor.changes import change_between, has_files, start_tracking
from homeostat_bench._harbor.containers import AgentRun, Start, define, shared_archive
from homeostat_bench._harbor.definition import image_digest
from homeostat_bench._harbor.results import REWARD
from homeostat_bench._harbor.scripts import WORK, Outputs, Script
from homeostat_bench._harbor.tester import HarborTester, base_archive
from homeostat_bench._sandboxes.none import NoSandbox
from homeostat_bench._system.checkout import Checkout, checkout
from homeostat_bench._system.files import digest_of
from homeostat_bench._system.history import History, history
from homeostat_bench._system.patches import Change, ChangeTracker
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._tasks.base import FileTask
from homeostat_bench._tasks.coding import ChangeTask, _readable
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.harbor import HarborFolder
from homeostat_bench._tasks.models import CodingTask, Question
from homeostat_bench._tasks.proof import Proofs
from homeostat_bench._tasks.question import QuestionTask
from homeostat_bench._tasks.services import Serving
from homeostat_bench._tasks.tests import Changed, Tester, set_up
from homeostat_bench._tasks.workspaces import files_of, lay_over_checkout
from homeostat_rules import Rule


class OnHarbor(Task):
    run: AgentRun
    """Set on each trial's own copy."""

    @property
    @abstractmethod
    def given(self) -> str:
        """A digest of all that it gives the agent."""

    @abstractmethod
    def start(self, arm: Arm) -> AbstractContextManager[Start]: ...

    def is_complete(self) -> bool:
        """Whether the container has given all that grading needs, besides the agent's own output."""
        return True

    @contextmanager
    def workspace(self, sandbox: Sandbox, arm: Arm) -> Iterator[Workspace]:
        with ExitStack() as stack:
            with self.run.harbor.waves.working():
                start = stack.enter_context(self.start(arm))
            yield self.run.workspace(None if self.run.is_kept else start)

    @contextmanager
    def paying(self, session: Session) -> Iterator[None]:
        """A run that an earlier invocation paid for has its cost in its row, but takes nothing from this budget."""
        budget = session.budget
        session.budget = self.run.harbor.already_paid if self.run.is_kept else budget
        try:
            yield
        finally:
            session.budget = budget


def arms_overlay(arm: Arm, file: TaskFile, made: Checkout) -> tuple[dict[str, Fixture | None], list[str]]:
    """What to lay over a checkout, with what keeps git from noticing it. And the arm's own paths among those."""
    files = files_of(arm, file, made.folder, made.past.blobs)
    lay_over_checkout(made.folder, files)
    return {**files, **read_files(made.folder, [GIT_INDEX, ".git/info/exclude"] if files else [])}, list(files)


class _FromTheFile(OnHarbor, FileTask):
    """Its entry is without its image, since its hashes would ask this machine's engine for that."""

    @cached_property
    def task_hash(self) -> str:
        return digest([super().task_hash, image_digest(self.image, self.file)])

    @cached_property
    def prompt_hash(self) -> str:
        return digest([super().prompt_hash, image_digest(self.image, self.file)])

    @property
    def given(self) -> str:
        return self.prompt_hash

    def define(self, folder: Path, agent: Mapping[str, Any]) -> None:
        define(folder, self.image, self.file, agent)


class HarborChange(_FromTheFile, ChangeTask):
    """There are no corrections, since the agent's container is gone by the time its change is tested."""

    _rule_commands: Sequence[str] | None = None

    def __init__(self, task: CodingTask, file: TaskFile, proofs: Proofs) -> None:
        super().__init__(task.model_copy(update={"max_feedback": 0, "image": None}), file, proofs)
        self.image = task.image
        self.measures = [name for name in self.measures if name != "coding_corrections"]

    def is_complete(self) -> bool:
        return has_files(self.run.outputs)

    @contextmanager
    def start(self, arm: Arm) -> Iterator[Start]:
        task, network = self._task, self.file.network
        with history(self.file.repo, task.base) as past, base_archive(past) as base:
            with checkout(past) as made:
                laid, ignored = arms_overlay(arm, self.file, made)
                script = Script(made.folder.name)
                set_up(task, script.noting(made.folder, must_succeed=True), network)
            script.add("lay", "arm")
            start_tracking(script, task, past)
            self._tracker = _Mirrored(self.run, task, past, ignored)
            files, tracked = overlay("arm", laid), list(past.blobs)
            yield Start(script, past.source.name, self.define, [base], files, tracked, self._require_set_up)

    def _require_set_up(self, prepared: Outputs) -> None:
        set_up(self._task, prepared.replaying(Path(WORK, "checkout")), self.file.network)
        prepared.require_services(self.id, self._task.services)

    def attempt(self, session: Session, workspace: Workspace) -> Submission:
        self._serving = _Served(workspace, run=self.run, names=list(self._task.services))
        with self.paying(session):
            return ChangeTask.attempt(self, session, workspace)

    def _by_commands(self, session: Session, submission: Submission) -> dict[str, Any]:
        return {**super()._by_commands(session, submission), "corrections": None}

    @contextmanager
    def _changed(self, session: Session, patch: bytes) -> Iterator[tuple[Tester, Changed]]:
        proof = self._proofs.of(self._task, session.sandbox)
        with history(self.file.repo, self._task.base) as past:
            known = (self.file.network, proof.counts, proof.exit_code_tells)
            tester = HarborTester(
                past, self._task, session.sandbox, *known, file=self.file, image=self.image, only=self._rule_commands
            )
            with tester.changed(patch) as changed:
                yield tester, changed

    def _held_to_the_rules(self, session: Session, patch: bytes) -> tuple[dict[str, str], str]:
        """The commands of the rules that apply are found first, so that one container can run them all."""
        assert self.file.rules
        commands: list[str] = []

        def note(rule: Rule) -> tuple[bool | None, str]:
            commands.append(rule.check.value if rule.check else "")
            return None, ""

        self.file.rules.outcomes(_readable(patch), run=note, judge=lambda rule: (None, ""))
        self._rule_commands = commands
        return super()._held_to_the_rules(session, patch)


@dataclass(frozen=True, kw_only=True)
class _Served(Serving):
    run: AgentRun
    names: Sequence[str]

    def ended(self) -> dict[str, str]:
        return self.run.outputs.ended_services(self.names)


class _Mirrored(ChangeTracker):
    def __init__(self, run: AgentRun, task: CodingTask, past: History, ignored: Sequence[str]) -> None:
        self._run, self._task, self._past, self._ignored = run, task, past, ignored

    def change(self) -> Change:
        try:
            with self._run.harbor.waves.working():
                return change_between(self._run.prepared, self._run.outputs, self._task, self._past, self._ignored)
        except (tarfile.TarError, EOFError) as error:
            self._run.outputs.archive.unlink()  # or the next invocation would keep it
            raise Stopped("server", f"The agent's files came back damaged ({error}), so the run is no score.") from None


class HarborQuestion(_FromTheFile, QuestionTask):
    def __init__(self, question: Question, file: TaskFile, private: Sequence[Path]) -> None:
        super().__init__(question.model_copy(update={"image": None}), file, private)
        self.image = question.image

    @contextmanager
    def start(self, arm: Arm) -> Iterator[Start]:
        def pack(archive: Path) -> None:
            with QuestionTask(self._question, self.file, self._private).workspace(NoSandbox(), arm) as copy:
                pack_checkout(copy.folder, archive)

        name = self.file.repo.name
        with shared_archive((self.file.repo, "as it is", arm.name), pack) as archive:
            yield Start(Script(name), name, self.define, [archive])

    def attempt(self, session: Session, workspace: Workspace) -> Submission:
        with self.paying(session):
            return QuestionTask.attempt(self, session, workspace)


class HarborsOwn(OnHarbor):
    """It keeps its own image, network, time limit and verifier. Only the agent is ours."""

    kind = "harbor"
    measures = (REWARD,)

    def __init__(self, entry: HarborFolder, file: TaskFile) -> None:
        self.id, self._entry, self._file = entry.id, entry, file

    @cached_property
    def given(self) -> str:
        return digest_of([self._entry.folder])

    def changes_since(self, row: Row) -> Iterator[str]:
        if row.task_hash != self.given:
            yield f"the task {self.id} has changed"

    def is_complete(self) -> bool:
        return (result := self.run.result) is not None and not result.trouble

    @contextmanager
    def start(self, arm: Arm) -> Iterator[Start]:
        def copy(folder: Path, agent: Mapping[str, Any]) -> None:
            shutil.copytree(self._entry.folder, folder, symlinks=True, dirs_exist_ok=True)

        with scratch_folder() as empty:
            files = files_of(arm, self._file, empty, ())
        script = Script(None)
        script.add("lay", "arm")
        yield Start(script, None, copy, files=overlay("arm", files), timeout_s=self._entry.timeout_s)

    def attempt(self, session: Session, workspace: Workspace) -> Submission:
        request = Request(prompt=self._entry.prompt, model=session.arm.model, cwd=workspace.folder)
        with self.paying(session):
            reply = session.ask(request, workspace, "coding")
        return Submission((reply.text.encode(errors="replace"),), reply.error, idle=bool(reply.error))

    def grade(self, session: Session, submission: Submission) -> Grade:
        result = self.run.result
        if not result or result.trouble:
            said = (result.message or "It gave no reward.") if result else "Harbor's job was cut short."
            raise Stopped("server", f"The verifier of {self.id} did not finish, so the run is no score. {said}")
        values = {
            **result.rewards,
            "error": submission.error,
            "task_hash": self.given,
            "prompt_hash": self.given,
        }
        return Grade(values, {"Rewards": "\n".join(f"{name}: {value:g}" for name, value in result.rewards.items())})
