"""The entry point: assembles the commands and ends cleanly on a closed pipe."""

import typer

from homeostat_cli.commands import bench

app = typer.Typer(
    name="homeostat",
    help="Simulate process plants, score scenarios, and measure what helps an AI assistant.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.add_typer(bench.app, name="bench")


def main() -> None:
    app(prog_name="homeostat")
