"""One call of an agent: the request, the reply with its cost, and the trouble that stops a study."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from homeostat_bench._core.rows import Tokens

Access = Literal["write", "read", "none"]
StopCause = Literal["budget", "limit", "auth", "server", "setup", "interrupted"]
CRASHED = "command-failed"
"""The `error` of a call whose program failed without saying whose fault that was."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """One call. The tools, and whether a plugin is on, are arguments of the assistant itself."""

    prompt: str
    model: str
    cwd: Path
    max_usd: float | None = None
    """Stop once this call has cost so much. The response that crosses the line is still paid for."""
    timeout_s: float = 1800.0
    resume: str | None = None
    """The `session_id` of an earlier reply of the same assistant, to carry that conversation on."""
    access: Access = "write"
    """What it may do in `cwd`. With "none" it has no tools and sees nothing but this request."""
    system: str | None = None
    """Replaces the assistant's own system prompt."""
    schema: Mapping[str, object] | None = None
    """A JSON Schema for `Reply.structured`."""


@dataclass(frozen=True)
class ToolCall:
    """One use of a tool. Those of MCP servers are named `mcp__SERVER__TOOL`."""

    name: str
    arguments: Mapping[str, object]
    result: str | None = None
    """None if the call was cut before it had one."""
    skill: str | None = None
    """The skill that this call loaded, if any."""
    refused: bool = False


@dataclass(frozen=True, kw_only=True)
class Reply:
    """The end of one call. Every amount is this call's own, also when it resumed another."""

    text: str = ""
    cost_usd: float = 0.0
    cost_known: bool = True
    """False if the call ended without saying, so that it is charged its estimate."""
    tokens: Tokens = field(default_factory=Tokens)
    turns: int = 0
    duration_ms: int = 0
    session_id: str | None = None
    structured: object = None
    """Whatever came back for `Request.schema`, unchecked."""
    error: str | None = None
    """Why it did not finish, in a word: `timeout`, `error_max_turns`, `error_max_budget_usd`, `refusal`, ..."""
    denied: tuple[str, ...] = ()
    """The names of the tools that it was refused, once for each refusal."""
    version: str | None = None
    plugin_version: str | None = None
    warnings: tuple[str, ...] = ()
    """What the call showed that may skew the results. Reports publish these, so they name nothing private."""
    tool_calls: tuple[ToolCall, ...] | None = None
    """None if the assistant does not tell."""
    hook_outputs: tuple[str, ...] = ()
    """What its hooks printed."""
    spending: tuple[tuple[float, float], ...] = ()
    """Where the agent tells: the clock time of each response, and its weight in the cost."""


class Stopped(Exception):
    """No further call should be made, and the one that was cut says nothing about the assistant."""

    def __init__(self, cause: StopCause, message: str, cost_usd: float = 0.0, *, cost_known: bool = True) -> None:
        super().__init__(message)
        self.cause: StopCause = cause
        self.cost_usd = cost_usd
        """What the cut call had cost by then."""
        self.cost_known = cost_known
        """False if the call ended without saying, so that `cost_usd` is only the least that it cost."""
        self.tool_calls: tuple[ToolCall, ...] = ()
        """What it had done by then, for the transcript."""
        self.refused_hosts: tuple[str, ...] = ()
        """The hosts that the sandbox refused the cut call."""

    @classmethod
    def by(cls, cause: BaseException) -> "Stopped":
        if isinstance(cause, KeyboardInterrupt):
            return cls("interrupted", "Interrupted.")
        return cause if isinstance(cause, Stopped) else cls("setup", str(cause))


class Assistant(Protocol):
    """An object of the caller's that stands in for an agent, under the rules of `Agent.ask`."""

    def ask(self, request: Request) -> Reply: ...
