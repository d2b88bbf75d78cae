"""Describe, validate, explain and diagnose as an assistant is offered them, over MCP or a chat endpoint."""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from homeostat_cli.workflows.tools import Result, Source
    from homeostat_sim import Options

DESCRIPTIONS = {
    "describe": (
        "Look up what a Homeostat plant scenario may hold: the keys, ports and defaults of a section, template, "
        "source, fault or check. Without a name, list them all."
    ),
    "validate": "Report every problem in a Homeostat scenario, each with its line and a fix. Runs nothing.",
    "explain": "Put a Homeostat scenario's plant in plain words: its units, what disturbs what, and the timeline.",
    "diagnose": (
        "Simulate a Homeostat scenario, judge the checks under its `expect` with evidence, "
        "and point out what looks wrong."
    ),
}
_NAME = {"type": "string", "description": "Such as flow_loop or sensor_bias, or a group such as faults."}
_TEXT = {"type": "string", "description": "The whole scenario, as YAML."}
_PATH = {"type": "string", "description": "The scenario's file. Give this or `text`."}
_MOST_SECONDS = 120
_MOST_MEMORY = 1_000_000_000


def parameters(tool: str, *, files: bool) -> dict[str, Any]:
    """The JSON Schema of a tool's arguments. Without `files`, a scenario comes only as text."""
    if tool == "describe":
        return {"type": "object", "properties": {"name": _NAME}}
    if files:
        return {"type": "object", "properties": {"path": _PATH, "text": _TEXT}}
    return {"type": "object", "properties": {"text": _TEXT}, "required": ["text"]}


def call(
    tool: str, arguments: Mapping[str, Any], folder: Path, *, files: bool, cancelled: Callable[[], bool] = lambda: False
) -> "Result":
    """Raises ValueError, worded for the assistant, for a wrong call. Without `files` it reads only in `folder`."""
    from homeostat_cli.workflows import tools
    from homeostat_sim import ScenarioError

    given = _checked(tool, arguments, files)
    if tool == "describe":
        return tools.describe(given.get("name"))
    try:
        source = source_of(given, folder)
    except ScenarioError as error:
        return tools.invalid("scenario", error)
    if tool != "diagnose":
        return (tools.validate if tool == "validate" else tools.explain)(source, confine=not files)
    return tools.diagnose(source, confine=not files, options=limited(cancelled))


def limited(cancelled: Callable[[], bool]) -> "Options":
    """What one call may use, from now."""
    from homeostat_sim import Options

    deadline = time.monotonic() + _MOST_SECONDS

    def watch(done: int, total: int) -> None:
        if cancelled() or time.monotonic() > deadline:
            raise TimeoutError(f"the run was stopped; a tool may take {_MOST_SECONDS} s. Shorten it, or raise `dt`.")

    return Options(max_memory=_MOST_MEMORY, progress=watch)


def no_such_tool(name: str, tools: Iterable[str]) -> str:
    return f"there is no tool `{name}`. The tools are: {', '.join(tools)}."


def _checked(tool: str, arguments: Mapping[str, Any], files: bool) -> dict[str, str]:
    if tool not in DESCRIPTIONS:
        raise ValueError(no_such_tool(tool, DESCRIPTIONS))
    known = parameters(tool, files=files)["properties"]
    given = {name: value for name, value in arguments.items() if value not in (None, "")}
    for name, value in given.items():
        if name not in known:
            raise ValueError(f"there is no argument `{name}`. The arguments are: {', '.join(known)}.")
        if not isinstance(value, str):
            raise ValueError(f"`{name}` must be a string.")
    if tool != "describe" and len(given) != 1:
        raise ValueError(f"give the scenario as {' or as '.join(f'`{name}`' for name in known)}, once.")
    return given


def source_of(given: Mapping[str, str], folder: Path) -> "Source":
    from homeostat_sim.reading import Document

    if "text" in given:
        return Document.parse(given["text"], folder)
    # Never a bare `-`, which would read the server's own input.
    return ordinary_file(folder / given["path"], "a scenario")


def ordinary_file(path: Path, what: str) -> Path:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not an ordinary file. Give the path of {what}.")
    return path
