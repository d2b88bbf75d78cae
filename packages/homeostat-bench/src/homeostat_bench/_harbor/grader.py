"""The verifier of an exported task. It runs in that task's second container, with a copy of this package.

So the reward comes from the code that grades every other run, proof included.
"""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from homeostat_bench._core.agent import AgentOptions, as_agent
from homeostat_bench._core.arm import Arm
from homeostat_bench._core.budget import Budget, Reservation
from homeostat_bench._core.call import Reply, Request
from homeostat_bench._core.session import Session
from homeostat_bench._core.task import Submission
from homeostat_bench._core.workspace import Workspace
from homeostat_bench._harbor.changes import change_between
from homeostat_bench._harbor.scripts import Outputs
from homeostat_bench._sandboxes.none import HostWorkspace, NoSandbox
from homeostat_bench._system.files import make_room
from homeostat_bench._system.git import names
from homeostat_bench._system.history import history
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._system.reuse import keeping_for_reuse
from homeostat_bench._tasks.coding import ChangeTask
from homeostat_bench._tasks.file import load_tasks
from homeostat_bench._tasks.models import CodingTask
from homeostat_bench._tasks.proof import Proofs


class _Nobody:
    """The agent has had its turn."""

    def ask(self, request: Request) -> Reply:
        raise NotImplementedError


class _InThisContainer(HostWorkspace):
    def with_one_loopback(self) -> AbstractContextManager[Workspace]:
        return nullcontext(self)


class _ThisContainer(NoSandbox):
    """It has a loopback of its own, so services can run in it.

    The base, the fix and the change take turns here. So that none finds what another has left, such as a database,
    each has a new home, and what it adds to the `temporary` folders is removed.
    """

    def __init__(self, temporary: Sequence[Path]) -> None:
        self._temporary = temporary

    @contextmanager
    def workspace(self, folder: Path, *, root: Path | None = None) -> Iterator[Workspace]:
        before = self._entries()
        with scratch_folder() as home:
            yield _InThisContainer(folder, env={"HOME": str(home)})
        for entry in self._entries() - before:
            make_room(entry.parent, entry.name)

    def _entries(self) -> set[Path]:
        return {entry for folder in self._temporary for entry in folder.glob("*")}


def grade(task_file: Path, artifacts: Path, verdict: Path, *temporary: Path) -> None:
    """Whatever is no fault of the agent's raises, which leaves no reward and so no score."""
    file = load_tasks(task_file)
    (task,) = file.tasks
    assert isinstance(task, CodingTask)
    started, ended = Outputs(artifacts / "started.tar"), Outputs(artifacts / "ended.tar")
    arms_files = names(os.fsdecode((artifacts / "arm.removed").read_bytes()))
    arm = Arm("", as_agent(_Nobody(), AgentOptions()))
    session = Session(arm, None, _ThisContainer(temporary), Budget(1), Reservation(0, 1), 0)
    with keeping_for_reuse(), scratch_folder() as scratch, history(file.repo, task.base) as past:
        patch = change_between(started, ended, task, past, arms_files).patch
        values = ChangeTask(task, file, Proofs(scratch / "proofs", file)).grade(session, Submission((patch,))).values
    (verdict / "change.patch").write_bytes(patch)
    (verdict / "grading.md").write_text("\n\n".join(session.notes), "utf-8", "replace")
    (verdict / "reward.txt").write_text("1" if values["solved"] else "0")


if __name__ == "__main__":
    tempfile.tempdir = tempfile.mkdtemp()  # keeps our own folders apart from what a workspace adds
    grade(*map(Path, sys.argv[1:]))
