"""Takes the change in a checkout as a patch, and applies a patch to another checkout.

Both use the history's own store, so nothing that was done to a checkout's `.git` has a say.
"""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from homeostat_bench._system.files import make_room
from homeostat_bench._system.git import git_bytes, names
from homeostat_bench._system.history import SUBMODULE, History, history
from homeostat_bench._system.process import scratch_folder


@dataclass(frozen=True)
class _Index:
    """A git index of our own, in which a submodule's files are files like any other."""

    folder: Path
    env: dict[str, str]

    @classmethod
    def of(cls, past: History, folder: Path, *others: History) -> "_Index":
        """It starts with the files of `past`, and can also read those of `others`."""
        stores = [inner.store for one in (past, *others) for inner in (one, *dict(one.nested()).values())][1:]
        env = {
            "GIT_DIR": str(past.store),
            "GIT_WORK_TREE": str(folder),
            "GIT_INDEX_FILE": str(past.store / "indexes" / uuid.uuid4().hex),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(str(store / "objects") for store in stores),
            "GIT_LITERAL_PATHSPECS": "1",
        }
        (past.store / "indexes").mkdir(exist_ok=True)
        index = cls(folder, env)
        index.git("read-tree", past.commit)
        for path, inner in past.nested():
            index.git("update-index", "--force-remove", "--", path)
            index.git("read-tree", f"--prefix={path}/", inner.commit)
        return index

    def git(self, *arguments: str, codes: tuple[int, ...] | None = (0,), stdin: bytes = b"") -> bytes:
        return git_bytes(self.folder, *arguments, codes=codes, stdin=stdin, env=self.env)

    def listing(self, *arguments: str) -> list[str]:
        return names(os.fsdecode(self.git(*arguments)))

    def tree(self) -> str:
        return self.git("write-tree").decode().strip()

    def diff(self, old: str, new: str) -> bytes:
        return self.git("diff-tree", "-p", "--binary", "-M", old, new)

    def changed(self, old: str, new: str) -> list[str]:
        return self.listing("diff-tree", "-r", "-z", "--no-renames", "--name-only", old, new)


def _joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


class ChangeTracker:
    """Tells what has changed in a checkout from now on, leaving out the paths that are `ignored`."""

    def __init__(self, past: History, folder: Path, ignored: Sequence[str] = ()) -> None:
        self._past, self._folder, self._ignored = past, folder, ignored
        self._index = _Index.of(past, folder)
        self._start = self._snapshot()
        self._nested_at_start = self._nested()

    def patch(self) -> bytes:
        """From the base commit, and not from what the set-up made of it, so that it applies to a plain checkout."""
        self._folder.mkdir(exist_ok=True)  # deleting everything is a change like any other
        changed = {*self._index.changed(self._start, self._snapshot()), *(self._nested() - self._nested_at_start)}
        paths = [path for path in sorted(changed) if not any(map(PurePosixPath(path).is_relative_to, self._ignored))]
        if not paths:
            return b""
        index = _Index.of(self._past, self._folder)
        base, present = index.tree(), [path for path in paths if _is_entry(self._folder, path)]
        index.git("update-index", "--force-remove", "-z", "--stdin", stdin=_joined(paths))
        index.git("update-index", "--add", "--replace", "-z", "--stdin", stdin=_joined(present))
        return index.diff(base, index.tree())

    def _snapshot(self) -> str:
        # Exit code 1 is for a nested repository that has no commit, after all the rest was added.
        self._index.git("add", "--all", "--ignore-errors", codes=(0, 1))
        # Files that match .gitignore count once they were added by force.
        forced = git_bytes(self._folder, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard", codes=None)
        if forced:
            self._index.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", codes=None, stdin=forced)
        return self._index.tree()

    def _nested(self) -> set[str]:
        """The files of repositories inside the checkout, such as `cargo new` makes. Git does not look into those."""
        entries = self._index.listing("ls-files", "-z", "--stage")
        roots = [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)]
        roots += self._index.listing("ls-files", "-z", "--others", "--exclude-standard")
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return {
            str(PurePosixPath(root, name))
            for root in roots
            if (self._folder / root).is_dir()
            for name in names(os.fsdecode(git_bytes(self._folder / root, *listing, codes=None)))
        }


def patch_to(past: History, repo: Path, commit: str) -> bytes:
    """The patch that leads from `past` to a later commit of the user's repository."""
    with history(repo, commit) as later:
        # In the later store, so that the earlier one never holds the fix.
        index = _Index.of(later, later.store, past)
        return index.diff(_Index.of(past, past.store).tree(), index.tree())


def apply_patch(past: History, patch: bytes, target: Path, left_out: Callable[[str], bool]) -> list[str]:
    """Apply it to a fresh checkout, all but the paths that are `left_out`, and return those."""
    if not patch:
        return []
    with _unpacked(past, patch) as (source, paths):
        copy_paths(source, [path for path in paths if not left_out(path)], target)
    return [path for path in paths if left_out(path)]


@contextmanager
def _unpacked(past: History, patch: bytes) -> Iterator[tuple[Path, list[str]]]:
    """The paths that the patch changes, and a folder with those of them that it leaves in being."""
    with scratch_folder() as folder:
        index = _Index.of(past, folder)
        base = index.tree()
        index.git("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        paths = index.changed(base, index.tree())
        present = set(index.listing("ls-files", "-z")).intersection(paths)
        index.git("checkout-index", "-z", "--stdin", stdin=_joined(present))
        yield folder, paths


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
