"""Where an agent works, and the sandbox around that place."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Workspace:
    """A folder, and how to run a command in it."""

    folder: Path
    prefix: tuple[str, ...] = ()
    """Goes before every command's arguments. It is what makes a sandbox, and is empty outside one."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Set on top of this process's environment."""


class Sandbox(Protocol):
    def enclose(self, folder: Path, writable: Sequence[Path]) -> AbstractContextManager[Workspace]:
        """A workspace in `folder` whose commands can change only the `writable` folders, and share one home."""
        ...


class NoSandbox:
    def enclose(self, folder: Path, writable: Sequence[Path]) -> AbstractContextManager[Workspace]:
        return nullcontext(Workspace(folder))
