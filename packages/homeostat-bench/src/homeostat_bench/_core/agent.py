"""Whatever answers a request. Defining a subclass with a `name` makes it available as `agent: NAME`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from homeostat_bench._core.call import Assistant, Reply, Request, ToolCall
from homeostat_bench._core.prices import Prices
from homeostat_bench._core.workspace import AgentHome, Grant, Workspace

AGENTS: dict[str, type["Agent"]] = {}


@dataclass(frozen=True, kw_only=True)
class AgentOptions:
    """What an arm and its study ask of an agent."""

    model: str = ""
    prices: Prices | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    args: Sequence[str] = ()
    """Further flags for the agent's own program."""
    effort: str | None = None
    command: str | None = None
    endpoint: str | None = None
    key_env: str | None = None
    plugin: str | None = None
    """An installed plugin to switch on."""
    plugin_dir: Path | None = None
    plugins_off: Sequence[str | Path] = ()
    """The plugins and plugin folders that the study's arms name. All but this arm's own are switched off."""
    mcp_servers: Sequence[str] = ()
    """The names of those that the arm adds."""
    permission_mode: str | None = None
    """None lets it run any command in a sandbox, and only edit files outside one."""
    allowed_tools: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    max_turns: int | None = None


class Agent(ABC):
    """With several jobs, `ask` is called from several threads."""

    name: ClassVar[str] = ""
    takes: ClassVar[tuple[str, ...]] = ("model",)
    """The keys of an arm that it understands, besides those that every arm may have."""
    needs: ClassVar[tuple[str, ...]] = ("model",)
    home: ClassVar[AgentHome | None] = None
    confinable: ClassVar[bool] = True
    """Whether it acts on the machine only through its workspace."""
    reports_cost: bool = True
    """If not, its cost is recorded as unknown, and no budget covers it."""
    needs_budget: bool = True
    """False if it shows only by its calls whether it reports a cost."""
    options: AgentOptions = AgentOptions()

    def __init_subclass__(cls) -> None:
        if vars(cls).get("name"):
            AGENTS[cls.name] = cls

    def __init__(self, options: AgentOptions) -> None:
        self.options = options

    @abstractmethod
    def ask(self, request: Request, workspace: Workspace) -> Reply:
        """Make one call in the workspace.

        A failure that is the agent's own (too slow, too many turns, too dear) is a `Reply` with `error`.
        A limit, a refused login, a broken server or a wrong set-up raises `Stopped`.
        """

    def locate(self, cwd: Path) -> Grant:
        """Called first. Find the files, hosts and keys that it needs in a sandbox, or raise `BenchError`."""
        return Grant(homes=(self.home,) if self.home else ())

    def prepare(self, workspace: Workspace) -> Reply:
        """Raise `BenchError` for whatever can be found wrong without spending. The reply may hold warnings."""
        return Reply()

    def identity(self) -> dict[str, str]:
        """What tells this set-up from another, once prepared. A change stops a study, but for one of `version`."""
        return {}

    def instruction_files(self, folder: Path) -> list[str]:
        """Where in a checkout to add standing instructions, so that it reads them."""
        return ["AGENTS.md", *(name for name in ("AGENTS.override.md", "CLAUDE.md") if (folder / name).is_file())]

    def adds(self, call: ToolCall | None = None) -> bool:
        """Whether its options add a skill or a tool at all, or the one behind this call."""
        return False


class _InProcess(Agent):
    confinable = False

    def __init__(self, assistant: Assistant, options: AgentOptions) -> None:
        super().__init__(options)
        self._assistant = assistant

    def ask(self, request: Request, workspace: Workspace) -> Reply:
        return self._assistant.ask(request)


def as_agent(given: Assistant | Agent, options: AgentOptions) -> Agent:
    """A caller's own object runs in this process, where no sandbox holds it."""
    return given if isinstance(given, Agent) else _InProcess(given, options)
