"""The Python names, commands and flags that the manual of a release has shown still exist."""

import importlib
import re
from pathlib import Path

import pytest
import typer.main

from homeostat_cli.main import app

LISTING = (Path(__file__).parent / "fixtures" / "documented.txt").read_text("utf-8")
DOCUMENTED = dict(re.findall(r"^(homeostat.*?):(.*(?:\n .*)*)", LISTING, re.M))
COMMANDS = [owner for owner in DOCUMENTED if owner.startswith("homeostat ")]


@pytest.mark.parametrize("module", [owner for owner in DOCUMENTED if owner not in COMMANDS])
def test_documented_names_are_exported(module):
    found = importlib.import_module(module)
    exported = {name for name in found.__all__ if hasattr(found, name)}
    assert set(DOCUMENTED[module].split()) - exported == set()


@pytest.mark.parametrize("words", COMMANDS)
def test_documented_flags_are_accepted(words):
    command = typer.main.get_command(app)
    for word in words.split()[1:]:
        command = command.commands[word]
    accepted = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    assert set(DOCUMENTED[words].split()) - accepted == set()
