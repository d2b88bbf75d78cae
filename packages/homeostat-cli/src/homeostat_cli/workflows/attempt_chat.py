"""A model behind a chat endpoint as the assistant of `eval attempt`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from homeostat_bench import ChatAssistant, Reply, Request, Tool
from homeostat_bench.runner import Agent, AgentOptions, Arm, Workspace, execute
from homeostat_cli.mcp import tools as assistant_tools
from homeostat_cli.workflows.attempt_assistants import CLOSING, OPENING, TYPICAL_USE, ShellWriter, skill_as_instructions
from homeostat_cli.workflows.drafts import Drafts
from homeostat_eval import Task
from homeostat_eval.attempt.writer import Condition, Desk
from homeostat_eval.generated import GeneratedTask

_PROMPT = (
    f"{OPENING} Your tools look up the format and check a scenario. "
    f"End your last message with the whole scenario in one ```yaml code block. {CLOSING}\n\nRequest:\n\n"
)
_NO_SHELL = "You have no shell here. Of the commands below, you have those that are offered as tools.\n\n"
_LONGEST_COMMAND_S = 300
_LONGEST_OUTPUT_BYTES = 20_000


@dataclass(frozen=True)
class Endpoint:
    url: str
    key_env: str | None = None
    token_limit: int | None = None
    max_output_tokens: int | None = None


class _ChatAgent(Agent):
    """One for all attempts, since it keeps the count for the token limit."""

    def __init__(self, options: AgentOptions, endpoint: Endpoint, timeout_s: float, *, shell: bool) -> None:
        super().__init__(options)
        self.reports_cost = options.prices is not None
        self._workspaces: dict[Path, Workspace] = {}
        self._command_s = min(timeout_s, _LONGEST_COMMAND_S)
        self.chat = ChatAssistant(
            endpoint.url,
            tools=[*map(_tool, assistant_tools.DESCRIPTIONS), *[self._shell()] * shell],
            key_env=endpoint.key_env,
            prices=options.prices,
            token_limit=endpoint.token_limit,
            max_output_tokens=endpoint.max_output_tokens,
            max_turns=options.max_turns or 30,
            response_timeout_s=timeout_s,
        )
        self._key_env = endpoint.key_env

    def ask(self, request: Request, workspace: Workspace) -> Reply:
        self._workspaces[request.cwd] = workspace
        return self.chat.ask(request)

    def _shell(self) -> Tool:
        def run(arguments: Mapping[str, Any], cwd: Path) -> str:
            Drafts(cwd.parent).before_tool("shell", arguments)
            done = execute(
                ["/bin/sh", "-c", f"exec 2>&1\n{arguments['command']}"],
                self._workspaces[cwd],
                self._command_s,
                env={self._key_env: None} if self._key_env else {},
                tail_bytes=_LONGEST_OUTPUT_BYTES,
            )
            if done.ending == "interrupted":
                raise KeyboardInterrupt
            ending = f"exit code {done.code}" if done.ending == "exited" else f"ended after {done.seconds:.0f} s"
            return f"{done.stdout}{done.stderr}\n[{ending}]".lstrip()

        about = f"Run a shell command in the task's folder, for at most {self._command_s:g} s, and see its output."
        parameters = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
        return Tool("shell", about, parameters, run)


@dataclass(kw_only=True)
class ChatWriter(ShellWriter):
    """It has the four tools, and a shell for generated tasks. `after` gives it the skill as its system prompt."""

    endpoint: Endpoint
    name: str = "chat"
    _agent: _ChatAgent | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.first_guess_usd = self.options.prices.cost(TYPICAL_USE) if self.options.prices else None

    def arms(self, conditions: Sequence[Condition], *, shell: bool, sandboxed: bool) -> dict[Condition, Arm]:
        self._agent = _ChatAgent(self.options, self.endpoint, self.timeout_s, shell=shell)
        return {name: Arm(name, self._agent, sandboxed=sandboxed) for name in conditions}

    def request(self, task: Task, condition: Condition, desk: Desk) -> Request:
        request, has_shell = super().request(task, condition, desk), isinstance(task, GeneratedTask)
        system = _NO_SHELL * (not has_shell) + skill_as_instructions() if condition == "after" else None
        return replace(request, prompt=request.prompt if has_shell else _PROMPT + task.prompt, system=system)

    def warnings(self) -> list[str]:
        guessed = self._agent.chat.estimated_responses if self._agent else 0
        told = f"{guessed} of the responses were lost or gave no usage, so their tokens and cost are estimates."
        return [told] if guessed else []


def _tool(name: str) -> Tool:
    def run(arguments: Mapping[str, Any], cwd: Path) -> str:
        Drafts(cwd.parent).before_tool(name, arguments)
        return assistant_tools.call(name, arguments, cwd, files=False).text

    return Tool(name, assistant_tools.DESCRIPTIONS[name], assistant_tools.parameters(name, files=False), run)
