"""Claude Code as an arm's agent: which plugins it has, and what tells one set-up of it from another."""

import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from homeostat_bench._agents.claude.cli import ClaudeCode, mcp_prefix
from homeostat_bench._agents.claude.plugin import (
    Plugin,
    choose_plugin,
    installed_plugins,
    plugin_in,
    require_login,
    tool_rules,
)
from homeostat_bench._agents.claude.settings import HOME, USER_FILES, read_object
from homeostat_bench._core.agent import AgentOptions
from homeostat_bench._core.call import Reply, ToolCall
from homeostat_bench._core.workspace import Grant, Workspace
from homeostat_bench._system.files import digest_of
from homeostat_bench._system.programs import installation_of, named_in, named_in_settings, paths_in

# The files in which a plugin names programs outside its own folder.
_PLUGIN_COMMANDS = (".mcp.json", "hooks/hooks.json", ".claude-plugin/plugin.json")


class ClaudeAgent(ClaudeCode):
    name = "claude"
    takes = ("model", "plugin", "plugin_dir", "args", "effort")

    def __init__(self, options: AgentOptions) -> None:
        super().__init__(
            permission_mode=options.permission_mode,
            allowed_tools=options.allowed_tools,
            settings=options.settings,
            env=options.env,
            max_turns=options.max_turns,
            plugin_dir=options.plugin_dir,
            mcp_servers=options.mcp_servers,
            effort=options.effort,
            args=options.args,
        )
        self.options = options
        self._on: list[Plugin] = []
        self._folders: dict[str, Path] = {}
        """Where each plugin that it loads lies."""

    def locate(self, cwd: Path) -> Grant:
        options = self.options
        rows = installed_plugins(cwd)
        if options.plugin:
            self.plugin, self.plugin_on = choose_plugin(rows, options.plugin, cwd, enabled=False), True
        self._on = [self.plugin] if self.plugin else []
        folders = _folders_of(rows)
        markets = [above for one in folders for above in one.parents[:3] if (above / ".claude-plugin").is_dir()]
        if options.plugin_dir:
            self._on.append(plugin_in(options.plugin_dir))
            self._folders[self._on[-1].id] = options.plugin_dir
            folders.append(options.plugin_dir)
        # A folder is often a new version of an installed plugin, which must then be off as well.
        named = [plugin_in(one).name if isinstance(one, Path) else one for one in options.plugins_off]
        installed = [row["id"] for row in rows if row["id"].partition("@")[0] in named]
        self.plugins_off = [Plugin(name) for name in dict.fromkeys([*installed, *named]) if "@" in name]
        ids = {plugin.id for plugin in self._on}
        loaded = [*_folders_of(row for row in rows if row.get("enabled") or row["id"] in ids), *self._folders.values()]
        own = named_in(shlex.join(options.args)) + named_in_settings(dict(options.settings))
        return sum(map(_needs_of, loaded), super().locate(cwd) + own + Grant(paths=(*folders, *markets)))

    def prepare(self, workspace: Workspace) -> Reply:
        require_login(workspace)
        # Every call proves the switch again, so a `claude` that cannot be tried for free is no obstacle.
        reply = self.try_switch(workspace.folder, self.options.model, workspace)
        loaded = {one.source or one.name: Path(one.path or "") for one in self._loaded.plugins}
        self._folders |= {name: path for name, path in loaded.items() if path.is_absolute()}
        return reply

    def identity(self) -> dict[str, str]:
        own = [plugin.id for plugin in self._on]
        return {
            "version": self._loaded.claude_code_version or "",
            "plugin": ", ".join(own),
            "pluginContent": digest_of(self._folders[name] for name in own if name in self._folders),
            "otherPlugins": digest_of(self._folders[name] for name in sorted(self._folders) if name not in own),
            "userFiles": digest_of(HOME.path() / name for name in USER_FILES),
        }

    def adds(self, call: ToolCall | None = None) -> bool:
        if call is None:
            return bool(self._on or self.mcp_servers)
        if call.name.startswith(tuple(f"{mcp_prefix(server)}__" for server in self.mcp_servers)):
            return True
        named = (call.skill or "", str(call.arguments.get("subagent_type")))
        for plugin in self._on:
            folder = self._folders.get(plugin.id)
            if (
                any(name.startswith(f"{plugin.name}:") for name in named)
                or (call.skill and folder and (folder / "skills" / call.skill).is_dir())
                or call.name.startswith(tuple(tool_rules(plugin, self._servers.get(plugin.id, ()))))
            ):
                return True
        return False


def _folders_of(rows: Iterable[dict[str, Any]]) -> list[Path]:
    return [Path(path) for row in rows for key in ("readFromFolder", "installPath") if (path := row.get(key))]


def _needs_of(plugin: Path) -> Grant:
    """The programs outside its folder that its hooks, its servers and its own launchers run."""
    programs: list[Path] = []
    for launcher in plugin.glob("bin/*"):
        with suppress(OSError), launcher.open(errors="replace") as text:
            programs += [path for path in paths_in(text.read(20_000)) if os.access(path, os.X_OK)]
    declared = named_in_settings([read_object(plugin / name) for name in _PLUGIN_COMMANDS])
    return declared + Grant(paths=(*programs, *map(installation_of, programs)))
