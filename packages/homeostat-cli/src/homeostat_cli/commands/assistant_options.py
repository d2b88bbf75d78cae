"""The flags that name one assistant, and the arm that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.console import Exit, fail

if TYPE_CHECKING:
    from homeostat_bench import Prices
    from homeostat_bench.runner import ArmSpec


class Agent(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"


AgentOption = Annotated[Agent | None, typer.Option(help="The coding agent.", show_default="claude")]
CommandOption = Annotated[
    str | None, typer.Option(metavar="CMD", help="Any other agent: a shell command that reads its prompt.")
]
EndpointOption = Annotated[
    str | None, typer.Option(metavar="URL", help="Use this OpenAI-compatible chat endpoint, not Claude Code.")
]
KeyEnvOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The environment variable that holds the endpoint's key.")
]
PricesOption = Annotated[
    str | None,
    typer.Option(metavar="IN,OUT[,CACHED]", help="For an endpoint, Codex or a command: US dollars per million tokens."),
]
NetworkOption = Annotated[
    list[str] | None, typer.Option(metavar="HOST,HOST", help="Hosts that the agent may reach besides its model's.")
]


@dataclass(frozen=True)
class Assistant:
    model: str | None
    agent: Agent | None
    command: str | None
    endpoint: str | None
    key_env: str | None
    prices: str | None
    network: Sequence[str] = ()
    plugin: str | None = None
    plugin_dir: Path | None = None
    max_turns: int | None = None

    @property
    def kind(self) -> str:
        if self.endpoint is not None:
            return "endpoint"
        return "command" if self.command is not None else str(self.agent or Agent.CLAUDE)

    def as_arm(self) -> "ArmSpec":
        """Flags that do not go together end the command."""
        from homeostat_bench.runner import AgentOptions, ArmSpec, as_host

        self._refuse_misuse()
        options = AgentOptions(
            model=self.model or "",
            prices=_prices(self.prices),
            command=self.command,
            endpoint=self.endpoint,
            key_env=self.key_env,
            plugin=self.plugin,
            plugin_dir=self.plugin_dir and self.plugin_dir.resolve(),
            max_turns=self.max_turns,
        )
        try:
            return ArmSpec("assistant", self.kind, options, network=tuple(map(as_host, self.network)))
        except ValueError as error:
            fail(f"--network: {error} Give hosts such as docs.example.com,localhost:11434, or `open`.", Exit.USAGE)

    def _refuse_misuse(self) -> None:
        kind, plugins = self.kind, sum(one is not None for one in (self.plugin, self.plugin_dir))
        misuses = {
            "--endpoint, --command and --agent each name the assistant. Give one.": (
                sum(one is not None for one in (self.endpoint, self.command, self.agent)) > 1
            ),
            "--command is empty. Give a shell command.": kind == "command" and not (self.command or "").strip(),
            "--model is empty or missing. Give the model's name.": kind != "command" and not (self.model or "").strip(),
            "--key-env goes with --endpoint URL.": kind != "endpoint" and self.key_env is not None,
            "Claude Code reports its own cost. Leave out --prices.": kind == "claude" and self.prices is not None,
            "--plugin is for Claude Code, as is --plugin-dir. With another assistant, `after` adds the skill.": (
                kind != "claude" and plugins > 0
            ),
            "--plugin and --plugin-dir each name the plugin. Give one.": plugins > 1,
            "Codex reports tokens and no cost. Give --prices IN,OUT,CACHED.": kind == "codex" and self.prices is None,
        }
        for message in (message for message, applies in misuses.items() if applies):
            fail(message, Exit.USAGE)


def _prices(text: str | None) -> "Prices | None":
    from homeostat_bench import BenchError, Prices

    if text is None:
        return None
    try:
        return Prices(*(float(part.strip().removeprefix("$")) for part in text.split(",")))
    except (ValueError, TypeError, BenchError):
        fail("--prices takes US dollars per million input and output tokens, such as 2.5,10.", Exit.USAGE)
