"""`homeostat eval check`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands.eval_options import SetOption, TasksOption, chosen_tasks
from homeostat_cli.console import Exit, JsonFlag, OnlyOption, fail, print_json, progress_bar
from homeostat_cli.text import printable, table

if TYPE_CHECKING:
    from homeostat_eval import Trial

_COLUMNS = {
    "prompt": "prompt",
    "reference": "reference",
    "seeds": "seeds",
    "steps": "steps",
    "correct": "other solutions",
    "wrong": "near misses caught",
}
_GENERATED_COLUMNS = {
    "prompt": "files",
    "reference": "reference",
    "correct": "as JSON",
    "wrong": "worse answers caught",
}
_ADVICE = (
    "For a near miss that passes, add a check on that fact, or `nothing_else`. "
    "If the prompt allows it, list its name under `free` in variants/TASK.yaml."
)


def check(
    task_set: SetOption = None,
    only: OnlyOption = None,
    folder: TasksOption = None,
    answers: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Holds solutions/ and variants/.", show_default="that of --tasks")
    ] = None,
    seeds: Annotated[int, typer.Option(min=0, help="How many other seeds the reference must pass on.")] = 25,
    as_json: JsonFlag = False,
) -> None:
    """Test tasks: right answers must succeed and near misses must fail. Exits with 3 unless all do."""
    from homeostat_eval import TaskError, audit

    if (answers := answers or folder) is None:
        fail("Give your tasks with --tasks DIR, or answers to the built-in ones with --answers DIR.", Exit.USAGE)
    tasks, trials = chosen_tasks(task_set, only, folder), dict[str, list["Trial"]]()
    try:
        with progress_bar("Checking") as progress:
            for task in tasks:
                progress(len(trials), len(tasks))
                trials[task.id] = list(audit(task, answers, seeds=seeds))
    except TaskError as error:
        fail(str(error))
    sound = {task: all(trial.ok for trial in found) for task, found in trials.items()}
    if as_json:
        each = [{"task": task, "ok": sound[task], "trials": list(map(asdict, trials[task]))} for task in trials]
        print_json({"version": 1, "ok": all(sound.values()), "tasks": each})
    else:
        report = _report(trials, generated=bool(tasks[0].family_name))
        print(printable(f"{report}\n\n{sum(sound.values())} of {len(sound)} tasks are sound"))
    raise typer.Exit(0 if all(sound.values()) else Exit.CHECK_FAILED)


def _share(trials: "Sequence[Trial]", group: str) -> str:
    outcomes = [trial.ok for trial in trials if trial.group == group]
    if outcomes and group in {"prompt", "reference"}:
        return "ok" if all(outcomes) else "fails"
    return f"{sum(outcomes)}/{len(outcomes)}" if outcomes else "-"


def _report(trials: "dict[str, list[Trial]]", generated: bool) -> str:
    columns = _GENERATED_COLUMNS if generated else _COLUMNS
    rows = [[task, *(_share(found, group) for group in columns)] for task, found in trials.items()]
    blocks = ["\n".join(table([["task", *columns.values()], *rows]))]
    for task, found in trials.items():
        lines = [
            f"  {'near miss' if t.group == 'wrong' else t.group} `{t.name}`: {t.detail}" for t in found if not t.ok
        ]
        blocks += ["\n".join([task, *lines])] if lines else []
    any_missed = any(trial.group == "wrong" and not trial.ok for found in trials.values() for trial in found)
    return "\n\n".join(blocks + ([_ADVICE] if any_missed and not generated else []))
