"""A home for one sandbox: the user's settings and tools, with fresh caches and no earlier sessions.

Small files are copied and folders are linked, which the sandbox makes read-only. The folders where programs keep
their state are made anew, so that they can write there.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from threading import Lock

from homeostat_bench._core.agent import AGENTS, AgentHome
from homeostat_bench._system.files import is_plain_file, write_atomically

_LARGEST_COPY = 4_000_000
_HOLD_MANY_PROGRAMS = (".config", ".local", ".local/share")
_STATE = ("cache", "caches", "tmp", ".tmp", "log", "logs", "sessions", "*history*", "*.db*", "*.sqlite*")
_CACHES = (
    *(".cache", ".npm", ".local/state", ".local/share/pnpm", ".yarn/berry", ".bun/install", "go"),
    *(".cargo/registry", ".cargo/git", ".m2/repository", ".m2/wrapper", ".gradle/daemon", ".gradle/wrapper"),
)
_KEYS = (".ssh", ".gnupg")  # linked, so that no copy of them lies around
# They would send a program to the user's own folders, which it cannot write.
_PLACES = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_STATE_HOME": ".local/state",
    "XDG_RUNTIME_DIR": ".run",
    "UV_CACHE_DIR": ".cache/uv",
    "PIP_CACHE_DIR": ".cache/pip",
    "npm_config_cache": ".npm",
}
_MOVABLE = (AgentHome(".cargo", "CARGO_HOME"),)
# It has no driver of its own, but the manual gives a recipe for it.
_OPENCODE = AgentHome(".local/share/opencode", records=("*.db*", "storage", "snapshot", "tool-output", "log"))
_RENEWING = Lock()


def _agent_homes() -> list[AgentHome]:
    return [*dict.fromkeys(agent.home for agent in AGENTS.values() if agent.home), _OPENCODE, *_MOVABLE]


def records_of_agents() -> Iterator[Path]:
    """Where any agent that we know keeps its earlier sessions, whichever one is running."""
    for home in _agent_homes():
        for folder in {home.path(), Path.home() / home.folder}:
            yield from (entry for pattern in home.records for entry in folder.glob(pattern))
    yield Path.home() / ".cache" / "claude-cli-nodejs"


@contextmanager
def private_home(folder: Path, hidden: Collection[Path]) -> Iterator[dict[str, str]]:
    """Fill the new folder, and yield the variables that lead programs to it."""
    homes = {folder / home.folder: home for home in _agent_homes()}
    _mirror(Path.home(), folder, Path(), [home.folder for home in homes.values()], hidden)
    env = {"HOME": str(folder)} | {name: str(folder / place) for name, place in _PLACES.items() if name in os.environ}
    for place, home in homes.items():
        if home.path().is_dir():
            _mirror(home.path(), place, Path(home.folder), (), hidden)
            for link in (entry for pattern in home.written for entry in sorted(place.glob(pattern))):
                _open_for_writing(link)
        if home.variable and os.environ.get(home.variable):
            place.mkdir(parents=True, exist_ok=True)
            env[home.variable] = str(place)
    logins = {place / home.login: home.path() / home.login for place, home in homes.items() if home.login}
    before = {copy: copy.read_bytes() for copy in logins if is_plain_file(copy, folder)}
    try:
        yield env
    finally:
        for copy, content in before.items():
            if is_plain_file(copy, folder):
                _keep_renewed_login(logins[copy], content, copy.read_bytes())


def _mirror(source: Path, target: Path, place: Path, apart: Sequence[str], hidden: Collection[Path]) -> None:
    """`place` is the folder's path from the home. The places that are `apart` are mirrored by calls of their own."""
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.glob("*"):
        inner, copy = place / entry.name, target / entry.name
        is_setting = inner.parts[0].startswith(".") and entry.name not in _KEYS
        if str(inner) in (*_CACHES, *apart) or (is_setting and any(fnmatchcase(entry.name, glob) for glob in _STATE)):
            continue
        with suppress(OSError, RuntimeError):  # what we cannot read, the agent could not either
            real = entry.resolve()
            if real in hidden or (entry.is_symlink() and any(parent in hidden for parent in real.parents)):
                continue
            if is_setting and entry.is_dir() and str(place) in (".", *_HOLD_MANY_PROGRAMS):
                _mirror(entry, copy, inner, apart, hidden)
            elif is_setting:
                _copy_or_link(entry, copy)
            else:
                copy.symlink_to(real)


def _open_for_writing(link: Path) -> None:
    """Replace a link to a folder by a folder of copies and links."""
    if link.is_symlink() and link.is_dir():
        source = link.resolve()
        link.unlink()
        link.mkdir()
        for entry in source.glob("*"):
            _copy_or_link(entry, link / entry.name)


def _copy_or_link(entry: Path, copy: Path) -> None:
    if entry.is_file() and entry.stat().st_size <= _LARGEST_COPY and not os.access(entry, os.X_OK):
        shutil.copy(entry, copy)
    else:
        copy.symlink_to(entry.resolve())


def _keep_renewed_login(file: Path, old: bytes, new: bytes) -> None:
    """Renewing a subscription's token voids the old one, so losing the new one would log the user out."""
    with _RENEWING, suppress(OSError, ValueError, AttributeError):
        if new != old == file.read_bytes() and json.loads(new).keys() == json.loads(old).keys():
            write_atomically(file.resolve(), new)
