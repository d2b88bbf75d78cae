"""What a toolchain is given, and what it gives back."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from homeostat_bench._system.git import git, git_bytes, tree

REPORT = ".junit.xml"


@dataclass(frozen=True)
class Commands:
    name: str
    """Says how this way differs from the others, as in "pytest, set up by uv"."""
    setup: str | None
    cmd: str
    junit: str | None = REPORT
    reporter: Mapping[str, bytes] = field(default_factory=dict)
    """Files that `cmd` needs in order to write its report. They are hidden with the tests."""
    narrowed: Callable[[Sequence[str], Sequence[str]], str] | None = None
    """Given test files and names from the report, a command that runs those tests and few others.

    With no names, it runs all the tests of those files.
    """
    runs_more_tests: bool = False
    """Than the other ways do, so that it is worth trying where those see no test start to pass."""


def reporter_file(name: str) -> bytes:
    return (Path(__file__).parent.parent / "reporters" / name).read_bytes()


@dataclass(frozen=True)
class CommitFiles:
    repo: Path
    commit: str

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(tree(self.repo, self.commit))

    @cached_property
    def date(self) -> str:
        return git(self.repo, "log", "-1", "--format=%cs", self.commit, "--")

    def text(self, path: str) -> str:
        """Empty if there is no such file."""
        if path not in self.paths:
            return ""
        found = git_bytes(self.repo, "cat-file", "blob", f"{self.commit}:{path}")
        return found.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def toml(self, path: str) -> dict[str, Any]:
        """Empty if there is no such file, or if it is not TOML."""
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(self.text(path))
        return {}

    def topmost(self, name: str) -> str | None:
        """The path of the file of this name that lies nearest to the top."""
        found = (path for path in self.paths if path.rpartition("/")[2] == name)
        return min(found, key=lambda path: (path.count("/"), path), default=None)
