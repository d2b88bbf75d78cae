"""The commands that read a scenario: validate, explain, diagnose, diff and convert."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands.run import MaxMemory, MaxSteps, ScenarioFile, limits
from homeostat_cli.console import Exit, JsonFlag, fail, print_json, progress_bar
from homeostat_cli.text import printable

if TYPE_CHECKING:
    from homeostat_cli.render.scenario import Rendered


class Syntax(StrEnum):
    json = "json"
    yaml = "yaml"


def validate(file: ScenarioFile, as_json: JsonFlag = False) -> None:
    """Report every problem in a scenario, with its fix."""
    from homeostat_cli.render import scenario

    show(scenario.validate(file), as_json, errors_are_the_answer=True)


def explain(file: ScenarioFile, as_json: JsonFlag = False) -> None:
    """Put a scenario's plant in words, without running it."""
    from homeostat_cli.render import scenario

    show(scenario.explain(file), as_json)


def diagnose(
    file: ScenarioFile, max_steps: MaxSteps = None, max_memory: MaxMemory = None, as_json: JsonFlag = False
) -> None:
    """Run a scenario's checks, and say what looks wrong.

    Exits with 3 if a check under `expect` does not hold.
    """
    from homeostat_cli.render import scenario
    from homeostat_sim import Options

    with progress_bar("Simulating") as progress:
        result = scenario.diagnose(file, options=Options(progress=progress, **limits(max_steps, max_memory)))
    show(result, as_json)


def diff(
    a: Annotated[Path, typer.Argument(metavar="A", readable=False, help="A scenario; - is standard input.")],
    b: Annotated[Path, typer.Argument(metavar="B", readable=False, help="The scenario to compare it with.")],
    as_json: JsonFlag = False,
) -> None:
    """Say what two scenarios' plants do differently.

    It compares the built plants, so spelling makes no difference, and then their signals in a run of each.
    """
    from homeostat_cli.render.diff import compare_scenarios

    with progress_bar("Simulating") as progress:
        result = compare_scenarios(a, b, progress)
    show(result, as_json)


def convert(
    file: ScenarioFile, to: Annotated[Syntax, typer.Option(case_sensitive=False, help="The syntax to print.")]
) -> None:
    """Print a scenario as JSON or YAML.

    The plant and its checks stay the same. Anchors are expanded and comments are dropped.
    """
    from homeostat_cli.render import scenario
    from homeostat_eval import CHECKS
    from homeostat_sim import ScenarioError, authoring

    try:
        text = authoring.convert(file, "json" if to is Syntax.json else "yaml", checks=CHECKS)
    except ScenarioError as error:
        fail(scenario.invalid(file, error).text)
    print_file(text)


def print_file(text: str) -> None:
    """In UTF-8 whatever the locale, since it is meant to be saved."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def show(result: "Rendered", as_json: bool, errors_are_the_answer: bool = False) -> None:
    if as_json:
        print_json(result.data)
    elif result.data["errors"] and not errors_are_the_answer:
        fail(result.text)
    else:
        print(printable(result.text))
    if not result.ok:
        raise typer.Exit(Exit.INVALID if result.data["errors"] else Exit.CHECK_FAILED)
