"""Scratch repositories that hold history only up to one commit, so that nothing in them leads to a later fix."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from homeostat_bench._core.errors import BenchError
from homeostat_bench._system.git import git, git_bytes, names, tree
from homeostat_bench._system.process import scratch_folder

SUBMODULE = "160000"


@dataclass(frozen=True)
class History:
    """A bare repository that ends at `commit`. Checkouts get copies of it, so none can alter it."""

    store: Path
    commit: str
    name: str
    submodules: Mapping[str, "History"]

    @contextmanager
    def checkout(self) -> Iterator[Path]:
        """A detached worktree, named like the user's own. The folder above it holds nothing but its git data."""
        with scratch_folder() as root:
            self._check_out(root / self.name, root / f"{self.name}.git")
            yield root / self.name

    def _check_out(self, folder: Path, data: Path) -> None:
        shutil.copytree(self.store, data, copy_function=_link_objects, ignore=shutil.ignore_patterns("indexes"))
        git(data, "worktree", "add", "--quiet", "--detach", folder, self.commit)
        for index, (path, inner) in enumerate(self.submodules.items()):
            inner._check_out(folder / path, data / f"submodule-{index}.git")

    def nested(self, prefix: str = "") -> Iterator[tuple[str, "History"]]:
        """Its submodules at any depth, by their paths."""
        for path, inner in self.submodules.items():
            yield prefix + path, inner
            yield from inner.nested(f"{prefix}{path}/")


@contextmanager
def history(repo: Path, commit: str) -> Iterator[History]:
    with scratch_folder() as store, ExitStack() as stack:
        hashes = git(repo, "rev-parse", "--show-object-format")
        git(store, "init", "--quiet", "--bare", "--template=", "--initial-branch=base", f"--object-format={hashes}")
        # Tags that point into this history come along, since builds take their version from them.
        if remote := _promisor(repo):
            _copy_partial(repo, remote, commit, store)
        else:
            fetch = (
                "fetch",
                "--quiet",
                "--keep",
                "--update-shallow",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
            )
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
        submodules = {
            path: stack.enter_context(history(source, pinned))
            for path, (source, pinned) in submodules_of(repo, commit).items()
        }
        yield History(store, commit, repo.name, submodules)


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


def _copy_partial(repo: Path, remote: str, commit: str, store: Path) -> None:
    """Git will not serve a history with gaps, so what the clone has of it is packed by hand. Old files stay absent."""
    _fetch_files(repo, remote, commit)
    tags = git(repo, "for-each-ref", "--merged", commit, "--format=%(objectname) %(refname)", "refs/tags").splitlines()
    tips = "".join(f"{tip.split()[0]}\n" for tip in (commit, *tags))
    objects = git_bytes(repo, "rev-list", "--objects", "--missing=allow-any", "--stdin", stdin=tips.encode())
    pack = git_bytes(repo, "pack-objects", "--stdout", "--quiet", stdin=objects)
    git_bytes(store, "index-pack", "--stdin", "--promisor", stdin=pack)
    git(store, "config", "remote.origin.promisor", "true")
    if (shallow := repo / git(repo, "rev-parse", "--git-path", "shallow")).is_file():
        shutil.copyfile(shallow, store / "shallow")
    refs = [("refs/heads/base", commit), *(reversed(tag.split(" ", 1)) for tag in tags)]
    git_bytes(store, "update-ref", "--stdin", stdin=os.fsencode("".join(f"create {' '.join(ref)}\n" for ref in refs)))


def _link_objects(source: str, target: str) -> None:
    """Packs are large and never rewritten, so they are shared."""
    if source.endswith(".pack"):
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copy2(source, target)
