"""Writes a results folder so that a kill at any moment costs at most the run in progress."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from homeostat_bench._errors import BenchError
from homeostat_bench._rows import CONDITIONS, PLAN_FILE, MeasureName, Row, is_torn, plan_json, rows_file

_LOCK_FILE = ".lock"
_IGNORED = (*(f"{condition}-transcripts/" for condition in CONDITIONS), _LOCK_FILE)
_ONLY_FOR = {"question": {"score"}, "coding": {"grade", "outcome", "solved", "repeated_mistake", "corrections"}}


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Make the folder and keep other runners out of it. The lock ends with the process, however that ends."""
    if os.name != "posix":
        raise BenchError("Running tasks needs Linux or macOS. On Windows, use WSL.")
    import fcntl

    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / _LOCK_FILE).open("a")
    except OSError as error:
        raise BenchError(f"Cannot write to {folder}: {error.strerror}. Choose another folder with --out.") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BenchError(f"Another run is using {folder}. Wait for it, or choose another with --out.") from None
        yield


def prepare(out: Path, primary: MeasureName | None) -> None:
    """Record the primary measure, and keep transcripts out of git."""
    _replace(out / PLAN_FILE, plan_json(primary).encode())
    ignore = out / ".gitignore"
    lines = ignore.read_bytes().splitlines() if ignore.exists() else []
    if missing := [pattern.encode() for pattern in _IGNORED if pattern.encode() not in lines]:
        _replace(ignore, b"\n".join([*lines, *missing, b""]))
    for condition in CONDITIONS:
        if (file := rows_file(out, condition)).exists():
            file.open("ab").close()  # find out that it is read-only before a run is paid for


def save_transcript(out: Path, condition: str, name: str, text: str) -> None:
    folder = out / f"{condition}-transcripts"
    folder.mkdir(exist_ok=True)
    _replace(folder / f"{name}.md", text.encode(errors="replace"))


def append(out: Path, row: Row) -> None:
    other_kind = _ONLY_FOR["coding" if row.kind == "question" else "question"]
    fields = row.model_dump(mode="json", by_alias=True, exclude=other_kind)
    fields["calls"] = [call.model_dump(by_alias=True, exclude_none=True) for call in row.calls]
    with rows_file(out, row.condition).open("a+b") as file:
        file.seek(0)
        tail = file.read().rpartition(b"\n")[2]
        if tail and is_torn(tail):
            file.truncate(file.tell() - len(tail))
        elif tail:
            file.write(b"\n")
        file.write(json.dumps(fields, separators=(",", ":")).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def _replace(file: Path, content: bytes) -> None:
    partial = file.with_name(f"{file.name}.partial")
    with partial.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(file)
