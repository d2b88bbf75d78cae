"""Assembles the commands, and ends cleanly on a closed pipe or a full disk."""

import errno
import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from homeostat_cli.commands import (
    bench,
    dataset,
    eval,
    mcp,
    plugin,
    reference,
    rules,
    rules_learn,
    run,
    scenario,
    skill,
    studies,
)
from homeostat_cli.console import warn

_CANNOT_WRITE = {errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF}

app = typer.Typer(
    name="homeostat",
    help="Simulate process plants, score scenarios, and measure what helps an AI assistant.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts faster, and no text is read as markup
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(run.run)
app.command()(scenario.validate)
app.command()(scenario.explain)
app.command()(scenario.diagnose)
app.command()(scenario.diff)
app.command()(scenario.convert)
app.command()(studies.sweep)
app.command()(studies.fit)
app.command()(studies.margins)
app.command()(reference.describe)
app.command()(reference.examples)
app.command()(reference.guide)
app.command()(reference.schema)
app.command()(dataset.dataset)
app.add_typer(eval.app, name="eval")
app.add_typer(bench.app, name="bench")
rules.app.command()(rules_learn.learn)
app.add_typer(rules.app, name="rules")
app.command()(skill.skill)
app.add_typer(plugin.app, name="plugin")
app.command()(mcp.mcp)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"homeostat {version('homeostat-cli')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(10_000)  # a short command is mostly imports, and would spend a tenth of its time collecting
    if "HOMEOSTAT_ATTEMPT" in os.environ:
        from homeostat_cli.attempts.drafts import before_command

        before_command(sys.argv[1:])
    if sys.stdout is None:  # closed, as by `>&-`
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a narrow encoding must not end the command
    try:
        try:
            app(prog_name="homeostat")
        finally:
            sys.stdout.flush()
    except OSError as error:
        if error.errno not in _CANNOT_WRITE:
            raise
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno != errno.EPIPE:
            warn(f"homeostat: cannot write {error.filename or 'the output'}: {error.strerror}.")
        sys.exit(1)
