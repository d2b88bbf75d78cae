"""`homeostat eval`."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands import eval_attempt, eval_check, eval_compare, eval_generate, eval_output, eval_serve
from homeostat_cli.commands.eval_options import SetOption, TasksOption, chosen_tasks, picture_format, save_picture
from homeostat_cli.console import Exit, JsonFlag, OnlyOption, fail, print_json, progress_bar, warn
from homeostat_cli.text import table

if TYPE_CHECKING:
    from homeostat_eval import Score, Task

app = typer.Typer(help="Measure an assistant on plant engineering tasks.", no_args_is_help=True)

TaskArgument = Annotated[str, typer.Argument(metavar="TASK", help="A task's id; see `homeostat eval list`.")]


@app.callback()
def _refuse_during_an_attempt() -> None:
    if "HOMEOSTAT_ATTEMPT" in os.environ:
        fail("`homeostat eval` is not available during an attempt. Use validate, explain and diagnose.", Exit.USAGE)


@app.command("list")
def list_tasks(
    task_set: SetOption = None, only: OnlyOption = None, folder: TasksOption = None, as_json: JsonFlag = False
) -> None:
    """List the tasks, easiest first."""
    tasks = chosen_tasks(task_set, only, folder)
    if as_json:
        print_json([task.to_dict() for task in tasks])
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
    if checks and not task.checks:
        fail("A generated task has no list of checks. Its reference answer is in private/solutions.", Exit.USAGE)
    if as_json:
        key = [check.model_dump(mode="json", by_alias=True, exclude_unset=True) for check in task.checks]
        print_json(task.to_dict() | {"prompt": task.prompt} | ({"checks": key} if checks else {}))
    else:
        print(f"{task.prompt}\n\n{eval_output.answer_key(task)}" if checks else task.prompt)
        if task.files():
            warn(f"\nIts files are in {task.path}")


@app.command()
def score(
    name: TaskArgument,
    file: Annotated[str, typer.Argument(metavar="FILE", help="The answer; - is standard input.")],
    task_set: SetOption = None,
    folder: TasksOption = None,
    as_json: JsonFlag = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw a generated task's answer against the truth.")
    ] = None,
) -> None:
    """Score one answer, with the evidence.

    Exits with 3 unless it succeeds.
    """
    import homeostat_eval

    task = _one_task(name, task_set, folder)
    if plot and not task.family_name:
        fail("--plot needs a generated task. To see a scenario, use `homeostat run FILE --plot`.", Exit.USAGE)
    if plot:
        picture_format(plot)
    result = homeostat_eval.score(task, file)
    if as_json:
        print_json(eval_output.score_json(result))
    else:
        print(eval_output.score_text(result))
    if plot:
        _save_plot(result, plot)
    raise typer.Exit(_exit_code([result]))


def _save_plot(result: "Score", plot: Path) -> None:
    from homeostat_eval.generated import save_plot

    if not (result.grade and result.grade.panels):
        warn(f"{plot} was not written, as there is nothing to draw.")
        return
    picture = io.BytesIO()
    save_plot(result.grade, picture, title=result.task, format=picture_format(plot))
    save_picture(plot, picture.getvalue())


def _exit_code(results: "Sequence[Score]") -> int:
    """A task that could not be graded is an error, not a failed answer."""
    if any(result.unscored for result in results):
        return Exit.INVALID
    return 0 if all(result.success for result in results) else Exit.CHECK_FAILED


@app.command()
def run(
    solutions: Annotated[Path, typer.Argument(metavar="DIR", help="Holds TASK.yaml, and perhaps TASK.first.yaml.")],
    task_set: SetOption = None,
    only: OnlyOption = None,
    folder: TasksOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a folder of answers. Exits with 3 unless every final one succeeds."""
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
    raise typer.Exit(_exit_code([result.final for result in results]))


app.command()(eval_generate.generate)
app.command()(eval_check.check)
app.command()(eval_serve.serve)
app.command()(eval_attempt.attempt)
app.command(cls=eval_compare.CompareCommand)(eval_compare.compare)
