"""The assistant that drives headless Claude Code."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from homeostat_bench._assistant import Reply, Request, Stopped
from homeostat_bench._claude_stream import Stream, Totals
from homeostat_bench._errors import BenchError
from homeostat_bench._plugin import FREE_CALL_TIMEOUT_S, Plugin, find_claude, mismatch, require_login, tool_rules
from homeostat_bench._process import Finished, child_environment, execute
from homeostat_bench._rows import Tokens

# An allow-list, because the user's own permission rules could let Bash or EnterWorktree write.
READ_TOOLS = "Read,Grep,Glob,Skill,ToolSearch"
# User settings that may say how to log in, or which gateway to use.
_LOGIN_SETTINGS = {"apiKeyHelper", "env", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"}


@dataclass(kw_only=True)
class ClaudeCode:
    """`claude -p` in the user's own set-up, but for one plugin switched off or on and auto-memory off.

    Every call is checked against what the session says it loaded, and a mismatch raises `Stopped`.
    """

    plugin: Plugin | None = None
    plugin_on: bool = False
    permission_mode: str = "acceptEdits"
    """For requests with write access."""
    allowed_tools: Sequence[str] = ()
    """Permission rules such as `Bash(make:*)`. The plugin's MCP tools are always allowed."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """More settings, such as hooks. They join ours in one `--settings`, since a second flag would undo the first."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Set on top of this process's environment. `claude` itself is found on this process's PATH."""
    max_turns: int | None = None
    _sessions: dict[str, Totals] = field(default_factory=dict, init=False, repr=False)

    def preflight(self, cwd: Path, model: str) -> None:
        """Raise `BenchError` unless the user is logged in and the switch works. Calls no model."""
        require_login(cwd)
        request = Request(prompt="/usage", model=model, cwd=cwd, timeout_s=FREE_CALL_TIMEOUT_S)
        done = self._execute([*self._arguments(request), "--no-session-persistence"], request, request.prompt)
        if done.ending == "interrupted":
            raise KeyboardInterrupt
        try:
            self._verify(Stream(done.stdout), done, request, 0.0)
        except Stopped as stop:
            raise BenchError(str(stop)) from None

    def ask(self, request: Request) -> Reply:
        if request.resume:
            # What comes back from tests is not the user's typing: an `@path` in it must not attach a file.
            message = {"role": "user", "content": request.prompt}
            stdin = json.dumps({"type": "user", "message": message, "client_composed": True}) + "\n"
        else:
            # A leading space keeps `/init ...` from running as a command.
            stdin = " " + request.prompt if request.prompt.startswith("/") else request.prompt
        done = self._execute(self._arguments(request), request, stdin)
        stream = Stream(done.stdout)
        spent = self._own_share(stream, request)
        if done.ending == "interrupted":
            raise Stopped("interrupted", "Interrupted.", spent.cost_usd)
        timed_out = done.ending == "timeout"
        if failure := stream.outside_failure(timed_out=timed_out):
            raise Stopped(*failure, spent.cost_usd)
        self._verify(stream, done, request, spent.cost_usd)
        if not timed_out and not stream.results:
            raise Stopped(
                "server", f"Claude Code ended without a result, so this call's cost is unknown. {_said(done)}"
            )
        init = stream.inits[-1]
        if init.session_id:
            self._sessions[init.session_id] = stream.totals
        error = "timeout" if timed_out else stream.own_failure()
        loaded = (plugin for plugin in init.plugins if self.plugin and plugin.source == self.plugin.id)
        return Reply(
            text="" if error else stream.results[-1].text,
            structured=None if error else stream.results[-1].structured_output,
            error=error,
            cost_usd=spent.cost_usd,
            tokens=spent.tokens,
            turns=sum(result.num_turns for result in stream.results),
            duration_ms=round(done.seconds * 1000),
            session_id=init.session_id,
            denied=tuple(str(denial.get("tool_name")) for one in stream.results for denial in one.permission_denials),
            version=init.claude_code_version,
            plugin_version=next((plugin.version for plugin in loaded), None),
        )

    def _is_on(self, request: Request) -> bool:
        return self.plugin_on and request.access != "none"

    def _arguments(self, request: Request) -> list[str]:
        settings = {} if request.access == "none" else dict(self.settings)
        settings["autoMemoryEnabled"] = False
        if self.plugin:
            settings["enabledPlugins"] = {**settings.get("enabledPlugins", {}), self.plugin.id: self._is_on(request)}
        arguments = ["--model", request.model, "--settings", json.dumps(settings)]
        if request.access == "none":
            arguments += ["--tools", "", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"]
            arguments += _without_customisation(self._environment(request))
        else:
            if request.access == "read":
                arguments += ["--permission-mode", "default", "--tools", READ_TOOLS, "--no-session-persistence"]
            else:
                # Work done in a further worktree would never be graded.
                arguments += ["--permission-mode", self.permission_mode, "--disallowedTools", "EnterWorktree"]
            if allowed := [*(tool_rules(self.plugin) if self.plugin else ()), *self.allowed_tools]:
                arguments += ["--allowedTools", *allowed]
            if self.max_turns:
                arguments += ["--max-turns", str(self.max_turns)]
        if request.resume:
            arguments += ["--resume", request.resume, "--input-format", "stream-json"]
        if request.max_usd is not None:
            arguments += ["--max-budget-usd", f"{max(request.max_usd, 1e-6):.6f}".rstrip("0").rstrip(".")]
        if request.system is not None:
            arguments += ["--system-prompt", request.system]
        if request.schema is not None:
            arguments += ["--json-schema", json.dumps(request.schema)]
        return arguments

    def _environment(self, request: Request) -> dict[str, str]:
        # Without the wait, a slow MCP server misses the first request.
        env = {"CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "20000", **child_environment(), **self.env}
        env.pop("CLAUDE_CODE_DISABLE_AUTO_MEMORY", None)  # it overrides the setting, either way
        env.pop("HOMEOSTAT_AGENT", None)
        if not self._is_on(request):
            env["HOMEOSTAT_AGENT"] = "1"
        if request.access == "none":
            env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
        return env

    def _execute(self, arguments: list[str], request: Request, stdin: str) -> Finished:
        command = [find_claude(), "-p", "--output-format", "stream-json", "--verbose", *arguments]
        env = self._environment(request)
        return execute(command, request.cwd, env, request.timeout_s, stdin=stdin, accept=self._guard(request))

    def _guard(self, request: Request) -> Callable[[bytes], bool]:
        """Cuts a session short as soon as it shows the wrong set-up, rather than paying for all of it."""
        head = bytearray()
        checked = False

        def accept(output: bytes) -> bool:
            nonlocal checked
            if checked:
                return True
            head.extend(output)
            inits = Stream(head.decode(errors="replace")).inits
            checked = bool(inits)
            return not any(mismatch(init, self.plugin, self._is_on(request)) for init in inits)

        return accept

    def _verify(self, stream: Stream, done: Finished, request: Request, cost_usd: float) -> None:
        if not stream.inits:
            raise Stopped("setup", f"Claude Code did not start a session. {_said(done)}", cost_usd)
        for init in stream.inits:
            if wrong := mismatch(init, self.plugin, self._is_on(request)):
                raise Stopped("setup", wrong, cost_usd)

    def _own_share(self, stream: Stream, request: Request) -> Totals:
        """Current versions report a resumed call's cost with the earlier calls' included; old ones do not."""
        now, earlier = stream.totals, self._sessions.get(request.resume or "")
        if earlier is None or now.cost_usd < earlier.cost_usd:
            return Totals(round(now.cost_usd, 10), now.tokens)
        added = {name: count - getattr(earlier.tokens, name) for name, count in now.tokens}
        hidden = [added[name] - count for name, count in stream.own_tokens]
        # The counts settle it, unless there may be tokens that `own_tokens` leaves out.
        unsure = max(hidden) > 0 or not stream.is_plain
        if min(hidden) < 0 or (unsure and not self._carries_cost_over(request)):
            return Totals(round(now.cost_usd, 10), now.tokens)
        return Totals(round(now.cost_usd - earlier.cost_usd, 10), Tokens(**added))

    def _carries_cost_over(self, request: Request) -> bool:
        """Resume the session without calling the model, and see whether it starts from zero."""
        probe = Request(prompt="/usage", model=request.model, cwd=request.cwd, timeout_s=FREE_CALL_TIMEOUT_S)
        quiet = ClaudeCode(plugin=self.plugin, settings={"disableAllHooks": True}, env=self.env)
        flags = ["--resume", str(request.resume), "--no-session-persistence", "--strict-mcp-config"]
        done = quiet._execute([*quiet._arguments(probe), *flags], probe, probe.prompt)
        if done.ending == "interrupted":
            raise KeyboardInterrupt
        return Stream(done.stdout).totals.cost_usd > 0


def _without_customisation(env: Mapping[str, str]) -> list[str]:
    """No settings files at all, unless the login lives in one; safe mode keeps that and drops the rest."""
    folder = Path(env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    try:
        needed = _LOGIN_SETTINGS.intersection(json.loads((folder / "settings.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        needed = set()
    return ["--setting-sources", "user", "--safe-mode"] if needed else ["--setting-sources", ""]


def _said(done: Finished) -> str:
    how = f"It exited with code {done.code}" if done.ending == "exited" else f"It was ended ({done.ending})"
    return f"{how}: {done.stderr.strip()[-1000:]}" if done.stderr.strip() else f"{how}."
