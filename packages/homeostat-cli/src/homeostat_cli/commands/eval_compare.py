"""`homeostat eval compare`."""

import os
from dataclasses import replace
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
from homeostat_cli.commands.eval_options import SetOption, TasksOption, chosen_tasks, picture_format, save_picture
from homeostat_cli.console import Exit, OnlyOption, fail, progress_bar, warn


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
        Path | None, typer.Argument(metavar="[B]", help="Those that count as after. Without it: the arms in A.")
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
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw each arm's score against minutes and dollars.")
    ] = None,
) -> None:
    """Compare two folders of solutions, or the arms in one.

    It says which differences are more than chance, and without --fail-if exits with 0 whatever the scores.
    """
    from homeostat_bench import BenchError
    from homeostat_eval.attempt.compare import arm_folders, compare_folders
    from homeostat_eval.attempt.folders import RECORDS, repeat_folders
    from homeostat_eval.attempt.progress import picture

    kind = picture_format(plot) if plot else ""
    try:
        if not (roots := arm_folders(a, b)):
            fix = "Give two folders, or one made by `homeostat eval attempt` with --condition both or --arms."
            fail(f"{a} {'does not hold before/ and after/' if a.is_dir() else 'is not a folder'}. {fix}", Exit.USAGE)
        tasks = chosen_tasks(task_set, only, folder)
        with progress_bar("Scoring") as progress:
            report = compare_folders(roots, tasks, progress, margin=margin and margin / 100)
    except BenchError as error:
        fail(str(error))
    curves = report.metadata.get("progress")
    if curves and html:
        report = replace(report, pictures={"Score as the attempts went on": picture(curves, "svg")})
    inputs = [task.path for task in tasks] + [
        file
        for root in roots.values()
        for repeat in repeat_folders(root)
        for task in tasks
        for file in (*repeat.glob(f"{task.id}.*"), *(repeat / RECORDS).glob(f"{task.id}.*"))
    ]
    show(report, json_file=json_file, markdown=markdown, html=html, tasks_detail=tasks_detail, inputs=inputs)
    if plot and curves:
        save_picture(plot, picture(curves, kind))
    elif plot:
        warn(f"{plot} was not written, as these answers have no versions. `homeostat eval attempt` keeps them.")
    judge(report, fail_if)
