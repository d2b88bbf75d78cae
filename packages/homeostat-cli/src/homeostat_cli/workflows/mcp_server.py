"""The MCP server. The simulator is imported on the first call, so that the server connects sooner."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from homeostat_cli.workflows import assistant_tools, study_tools

_TOOLS = assistant_tools.DESCRIPTIONS | study_tools.DESCRIPTIONS
_INSTRUCTIONS = (
    "Homeostat simulates process plants from YAML scenarios. Look names up with describe. "
    "After writing a scenario, validate it, hold explain against the request, and diagnose it. "
    "To match a model to a record use fit; to tune a loop use sweep, and check the winner with margins."
)


async def _list_tools(context: Any, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    tools = [
        types.Tool(name=name, description=text, input_schema=_parameters(name), annotations=hints)
        for name, text in _TOOLS.items()
    ]
    return types.ListToolsResult(tools=tools)


def _parameters(tool: str) -> dict[str, Any]:
    is_study = tool in study_tools.DESCRIPTIONS
    return study_tools.parameters(tool) if is_study else assistant_tools.parameters(tool, files=True)


def _answer(tool: str, arguments: Mapping[str, Any], cancelled: Callable[[], bool]) -> tuple[str, bool]:
    """The text, and whether the tool could not do its job. Finding errors is the job of validate."""
    if tool in study_tools.DESCRIPTIONS:
        outcome = study_tools.call(tool, arguments, Path.cwd(), cancelled)
        return "\n".join(filter(None, (outcome.problems, outcome.text))), not outcome.data["ok"]
    result = assistant_tools.call(tool, arguments, Path.cwd(), files=True, cancelled=cancelled)
    return result.text, tool != "validate" and bool(result.data["errors"])


async def _call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
    if params.name not in _TOOLS:  # the protocol makes this an error, not a tool's result
        raise MCPError(types.INVALID_PARAMS, assistant_tools.no_such_tool(params.name, _TOOLS))
    finished = threading.Event()
    try:
        text, failed = await asyncio.to_thread(_answer, params.name, params.arguments or {}, finished.is_set)
    except (ValueError, OSError) as error:
        text, failed = f"Error: {error}", True
    finally:
        finished.set()  # ends the simulation of a cancelled call
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)


def server() -> Server[Any]:
    return Server(
        "homeostat",
        version=version("homeostat-cli"),
        instructions=_INSTRUCTIONS,
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
    )


async def serve() -> None:
    """Answer on standard input and output until the client closes them."""
    app = server()
    async with stdio_server() as (incoming, outgoing):
        await app.run(incoming, outgoing, app.create_initialization_options())
