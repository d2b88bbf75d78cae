"""Reads what `claude -p --output-format stream-json` prints."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from homeostat_bench._core.call import StopCause, Stopped, ToolCall
from homeostat_bench._core.rows import Amount, Tokens

_LIMIT = re.compile(r"limit|credit balance|out of (extra )?usage", re.IGNORECASE)
_LOGIN = re.compile(r"not logged in|invalid api key|/login", re.IGNORECASE)
_FILTERED = re.compile(r"content.(filter|policy)|usage polic|flagged", re.IGNORECASE)
_TOO_LONG = re.compile(r"Prompt is too long|Request too large|API Error: .*context window", re.IGNORECASE)
_API_ERRORS: dict[str | None, StopCause] = {
    "rate_limit": "limit",
    "billing_error": "limit",
    "authentication_failed": "auth",
    "server_error": "server",
    "overloaded": "server",
}
# The ratios of Anthropic's prices, which all its models share.
_WEIGHTS = {"input_tokens": 1, "output_tokens": 5, "cache_read_input_tokens": 0.1, "cache_creation_input_tokens": 1.25}
_STATUSES: dict[int | None, StopCause] = {401: "auth", 402: "limit", 403: "auth", 404: "setup", 429: "limit"}


class _Event(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, event: Any) -> Any:
        return {key: value for key, value in event.items() if value is not None} if isinstance(event, dict) else event


class LoadedPlugin(_Event):
    name: str
    source: str | None = None
    version: str | None = None
    path: str | None = None

    def is_(self, plugin_id: str) -> bool:
        return self.source == plugin_id if self.source else self.name == plugin_id.partition("@")[0]


class Server(_Event):
    name: str
    status: str


class Init(_Event):
    session_id: str | None = None
    claude_code_version: str | None = None
    plugins: list[LoadedPlugin] = []
    mcp_servers: list[Server] = []
    memory_paths: dict[str, Any] = {}


class ResultEvent(_Event):
    subtype: str = "success"
    session_id: str | None = None
    is_error: bool = False
    result: str | None = None
    errors: list[str] = []
    structured_output: Any = None
    api_error_status: int | None = None
    stop_reason: str | None = None
    terminal_reason: str | None = None
    num_turns: int = 0
    total_cost_usd: Amount
    usage: dict[str, Any] = {}
    model_usage: dict[str, dict[str, Any]] = Field({}, alias="modelUsage")
    permission_denials: list[dict[str, Any]] = []

    @property
    def text(self) -> str:
        return self.result or "; ".join(self.errors)


@dataclass(frozen=True)
class Totals:
    cost_usd: float
    tokens: Tokens


class Stream:
    """The events of one call. Background subagents give it several inits and several results."""

    def __init__(self, output: str) -> None:
        self.inits: list[Init] = []
        self.results: list[ResultEvent] = []
        self.hook_outputs: list[str] = []
        self.spending: dict[object, tuple[float, float]] = {}
        self._uses: dict[object, dict[str, Any]] = {}
        self._tool_results: dict[object, str] = {}
        self._api_error: str | None = None
        self._retrying: str | None = None
        self._hook_failed = False
        self._subagent_error: str | None = None
        for line in output.split("\n"):  # not splitlines(): JSON text may hold U+2028
            try:
                event = json.loads(line)
            except ValueError:
                continue
            for one in event if isinstance(event, list) else [event]:  # a wrapper may force plain `json`
                if isinstance(one, dict):
                    self._take(one)

    def _take(self, event: dict[str, Any]) -> None:
        self._take_tools(event.get("message"))
        self._take_spending(event)
        try:
            match event.get("type"), event.get("subtype"):
                case "system", "init":
                    self.inits.append(Init.model_validate(event))
                case "result", _:
                    self.results.append(ResultEvent.model_validate(event))
                case "system", "hook_response":
                    self._hook_failed |= event.get("outcome") == "error"
                    self.hook_outputs.append(str(event.get("stdout") or event.get("output") or ""))
                case "system", "api_retry":
                    self._retrying = str(event.get("error"))
                case "assistant", _ if event.get("parent_tool_use_id"):
                    self._subagent_error = event.get("error") or self._subagent_error
                    self._retrying = None
                case "assistant", _:
                    self._api_error, self._retrying = event.get("error"), None
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            raise Stopped("setup", f"Claude Code printed a `{field}` that this release cannot read.") from None

    def _take_spending(self, event: dict[str, Any]) -> None:
        """A response comes as several events, one for each of its blocks."""
        match event:
            case {"type": "assistant", "timestamp": str(at), "message": {"id": str(key), "usage": dict(usage)}}:
                with suppress(ValueError, TypeError):
                    weight = sum(ratio * int(usage.get(name) or 0) for name, ratio in _WEIGHTS.items())
                    self.spending[key] = (datetime.fromisoformat(at).timestamp(), weight)

    def _take_tools(self, message: object) -> None:
        content = message.get("content") if isinstance(message, dict) else None
        for block in content if isinstance(content, list) else ():
            match block:
                case {"type": "tool_use", "id": str(identifier), "name": str(), "input": dict()}:
                    self._uses[identifier] = block
                case {"type": "tool_result", "tool_use_id": str(identifier)}:
                    self._tool_results[identifier] = _text_of(block.get("content"))

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """Those of subagents too."""
        refused = {denial.get("tool_use_id") for result in self.results for denial in result.permission_denials}
        return tuple(
            ToolCall(use["name"], use["input"], self._tool_results.get(key), _skill_of(use), key in refused)
            for key, use in self._uses.items()
        )

    @property
    def own_tokens(self) -> Tokens:
        """Always of this call alone, but without subagents and a response that hit the cap."""
        names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        return _tokens([result.usage for result in self.results], names)

    @property
    def totals(self) -> Totals:
        """Complete, but they include the calls that this one resumed."""
        if not self.results:
            return Totals(0.0, Tokens())
        last = self.results[-1]
        names = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        tokens = _tokens(list(last.model_usage.values()), names) if last.model_usage else self.own_tokens
        return Totals(last.total_cost_usd, tokens)

    @property
    def session_id(self) -> str | None:
        events: list[ResultEvent | Init] = [*self.results[-1:], *self.inits[-1:]]
        return next((event.session_id for event in events if event.session_id), None)

    def warnings(self) -> Iterator[str]:
        if self._hook_failed:
            yield (
                "A hook of a plugin or of your settings failed, so the agent may have missed what it adds. "
                "`claude --debug` shows why. In the sandbox, a hook cannot write outside the workspace and its home."
            )
        if any(init.memory_paths.get("auto") for init in self.inits):
            yield (
                "Claude Code reports auto-memory as on although it was switched off, so runs may see each other's "
                "notes. Look for a managed setting, or a wrapper around `claude`."
            )
        for model, usage in self.results[-1].model_usage.items() if self.results else ():
            if usage.get("costBasis") == "unknown":
                yield f"Claude Code has no price for {model}, so the costs and the budget rest on its guess."

    def own_failure(self) -> str | None:
        """A word for a failure that is the model's own, and so part of what is measured."""
        return self._own_failure(self.results[-1])

    def _own_failure(self, result: ResultEvent) -> str | None:
        if result.subtype == "error_during_execution" and (result.api_error_status or self._api_error in _API_ERRORS):
            return None
        if result.subtype != "success":
            return result.subtype
        if not result.is_error:
            return None
        if result.stop_reason == "refusal" or (result.api_error_status == 400 and _FILTERED.search(result.text)):
            return "refusal"
        reasons = (result.terminal_reason, result.stop_reason, result.api_error_status)
        if {"prompt_too_long", "model_context_window_exceeded", 413}.intersection(reasons) or _TOO_LONG.match(
            result.text
        ):
            return "prompt_too_long"
        return self._api_error if self._api_error == "max_output_tokens" else None

    def outside_failure(self, *, timed_out: bool) -> tuple[StopCause, str] | None:
        """A limit, a refused login or a broken server. The text counts only once the result is marked an error."""
        for result in self.results:
            if result.is_error and not self._own_failure(result):
                cause = _STATUSES.get(result.api_error_status) or _API_ERRORS.get(self._api_error)
                if not cause:
                    cause = (
                        "auth" if _LOGIN.search(result.text) else "limit" if _LIMIT.search(result.text) else "server"
                    )
                return cause, f"Claude Code said: {result.text}"
        if timed_out and self._retrying:
            return _API_ERRORS.get(
                self._retrying, "server"
            ), f"Time ran out while the API was failing ({self._retrying})."
        if self._subagent_error in _API_ERRORS:
            return _API_ERRORS[self._subagent_error], f"The API failed a subagent ({self._subagent_error})."
        return None


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(str(part.get("text") or f"[{part.get('type')}]") for part in content if isinstance(part, dict))
    return str(content or "")


def _skill_of(use: dict[str, Any]) -> str | None:
    if use["name"] == "Skill":
        return re.sub(r"[^\w.:-]", "", str(use["input"].get("skill")))[:200]
    read = use["name"] == "Read" and re.search(r"([\w.-]+)/SKILL\.md$", str(use["input"].get("file_path")))
    return read[1] if read else None


def _tokens(usages: list[dict[str, Any]], names: tuple[str, ...]) -> Tokens:
    counts = (sum(int(usage.get(name) or 0) for usage in usages) for name in names)
    return Tokens(**dict(zip(Tokens.model_fields, counts, strict=True)))
