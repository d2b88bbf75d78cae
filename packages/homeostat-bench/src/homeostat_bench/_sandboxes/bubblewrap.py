"""A sandbox made with bubblewrap.

Its root is an empty private folder, over which the machine's programs are mounted read-only. So whatever is not
listed is not there: the user's files, keys and sockets, other clones, and other runs. It has its own processes and
its own loopback, whose one way out is the proxy.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Isolation
from homeostat_bench._core.workspace import Workspace
from homeostat_bench._sandboxes import machine
from homeostat_bench._sandboxes.confinement import WITHOUT, Confinement
from homeostat_bench._sandboxes.home import PrivateFiles, login_file, login_place, user_home
from homeostat_bench._sandboxes.hosts import AllowedHosts
from homeostat_bench._sandboxes.login import LOGIN_FOLDER, shared_login
from homeostat_bench._sandboxes.none import BARE_PYTHON, DiskWatch, HostWorkspace
from homeostat_bench._sandboxes.proxy import Gateway, proxy_variables
from homeostat_bench._system.files import holds_results
from homeostat_bench._system.process import Launch, child_environment, scratch_folder
from homeostat_bench._system.programs import run_for_free

_Access = Literal["read", "write", "hidden"]

_LISTEN = Path("/run/listen.py")
_ORDINARY_USER = "1000"
_MOST_LINKS = 40


@dataclass(frozen=True)
class _View:
    """Places of the machine as a sandbox has them: the real ones, and the symbolic links that lead to them."""

    places: Mapping[Path, _Access]
    links: Mapping[Path, str]

    def showing(self, paths: Iterable[Path], *, named: bool = True) -> "_View":
        """With these too.

        No single file shows inside what is hidden. A folder does if it was `named`, as a plugin's may be, or if it is
        a whole environment, as a repository's `.venv` is. The repository's own scripts on PATH may hold the fix.
        """
        places, links, home = dict(self.places), dict(self.links), user_home()
        hidden = {place for place, access in places.items() if access == "hidden"}
        wanted = [(path, named) for path in dict.fromkeys(paths)]
        for path, is_named in wanted:
            real = Path(os.path.realpath(path))
            if not (os.path.isdir(real) or os.path.isfile(real)) or home.is_relative_to(real):  # noqa: PTH112, PTH113
                continue
            if hidden.intersection((real, *real.parents)) and not (
                (is_named and real.is_dir()) or _is_environment(real)
            ):
                continue
            links |= _links_on_the_way(path)
            if real not in places:
                places[real] = "read"
                wanted += [(one, False) for one in machine.around_python(real)]
        return _View(places, links)

    def with_access(self, access: _Access, paths: Iterable[Path]) -> "_View":
        real = (Path(os.path.realpath(path)) for path in paths if os.path.exists(path))  # noqa: PTH110 (never raises)
        return _View({**self.places, **dict.fromkeys(real, access)}, self.links)

    def access_to(self, path: Path) -> _Access | None:
        """By the deepest rule above it."""
        return next((self.places[folder] for folder in path.parents if folder in self.places), None)

    def mounts(self, private: PrivateFiles) -> Iterator[str]:
        """Outer places come first, so that the deepest rule decides. One that changes nothing is left out."""
        emptied: set[Path] = set()
        # A study may hide thousands of fixtures, nearly all of them in places that are not shown anyway.
        shown = tuple(f"{place}/" for place, access in self.places.items() if access != "hidden")
        places = (place for place, access in self.places.items() if access != "hidden" or str(place).startswith(shown))
        for place in sorted(places, key=lambda place: len(place.parts)):
            access, around = self.places[place], self.access_to(place)
            if access == (around or "hidden"):
                continue
            if not emptied.intersection(place.parents) and around in (None, "hidden"):
                _make_mount_point(private, place)
            if access != "hidden":
                yield from ("--bind" if access == "write" else "--ro-bind", str(place), str(place))
            elif place == user_home():
                yield from ("--bind", str(private.outside(place)), str(place))
            elif place.is_dir():
                emptied.add(place)
                yield from ("--tmpfs", str(place))
            else:
                yield from ("--ro-bind", os.devnull, str(place))
        for link, target in self.links.items():
            if self.access_to(link) in (None, "hidden") and not emptied.intersection(link.parents):
                private.clear(link).symlink_to(target)
        yield from (word for place in emptied for word in ("--remount-ro", str(place)))


class Bubblewrap:
    """Raises `BenchError` where it cannot work."""

    isolation: Isolation = "bubblewrap"

    def __init__(self, confinement: Confinement) -> None:
        if sys.platform != "linux":
            raise BenchError(f"The sandbox needs Linux. Run in a Linux container or under WSL 2. {WITHOUT}")
        if not (program := shutil.which("bwrap")):
            install = "Install it, for example with `sudo apt install bubblewrap`."
            raise BenchError(f"The sandbox needs bubblewrap, and `bwrap` is not on PATH. {install} {WITHOUT}")
        self._program = str(Path(program).absolute())
        beside = (entry for folder in {path.parent for path in confinement.hidden} for entry in folder.glob("*"))
        secrets = _View({}, {}).with_access("hidden", [*confinement.hidden, *machine.MACHINE_SECRETS])
        view = secrets.showing(machine.programs_and_toolchains(), named=False).showing(confinement.shown)
        view = _View(view.places, {**view.links, **_links_on_the_way(Path.home())})
        # These are out of sight already, unless they lie in a place such as /opt.
        others = [Path(tempfile.gettempdir()).resolve(), user_home()]
        others += [entry for entry in beside if view.access_to(entry) == "read" and holds_results(entry)]
        self._view = view.with_access("hidden", [path for path in others if view.access_to(path) == "read"])
        self._package_folders = machine.package_folders(place for place, one in view.places.items() if one == "read")
        self._try()

    @contextmanager
    def workspace(self, folder: Path, *, root: Path | None = None) -> Iterator[Workspace]:
        with scratch_folder() as private:
            disk = DiskWatch(private)
            yield _BubblewrapWorkspace(
                folder,
                disk,
                env={"TMPDIR": "/tmp", **proxy_variables(os.environ)},
                program=self._program,
                view=self._view.with_access("write", [root or folder]),
                copies=machine.installed_copies(folder, self._package_folders),
                private=PrivateFiles(private),
            )
            disk.require_space()

    def _try(self) -> None:
        with scratch_folder() as folder, self.workspace(folder) as workspace:
            done = run_for_free(["/bin/sh", "-c", ":"], workspace, 60)
        if done.code:
            raise BenchError(
                f"bubblewrap cannot make a sandbox here. {done.describe()}\nIt needs user namespaces. On Ubuntu, give "
                f"bwrap an AppArmor profile that allows `userns`; in Docker, start the container with --privileged.\n"
                f"{WITHOUT}"
            )


@dataclass(frozen=True, kw_only=True)
class _BubblewrapWorkspace(HostWorkspace):
    program: str
    view: _View
    copies: Collection[Path]
    private: PrivateFiles

    @property
    def isolated(self) -> bool:
        return True

    def outside(self, path: Path) -> Path:
        is_shared = self.view.access_to(path) == "write" or self.view.places.get(path) == "write"
        return path if is_shared else self.private.outside(path)

    def _bounds(self, file: Path) -> Path:
        return self.private.root if file.is_relative_to(self.private.root) else self.folder

    @contextmanager
    def _launch(self, command: Sequence[str], env: Mapping[str, str | None]) -> Iterator[Launch]:
        users = child_environment()
        variables = {**machine.passed_on(users, self.grant), **env}
        settings = [path for home in self.grant.homes for path in self.private.furnish(home)]
        view = self.view.showing([*self.grant.paths, *settings])
        view = view.with_access("hidden", [copy for copy in self.copies if copy not in self.grant.paths])
        self.private.clear(_LISTEN).write_bytes(Path(__file__).with_name("listen.py").read_bytes())
        for folder in ("/dev", "/proc", "/tmp"):
            self.private.make_folder(Path(folder))
        gateway = Gateway(AllowedHosts.of(self.grant.hosts), {**users, **dict(self.grant.proxies)}, self.refused_hosts)
        # Claude Code will not run commands unasked as root.
        user = ("--uid", _ORDINARY_USER, "--gid", _ORDINARY_USER) if os.geteuid() == 0 else ()
        arguments = [
            *(self.program, "--unshare-user", *user, "--unshare-pid", "--unshare-ipc", "--unshare-net"),
            *("--die-with-parent", "--cap-drop", "ALL", "--bind", str(self.private.root), "/"),
            *("--dev", "/dev", "--proc", "/proc", *view.mounts(self.private)),
            # As a mount of its own, the folder cannot be removed or swapped for a link.
            *("--bind", str(self.folder), str(self.folder), "--chdir", str(self.folder)),
        ]
        with ExitStack() as stack:
            for home in self.grant.homes:
                if login := login_file(home):
                    self.private.make_folder(login_place(home))
                    arguments += ["--bind", str(stack.enter_context(shared_login(login))), str(login_place(home))]
                    if home.login_variable:
                        variables[home.login_variable] = str(login_place(home) / LOGIN_FOLDER)
            channel = stack.enter_context(gateway.serving())
            arguments += ["--", *BARE_PYTHON, str(_LISTEN), str(channel), ",".join(map(str, gateway.ports)), *command]
            given = {name: value for name, value in variables.items() if value is not None}
            yield Launch(arguments, self.folder, given, pass_fds=[channel], contained=True)


def _is_environment(folder: Path) -> bool:
    return folder.name == "node_modules" or os.path.lexists(folder / "pyvenv.cfg") or (folder / "conda-meta").is_dir()


def _links_on_the_way(path: Path) -> dict[Path, str]:
    """Each symbolic link that is followed in opening the path, with its target."""
    links: dict[Path, str] = {}
    place, ahead = Path("/"), list(path.absolute().parts[1:])
    while ahead and len(links) < _MOST_LINKS:
        step = Path(os.path.normpath(place / ahead.pop(0)))
        if os.path.islink(step):  # noqa: PTH114 (never raises)
            links[step] = str(step.readlink())
            ahead[:0] = Path(links[step]).parts
        else:
            place = step
    return links


def _make_mount_point(private: PrivateFiles, place: Path) -> None:
    """bubblewrap would make it too, but by following any link that an earlier command has left on the way."""
    if place.is_dir():
        private.make_folder(place)
    else:
        private.clear(place).touch()
