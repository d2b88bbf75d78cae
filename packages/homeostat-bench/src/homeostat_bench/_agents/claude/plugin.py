"""Finds the plugin under test, and proves from a session's own report that it was off or on."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from homeostat_bench._agents.claude.stream import Init
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import Workspace
from homeostat_bench._sandboxes.none import HostWorkspace
from homeostat_bench._system.programs import find_program, run_for_free, version_of

DEFAULT_NAME = "homeostat"
OLDEST_VERSION = "2.1.358"
"""Earlier ones count the cost of a resumed session in other ways."""
FREE_CALL_TIMEOUT_S = 120


@dataclass(frozen=True)
class Plugin:
    """An installed Claude Code plugin, as `find_plugin` returns it."""

    id: str
    """`name@marketplace`"""
    servers: tuple[str, ...] = ()
    """The names of its MCP servers."""

    @property
    def name(self) -> str:
        return self.id.partition("@")[0]


def find_claude() -> Path:
    return find_program("claude", "Install Claude Code, or add its folder to PATH.")


def installed_plugins(cwd: Path) -> list[dict[str, Any]]:
    """The rows of `claude plugin list`. An id can have several."""
    listed, said = _query(("plugin", "list", "--json"), HostWorkspace(cwd))
    if not isinstance(listed, list):
        raise BenchError(f"`claude plugin list --json` gave no list of plugins. Update Claude Code. It said: {said}")
    return [row for row in listed if isinstance(row, dict) and isinstance(row.get("id"), str)]


def find_plugin(wanted: str | None, cwd: Path, *, enabled: bool = True) -> Plugin:
    """Look up `name@marketplace` or a bare name (by default `homeostat`) as Claude Code sees it from `cwd`.

    Costs nothing. With `enabled`, a plugin that the user has switched off is an error.
    """
    return choose_plugin(installed_plugins(cwd), wanted, cwd, enabled=enabled)


def plugin_in(folder: Path) -> Plugin:
    """The plugin that `--plugin-dir` would load from a folder."""
    manifest = folder / ".claude-plugin" / "plugin.json"
    try:
        name = json.loads(manifest.read_bytes())["name"] if manifest.exists() else folder.name
    except (OSError, ValueError, KeyError, TypeError):
        raise BenchError(f"{manifest} is not JSON with a `name`. Try `claude plugin validate {folder}`.") from None
    return Plugin(f"{name}@inline")


def choose_plugin(rows: Sequence[dict[str, Any]], wanted: str | None, cwd: Path, *, enabled: bool) -> Plugin:
    wanted = wanted or DEFAULT_NAME
    matches = [row for row in rows if wanted in (row["id"], row["id"].partition("@")[0])]
    ids = sorted({row["id"] for row in matches})
    if not ids:
        installed = sorted({row["id"] for row in rows if not row["id"].endswith("@builtin")})
        close = get_close_matches(wanted, installed, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Installed: {', '.join(installed) or 'none'}."
        is_ours = wanted.partition("@")[0] == DEFAULT_NAME
        fix = "`homeostat plugin install` installs ours." if is_ours else "Install it, or name another."
        raise BenchError(f"The plugin {wanted} is not installed. {hint} {fix}")
    if len(ids) > 1:
        raise BenchError(f"Several plugins are named {wanted}: {', '.join(ids)}. Give the whole name of one.")
    if enabled and not any(row.get("enabled") for row in matches):
        raise BenchError(f"The plugin {ids[0]} is disabled in {cwd}. Run `claude plugin enable {ids[0]}` there.")
    row = next((row for row in matches if row.get("enabled")), matches[0])
    return Plugin(ids[0], tuple(row.get("mcpServers") or ()))


def require_login(workspace: Workspace) -> bool:
    """Raise if there is no login. False if this `claude` does not say."""
    status, _ = _query(("auth", "status"), workspace)
    logged_in = status.get("loggedIn") if isinstance(status, dict) else None
    if logged_in is False:
        raise BenchError("Claude Code is not logged in. Run `claude auth login`, or set ANTHROPIC_API_KEY.")
    return logged_in is True


def tool_rules(plugin: Plugin, seen: Iterable[str]) -> list[str]:
    """The `--allowedTools` entries without which a headless session is refused the plugin's tools.

    Not every plugin list names the servers. Then those `seen` in a session count, and at first the usual name.
    """
    servers = sorted({*plugin.servers, *seen}) or [plugin.name]
    return [re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__plugin_{plugin.name}_{server}") for server in servers]


def server_statuses(init: Init, plugin: Plugin) -> dict[str, str]:
    prefix = f"plugin:{plugin.name}:"
    return {one.name.removeprefix(prefix): one.status for one in init.mcp_servers if one.name.startswith(prefix)}


def mismatch(init: Init, on: Sequence[Plugin], off: Sequence[Plugin], servers: Collection[str] = ()) -> str | None:
    """How the session differs from what was asked for. Claude Code itself ignores a switch that fails."""
    if () < version_of(init.claude_code_version or "") < version_of(OLDEST_VERSION):
        return f"Claude Code {init.claude_code_version} is too old. Run `claude update`, to {OLDEST_VERSION} or later."
    for server in init.mcp_servers:
        if server.name in servers and server.status != "connected":
            return (
                f"The MCP server {server.name}, which the arm adds, is {server.status} and not connected. "
                "Try its command by hand. In the sandbox it may need an entry under `network` or `show`."
            )
    if missing := set(servers) - {server.name for server in init.mcp_servers}:
        return (
            f"Claude Code did not load the MCP server {min(missing)}, which the arm adds. Do your settings disable it?"
        )
    for plugin in off:
        wanted = [other for other in on if other.name == plugin.name]  # such as a folder with a new version of it
        named = (other for other in init.plugins if other.name == plugin.name)
        loaded = [other.source or other.name for other in named if not any(other.is_(one.id) for one in wanted)]
        if loaded or (server_statuses(init, plugin) and not wanted):
            return (
                f"{loaded[0] if loaded else 'Its MCP server'} was loaded in a session that must be without "
                f"{plugin.id}. Look for a second copy of it, or a managed setting or a wrapper that forces it on."
            )
    for plugin in on:
        if not any(other.is_(plugin.id) for other in init.plugins):
            advice = "claude plugin validate" if plugin.id.endswith("@inline") else "claude plugin list"
            return f"{plugin.id} was not loaded in a session that must have it. See `{advice}`."
        for name, status in (dict.fromkeys(plugin.servers, "missing") | server_statuses(init, plugin)).items():
            if status != "connected":
                return (
                    f"The MCP server plugin:{plugin.name}:{name} is {status}, not connected. See `claude mcp list`. "
                    "Claude Code remembers a failed start for about 15 minutes."
                )
    return None


def _query(arguments: tuple[str, ...], workspace: Workspace) -> tuple[Any, str]:
    done = run_for_free([str(find_claude()), *arguments], workspace, FREE_CALL_TIMEOUT_S)
    said = (done.stderr or done.stdout).strip()[-500:]
    # A wrapper may print lines of its own around the answer.
    for start in re.finditer(r"^[\[{]", done.stdout, re.MULTILINE):
        with suppress(ValueError):
            return json.JSONDecoder().raw_decode(done.stdout, start.start())[0], said
    return None, said
