"""Where an agent works and tests run, and what a command there may have of the user's machine."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, Protocol

from homeostat_bench._core.rows import Isolation

MAX_OUTPUT_BYTES = 256 * 2**20
CANNOT_RUN = (126, 127)
"""A shell's exit codes for a program that it cannot find or start."""
ANY_HOST = "open"
"""As a host, it stands for every host outside this machine."""

Ending = Literal["exited", "timeout", "flooded", "rejected", "interrupted"]


@dataclass(frozen=True)
class Finished:
    """How a command ended. It was `flooded` if it printed too much, and `rejected` if the caller ended it."""

    ending: Ending
    code: int
    stdout: str
    stderr: str
    seconds: float

    def describe(self) -> str:
        how = f"It exited with code {self.code}" if self.ending == "exited" else f"It was ended ({self.ending})"
        return f"{how}: {self.stderr.strip()[-1000:]}" if self.stderr.strip() else f"{how}."


@dataclass(frozen=True)
class AgentHome:
    """The folder where an agent keeps its settings. In a sandbox it has a private one with just these."""

    folder: str
    """From the user's home."""
    variable: str | None = None
    """The environment variable that moves it."""
    settings: tuple[str, ...] = ()
    """Globs of the entries that set the agent up. All others, such as earlier sessions, stay outside."""
    written: tuple[str, ...] = ()
    """Globs of the folders among those in which it must be able to make entries."""
    state: str | None = None
    """A JSON file of settings, in this folder if it was moved and otherwise in the home."""
    login: str | None = None
    """The file with its login, which it may renew."""
    login_variable: str | None = None
    """The environment variable that moves the login and its locks alone."""

    def path(self, env: Mapping[str, str] | None = None) -> Path:
        env = {**os.environ, **(env or {})}
        moved = env.get(self.variable or "")
        return Path(moved).absolute() if moved else Path(env.get("HOME") or Path.home(), self.folder)

    def state_file(self) -> Path:
        return (self.path() if os.environ.get(self.variable or "") else Path.home()) / (self.state or "")


@dataclass(frozen=True)
class Grant:
    """What commands in a sandbox get besides their workspace, the system's programs and those on PATH."""

    paths: tuple[Path, ...] = ()
    """To read."""
    hosts: tuple[str, ...] = ()
    """Each as `network` in a task file takes it."""
    secrets: tuple[str, ...] = ()
    """Globs of the environment variables that are passed on although they look like credentials."""
    homes: tuple[AgentHome, ...] = ()
    proxies: tuple[tuple[str, str], ...] = ()
    """Proxy variables that the agent's own settings give, which then hold on the way out."""

    programs: tuple[Path, ...] = ()
    """Those that it finds on PATH. An image that lacks one has this machine's mounted."""

    def __add__(self, other: "Grant") -> "Grant":
        names = (field.name for field in fields(self))
        return Grant(*(tuple(dict.fromkeys(getattr(self, name) + getattr(other, name))) for name in names))


@dataclass(frozen=True, eq=False)
class Image:
    """A container image: one that the engine has by this name, or one to build. A task file has each once."""

    name: str | None = None
    dockerfile: Path | None = None
    """Its folder is the context of the build."""

    def __str__(self) -> str:
        return self.name or f"of {self.dockerfile}"


class Workspace(Protocol):
    """A folder, and the way to run commands in it. Its commands share one home and one temporary folder."""

    @property
    def folder(self) -> Path:
        """It has the same path inside a sandbox and outside."""

    @property
    def isolated(self) -> bool: ...

    @property
    def env(self) -> Mapping[str, str]:
        """What it sets on top of the user's environment."""

    @property
    def grant(self) -> Grant: ...

    @property
    def refused_hosts(self) -> Counter[str]:
        """How often its commands were refused each host, since it was `granted` what it has."""

    def exec(
        self,
        command: Sequence[str],
        timeout_s: float,
        *,
        stdin: str = "",
        env: Mapping[str, str | None] | None = None,
        tail_bytes: int = MAX_OUTPUT_BYTES,
        accept: Callable[[bytes], bool] | None = None,
    ) -> Finished:
        """Run a command to its end, and end everything that it started.

        `env` is set on top of the workspace's, where None removes a variable. `accept` is shown what has been printed
        since its last call, many times a second, and ends the command by returning False. Ctrl-C is returned rather
        than raised, so that the caller can still read what a cut call has cost.
        """

    def read(self, path: str | Path, most_bytes: int = MAX_OUTPUT_BYTES) -> bytes | None:
        """A file as its commands name it. None unless it is an ordinary file that they could have written."""

    def write(self, path: str | Path, content: bytes) -> None:
        """Replace whatever is at this path in the folder."""

    def outside(self, path: Path) -> Path:
        """Where this process finds a path in the home or the temporary folder of its commands."""

    def with_one_loopback(self) -> AbstractContextManager["Workspace"]:
        """The same place, for commands that run at the same time and reach each other's ports.

        Only one at a time may be granted hosts.
        """

    def with_env(self, env: Mapping[str, str]) -> "Workspace": ...

    def granted(self, grant: Grant) -> "Workspace":
        """The same place, for commands that may have this too."""


class Sandbox(Protocol):
    """Makes workspaces."""

    @property
    def isolation(self) -> Isolation: ...

    def with_image(self, image: Image | None) -> "Sandbox":
        """The sandbox for a task with this image, which hides and shows the same."""

    def workspace(self, folder: Path, *, root: Path | None = None) -> AbstractContextManager[Workspace]:
        """Its commands can change `root`, which is the folder or one above it, and nothing else that lasts."""
        ...
