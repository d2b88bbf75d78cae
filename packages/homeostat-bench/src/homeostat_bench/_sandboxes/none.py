"""No sandbox: commands run as the user. Its workspace is also the base of the others."""

import errno
import os
import shutil
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Isolation
from homeostat_bench._core.workspace import MAX_OUTPUT_BYTES, Finished, Grant, Image, Sandbox, Workspace
from homeostat_bench._system.files import is_plain_file, make_room
from homeostat_bench._system.process import Launch, child_environment, supervise

LEAST_FREE_BYTES = 50_000_000
BARE_PYTHON = (os.path.realpath(sys.executable), "-I", "-S")
"""For our helper scripts. It starts in about 10 ms."""
_REAPER = (*BARE_PYTHON, str(Path(__file__).with_name("reaper.py"))) if sys.platform == "linux" else ()
_NEEDS_A_SANDBOX = "Without a sandbox, {}. Leave out --no-sandbox."


@dataclass
class DiskWatch:
    """Notices that the disk was full while a command ran, since whatever failed then is no fault of the agent's."""

    folder: Path
    was_full: bool = False

    def look(self) -> None:
        with suppress(FileNotFoundError):  # the agent has removed its own folder
            self.was_full |= shutil.disk_usage(self.folder).free < LEAST_FREE_BYTES

    def require_space(self) -> None:
        self.look()
        if self.was_full:
            raise BenchError(
                f"The disk that holds {self.folder} ran out of space, so this run says nothing about the agent. "
                "Make room there, or set TMPDIR to a folder on a larger disk."
            )


@dataclass(frozen=True)
class HostWorkspace:
    folder: Path
    disk: DiskWatch | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    grant: Grant = field(default_factory=Grant)
    refused_hosts: Counter[str] = field(default_factory=Counter)

    @property
    def isolated(self) -> bool:
        return False

    def exec(
        self,
        command: Sequence[str],
        timeout_s: float,
        *,
        stdin: str = "",
        env: Mapping[str, str | None] | None = None,
        tail_bytes: int = MAX_OUTPUT_BYTES,
        accept: Callable[[bytes], bool] | None = None,
    ) -> Finished:
        disk = self.disk or DiskWatch(self.folder)
        disk.require_space()
        # An earlier command may have removed the folder, or locked itself out of it.
        self.folder.mkdir(parents=True, exist_ok=True)
        if not os.access(self.folder, os.R_OK | os.X_OK):
            self.folder.chmod(stat.S_IRWXU)

        def watch(output: bytes) -> bool:
            disk.look()
            return accept is None or accept(output)

        with self._launch(command, {**self.env, **(env or {}), "PWD": str(self.folder)}) as launch:
            done = supervise(launch, timeout_s, stdin, tail_bytes, watch)
            launch.verify(done)
        disk.was_full |= done.code != 0 and os.strerror(errno.ENOSPC) in done.stderr
        return done

    def _launch(self, command: Sequence[str], env: Mapping[str, str | None]) -> AbstractContextManager[Launch]:
        variables = {name: value for name, value in {**child_environment(), **env}.items() if value is not None}
        return nullcontext(Launch([*_REAPER, *command], self.folder, variables))

    def read(self, path: str | Path, most_bytes: int = MAX_OUTPUT_BYTES) -> bytes | None:
        file = self.outside(self.folder / path)
        if is_plain_file(file, self._bounds(file)):
            with suppress(OSError), file.open("rb") as stream:
                return stream.read(most_bytes)
        return None

    def _bounds(self, file: Path) -> Path:
        """The folder out of which no link may lead a read of this file."""
        return Path("/")

    def write(self, path: str | Path, content: bytes) -> None:
        make_room(self.folder, path).write_bytes(content)

    def outside(self, path: Path) -> Path:
        return path

    def with_one_loopback(self) -> AbstractContextManager[Workspace]:
        raise BenchError(_NEEDS_A_SANDBOX.format("`services` could meet each other's ports, or your own database's"))

    def with_env(self, env: Mapping[str, str]) -> Self:
        return replace(self, env={**self.env, **env})

    def granted(self, grant: Grant) -> Self:
        return replace(self, grant=self.grant + grant, refused_hosts=Counter())


class NoSandbox:
    isolation: Isolation = "none"

    def with_image(self, image: Image | None) -> Sandbox:
        if image:
            raise BenchError(_NEEDS_A_SANDBOX.format(f"a task cannot have its image {image}"))
        return self

    @contextmanager
    def workspace(self, folder: Path, *, root: Path | None = None) -> Iterator[Workspace]:
        disk = DiskWatch(root or folder)
        yield HostWorkspace(folder, disk)
        disk.require_space()
