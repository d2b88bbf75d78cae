"""Runs a task's checks and tests in a container on Harbor. What they mean is decided here, as without Harbor."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from homeostat_bench._core.arm import digest
from homeostat_bench._core.rows import Isolation
from homeostat_bench._core.workspace import Image, Sandbox, Workspace
from homeostat_bench._harbor.archives import changes, overlay, pack_checkout, tar_of, unpack_reports
from homeostat_bench._harbor.containers import Harbor, define, granted_variables, shared_archive
from homeostat_bench._harbor.definition import image_digest
from homeostat_bench._harbor.scripts import WORK, Outputs, Script
from homeostat_bench._harbor.waves import Order
from homeostat_bench._system.checkout import checkout
from homeostat_bench._system.history import History
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.image_leaks import require_no_answer_in_image
from homeostat_bench._tasks.installed import require_no_installed_copy
from homeostat_bench._tasks.models import CodingTask
from homeostat_bench._tasks.proof import Proofs
from homeostat_bench._tasks.tests import (
    _OWN_PYTEST_REPORT,
    _PYTEST_REPORT,
    Changed,
    SetupFailed,
    Tester,
    TestRun,
    set_up,
)


@contextmanager
def base_archive(past: History) -> Iterator[Path]:
    def pack(archive: Path) -> None:
        with checkout(past) as made:
            pack_checkout(made.folder, archive)

    with shared_archive((past.source, past.commit), pack) as archive:
        yield archive


@dataclass(frozen=True, kw_only=True)
class HarborTester(Tester):
    """Goes through a change twice: to note down the commands, and then to read what came of them."""

    file: TaskFile
    image: Image | None
    only: Sequence[str] | None = None
    """The commands of some rules, to run in place of the task's checks and tests."""

    @contextmanager
    def changed(self, patch: bytes) -> Iterator[Changed]:
        harbor = self.sandbox
        assert isinstance(harbor, Harbor)
        with scratch_folder() as scratch, ExitStack() as stack:
            with harbor.waves.working():
                order = self._order(
                    patch, scratch / f"tests-{uuid4().hex[:12]}", stack.enter_context(base_archive(self.past))
                )
            harbor.send(order)
            outputs = Outputs(order.folder / "prepare.tar")
            failure = self._failure(outputs, patch)
            with harbor.waves.working():
                folder = stack.enter_context(checkout(self.past)).folder
                left_out = self._apply(patch, folder)

            def lay_reports() -> None:
                if reports := outputs.read("reports.tar.gz"):
                    unpack_reports(reports, folder.parent, WORK)

            workspace = outputs.replaying(folder, lay_reports)
            if failure:
                yield Changed(workspace, left_out, replace(failure, left_out=left_out))
                return
            yield Changed(workspace, left_out, ended_services=lambda: outputs.ended_services(self.task.services))

    def _set_up(self, workspace: Workspace, patch: bytes) -> None:
        if self.trusted and not patch:
            require_no_answer_in_image(self.task.model_copy(update={"image": self.image}), self.file, _Given(workspace))
        set_up(self.task, workspace, self.network)

    def _failure(self, outputs: Outputs, patch: bytes) -> TestRun | None:
        """A set-up that fails is the change's fault only if it works without the change."""
        try:
            self._set_up(outputs.replaying(Path(WORK, "checkout")), patch)
            outputs.require_services(self.task.id, self.task.services)
        except SetupFailed as failed:
            if not patch:
                raise
            with replace(self, only=()).changed(b""):
                return TestRun(1, f"{str(failed).partition(chr(10))[2]}\n[The set-up failed with this change.]")
        return None

    def _order(self, patch: bytes, folder: Path, base: Path) -> Order:
        with checkout(self.past) as made:
            self._apply(patch, made.folder)
            files = overlay("change", changes(made.folder, made.pristine))
            script = Script(made.folder.name)
            script.add("lay", "change")
            self._set_up(script.noting(made.folder, must_succeed=True), patch)
            script.serve(self.task.services)
            self._note_commands(script, script.noting(made.folder))
        if self.only is None:
            files |= overlay("hidden", self.tests.files)
        folder.mkdir()
        define(folder, self.image, self.file, {})
        (folder / "given.tar.gz").write_bytes(tar_of({**files, "prepare.sh": script.text()}, compressed=True))
        return Order(folder, [base, folder / "given.tar.gz"], {"prepare": granted_variables(script.grant)})

    def _note_commands(self, script: Script, workspace: Workspace) -> None:
        changed = Changed(workspace, ())
        if self.only is not None:
            for command in self.only:
                self.check(changed, command, users_own=False)
            return
        if self.trusted:
            require_no_installed_copy(workspace)
        for command in self.task.grade.checks.values():
            self.check(changed, command)
        if self.task.grade.tests:
            name = glob.escape(workspace.folder.name)
            own = _OWN_PYTEST_REPORT.search(self.tests.cmd)
            report = self.tests.junit or (own and own[1])
            script.add("lay", "hidden")
            if self.tests.junit:
                script.add("remove_reports", f"{name}/{report}")
            self.test(changed)
            script.add("keep_reports", f"{name}/{report}" if report else _PYTEST_REPORT)


@dataclass(frozen=True)
class _Given:
    """A sandbox that has only this workspace."""

    only: Workspace
    isolation: Isolation = "harbor"

    def with_image(self, image: Image | None) -> "_Given":
        return self

    def workspace(self, folder: Path, *, root: Path | None = None) -> AbstractContextManager[Workspace]:
        return nullcontext(self.only)


class HarborProofs(Proofs):
    """Tasks come here without their images, since their hashes would ask this machine's engine for those."""

    def __init__(self, store: Path, file: TaskFile) -> None:
        super().__init__(store, file, self._tester)
        self._images = {task.id: task.image for task in file.tasks}

    def _tester(self, past: History, task: CodingTask, file: TaskFile, sandbox: Sandbox) -> Tester:
        image = self._images[task.id]
        return HarborTester(
            past, task, sandbox, file.network, exit_code_tells=False, trusted=True, file=file, image=image
        )

    def _key(self, task: CodingTask, sandbox: Sandbox) -> str:
        return digest([super()._key(task, sandbox), image_digest(self._images[task.id], self._file)])
