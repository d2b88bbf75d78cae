"""Finds the other copies of a repository on this machine, each of which may hold a task's fix."""

import re
from collections.abc import Iterable
from pathlib import Path

from homeostat_bench._system.git import git, top_folder

_DEEPEST = 3
_WITHOUT_FETCHING = {"GIT_NO_LAZY_FETCH": "1"}


def copies_of(repo: Path, folders: Iterable[Path]) -> list[Path]:
    """Its worktrees and local remotes, and its clones in or under `folders`."""
    if not top_folder(repo):
        return []
    worktrees = re.findall(r"(?:^|\0)worktree ([^\0]+)", git(repo, "worktree", "list", "--porcelain", "-z"))
    remotes = git(repo, "config", "--get-regexp", r"^remote\..*\.url$", check=False)
    local = re.findall(r"^\S+ (?:file://)?([./].*)$", remotes, re.MULTILINE)
    known = [repo / path for path in (*worktrees, *local, git(repo, "rev-parse", "--git-common-dir"))]
    return [*known, *_clones(repo, folders)]


def _clones(repo: Path, folders: Iterable[Path]) -> list[Path]:
    found = {
        marker.parent
        for folder in folders
        for depth in range(_DEEPEST + 1)
        for name in (".git", "HEAD")  # a bare clone has only the second
        for marker in folder.glob("*/" * depth + name)
    }
    if not found:
        return []
    ours = set(git(repo, "rev-list", "--all", env=_WITHOUT_FETCHING).split())
    # The last and the first commits both count, since a clone may be shallow or ahead of ours.
    ends = (("rev-list", "--all", "--no-walk"), ("rev-list", "--all", "--max-parents=0"))
    return [
        place
        for place in sorted(found)
        if any(
            ours.intersection(git(place, "--git-dir", store, *listing, check=False, env=_WITHOUT_FETCHING).split())
            for store in (".git", ".")
            for listing in ends
        )
    ]
