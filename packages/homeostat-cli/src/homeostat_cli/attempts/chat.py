"""A model behind a chat endpoint as the assistant of `eval attempt`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from homeostat_bench import Request, Tool
from homeostat_bench.runner import AgentOptions, EndpointAgent, Workspace
from homeostat_cli.attempts.drafts import Drafts
from homeostat_cli.mcp import tools


class ChatWithOurTools(EndpointAgent):
    """It has the tools that describe and check a scenario, and a shell only for tasks that need one."""

    def __init__(self, options: AgentOptions, *, shell: bool, **limits: Any) -> None:
        super().__init__(options, **limits)
        self._has_shell = shell

    def tools_in(self, workspace: Workspace | None, request: Request) -> Sequence[Tool]:
        shell = super().tools_in(workspace, request) if self._has_shell else ()
        return [_watched(tool) for tool in (*map(_ours, tools.DESCRIPTIONS), *shell)]


def _ours(name: str) -> Tool:
    def run(arguments: Mapping[str, Any], cwd: Path) -> str:
        return tools.call(name, arguments, cwd, files=False).text

    return Tool(name, tools.DESCRIPTIONS[name], tools.parameters(name, files=False), run)


def _watched(tool: Tool) -> Tool:
    def run(arguments: Mapping[str, Any], cwd: Path) -> str:
        Drafts(cwd.parent).before_tool(tool.name, arguments)
        return tool.run(arguments, cwd)

    return replace(tool, run=run)
