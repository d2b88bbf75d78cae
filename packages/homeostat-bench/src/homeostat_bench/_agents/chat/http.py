"""One POST to a chat-completions endpoint, and what each way of failing means. Only this module sees the key."""

import json
import os
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property

import httpx

from homeostat_bench._agents.chat.meter import Meter
from homeostat_bench._agents.chat.tools import Json
from homeostat_bench._core.call import StopCause, Stopped
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.stop import raise_if_stopped

_Answer = tuple[httpx.Response, bytes]

_CONNECT_S = 10.0
_LARGEST_RESPONSE = 16 * 2**20
_LOOK_EVERY_S = 0.05
# Servers tell these only in words, and each in its own.
_CAP_TOO_LARGE = re.compile(r"max_(completion_)?tokens\W* (is too large|must be (less|at most))", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|(prompt|input) is too long|token count.*exceeds", re.IGNORECASE
)
_MALFORMED = re.compile(r"tool_use_failed|(error parsing|failed to parse|invalid) tool.call", re.IGNORECASE)
_FLAGGED = re.compile(r"flagged|content.(filter|policy|management policy)", re.IGNORECASE)
_FINISHED = ("", "stop", "tool_calls", "function_call", "tool_use", "end_turn", "stop_sequence", "eos", "eos_token")
_CUT_SHORT = {
    **dict.fromkeys(("length", "max_tokens", "model_length"), "max_output_tokens"),
    "model_context_window_exceeded": "prompt_too_long",
    **dict.fromkeys(("content_filter", "refusal", "safety", "recitation", "prohibited_content"), "refusal"),
}


