"""What a task is, wherever it came from."""

import hashlib
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from homeostat_eval._checks.check import Check
from homeostat_eval._checks.expect import Scenario
from homeostat_eval._scoring.score import Score, score_scenario
from homeostat_eval._tasks import prompts
from homeostat_sim import Plant, ScenarioError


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

    needs_shell: ClassVar[bool] = False  # with Python and its scientific libraries

    @property
    def hash(self) -> str:
        """Changes with whatever an assistant is given."""
        return hashlib.sha256(self.prompt.encode(errors="replace")).hexdigest()

    @property
    def family_name(self) -> str | None:
        """The family that generated it."""
        return None

    @property
    def home(self) -> Path:
        """The folder that holds the answer key, and must be hidden from an assistant."""
        return self.path.parent

    @property
    def answer_file(self) -> str:
        """The name under which an assistant is told to save its answer."""
        return prompts.SCENARIO_FILE

    @property
    def is_live(self) -> bool:
        """Whether it is a plant to be run. Its answer is then the log that `serve` keeps."""
        return False

    def serve(self, folder: Path, log: Path) -> AbstractContextManager[None]:
        """Run the plant for an assistant that works in `folder`, from where `log` ends. Raises TaskError."""
        raise TaskError(f"{self.id} has no running plant. Give its request to the assistant, from `eval show`.")

    def files(self) -> dict[Path, bytes]:
        """What an assistant finds in its folder."""
        return {}

    def instructions(self, minutes: float) -> str:
        """The whole prompt for an assistant that works in a folder."""
        return prompts.write_scenario(self.prompt)

    def to_dict(self) -> dict[str, Any]:
        """What a list of tasks shows, as JSON values."""
        return {"id": self.id, "title": self.title, "level": self.level, "set": self.set}

    def check_gradable(self) -> None:
        """Raises TaskError if an answer would go unscored, so that nothing is spent on one."""

    def was_attempted_on_another(self, folder: Path) -> bool:
        """Whether the folder's answer was made for another task of the same id."""
        return False

    def score(self, candidate: "Scenario | Plant") -> Score:
        """Never raises for the candidate."""
        return score_scenario(self.id, self.checks, candidate)
