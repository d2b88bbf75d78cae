"""Checkouts that hold history only up to one commit, and the change that is made in one."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from homeostat_bench._git import changed_paths, git, git_bytes, names
from homeostat_bench._janitor import remove
from homeostat_bench._process import scratch_folder


@dataclass(frozen=True)
class Change:
    """Paths that differ from the base. Their new state, or absence, is read from `folder`."""

    folder: Path
    paths: tuple[str, ...] = ()
    diff: str = ""


@dataclass(frozen=True)
class History:
    """A scratch repository that ends at `commit`. Checkouts get copies of it, so none can alter it."""

    store: Path
    commit: str
    name: str

    @contextmanager
    def checkout(self) -> Iterator[Path]:
        """A detached worktree, in a folder named like the user's own."""
        with scratch_folder() as folder:
            own = folder / f"{self.name}.git"
            shutil.copytree(self.store, own, copy_function=_link_objects)
            git(own, "worktree", "add", "--quiet", "--detach", folder / self.name, self.commit)
            yield folder / self.name


@contextmanager
def history(repo: Path, commit: str) -> Iterator[History]:
    with scratch_folder() as store:
        hashes = git(repo, "rev-parse", "--show-object-format")
        git(store, "init", "--quiet", "--bare", "--template=", "--initial-branch=base", f"--object-format={hashes}")
        # Tags that point into this history come along, since builds take their version from them.
        fetch = ("fetch", "--quiet", "--keep", "--update-shallow", "--no-write-fetch-head", "--no-recurse-submodules")
        git(store, *fetch, repo, f"{commit}:refs/heads/base", env={"GIT_ALLOW_PROTOCOL": "file"})
        if origin := git(repo, "config", "--get", "remote.origin.url", check=False):
            git(store, "config", "remote.origin.url", re.sub(r"^(https?://)[^/]*@", r"\1", origin))
        # The origin is there for plugins to recognise: fetching from it would bring the fix.
        with (store / "config").open("a") as config:
            config.write("[protocol]\n\tallow = never\n")
            config.writelines(f'[protocol "{name}"]\n\tallow = never\n' for name in ("file", "git", "ssh", "https"))
        excludes = repo / git(repo, "rev-parse", "--git-path", "info/exclude")
        if excludes.is_file():
            (store / "info").mkdir(exist_ok=True)
            shutil.copyfile(excludes, store / "info" / "exclude")
        yield History(store, commit, repo.name)


def _link_objects(source: str, target: str) -> None:
    """Packs are large and never rewritten, so they are shared."""
    if source.endswith(".pack"):
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copy2(source, target)


class Watch:
    """Tells what has changed in a checkout from now on, whatever is done to the checkout's own `.git`."""

    def __init__(self, past: History, folder: Path) -> None:
        self._store, self._folder = past.store, folder
        self._env = {"GIT_DIR": str(past.store), "GIT_WORK_TREE": str(folder), "GIT_LITERAL_PATHSPECS": "1"}
        git(folder, "read-tree", past.commit, env=self._env)
        self._start = self._snapshot()
        self._nested_at_start = self._nested()

    def change(self) -> Change:
        self._folder.mkdir(exist_ok=True)  # deleting everything is a change like any other
        now = self._snapshot()
        diff = git_bytes(self._store, "diff-tree", "-p", "-M", self._start, now).decode(errors="replace")
        paths = {*changed_paths(self._store, self._start, now), *(self._nested() - self._nested_at_start)}
        return Change(self._folder, tuple(sorted(paths)), diff)

    def _snapshot(self) -> str:
        # Exit code 1 is for a nested repository that has no commit, after all the rest was added.
        git_bytes(self._folder, "add", "--all", "--ignore-errors", codes=(0, 1), env=self._env)
        # Files that match .gitignore count once they were added by force.
        forced = git_bytes(self._folder, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard", codes=None)
        if forced:
            add = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            git_bytes(self._folder, *add, codes=None, stdin=forced, env=self._env)
        return git(self._folder, "write-tree", env=self._env)

    def _nested(self) -> set[str]:
        """The files of repositories inside the checkout, such as `cargo new` makes. Git does not look into those."""
        entries = names(git(self._folder, "ls-files", "-z", "--stage", env=self._env))
        roots = [entry.partition("\t")[2] for entry in entries if entry.startswith("160000 ")]
        roots += names(git(self._folder, "ls-files", "-z", "--others", "--exclude-standard", env=self._env))
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return {
            str(PurePosixPath(root, name))
            for root in roots
            if (self._folder / root).is_dir()
            for name in names(git(self._folder / root, *listing, check=False))
        }


def apply(source: Path, paths: Iterable[str], target: Path) -> None:
    """Make these paths in `target` what they are in `source`. Links are copied, never followed."""
    present = {path: _is_entry(source, path) for path in paths}
    for path in (path for path, there in present.items() if not there and _is_entry(target, path)):
        (target / path).unlink()
        for parent in PurePosixPath(path).parents[:-1]:
            with suppress(OSError):  # not empty
                (target / parent).rmdir()
    for path in (path for path, there in present.items() if there):
        shutil.copy(source / path, make_room(target, path), follow_symlinks=False)


def make_room(root: Path, path: str) -> Path:
    """Clear whatever is at `path`, and make real folders above it."""
    for parent in reversed(PurePosixPath(path).parents[:-1]):
        folder = root / parent
        if folder.is_symlink() or folder.is_file():
            folder.unlink()
        folder.mkdir(exist_ok=True)
    place = root / path
    if place.is_dir() and not place.is_symlink():
        remove(place)
    place.unlink(missing_ok=True)
    return place


def _is_entry(root: Path, path: str) -> bool:
    """Whether a file or link is at `path` with no link on the way to it."""
    if any((root / parent).is_symlink() for parent in PurePosixPath(path).parents[:-1]):
        return False
    return (root / path).is_symlink() or (root / path).is_file()
