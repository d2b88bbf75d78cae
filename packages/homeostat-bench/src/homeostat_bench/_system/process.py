"""Child processes and scratch folders that do not outlive their use."""

import atexit
import json
import os
import re
import shutil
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
from typing import IO, Literal

import psutil

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.stop import is_stopped
from homeostat_bench._core.workspace import Workspace
from homeostat_bench._system import janitor

MAX_OUTPUT_BYTES = 256 * 2**20
GRACE_S = 3.0
CANNOT_RUN = (126, 127)
"""A shell's exit codes for a program that it cannot find or start."""
_POLL_S = 0.05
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

Ending = Literal["exited", "timeout", "flooded", "rejected", "interrupted"]


@dataclass(frozen=True)
class Finished:
    """How a command ended. It was `flooded` if it printed too much, and `rejected` if the caller ended it."""

    ending: Ending
    code: int
    stdout: str
    stderr: str
    seconds: float

    def describe(self) -> str:
        how = f"It exited with code {self.code}" if self.ending == "exited" else f"It was ended ({self.ending})"
        return f"{how}: {self.stderr.strip()[-1000:]}" if self.stderr.strip() else f"{how}."


def child_environment() -> dict[str, str]:
    """It bears a mark by which the janitor finds the child, should this process be killed."""
    inherited = {name: value for name, value in os.environ.items() if name not in (*_GIT_PLACES, "OLDPWD")}
    return inherited | {_MARKER: "1"}


def find_program(name: str, advice: str) -> Path:
    found = shutil.which(name)
    if not found:
        raise BenchError(f"`{name}` is not on PATH. {advice}")
    return Path(found).absolute()


def installation_of(program: Path) -> Path:
    """What a program needs around it: its packages if npm installed it, and otherwise its own folder or itself."""
    real = program.resolve()
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    return packages[-1] if packages else real.parent.parent if real.parent.name == "bin" else real


def paths_in(command: str) -> list[Path]:
    """The files that a shell command names by their whole paths, such as a script."""
    words = re.findall(r"""'([~/][^']+)'|"([~/][^"]+)"|(?<![^\s=:<(])([~/][^\s;&|<>():]+)""", command)
    paths = (Path(os.path.expanduser("".join(word))) for word in words)  # noqa: PTH111 (never raises)
    return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113


def require_program(command: str, workspace: Workspace, who: str) -> None:
    """Raise `BenchError` if a shell command starts with a program that is not there."""
    program = command.split()[0]
    # A relative path may be the agent's to create.
    if re.fullmatch(r"(/[\w./+-]*)?\w[\w.+-]*", program):
        done = execute_or_raise(["/bin/sh", "-c", f"command -v {program}"], workspace, 60)
        if done.code:
            raise BenchError(f"{who} `{program}`, which is not on PATH. Install it, or mend the command.")


def execute(
    command: Sequence[str],
    workspace: Workspace,
    timeout_s: float,
    *,
    stdin: str = "",
    env: Mapping[str, str | None] | None = None,
    tail_bytes: int = MAX_OUTPUT_BYTES,
    accept: Callable[[bytes], bool] = lambda output: True,
) -> Finished:
    """Run a command to its end, and end everything that it started.

    `env` is set on top of the workspace's, where None removes a variable. `accept` is shown what has been printed
    since its last call, many times a second, and ends the command by returning False. Ctrl-C is returned rather
    than raised, so that the caller can still read what a cut call has cost.
    """
    _janitor_pipe()
    marker = f"{_MARKER}_{uuid.uuid4().hex[:8]}"
    cwd = workspace.folder
    variables = {**child_environment(), **workspace.env, **(env or {}), "PWD": str(cwd), marker: "1"}
    # Output goes to files: a child that holds a pipe open would hold us too.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.monotonic()
        try:
            process = subprocess.Popen(
                [
                    part.encode(errors="surrogateescape") for part in (*workspace.prefix, *command)
                ],  # UTF-8 in any locale
                cwd=cwd,
                env={name: value for name, value in variables.items() if value is not None},
                stdin=subprocess.PIPE,  # old versions of Claude Code lose streamed input from a file
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except OSError as error:
            raise BenchError(f"Cannot start {command[0]} in {cwd}: {error.strerror}.") from error
        exited = threading.Event()

        def wait() -> None:
            process.wait()
            exited.set()

        threading.Thread(target=wait, daemon=True).start()
        threading.Thread(target=_feed, args=(process.stdin, stdin), daemon=True).start()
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
            janitor.end_marked(marker)
        return Finished(ending, process.wait(), _tail(out, tail_bytes), _tail(err, tail_bytes), seconds)


def execute_or_raise(command: Sequence[str], workspace: Workspace, timeout_s: float) -> Finished:
    """For a command that costs nothing, so that Ctrl-C may simply be raised."""
    done = execute(command, workspace, timeout_s)
    if done.ending == "interrupted":
        raise KeyboardInterrupt
    return done


def _feed(pipe: IO[bytes], text: str) -> None:
    with suppress(BrokenPipeError), pipe:
        pipe.write(text.encode(errors="replace"))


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
    _tell_janitor(folder)  # first, so that there is no moment at which a kill would leave it behind
    try:
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        janitor.remove(folder)
        _tell_janitor(folder)


def _tell_janitor(folder: Path) -> None:
    with suppress(BrokenPipeError):
        _janitor_pipe().write(json.dumps(str(folder)).encode() + b"\n")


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
