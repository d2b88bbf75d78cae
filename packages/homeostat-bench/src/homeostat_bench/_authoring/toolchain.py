"""How to set a commit up and run its tests."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from homeostat_bench._system.git import git, git_bytes, tree

REPORT = ".junit.xml"


@dataclass(frozen=True)
class Commands:
    setup: str | None
    cmd: str
    junit: str | None = REPORT


@dataclass(frozen=True)
class Snapshot:
    """The files of one commit."""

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
        found = git_bytes(self.repo, "cat-file", "blob", f"{self.commit}:{path}") if path in self.paths else b""
        return found.decode("utf-8-sig", errors="replace")
