"""Claude Code as an arm's agent: which plugins it has, and what tells one set-up of it from another."""

from pathlib import Path

from homeostat_bench._assistants.claude.cli import HOME, ClaudeCode
from homeostat_bench._assistants.claude.plugin import (
    Plugin,
    choose_plugin,
    find_claude,
    installed_plugins,
    plugin_in,
    require_login,
    tool_rules,
)
from homeostat_bench._core.agent import Agent, AgentOptions
from homeostat_bench._core.assistant import Reply, Request, ToolCall
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import Workspace
from homeostat_bench._system.files import digest_of
from homeostat_bench._system.process import installation_of, paths_in

_USER_FILES = ("CLAUDE.md", "rules", "skills", "agents", "commands", "output-styles")


class ClaudeAgent(Agent):
    name = "claude"
    takes = ("model", "plugin", "plugin_dir")
    home = HOME

    def __init__(self, options: AgentOptions) -> None:
        super().__init__(options)
        self._claude = ClaudeCode(
            permission_mode=options.permission_mode,
            allowed_tools=options.allowed_tools,
            settings=options.settings,
            max_turns=options.max_turns,
            plugin_dir=options.plugin_dir,
        )
        self._on: list[Plugin] = []
        self._folders: dict[str, Path] = {}
        """Where each plugin that it loads lies."""
        self._version = ""

    def locate(self, cwd: Path) -> list[Path]:
        options = self.options
        rows = installed_plugins(cwd)
        if options.plugin:
            self._claude.plugin, self._claude.plugin_on = choose_plugin(rows, options.plugin, cwd, enabled=False), True
        self._on = [self._claude.plugin] if self._claude.plugin else []
        self._on += [plugin_in(options.plugin_dir)] if options.plugin_dir else []
        # A folder is often a new version of an installed plugin, which must then be off as well.
        named = [plugin_in(one).name if isinstance(one, Path) else one for one in options.plugins_off]
        installed = [row["id"] for row in rows if row["id"].partition("@")[0] in named]
        self._claude.plugins_off = [Plugin(name) for name in dict.fromkeys([*installed, *named]) if "@" in name]
        folders = [
            Path(folder) for row in rows for key in ("readFromFolder", "installPath") if (folder := row.get(key))
        ]
        if options.plugin_dir:
            self._folders[self._on[-1].id] = options.plugin_dir
        markets = [above for one in folders for above in one.parents[:3] if (above / ".claude-plugin").is_dir()]
        hooks = paths_in(str(self._claude._user_settings()))
        return [installation_of(find_claude()), *folders, *markets, *hooks, *filter(None, [options.plugin_dir])]

    def prepare(self, workspace: Workspace) -> Reply:
        # Every call proves the switch again, so a `claude` that cannot be tried for free is no obstacle.
        claude = self._claude._within(workspace)
        if self.options.needs_login:
            require_login(workspace)
        reply = claude.try_switch(workspace.folder, self.options.model)
        if reply.error and self.options.needs_login:
            raise BenchError(reply.text)
        self._version = claude._loaded.claude_code_version or ""
        loaded = {one.source or one.name: Path(one.path or "") for one in claude._loaded.plugins}
        self._folders |= {name: _outside(path, workspace) for name, path in loaded.items() if path.is_absolute()}
        return reply

    def identity(self) -> dict[str, str]:
        own = [plugin.id for plugin in self._on]
        return {
            "version": self._version,
            "plugin": ", ".join(own),
            "pluginContent": digest_of(self._folders[name] for name in own if name in self._folders),
            "otherPlugins": digest_of(self._folders[name] for name in sorted(self._folders) if name not in own),
            "userFiles": digest_of(HOME.path() / name for name in _USER_FILES),
        }

    def ask(self, request: Request, workspace: Workspace) -> Reply:
        return self._claude._within(workspace).ask(request)

    def adds(self, call: ToolCall | None = None) -> bool:
        if call is None:
            return bool(self._on)
        named = (call.skill or "", str(call.arguments.get("subagent_type")))
        for plugin in self._on:
            folder = self._folders.get(plugin.id)
            if (
                any(name.startswith(f"{plugin.name}:") for name in named)
                or (call.skill and folder and (folder / "skills" / call.skill).is_dir())
                or call.name.startswith(tuple(tool_rules(plugin, self._claude._servers.get(plugin.id, ()))))
            ):
                return True
        return False


def _outside(path: Path, workspace: Workspace) -> Path:
    """A path in a sandbox's private home, which will soon be gone, as it is in the user's own."""
    private = HOME.path(workspace.env)
    return HOME.path() / path.relative_to(private) if path.is_relative_to(private) else path
