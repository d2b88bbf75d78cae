"""What programs may rely on. A line of fixtures/api.txt is added on purpose, and never removed."""

import dataclasses
import importlib
import inspect
from pathlib import Path

import typer.main

from homeostat_cli.main import app

PROMISED = Path(__file__).parent / "fixtures" / "api.txt"
MODULES = [
    *(f"homeostat_sim{name}" for name in ("", ".authoring", ".parts", ".plotting", ".reading", ".reference")),
    *(f"homeostat_{name}" for name in ("eval", "stats", "bench")),
]


def members(thing):
    if inspect.isfunction(thing):
        return list(inspect.signature(thing).parameters)
    if not inspect.isclass(thing):
        return []
    fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
    own = [name for name in vars(thing) if not name.startswith("model_")]
    return [*fields, *getattr(thing, "model_fields", ()), *own, *members(vars(thing).get("__init__"))]


def flags(command, path):
    yield path, {flag for option in command.params for flag in option.opts if flag.startswith("--")}
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{path} {name}")


def current():
    found = dict(flags(typer.main.get_command(app), "homeostat"))
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            inside = members(getattr(module, name))
            found[f"{module.__name__}.{name}"] = {
                m for m in inside if not m.startswith("_") and m not in {"self", "args", "kwargs"}
            }
    return found


def test_the_public_interface_is_what_was_promised():
    lines = (line.partition(":") for line in PROMISED.read_text().splitlines())
    assert current() == {name: set(inside.split()) for name, _, inside in lines}
