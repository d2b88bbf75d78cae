"""The MCP server. The simulator is imported on the first call, so that the server connects sooner."""

import asyncio
import threading
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from homeostat_cli.mcp import tools

_INSTRUCTIONS = (
    "Homeostat simulates process plants from YAML scenarios. Look names up with describe. "
    "After writing a scenario, validate it, hold explain against the request, and diagnose it. "
    "To match a model to a record use fit; to tune a loop use sweep, and check the winner with margins. "
    "In a code repository, rules finds what its team asks of a change."
)


async def _list_tools(context: Any, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    listed = [
        types.Tool(
            name=name, description=tools.description(name), input_schema=tools.parameters(name), annotations=hints
        )
        for name in tools.TOOLS
    ]
    return types.ListToolsResult(tools=listed)


async def _call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
    if params.name not in tools.TOOLS:  # the protocol makes this an error, not a tool's result
        raise MCPError(types.INVALID_PARAMS, tools.no_such_tool(params.name))
    finished = threading.Event()
    try:
        text, failed = await asyncio.to_thread(
            tools.call, params.name, params.arguments or {}, Path.cwd(), cancelled=finished.is_set
        )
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
