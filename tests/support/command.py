"""Calls the command in this process, or as a process of its own."""

import json
import sys
from pathlib import Path

from typer.testing import CliRunner

from homeostat_cli.main import app

COMMAND = [sys.executable, "-m", "homeostat_cli"]
INPUTS = Path(__file__).parent.parent / "inputs"


def homeostat(*arguments, stdin=None, code=0):
    result = CliRunner().invoke(app, [*map(str, arguments)], input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def as_json(*arguments, **options):
    return json.loads(homeostat(*arguments, "--json", **options).stdout)
