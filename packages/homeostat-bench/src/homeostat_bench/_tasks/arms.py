"""The `arms` of a task file."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from homeostat_bench._core.agent import AGENTS, Agent, AgentOptions
from homeostat_bench._core.arm import Arm, Fixture
from homeostat_bench._core.errors import BenchError, Problem
from homeostat_bench._core.prices import Prices
from homeostat_bench._core.workspace import Grant
from homeostat_bench._sandboxes.hosts import host_of
from homeostat_bench._tasks.values import (
    Command,
    Hosts,
    InnerPath,
    Invalid,
    Model,
    Section,
    Shown,
    Text,
    as_number,
    beside,
    did_you_mean,
    one_of,
    read_fixture,
)
from homeostat_bench._tasks.yaml import Document

MAX_ARMS = 26
_MOST_FILES = 5_000
_PRICES = "dollars per million tokens in, out and cached, such as `[1.25, 10, 0.125]`"
_PLUGIN_PARTS = (".claude-plugin/plugin.json", "skills", "commands", "agents", "hooks", ".mcp.json")

_FOR_EVERY_ARM = ("agent", "files", "env", "network", "show", "rules")

_Laid = tuple[tuple[str, Fixture], ...]
"""A file, under an empty name, or the files of a folder."""


@dataclass(frozen=True)
class ArmSpec:
    """An arm as the task file gives it."""

    name: str
    agent: str = "claude"
    options: AgentOptions = field(default_factory=AgentOptions)
    files: Mapping[str, Fixture | None] = field(default_factory=dict)
    network: tuple[str, ...] = ()
    show: tuple[Path, ...] = ()
    rules: Literal["file", "plugin"] | None = None

    def arm(self, agent: Agent, network: Sequence[str] = (), **traits: str) -> Arm:
        """`network` is the study's, and `traits` are further parts of its identity."""
        hosts = tuple(dict.fromkeys((*network, *self.network)))
        return Arm(self.name, agent, self.files, self.options.model, hosts, Grant(paths=self.show), self.rules, traits)


def _laid(value: object, info: ValidationInfo) -> _Laid | None:
    fix = "Name a file or a folder by its path from the task file's folder, or write `null` to remove this one."
    if value == "":
        return None
    if not isinstance(value, str):
        raise Invalid("missing-fixture", "No file is named.", fix)
    source = beside(value, info)
    if not os.path.isdir(source):  # noqa: PTH112 (never raises)
        return (("", read_fixture(source, fix)),)
    found = []
    for parent, folders, names in os.walk(source, followlinks=True):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        found += [Path(parent, name) for name in names if name not in (".git", ".DS_Store")]
        if len(found) > _MOST_FILES:
            raise Invalid("too-large", f"{source} holds over {_MOST_FILES:,} files.", "Name only what the arm changes.")
    if not found:
        raise Invalid("missing-fixture", f"The folder {source} is empty.", fix)
    return tuple((file.relative_to(source).as_posix(), read_fixture(file, fix)) for file in sorted(found))


def _plugin_folder(value: object, info: ValidationInfo) -> Path:
    fix = "Name the plugin's own folder, the one with `.claude-plugin/plugin.json`, from the task file's folder."
    folder = beside(value, info) if isinstance(value, str) else None
    if folder is None or not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        raise Invalid("missing-plugin", f"{str(folder or value)[:200]} is not a folder.", fix)
    if not any((folder / part).exists() for part in _PLUGIN_PARTS):
        raise Invalid("missing-plugin", f"{folder} holds no plugin.", fix)
    return folder.resolve()


def _prices(value: object) -> Prices:
    if not isinstance(value, list) or len(value) not in (2, 3):
        raise Invalid("bad-prices", "Prices are a list of two or three numbers.", f"Write {_PRICES}.")
    try:
        # A price such as 1.125 is no thousand, so the sign keeps it from being taken as ambiguous.
        return Prices(*(as_number(f"+{str(price).removeprefix('$')}", _PRICES) for price in value))
    except (BenchError, Invalid):
        raise Invalid("bad-prices", "A price is not a number from zero up.", f"Write {_PRICES}.") from None


