"""An assistant behind any OpenAI-compatible chat-completions endpoint."""

import json
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import httpx

from homeostat_bench._agents.chat.http import (
    Endpoint,
    MalformedCall,
    TooLong,
    TooSlow,
    Transient,
    Unfinished,
    UnknownCapName,
    cut_short_by,
)
from homeostat_bench._agents.chat.meter import Meter
from homeostat_bench._agents.chat.tools import Json, Tool, answer, declare
from homeostat_bench._core.agent import Agent
from homeostat_bench._core.call import Reply, Request, Stopped, ToolCall
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.prices import Prices
from homeostat_bench._core.stop import sleep
from homeostat_bench._core.workspace import Workspace

_LONGEST_WAIT_S = 120.0
_MALFORMED_IN_A_ROW = 3
# The model is charged with a timeout only if it had nearly all of the time.
_MOST_TIME_LOST = 0.1


@dataclass
class _Call:
    """One `ask` under way."""

    request: Request
    messages: list[Json]
    tools: Sequence[Tool]
    meter: Meter
    started: float
    lost_s: float = 0.0
    """To the server's failures. It counts towards the timeout, but not as the assistant's time."""
    turns: int = 0
    text: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.started


class ChatAssistant(Agent):
    """Asks a model and runs the tools that it calls, until it answers.

    `endpoint` is the address that `/chat/completions` goes after. `key_env` names the environment
    variable that holds the key; without it none is sent.

    It needs `prices`, with which `Request.max_usd` holds, or a `token_limit` over all its calls, or
    both. Without prices every `cost_usd` is 0 and must not be reported as a cost. Either limit is
    checked before each request, so one response can overshoot it: `max_output_tokens` bounds that.

    No call outlives `Request.timeout_s`. A response that takes longer than `response_timeout_s` is asked for again.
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
        self.reports_cost = prices is not None
        self._token_limit = token_limit
        self._max_turns = max_turns
        self._max_output_tokens = max_output_tokens
        self._response_timeout_s = response_timeout_s
        self._retries = retries
        self._cap_name = "max_completion_tokens"
        self._tokens_used = self._estimated_responses = 0
        self._counting = threading.Lock()
        self._sessions: dict[str, list[Json]] = {}

    @property
    def tokens_used(self) -> int:
        """Over all calls, cut ones included."""
        return self._tokens_used

    @property
    def estimated_responses(self) -> int:
        """How many responses were lost or gave no usage, and were charged by their size instead."""
        return self._estimated_responses

    def conversation(self, session_id: str) -> list[dict[str, Any]]:
        """The messages of a session in the protocol's own form, for a transcript."""
        if session_id not in self._sessions:
            raise Stopped("setup", f"There is no session {session_id}. Sessions last only as long as their assistant.")
        return list(self._sessions[session_id])

    def prepare(self, workspace: Workspace) -> Reply:
        self._endpoint.client().close()  # which reads the key
        return Reply()

    def tools_in(self, workspace: Workspace | None, request: Request) -> Sequence[Tool]:
        return self._tools

    def ask(self, request: Request, workspace: Workspace | None = None) -> Reply:
        tools, meter = self.tools_in(workspace, request), Meter(self._prices, self._count)
        call = _Call(request, self._opening(request), tools, meter, time.monotonic())
        error = None
        try:
            with self._endpoint.client() as client:
                self._converse(client, call)
        except Unfinished as reason:
            error = str(reason)
        except Stopped as stop:
            stop.cost_usd, stop.tool_calls = call.meter.cost_usd, tuple(call.tool_calls)
            raise
        except KeyboardInterrupt:
            raise Stopped("interrupted", "Interrupted.", call.meter.cost_usd) from None
        session_id = request.resume or str(uuid.uuid4())
        self._sessions[session_id] = call.messages
        return Reply(
            text=call.text,
            cost_usd=call.meter.cost_usd,
            tokens=call.meter.tokens,
            spending=tuple(call.meter.spending),
            turns=call.turns,
            duration_ms=round((call.elapsed_s - call.lost_s) * 1000),
            session_id=session_id,
            structured=_parsed(call.text) if request.schema is not None else None,
            error=error,
            warnings=tuple(dict.fromkeys((*call.warnings, *self._signs_of_trouble(call.meter)))),
            tool_calls=tuple(call.tool_calls),
        )

    def _count(self, tokens: int, estimated: bool) -> None:
        with self._counting:
            self._tokens_used += tokens
            self._estimated_responses += estimated

    def _signs_of_trouble(self, meter: Meter) -> Iterator[str]:
        if meter.estimated:
            yield "Some responses were lost or gave no usage, so their tokens and cost are estimates."
        if self._exceeds_cap(meter):
            yield "The server sent a longer response than --max-output-tokens allows, so that cap did not always hold."
        if len(meter.prompts) > 2 and meter.prompts[-1] <= max(meter.prompts[:-2]):
            yield (
                "The prompt's token count stopped growing with the conversation, so the server may be dropping old "
                "messages. Give the model a larger context (in Ollama, OLLAMA_CONTEXT_LENGTH)."
            )

    def _exceeds_cap(self, meter: Meter) -> bool:
        return self._max_output_tokens is not None and meter.longest_output > self._max_output_tokens

    def _opening(self, request: Request) -> list[Json]:
        messages = self.conversation(request.resume) if request.resume else []
        if request.system is not None:
            messages = [{"role": "system", "content": request.system}, *(m for m in messages if m["role"] != "system")]
        return [*messages, {"role": "user", "content": request.prompt}]

    def _converse(self, client: httpx.Client, call: _Call) -> None:
        request = call.request
        tools = {
            tool.name: tool
            for tool in call.tools
            if request.access == "write" or (request.access == "read" and not tool.writes)
        }
        payload: Json = {"model": request.model, "messages": call.messages}
        if self.options.effort:
            payload["reasoning_effort"] = self.options.effort
        if tools:
            payload["tools"] = [declare(tool) for tool in tools.values()]
        if request.schema is not None:
            schema = {"name": "reply", "schema": dict(request.schema)}
            payload["response_format"] = {"type": "json_schema", "json_schema": schema}
        malformed = 0
        while call.turns < self._max_turns:
            try:
                choice = self._next_choice(client, payload, call)
            except MalformedCall as rejection:
                call.turns, malformed = call.turns + 1, malformed + 1
                call.tool_calls.append(ToolCall("malformed", {}, str(rejection), refused=True))
                if malformed == _MALFORMED_IN_A_ROW:
                    raise Unfinished("malformed_tool_call") from None
                told = f"Your last tool call could not be read ({rejection}) Call the tool again, with valid arguments."
                call.messages += [{"role": "assistant", "content": "(a tool call)"}, {"role": "user", "content": told}]
                continue
            call.turns, malformed = call.turns + 1, 0
            if not self._take(choice, tools, call):
                return
        raise Unfinished("error_max_turns")

    def _take(self, choice: Json, tools: dict[str, Tool], call: _Call) -> bool:
        """Add a response to the conversation and run its tools. False if it was the answer."""
        # Fields that we do not know go back as they came: some providers need their reasoning returned.
        message = {name: value for name, value in choice["message"].items() if value is not None}
        call.text = _text_of(message.get("content"))
        wanted = message.pop("tool_calls", None) or []
        answered = [answer(one, tools, call.request.cwd) for one in (wanted if isinstance(wanted, list) else [wanted])]
        message |= {"role": "assistant", "content": call.text}
        if answered:
            message |= {"content": call.text or None, "tool_calls": [mended for mended, _ in answered]}
        call.messages += [message, *(result for _, result in answered)]
        for function, result in ((mended["function"], result) for mended, result in answered):
            known = function["name"] if function["name"] in tools else "unknown"  # rows hold no text of the model's
            call.tool_calls.append(ToolCall(known, json.loads(function["arguments"]), result["content"]))
        error = "refusal" if message.get("refusal") else cut_short_by(choice)
        if error in ("refusal", "prompt_too_long") or (error and not answered):
            raise Unfinished(error)
        return bool(answered)

    def _next_choice(self, client: httpx.Client, payload: Json, call: _Call) -> Json:
        tries = 0
        while True:
            self._check_budget(call, retrying=tries > 0)
            began, left_s = time.monotonic(), call.request.timeout_s - call.elapsed_s
            if left_s <= 0:
                raise _out_of_time(call)
            cap = {self._cap_name: self._max_output_tokens} if self._max_output_tokens else {}
            try:
                return self._endpoint.complete(client, payload | cap, min(left_s, self._response_timeout_s), call.meter)
            except TooLong as overflow:
                if call.turns or call.request.resume or call.request.access == "none":
                    raise Unfinished("prompt_too_long") from None
                advice = "Not even the first request fits. Give the server a larger context."
                raise Stopped("setup", f"{overflow} {advice}") from None
            except UnknownCapName as refusal:
                if "max_completion_tokens" not in cap:
                    raise Stopped("setup", str(refusal)) from None
                self._cap_name = "max_tokens"
            except Transient as failure:
                if isinstance(failure, TooSlow) and left_s <= self._response_timeout_s:
                    raise _out_of_time(call) from None
                tries += 1
                self._wait_to_retry(failure, tries, call)
                call.lost_s += time.monotonic() - began
            finally:
                if self._exceeds_cap(call.meter):
                    self._cap_name = "max_tokens"  # Ollama knows only this older name, which OpenAI refuses

    def _wait_to_retry(self, failure: Transient, tries: int, call: _Call) -> None:
        wait_s = min(2.0 ** (tries - 1), _LONGEST_WAIT_S) if failure.wait_s is None else failure.wait_s
        if wait_s > _LONGEST_WAIT_S:
            raise Stopped(failure.cause, f"{failure} It asks for a wait of {wait_s:,.0f} s.") from None
        if tries > self._retries or wait_s >= call.request.timeout_s - call.elapsed_s:
            raise Stopped(failure.cause, f"{failure} Tries made: {tries}.") from None
        if isinstance(failure, TooSlow):
            call.warnings.append(f"A response took over {self._response_timeout_s:g} s, and was asked for again.")
        sleep(wait_s)

    def _check_budget(self, call: _Call, *, retrying: bool) -> None:
        if self._token_limit is not None and self.tokens_used >= self._token_limit:
            raise Stopped("budget", f"{self.tokens_used:,} tokens are used, and the limit is {self._token_limit:,}.")
        if self._prices and call.request.max_usd is not None and call.meter.cost_usd >= call.request.max_usd:
            if retrying:
                raise Stopped("budget", "What this call could spend went on responses that never arrived.")
            raise Unfinished("error_max_budget_usd")


def _out_of_time(call: _Call) -> Exception:
    if call.lost_s > _MOST_TIME_LOST * call.request.timeout_s:
        return Stopped("server", f"Time ran out after {call.lost_s:,.0f} s were lost to the server's failures.")
    return Unfinished("timeout")


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(_text_of(part.get("text")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
