"""`homeostat mcp`."""


def mcp() -> None:
    """Serve describe, validate, explain and diagnose over MCP.

    It speaks on standard input and output, so an MCP client starts it.
    """
    import asyncio

    from homeostat_cli.mcp.server import serve

    asyncio.run(serve())
