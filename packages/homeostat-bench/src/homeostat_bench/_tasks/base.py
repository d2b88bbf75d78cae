"""What questions and coding tasks share as tasks of a study."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from homeostat_bench._core.rows import TAUGHT_A_RULE, Row
from homeostat_bench._core.session import Session
from homeostat_bench._core.task import Task
from homeostat_bench._tasks import models
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.judge import Judge
from homeostat_rules import served_ids


class FileTask(Task):
    def __init__(self, entry: models.Task, file: TaskFile) -> None:
        self.id, self.file, self.judge = entry.id, file, Judge(file.judge_model)
        self._entry, self.image = entry, entry.image
        taught = file.rules is not None and isinstance(entry.source, str) and entry.source in file.rules.sources
        self.tags = (*entry.tags, TAUGHT_A_RULE) if taught else entry.tags

    @cached_property
    def task_hash(self) -> str:
        rule_checks = self.file.rules.checks_digest if self.file.rules else ""
        return models.task_hash(self._entry, self.file.permission_mode, rule_checks)

    @cached_property
    def prompt_hash(self) -> str:
        return models.prompt_hash(self._entry, self.file.permission_mode)

    def changes_since(self, row: Row) -> Iterator[str]:
        graded = "the grading of " if row.prompt_hash == self.prompt_hash else ""
        if self.is_judged and row.judge_model not in (None, self.judge.model):
            yield f"in the grading of the runs, the judge model was {row.judge_model} and is now {self.judge.model}"
        if row.task_hash not in (None, self.task_hash):
            besides = [] if self.kind == "question" else ["its fixtures", "the rules' checks", "`permission_mode`"]
            besides += ["the content of its image"] if self.image else []
            what = f" (or {', '.join(besides)})" if besides else ""
            yield f"{graded}the task {self.id}{what} has changed"

    def common_values(self, session: Session, error: str | None) -> dict[str, Any]:
        values = {"error": error, "judge_model": None, "tags": self.tags}
        if session.arm.rules == "plugin" and session.replies:  # there are none when a run is graded again
            shown = (name for output in session.replies[0].hook_outputs for name in served_ids(output))
            values["rules_served"] = tuple(dict.fromkeys(shown))
        return {**values, "task_hash": self.task_hash, "prompt_hash": self.prompt_hash}
