"""The assistants that attempt tasks, each set up so that its first draft is captured."""

import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from homeostat_bench import (
    Assistant,
    BenchError,
    ChatAssistant,
    ClaudeCode,
    Plugin,
    Prices,
    Request,
    Tokens,
    Tool,
    find_plugin,
    scratch_folder,
)
from homeostat_cli.workflows import assistant_tools
from homeostat_cli.workflows.attempt_store import Condition
from homeostat_cli.workflows.drafts import ANSWER, VARIABLE, Drafts
from homeostat_cli.workflows.plugin_files import PLUGIN_ID, claude_folder, skill_text, write_launcher

# The same in both conditions, and silent on what the plugin teaches.
_OPENING = "Write a Homeostat scenario, a YAML description of a process plant, for the request below."
_CLOSING = "Nobody can answer questions. The first scenario that you write or check counts as your first draft."
_CLAUDE_PROMPT = (
    f"{_OPENING} Save it as {ANSWER} in the current folder. The `homeostat` command is installed: "
    f"`homeostat --help` lists what it can look up and check. {_CLOSING}\n\nRequest:\n\n"
)
_CHAT_PROMPT = (
    f"{_OPENING} Your tools look up the format and check a scenario. "
    f"End your last message with the whole scenario in one ```yaml code block. {_CLOSING}\n\nRequest:\n\n"
)
_SKILL_PREFACE = "You have no shell here. Of the commands below, you have those that are offered as tools.\n\n"
_TYPICAL_CHAT = Tokens(input=60_000, output=4_000)


class Writer(Protocol):
    """One kind of assistant."""

    name: str
    model: str
    plugin: str | None
    """What `after` adds, once that is known."""
    first_guess_usd: float | None
    """The cost of an attempt, until one has been made. None if costs cannot be known."""

    def prepare(self, conditions: Sequence[Condition]) -> None:
        """Raise `BenchError` for whatever can be found wrong without spending."""

    def start(self, prompt: str, condition: Condition, drafts: Drafts) -> tuple[Assistant, Request]: ...

    def saw_everything(self, drafts: Drafts) -> bool: ...

    def warnings(self) -> list[str]: ...


class ClaudeWriter:
    """Headless Claude Code with the `homeostat` command. `after` switches the plugin on."""

    name = "claude-code"
    first_guess_usd: float | None = 0.5

    def __init__(self, model: str, *, plugin: str | None, max_turns: int) -> None:
        self.model, self.plugin, self._max_turns = model, plugin, max_turns
        self._switched = Plugin(PLUGIN_ID)
        self._warnings: list[str] = []

    def prepare(self, conditions: Sequence[Condition]) -> None:
        with scratch_folder() as root:
            drafts = Drafts.create(root)
            self._find_plugin(drafts.work, needed="after" in conditions)
            for condition in conditions:
                self._agent(condition, drafts).preflight(drafts.work, self.model)
            if not drafts.hook_ran:
                raise BenchError(
                    "Claude Code did not run the hook that captures first drafts. "
                    "Look for a managed setting or a variable that turns hooks off."
                )
        if "before" in conditions and (skill := claude_folder() / "skills/homeostat").exists():
            self._warnings.append(f"`before` has the skill too, from {skill}. Move that away to measure without it.")

    def _find_plugin(self, cwd: Path, *, needed: bool) -> None:
        if needed or self.plugin:
            try:
                self._switched = find_plugin(self.plugin, cwd, enabled=needed)
            except BenchError as error:
                ours = self.plugin in (None, PLUGIN_ID) and "not installed" in str(error)
                raise BenchError(f"{error}{' `homeostat plugin install` installs ours.' * ours}") from None
        else:
            with suppress(BenchError):  # `before` needs none, and each session proves that it loaded none
                self._switched = find_plugin(None, cwd, enabled=False)
        self.plugin = self._switched.id

    def start(self, prompt: str, condition: Condition, drafts: Drafts) -> tuple[Assistant, Request]:
        return self._agent(condition, drafts), Request(
            prompt=_CLAUDE_PROMPT + prompt, model=self.model, cwd=drafts.work
        )

    def _agent(self, condition: Condition, drafts: Drafts) -> ClaudeCode:
        write_launcher(drafts.root / "bin")
        capture = shlex.join([sys.executable, "-P", "-m", Drafts.__module__, str(drafts.root)])
        hook = [{"hooks": [{"type": "command", "command": capture}]}]
        return ClaudeCode(
            plugin=self._switched,
            plugin_on=condition == "after",
            allowed_tools=("Bash(homeostat:*)", "Skill"),
            settings={"disableAllHooks": False, "hooks": {"SessionStart": hook, "PreToolUse": hook}},
            env={
                "HOMEOSTAT_ATTEMPT": "1",
                VARIABLE: str(drafts.root),
                "PATH": os.pathsep.join([str(drafts.root / "bin"), *os.get_exec_path()]),
            },
            max_turns=self._max_turns,
        )

    def saw_everything(self, drafts: Drafts) -> bool:
        return drafts.hook_ran

    def warnings(self) -> list[str]:
        return self._warnings


@dataclass(frozen=True)
class Endpoint:
    url: str
    key_env: str | None = None
    prices: Prices | None = None
    token_limit: int | None = None
    max_output_tokens: int | None = None


class ChatWriter:
    """A model behind a chat endpoint, with the four tools. `after` gives it the skill as its system prompt."""

    name = "chat"
    plugin: str | None = "skill"

    def __init__(self, model: str, endpoint: Endpoint, *, max_turns: int) -> None:
        self.model = model
        self.first_guess_usd = endpoint.prices.cost(_TYPICAL_CHAT) if endpoint.prices else None
        self._chat: ChatAssistant | None = None
        self._connect: Callable[[], ChatAssistant] = partial(
            ChatAssistant,
            endpoint.url,
            tools=[_chat_tool(name) for name in assistant_tools.DESCRIPTIONS],
            key_env=endpoint.key_env,
            prices=endpoint.prices,
            token_limit=endpoint.token_limit,
            max_output_tokens=endpoint.max_output_tokens,
            max_turns=max_turns,
        )

    def prepare(self, conditions: Sequence[Condition]) -> None:
        self._chat = self._connect()  # one for all attempts, since it keeps the count for the token limit

    def start(self, prompt: str, condition: Condition, drafts: Drafts) -> tuple[Assistant, Request]:
        assert self._chat
        system = _SKILL_PREFACE + skill_text().split("---\n", 2)[2].strip() if condition == "after" else None
        return self._chat, Request(prompt=_CHAT_PROMPT + prompt, model=self.model, cwd=drafts.work, system=system)

    def saw_everything(self, drafts: Drafts) -> bool:
        return True

    def warnings(self) -> list[str]:
        guessed = self._chat.estimated_responses if self._chat else 0
        told = f"{guessed} of the responses were lost or gave no usage, so their tokens and cost are estimates."
        return [told] if guessed else []


def _chat_tool(name: str) -> Tool:
    def run(arguments: Mapping[str, Any], cwd: Path) -> str:
        Drafts(cwd.parent).before_tool(name, arguments)
        return assistant_tools.call(name, arguments, cwd, files=False).text

    return Tool(name, assistant_tools.DESCRIPTIONS[name], assistant_tools.parameters(name, files=False), run)
