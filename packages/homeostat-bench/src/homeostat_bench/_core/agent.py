"""A kind of agent, set up for one arm. Defining a subclass with a `name` makes it available as `agent: NAME`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from homeostat_bench._core.assistant import Assistant, Reply, Request, ToolCall
from homeostat_bench._core.prices import Prices
from homeostat_bench._core.workspace import Workspace

AGENTS: dict[str, type["Agent"]] = {}


@dataclass(frozen=True, kw_only=True)
class AgentOptions:
    """What an arm and its study ask of an agent."""

    model: str = ""
    prices: Prices | None = None
    command: str | None = None
    plugin: str | None = None
    """An installed plugin to switch on."""
    plugin_dir: Path | None = None
    plugins_off: Sequence[str | Path] = ()
    """The plugins and plugin folders that the study's arms name. All but this arm's own are switched off."""
    permission_mode: str = "acceptEdits"
    allowed_tools: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    max_turns: int | None = None
    needs_login: bool = False
    """Whether `prepare` must prove the login and the switch, and not leave that to the first call."""


@dataclass(frozen=True)
class AgentHome:
    """The folder where an agent keeps its settings. A sandbox gives it a private one."""

    folder: str
    """From the user's home."""
    variable: str | None = None
    """The environment variable that moves it."""
    records: tuple[str, ...] = ()
    """Globs of the entries that hold earlier sessions. A sandbox hides them."""
    login: str | None = None
    """The file with its login, which it may renew."""
    written: tuple[str, ...] = ()
    """Globs of the folders, outer ones first, in which it must be able to make entries. The others are read-only."""

    def path(self, env: Mapping[str, str] | None = None) -> Path:
        env = {**os.environ, **(env or {})}
        moved = env.get(self.variable or "")
        return Path(moved).absolute() if moved else Path(env.get("HOME") or Path.home(), self.folder)


class Agent(ABC):
    """With several jobs, `ask` is called from several threads."""

    name: ClassVar[str] = ""
    takes: ClassVar[tuple[str, ...]] = ("model",)
    """The keys of an arm that it understands, besides `agent` and `files`."""
    needs: ClassVar[tuple[str, ...]] = ("model",)
    home: ClassVar[AgentHome | None] = None
    reports_cost: bool = True
    """If not, its cost is recorded as unknown, and no budget covers it."""

    def __init_subclass__(cls) -> None:
        if vars(cls).get("name"):
            AGENTS[cls.name] = cls

    def __init__(self, options: AgentOptions) -> None:
        self.options = options

    @abstractmethod
    def ask(self, request: Request, workspace: Workspace) -> Reply:
        """Make one call in the workspace, under the rules of `Assistant.ask`."""

    def locate(self, cwd: Path) -> list[Path]:
        """Called first. Find the files that it runs from, which a sandbox then keeps visible, or raise `BenchError`."""
        return []

    def prepare(self, workspace: Workspace) -> Reply:
        """Raise `BenchError` for whatever can be found wrong without spending. The reply may hold warnings."""
        return Reply()

    def identity(self) -> dict[str, str]:
        """What tells this set-up from another, once prepared. A change stops a study, but for one of `version`."""
        return {}

    def adds(self, call: ToolCall | None = None) -> bool:
        """Whether its options add a skill or a tool at all, or the one behind this call."""
        return False


class GivenAssistant(Agent):
    """An assistant that the caller has set up. It runs outside any sandbox."""

    def __init__(self, assistant: Assistant, options: AgentOptions) -> None:
        super().__init__(options)
        self.assistant = assistant

    def ask(self, request: Request, workspace: Workspace) -> Reply:
        return self.assistant.ask(request)
