"""The options by which every `homeostat eval` command picks its tasks."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.console import Exit, fail, ids

if TYPE_CHECKING:
    from homeostat_eval import Task


class TaskSet(StrEnum):
    CORE = "core"
    EXTENDED = "extended"
    ALL = "all"


SetOption = Annotated[TaskSet | None, typer.Option("--set", help="The built-in tasks to use.", show_default="core")]
TasksOption = Annotated[
    Path | None, typer.Option("--tasks", metavar="DIR", help="A generated set, or a folder of your own tasks.")
]


def chosen_tasks(task_set: TaskSet | None, only: list[str] | None, folder: Path | None) -> "tuple[Task, ...]":
    from homeostat_eval import TaskError, load_tasks

    if task_set and folder:
        fail("--set and --tasks both pick the tasks. Give one of them.", Exit.USAGE)
    try:
        return load_tasks(task_set and task_set.value, only=ids(only), folder=folder)
    except TaskError as error:
        fail(str(error))
