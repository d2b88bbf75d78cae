"""Printing and exit codes shared by every command."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Annotated, NoReturn

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]


class Exit(IntEnum):
    INVALID = 1
    USAGE = 2
    CHECK_FAILED = 3
    STOPPED_EARLY = 4
    INTERRUPTED = 130


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def warn(message: str) -> None:
    print(message, file=sys.stderr)


def fail(message: str, code: Exit = Exit.INVALID) -> NoReturn:
    warn(message)
    raise typer.Exit(code)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a `(done, total)` callback that draws a bar on a terminal and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
