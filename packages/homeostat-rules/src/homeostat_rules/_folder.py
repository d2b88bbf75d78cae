"""Finds a repository's rules. The hook does so on every call, so this does without pathlib."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from homeostat_rules._rule import Problem, RulesError

VARIABLE = "HOMEOSTAT_RULES"
DEFAULT_FOLDER = os.path.join(".homeostat", "rules")


class Project(NamedTuple):
    """`root` is where the rules' globs start, and `folder` holds the rules, if it exists."""

    root: str
    folder: str

    def relative(self, path: str | os.PathLike[str]) -> str | None:
        """A file's path from the root, or None if it lies outside. A relative `path` starts at the current folder."""
        parent, name = os.path.split(os.path.abspath(path))
        real = os.path.join(os.path.realpath(parent), name)
        return os.path.relpath(real, self.root).replace(os.sep, "/") if is_within(real, self.root) else None


def find_project(start: str | os.PathLike[str] = ".", folder: str | os.PathLike[str] | None = None) -> Project:
    """The root is the nearest folder, from `start` up, with rules or a git repository.

    The rules are in `folder`, or where HOMEOSTAT_RULES says, or in .homeostat/rules. Raises RulesError.
    """
    root = place = os.path.realpath(start)
    while not any(os.path.exists(os.path.join(place, mark)) for mark in (DEFAULT_FOLDER, ".git")):
        if place == (place := os.path.dirname(place)):
            break
    else:
        root = place
    if folder is not None:
        return Project(root, os.path.abspath(folder))
    if named := os.environ.get(VARIABLE):
        return Project(root, os.path.normpath(os.path.join(root, os.path.expanduser(named))))
    default = os.path.join(root, DEFAULT_FOLDER)
    if not is_within(os.path.realpath(default), root):  # a cloned repository must not choose which files are served
        fix = f"Name the folder in {VARIABLE}."
        raise RulesError(Problem(default, None, "this is a link that leads out of the repository", fix))
    return Project(root, default)


def is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(os.path.join(folder, ""))


def rule_files(folder: str) -> Iterator[os.DirEntry[str]]:
    """The Markdown files, in folders too, but for a README and hidden ones. Raises OSError."""
    with os.scandir(folder) as entries:
        ordered = sorted(entries, key=lambda entry: entry.name)
    for entry in ordered:
        name = entry.name.lower()
        if name.startswith(".") or name == "readme.md":
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from rule_files(entry.path)
        elif name.endswith(".md"):
            yield entry
