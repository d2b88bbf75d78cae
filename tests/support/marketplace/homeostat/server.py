"""A stdio MCP server with one tool. MCP_SLOW delays its start, and MCP_BROKEN prevents it."""

import json
import os
import sys
import time

if os.environ.get("MCP_BROKEN"):
    sys.exit(1)
time.sleep(float(os.environ.get("MCP_SLOW", 0)))

TOOL = {"name": "lookup", "description": "Look up a rule", "inputSchema": {"type": "object", "properties": {}}}

for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    result = {
        "initialize": {
            "protocolVersion": message.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "homeostat", "version": "0"},
        },
        "tools/list": {"tools": [TOOL]},
        "tools/call": {"content": [{"type": "text", "text": "MARK_MCP_RESULT"}]},
    }.get(message["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
