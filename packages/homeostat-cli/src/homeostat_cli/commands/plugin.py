"""`homeostat plugin`."""

import json
import os
import sys

import typer

from homeostat_cli.console import fail

app = typer.Typer(help="Add the skill, tools and a hook to Claude Code.", no_args_is_help=True)


@app.command()
def install() -> None:
    """Install the plugin homeostat@homeostat for this user."""
    from homeostat_cli.plugin.install import PLUGIN_ID, InstallError, install_plugin

    try:
        folder = install_plugin()
    except InstallError as error:
        fail(str(error))
    print(f"Installed {PLUGIN_ID} from {folder}.\nIt loads with the next Claude Code session.")


@app.command(hidden=True)
def hook() -> None:
    """Answer the Claude Code event on standard input."""
    if os.environ.get("HOMEOSTAT_AGENT") == "1":
        return
    from homeostat_cli.plugin.hook import respond

    try:
        event = json.loads(sys.stdin.buffer.read())
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        fail("This is the plugin's hook. It expects a Claude Code event, as JSON, on standard input.")
    if answer := respond(event):
        print(json.dumps(answer))
