"""The MCP server, and the tools that assistants are offered."""
