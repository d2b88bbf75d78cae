"""`homeostat bench`."""

import typer

app = typer.Typer(help="Compare Claude Code with a plugin off and on.", no_args_is_help=True)
