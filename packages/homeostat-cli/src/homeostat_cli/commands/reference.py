"""The commands that need no file: describe, examples, guide and schema."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands.scenario import print_file, show
from homeostat_cli.console import JsonFlag, print_json

if TYPE_CHECKING:
    from homeostat_sim.reference import Page


def _completing(names: Callable[..., list[str]]) -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        from homeostat_cli.render.scenario import reference

        return [name for name in dict.fromkeys(names(reference())) if name.startswith(incomplete)]

    return complete


_NAMES = _completing(lambda reference: [each.name for each in reference.definitions])
_EXAMPLES = _completing(lambda reference: [each.name for each in reference.examples()])
_TOPICS = _completing(lambda reference: [each.name for each in reference.topics()])


def describe(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", autocompletion=_NAMES, help="Such as flow_loop, faults or stat.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Look up a template, fault, check or other name."""
    from homeostat_cli.render import scenario

    show(scenario.describe(name), as_json)


def examples(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", autocompletion=_EXAMPLES, help="The example to print.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the example scenarios, or print one."""
    from homeostat_cli.render.scenario import reference

    hint = "Run one: homeostat examples first_loop | homeostat run -"
    _pages("examples", reference().examples, reference().example, name, as_json, hint)


def guide(
    topic: Annotated[
        str | None, typer.Argument(metavar="TOPIC", autocompletion=_TOPICS, help="The topic to print.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the topics on writing scenarios, or print one."""
    from homeostat_cli.render.scenario import reference

    _pages("topics", reference().topics, reference().topic, topic, as_json, "Begin with: homeostat guide start")


def schema(as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True) -> None:
    """Print the JSON Schema of scenarios, for editors."""
    from homeostat_cli.render.scenario import reference

    print_json(reference().schema())


def _pages(
    what: str,
    every: Callable[[], "list[Page]"],
    one: Callable[[str], "Page"],
    name: str | None,
    as_json: bool,
    hint: str,
) -> None:
    from homeostat_cli.render.scenario import Rendered, not_found
    from homeostat_sim.reading import Invalid

    if name is None:
        pages = every()
        width = max(len(page.name) for page in pages)
        text = "\n".join([*(f"{page.name:<{width}}  {page.summary}" for page in pages), "", hint])
        listing = [{"name": page.name, "summary": page.summary} for page in pages]
        return show(Rendered(text, {"ok": True, "errors": [], what: listing}), as_json)
    try:
        page = one(name)
    except Invalid as bad:
        return show(not_found(bad), as_json)
    return print_json({"ok": True, "errors": [], **asdict(page)}) if as_json else print_file(page.text)
