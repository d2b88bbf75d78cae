"""`homeostat eval generate`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from homeostat_cli.console import Exit, JsonFlag, fail, ids, print_json, progress_bar
from homeostat_cli.text import counted, printable

_LOG_EVERY = 30  # seconds


def generate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the set.")],
    family: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="brief, diagnose, twin, control or operate.", show_default="all"),
    ] = None,
    level: Annotated[list[str] | None, typer.Option(metavar="1,2", help="From 1 to 4.", show_default="all")] = None,
    count: Annotated[int, typer.Option(min=1, help="How many tasks of each family and level.")] = 1,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The same seed gives the same tasks.", show_default="a secret one")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a set of tasks that are graded against a hidden true plant. Other commands take it as --tasks DIR."""
    from homeostat_eval import TaskError, generated

    try:
        levels = None if level is None else [int(text) for text in ids(level) or ()]
    except ValueError:
        fail("--level takes whole numbers, such as --level 1,4.", Exit.USAGE)
    try:
        with progress_bar("Generating", _LOG_EVERY) as progress:
            tasks = generated.generate(
                out, families=ids(family), levels=levels, count=count, seed=seed, progress=progress
            )
    except TaskError as error:
        fail(str(error))
    if as_json:
        each = [{"id": task.id, "family": task.family, "level": task.level, "hash": task.hash} for task in tasks]
        print_json({"version": 1, "folder": str(out), "tasks": each})
        return
    shares = ", ".join(f"{n} {name}" for name, n in Counter(task.family for task in tasks).items())
    print(printable(f"Wrote {counted(len(tasks), 'task')} to {out}: {shares}."))
    print(
        printable(
            f"An assistant may see {out / 'public' / 'ID'} only. The seed and the answers are in {out / 'private'}."
        )
    )
