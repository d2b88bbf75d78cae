"""The `arms` of a task file."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from homeostat_bench._core.agent import AGENTS
from homeostat_bench._core.arm import Fixture
from homeostat_bench._core.errors import BenchError, Problem
from homeostat_bench._core.prices import Prices
from homeostat_bench._tasks.values import (
    Command,
    InnerPath,
    Invalid,
    Model,
    Section,
    Text,
    as_number,
    beside,
    did_you_mean,
    read_fixture,
)
from homeostat_bench._tasks.yaml import Document

MAX_ARMS = 26
_MOST_FILES = 5_000
_PRICES = "dollars per million tokens in, out and cached, such as `[1.25, 10, 0.125]`"
_PLUGIN_PARTS = (".claude-plugin/plugin.json", "skills", "commands", "agents", "hooks", ".mcp.json")

_Laid = tuple[tuple[str, Fixture], ...]
"""A file, under an empty name, or the files of a folder."""


@dataclass(frozen=True)
class ArmSpec:
    """An arm as the task file gives it."""

    name: str
    agent: str = "claude"
    model: str = ""
    files: Mapping[str, Fixture | None] = field(default_factory=dict)
    plugin: str | None = None
    plugin_dir: Path | None = None
    prices: Prices | None = None
    command: str | None = None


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


class ArmEntry(Section):
    agent: Annotated[str, AfterValidator(_agent)] | None = None
    model: Model | None = None
    files: dict[InnerPath, Annotated[Any, BeforeValidator(_laid)]] = Field(default_factory=dict)
    plugin: Text | None = None
    plugin_dir: Annotated[Path, BeforeValidator(_plugin_folder)] | None = None
    prices: Annotated[Prices, BeforeValidator(_prices)] | None = None
    command: Command | None = None


def _agent_of(agent: object, command: object) -> str:
    return str(agent or ("command" if command else "claude")).lower()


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
        where, agent = ("arms", name), AGENTS.get(_agent_of(entry.get("agent"), entry.get("command")))
        for key in ArmEntry.model_fields:
            if (*where, key) in document.lines and key not in entry:
                yield document.problem("empty", (*where, key), "The value is empty.", "Write it, or remove the key.")
        if agent is None:
            continue
        for key in entry.keys() & ArmEntry.model_fields.keys() - {"agent", "files", *agent.takes}:
            fix = f"Remove it. Besides `files`, this agent takes: {', '.join(agent.takes)}."
            yield document.problem("unknown-key", (*where, key), f"`{key}` does not go with `{agent.name}`.", fix)
        inherits = shared and (agent.name == "claude" or not str(shared).startswith("claude"))
        for key in (key for key in agent.needs if key not in entry and not (key == "model" and inherits)):
            fix = f"Add `prices:` with {_PRICES}. No budget holds without." if key == "prices" else f"Add `{key}:`."
            yield document.problem("missing", where, f"An arm of `{agent.name}` needs `{key}`.", fix)


def arm_specs(entries: Mapping[str, ArmEntry], shared_model: str | None) -> tuple[ArmSpec, ...]:
    return tuple(_spec(name, entry, shared_model) for name, entry in entries.items())


def _spec(name: str, entry: ArmEntry, shared_model: str | None) -> ArmSpec:
    agent = _agent_of(entry.agent, entry.command)
    files: dict[str, Fixture | None] = {}
    for path, laid in entry.files.items():
        files |= {str(PurePosixPath(path, inner)): file for inner, file in laid} if laid else {path: None}
    model = entry.model or (shared_model if "model" in AGENTS[agent].needs else None) or ""
    return ArmSpec(name, agent, model, files, entry.plugin, entry.plugin_dir, entry.prices, entry.command)
