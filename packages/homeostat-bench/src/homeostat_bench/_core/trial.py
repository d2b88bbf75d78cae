"""What the runner works with: tasks, trials of them in an arm, and a store for the results."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol, Required, TypedDict

from homeostat_bench._core.arm import Arm
from homeostat_bench._core.rows import CallKind, Outcome, Row
from homeostat_bench._core.session import Session
from homeostat_bench._core.workspace import Workspace

UNCORRECTED = (
    "Some runs stopped when their tests passed, and fail the tests as they are now. They count as unsolved, "
    "since what corrections would have done cannot be known. The first try is the sound measure."
)


@dataclass(frozen=True)
class Submission:
    """All that grading needs of an attempt, so that it can be graded again without the agent."""

    tries: tuple[bytes, ...]
    """An answer or a patch for each try, the first one first."""
    error: str | None = None
    """Why the last try did not finish."""


class Grade(TypedDict, total=False):
    """The fields of a `Row` that the task decides."""

    kind: Required[Literal["question", "coding"]]
    error: Required[str | None]
    task_hash: str
    prompt_hash: str
    judge_model: str | None
    score: int | None
    grade: Literal["tests", "judge"]
    outcome: Outcome | None
    solved: bool | None
    repeated_mistake: bool | None
    corrections: int | None
    tests_passed: float | None


class Task(Protocol):
    """Each trial has its own, so it may keep what it learns between these calls."""

    @property
    def id(self) -> str: ...

    @property
    def certain_calls(self) -> Sequence[CallKind]:
        """The calls whose money is reserved before it starts."""

    def workspace(self, session: Session) -> AbstractContextManager[Workspace]:
        """A fresh place to work, with the arm's files laid over it and inside the session's sandbox."""

    def attempt(self, session: Session, workspace: Workspace) -> Submission: ...

    def grade(self, session: Session, submission: Submission) -> Grade: ...


@dataclass(frozen=True)
class Trial:
    """One run that is still to be made."""

    task: Task
    arm: Arm
    repeat: int


class Store(Protocol):
    """The runner calls one method at a time."""

    def save(self, trial: Trial, row: Row, submission: Submission) -> None:
        """A kill at any moment must leave the trial either saved whole or not at all."""

    def save_transcript(self, trial: Trial, transcript: str) -> None:
        """Called before `save`, and also for a trial that was cut short."""
