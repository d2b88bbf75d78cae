"""The folders that agents work in, with an arm's files laid over them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from homeostat_bench._core.arm import Fixture
from homeostat_bench._system.files import lay_over
from homeostat_bench._system.git import git, git_bytes, names, resolve_commit, top_folder, uses_lfs
from homeostat_bench._system.history import history
from homeostat_bench._system.patches import copy_paths
from homeostat_bench._system.process import scratch_folder

# Git usually ignores these, but an agent in the user's own checkout would read them.
_LOCAL_INSTRUCTIONS = ("CLAUDE.local.md", ".claude/settings.local.json")


def lay_over_checkout(folder: Path, files: Mapping[str, Fixture | None]) -> None:
    """Git is kept from noticing, so that `git status` shows no change and `git stash` does not undo the arm."""
    lay_over(folder, files)
    if not files or not (folder / ".git").exists():
        return
    tracked = git_bytes(folder, "ls-files", "-z", "--", *files, env={"GIT_LITERAL_PATHSPECS": "1"})
    git_bytes(folder, "update-index", "--skip-worktree", "-z", "--stdin", stdin=tracked)
    excludes = folder / git(folder, "rev-parse", "--git-path", "info/exclude")
    excludes.parent.mkdir(exist_ok=True)
    with excludes.open("ab") as file:
        file.writelines(os.fsencode("\n/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path)) for path in files)


@contextmanager
def copy_of(repo: Path, private: Sequence[Path]) -> Iterator[Path]:
    """The user's folder as it is now, without what git ignores and without the `private` files."""

    def allowed(paths: Sequence[str]) -> list[str]:
        return [path for path in (*paths, *_LOCAL_INSTRUCTIONS) if not any(map((repo / path).is_relative_to, private))]

    top = top_folder(repo)
    head = resolve_commit(repo, "HEAD") if top == repo else None
    inside = [path for path in private if path.is_relative_to(repo)]
    # History would give away a private file that was ever committed.
    if head and not uses_lfs(repo, head) and not (inside and git(repo, "rev-list", "-1", head, "--", *inside)):
        changed = names(git(repo, "diff", "-z", "--name-only", "--no-renames", "--no-ext-diff", head, "--"))
        with history(repo, head) as past, past.checkout() as folder:
            copy_paths(repo, allowed([*changed, *_listed(repo, "--others")]), folder)
            yield folder
        return
    files = _listed(repo, "--cached", "--others") if top else []
    files = files or [file.relative_to(repo).as_posix() for file in repo.rglob("*")]
    with scratch_folder() as root:
        (root / repo.name).mkdir()
        copy_paths(repo, allowed(files), root / repo.name)
        yield root / repo.name


def _listed(repo: Path, *kinds: str) -> list[str]:
    return names(git(repo, "ls-files", "-z", "--exclude-standard", *kinds))
