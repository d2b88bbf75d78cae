"""The real Codex CLI, pointed at a scripted loopback stand-in for OpenAI's Responses API.

    with isolated_claude(tmp_path) as machine, add_codex(machine) as api:
        api.load([run("ls"), {"text": "Done."}])

A step is {"text": ...}, `run(command)`, or {"status": 429, "code": ...}. A script is a list of steps, whose last
repeats, or a function from a request's body to a step.
"""

import importlib.util
import json
import threading
import uuid
from contextlib import contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BUNDLED = Path(importlib.util.find_spec("codex_cli_bin").origin).parent / "bin" / "codex"
PRICES = [1.25, 10, 0.125]
USAGE = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 200},
    "output_tokens": 100,
    "output_tokens_details": {"reasoning_tokens": 10},
    "total_tokens": 1100,
}
# 800 fresh tokens in, 200 cached and 100 out.
ONE_RESPONSE = Decimal("0.001") + Decimal("0.000025") + Decimal("0.001")
_CONFIG = """\
model_provider = "mock"
analytics.enabled = false
features.plugins = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def run(command):
    return {"command": command}


def commands_run(body):
    """The output of each command so far in this conversation."""
    return [str(item["output"]) for item in body["input"] if item.get("type") == "function_call_output"]


def _output(step):
    key = uuid.uuid4().hex
    if "command" in step:
        arguments = json.dumps({"cmd": step["command"], "yield_time_ms": 30_000, "login": False})
        return {"type": "function_call", "id": key, "call_id": key, "name": "exec_command", "arguments": arguments}
    text = {"type": "output_text", "text": step["text"]}
    return {"type": "message", "id": key, "role": "assistant", "content": [text]}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        api, sent = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        if not self.path.endswith("/responses"):
            return self.send_error(404)
        step = api.step_for(json.loads(sent))
        if "status" in step:
            error = {"message": step.get("message", "Refused."), "type": step["code"], "code": step["code"]}
            return self._send(step["status"], "application/json", json.dumps({"error": error}))
        api.served.append(step)
        response = {"id": uuid.uuid4().hex}
        events = {
            "response.created": {"response": response},
            "response.output_item.done": {"output_index": 0, "item": _output(step)},
            "response.completed": {"response": response | {"usage": USAGE}},
        }
        lines = (f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n" for name, data in events.items())
        return self._send(200, "text/event-stream", "".join(lines))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", len(text.encode()))
        self.end_headers()
        self.wfile.write(text.encode())


class MockResponses(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.load([{"text": "ok"}])

    def load(self, script):
        self.script, self.requests, self.served = script, [], []

    @property
    def billed(self):
        return ONE_RESPONSE * len(self.served)

    def step_for(self, body):
        self.requests.append(body)
        script = self.script
        return script(body) if callable(script) else script[min(len(self.requests), len(script)) - 1]

    def handle_error(self, *args):
        """Killed clients reset the connection."""


@contextmanager
def add_codex(machine):
    """Put `codex` into the cleared environment of an `isolated_claude`, whose proxy refuses everything else."""
    with MockResponses() as api:
        threading.Thread(target=api.serve_forever, args=(0.02,), daemon=True).start()
        (machine.bin / "codex").symlink_to(BUNDLED)
        home = machine.home / ".codex"
        home.mkdir()
        (home / "config.toml").write_text(_CONFIG.format(url=api.url))
        machine.env |= {"CODEX_HOME": str(home), "MOCK_KEY": "dummy"}
        try:
            yield api
        finally:
            api.shutdown()
