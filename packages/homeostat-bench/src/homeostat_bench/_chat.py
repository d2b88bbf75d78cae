"""An assistant behind any OpenAI-compatible chat-completions endpoint."""

import json
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from time import sleep
from typing import Any

import httpx

from homeostat_bench._assistant import Reply, Request, Stopped
from homeostat_bench._chat_http import Endpoint, TooSlow, Transient, Unfinished
from homeostat_bench._chat_meter import Meter, Prices
from homeostat_bench._chat_tools import Json, Tool, answer, declare
from homeostat_bench._errors import BenchError

_LONGEST_WAIT_S = 120.0


@dataclass
class _Call:
    """One `ask` under way."""

    request: Request
    messages: list[Json]
    meter: Meter
    started: float
    """Moved on by the time lost to the server's failures, which is not the assistant's."""
    turns: int = 0
    text: str = ""

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.started


class ChatAssistant:
    """Asks a model and runs the tools that it calls, until it answers.

    `endpoint` is the address that `/chat/completions` goes after. `key_env` names the environment
    variable that holds the key; without it none is sent.

    It needs `prices`, with which `Request.max_usd` holds, or a `token_limit` over all its calls, or
    both. Without prices every `cost_usd` is 0 and must not be reported as a cost. Either limit is
    checked before each request, so one response can overshoot it: `max_output_tokens` bounds that.
    """

    def __init__(
        self,
        endpoint: str,
        *,
        tools: Sequence[Tool] = (),
        key_env: str | None = None,
        prices: Prices | None = None,
        token_limit: int | None = None,
        max_turns: int = 30,
        max_output_tokens: int | None = None,
        response_timeout_s: float = 600.0,
        retries: int = 4,
    ) -> None:
        if prices is None and token_limit is None:
            raise BenchError("Nothing limits what this endpoint may cost. Give the model's prices or a token limit.")
        limits = (token_limit, max_turns, max_output_tokens, response_timeout_s)
        if retries < 0 or not all(limit is None or limit > 0 for limit in limits):
            raise BenchError("Limits on tokens, turns and time must be above zero, and retries zero or more.")
        self._endpoint = Endpoint(endpoint, key_env)
        self._tools = tuple(tools)
        self._prices = prices
        self._token_limit = token_limit
        self._max_turns = max_turns
        self._max_output_tokens = max_output_tokens
        self._response_timeout_s = response_timeout_s
        self._retries = retries
        self._meters: list[Meter] = []
        self._sessions: dict[str, list[Json]] = {}

    @property
    def tokens_used(self) -> int:
        """Over all calls, cut ones included."""
        return sum(meter.total for meter in self._meters)

    @property
    def estimated_responses(self) -> int:
        """How many responses were lost or gave no usage, and were charged by their size instead."""
        return sum(meter.estimated for meter in self._meters)

    def conversation(self, session_id: str) -> list[dict[str, Any]]:
        """The messages of a session in the protocol's own form, for a transcript."""
        if session_id not in self._sessions:
            raise Stopped("setup", f"There is no session {session_id}. Sessions last only as long as their assistant.")
        return list(self._sessions[session_id])

    def ask(self, request: Request) -> Reply:
        call = _Call(request, self._opening(request), Meter(self._prices), time.monotonic())
        self._meters.append(call.meter)
        error = None
        try:
            with self._endpoint.client() as client:
                self._converse(client, call)
        except Unfinished as reason:
            error = str(reason)
        except Stopped as stop:
            stop.cost_usd = call.meter.cost_usd
            raise
        except KeyboardInterrupt:
            raise Stopped("interrupted", "Interrupted.", call.meter.cost_usd) from None
        session_id = request.resume or str(uuid.uuid4())
        self._sessions[session_id] = call.messages
        return Reply(
            text=call.text,
            cost_usd=call.meter.cost_usd,
            tokens=call.meter.tokens,
            turns=call.turns,
            duration_ms=round(call.elapsed_s * 1000),
            session_id=session_id,
            structured=_parsed(call.text) if request.schema is not None else None,
            error=error,
        )

    def _opening(self, request: Request) -> list[Json]:
        messages = self.conversation(request.resume) if request.resume else []
        if request.system is not None:
            messages = [{"role": "system", "content": request.system}, *(m for m in messages if m["role"] != "system")]
        return [*messages, {"role": "user", "content": request.prompt}]

    def _converse(self, client: httpx.Client, call: _Call) -> None:
        request = call.request
        tools = {
            tool.name: tool
            for tool in self._tools
            if request.access == "write" or (request.access == "read" and not tool.writes)
        }
        payload: Json = {"model": request.model, "messages": call.messages}
        if tools:
            payload["tools"] = [declare(tool) for tool in tools.values()]
        if request.schema is not None:
            schema = {"name": "reply", "schema": dict(request.schema)}
            payload["response_format"] = {"type": "json_schema", "json_schema": schema}
        if self._max_output_tokens is not None:
            payload["max_completion_tokens"] = self._max_output_tokens

        while call.turns < self._max_turns:
            choice = self._next_choice(client, payload, call)
            call.turns += 1
            # Fields that we do not know go back as they came: some providers need their reasoning returned.
            message = {name: value for name, value in choice["message"].items() if value is not None}
            call.text = _text_of(message.get("content"))
            wanted = message.pop("tool_calls", None) or []
            answered = [answer(one, tools, request.cwd) for one in (wanted if isinstance(wanted, list) else [wanted])]
            message |= {"role": "assistant", "content": call.text}
            if answered:
                message |= {"content": call.text or None, "tool_calls": [mended for mended, _ in answered]}
            call.messages += [message, *(result for _, result in answered)]
            if message.get("refusal") or choice.get("finish_reason") == "content_filter":
                raise Unfinished("refusal")
            if not answered:
                if choice.get("finish_reason") == "length":
                    raise Unfinished("max_output_tokens")
                return
        raise Unfinished("error_max_turns")

    def _next_choice(self, client: httpx.Client, payload: Json, call: _Call) -> Json:
        tries = 0
        while True:
            self._check_budget(call, retrying=tries > 0)
            began, left_s = time.monotonic(), call.request.timeout_s - call.elapsed_s
            if left_s <= 0:
                raise Unfinished("timeout")
            try:
                return self._endpoint.complete(client, payload, min(left_s, self._response_timeout_s), call.meter)
            except Transient as failure:
                if isinstance(failure, TooSlow) and left_s <= self._response_timeout_s:
                    raise Unfinished("timeout") from None
                wait_s = min(2.0**tries, _LONGEST_WAIT_S) if failure.wait_s is None else failure.wait_s
                tries += 1
                if wait_s > _LONGEST_WAIT_S:
                    raise Stopped(failure.cause, f"{failure} It asks for a wait of {wait_s:,.0f} s.") from None
                if tries > self._retries:
                    raise Stopped(failure.cause, f"{failure} Tries made: {tries}.") from None
                sleep(wait_s)
                call.started += time.monotonic() - began

    def _check_budget(self, call: _Call, *, retrying: bool) -> None:
        if self._token_limit is not None and self.tokens_used >= self._token_limit:
            raise Stopped("budget", f"{self.tokens_used:,} tokens are used, and the limit is {self._token_limit:,}.")
        if self._prices and call.request.max_usd is not None and call.meter.cost_usd >= call.request.max_usd:
            if retrying:
                raise Stopped("budget", "What this call could spend went on responses that never arrived.")
            raise Unfinished("error_max_budget_usd")


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(_text_of(part.get("text")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
