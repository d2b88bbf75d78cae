"""What goes to a worker, what comes back, and what the caller is told."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from homeostat_sim._problems import Problem
from homeostat_sim._scenario.document import Document

SERIES = ("observed", "truth", "labels", "severity")
TWIN_SERIES = ("twin_observed", "twin_truth")


class DatasetError(RuntimeError):
    """The data set as a whole cannot be written. Members that were finished are kept."""

    def __init__(self, code: str, reason: str, fix: str) -> None:
        self.problem = Problem(code, "", None, reason, fix)
        super().__init__(code, reason, fix)

    def __str__(self) -> str:
        return str(self.problem)


@dataclass(frozen=True)
class FailedMember:
    plant: int
    history: int
    problem: Problem


@dataclass(frozen=True)
class Dataset:
    """A folder of tables. Of its `written` members, `resumed` were there before this call.

    `tables` maps each table's name to the path that opens it. `warnings` has one of each kind and place.
    """

    folder: Path
    plants: int
    histories: int
    written: int
    resumed: int
    rows: int
    tables: Mapping[str, Path]
    failures: tuple[FailedMember, ...]
    warnings: tuple[Problem, ...]


class Member(NamedTuple):
    plant: int
    history: int

    @property
    def name(self) -> str:
        """Padded to the largest family, so that files sort in the order of their members."""
        return f"p{self.plant:07d}-h{self.history:06d}"

    @classmethod
    def named(cls, name: str) -> "Member":
        return cls(int(name[1:8]), int(name[10:16]))


@dataclass(frozen=True)
class Job:
    """All that decides a member's data. `replayed` has the digest of each file that the scenario reads."""

    document: Document
    twins: bool
    replayed: Mapping[str, str]
    versions: Mapping[str, str]

    @property
    def series(self) -> tuple[str, ...]:
        return SERIES + TWIN_SERIES if self.twins else SERIES


@dataclass
class Receipt:
    """A finished member, in plain JSON values: its files, and its rows of the small tables."""

    plant: int
    history: int
    failure: dict[str, Any] | None = None
    warnings: list[dict[str, Any]] = field(default_factory=list)
    rows: int = 0
    sizes: dict[str, int] = field(default_factory=dict)  # of its file in each series
    columns: dict[str, list[str]] = field(default_factory=dict)
    draws: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    @property
    def member(self) -> Member:
        return Member(self.plant, self.history)

    @classmethod
    def of_crash(cls, member: Member, how: str) -> "Receipt":
        fix = "If it ran out of memory, use fewer workers or record less. Run again to retry."
        return cls(*member, failure=vars(Problem("worker_died", "", None, f"its worker {how}", fix)))
