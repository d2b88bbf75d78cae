"""`homeostat mcp`."""


def mcp() -> None:
    """Serve the scenario tools, and a search of the repository's rules, over MCP.

    It speaks on standard input and output, so an MCP client starts it.
    """
    import asyncio

    from homeostat_cli.mcp.server import serve

    asyncio.run(serve())
