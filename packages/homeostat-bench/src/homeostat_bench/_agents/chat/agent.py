"""A model behind a chat endpoint as an arm's agent, with a shell in its workspace."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from homeostat_bench._agents.chat.assistant import ChatAssistant
from homeostat_bench._agents.chat.tools import Tool
from homeostat_bench._core.agent import AgentOptions
from homeostat_bench._core.call import Reply, Request
from homeostat_bench._core.workspace import Workspace

_LONGEST_COMMAND_S = 300
_LONGEST_OUTPUT_BYTES = 20_000
_LONGEST_INSTRUCTIONS = 200_000
_MOST_TURNS = 100


class EndpointAgent(ChatAssistant):
    """This process talks to the server, so the key never enters the workspace."""

    name = "endpoint"
    takes = ("model", "endpoint", "key_env", "prices", "effort")
    needs = ("model", "endpoint")

    def __init__(self, options: AgentOptions, **limits: Any) -> None:
        """`limits` are those of `ChatAssistant`."""
        super().__init__(
            options.endpoint or "",
            key_env=options.key_env,
            prices=options.prices,
            max_turns=options.max_turns or _MOST_TURNS,
            **{"token_limit": sys.maxsize, **limits},  # the turns and the timeout bound a server that is free
        )
        self.options = options

    def ask(self, request: Request, workspace: Workspace | None = None) -> Reply:
        """Like other agents, it is told what the folder's AGENTS.md, or else its CLAUDE.md, says."""
        if workspace and request.system is None:
            instructions = workspace.read("AGENTS.md", _LONGEST_INSTRUCTIONS) or workspace.read(
                "CLAUDE.md", _LONGEST_INSTRUCTIONS
            )
            request = replace(request, system=instructions.decode(errors="replace") if instructions else None)
        return super().ask(request, workspace)

    def tools_in(self, workspace: Workspace | None, request: Request) -> Sequence[Tool]:
        return [self.shell(workspace, min(request.timeout_s, _LONGEST_COMMAND_S))] if workspace else []

    def shell(self, workspace: Workspace, timeout_s: float) -> Tool:
        def run(arguments: Mapping[str, Any], cwd: Path) -> str:
            done = workspace.exec(
                ["/bin/sh", "-c", f"exec 2>&1\n{arguments['command']}"],
                timeout_s,
                env={self.options.key_env: None} if self.options.key_env else {},
                tail_bytes=_LONGEST_OUTPUT_BYTES,
            )
            if done.ending == "interrupted":
                raise KeyboardInterrupt
            ending = f"exit code {done.code}" if done.ending == "exited" else f"ended after {done.seconds:.0f} s"
            return f"{done.stdout}{done.stderr}\n[{ending}]".lstrip()

        about = f"Run a shell command in the task's folder, for at most {timeout_s:g} s, and see its output."
        parameters = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
        return Tool("shell", about, parameters, run)
