"""OpenAI's Codex CLI, through `codex exec`."""

import json
import re
import time
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from homeostat_bench._core.agent import Agent, AgentOptions
from homeostat_bench._core.call import Reply, Request, StopCause, Stopped, ToolCall
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.prices import Prices
from homeostat_bench._core.rows import Tokens
from homeostat_bench._core.workspace import ANY_HOST, AgentHome, Finished, Grant, Workspace
from homeostat_bench._sandboxes.hosts import host_of, hosts_in_variables
from homeostat_bench._system.files import digest_of, is_plain_file
from homeostat_bench._system.programs import find_program, installation_of, named_in_settings, run_for_free, version_of

Event = Mapping[str, Any]

HOME = AgentHome(
    ".codex",
    "CODEX_HOME",
    settings=("*.toml", "AGENTS*.md", "hooks*", "skills", "rules", "prompts", "agents", "plugins", "models_cache.json"),
    written=("skills",),
    login="auth.json",
)
OLDEST_VERSION = "0.173.0"
_HOSTS = ("api.openai.com", "auth.openai.com", "chatgpt.com")
_VARIABLES = ("OPENAI_*", "CODEX_*")
_LOOK_EVERY_S = 0.1
# Codex tells its errors in words only.
_REFUSAL = "flagged|usage polic|content.filter"
_TOO_LONG = r"context window|\b413\b|too large"
_CAUSES: dict[StopCause, str] = {
    "limit": r"\b429\b|quota|usage limit|rate limit",
    "auth": r"\b40[13]\b|api key|log ?in|sign in|environment variable",
    "setup": r"\b(40[04]|413)\b|not supported|does not exist|invalid_request|context window",
}


