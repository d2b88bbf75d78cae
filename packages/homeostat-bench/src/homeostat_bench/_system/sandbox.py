"""A sandbox made with bubblewrap. All of the machine can be read but what is hidden, and next to nothing written."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum, auto
from pathlib import Path

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import Workspace
from homeostat_bench._system.files import holds_results
from homeostat_bench._system.private_home import private_home, records_of_agents
from homeostat_bench._system.process import execute_or_raise, scratch_folder

_TEMPORARY = Path("/tmp")
# Through these sockets a command could start another outside the sandbox.
_WAYS_OUT = (Path("/run/user"), Path("/run/docker.sock"), Path("/run/podman"))
_ORDINARY_USER = "1000"
_INSTALL = "Install it, for example with `sudo apt install bubblewrap`, or run without --sandbox."


class _Access(IntEnum):
    """Of two rules for one place, the later one here decides."""

    VEILED = auto()
    NEEDED = auto()
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


class Bubblewrap:
    """Raises `BenchError` where it cannot work, and never falls back to no sandbox.

    `hidden` files and folders cannot be read. Nor can the folders `around` them, other results beside those, the
    temporary folder or any agent's earlier sessions. What is `needed` shows all the same, as do this Python and the
    programs on PATH; but a single file never shows inside what is hidden.
    """

    def __init__(self, hidden: Iterable[Path], *, around: Iterable[Path] = (), needed: Iterable[Path] = ()) -> None:
        if sys.platform != "linux":
            raise BenchError(
                "--sandbox needs Linux, where it uses bubblewrap. Run in a Linux container or under WSL 2."
            )
        program = shutil.which("bwrap")
        if not program:
            raise BenchError(f"--sandbox needs bubblewrap, and `bwrap` is not on PATH. {_INSTALL}")
        self._program = str(Path(program).absolute())
        home = Path.home().resolve()
        self._hidden = _existing([*hidden, *_WAYS_OUT])
        beside = (entry for folder in {path.parent for path in self._hidden} for entry in _entries(folder))
        self._hidden |= _existing(filter(holds_results, beside))
        # A folder at the top, or one with the home in it, holds too much else.
        self._veiled = {path for path in _existing(around) if len(path.parts) > 2 and not home.is_relative_to(path)}
        self._veiled |= _existing([Path(tempfile.gettempdir()), Path("/var/tmp")])
        self._needed = {path for path in _existing([home, *needed, *self._toolchains()]) if not self._is_secret(path)}
        self._try()

    @contextmanager
    def enclose(self, folder: Path, writable: Sequence[Path]) -> Iterator[Workspace]:
        hidden = _existing([*self._hidden, *records_of_agents()])
        with scratch_folder() as private, private_home(private / "home", hidden) as env:
            (private / "tmp").mkdir()
            rules = [
                *((path, _Access.VEILED) for path in _existing(self._veiled)),
                *((path, _Access.NEEDED) for path in _existing(self._needed)),
                *((path, _Access.HIDDEN) for path in hidden),
                # As a mount of its own, it cannot be swapped for a link.
                (folder, _Access.WRITE if any(map(folder.is_relative_to, writable)) else _Access.READ),
                *((path, _Access.WRITE) for path in (*writable, private / "home")),
            ]
            # Claude Code will not run commands unasked as root.
            user = ("--uid", _ORDINARY_USER, "--gid", _ORDINARY_USER) if os.geteuid() == 0 else ()
            prefix = (
                *(self._program, "--unshare-user", *user, "--unshare-pid", "--unshare-ipc", "--die-with-parent"),
                *("--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
                *("--bind", str(private / "tmp"), str(_TEMPORARY), *_mounts(rules), "--chdir", str(folder), "--"),
            )
            yield Workspace(folder, prefix, env | {"TMPDIR": str(_TEMPORARY)})

    def _is_secret(self, path: Path) -> bool:
        covers = (*self._hidden, *_existing(records_of_agents()))
        return path.is_file() and (any(map(path.is_relative_to, covers)) or path.parent.name.endswith("-transcripts"))

    def _toolchains(self) -> Iterator[Path]:
        yield from map(Path, (sys.prefix, sys.base_prefix))
        for entry in (Path(entry).resolve() for entry in os.get_exec_path() if Path(entry).is_absolute()):
            is_environment = (entry.parent / "pyvenv.cfg").exists() or entry.parent.name == "node_modules"
            if is_environment:
                yield entry.parent
            elif not any(map(entry.is_relative_to, self._hidden)):  # a repository's own scripts may hold the fix
                yield entry
                yield from (entry.parent / name for name in ("lib", "libexec"))
                yield from (program for program in _entries(entry) if program.is_symlink())

    def _try(self) -> None:
        with scratch_folder() as folder, self.enclose(folder, [folder]) as workspace:
            done = execute_or_raise(["/bin/sh", "-c", ":"], workspace, 60)
        if done.code:
            raise BenchError(
                f"bubblewrap cannot make a sandbox here. {done.describe()}\nIt needs user namespaces. On Ubuntu, give "
                "bwrap an AppArmor profile that allows `userns`; in Docker, start the container with --privileged. "
                "Or run without --sandbox."
            )


def _mounts(rules: Iterable[tuple[Path, _Access]]) -> Iterator[str]:
    """Outer places come first, so that the deepest rule decides. One that changes nothing is left out."""
    visible, emptied = {Path("/"): True, _TEMPORARY: False}, []
    for place, access in dict(sorted(rules, key=lambda rule: (len(rule[0].parts), rule[1]))).items():
        shows = access not in (_Access.VEILED, _Access.HIDDEN)
        shown = next((visible[parent] for parent in place.parents if parent in visible), True)
        if place in visible or (shows == shown and access < _Access.READ):
            continue
        visible[place] = shows
        if shows:
            yield from ("--bind" if access is _Access.WRITE else "--ro-bind", str(place), str(place))
        elif place.is_dir():
            emptied.append(place)
            yield from ("--tmpfs", str(place))
        else:
            yield from ("--ro-bind", os.devnull, str(place))
    yield from (word for place in emptied for word in ("--remount-ro", str(place)))


def _existing(paths: Iterable[Path]) -> set[Path]:
    return {Path(os.path.realpath(path)) for path in paths if os.path.exists(path)}  # noqa: PTH110 (never raises)


def _entries(folder: Path) -> list[Path]:
    return list(folder.glob("*"))  # which, unlike iterdir, passes over what cannot be read
