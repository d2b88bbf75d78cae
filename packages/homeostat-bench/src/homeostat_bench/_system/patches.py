"""Takes the change in a checkout as a patch, and applies a patch to another checkout.

Git is never run in a folder that an agent has had. It gets copies of the changed files, and the history's own store.
"""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from homeostat_bench._system.checkout import Checkout
from homeostat_bench._system.files import is_plain_file, make_room
from homeostat_bench._system.git import git_bytes, names
from homeostat_bench._system.history import History, history
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._system.snapshot import Snapshot, differences, is_storable, snapshot

LARGEST_FILE = 10_000_000
LARGEST_CHANGE = 50_000_000


@dataclass(frozen=True)
class _Index:
    """A git index of our own, with an empty work tree. A submodule's files are files like any other in it."""

    folder: Path
    env: dict[str, str]

    def git(self, *arguments: str, codes: tuple[int, ...] | None = (0,), stdin: bytes = b"") -> bytes:
        return git_bytes(self.folder, *arguments, codes=codes, stdin=stdin, env=self.env)

    def fill(self, past: History) -> str:
        """Make it hold the files of `past`, and return their tree."""
        self.git("read-tree", past.commit)
        for path, inner in past.nested():
            self.git("update-index", "--force-remove", "--", path)
            self.git("read-tree", f"--prefix={path}/", inner.commit)
        return self.tree() if past.submodules else past.commit

    def tree(self) -> str:
        return self.git("write-tree").decode().strip()

    def diff(self, old: str) -> bytes:
        return self.git("diff-index", "--cached", "-p", "--binary", "-M", old)


