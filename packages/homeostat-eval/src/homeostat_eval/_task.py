"""What a task is, wherever it came from."""

from dataclasses import dataclass
from pathlib import Path

from homeostat_eval._checks.check import Check
from homeostat_sim import ScenarioError


class TaskError(ValueError):
    """Tasks could not be found or read. The message says where and what to do."""

    @classmethod
    def within(cls, path: Path, invalid: ScenarioError) -> "TaskError":
        return cls("\n".join(f"{path}: {problem}" for problem in invalid.errors))


@dataclass(frozen=True)
class Task:
    """A request in plain language, and the checks that an answer must pass.

    `set` is core, extended, own or generated.
    """

    id: str
    title: str
    level: int
    prompt: str
    checks: tuple[Check, ...]
    set: str
    path: Path
