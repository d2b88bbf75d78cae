"""What the bench raises when its input or set-up is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


class BenchError(Exception):
    """Bad input or set-up. The message names the place and a fix, and is fit to show as it is."""


@dataclass(frozen=True)
class Problem:
    """One thing to put right in a task file."""

    code: str
    location: str
    line: int | None
    reason: str
    fix: str

    def describe(self, file: Path) -> str:
        line = f":{self.line}" if self.line else ""
        location = f"{self.location}: " if self.location else ""
        return f"{file}{line}: {location}{self.reason}\n    fix: {self.fix}"


class TaskFileError(BenchError):
    """Every problem of a task file, in the order of its lines."""

    def __init__(self, file: Path, problems: Sequence[Problem]) -> None:
        self.file = file
        self.problems = tuple(sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0))
        super().__init__("\n".join(problem.describe(file) for problem in self.problems))


class SandboxLost(BenchError):
    """A sandbox has failed under a command that was running, so what that has spent is unknown."""
