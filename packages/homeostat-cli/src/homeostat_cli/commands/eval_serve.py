"""`homeostat eval serve`."""

import shlex
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands.bench_options import positive
from homeostat_cli.commands.eval_options import chosen_tasks
from homeostat_cli.console import Exit, fail
from homeostat_cli.text import printable

if TYPE_CHECKING:
    from homeostat_eval import Task


def serve(
    name: Annotated[str, typer.Argument(metavar="TASK", help="The id of an `operate` task.")],
    folder: Annotated[Path, typer.Option("--tasks", metavar="DIR", help="Its generated set.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the log TASK.yaml, and the assistant's folder TASK.")],
    timeout: Annotated[
        float | None, typer.Option(metavar="MINUTES", callback=positive, help="Stop then, and not only at Ctrl-C.")
    ] = None,
) -> None:
    """Run a task's plant for an assistant that you drive by hand.

    Its moves are logged as the answer. Run it again to carry on from where the log ends.
    """
    from homeostat_eval import TaskError

    task, *others = chosen_tasks(None, [name], folder)
    if others:
        fail("Give one task. Each needs a server of its own.", Exit.USAGE)
    work, log = out / task.id, out / task.answer_file
    try:
        if not task.is_live:
            fail(f"{task.id} has no running plant. `homeostat eval show` prints its request.", Exit.USAGE)
        _lay_out(task, work)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with task.serve(work, log), suppress(KeyboardInterrupt):
            print(printable(f"The plant is running. Have the assistant work in {work}, from request.md."))
            print("Ctrl-C stops it.", flush=True)
            threading.Event().wait(timeout and min(60 * timeout, threading.TIMEOUT_MAX))
    except TaskError as error:
        fail(str(error))
    except OSError as error:
        fail(f"Cannot write {error.filename}: {error.strerror}. Choose another folder with --out.")
    print(printable(f"Next: homeostat eval score {shlex.join([task.id, str(log), '--tasks', str(folder)])}"))


def _lay_out(task: "Task", work: Path) -> None:
    files = {work / name: content for name, content in task.files().items()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            fail(f"{path} is not this task's. Move it away, or choose another folder with --out.")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
