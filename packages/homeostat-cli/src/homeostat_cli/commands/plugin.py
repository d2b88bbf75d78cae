"""`homeostat plugin`."""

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
    from homeostat_cli.plugin.hook import main

    main()
