"""A scripted OpenAI-compatible chat endpoint on loopback.

    with MockChat([refuse(429, retry_after="0"), call("validate", path="a.yaml"), say("Done.")]) as server:
        ChatAssistant(server.url, ...).ask(...)

The script is a list of steps, or a function from a request's body to a step. Like a real provider,
the server answers 400 to a conversation that breaks the protocol.
"""

import json
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}


@dataclass
class Step:
    body: object = None
    """JSON, or bytes to send as they are."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    fault: str | None = None
    """`drop` closes before the response, `cut` in the middle of it; `hang` and `trickle` never finish it."""


def completion(message, finish_reason="stop", usage=USAGE):
    message = {"role": "assistant", "content": None, "refusal": None, **message}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason, "logprobs": None}
    body = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": "scripted", "choices": [choice]}
    return Step(body | ({"usage": usage} if usage is not None else {}))


def say(text, **options):
    return completion({"content": text}, **options)


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments))


def raw_call(name, arguments):
    """A tool call whose arguments are sent as given, valid or not."""
    entry = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": {"name": name, "arguments": arguments}}
    return completion({"tool_calls": [entry]}, "tool_calls")


def refuse(status, message="Refused.", *, code=None, retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": retry_after}
    return Step({"error": {"message": message, "type": code or "error", "param": None, "code": code}}, status, headers)


def broken(fault="cut"):
    return Step(say("This never arrives.").body, fault=fault)


def protocol_error(body):
    """What a strict server would object to in this request, if anything."""
    if not body.get("model") or not body.get("messages") or body.get("tools") == []:
        return "`model` and `messages` are required, and `tools` may not be empty"
    waiting = []
    for message in body["messages"]:
        calls = message.get("tool_calls")
        if not isinstance(message.get("content"), str) and not calls:
            return "a message has no content"
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return "a tool message answers no call"
            waiting.remove(message["tool_call_id"])
        elif waiting or calls == []:
            return "a tool call has no answer, or `tool_calls` is empty"
        for entry in calls or []:
            try:
                assert entry["id"]
                assert entry["type"] == "function"
                assert entry["function"]["name"]
                assert isinstance(json.loads(entry["function"]["arguments"]), dict)
            except (AssertionError, KeyError, TypeError, ValueError):
                return "a tool call is malformed"
            waiting.append(entry["id"])
    return "a tool call has no answer" if waiting else None


class MockChat:
    """`requests` holds each request's body, `headers` and `paths` the rest, and `billed` the usage of each response."""

    def __init__(self, script):
        steps = None if callable(script) else iter(script)
        self._script = script if steps is None else lambda body: next(steps, refuse(400, "The script has run out."))
        self.requests, self.headers, self.paths, self.billed = [], [], [], []
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def respond(self, path, headers, body):
        self.requests.append(body)
        self.headers.append(headers)
        self.paths.append(path)
        if path.partition("?")[0] != "/v1/chat/completions":
            return refuse(404, "No such route.")
        step = refuse(400, problem) if (problem := protocol_error(body)) else self._script(body)
        if isinstance(step.body, dict) and "usage" in step.body:
            self.billed.append(step.body["usage"])
        return step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server.mock
        step = mock.respond(self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if step.fault == "hang":
            mock.closing.wait()
        if step.fault in ("drop", "hang"):
            return
        content = step.body if isinstance(step.body, bytes) else json.dumps(step.body).encode()
        length = 10**9 if step.fault == "trickle" else len(content)
        with suppress(ConnectionError):
            self.send_response(step.status)
            for name, value in {"Content-Type": "application/json", "Content-Length": length, **step.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if step.fault else content)
            while step.fault == "trickle" and not mock.closing.wait(0.02):
                self.wfile.write(b" ")

    def log_message(self, *_):
        pass
