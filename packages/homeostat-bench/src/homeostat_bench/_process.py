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
from typing import IO, Literal

import psutil

from homeostat_bench import _janitor
from homeostat_bench._errors import BenchError

MAX_OUTPUT_BYTES = 256 * 2**20
GRACE_S = 3.0
_POLL_S = 0.05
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
    ending: Ending
    code: int
    stdout: str
    stderr: str
    seconds: float


def child_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in (*_GIT_PLACES, "OLDPWD")}


def execute(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    timeout_s: float,
    *,
    stdin: str = "",
    tail_bytes: int = MAX_OUTPUT_BYTES,
    accept: Callable[[bytes], bool] = lambda output: True,
) -> Finished:
    """Run a command to its end, and end everything that it started.

    `accept` sees the output as it comes, and ends the command by returning False. Ctrl-C is
    returned rather than raised, so that the caller can still read what a cut call has cost.
    """
    _janitor_pipe()
    marker = f"{_MARKER}_{uuid.uuid4().hex[:8]}"
    # Output goes to files: a child that holds a pipe open would hold us too.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.monotonic()
        try:
            process = subprocess.Popen(
                [part.encode(errors="surrogateescape") for part in command],  # UTF-8 in any locale
                cwd=cwd,
                env={**env, "PWD": str(cwd), marker: "1"},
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
            _signal_group(process.pid, signal.SIGKILL)
            _janitor.end_marked(marker)
        return Finished(ending, process.wait(), _tail(out, tail_bytes), _tail(err, tail_bytes), seconds)


def _feed(pipe: IO[bytes], text: str) -> None:
    with suppress(BrokenPipeError), pipe:
        pipe.write(text.encode(errors="replace"))


def _watch(
    exited: threading.Event, deadline: float, out: IO[bytes], err: IO[bytes], accept: Callable[[bytes], bool]
) -> Ending:
    seen = 0
    while not exited.wait(_POLL_S):
        if time.monotonic() > deadline:
            return "timeout"
        if _size(out) + _size(err) > MAX_OUTPUT_BYTES:
            return "flooded"
        fresh = os.pread(out.fileno(), 2**20, seen)
        seen += len(fresh)
        if fresh and not accept(fresh):
            return "rejected"
    return "exited"


def _wind_down(pid: int, exited: threading.Event) -> None:
    """INT first, since only then does Claude Code report what it has spent."""
    family: list[psutil.Process] = []  # includes those that cleared their environment, and so our marker
    with suppress(psutil.Error):
        family = psutil.Process(pid).children(recursive=True)
    try:
        for request in (signal.SIGINT, signal.SIGTERM):
            _signal_group(pid, request)
            if exited.wait(GRACE_S):
                break
    finally:
        for member in family:
            with suppress(psutil.Error):
                member.kill()


def _signal_group(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _tail(file: IO[bytes], limit: int) -> str:
    file.seek(max(0, _size(file) - limit))
    return file.read().decode(errors="replace")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty temporary folder, removed however this process ends."""
    janitor = _janitor_pipe()
    folder = Path(tempfile.mkdtemp(prefix="work-")).resolve()
    note = json.dumps(str(folder)).encode() + b"\n"
    try:
        with suppress(BrokenPipeError):
            janitor.write(note)
        yield folder
    finally:
        _janitor.remove(folder)
        with suppress(BrokenPipeError):
            janitor.write(note)


@cache
def _janitor_pipe() -> IO[bytes]:
    if os.name != "posix":
        raise BenchError("Running tasks needs Linux or macOS. On Windows, use WSL.")
    janitor = subprocess.Popen(
        [sys.executable, "-P", _janitor.__file__, _MARKER],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert janitor.stdin
    atexit.register(janitor.stdin.close)
    return janitor.stdin
