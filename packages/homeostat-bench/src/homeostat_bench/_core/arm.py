"""One set-up of an agent. A study compares its arms."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal
from urllib.parse import urlsplit

from homeostat_bench._core.agent import Agent
from homeostat_bench._core.call import ToolCall
from homeostat_bench._core.workspace import Grant, Workspace

# How a difference in each part of an identity is told. The others hold text that can be shown.
_DIGESTS = {
    "files": "its `files` have changed",
    "command": "its `command` has changed",
    "env": "its `env` has changed",
    "args": "its `args` have changed",
    "endpoint": "its `endpoint` has changed",
    "rules": "the rules that it is given have changed",
    "skill": "the skill that it is given has changed",
    "scripts": "a script that its `command` names has changed",
    "pluginContent": "the content of its plugin has changed",
    "userFiles": "your own instructions or skills, which the agent loads, have changed",
    "otherPlugins": "the other plugins that the agent loads have changed",
}
# A row that lacks one of these parts is from a release in which an arm could not have it.
_ONCE_IMPOSSIBLE = {"sandbox": "off", "env": "", "args": "", "effort": "", "rules": ""}


@dataclass(frozen=True)
class Fixture:
    """A file that is read once, so that an edit during a run cannot change it."""

    source: Path
    content: bytes = field(repr=False)
    executable: bool = False
    link: bool = False
    """Whether to lay it as a symbolic link, whose target is the content."""


def digest(parts: Iterable[str | bytes]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part.encode(errors="surrogatepass") if isinstance(part, str) else part).digest())
    return total.hexdigest()[:16]


@dataclass(frozen=True)
class Arm:
    name: str
    agent: Agent
    files: Mapping[str, Fixture | None] = field(default_factory=dict)
    """Laid over each workspace, by their paths there. None removes a path."""
    model: str = ""
    network: tuple[str, ...] = ()
    """The hosts that its agent may reach from a sandbox, besides its model's."""
    grant: Grant = field(default_factory=Grant)
    """What its agent has in a sandbox."""
    rules: Literal["file", "plugin"] | None = None
    """How it is given the study's rules, if at all."""
    traits: Mapping[str, str] = field(default_factory=dict)
    """Further parts of its identity."""

    def located(self, cwd: Path) -> "Arm":
        """The same arm, with all that its agent needs in a sandbox. Raises `BenchError` if the agent is missing."""
        return replace(self, grant=self.grant + self.agent.locate(cwd) + Grant(hosts=self.network))

    def place_in(self, workspace: Workspace) -> Workspace:
        """The workspace as its agent has it."""
        return workspace.granted(self.grant).with_env(self.agent.options.env)

    def identity(self) -> dict[str, str]:
        """Rows are pooled only while this stays the same."""
        return {**self.declared_identity, **self.agent.identity()}

    @cached_property
    def declared_identity(self) -> dict[str, str]:
        """The parts that are known without starting the agent."""
        options, laid = self.agent.options, sorted(self.files.items())
        prices = options.prices and [price for price in vars(options.prices).values() if price is not None]
        contents = ((path, file.content, str(file.executable)) if file else (path,) for path, file in laid)
        return {
            **({"agent": self.agent.name} if self.agent.name else {}),
            "model": self.model,
            "files": digest(map(digest, contents)) if laid else "",
            "command": digest([options.command]) if options.command else "",
            "prices": ", ".join(f"{price:g}" for price in prices or ()),
            "network": ", ".join(sorted(self.network)),
            "env": digest(map(digest, sorted(options.env.items()))) if options.env else "",
            "args": digest(options.args) if options.args else "",
            "effort": options.effort or "",
            **({"endpoint": digest([urlsplit(options.endpoint).hostname or ""])} if options.endpoint else {}),
            **self.traits,
        }

    def used_treatment(self, calls: Iterable[ToolCall]) -> bool | None:
        """Whether a skill or a tool that this arm adds was among the calls. None if it adds none."""
        paths = (PurePosixPath(path) for path, file in self.files.items() if file)
        skills = {path.parent.name for path in paths if path.name == "SKILL.md"}
        if not skills and not self.agent.adds():
            return None
        return any(not call.refused and (call.skill in skills or self.agent.adds(call)) for call in calls)


def identity_changes(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    """In words, over the parts that both know. A new version of the agent is no change of treatment."""
    for part, was in {**_ONCE_IMPOSSIBLE, **old}.items():
        if part in new and was != new[part] and part != "version":
            yield _DIGESTS.get(part, f"the {part} was {was or 'none'} and is now {new[part] or 'none'}")
