"""A scripted loopback stand-in for the Anthropic Messages API, enough for the real Claude Code CLI.

A step answers one request:

    {"text": "hi"}                                    a final answer
    {"tool": "Write", "input": {...}}                 one tool call ("text" may go with it)
    {"structured": {...}}                             a reply to --json-schema
    {"status": 429, "type": "rate_limit_error", "message": "..."}

Any step may add "usage" (token counts), "delay" (seconds), "headers" and "stop_reason".
A script is a list of steps (used in order; the last repeats) or a function from request body to step.
"""

import json
import re
import threading
import uuid
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"input_tokens": 1000, "output_tokens": 100, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
# Dollars per million input and output tokens, so a default step costs $0.003 or $0.006.
PRICES = {"claude-sonnet-5-5": (2, 10), "claude-opus-5-5": (4, 20)}


def bash(command, **extras):
    return {"tool": "Bash", "input": {"command": command}, **extras}


def is_judge(body):
    return any(tool["name"] == "StructuredOutput" for tool in body.get("tools", []))


def turn(body):
    """How many times the model has already spoken in this conversation."""
    return sum(message["role"] == "assistant" for message in body["messages"])


def text_of(value):
    """Every string in a request body, or in a part or a list of them, as one text to search."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(map(text_of, value))
    return value if isinstance(value, str) else ""


def tool_results(body):
    blocks = [block for message in body["messages"] for block in message["content"] if isinstance(block, dict)]
    return [text_of(block["content"]) for block in blocks if block["type"] == "tool_result"]


def cwd_of(body):
    """The folder that the CLI told the model it works in."""
    return re.search(r"[Ww]orking directory: (.+)", text_of(body))[1]


def _blocks(step):
    blocks = [{"type": "text", "text": step["text"]}] if "text" in step else []
    if "structured" in step:
        step = {"tool": "StructuredOutput", "input": step["structured"]}
    if "tool" in step:
        call = "toolu_" + uuid.uuid4().hex[:24]
        blocks.append({"type": "tool_use", "id": call, "name": step["tool"], "input": step.get("input", {})})
    return blocks


def _events(message):
    usage = message["usage"]
    opening = {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    yield "message_start", {"message": opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield "content_block_start", {"index": index, "content_block": start}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield "message_delta", {"delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
    yield "message_stop", {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def _send(self, status, payload, content_type="application/json", headers=None):
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.send_response(status)
        fixed = {"content-type": content_type, "content-length": len(data), "request-id": "req_mock"}
        for name, value in {**fixed, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def _error(self, status=404, kind="not_found_error", message="not mocked", headers=None):
        self._send(status, {"type": "error", "error": {"type": kind, "message": message}}, headers=headers)

    do_GET = do_HEAD = _error

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.split("?")[0]
        if path == "/v1/messages/count_tokens":
            self._send(200, {"input_tokens": len(raw) // 4})
        elif path == "/v1/messages":
            self._answer(json.loads(raw))
        else:
            self._error()

    def _answer(self, body):
        api = self.server.api
        step = api.step_for(body)
        if api.closed.wait(step.get("delay", 0)):
            return
        headers = step.get("headers")
        if "status" in step:
            self._error(step["status"], step.get("type", "api_error"), step.get("message", "mock error"), headers)
            return
        content = _blocks(step)
        uses_tool = any(block["type"] == "tool_use" for block in content)
        message = {
            "id": "msg_" + uuid.uuid4().hex[:24],
            "type": "message",
            "role": "assistant",
            "model": body.get("model"),
            "content": content,
            "stop_sequence": None,
            "stop_reason": step.get("stop_reason", "tool_use" if uses_tool else "end_turn"),
            "usage": {**USAGE, **step.get("usage", {})},
        }
        api.served.append(message)
        if body.get("stream"):
            events = (
                f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n" for name, data in _events(message)
            )
            self._send(200, "".join(events).encode(), "text/event-stream", headers)
        else:
            self._send(200, message, headers=headers)


class MockAPI:
    """`with MockAPI(script) as api:`, then point ANTHROPIC_BASE_URL at `api.url`."""

    def __init__(self, script=None):
        self._lock = threading.Lock()
        self.closed = threading.Event()
        self.load(script or [{"text": "ok"}])
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self._server.handle_error = lambda *args: None  # killed clients reset the connection
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def load(self, script):
        """Set the script, and forget the requests and the bill so far."""
        self.script = script
        self.requests = []
        self.served = []

    @property
    def billed(self):
        """The exact price in dollars of what was served, worked out without the CLI."""
        micro = 0
        for message in self.served:
            price_in, price_out = PRICES[message["model"]]
            micro += message["usage"]["input_tokens"] * price_in + message["usage"]["output_tokens"] * price_out
        return Decimal(micro) / 10**6

    def step_for(self, body):
        with self._lock:
            number = len(self.requests)
            self.requests.append(body)
        return self.script(body) if callable(self.script) else self.script[min(number, len(self.script) - 1)]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
