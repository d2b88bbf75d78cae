"""Scratch repositories that hold history only up to one commit, so that nothing in them leads to a later fix."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from homeostat_bench._core.errors import BenchError
from homeostat_bench._system.git import git, git_bytes, names, tree
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._system.reuse import reused

SUBMODULE = "160000"
# For our own patches, whatever the repository or an agent says: no conversion that could fail or run a program.
_ATTRIBUTES = "* -working-tree-encoding -filter -ident !diff\n"


@dataclass(frozen=True)
class History:
    """A bare repository that ends at `commit`. Nothing writes to it once it is made."""

    store: Path
    commit: str
    source: Path
    submodules: Mapping[str, "History"]

    def nested(self, prefix: str = "") -> Iterator[tuple[str, "History"]]:
        """Its submodules at any depth, by their paths."""
        for path, inner in self.submodules.items():
            yield prefix + path, inner
            yield from inner.nested(f"{prefix}{path}/")

    @property
    def stores(self) -> tuple[Path, ...]:
        return (self.store, *(inner.store for _, inner in self.nested()))

    @cached_property
    def blobs(self) -> dict[str, str]:
        """The mode and the object of each file, those of submodules included."""
        own = {path: " ".join(entry) for path, entry in tree(self.store, self.commit).items() if entry[0] != SUBMODULE}
        inner = ((f"{top}/{path}", blob) for top, one in self.submodules.items() for path, blob in one.blobs.items())
        return own | dict(inner)


def history(repo: Path, commit: str) -> AbstractContextManager[History]:
    return reused(("history", repo, commit), lambda: _new_history(repo, commit))


@contextmanager
def _new_history(repo: Path, commit: str) -> Iterator[History]:
    with scratch_folder() as store, ExitStack() as stack:
        places = ("--git-path", "shallow", "--git-path", "info/exclude")
        hashes, shallow, excludes = git(repo, "rev-parse", "--show-object-format", *places).split("\n")
        git(store, "init", "--quiet", "--bare", "--template=", "--initial-branch=base", f"--object-format={hashes}")
        (store / "info").mkdir(exist_ok=True)
        (store / "info" / "attributes").write_text(_ATTRIBUTES)
        for source, copy in ((shallow, "shallow"), (excludes, "info/exclude")):
            if (repo / source).is_file():
                shutil.copyfile(repo / source, store / copy)
        _copy_objects(repo, commit, store)
        if origin := git(repo, "config", "--get", "remote.origin.url", check=False):
            git(store, "config", "remote.origin.url", re.sub(r"^(https?://)[^/]*@", r"\1", origin))
        # The origin is there for plugins to recognise: fetching from it would bring the fix.
        with (store / "config").open("a") as config:
            config.write("[protocol]\n\tallow = never\n")
            config.writelines(f'[protocol "{name}"]\n\tallow = never\n' for name in ("file", "git", "ssh", "https"))
        submodules = {
            path: stack.enter_context(history(source, pinned))
            for path, (source, pinned) in submodules_of(repo, commit).items()
        }
        yield History(store, commit, repo, submodules)


def _copy_objects(repo: Path, commit: str, store: Path) -> None:
    """Packed as they are, with no search for better deltas. What a partial clone lacks of old commits stays absent."""
    missing = []
    if remote := _promisor(repo):
        _fetch_files(repo, remote, commit)
        git(store, "config", "remote.origin.promisor", "true")
        missing = ["--missing=allow-any"]
    # Tags that point into this history come along, since builds take their version from them.
    tags = git(repo, "for-each-ref", "--merged", commit, "--format=%(objectname) %(refname)", "refs/tags").splitlines()
    tips = "".join(f"{tip.split()[0]}\n" for tip in (commit, *tags))
    # Git writes the pack in its own object folder first, so the store has to be that, and borrow the user's.
    objects = repo / git(repo, "rev-parse", "--git-path", "objects")
    env = {"GIT_OBJECT_DIRECTORY": str(store / "objects"), "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{objects}"'}
    flags = ("--quiet", "--revs", "--window=0", "--delta-base-offset", *missing)
    pack = git_bytes(repo, "pack-objects", *flags, store / "objects/pack/pack", stdin=tips.encode(), env=env)
    if remote:
        (store / f"objects/pack/pack-{pack.decode().strip()}.promisor").touch()
    refs = (f"{commit} refs/heads/base", *tags)
    (store / "packed-refs").write_bytes(os.fsencode("".join(f"{ref}\n" for ref in refs)))


def submodules_of(repo: Path, commit: str) -> dict[str, tuple[Path, str]]:
    """For each submodule's path, the user's copy of its repository and the commit that is pinned."""
    listing = git(repo, "config", "-z", "--blob", f"{commit}:.gitmodules", "--get-regexp", r"\.path$", check=False)
    if not listing:
        return {}
    entries, data = tree(repo, commit), repo / git(repo, "rev-parse", "--git-common-dir")
    found = {}
    for key, _, path in (entry.partition("\n") for entry in names(listing)):
        mode, pinned = entries.get(path, ("", ""))
        if mode != SUBMODULE:
            continue
        places = (repo / path, data / "modules" / key.removeprefix("submodule.").removesuffix(".path"))
        source = next((place for place in places if _has_commit(place, pinned)), None)
        if source is None:
            raise BenchError(
                f"The submodule {path} is not in {repo} at {pinned[:12]}. "
                "Run `git submodule update --init --recursive` there, with the task's base checked out if need be."
            )
        found[path] = source, pinned
    return found


def _has_commit(place: Path, commit: str) -> bool:
    is_repository = (place / ".git").exists() or (place / "objects").is_dir()
    return is_repository and git(place, "cat-file", "-t", commit, check=False) == "commit"


def _promisor(repo: Path) -> str | None:
    """The remote from which a partial clone gets what it lacks."""
    found = git(repo, "config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$", check=False)
    match = re.search(r"^remote\.(.*)\.promisor true$|^extensions\.partialclone (.*)$", found, re.MULTILINE)
    return match and (match[1] or match[2])


def complete(repo: Path, commit: str) -> None:
    """Have a partial clone get the files of one commit in a single request, as `git checkout` would."""
    if remote := _promisor(repo):
        _fetch_files(repo, remote, commit)


def _fetch_files(repo: Path, remote: str, commit: str) -> None:
    tree(repo, commit)  # a clone without trees gets them here
    listed = git(repo, "rev-list", "--objects", "--missing=print", "--no-walk", commit, "--").split("\n")
    if missing := "".join(f"{line[1:]}\n" for line in listed if line.startswith("?")):
        flags = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none", "--stdin")
        try:
            git_bytes(repo, "-c", "fetch.negotiationAlgorithm=noop", "fetch", remote, *flags, stdin=missing.encode())
        except BenchError as error:
            raise BenchError(f"{repo} is a partial clone, and cannot get the files of {commit[:12]}. {error}") from None
