"""Finds the plugin under test, and proves from a session's own report that it was off or on."""

import json
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from homeostat_bench._claude_stream import Init
from homeostat_bench._errors import BenchError
from homeostat_bench._process import child_environment, execute

DEFAULT_NAME = "homeostat"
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


def find_claude() -> str:
    found = shutil.which("claude")
    if not found:
        raise BenchError("`claude` is not on PATH. Install Claude Code, or add its folder to PATH.")
    return str(Path(found).absolute())


def find_plugin(wanted: str | None, cwd: Path, *, enabled: bool = True) -> Plugin:
    """Look up `name@marketplace` or a bare name (by default `homeostat`) as Claude Code sees it from `cwd`.

    Costs nothing. With `enabled`, a plugin that the user has switched off is an error.
    """
    listed, said = _query(("plugin", "list", "--json"), cwd)
    if not isinstance(listed, list):
        raise BenchError(f"`claude plugin list --json` gave no list of plugins. Update Claude Code. It said: {said}")
    rows = [row for row in listed if isinstance(row, dict) and isinstance(row.get("id"), str)]
    wanted = wanted or DEFAULT_NAME
    matches = [row for row in rows if wanted in (row["id"], row["id"].partition("@")[0])]
    ids = sorted({row["id"] for row in matches})
    if not ids:
        installed = sorted({row["id"] for row in rows if not row["id"].endswith("@builtin")})
        close = get_close_matches(wanted, installed, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Installed: {', '.join(installed) or 'none'}."
        raise BenchError(f"The plugin {wanted} is not installed. {hint} Install it, or name another with --plugin.")
    if len(ids) > 1:
        raise BenchError(f"Several plugins are named {wanted}: {', '.join(ids)}. Choose one with --plugin.")
    if enabled and not any(row.get("enabled") for row in matches):
        raise BenchError(f"The plugin {ids[0]} is disabled in {cwd}. Run `claude plugin enable {ids[0]}` there.")
    row = next((row for row in matches if row.get("enabled")), matches[0])
    return Plugin(ids[0], tuple(row.get("mcpServers") or ()))


def require_login(cwd: Path) -> bool:
    """Raise if there is no login. False if this `claude` does not say."""
    status, _ = _query(("auth", "status"), cwd)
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


def mismatch(init: Init, plugin: Plugin | None, on: bool) -> str | None:
    """How the session differs from what was asked for. Claude Code itself ignores a switch that fails."""
    if not plugin:
        return None
    statuses = server_statuses(init, plugin)
    if not on:
        loaded = [other.source or other.name for other in init.plugins if other.name == plugin.name]
        if loaded or statuses:
            return (
                f"{loaded[0] if loaded else 'Its MCP server'} was loaded in a session that must be without "
                f"{plugin.id}. Look for a second copy of it, or a managed setting or a wrapper that forces it on."
            )
        return None
    if not any(other.is_(plugin.id) for other in init.plugins):
        return f"{plugin.id} was not loaded in a session that must have it. See `claude plugin list`."
    for name, status in (dict.fromkeys(plugin.servers, "missing") | statuses).items():
        if status != "connected":
            return (
                f"The MCP server plugin:{plugin.name}:{name} is {status}, not connected. See `claude mcp list`. "
                "Claude Code remembers a failed start for about 15 minutes."
            )
    return None


def _query(arguments: tuple[str, ...], cwd: Path) -> tuple[Any, str]:
    done = execute([find_claude(), *arguments], cwd, child_environment(), FREE_CALL_TIMEOUT_S)
    if done.ending == "interrupted":
        raise KeyboardInterrupt
    said = (done.stderr or done.stdout).strip()[-500:]
    # A wrapper may print lines of its own around the answer.
    for start in re.finditer(r"^[\[{]", done.stdout, re.MULTILINE):
        with suppress(ValueError):
            return json.JSONDecoder().raw_decode(done.stdout, start.start())[0], said
    return None, said
