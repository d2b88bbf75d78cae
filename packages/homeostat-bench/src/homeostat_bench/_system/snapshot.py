"""Tells which files in a folder have changed, by their status alone.

Git could, but it would obey whatever an agent has left in the folder: a pipe named `.gitignore` hangs it.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path

Status = tuple[int, int, int, int]
"""Mode, size, inode and the time of the last change, which no program can set."""
Snapshot = dict[str, Status]
"""By path, for everything but git's own data. Of a folder only the mode counts."""


def status_of(found: os.stat_result) -> Status:
    if stat.S_ISDIR(found.st_mode):
        return found.st_mode, 0, 0, 0
    return found.st_mode, found.st_size, found.st_ino, found.st_ctime_ns


def snapshot(root: Path, *, with_git: bool = False) -> Snapshot:
    """A folder that its owner has locked is opened again. `with_git` lists each `.git`, but nothing in it."""
    found: Snapshot = {}
    ahead = [("", root.lstat().st_mode)] if os.path.isdir(root) and not root.is_symlink() else []  # noqa: PTH112
    while ahead:
        folder, mode = ahead.pop()
        with suppress(OSError):
            if mode & stat.S_IRWXU != stat.S_IRWXU:
                (root / folder).chmod(mode | stat.S_IRWXU)
            for entry in os.scandir(f"{root}/{folder}"):
                if entry.name == ".git" and not with_git:
                    continue
                found[folder + entry.name] = status = status_of(entry.stat(follow_symlinks=False))
                if stat.S_ISDIR(status[0]) and entry.name != ".git":
                    ahead.append((f"{folder}{entry.name}/", status[0]))
    return found


def differences(old: Snapshot, new: Snapshot) -> set[str]:
    return {path for path, _ in old.items() ^ new.items()}


def is_storable(status: Status | None) -> bool:
    """Whether it is a file or a link, which are all that git can hold."""
    return status is not None and (stat.S_ISREG(status[0]) or stat.S_ISLNK(status[0]))