def _agent(value: str) -> str:
    if value.lower() not in AGENTS:
        fix = f"{did_you_mean(value[:80], sorted(AGENTS))} Any other agent is a `command`."
        raise Invalid("unknown-agent", f"`{value[:80]}` is not an agent that the bench knows.", fix)
    return value.lower()


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise Invalid("bad-variable", f"`{name[:80]}` is not a variable's name.", "Write one such as `MY_API_KEY`.")
    return name


def _key_variable(name: str) -> str:
    """What is not a name may be the key itself, and is not repeated."""
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise Invalid("bad-variable", "This is not a variable's name.", "Export the key, and name its variable here.")
    return name


def _expanded(value: str) -> str:
    """`${NAME}` stands for the user's own variable, so that a key need not be written in the file."""

    def users(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise Invalid("unset-variable", f"The variable {found[1]} is not set.", "Export it first.")
        return os.environ[found[1]]

    return re.sub(r"\$\{(\w+)\}", users, value)


def _words(value: object) -> object:
    try:
        return shlex.split(value) if isinstance(value, str) else value
    except ValueError:
        raise Invalid(
            "bad-args", "A quote is not closed.", "Close it, or write a list such as `[--max-turns, 20]`."
        ) from None


def _address(value: str) -> str:
    if not re.match(r"https?://", value.strip()) or not host_of(value):
        raise Invalid(
            "bad-endpoint", "This is not an http or https address.", "Write one such as `http://localhost:8000/v1`."
        )
    return value.strip()


class ArmEntry(Section):
    agent: Annotated[str, AfterValidator(_agent)] | None = None
    """`claude`, which is the default, or `codex`."""
    model: Model | None = None
    """The arm's own model."""
    files: dict[InnerPath, Annotated[Any, BeforeValidator(_laid)]] = Field(default_factory=dict)
    """Laid over each checkout, as `path in the repository: file or folder beside the task file`. `null`
    removes the path. They are no part of the agent's change."""
    plugin: Text | None = None
    """An installed Claude Code plugin. A plugin that one arm names is switched off in the others."""
    plugin_dir: Annotated[Path, BeforeValidator(_plugin_folder)] | None = None
    """A plugin's folder, which need not be installed. An installed plugin of the same name is switched off."""
    prices: Annotated[Prices, BeforeValidator(_prices)] | None = None
    """For an agent that reports only tokens: dollars per million tokens in, out and cached."""
    command: Command | None = None
    """Any other agent, as a shell command that reads its prompt on standard input."""
    endpoint: Annotated[Text, AfterValidator(_address)] | None = None
    """An OpenAI-compatible server as the agent. The model gets a shell tool, and AGENTS.md as its system prompt."""
    key_env: Annotated[Text, AfterValidator(_key_variable)] | None = None
    """The variable that holds the endpoint's key. It needs `prices`."""
    env: dict[Annotated[str, AfterValidator(_variable)], Annotated[str, AfterValidator(_expanded)]] = Field(
        default_factory=dict
    )
    """Variables for the agent. `${NAME}` stands for one of your own. Rows keep only a digest of the values."""
    args: Annotated[tuple[str, ...], BeforeValidator(_words)] = ()
    """Further flags for Claude Code or Codex."""
    effort: Annotated[str, one_of(("none", "minimal", "low", "medium", "high", "xhigh", "max"))] | None = None
    """The model's effort, such as `low` or `high`."""
    network: Hosts = ()
    """Further hosts for this arm's agent."""
    show: Shown = ()
    """Further paths for this arm's agent."""
    rules: Annotated[Literal["none", "file", "plugin"], one_of(("none", "file", "plugin"))] = "none"
    """How it is given the rules: `file` adds them all to its instruction file, and `plugin` serves those that
    bear on its work."""


def _agent_of(entry: Mapping[str, object]) -> str:
    implied = next((key for key in ("command", "endpoint") if entry.get(key)), "claude")
    return str(entry.get("agent") or implied).lower()


def arm_problems(document: Document, data: Mapping[str, object]) -> Iterator[Problem]:
    """Keys that an arm's agent needs and lacks, or has and does not take."""
    arms, shared = data.get("arms"), data.get("model")
    if not isinstance(arms, dict) or not arms:
        if ("arms",) in document.lines and not arms:
            yield document.problem("no-arms", ("arms",), "There are no arms.", "Add some, or remove the key.")
        if not shared:
            yield document.problem("missing", ("model",), "`model` is missing.", "Add `model:` with a value.")
        return
    if len(arms) > MAX_ARMS:
        yield document.problem("too-large", ("arms",), f"There are over {MAX_ARMS} arms.", "Split the study.")
    for name, entry in ((name, entry or {}) for name, entry in arms.items() if isinstance(entry or {}, dict)):
        where, agent = ("arms", name), AGENTS.get(_agent_of(entry))
        for key in ArmEntry.model_fields:
            if (*where, key) in document.lines and key not in entry:
                yield document.problem("empty", (*where, key), "The value is empty.", "Write it, or remove the key.")
        if agent is None:
            continue
        for key in entry.keys() & ArmEntry.model_fields.keys() - {*_FOR_EVERY_ARM, *agent.takes}:
            fix = f"Remove it. This agent takes: {', '.join((*agent.takes, *_FOR_EVERY_ARM[1:]))}."
            yield document.problem("unknown-key", (*where, key), f"`{key}` does not go with `{agent.name}`.", fix)
        inherits = shared and (agent.name == "claude" or not str(shared).startswith("claude"))
        yield from _rules_problems(document, data, name, agent.name)
        needs = (*agent.needs, "prices") if "key_env" in entry else agent.needs  # a server with a key sends a bill
        for key in (key for key in needs if key not in entry and not (key == "model" and inherits)):
            fix = f"Add `prices:` with {_PRICES}. No budget holds without." if key == "prices" else f"Add `{key}:`."
            yield document.problem("missing", where, f"An arm of `{agent.name}` needs `{key}`.", fix)


def _rules_problems(document: Document, data: Mapping[str, Any], arm: str, agent: str) -> Iterator[Problem]:
    given, where = str((data["arms"][arm] or {}).get("rules", "")).lower(), ("arms", arm, "rules")
    if given in ("file", "plugin") and not data.get("rules"):
        yield document.problem("missing", where, "The file names no rules.", "Add `rules: FOLDER` at its top.")
    if given == "plugin" and agent != "claude":
        yield document.problem("unknown-value", where, "Only Claude Code takes the plugin.", "Write `rules: file`.")


def arm_specs(entries: Mapping[str, ArmEntry], shared_model: str | None) -> tuple[ArmSpec, ...]:
    return tuple(_spec(name, entry, shared_model) for name, entry in entries.items())


def _spec(name: str, entry: ArmEntry, shared_model: str | None) -> ArmSpec:
    agent = _agent_of(dict(entry))
    files: dict[str, Fixture | None] = {}
    for path, laid in entry.files.items():
        files |= {str(PurePosixPath(path, inner)): file for inner, file in laid} if laid else {path: None}
    keys = ("plugin", "plugin_dir", "prices", "command", "endpoint", "key_env", "env", "args", "effort")
    options = AgentOptions(
        model=entry.model or (shared_model if "model" in AGENTS[agent].needs else None) or "",
        mcp_servers=_servers_in(files.get(".mcp.json")),
        **{key: getattr(entry, key) for key in keys},
    )
    return ArmSpec(
        name, agent, options, files, entry.network, entry.show, None if entry.rules == "none" else entry.rules
    )


def _servers_in(file: Fixture | None) -> tuple[str, ...]:
    try:
        return tuple(json.loads(file.content)["mcpServers"].keys()) if file else ()
    except (ValueError, LookupError, TypeError, AttributeError):
        source = file.source if file else ""
        raise BenchError(f'{source} is not JSON of the form {{"mcpServers": {{NAME: ...}}}}. Mend it.') from None


def before_and_after(model: str, plugin: str, *, has_rules: bool) -> tuple[ArmSpec, ArmSpec]:
    """The arms of a file that names none: the rules served by the plugin, or else an installed plugin, off and on."""
    plain = AgentOptions(model=model)
    if has_rules:
        return ArmSpec("before", options=plain), ArmSpec("after", options=plain, rules="plugin")
    return ArmSpec("before", options=plain), ArmSpec("after", options=AgentOptions(model=model, plugin=plugin))
