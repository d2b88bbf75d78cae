"""The folders that agents work in, with all that an arm gives them."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from homeostat_bench._core.arm import Arm, Fixture
from homeostat_bench._core.workspace import Grant, Image, Sandbox, Workspace
from homeostat_bench._system.checkout import Checkout, checkout
from homeostat_bench._system.files import is_plain_file, lay_over
from homeostat_bench._system.git import git, git_bytes, names, resolve_commit, top_folder, uses_lfs
from homeostat_bench._system.history import History, history
from homeostat_bench._system.patches import copy_paths
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._tasks.file import TaskFile

# Git usually ignores these, but an agent in the user's own checkout would read them.
_LOCAL_INSTRUCTIONS = ("CLAUDE.local.md", ".claude/settings.local.json")


@contextmanager
def checkout_in(sandbox: Sandbox, past: History, image: Image | None) -> Iterator[tuple[Checkout, Workspace]]:
    sandbox = sandbox.with_image(image)
    with checkout(past) as made, sandbox.workspace(made.folder, root=made.folder.parent) as workspace:
        yield made, workspace.granted(Grant(paths=past.stores))


def files_of(arm: Arm, file: TaskFile, folder: Path, paths: Iterable[str]) -> dict[str, Fixture | None]:
    """What is to be laid over a folder that has these paths: the arm's own files, and its share of the rules."""
    if file.rules is None:
        return dict(arm.files)
    files = {**file.rules.taken_out_of(folder, paths, file.repo), **arm.files}
    if arm.rules == "file":
        lay_over(folder, files)  # which may change what the agent reads
        for path in arm.agent.instruction_files(folder):
            own = (folder / path).read_bytes().rstrip() + b"\n\n" if is_plain_file(folder / path, folder) else b""
            files[path] = Fixture(file.rules.folder, own.lstrip() + file.rules.text.encode())
    return files


def served(arm: Arm, file: TaskFile, workspace: Workspace) -> Workspace:
    """In an arm with the plugin, its hooks find a copy of the rules beside the checkout."""
    if file.rules is None or arm.rules != "plugin":
        return workspace
    place = f".{workspace.folder.name}-rules"
    lay_over(workspace.folder.parent, {f"{place}/{path}": rule for path, rule in file.rules.files.items()})
    return workspace.with_env({"HOMEOSTAT_RULES": str(workspace.folder.parent / place)})


def lay_over_checkout(folder: Path, files: Mapping[str, Fixture | None]) -> None:
    """Git is kept from noticing, so that `git status` shows no change and `git stash` does not undo the arm."""
    lay_over(folder, files)
    if not files or not is_plain_file(folder / ".git" / "index", folder):
        return
    tracked = git_bytes(folder, "ls-files", "-z", "--", *files, env={"GIT_LITERAL_PATHSPECS": "1"})
    git_bytes(folder, "update-index", "--skip-worktree", "-z", "--stdin", stdin=tracked)
    exclude_from_git(folder, files)


def exclude_from_git(folder: Path, paths: Iterable[str]) -> None:
    excludes = folder / ".git/info/exclude"
    lines = [excludes.read_bytes() if is_plain_file(excludes, folder) else b""]
    lines += [os.fsencode("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path)) for path in paths]
    lay_over(folder, {".git/info/exclude": Fixture(excludes, b"\n".join([*lines, b""]))})


@contextmanager
def copy_of(repo: Path, private: Sequence[Path]) -> Iterator[tuple[Path, Grant]]:
    """The user's folder as it is now, without what git ignores and without the `private` files.

    With it comes what git needs there.
    """

    def allowed(paths: Sequence[str]) -> list[str]:
        return [path for path in (*paths, *_LOCAL_INSTRUCTIONS) if not any(map((repo / path).is_relative_to, private))]

    top = top_folder(repo)
    head = resolve_commit(repo, "HEAD") if top == repo else None
    inside = [path for path in private if path.is_relative_to(repo)]
    # History would give away a private file that was ever committed.
    if head and not uses_lfs(repo, head) and not (inside and git(repo, "rev-list", "-1", head, "--", *inside)):
        changed = names(git(repo, "diff", "-z", "--name-only", "--no-renames", "--no-ext-diff", head, "--"))
        with history(repo, head) as past, checkout(past) as made:
            copy_paths(repo, allowed([*changed, *_listed(repo, "--others")]), made.folder)
            yield made.folder, Grant(paths=past.stores)
        return
    files = _listed(repo, "--cached", "--others") if top else []
    files = files or [file.relative_to(repo).as_posix() for file in repo.rglob("*")]
    with scratch_folder() as root:
        (root / repo.name).mkdir()
        copy_paths(repo, allowed(files), root / repo.name)
        yield root / repo.name, Grant()


def _listed(repo: Path, *kinds: str) -> list[str]:
    return names(git(repo, "ls-files", "-z", "--exclude-standard", *kinds))
