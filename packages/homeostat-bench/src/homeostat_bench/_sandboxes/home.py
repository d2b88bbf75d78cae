"""An agent's settings in a sandbox's private home: all that sets it up, and none of its earlier sessions."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from homeostat_bench._core.workspace import AgentHome
from homeostat_bench._sandboxes.login import LOGIN_FOLDER
from homeostat_bench._system.files import make_folder, make_room

_LARGEST_COPY = 4_000_000
_GIT_IDENTITY = b"[user]\n\tname = Developer\n\temail = developer@example.invalid\n"


@dataclass
class PrivateFiles:
    """A folder that stands for `/` in a sandbox. Its commands write here wherever nothing is mounted.

    Each path is made anew without following links, since those commands may have planted some.
    """

    root: Path
    _furnished: dict[AgentHome, list[Path]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for folder in (Path("/tmp"), Path("/var/tmp"), Path("/run"), user_home()):
            self.make_folder(folder)
        self.clear(user_home() / ".gitconfig").write_bytes(_GIT_IDENTITY)

    def outside(self, path: Path) -> Path:
        return self.root / _real(path).relative_to("/")

    def make_folder(self, path: Path) -> None:
        make_folder(self.root, path.relative_to("/"))

    def clear(self, path: Path) -> Path:
        return make_room(self.root, path.relative_to("/"))

    def link(self, path: Path, target: str) -> None:
        """One that is right stays, since a service may be using it."""
        place = make_folder(self.root, path.parent.relative_to("/")) / path.name
        if not place.is_symlink() or str(place.readlink()) != target:
            self.clear(path).symlink_to(target)

    def furnish(self, home: AgentHome) -> list[Path]:
        """Copy the agent's small settings in, once. Returns what is to be shown read-only besides."""
        if home not in self._furnished:
            folder = _real(home.path())
            self.make_folder(folder)
            written = {path for pattern in home.written for path in folder.glob(pattern)}
            entries = {entry for pattern in home.settings for entry in folder.glob(pattern)}
            self._furnished[home] = [shown for entry in entries for shown in self._lay(entry, written)]
            self._lay_state(home)
            if (login := login_file(home)) is not None:
                for name in (login.name, f"{login.name}.lock"):
                    self.clear(folder / name).symlink_to(login_place(home) / LOGIN_FOLDER / name)
        return self._furnished[home]

    def _lay(self, entry: Path, written: set[Path]) -> Iterator[Path]:
        with suppress(OSError):  # what we cannot read, the agent could not either
            if entry in written and entry.is_dir() and not entry.is_symlink():
                self.make_folder(entry)
                for inner in entry.iterdir():
                    yield from self._lay(inner, written)
            elif entry.is_file() and entry.stat().st_size <= _LARGEST_COPY:
                copy = self.clear(entry)
                copy.write_bytes(entry.read_bytes())
                copy.chmod(entry.stat().st_mode & 0o700)
            elif entry.is_dir() or entry.is_file():
                yield entry
                yield from (inner for inner in entry.glob("*") if inner.is_symlink())  # skills are often linked in

    def _lay_state(self, home: AgentHome) -> None:
        with suppress(OSError, ValueError, AttributeError):
            if home.state:
                state = json.loads(home.state_file().read_bytes())
                state.pop("projects", None)  # it tells of earlier sessions, and of every clone
                self.clear(_real(home.state_file().parent) / home.state).write_text(json.dumps(state))


def user_home() -> Path:
    """A sandbox's home has the same path, so that programs installed there find themselves."""
    return _real(Path.home())


def login_file(home: AgentHome) -> Path | None:
    """The user's own, if the agent has one."""
    folder = Path(os.environ.get(home.login_variable or "") or home.path())
    return folder / home.login if home.login and os.path.isfile(folder / home.login) else None  # noqa: PTH113


def login_place(home: AgentHome) -> Path:
    """Where the shared login is mounted."""
    return Path("/run/logins", Path(home.folder).name.lstrip("."))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
