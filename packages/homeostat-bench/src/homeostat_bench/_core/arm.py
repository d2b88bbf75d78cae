"""One set-up of an agent. A study compares its arms."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from homeostat_bench._core.agent import Agent
from homeostat_bench._core.assistant import ToolCall

# How a difference in each part of an identity is told. The others hold text that can be shown.
_DIGESTS = {
    "files": "its `files` have changed",
    "command": "its `command` has changed",
    "scripts": "a script that its `command` names has changed",
    "pluginContent": "the content of its plugin has changed",
    "userFiles": "your own instructions or skills, which the agent loads, have changed",
    "otherPlugins": "the other plugins that the agent loads have changed",
}


@dataclass(frozen=True)
class Fixture:
    """A file that is read once, so that an edit during a run cannot change it."""

    source: Path
    content: bytes = field(repr=False)
    executable: bool = False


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
    sandboxed: bool = False
    plugin: str | None = None
    """For the rows, where it is not simply the agent's own: the plugin that a study of before and after switches."""

    @property
    def model(self) -> str:
        return self.agent.options.model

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
            "model": options.model,
            "files": digest(map(digest, contents)) if laid else "",
            "command": digest([options.command]) if options.command else "",
            "prices": ", ".join(f"{price:g}" for price in prices or ()),
            "sandbox": "on" if self.sandboxed else "off",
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
    for part in old:
        if part in new and old[part] != new[part] and part != "version":
            yield _DIGESTS.get(part, f"the {part} was {old[part] or 'none'} and is now {new[part] or 'none'}")
