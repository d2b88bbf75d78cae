"""The options by which every `homeostat eval` command picks its tasks, and `--plot`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.console import Exit, fail, ids
from homeostat_cli.files import PLOT_SIGNATURE, ForeignFile, save_output

if TYPE_CHECKING:
    from homeostat_eval import Task

_PICTURES = (".png", ".svg", ".pdf")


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


def picture_format(plot: Path) -> str:
    if plot.suffix.lower() not in _PICTURES:
        fail(f"--plot: {plot} names no picture format. End it in {' or '.join(_PICTURES)}.", Exit.USAGE)
    return plot.suffix.lower()[1:]


def save_picture(plot: Path, picture: bytes) -> None:
    try:
        save_output(plot, picture, PLOT_SIGNATURE)
    except ForeignFile as error:
        fail(f"--plot: cannot write {plot}: {error.strerror}. Name another file, or remove it.")
    except OSError as error:
        fail(f"--plot: cannot write {plot}: {error.strerror}. Name a file in a folder that you can write to.")
