"""`homeostat eval`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from homeostat_cli.commands import eval_attempt, eval_check, eval_compare, eval_output
from homeostat_cli.commands.eval_options import SetOption, TasksOption, chosen_tasks
from homeostat_cli.console import Exit, JsonFlag, OnlyOption, fail, print_json, progress_bar
from homeostat_cli.text import table

if TYPE_CHECKING:
    from homeostat_eval import Task

app = typer.Typer(help="Score scenarios that were written from plain requests.", no_args_is_help=True)

TaskArgument = Annotated[str, typer.Argument(metavar="TASK", help="A task's id; see `homeostat eval list`.")]


@app.callback()
def _refuse_during_an_attempt() -> None:
    if "HOMEOSTAT_ATTEMPT" in os.environ:
        fail("`homeostat eval` is not available during an attempt. Use validate, explain and diagnose.", Exit.USAGE)


def _about(task: "Task") -> dict[str, Any]:
    return {"id": task.id, "title": task.title, "level": task.level, "set": task.set}


@app.command("list")
def list_tasks(
    task_set: SetOption = None, only: OnlyOption = None, folder: TasksOption = None, as_json: JsonFlag = False
) -> None:
    """List the tasks, easiest first."""
    tasks = chosen_tasks(task_set, only, folder)
    if as_json:
        print_json([_about(task) for task in tasks])
    else:
        rows = [[task.id, str(task.level), task.set, " ".join(task.title.split())] for task in tasks]
        print(*table([["task", "L", "set", "title"], *rows]), sep="\n")


def _one_task(name: str, task_set: SetOption, folder: Path | None) -> "Task":
    if "," in name:
        fail("Give one task. To score several, use `homeostat eval run DIR --only A,B`.", Exit.USAGE)
    return chosen_tasks(task_set, [name], folder)[0]


@app.command()
def show(
    name: TaskArgument,
    checks: Annotated[bool, typer.Option("--checks", help="Add the checks, which are the answer key.")] = False,
    task_set: SetOption = None,
    folder: TasksOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a task's request, to give to an assistant."""
    task = _one_task(name, task_set, folder)
    if as_json:
        key = [check.model_dump(mode="json", by_alias=True, exclude_unset=True) for check in task.checks]
        print_json(_about(task) | {"prompt": task.prompt} | ({"checks": key} if checks else {}))
    else:
        print(f"{task.prompt}\n\n{eval_output.answer_key(task)}" if checks else task.prompt)


@app.command()
def score(
    name: TaskArgument,
    file: Annotated[str, typer.Argument(metavar="FILE", help="The scenario; - is standard input.")],
    task_set: SetOption = None,
    folder: TasksOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Score one scenario on one task, with the evidence for each check. Exits with 3 unless it succeeds."""
    import homeostat_eval

    result = homeostat_eval.score(_one_task(name, task_set, folder), file)
    if as_json:
        print_json(eval_output.score_json(result))
    else:
        print(eval_output.score_text(result))
    raise typer.Exit(0 if result.success else Exit.CHECK_FAILED)


@app.command()
def run(
    solutions: Annotated[Path, typer.Argument(metavar="DIR", help="Holds TASK.yaml, and perhaps TASK.first.yaml.")],
    task_set: SetOption = None,
    only: OnlyOption = None,
    folder: TasksOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a folder of scenarios. Exits with 3 unless every final one succeeds."""
    from homeostat_eval import TaskError, score_folder

    tasks = chosen_tasks(task_set, only, folder)
    try:
        with progress_bar("Scoring") as progress:
            results = score_folder(solutions, tasks, progress=progress)
    except TaskError as error:
        fail(str(error))
    if as_json:
        print_json(eval_output.results_json(results))
    else:
        print(eval_output.results_text(results))
    raise typer.Exit(0 if all(result.final.success for result in results) else Exit.CHECK_FAILED)


app.command()(eval_check.check)
app.command()(eval_attempt.attempt)
app.command(cls=eval_compare.CompareCommand)(eval_compare.compare)
