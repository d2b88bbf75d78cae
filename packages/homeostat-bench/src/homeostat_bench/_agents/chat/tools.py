"""The tools of a chat assistant, and calls of them as models really write them."""

import json
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from homeostat_bench._core.call import Stopped

Json = dict[str, Any]

_LONGEST_RESULT = 50_000


@dataclass(frozen=True)
class Tool:
    """A function that the model may call."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    """The JSON Schema of an object. It is enforced, and allows no other arguments unless it says so."""
    run: Callable[[Mapping[str, Any], Path], str]
    """Takes the arguments and the request's `cwd`. A ValueError or OSError goes back to the model as text."""
    writes: bool = False
    """Whether to withhold it from a request that may only read."""


def declare(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}
    return {"type": "function", "function": function}


def answer(call: object, tools: Mapping[str, Tool], cwd: Path) -> tuple[Json, Json]:
    """Run one entry of `tool_calls`. Returns it fit to send back, and the message that answers it.

    Servers refuse a history that holds a malformed call, so the call is mended and the fault told in the answer.
    """
    entry = call if isinstance(call, dict) else {}
    function = entry["function"] if isinstance(entry.get("function"), dict) else {}
    name = _text(function.get("name")) or "unnamed"
    arguments: Json = {}
    try:
        arguments = _decode(function.get("arguments"))
        if name not in tools:
            raise ValueError(f"there is no tool `{name}`. The tools are: {', '.join(tools) or 'none'}.")
        result = tools[name].run(_checked(arguments, tools[name].parameters), cwd)
    except (ValueError, OSError) as error:
        result = f"Error: {error}"
    except Exception as error:
        # Our own fault must not be scored as the model's.
        raise Stopped("setup", f"The tool `{name}` failed: {error!r}") from error
    if len(result) > _LONGEST_RESULT:
        result = f"{result[:_LONGEST_RESULT]}\n[{len(result) - _LONGEST_RESULT:,} more characters left out]"
    identifier = _text(entry.get("id")) or f"call_{uuid.uuid4().hex[:24]}"
    mended = {"id": identifier, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return entry | mended, {"role": "tool", "tool_call_id": identifier, "content": result}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _decode(arguments: object) -> Json:
    if arguments is None or arguments == "":
        return {}
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the arguments are not valid JSON ({error}). Call the tool again.") from None
    if not isinstance(arguments, dict):
        raise ValueError("the arguments must be one JSON object. Call the tool again.")
    return arguments


def _checked(arguments: Json, schema: Mapping[str, Any]) -> Json:
    """The arguments without nulls, which is how many models leave out an optional one."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    given = {name: value for name, value in arguments.items() if value is not None}
    known = ", ".join(schema.get("properties", ())) or "none"
    if error := best_match(Draft202012Validator({"additionalProperties": False, **schema}).iter_errors(given)):
        place = "".join(f"`{part}`: " for part in error.path)
        raise ValueError(f"{place}{error.message[-300:]}. The arguments are: {known}.")
    return given
