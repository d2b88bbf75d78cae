"""The assistant that drives headless Claude Code."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from homeostat_bench._assistants.claude.plugin import (
    FREE_CALL_TIMEOUT_S,
    Plugin,
    find_claude,
    mismatch,
    plugin_in,
    require_login,
    server_statuses,
    tool_rules,
)
from homeostat_bench._assistants.claude.stream import Init, Stream, Totals
from homeostat_bench._core.agent import AgentHome
from homeostat_bench._core.assistant import Reply, Request, Stopped
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Tokens
from homeostat_bench._core.workspace import Workspace
from homeostat_bench._system.process import Finished, execute

HOME = AgentHome(
    ".claude",
    "CLAUDE_CONFIG_DIR",
    records=(
        *("projects", "sessions", "session-env", "history.jsonl", "file-history", "shell-snapshots", "paste-cache"),
        *("todos", "tasks", "plans", "teams", "debug", "backups", "telemetry", "agent-memory", "rm-guard", "ide"),
    ),
    login=".credentials.json",
    written=("plugins", "plugins/store", "plugins/data", "plugins/data/*"),  # or else no plugin's hook runs
)
# An allow-list, because the user's own permission rules could let Bash or EnterWorktree write.
READ_TOOLS = "Read,Grep,Glob,Skill,ToolSearch"
# User settings that say how to log in. The judge reads no settings file, so it is handed these and `env`.
_LOGIN_SETTINGS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "modelOverrides")
# The variable outranks the setting, and the user's settings can set the variable.
_NO_MEMORY = {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
# A resumed call reports its own cost up to the first version, and the whole session's from the second.
_PER_CALL_UNTIL, _CUMULATIVE_FROM = (2, 1, 159), (2, 1, 358)
_LEAST_USD = 1e-6
_MCP_WAIT = "CLAUDE_CODE_MCP_STARTUP_WAIT_MS"


@dataclass(kw_only=True)
class ClaudeCode:
    """`claude -p` in the user's own set-up, but for the plugins that it switches, and with auto-memory off.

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
    plugin_dir: Path | None = None
    """A plugin to load from a folder, without installing it."""
    plugins_off: Sequence[Plugin] = ()
    """Other plugins that must not be loaded."""
    _prefix: tuple[str, ...] = field(default=(), init=False, repr=False)
    _loaded: Init = field(default_factory=Init, init=False, repr=False)
    _sessions: dict[str, Totals] = field(default_factory=dict, init=False, repr=False)
    _servers: dict[str, tuple[str, ...]] = field(default_factory=dict, init=False, repr=False)

    def _within(self, workspace: Workspace) -> "ClaudeCode":
        """The same assistant, sessions and all, in the workspace's sandbox."""
        inside = copy(self)
        inside.env, inside._prefix = {**workspace.env, **self.env}, workspace.prefix
        if workspace.prefix:
            inside.permission_mode = "bypassPermissions"
        return inside

    def preflight(self, cwd: Path, model: str) -> None:
        """Raise `BenchError` unless the user is logged in and the switch is seen to work. Calls no model."""
        require_login(Workspace(cwd, self._prefix, self.env))
        if (trial := self.try_switch(cwd, model)).error:
            raise BenchError(trial.text)

    def try_switch(self, cwd: Path, model: str) -> Reply:
        """Start a session that calls no model, and raise `BenchError` if it shows a wrong set-up.

        Where this `claude` starts no such session, the reply has an `error`, and its `text` says why.
        """
        request = _usage_request(model, cwd)
        try:
            done = self._execute([*self._arguments(request), "--no-session-persistence"], request, request.prompt)
            if done.ending == "interrupted":
                raise KeyboardInterrupt
            stream = Stream(done.stdout)
            cost_usd = stream.totals.cost_usd
            # A refused permission mode would fail every coding run too.
            if not stream.inits and not re.search(r"--\S*permission", done.stderr):
                return Reply(text=_no_session(done), error="no-session", cost_usd=cost_usd)
            self._verify(stream, done, request, cost_usd)
        except Stopped as stop:
            raise BenchError(str(stop)) from None
        return Reply(cost_usd=cost_usd, warnings=tuple(stream.warnings()))

    def ask(self, request: Request) -> Reply:
        if request.resume:
            # What comes back from tests is not the user's typing: an `@path` in it must not attach a file.
            said = {"role": "user", "content": request.prompt}
            stdin = json.dumps({"type": "user", "message": said, "client_composed": True}) + "\n"
        else:
            # A leading space keeps `/init ...` from running as a command.
            stdin = " " + request.prompt if request.prompt.startswith("/") else request.prompt
        done = self._execute(self._arguments(request), request, stdin)
        stream = Stream(done.stdout)
        try:
            return self._reply(stream, done, request)
        except Stopped as stop:
            stop.tool_calls = stream.tool_calls
            raise

    def _reply(self, stream: Stream, done: Finished, request: Request) -> Reply:
        spent = self._own_share(stream, request)
        if done.ending == "interrupted":
            raise Stopped("interrupted", "Interrupted.", spent.cost_usd)
        timed_out = done.ending == "timeout"
        if failure := stream.outside_failure(timed_out=timed_out):
            raise Stopped(*failure, spent.cost_usd)
        if timed_out and not stream.inits and request.access != "none":
            message = "Time ran out before Claude Code said what it loaded, so the call is charged its estimate."
            raise Stopped("setup", f"{message} Does a hook hang?", spent.cost_usd, cost_known=False)
        self._verify(stream, done, request, spent.cost_usd)
        if not timed_out and not stream.results:
            message = "Claude Code ended without a result. The call's cost is unknown, so it is charged its estimate."
            raise Stopped("server", f"{message} {done.describe()}", cost_known=False)
        init = stream.inits[-1] if stream.inits else Init()
        if stream.session_id:
            self._sessions[stream.session_id] = stream.totals
        error = "timeout" if timed_out else stream.own_failure()
        if error == "prompt_too_long" and request.access != "none" and not request.resume and not spent.tokens.output:
            message = f"The model refused the very first request. Claude Code said: {stream.results[-1].text}"
            raise Stopped("setup", f"{message}\nShorten the instructions or the prompt.", spent.cost_usd)
        loaded = (one for one in init.plugins if any(one.is_(plugin.id) for plugin in self._switched(request)[0]))
        return Reply(
            text="" if error else stream.results[-1].text,
            structured=None if error else stream.results[-1].structured_output,
            error=error,
            cost_usd=spent.cost_usd,
            tokens=spent.tokens,
            turns=sum(result.num_turns for result in stream.results),
            duration_ms=round(done.seconds * 1000),
            session_id=stream.session_id,
            denied=tuple(str(denial.get("tool_name")) for one in stream.results for denial in one.permission_denials),
            version=init.claude_code_version,
            plugin_version=next((plugin.version for plugin in loaded), None),
            warnings=tuple(stream.warnings()),
            tool_calls=stream.tool_calls,
        )

    def _switched(self, request: Request) -> tuple[list[Plugin], list[Plugin]]:
        """The plugins that must be on, and those that must be off."""
        own = [self.plugin] if self.plugin else []
        if request.access == "none":
            return [], [*own, *self.plugins_off]
        on = [*own * self.plugin_on, *([plugin_in(self.plugin_dir)] if self.plugin_dir else [])]
        return on, [plugin for plugin in (*own, *self.plugins_off) if plugin.id not in {one.id for one in on}]

    def _arguments(self, request: Request) -> list[str]:
        if request.access == "none":
            user = self._user_settings()
            settings = {key: user[key] for key in _LOGIN_SETTINGS if key in user}
        else:
            settings = dict(self.settings)
        settings["autoMemoryEnabled"] = False
        settings["env"] = {**settings.get("env", {}), **_NO_MEMORY}
        on, off = self._switched(request)
        if switches := {plugin.id: plugin in on for plugin in (*off, *on) if not plugin.id.endswith("@inline")}:
            settings["enabledPlugins"] = {**settings.get("enabledPlugins", {}), **switches}
        arguments = ["--model", request.model, "--settings", json.dumps(settings)]
        if request.access == "none":
            arguments += ["--tools", "", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"]
            arguments += ["--setting-sources", ""]
        else:
            if request.access == "read":
                arguments += ["--permission-mode", "default", "--tools", READ_TOOLS, "--no-session-persistence"]
            else:
                # Work done in a further worktree would never be graded.
                arguments += ["--permission-mode", self.permission_mode, "--disallowedTools", "EnterWorktree"]
            if self.plugin_dir:
                arguments += ["--plugin-dir", str(self.plugin_dir)]
            rules = (rule for plugin in (*on, *off) for rule in tool_rules(plugin, self._servers.get(plugin.id, ())))
            if allowed := [*dict.fromkeys(rules), *self.allowed_tools]:
                arguments += ["--allowedTools", *allowed]
            if self.max_turns:
                arguments += ["--max-turns", str(self.max_turns)]
        if request.resume:
            arguments += ["--resume", request.resume, "--input-format", "stream-json"]
        if request.max_usd is not None:
            arguments += ["--max-budget-usd", f"{max(request.max_usd, _LEAST_USD):.6f}".rstrip("0").rstrip(".")]
        if request.system is not None:
            arguments += ["--system-prompt", request.system]
        if request.schema is not None:
            arguments += ["--json-schema", json.dumps(request.schema)]
        return arguments

    def _environment(self, request: Request) -> dict[str, str | None]:
        # Without the wait, a slow MCP server misses the first request.
        env: dict[str, str | None] = {_MCP_WAIT: os.environ.get(_MCP_WAIT, "20000"), **self.env}
        if request.access == "none":
            # Not in `--settings`, where any user of the machine could read a key.
            block = self._user_settings().get("env")
            for name, value in block.items() if isinstance(block, dict) else ():
                env[name] = value if isinstance(value, str) else json.dumps(value)
            env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
        return {**env, **_NO_MEMORY, "HOMEOSTAT_AGENT": None if self._switched(request)[0] else "1"}

    def _user_settings(self) -> dict[str, Any]:
        try:
            return dict(json.loads((HOME.path(self.env) / "settings.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _execute(self, arguments: list[str], request: Request, stdin: str) -> Finished:
        command = [str(find_claude()), "-p", "--output-format", "stream-json", "--verbose", *arguments]
        workspace, env = Workspace(request.cwd, self._prefix), self._environment(request)
        return execute(command, workspace, request.timeout_s, stdin=stdin, env=env, accept=self._guard(request))

    def _guard(self, request: Request) -> Callable[[bytes], bool]:
        """Cuts a session short as soon as it shows the wrong set-up, rather than paying for all of it."""
        head = bytearray()
        checked = False

        def accept(output: bytes) -> bool:
            nonlocal checked
            if checked or not output:
                return True
            head.extend(output)
            inits = Stream(head.decode(errors="replace")).inits
            checked = bool(inits)
            return not any(mismatch(init, *self._switched(request)) for init in inits)

        return accept

    def _verify(self, stream: Stream, done: Finished, request: Request, cost_usd: float) -> None:
        # Only an agent has a switch to prove: a call without access loads no plugin at all.
        if not stream.inits and not (request.access == "none" and (stream.results or done.ending == "timeout")):
            raise Stopped("setup", _no_session(done), cost_usd)
        for init in stream.inits:
            if wrong := mismatch(init, *self._switched(request)):
                raise Stopped("setup", wrong, cost_usd)
            self._loaded = init
            self._servers.update({one.id: tuple(server_statuses(init, one)) for one in self._switched(request)[0]})

    def _own_share(self, stream: Stream, request: Request) -> Totals:
        """Current versions report a resumed call's cost with the earlier calls' included; old ones do not."""
        now, earlier = stream.totals, self._sessions.get(request.resume or "")
        if earlier is None or now.cost_usd < earlier.cost_usd or not self._is_cumulative(stream, earlier, request):
            return Totals(round(now.cost_usd, 10), now.tokens)
        added = {
            name: max(count, getattr(now.tokens, name) - getattr(earlier.tokens, name))
            for name, count in stream.own_tokens
        }
        return Totals(round(now.cost_usd - earlier.cost_usd, 10), Tokens(**added))

    def _is_cumulative(self, stream: Stream, earlier: Totals, request: Request) -> bool:
        """Go by the token counts if they settle it, then by the version, and then ask."""
        if not stream.results:
            return False
        if stream.results[-1].model_usage and earlier.tokens != Tokens():
            expected = earlier.tokens + stream.own_tokens
            hidden = [count - getattr(expected, name) for name, count in stream.totals.tokens]
            if min(hidden) < 0:
                return False
            if max(hidden) == 0 and stream.is_plain:  # otherwise `own_tokens` may leave some out
                return True
        version = stream.inits[-1].version if stream.inits else ()
        if version and not _PER_CALL_UNTIL < version < _CUMULATIVE_FROM:
            return version >= _CUMULATIVE_FROM
        return not self._resumes_from_zero(request)

    def _resumes_from_zero(self, request: Request) -> bool:
        """Resume the session without calling the model, and see. No answer counts as no."""
        probe = _usage_request(request.model, request.cwd)
        quiet = ClaudeCode(plugin=self.plugin, settings={"disableAllHooks": True}, env=self.env)
        quiet._prefix = self._prefix
        flags = ["--resume", str(request.resume), "--no-session-persistence", "--strict-mcp-config"]
        done = quiet._execute([*quiet._arguments(probe), *flags], probe, probe.prompt)
        if done.ending == "interrupted":
            raise KeyboardInterrupt
        return any(not one.is_error and not one.total_cost_usd for one in Stream(done.stdout).results)


def _usage_request(model: str, cwd: Path) -> Request:
    """Free. Should it reach a model after all, the cap ends it after one response and before any tool."""
    return Request(prompt="/usage", model=model, cwd=cwd, max_usd=_LEAST_USD, timeout_s=FREE_CALL_TIMEOUT_S)


def _no_session(done: Finished) -> str:
    return f"Claude Code did not start a session, or did not say what it loaded. {done.describe()}"
