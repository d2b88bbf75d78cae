"""`homeostat eval compare`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from homeostat_cli.commands.bench_report import (
    DetailFlag,
    FailIfOption,
    HtmlOption,
    JsonOption,
    MarkdownFlag,
    ReportCommand,
    judge,
    show,
)
from homeostat_cli.commands.eval_options import SetOption, TasksOption, chosen_tasks
from homeostat_cli.console import Exit, OnlyOption, fail, progress_bar


class CompareCommand(ReportCommand):
    """A folder after `--json` is A or B, not the file to write."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = [
            "--json=-" if word == "--json" and os.path.isdir(following) else word  # noqa: PTH112  (never raises)
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, filled)


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="The solutions that count as before.")],
    b: Annotated[
        Path | None, typer.Argument(metavar="[B]", help="Those that count as after. Without it: A/before and A/after.")
    ] = None,
    task_set: SetOption = None,
    only: OnlyOption = None,
    folder: TasksOption = None,
    json_file: JsonOption = None,
    markdown: MarkdownFlag = False,
    html: HtmlOption = None,
    tasks_detail: DetailFlag = False,
    margin: Annotated[
        float | None,
        typer.Option(
            metavar="POINTS",
            min=0.001,
            max=99.999,
            help="How many points of 100 worse on the primary measure is acceptable.",
        ),
    ] = None,
    fail_if: FailIfOption = None,
) -> None:
    """Compare two folders of solutions.

    It says which differences are more than chance, and without --fail-if exits with 0 whatever the scores.
    """
    from homeostat_bench import BenchError
    from homeostat_eval.attempt.compare import compare_folders
    from homeostat_eval.attempt.folders import RECORDS, repeat_folders

    if b is None:
        if not ((a / "before").is_dir() and (a / "after").is_dir()):
            fix = "Give two folders, or one made by `homeostat eval attempt --condition both`."
            fail(f"{a} {'does not hold before/ and after/' if a.is_dir() else 'is not a folder'}. {fix}", Exit.USAGE)
        a, b = a / "before", a / "after"
    tasks = chosen_tasks(task_set, only, folder)
    try:
        with progress_bar("Scoring") as progress:
            report = compare_folders(a, b, tasks, progress, margin=margin and margin / 100)
    except BenchError as error:
        fail(str(error))
    inputs = [task.path for task in tasks] + [
        file
        for repeat in (*repeat_folders(a), *repeat_folders(b))
        for task in tasks
        for file in (*repeat.glob(f"{task.id}.*"), *(repeat / RECORDS).glob(f"{task.id}.*"))
    ]
    show(report, json_file=json_file, markdown=markdown, html=html, tasks_detail=tasks_detail, inputs=inputs)
    judge(report, fail_if)
