"""What a study works with: tasks, trials of them in an arm, their grades, and a store for the results."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from homeostat_bench._core.arm import Arm
from homeostat_bench._core.rows import CallKind, Design, Row
from homeostat_bench._core.session import Session
from homeostat_bench._core.workspace import Image, Sandbox, Workspace


@dataclass(frozen=True)
class Submission:
    """All that grading needs of an attempt, so that it can be graded again without the agent."""

    tries: tuple[bytes, ...]
    """An answer or a patch for each try, the first one first."""
    error: str | None = None
    """Why the last try did not finish."""
    idle: bool = False
    """Whether the last call changed nothing."""


@dataclass(frozen=True)
class Grade:
    values: Mapping[str, Any] = field(default_factory=dict)
    """By name. One that is named like a field of `Row` goes there, and any other number into its `values`."""
    evidence: Mapping[str, str] = field(default_factory=dict)
    """By heading, for the transcript."""

    def row_fields(self) -> dict[str, Any]:
        known = {name: value for name, value in self.values.items() if name in Row.model_fields}
        others = {name: float(value) for name, value in self.values.items() if name not in known and value is not None}
        return {"values": others or None, **known}


class Task(ABC):
    """Each trial works on a copy of its own, so a task may keep what it learns between these calls."""

    id: str
    kind: str
    tags: Sequence[str] = ()
    image: Image | None = None
    """The container image that its workspaces are made from, if any."""
    measures: Sequence[str] = ()
    """The names of the measures to which its grades give a value. Costs and times need no listing."""
    certain_calls: Sequence[CallKind] = ("coding",)
    """The calls whose money is reserved before it starts."""
    further_calls: Sequence[CallKind] = ()
    """Those that it may make besides."""

    @property
    def is_judged(self) -> bool:
        return "judge" in (*self.certain_calls, *self.further_calls)

    def changes_since(self, row: Row) -> Iterable[str]:
        """In words, how it differs from the task that an earlier row of its id was made on."""
        return ()

    def is_proven(self, sandbox: Sandbox) -> bool:
        return True

    def prove(self, sandbox: Sandbox) -> None:  # noqa: B027 (most kinds need no proof)
        """Raise `BenchError` if it could not tell right work from wrong here. It calls no model."""

    @abstractmethod
    def workspace(self, sandbox: Sandbox, arm: Arm) -> AbstractContextManager[Workspace]:
        """A fresh place to work, with the arm's files laid over it."""

    @abstractmethod
    def attempt(self, session: Session, workspace: Workspace) -> Submission: ...

    @abstractmethod
    def grade(self, session: Session, submission: Submission) -> Grade: ...


@dataclass(frozen=True)
class Trial:
    """One run that is still to be made."""

    task: Task
    arm: Arm
    repeat: int

    @property
    def condition(self) -> str:
        return self.arm.name


class Store(Protocol):
    """A folder of results. A study calls one method at a time."""

    @property
    def out(self) -> Path: ...

    def rows(self) -> list[Row]:
        """All that it has. Raises `BenchError` if it holds what new runs would spoil."""

    def design(self) -> Design | None:
        """As it was recorded."""

    def prepare(self, design: Design) -> None:
        """Record the design, and mend what a kill left."""

    def save(self, row: Row, submission: Submission) -> None:
        """A kill at any moment must leave the run either saved whole or not at all."""

    def save_transcript(self, trial: Trial, transcript: str) -> None:
        """Called before `save`, and also for a trial that was cut short."""