class CodexAgent(Agent):
    """It reports tokens and has no cap of its own, so both its cost and its budget come from the arm's prices."""

    name = "codex"
    takes = ("model", "prices", "args", "effort")
    needs = ("model", "prices")
    home = HOME

    def __init__(self, options: AgentOptions) -> None:
        super().__init__(options)
        if options.prices is None:
            raise BenchError("Codex reports tokens and no cost, so a budget needs the model's prices.")
        self._prices: Prices = options.prices
        self._version = ""
        self._charged: dict[str, _Usage] = {}

    def locate(self, cwd: Path) -> Grant:
        program = _find_codex()
        helpers = program.resolve().parent.parent.glob("codex-*")  # beside `bin`, outside npm
        providers, servers = _configured("model_providers"), _configured("mcp_servers")
        addresses = re.findall(
            r"""base_url\s*=\s*["']?([^"'\s,}]+)""", "\n".join([_configuration(), *self.options.args])
        )
        keys = re.findall(r"""env_key\s*=\s*["']?(\w+)""", "\n".join(self.options.args))
        keys += [str(provider.get("env_key")) for provider in providers]
        keys += [str(name) for provider in providers for name in provider.get("env_http_headers", {}).values()]
        return named_in_settings(servers) + Grant(
            paths=(program, installation_of(program), *helpers, Path.home() / ".agents" / "skills"),
            hosts=(*_HOSTS, *filter(None, map(host_of, addresses)), *hosts_in_variables(self.options.env, _VARIABLES)),
            secrets=(*_VARIABLES, *keys),
            homes=(HOME,),
        )

    def prepare(self, workspace: Workspace) -> Reply:
        done = run_for_free([str(_find_codex()), "--version"], workspace, 120)
        if done.code:
            raise BenchError(f"`codex --version` failed. {done.describe()}")
        self._version = "".join(done.stdout.split()[-1:])
        if () < version_of(self._version) < version_of(OLDEST_VERSION):
            raise BenchError(
                f"Codex {self._version} does not record all its usage. Update it to {OLDEST_VERSION} or later."
            )
        return Reply()

    def identity(self) -> dict[str, str]:
        own = [HOME.path() / name for name in ("AGENTS.md", "AGENTS.override.md", "skills", "rules")]
        return {"version": self._version, "userFiles": digest_of([*own, Path.home() / ".agents" / "skills"])}

    def ask(self, request: Request, workspace: Workspace) -> Reply:
        earlier = self._charged.get(request.resume or "", _Usage())
        meter = _Meter(workspace.outside(HOME.path(workspace.env)))

        def within_limits(output: bytes) -> bool:
            own = meter.follow(output).since(earlier)
            over_budget = request.max_usd is not None and self._prices.cost(own.tokens) > request.max_usd
            return not over_budget and not self._too_many(own)

        command = self._command(request, workspace)
        done = workspace.exec(command, request.timeout_s, stdin=request.prompt, accept=within_limits)
        events = list(_events(done.stdout))
        total = meter.final(events)
        own = total.since(earlier)
        cost_usd, calls = round(self._prices.cost(own.tokens), 10), _tool_calls(events)
        try:
            error = self._outcome(events, done, request, own)
        except Stopped as stop:
            stop.cost_usd, stop.tool_calls = cost_usd, calls
            raise
        if meter.thread:
            self._charged[meter.thread] = total
        answers = [str(item.get("text", "")) for item in _items(events) if item.get("type") == "agent_message"]
        return Reply(
            text="" if error or not answers else answers[-1],
            error=error,
            cost_usd=cost_usd,
            tokens=own.tokens,
            turns=own.responses,
            duration_ms=round(done.seconds * 1000),
            session_id=meter.thread,
            denied=tuple(call.name for call in calls if call.refused),
            version=self._version or None,
            tool_calls=calls,
        )

    def _too_many(self, own: "_Usage") -> bool:
        return own.responses > (self.options.max_turns or own.responses)

    def _command(self, request: Request, workspace: Workspace) -> list[str]:
        # Its own sandbox cannot start inside ours, and is not needed there.
        confinement = "workspace-write" if request.access == "write" else "read-only"
        if workspace.isolated or (request.access == "write" and self.options.permission_mode == "bypassPermissions"):
            confinement = "danger-full-access"
        settings = ['approval_policy="never"', "features.memories=false"]  # no run may learn from another
        if workspace.isolated and ANY_HOST not in workspace.grant.hosts:
            settings += ['web_search="disabled"', "analytics.enabled=false"]  # a search runs at the provider
        if self.options.effort:
            settings.append(f"model_reasoning_effort={json.dumps(self.options.effort)}")
        return [
            *(str(_find_codex()), "exec", "--json", "--skip-git-repo-check", "-m", request.model, "-s", confinement),
            *(word for setting in settings for word in ("-c", setting)),
            *self.options.args,
            *(("resume", request.resume) if request.resume else ()),
            "-",
        ]

    def _outcome(self, events: Sequence[Event], done: Finished, request: Request, own: "_Usage") -> str | None:
        """A word for a failure that is the model's own. Any other raises `Stopped`."""
        kinds = [event.get("type") for event in events]
        if done.ending == "interrupted":
            raise Stopped("interrupted", "Interrupted.")
        if "turn.completed" in kinds:
            return None
        if done.ending == "rejected":
            return "error_max_turns" if self._too_many(own) else "error_max_budget_usd"
        # An error that comes last was still being retried.
        failures = [event for event in events[-1:] if event.get("type") in ("error", "turn.failed")]
        errors = [event.get("error", event).get("message") for event in failures]
        if done.ending == "timeout" and kinds and not errors:
            return "timeout"
        if not errors:
            known = not kinds  # a session that never started has cost nothing
            raise Stopped("setup" if known else "server", f"Codex gave no result. {done.describe()}", cost_known=known)
        if re.search(_REFUSAL, str(errors[0]), re.I):
            return "refusal"
        # At the very first request, it is the set-up that is too large.
        if re.search(_TOO_LONG, str(errors[0]), re.I) and (own.responses or request.resume):
            return "prompt_too_long"
        causes = [name for name, pattern in _CAUSES.items() if re.search(pattern, str(errors[0]), re.I)]
        raise Stopped(causes[0] if causes else "server", f"Codex said: {errors[0]}")


def _find_codex() -> Path:
    return find_program("codex", "Install it with `npm install -g @openai/codex`, or add its folder to PATH.")


def _configuration() -> str:
    with suppress(OSError):
        return (HOME.path() / "config.toml").read_text("utf-8", "replace")
    return ""


def _configured(section: str) -> list[dict[str, Any]]:
    """Codex itself says what is wrong with a file that it cannot read."""
    with suppress(tomllib.TOMLDecodeError, AttributeError):
        return [entry for entry in tomllib.loads(_configuration()).get(section, {}).values() if isinstance(entry, dict)]
    return []


