"""Drives headless Claude Code."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from homeostat_bench._agents.claude.plugin import (
    FREE_CALL_TIMEOUT_S,
    Plugin,
    find_claude,
    mismatch,
    plugin_in,
    require_login,
    server_statuses,
    tool_rules,
)
from homeostat_bench._agents.claude.settings import HOME, LOGIN_SETTINGS, grant_for, user_settings, variables_in
from homeostat_bench._agents.claude.stream import Init, Stream, Totals
from homeostat_bench._core.agent import Agent
from homeostat_bench._core.call import Reply, Request, Stopped
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Tokens
from homeostat_bench._core.workspace import ANY_HOST, Finished, Grant, Workspace
from homeostat_bench._sandboxes.none import HostWorkspace

# An allow-list, because the user's own permission rules could let Bash or EnterWorktree write.
READ_TOOLS = "Read,Grep,Glob,Skill,ToolSearch"
# The variable outranks the setting, and the user's settings can set the variable.
_NO_MEMORY = {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
_LEAST_USD = 1e-6
_MCP_WAIT = "CLAUDE_CODE_MCP_STARTUP_WAIT_MS"


@dataclass(kw_only=True)
class ClaudeCode(Agent):
    """`claude -p` in the user's own set-up, but for the plugins that it switches, and with auto-memory off.

    Every call is checked against what the session says it loaded, and a mismatch raises `Stopped`.
    """

    plugin: Plugin | None = None
    plugin_on: bool = False
    permission_mode: str | None = None
    """For requests with write access. By default `acceptEdits`, and in a sandbox `bypassPermissions`."""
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
    mcp_servers: Sequence[str] = ()
    """Those that must connect, besides the plugin's. Their tools are allowed."""
    effort: str | None = None
    args: Sequence[str] = ()
    """Further flags."""
    _loaded: Init = field(default_factory=Init, init=False, repr=False)
    _sessions: dict[str, Totals] = field(default_factory=dict, init=False, repr=False)
    _servers: dict[str, tuple[str, ...]] = field(default_factory=dict, init=False, repr=False)

    home = HOME

    def locate(self, cwd: Path) -> Grant:
        return grant_for(self.env)

    def instruction_files(self, folder: Path) -> list[str]:
        """It reads AGENTS.md only where there is no CLAUDE.md."""
        names = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
        return [next((name for name in names if (folder / name).is_file()), names[0])]

    def preflight(self, cwd: Path, model: str) -> None:
        """Raise `BenchError` unless the user is logged in and the switch is seen to work. Calls no model."""
        require_login(HostWorkspace(cwd, env=self.env))
        if (trial := self.try_switch(cwd, model)).error:
            raise BenchError(trial.text)

    def try_switch(self, cwd: Path, model: str, workspace: Workspace | None = None) -> Reply:
        """Start a session that calls no model, and raise `BenchError` if it shows a wrong set-up.

        Where this `claude` starts no such session, the reply has an `error`, and its `text` says why.
        """
        # Should it reach a model after all, the cap ends it after one response and before any tool.
        request = Request(prompt="/usage", model=model, cwd=cwd, max_usd=_LEAST_USD, timeout_s=FREE_CALL_TIMEOUT_S)
        try:
            done = self._execute(request, workspace or HostWorkspace(cwd), request.prompt, "--no-session-persistence")
            if done.ending == "interrupted":
                raise KeyboardInterrupt
            stream = Stream(done.stdout)
            cost_usd = stream.totals.cost_usd
            # A refused permission mode, or a flag that it does not know, would fail every run too.
            if not stream.inits and not self.args and not re.search(r"--\S*(permission|effort)", done.stderr):
                return Reply(text=_no_session(done), error="no-session", cost_usd=cost_usd)
            self._verify(stream, done, request, cost_usd)
        except Stopped as stop:
            raise BenchError(str(stop)) from None
        return Reply(cost_usd=cost_usd, warnings=tuple(stream.warnings()))

    def ask(self, request: Request, workspace: Workspace | None = None) -> Reply:
        """Without a workspace, it runs as the user in the request's folder."""
        if request.resume:
            # What comes back from tests is not the user's typing: an `@path` in it must not attach a file.
            said = {"role": "user", "content": request.prompt}
            stdin = json.dumps({"type": "user", "message": said, "client_composed": True}) + "\n"
        else:
            # A leading space keeps `/init ...` from running as a command.
            stdin = " " + request.prompt if request.prompt.startswith("/") else request.prompt
        done = self._execute(request, workspace or HostWorkspace(request.cwd), stdin)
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
            hook_outputs=tuple(stream.hook_outputs),
            spending=tuple(stream.spending.values()),
        )

    def _switched(self, request: Request) -> tuple[list[Plugin], list[Plugin]]:
        """The plugins that must be on, and those that must be off."""
        own = [self.plugin] if self.plugin else []
        if request.access == "none":
            return [], [*own, *self.plugins_off]
        on = [*(own if self.plugin_on else []), *([plugin_in(self.plugin_dir)] if self.plugin_dir else [])]
        return on, [plugin for plugin in (*own, *self.plugins_off) if plugin.id not in {one.id for one in on}]

    def _settings(self, request: Request, workspace: Workspace) -> dict[str, Any]:
        user = user_settings(self.env)
        if request.access == "none":
            settings = {key: user[key] for key in LOGIN_SETTINGS if key in user}
        else:
            settings = dict(self.settings)
        # The user's settings outrank the environment, so a proxy among them would lead past the sandbox's own.
        proxies = {name: workspace.env[name] for name, _ in workspace.grant.proxies if name in workspace.env}
        settings["autoMemoryEnabled"] = False
        settings["env"] = {**settings.get("env", {}), **(proxies if workspace.isolated else {}), **_NO_MEMORY}
        on, off = self._switched(request)
        if switches := {plugin.id: plugin in on for plugin in (*off, *on) if not plugin.id.endswith("@inline")}:
            settings["enabledPlugins"] = {**settings.get("enabledPlugins", {}), **switches}
        if self.mcp_servers and request.access != "none":
            settings["enabledMcpjsonServers"] = list(self.mcp_servers)
        return settings

    def _tool_arguments(self, request: Request, workspace: Workspace) -> list[str]:
        if request.access == "none":
            nothing = ["--tools", "", "--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"]
            return [*nothing, "--no-session-persistence"]
        if request.access == "read":
            arguments = ["--permission-mode", "default", "--tools", READ_TOOLS, "--no-session-persistence"]
        else:
            mode = self.permission_mode or ("bypassPermissions" if workspace.isolated else "acceptEdits")
            refused = ["EnterWorktree"]  # work done in a further worktree would never be graded
            if workspace.isolated and ANY_HOST not in workspace.grant.hosts:
                refused.append("WebSearch")  # it runs at the provider, beyond the sandbox
            arguments = ["--permission-mode", mode, "--disallowedTools", ",".join(refused)]
        if self.plugin_dir:
            arguments += ["--plugin-dir", str(self.plugin_dir)]
        plugins = (plugin for plugins in self._switched(request) for plugin in plugins)
        rules = [rule for plugin in plugins for rule in tool_rules(plugin, self._servers.get(plugin.id, ()))]
        if allowed := [*dict.fromkeys(rules), *map(mcp_prefix, self.mcp_servers), *self.allowed_tools]:
            arguments += ["--allowedTools", *allowed]
        if self.max_turns:
            arguments += ["--max-turns", str(self.max_turns)]
        return [*arguments, "--include-hook-events", *self.args]

    def _execute(self, request: Request, workspace: Workspace, stdin: str, *flags: str) -> Finished:
        command = [str(find_claude()), "-p", "--output-format", "stream-json", "--verbose", "--model", request.model]
        command += ["--settings", json.dumps(self._settings(request, workspace))]
        command += [*self._tool_arguments(request, workspace), *flags]
        if self.effort:
            command += ["--effort", self.effort]
        if request.resume:
            command += ["--resume", request.resume, "--input-format", "stream-json"]
        if request.max_usd is not None:
            command += ["--max-budget-usd", f"{max(request.max_usd, _LEAST_USD):.6f}".rstrip("0").rstrip(".")]
        if request.system is not None:
            command += ["--system-prompt", request.system]
        if request.schema is not None:
            command += ["--json-schema", json.dumps(request.schema)]
        env = self._environment(request, workspace)
        return workspace.exec(command, request.timeout_s, stdin=stdin, env=env, accept=self._guard(request))

    def _environment(self, request: Request, workspace: Workspace) -> dict[str, str | None]:
        # Without the wait, a slow MCP server misses the first request.
        env: dict[str, str | None] = {_MCP_WAIT: os.environ.get(_MCP_WAIT, "20000"), **self.env}
        if request.access == "none":
            env |= variables_in(user_settings(self.env))  # not in `--settings`, where any user could read a key
            env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
        if workspace.isolated:
            env = {name: value for name, value in env.items() if not name.lower().endswith("_proxy")}
            env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"  # it would only be refused
        has_our_hooks = self._switched(request)[0] or "HOMEOSTAT_RULES" in workspace.env
        return {**env, **_NO_MEMORY, "HOMEOSTAT_AGENT": None if has_our_hooks else "1"}

    def _mismatch(self, init: Init, request: Request) -> str | None:
        return mismatch(init, *self._switched(request), () if request.access == "none" else self.mcp_servers)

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
            return not any(self._mismatch(init, request) for init in inits)

        return accept

    def _verify(self, stream: Stream, done: Finished, request: Request, cost_usd: float) -> None:
        # Only an agent has a switch to prove: a call without access loads no plugin at all.
        if not stream.inits and not (request.access == "none" and (stream.results or done.ending == "timeout")):
            raise Stopped("setup", _no_session(done), cost_usd)
        for init in stream.inits:
            if wrong := self._mismatch(init, request):
                raise Stopped("setup", wrong, cost_usd)
            self._loaded = init
            self._servers.update({one.id: tuple(server_statuses(init, one)) for one in self._switched(request)[0]})

    def _own_share(self, stream: Stream, request: Request) -> Totals:
        """A resumed call reports its cost with that of the earlier calls included."""
        now, earlier = stream.totals, self._sessions.get(request.resume or "")
        if earlier is None or now.cost_usd < earlier.cost_usd:
            return Totals(round(now.cost_usd, 10), now.tokens)
        added = {
            name: max(count, getattr(now.tokens, name) - getattr(earlier.tokens, name))
            for name, count in stream.own_tokens
        }
        return Totals(round(now.cost_usd - earlier.cost_usd, 10), Tokens(**added))


def mcp_prefix(server: str) -> str:
    """How the names of its tools begin."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}")


def _no_session(done: Finished) -> str:
    return f"Claude Code did not start a session, or did not say what it loaded. {done.describe()}"
