"""Finds the commits that changed code and tests together."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from homeostat_bench._system.git import git, git_bytes, names, tree
from homeostat_bench._system.history import complete
from homeostat_bench._tasks.layout import Layout

_NOT_CODE = re.compile(r"\..*|.*\.(md|rst|txt|adoc|lock)|(.*/)?(package-lock\.json|pnpm-lock\.yaml|go\.sum)")
_MAY_BE_TEST = re.compile("test|spec", re.IGNORECASE)


@dataclass(frozen=True)
class Commit:
    hash: str
    parent: str
    message: str
    tests: tuple[str, ...]
    support: tuple[str, ...]
    """Test helpers and data, which are hidden too."""
    removes_tests: bool
    code_lines: int


def candidates(repo: Path, limit: int) -> list[Commit]:
    """Of the last `limit` commits, the smallest change first."""
    return sorted(_commits(repo, limit), key=lambda commit: commit.code_lines)


def message_of(repo: Path, commit: str) -> str:
    message = git_bytes(repo, "log", "-1", "--encoding=UTF-8", "--format=%B", commit, "--").decode(errors="replace")
    message = re.sub(r"^[\w-]+-(by|id): .*", "", message, flags=re.MULTILINE | re.IGNORECASE)
    return (
        re.sub(r"[^\S\n]+$|[\x00-\x08\x0b-\x1f\x7f]", "", message, flags=re.MULTILINE).strip() or "Describe the change."
    )


def _commits(repo: Path, limit: int) -> Iterator[Commit]:
    for line in git(repo, "rev-list", "--parents", "--no-merges", f"--max-count={limit}", "HEAD", "--").split("\n"):
        commit, _, parent = line.partition(" ")
        compare = ("diff-tree", "-r", "-z", "--no-renames")
        changed = names(git(repo, *compare, "--name-only", parent, commit)) if parent else []
        # Names come first, since a partial clone has to fetch every file whose content is read.
        if not any(map(_MAY_BE_TEST.search, changed)) or len(changed) < 2:
            continue
        complete(repo, parent)
        complete(repo, commit)
        layout, present = Layout.of(repo, commit), tree(repo, commit)
        tests, support, code_lines = [], [], 0
        counted = names(git(repo, *compare, "--numstat", "--diff-filter=d", parent, commit))
        for added, removed, name in (entry.split("\t", 2) for entry in counted):
            if name in layout.tests:
                tests.append(name)
            elif layout.belongs_to_tests(name):
                support.append(name)
            elif not _NOT_CODE.fullmatch(name):
                code_lines += 1 if added == "-" else int(added) + int(removed)
        if (tests or _is_data(support)) and code_lines:
            removes = any(_MAY_BE_TEST.search(name) and name not in present for name in changed)
            yield Commit(commit, parent, message_of(repo, commit), tuple(tests), tuple(support), removes, code_lines)


def _is_data(support: list[str]) -> bool:
    """A new case in a data file or a snapshot makes a test too."""
    return any(PurePosixPath(name).suffix in (".json", ".yaml", ".yml", ".snap", ".csv") for name in support)
