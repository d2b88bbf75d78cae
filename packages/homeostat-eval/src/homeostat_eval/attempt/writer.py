"""What an attempt needs of the assistant that makes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from homeostat_bench import Request
from homeostat_bench.runner import Arm
from homeostat_eval._tasks.task import Task

Condition = Literal["before", "after"]
CONDITIONS: tuple[Condition, ...] = ("before", "after")


@dataclass(frozen=True)
class Answers:
    first: bytes
    final: bytes
    """Empty if the assistant gave none."""


class Desk(Protocol):
    """One attempt's scratch folder."""

    @property
    def work(self) -> Path:
        """The folder in it where the assistant works."""

    @property
    def env(self) -> Mapping[str, str]: ...

    def collect(self, reply: str) -> Answers:
        """Raises `Stopped` if the first draft may have gone unseen."""


class Writer(Protocol):
    """One kind of assistant, with its tools."""

    name: str
    model: str
    plugin: str | None
    """What `after` adds, once that is known."""
    first_guess_usd: float | None
    """The cost of an attempt, until one has been made. None if costs cannot be known."""

    def arms(self, conditions: Sequence[Condition], *, shell: bool, sandboxed: bool) -> dict[Condition, Arm]:
        """With `shell`, they may run any command. Raises `BenchError` for what is missing."""

    def desk(self, root: Path, task: Task | None, given: Sequence[bytes]) -> Desk:
        """Lay out an empty folder. Files that were `given` are no drafts. Without a task, it is for a free trial."""

    def check(self, arm: Arm, desk: Desk) -> None:
        """Called after the arm's free trial at this desk. Raises `BenchError` if attempts would not be sound."""

    def request(self, task: Task, condition: Condition, desk: Desk) -> Request: ...

    def warnings(self) -> list[str]: ...
