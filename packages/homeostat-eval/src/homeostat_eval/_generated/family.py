"""A family of tasks: a generator with its reference method, and a grader."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from homeostat_eval._checks.judge import Verdict
from homeostat_sim.reading import Document

FAIR = 0.9  # the least that a reference answer scores


class Rejected(Exception):
    """This draw would not make a fair task, so another is made."""


@dataclass(frozen=True)
class Instance:
    """One task as drawn. An assistant sees `request` and `files`, and nothing else.

    `truth` is all that the grader needs, as JSON values. `solution` is the reference method's answer, and `lazy` holds
    answers that take no work, by name. A draw is kept only if the first scores at least 0.9.
    """

    title: str
    request: str
    files: Mapping[str, str]
    truth: Mapping[str, Any]
    solution: Mapping[str, Any]
    lazy: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Panel:
    """One chart of an answer against the truth. `lines` holds a value for each of `hours`, by label."""

    title: str
    hours: Sequence[float]
    lines: Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Grade:
    """A score, the same in one line of words, and the evidence for each of its parts."""

    score: float
    reason: str
    evidence: tuple[Verdict, ...] = ()
    panels: tuple[Panel, ...] = field(default=(), repr=False)


class Family(ABC):
    """Subclass it and `register` an instance, or name that under the entry point `homeostat_eval.families`.

    Raise `version` when a seed comes to give other tasks. `grade` must still take the truth of every earlier version.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    levels: ClassVar[tuple[int, ...]] = (1, 2, 3, 4)
    threshold: ClassVar[float] = 0.8

    @abstractmethod
    def draw(self, level: int, rng: np.random.Generator) -> Instance:
        """Make a task, with `rng` as the only source of chance. Raise Rejected to be called again."""

    @abstractmethod
    def grade(self, truth: Mapping[str, Any], answer: Document) -> Grade:
        """Grade an untrusted answer, whose scalars may be text.

        ScenarioError and RunError blame the answer, which scores 0. Any other exception leaves the task unscored.
        """

    def spoil(self, truth: Mapping[str, Any], solution: Mapping[str, Any], degree: float) -> Mapping[str, Any] | None:
        """The solution made worse, by a `degree` from 0 to 1. `eval check` expects its score to fall as that grows."""
        return None


class LiveFamily(Family):
    """Its tasks are run live. The assistant saves nothing: the answer is our own log of what it did."""

    @abstractmethod
    def serve(self, truth: Mapping[str, Any], folder: Path, log: Path) -> AbstractContextManager[None]:
        """Offer the plant to programs in `folder`, from where `log` ends, and add to `log`. Raises TaskError."""
