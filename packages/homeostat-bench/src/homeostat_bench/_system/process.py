"""Child processes and scratch folders that do not outlive their use."""

import atexit
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

import psutil

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.stop import is_stopped
from homeostat_bench._core.workspace import MAX_OUTPUT_BYTES, Ending, Finished
from homeostat_bench._system import janitor

GRACE_S = 3.0
_POLL_S = 0.05
_MEMORY_POLL_S = 0.5
_STARTING = threading.Lock()
_MARKER = f"HOMEOSTAT_CHILD_{uuid.uuid4().hex[:12]}"
# Set when we run from a git hook or alias; they would aim a child's git at the user's repository.
_GIT_PLACES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
)


@dataclass(frozen=True)
class Launch:
    """A process as it is really started, with whatever a sandbox puts around its command."""

    arguments: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    pass_fds: Sequence[int] = ()
    contained: bool = False
    """Whether all that it starts is sure to end with it."""
    memory_bytes: int | None = None
    """The most that it and its children may use, where nothing else limits that."""
    verify: Callable[[Finished], None] = lambda done: None
    """Raises `BenchError` if it was the sandbox that failed, and not the command."""


def child_environment() -> dict[str, str]:
    """It bears a mark by which the janitor finds the child, should this process be killed."""
    inherited = {name: value for name, value in os.environ.items() if name not in (*_GIT_PLACES, "OLDPWD")}
    return inherited | {_MARKER: "1"}


def supervise(
    launch: Launch, timeout_s: float, stdin: str, tail_bytes: int, accept: Callable[[bytes], bool]
) -> Finished:
    """Run a process under the rules of `Workspace.exec`."""
    _janitor_pipe()
    marker = f"{_MARKER}_{uuid.uuid4().hex[:8]}"
    # Files and not pipes, since a child that holds a pipe open would hold us too.
    with _anonymous_file() as given, _anonymous_file() as out, _anonymous_file() as err:
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        start = time.monotonic()
        try:
            process = subprocess.Popen(
                [part.encode(errors="surrogateescape") for part in launch.arguments],  # UTF-8 in any locale
                cwd=launch.cwd,
                env={**launch.env, marker: "1"},
                stdin=given,
                stdout=out,
                stderr=err,
                pass_fds=launch.pass_fds,
                start_new_session=True,
            )
        except OSError as error:
            raise BenchError(f"Cannot start {launch.arguments[0]} in {launch.cwd}: {error.strerror}.") from error
        exited = threading.Event()

        def wait() -> None:
            process.wait()
            exited.set()

        threading.Thread(target=wait, daemon=True).start()
        if launch.memory_bytes:
            threading.Thread(target=_limit_memory, args=(process.pid, launch.memory_bytes, exited), daemon=True).start()
        try:
            try:
                ending = _watch(exited, start + timeout_s, out, err, accept)
            except KeyboardInterrupt:
                ending = "interrupted"
            seconds = time.monotonic() - start
            if not exited.is_set():
                _wind_down(process.pid, exited)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            if not launch.contained:
                janitor.end_marked(marker)
        return Finished(ending, process.wait(), _tail(out, tail_bytes), _tail(err, tail_bytes), seconds)


def _anonymous_file() -> IO[bytes]:
    """In memory where the system allows, so that a command can still say that the disk is full."""
    return os.fdopen(os.memfd_create("stream"), "r+b") if sys.platform == "linux" else tempfile.TemporaryFile()


def _watch(
    exited: threading.Event, deadline: float, out: IO[bytes], err: IO[bytes], accept: Callable[[bytes], bool]
) -> Ending:
    seen = 0
    while not exited.wait(_POLL_S):
        if is_stopped():
            return "interrupted"
        if time.monotonic() > deadline:
            return "timeout"
        if _size(out) + _size(err) > MAX_OUTPUT_BYTES:
            return "flooded"
        fresh = os.pread(out.fileno(), 2**20, seen)
        seen += len(fresh)
        if not accept(fresh):
            return "rejected"
    return "exited"


def _limit_memory(pid: int, most_bytes: int, exited: threading.Event) -> None:
    """Kills the largest process when they pass the limit together, as Linux does in a container.

    A limit of Linux's own needs a cgroup, which few users may make, or counts address space, which Node and Java hoard.
    """
    while not exited.wait(_MEMORY_POLL_S):
        with suppress(psutil.Error, OSError):  # one has just ended
            family = psutil.Process(pid).children(recursive=True)
            # The resident size is quick to read, but counts shared pages once for each process.
            if sum(member.memory_info().rss for member in family) > most_bytes:
                used = {member: member.memory_full_info().pss for member in family}
                if sum(used.values()) > most_bytes:
                    max(used, key=used.__getitem__).kill()


def _wind_down(pid: int, exited: threading.Event) -> None:
    """INT first, since only then does Claude Code report what it has spent."""
    family: list[psutil.Process] = []  # includes those that cleared their environment, and so our marker
    with suppress(psutil.Error):
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    try:
        for request in (signal.SIGINT, signal.SIGTERM):
            for member in family:
                with suppress(psutil.Error, OSError):
                    # The sandbox would die of the signal, and take the agent with it before that has reported.
                    if os.getpgid(member.pid) == pid and member.name() != "bwrap":
                        member.send_signal(request)
            if exited.wait(GRACE_S):
                break
    finally:
        for member in family:
            with suppress(psutil.Error):
                member.kill()


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _tail(file: IO[bytes], limit: int) -> str:
    file.seek(max(0, _size(file) - limit))
    return file.read().decode(errors="replace")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty temporary folder, removed however this process ends."""
    folder = Path(tempfile.gettempdir(), f"work-{uuid.uuid4().hex[:12]}").resolve()
    _tell_janitor(str(folder))  # first, so that there is no moment at which a kill would leave it behind
    try:
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        janitor.remove(folder)
        _tell_janitor(str(folder))


@contextmanager
def cleaned_up_by(command: Sequence[str]) -> Iterator[None]:
    """Runs the command at the end, however this process ends."""
    _tell_janitor(command)
    try:
        yield
    finally:
        janitor.run(command)
        _tell_janitor(command)


def _tell_janitor(chore: str | Sequence[str]) -> None:
    with suppress(BrokenPipeError):
        _janitor_pipe().write(json.dumps(chore).encode() + b"\n")


def _janitor_pipe() -> IO[bytes]:
    with _STARTING:
        return _start_janitor()


@cache
def _start_janitor() -> IO[bytes]:
    if os.name != "posix":
        raise BenchError("Running tasks needs Linux or macOS. On Windows, use WSL.")
    process = subprocess.Popen(
        [sys.executable, "-P", janitor.__file__, _MARKER],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin
    atexit.register(process.stdin.close)
    return process.stdin
