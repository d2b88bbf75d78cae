"""The tools that an assistant is offered, over MCP or a chat endpoint, and how a call is checked."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.json_schema import GenerateJsonSchema

from homeostat_cli.mcp.plant_tools import Describe, Diagnose, Explain, Fit, Margins, Sweep, Validate
from homeostat_cli.mcp.rules_tool import Rules
from homeostat_cli.mcp.tool import Answer, Caller, Tool

TOOLS: dict[str, type[Tool]] = {
    tool.__name__.lower(): tool for tool in (Describe, Validate, Explain, Diagnose, Sweep, Fit, Margins, Rules)
}


def description(name: str) -> str:
    return " ".join((TOOLS[name].__doc__ or "").split())


# The tools that can be kept from reading files, which are all that a chat endpoint is offered.
DESCRIPTIONS = {name: description(name) for name in ("describe", "validate", "explain", "diagnose")}


class _BriefSchema(GenerateJsonSchema):
    """Titles and empty defaults would cost tokens in every conversation, and say nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


def parameters(name: str, *, files: bool = True) -> dict[str, Any]:
    """The JSON Schema of a tool's arguments. Without `files`, a scenario comes only as text."""
    schema = TOOLS[name].model_json_schema(schema_generator=_BriefSchema)
    del schema["title"], schema["description"]
    if not files and schema["properties"].pop("path", None):
        schema["required"] = ["text"]
    return schema


def call(
    name: str,
    arguments: Mapping[str, Any],
    folder: Path,
    *,
    files: bool = True,
    cancelled: Callable[[], bool] = lambda: False,
) -> Answer:
    """Raises ValueError, worded for the assistant, for a wrong call. Without `files` it reads only in `folder`."""
    offered = TOOLS if files else DESCRIPTIONS
    if name not in offered:
        raise ValueError(no_such_tool(name, offered))
    caller = Caller(folder, files, cancelled)
    given = {key: value for key, value in arguments.items() if value not in (None, "")}
    try:
        tool = TOOLS[name].model_validate(given)
    except ValidationError as invalid:
        raise ValueError(_complaint(invalid, parameters(name, files=files)["properties"])) from None
    return tool.run(caller)


def no_such_tool(name: str, offered: Iterable[str] = TOOLS) -> str:
    return f"there is no tool `{name}`. The tools are: {', '.join(offered)}."


def _complaint(invalid: ValidationError, known: Mapping[str, Any]) -> str:
    error = invalid.errors()[0]
    argument = str(error["loc"][0])
    if argument not in known:
        return f"there is no argument `{argument}`. The arguments are: {', '.join(known)}."
    wrong = " is required" if error["type"] == "missing" else f": {error['msg']}"
    return f"`{argument}`{wrong}. {known[argument]['description']}"