@contextmanager
def _index(past: History, *others: History) -> Iterator[_Index]:
    """What it stores is its own, so that no run's change reaches the history that later runs get."""
    with scratch_folder() as root:
        for name in ("files", "objects"):
            (root / name).mkdir()
        stores = (store for one in (past, *others) for store in one.stores)
        env = {
            "GIT_DIR": str(past.store),
            "GIT_WORK_TREE": str(root / "files"),
            "GIT_INDEX_FILE": str(root / "index"),
            "GIT_OBJECT_DIRECTORY": str(root / "objects"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(str(store / "objects") for store in stores),
        }
        yield _Index(root / "files", env)


def _joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


@dataclass(frozen=True)
class Change:
    patch: bytes
    too_large: tuple[str, ...] = ()
    """The files that were left out of it for their size."""


class ChangeTracker:
    """Tells what has changed in a checkout from now on, leaving out the paths that are `ignored`."""

    def __init__(self, checkout: Checkout, ignored: Sequence[str] = (), *, set_up: bool = True) -> None:
        """Without `set_up`, nothing but the `ignored` paths has been touched so far."""
        self._past, self._folder, self._ignored = checkout.past, checkout.folder, ignored
        self._start = snapshot(self._folder) if set_up else checkout.pristine
        made = self._counted(differences(checkout.pristine, self._start), self._start)
        # A file that the set-up wrote, and that the agent has only written again, is no change.
        self._as_set_up = {path: self._content(path, self._start) for path in made}

    def change(self) -> Change:
        """From the base commit, and not from what the set-up made of it, so that it applies to a plain checkout."""
        now = snapshot(self._folder)
        paths = self._counted(differences(self._start, now), now)
        paths -= {path for path in paths & self._as_set_up.keys() if self._as_set_up[path] == self._content(path, now)}
        present, too_large, total = list[str](), list[str](), 0
        for size, path in sorted((now[path][1], path) for path in paths if is_storable(now.get(path))):
            total += size
            (present if size <= LARGEST_FILE and total <= LARGEST_CHANGE else too_large).append(path)
        paths.difference_update(too_large)
        if not paths:
            return Change(b"", tuple(too_large))
        with _index(self._past) as index:
            base = index.fill(self._past)
            self._copy(present, now, index.folder)
            index.git("update-index", "--force-remove", "-z", "--stdin", stdin=_joined(paths.difference(present)))
            index.git("update-index", "--add", "--replace", "-z", "--stdin", stdin=_joined(present))
            return Change(index.diff(base), tuple(too_large))

    def _counted(self, changed: set[str], now: Snapshot) -> set[str]:
        """Those that git would take. A file that it ignores counts once it has been added by force."""
        changed = {path for path in changed if not any(map(PurePosixPath(path).is_relative_to, self._ignored))}
        tracked = changed & self._past.blobs.keys()
        new = {path for path in changed - tracked if is_storable(now.get(path))}
        if not new:
            return tracked
        with _index(self._past) as index:
            rules = [path for path in now if path.rpartition("/")[2] == ".gitignore" and stat.S_ISREG(now[path][0])]
            self._copy([path for path in rules if now[path][1] <= LARGEST_FILE], now, index.folder)
            asked = _joined(f"./{path}" for path in new)  # so that no name is taken for a pathspec's magic
            listed = index.git("check-ignore", "--no-index", "-z", "--stdin", codes=None, stdin=asked)
            ignored = {path.removeprefix("./") for path in names(os.fsdecode(listed))}
            if ignored and is_plain_file(staged := self._folder / ".git" / "index", self._folder):
                with suppress(OSError):
                    shutil.copyfile(staged, index.env["GIT_INDEX_FILE"])
                ignored.difference_update(names(os.fsdecode(index.git("ls-files", "-z", codes=None))))
        return tracked | (new - ignored)

    def _copy(self, paths: Sequence[str], now: Snapshot, target: Path) -> None:
        for path in paths:
            if not now[path][0] & stat.S_IRUSR:
                (self._folder / path).chmod(now[path][0] | stat.S_IRUSR)
        copy_paths(self._folder, paths, target)

    def _content(self, path: str, entries: Snapshot) -> bytes | None:
        mode, size, _, _ = entries.get(path, (0, 0, 0, 0))
        is_readable = stat.S_ISREG(mode) and mode & stat.S_IRUSR and size <= LARGEST_FILE
        return b"%o " % mode + (self._folder / path).read_bytes() if is_readable else repr(entries.get(path)).encode()


def patch_to(past: History, commit: str) -> bytes:
    """The patch that leads from `past` to a later commit of the user's repository."""
    with history(past.source, commit) as later, _index(later, past) as index:
        base = index.fill(past)
        index.fill(later)
        return index.diff(base)


def apply_patch(past: History, patch: bytes, target: Path, left_out: Callable[[str], bool]) -> list[str]:
    """Apply it to a fresh checkout, all but the paths that are `left_out`, and return those."""
    if not patch:
        return []
    with _index(past) as index:
        base = index.fill(past)
        index.git("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        listing = names(os.fsdecode(index.git("diff-index", "--cached", "-z", "--no-renames", "--name-status", base)))
        kinds = dict(zip(listing[1::2], listing[::2], strict=True))
        index.git("checkout-index", "-z", "--stdin", stdin=_joined(path for path in kinds if kinds[path] != "D"))
        copy_paths(index.folder, [path for path in kinds if not left_out(path)], target)
    return [path for path in kinds if left_out(path)]


def copy_paths(source: Path, paths: Iterable[str], target: Path) -> None:
    """Make these paths in `target` what they are in `source`. Links are copied, never followed."""
    present = {path: _is_entry(source, path) for path in paths}
    for path in (path for path, there in present.items() if not there and _is_entry(target, path)):
        (target / path).unlink()
        for parent in PurePosixPath(path).parents[:-1]:
            with suppress(OSError):  # not empty
                (target / parent).rmdir()
    for path in (path for path, there in present.items() if there):
        shutil.copy(source / path, make_room(target, path), follow_symlinks=False)


def _is_entry(root: Path, path: str) -> bool:
    """Whether a file or link is at `path` with no link on the way to it."""
    if any((root / parent).is_symlink() for parent in PurePosixPath(path).parents[:-1]):
        return False
    return (root / path).is_symlink() or (root / path).is_file()