@dataclass(frozen=True)
class _Usage:
    tokens: Tokens = field(default_factory=Tokens)
    responses: int = 0

    def since(self, earlier: "_Usage") -> "_Usage":
        added = {name: max(0, count - getattr(earlier.tokens, name)) for name, count in self.tokens}
        return _Usage(Tokens(**added), max(0, self.responses - earlier.responses))


@dataclass
class _Meter:
    """Reads what a thread has used from its saved session, since a turn that is cut or fails prints no usage."""

    home: Path
    thread: str | None = None
    _head: bytes = b""
    _usage: _Usage = field(default_factory=_Usage)
    _looked: float = 0.0
    _file: Path | None = None

    def follow(self, output: bytes) -> _Usage:
        if self.thread is None:
            self._head += output
            self._find_thread(_events(self._head.decode(errors="replace")))
        elif time.monotonic() > self._looked + _LOOK_EVERY_S:
            started = time.monotonic()
            self._usage = self._saved()
            self._looked = time.monotonic() + 5 * (time.monotonic() - started)  # a long session is slow to read
        return self._usage

    def final(self, events: Sequence[Event]) -> _Usage:
        """Of the whole thread, earlier calls included."""
        self._find_thread(iter(events))
        printed = [_Usage(_tokens(event.get("usage")), 1) for event in events if event.get("type") == "turn.completed"]
        return max([self._saved(), *printed], key=lambda usage: sum(count for _, count in usage.tokens))

    def _find_thread(self, events: Iterator[Event]) -> None:
        names = (str(event.get("thread_id")) for event in events if event.get("type") == "thread.started")
        self.thread = next((name for name in names if re.fullmatch(r"[\w-]+", name)), None)

    def _saved(self) -> _Usage:
        self._file = self._file or next(self.home.glob(f"sessions/*/*/*/rollout-*-{self.thread}.jsonl"), None)
        if not self._file:
            return _Usage()
        # Subagents have sessions of their own, which start later and name their parent in their first line.
        # One that starts after midnight lies in the next day's folder.
        days = (day for day in self.home.glob("sessions/*/*/*") if day >= self._file.parent)
        files = sorted(file for day in days for file in day.glob("rollout-*") if file.name[:27] >= self._file.name[:27])
        responses: dict[object, Tokens] = {}
        for file in (file for file in files if is_plain_file(file, self.home)):
            with file.open(encoding="utf-8", errors="replace") as lines:
                if str(self.thread) not in next(lines, ""):
                    continue
                for event in _events("".join(line for line in lines if '"token_usage_record"' in line)):
                    payload = event.get("payload") or {}
                    if event.get("type") == "token_usage_record":
                        responses[payload.get("response_id") or len(responses)] = _tokens(payload.get("usage"))
        return _Usage(sum(responses.values(), Tokens()), len(responses))


def _tokens(usage: Any) -> Tokens:
    """Its input includes what was cached, and its output the reasoning."""
    sent, cached, output = (
        int((usage or {}).get(f"{name}_tokens") or 0) for name in ("input", "cached_input", "output")
    )
    return Tokens(input=max(0, sent - cached), cache_read=cached, output=output)


def _events(text: str) -> Iterator[Event]:
    for line in text.split("\n"):
        with suppress(ValueError):
            if isinstance(event := json.loads(line), dict):
                yield event


def _items(events: Sequence[Event]) -> list[Event]:
    """Each in its last state."""
    items = (event["item"] for event in events if isinstance(event.get("item"), dict))
    return list({item.get("id"): item for item in items}.values())


def _tool_calls(events: Sequence[Event]) -> tuple[ToolCall, ...]:
    calls = []
    for item in _items(events):
        kind, status = str(item.get("type")), item.get("status")
        if kind in ("agent_message", "reasoning", "error"):
            continue
        name = f"mcp__{item.get('server')}__{item.get('tool')}" if kind == "mcp_tool_call" else kind
        outputs = ("aggregated_output", "exit_code", "result", "error", "status")
        arguments = {key: value for key, value in item.items() if key not in ("id", "type", *outputs)}
        result = "\n".join(f"{key}: {item[key]}" for key in outputs if item.get(key) is not None)
        # It has no tool for skills, and reads their files.
        skill = re.search(r"([\w.-]+)/SKILL\.md", str(item.get("command", "")))
        calls.append(ToolCall(name, arguments, result, skill and skill[1], refused=status == "declined"))
    return tuple(calls)
