"""A task file's tasks, in the form that the runner takes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from homeostat_bench._core import trial
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.stop import in_parallel
from homeostat_bench._study.advice import private_paths
from homeostat_bench._tasks.coding import ChangeTask
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.judge import Judge
from homeostat_bench._tasks.models import CodingTask, Question, Task
from homeostat_bench._tasks.proof import Proofs
from homeostat_bench._tasks.question import QuestionTask


@dataclass
class Tasks:
    file: TaskFile
    out: Path
    judge: Judge
    proofs: Proofs

    def fresh(self, name: str) -> trial.Task:
        """For one trial."""
        task = self._by_id[name]
        if isinstance(task, Question):
            return QuestionTask(task, self.file, self.judge, self._private)
        return ChangeTask(task, self.file, self.judge, self.proofs)

    def prove(self, tasks: Iterable[Task], jobs: int, on_status: Callable[[str], None]) -> None:
        """Raise `BenchError` if a task could not tell a right change from a wrong one here."""
        unproven = [task for task in tasks if isinstance(task, CodingTask) and not self.proofs.has(task)]
        if unproven:
            on_status(f"Proving {len(unproven)} coding task{'s' * (len(unproven) > 1)} first, which is free.")
        try:
            list(in_parallel(self.proofs.renew, unproven, jobs))
        except BenchError as error:
            advice = "No agent was blamed for it. Mend the task or its environment, or leave it out with --only."
            raise BenchError(f"{error}\n{advice}") from None

    @cached_property
    def _by_id(self) -> dict[str, Task]:
        return {task.id: task for task in self.file.tasks}

    @cached_property
    def _private(self) -> list[Path]:
        results = [self.out.resolve()] if self.out.resolve() != self.file.repo else []
        return [*private_paths(self.file, self.out), *self.file._answers(), *results]
