"""Checkouts of a history. A large one is put back as it was and used again, which costs a tenth of making it."""

import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from homeostat_bench._system.files import make_room
from homeostat_bench._system.git import git, git_bytes
from homeostat_bench._system.history import History
from homeostat_bench._system.janitor import remove
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._system.reuse import reused
from homeostat_bench._system.snapshot import Snapshot, differences, snapshot, status_of

LEAST_ENTRIES_TO_REUSE = 2_000


@dataclass(frozen=True)
class Checkout:
    """Named like the user's own. The folder above it is empty, and goes with it."""

    past: History
    folder: Path
    pristine: Snapshot


@dataclass
class _Spare:
    """A checkout from which all that was touched has been taken out."""

    folder: Path
    index: bytes
    entries: Snapshot
    blobs: dict[str, str]
    made_ns: int


@dataclass
class _Shelf:
    folder: Path
    spares: list[_Spare] = field(default_factory=list)


@contextmanager
def _new_shelf() -> Iterator[_Shelf]:
    with scratch_folder() as folder:
        yield _Shelf(folder)


@contextmanager
def checkout(past: History) -> Iterator[Checkout]:
    with reused(("spares", past.source), _new_shelf) as shelf, scratch_folder() as root:
        folder, spare = root / past.source.name, None
        with suppress(IndexError):
            spare = shelf.spares.pop()
        if spare and not past.submodules and _attributes(spare.blobs) == _attributes(past.blobs):
            made_ns, pristine = spare.made_ns, _restore(spare, past, folder)
        else:
            if spare:
                remove(spare.folder)
            _check_out(past, folder)
            made_ns, pristine = time.time_ns(), snapshot(folder)
        index = (folder / ".git" / "index").read_bytes()
        yield Checkout(past, folder, pristine)
        if len(pristine) >= LEAST_ENTRIES_TO_REUSE and not past.submodules and not folder.is_symlink():
            with suppress(OSError):  # it is then simply not used again
                untouched = _take_out_what_was_touched(folder, pristine)
                shelved = folder.rename(shelf.folder / root.name)
                shelf.spares.append(_Spare(shelved, index, untouched, past.blobs, made_ns))


def _check_out(past: History, folder: Path, index: bytes | None = None) -> None:
    """Its `.git` borrows the history's objects, which it cannot change in a sandbox."""
    data = folder / ".git"
    shutil.copytree(past.store, data, ignore=shutil.ignore_patterns("*.pack", "*.idx", "*.rev", "attributes"))
    (data / "objects" / "info" / "alternates").write_bytes(os.fsencode(past.store / "objects"))
    (data / "HEAD").write_text(f"{past.commit}\n")
    with (data / "config").open("a") as config:
        config.write("[core]\n\tbare = false\n")
    if index:
        (data / "index").write_bytes(index)
    git(folder, "read-tree", "--reset", "-u", past.commit)
    for path, inner in past.submodules.items():
        _check_out(inner, folder / path)


def _take_out_what_was_touched(folder: Path, pristine: Snapshot) -> Snapshot:
    now = snapshot(folder, with_git=True)
    touched = differences(pristine, now)
    for path in sorted(touched & now.keys()):
        if os.path.lexists(folder / path):
            make_room(folder, path)
    # A folder that had to go took its files with it.
    folders = tuple(f"{path}/" for path in touched if path in pristine and stat.S_ISDIR(pristine[path][0]))
    return {path: status for path, status in pristine.items() if path not in touched and not path.startswith(folders)}


def _restore(spare: _Spare, past: History, folder: Path) -> Snapshot:
    spare.folder.rename(folder)
    _check_out(past, folder, spare.index)
    written = {path for path, _ in spare.blobs.items() ^ past.blobs.items()} | (
        past.blobs.keys() - spare.entries.keys()
    )
    entries = dict(spare.entries)
    folders = {str(above) for path in written for above in PurePosixPath(path).parents[:-1]}
    for path in written | folders:
        entries.pop(path, None)
        with suppress(FileNotFoundError, NotADirectoryError):
            # Or else the newest files would be the very ones that an earlier run has changed.
            os.utime(folder / path, ns=(spare.made_ns, spare.made_ns), follow_symlinks=False)
            entries[path] = status_of((folder / path).lstat())
    git_bytes(folder, "update-index", "-q", "--refresh", codes=None)
    return entries


def _attributes(blobs: dict[str, str]) -> dict[str, str]:
    """They decide how the other files are written."""
    return {path: blob for path, blob in blobs.items() if path.endswith(".gitattributes")}
