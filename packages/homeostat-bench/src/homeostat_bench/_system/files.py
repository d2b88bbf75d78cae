"""Writing files safely, and reading those that an agent could have tampered with."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path, PurePath, PurePosixPath

from filelock import FileLock, Timeout

from homeostat_bench._core.arm import Fixture, digest
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import PLAN_FILE
from homeostat_bench._system.janitor import remove

LOCK_FILE = ".lock"
PARTIAL_FILE = ".partial"
# Written while a plugin or a skill runs, and no part of what it is.
_BY_PRODUCTS = {".git", ".venv", "node_modules", "__pycache__", ".in_use", ".orphaned_at", ".DS_Store", ".system"}


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Make the folder and keep other runners out of it. The lock ends with the process, however that ends."""
    lock = FileLock(folder / LOCK_FILE, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise BenchError(f"Another run is using {folder}. Wait for it, or choose another with --out.") from None
    except OSError as error:
        raise BenchError(f"Cannot write to {folder}: {error.strerror}. Choose another folder with --out.") from error
    try:
        yield
    finally:
        lock.release()


def write_atomically(file: Path, content: bytes, *, private: bool = False) -> None:
    """A kill leaves the old file or the new. A folder has one writer at a time, whose next write clears the rest.

    A `private` file is readable by its owner alone.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(PARTIAL_FILE)
    with partial.open("wb") as stream:
        if private:
            os.fchmod(stream.fileno(), 0o600)
        elif file.exists():
            os.fchmod(stream.fileno(), stat.S_IMODE(file.stat().st_mode))
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(file)


def is_plain_file(file: Path, root: Path) -> bool:
    """Whether it is an ordinary file inside `root`. A link could lead out of a sandbox, and a pipe would block."""
    return Path(os.path.realpath(file)).is_relative_to(os.path.realpath(root)) and os.path.isfile(file)  # noqa: PTH113


def make_folder(root: Path, path: str | PurePath) -> Path:
    """Make `path` and all above it real folders that their owner may write, whatever was there."""
    folder = root
    for name in PurePosixPath(path).parts:
        folder /= name
        mode = folder.lstat().st_mode if os.path.lexists(folder) else 0
        if not stat.S_ISDIR(mode):
            folder.unlink(missing_ok=True)
            folder.mkdir()
        elif mode & stat.S_IRWXU != stat.S_IRWXU:
            folder.chmod(mode | stat.S_IRWXU)
    return folder


def make_room(root: Path, path: str | PurePath) -> Path:
    """Clear whatever is at `path`, and make real folders above it."""
    place = make_folder(root, PurePosixPath(path).parent) / PurePosixPath(path).name
    if place.is_dir() and not place.is_symlink():
        remove(place)
    place.unlink(missing_ok=True)
    return place


def lay_over(root: Path, files: Mapping[str, Fixture | None]) -> None:
    """Remove the paths that map to None, and then write the others. No link is followed."""
    for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
        if file and file.link:
            make_room(root, path).symlink_to(os.fsdecode(file.content))
        elif file:
            place = make_room(root, path)
            place.write_bytes(file.content)
            place.chmod(0o755 if file.executable else 0o644)
        elif os.path.lexists(root / path):
            make_room(root, path)


def digest_of(places: Iterable[Path]) -> str:
    """Of the names and contents of these files and folders, wherever they lie. Empty if there is no file."""
    found = [
        digest([str(index), file.relative_to(place).as_posix(), _file_digest(file, status.st_mtime_ns, status.st_size)])
        for index, place in enumerate(places)
        for file in _files_in(place, set())
        for status in [file.stat()]
    ]
    return digest(found) if found else ""


def holds_results(folder: Path) -> bool:
    """Whether a study has written to the folder, going by the files that only we write."""
    for name in (PLAN_FILE, f".{PLAN_FILE}"):  # among the eval's answers it is hidden, or it would be taken for one
        with suppress(OSError):
            if (folder / name).is_file() and (folder / name).read_bytes().startswith(b'{"format":'):
                return True
    return False


def _files_in(place: Path, seen: set[Path]) -> Iterator[Path]:
    if place.is_file():
        yield place
    elif place.is_dir() and place.resolve() not in seen and not holds_results(place):
        seen.add(place.resolve())  # links are followed, since skills are often linked in
        for entry in sorted(place.iterdir()):
            if entry.name not in _BY_PRODUCTS and entry.suffix != ".log" and not entry.name.endswith("_cache"):
                yield from _files_in(entry, seen)


@lru_cache(maxsize=50_000)
def _file_digest(file: Path, modified_ns: int, size: int) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
