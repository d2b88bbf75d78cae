"""Whether a results folder can take more rows of a task file. Different treatments are never pooled."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from homeostat_bench._core.arm import identity_changes
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Row, read_design, read_rows
from homeostat_bench._study.arms import arm_names
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.models import Question, Task, is_judged, prompt_hash, task_hash

_SANDBOX = "Give --sandbox either for all of a folder's runs, dry runs too, or for none."
_REGRADE = "Where only the grading has changed, `homeostat bench regrade` grades the saved work again."


def rows_in(out: Path, tasks: TaskFile) -> list[Row]:
    """Of every arm that the folder or the task file knows."""
    design = read_design(out)
    recorded = [row for arm in design.arm_names for row in read_rows(out, arm)]
    if recorded and bool(design.arms) != bool(tasks.arms):
        kind = "named arms" if design.arms else "a plugin off and on"
        raise BenchError(f"{out} holds a study of {kind}, which {tasks.path} is not. Start a new folder with --out.")
    return [*recorded, *(row for arm in arm_names(tasks) if arm not in design.arm_names for row in read_rows(out, arm))]


def require_the_same_study(
    out: Path, tasks: TaskFile, rows: Sequence[Row], identities: Mapping[str, Mapping[str, str]], plugin: str | None
) -> None:
    """`identities` are the arms' own, as far as they are known yet."""
    grading = Grading(tasks)
    changes = dict.fromkeys(change for row in rows for change in _changes(row, grading, identities, plugin))
    if changes:
        advice = ["Undo that, delete those rows to redo them, or start a new folder with --out."]
        advice += [_SANDBOX] * any("the sandbox was" in change for change in changes)
        advice += [_REGRADE] * any(grading.is_stale(row) and grading.saw_the_same_prompt(row) for row in rows)
        listed = (f"  {change}" for change in changes)
        raise BenchError("\n".join([f"The rows in {out} cannot be mixed with new ones:", *listed, *advice]))


class Grading:
    """How a task file's tasks are put and graded today, to hold against rows."""

    def __init__(self, file: TaskFile) -> None:
        self.file = file
        self.tasks: dict[str, Task] = {task.id: task for task in file.tasks}
        self._hashes = {task.id: task_hash(task, file.permission_mode) for task in file.tasks}

    def task_has_changed(self, row: Row) -> bool:
        return row.id in self.tasks and row.task_hash not in (None, self._hashes[row.id])

    def judge_has_changed(self, row: Row) -> bool:
        judged = row.id in self.tasks and is_judged(self.tasks[row.id])
        return judged and row.judge_model not in (None, self.file.judge_model)

    def is_stale(self, row: Row) -> bool:
        return self.task_has_changed(row) or self.judge_has_changed(row)

    def saw_the_same_prompt(self, row: Row) -> bool:
        return row.id in self.tasks and row.prompt_hash == prompt_hash(self.tasks[row.id], self.file.permission_mode)


def _changes(
    row: Row, grading: Grading, identities: Mapping[str, Mapping[str, str]], plugin: str | None
) -> Iterator[str]:
    old = row.identity or ({"model": row.model} if row.model else {})
    which = f"in the arm {row.condition}, " * bool(grading.file.arms)
    yield from (which + change for change in identity_changes(old, identities.get(row.condition, {})))
    if grading.judge_has_changed(row):
        yield f"the judge model was {row.judge_model} and is now {grading.file.judge_model}"
    if plugin and row.plugin and plugin not in (row.plugin, row.plugin.partition("@")[0]):
        yield f"the plugin was {row.plugin} and is now {plugin}"
    if grading.task_has_changed(row):
        what = "" if isinstance(grading.tasks[row.id], Question) else " (or its fixtures, or `permission_mode`)"
        yield f"the task {row.id}{what} has changed"