class Transient(Exception):
    """A failure that another try may get past."""

    def __init__(self, cause: StopCause, message: str, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.cause: StopCause = cause
        self.wait_s = wait_s


class TooSlow(Transient):
    """The request went out, and no whole response came in time."""


class Unfinished(Exception):
    """The call ends here through the assistant's own doing. The message is the `Reply.error`."""


class TooLong(Exception):
    """The conversation does not fit the model. The message quotes the server."""


class UnknownCapName(Exception):
    """The server knows the cap on a response only by its older name."""


class MalformedCall(Exception):
    """The server could not read the model's tool call. The message quotes it."""


def cut_short_by(choice: Json) -> str | None:
    """The `Reply.error` that a choice's finish reason stands for, if any."""
    return _CUT_SHORT.get(_finish_reason(choice))


def _finish_reason(choice: Json) -> str:
    return str(choice.get("finish_reason") or "").lower()


class Endpoint:
    def __init__(self, url: str, key_env: str | None) -> None:
        self._url = _completions_url(url)
        self._key_env = key_env
        self._auth_fix = f"Check the key in {key_env}" if key_env else "Name the variable that holds its key"
        # Without the query, which some providers put a key in.
        self._name = str(self._url.copy_with(query=None))

    @cached_property
    def _key(self) -> str:
        """Read when it is first needed, so that a dry run needs none."""
        return _read_key(self._key_env) if self._key_env is not None else ""

    def client(self) -> httpx.Client:
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        local = self._url.host in ("localhost", "127.0.0.1", "::1")
        secure = self._url.scheme == "https"
        # A redirect would take the conversation elsewhere, and a proxy cannot reach this machine's own server.
        # Plain HTTP needs no certificates, which are slow to load.
        transport = httpx.HTTPTransport(verify=secure) if local else None
        return httpx.Client(headers=headers, follow_redirects=False, transport=transport)

    def complete(self, client: httpx.Client, payload: Json, timeout_s: float, meter: Meter) -> Json:
        """The response's first choice, whose `message` is an object. It is charged before it is looked at."""
        sent = json.dumps(payload).encode()
        try:
            response, received = _unless_stopped(lambda: self._post(client, sent, timeout_s), timeout_s)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise Transient("server", self._say(f"cannot be reached ({error}). Check the address.")) from None
        except httpx.TimeoutException:
            meter.charge_lost(len(sent))
            raise TooSlow("server", self._say(f"did not answer within {timeout_s:g} s.")) from None
        except httpx.HTTPError as error:
            meter.charge_lost(len(sent))
            raise Transient("server", self._say(f"broke off its response ({error}).")) from None
        except KeyboardInterrupt:
            meter.charge_lost(len(sent))
            raise
        body = _object(received)
        if response.is_success or body.get("usage"):
            meter.charge(body.get("usage"), len(sent), len(received))
        if not response.is_success:
            raise self._failure(response, body, received)
        match body.get("choices"):
            case [dict() as choice, *_]:
                pass
            case _:
                choice = {}
        reason = _finish_reason(choice)
        if "malformed_function_call" in f"{reason} {choice.get('native_finish_reason')}".lower():
            raise MalformedCall(reason)
        # Gateways send their headers before the model has answered, so its errors come inside a 200.
        if fault := body.get("error") or choice.get("error"):
            told = self._say(f"sent an error: {self._quote({'error': fault}, received)}")
            raise self._known_failure(json.dumps(fault), told) or Transient("server", told)
        if not isinstance(choice.get("message"), dict):
            raise Transient("server", self._say(f"sent no chat completion: {self._quote(body, received)}"))
        if reason not in (*_FINISHED, *_CUT_SHORT):
            raise Transient("server", self._say(f"ended its response with the reason {reason[:100]!r}."))
        return dict(choice)

    def _post(self, client: httpx.Client, content: bytes, timeout_s: float) -> _Answer:
        received = bytearray()
        timeout = httpx.Timeout(timeout_s, connect=_CONNECT_S)
        with client.stream("POST", self._url, content=content, timeout=timeout) as response:
            for chunk in response.iter_bytes():
                received += chunk
                if len(received) > _LARGEST_RESPONSE:
                    raise httpx.ReadError(f"over {_LARGEST_RESPONSE >> 20} MB")
        return response, bytes(received)

    def _failure(self, response: httpx.Response, body: Json, received: bytes) -> Exception:
        status = response.status_code
        message = self._say(f"answered HTTP {status}: {self._quote(body, received)}")
        text = received.decode(errors="replace")
        if status == 403 and _FLAGGED.search(text) and "moderation" in text.lower():
            return Unfinished("refusal")
        if status in (401, 403):
            # Such replies often quote part of the key, so none of it is passed on.
            return Stopped("auth", self._say(f"refused access (HTTP {status}). {self._auth_fix}."))
        if status == 402 or "insufficient_quota" in text:
            return Stopped("limit", message)
        if status == 413:
            return TooLong(message)
        if status != 429 and (known := self._known_failure(text, message)):
            return known
        if status in (408, 409, 429) or status >= 500:
            return Transient("limit" if status == 429 else "server", message, _retry_after(response.headers))
        return Stopped("setup", f"{message} Check the endpoint's address and the model's name.")

    def _known_failure(self, text: str, message: str) -> Exception | None:
        if _MALFORMED.search(text):  # first, since it quotes the model, which may have written any of the rest
            return MalformedCall(message.partition(": ")[2])
        if _CAP_TOO_LARGE.search(text):
            return Stopped("setup", f"{message} Lower --max-output-tokens, or give the server a larger context.")
        if _TOO_LONG.search(text):
            return TooLong(message)
        if "max_completion_tokens" in text:
            return UnknownCapName(message)
        return Unfinished("refusal") if _FLAGGED.search(text) else None

    def _quote(self, body: Json, received: bytes) -> str:
        error = body.get("error")
        said = error.get("message") if isinstance(error, dict) else error
        text = self._hide(said if isinstance(said, str) else received.decode(errors="replace"))
        return repr(text[:300]) + "."

    def _say(self, what: str) -> str:
        return self._hide(f"{self._name} {what}")

    def _hide(self, text: str) -> str:
        if not self._key:
            return text
        escaped = json.dumps(self._key)[1:-1]
        for spelling in (self._key, escaped, escaped.replace("/", r"\/")):
            text = text.replace(spelling, "[key]")
        return text


def _unless_stopped(post: Callable[[], _Answer], timeout_s: float) -> _Answer:
    """In a thread that can be left behind: httpx cannot be interrupted, and times each read and not the whole."""
    answer: Future[_Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(post())
        except Exception as error:
            answer.set_exception(error)

    deadline = time.monotonic() + timeout_s
    threading.Thread(target=run, daemon=True).start()
    while not wait([answer], _LOOK_EVERY_S).done:
        raise_if_stopped()
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("too slow")
    return answer.result()


def _completions_url(endpoint: str) -> httpx.URL:
    try:
        url = httpx.URL(endpoint.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise BenchError("The endpoint is not an http or https address. Write it as in http://localhost:8000/v1.")
    if url.userinfo:
        raise BenchError("The endpoint's address holds a login. Put the key in an environment variable instead.")
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")


def _read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        # Whatever does not look like a variable's name may be the key itself.
        named = f" {variable}" if re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+", variable) else ""
        raise BenchError(f"The environment variable{named} is not set. Export the key, and give the variable's name.")
    if not re.fullmatch(r"[!-~]+", key):
        raise BenchError(f"The key in {variable} holds a space or a character that is not ASCII. Copy it again.")
    return key


def _object(received: bytes) -> Json:
    try:
        body = json.loads(received)
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _retry_after(headers: httpx.Headers) -> float | None:
    """The wait that the server asks for, as milliseconds, seconds or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    try:
        until = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return max(0.0, (until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
