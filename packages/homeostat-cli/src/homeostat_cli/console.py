"""Printing and exit codes shared by every command."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import IntEnum
from typing import Annotated, Any, NoReturn

import typer

from homeostat_cli.text import printable

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
OnlyOption = Annotated[list[str] | None, typer.Option("--only", metavar="A,B", help="Only the tasks with these ids.")]

_BAR_AFTER = 0.5  # seconds


class Exit(IntEnum):
    INVALID = 1
    USAGE = 2
    CHECK_FAILED = 3
    STOPPED_EARLY = 4
    INTERRUPTED = 130


def ids(only: list[str] | None) -> list[str] | None:
    return None if only is None else [name.strip() for group in only for name in group.split(",") if name.strip()]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr)


def fail(message: str, code: Exit = Exit.INVALID) -> NoReturn:
    warn(message)
    raise typer.Exit(code)


@contextmanager
def progress_bar(label: str, log_every: float | None = None) -> Iterator[Callable[[int, int], None]]:
    """Yield a `(done, total)` callback. Once the work proves long, it draws a bar on a terminal.

    Elsewhere it is silent, or prints a line every `log_every` seconds.
    """
    terminal, last = sys.stderr.isatty(), time.monotonic()
    bar: Any = None

    def draw(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - last >= _BAR_AFTER:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task(escape(printable(label)))
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total)

    def log(done: int, total: int) -> None:
        nonlocal last
        if log_every is not None and time.monotonic() - last >= log_every:
            last = time.monotonic()
            warn(f"{label}: {100 * done // max(total, 1)} %")

    with ExitStack() as stack:
        yield draw if terminal else log
