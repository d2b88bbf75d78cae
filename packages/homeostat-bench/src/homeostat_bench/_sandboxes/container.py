"""A sandbox made of containers, with Podman or Docker.

Each command gets a container of its own, since what is mounted differs between `setup`, the agent and the tests. The
image is read-only in it, and the workspace, the home and /tmp are mounted at the paths that they have under
bubblewrap. A workspace's containers all join the loopback of one more, the keeper, which has no other network. The
keeper runs this machine's Python and opens the proxy's ports there, so an image needs nothing but /bin/sh.
"""

import csv
import io
import os
import re
import shlex
import socket
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from homeostat_bench._core.errors import BenchError, SandboxLost
from homeostat_bench._core.rows import Isolation
from homeostat_bench._core.stop import raise_if_stopped
from homeostat_bench._core.workspace import Finished, Grant, Image, Sandbox, Workspace
from homeostat_bench._sandboxes import machine
from homeostat_bench._sandboxes.confined import LISTEN, ORDINARY_USER, ConfinedWorkspace, quarters
from homeostat_bench._sandboxes.confinement import Confinement
from homeostat_bench._sandboxes.home import user_home
from homeostat_bench._sandboxes.none import BARE_PYTHON, DiskWatch
from homeostat_bench._sandboxes.proxy import Gateway, proxy_variables
from homeostat_bench._sandboxes.view import Mount, View
from homeostat_bench._system.engine import find_image, user_flags
from homeostat_bench._system.files import make_folder
from homeostat_bench._system.process import Launch, child_environment, scratch_folder
from homeostat_bench._system.programs import installation_of, run_for_free

_OURS = Path("/run/homeostat")
_ROOTS_HOME = Path("/root")
"""An image keeps ordinary users out of it, so it is covered before anything is mounted inside."""
_START_S = 300
"""Podman may first copy the image, to give its files the owners that they have inside."""
_LIBRARIES = ("/usr", "/lib", "/lib64", "/nix/store")
_EVERY_CONTAINER = (
    *("--pull=never", "--read-only", "--cap-drop=ALL", "--stop-timeout=0", "--no-healthcheck", "--log-driver=none"),
    *("--security-opt=no-new-privileges", "--security-opt=label=disable"),
)
# The variables travel in one, since some hold keys, which no command line may, and others would mislead the client.
_ENTRY = f'PATH=$PATH:{_OURS}; eval "$HOMEOSTAT_ENV"; unset HOMEOSTAT_ENV all_proxy ALL_PROXY; exec "$@"'


class Containers:
    """A study's sandbox for each of its images."""

    def __init__(self, confinement: Confinement) -> None:
        self._confinement, self._made, self._making = confinement, dict[str, Container](), threading.Lock()

    def of(self, image: Image) -> "Container":
        """Raises `BenchError` where it cannot work."""
        with self._making:
            if (found := find_image(image).id) not in self._made:
                self._made[found] = Container(self._confinement, image, self)
            return self._made[found]


class Container:
    isolation: Isolation = "container"

    def __init__(self, confinement: Confinement, image: Image, others: Containers) -> None:
        self.image, self._found, self._others = image, find_image(image), others
        self.engine, self._memory_bytes = self._found.engine, confinement.memory_bytes
        self._user_flags, self.uid, self.gid = user_flags(self.engine, ORDINARY_USER)
        hidden = View().with_access("hidden", [*confinement.hidden, *machine.MACHINE_SECRETS])
        self._view = hidden.showing(confinement.shown).showing(machine.certificates(), named=False)
        self._package_folders = machine.package_folders([*self._view.readable, Path(sys.prefix)])
        # What the user shows covers the image's own.
        self._has = dict.fromkeys(hidden.showing(confinement.shown).readable, False)
        self.users = self._ask("cat /etc/passwd 2>/dev/null; true")
        self.runs_our_python = False

    def with_image(self, image: Image | None) -> Sandbox:
        return self._others.of(image) if image else self

    @contextmanager
    def workspace(self, folder: Path, *, root: Path | None = None) -> Iterator[Workspace]:
        with quarters() as own, self._keeper(own.controls) as keeper:
            disk = DiskWatch(own.controls)
            yield _ContainerWorkspace(
                folder,
                disk,
                env={"TMPDIR": "/tmp", **proxy_variables(self._found.env)},
                view=self._view.with_access("write", [root or folder]),
                copies=machine.installed_copies(folder, self._package_folders),
                quarters=own,
                memory_bytes=self._memory_bytes,
                sandbox=self,
                keeper=keeper,
            )
            disk.require_space()

    def run_command(
        self, name: str, mounts: Iterable[Mount], flags: Sequence[str], command: Sequence[str], keeper: str = ""
    ) -> list[str]:
        """What the engine is given to run one container, on the keeper's loopback or else on none."""
        is_podman = self.engine.name == "podman"
        return [
            *("run", f"--name={name}", *_EVERY_CONTAINER, f"--user={self.uid}:{self.gid}", *flags),
            f"--network=container:{keeper}" if keeper else "--network=none",
            *([f"--userns=container:{keeper}"] if keeper and is_podman else self._user_flags),
            *(["--http-proxy=false"] if is_podman else []),
            *(f"--mount={_mount_option(mount)}" for mount in mounts),
            *(f"--entrypoint={command[0]}", self._found.id, *command[1:]),
        ]

    def own_among(self, places: Iterable[Path]) -> set[Path]:
        """Those of these places at which the image has something itself."""
        places = list(places)
        if new := [place for place in places if place not in self._has]:
            found = self._ask('for place; do [ -e "$place" ] && echo yes || echo no; done', *map(str, new)).split()
            self._has |= {place: answer == "yes" for place, answer in zip(new, found, strict=True)}
        return {place for place in places if self._has[place]}

    def _ask(self, script: str, *arguments: str) -> str:
        with self.engine.container() as name:
            command = self.run_command(name, (), (), ["/bin/sh", "-c", script, "sh", *arguments])
            done = self.engine.ask(*command, timeout_s=_START_S)
        if done.returncode:
            raise self.failure(f"{done.stderr}\nAn image needs /bin/sh, and must be for this machine's processor.")
        return done.stdout

    def failure(self, said: str) -> BenchError:
        return BenchError(f"{self.engine.name} cannot run the image {self.image}.\n{said.strip()[-1500:]}")

    @contextmanager
    def _keeper(self, controls: Path) -> Iterator["_Keeper"]:
        folder = make_folder(controls, "keeper")
        (folder / LISTEN.name).write_bytes(LISTEN.read_bytes())
        python = {Path(place) for place in (*_LIBRARIES, installation_of(Path(BARE_PYTHON[0]))) if Path(place).exists()}
        mounts = [Mount(folder, _OURS), Mount(make_folder(controls, "home"), _ROOTS_HOME, writable=True)]
        for place in sorted(python):
            if place.is_relative_to(_ROOTS_HOME):
                make_folder(controls / "home", place.relative_to(_ROOTS_HOME))
            mounts.append(Mount(place.resolve(), place))
        command = [*BARE_PYTHON, str(_OURS / LISTEN.name), str(_OURS / "socket")]
        with ExitStack() as stack:
            listener = stack.enter_context(_listening(folder, "socket"))
            said = stack.enter_context((controls / "keeper.log").open("w+", errors="replace"))
            name = stack.enter_context(self.engine.container())
            client = subprocess.Popen(
                [str(self.engine.program), *self.run_command(name, mounts, (), command)],
                env=child_environment(),
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                start_new_session=True,
            )
            stack.callback(_let_end, client)
            if not (connection := _first_caller(listener, client)):
                said.seek(0)
                raise self.failure(f"{said.read()}\nThe engine must run on this machine, and see its files.")
            yield _Keeper(name, stack.enter_context(connection))


@dataclass(frozen=True)
class _Keeper:
    name: str
    connection: socket.socket

    @contextmanager
    def serving(self, gateway: Gateway) -> Iterator[str]:
        """Has the gateway's ports opened on the loopback. Yields why they could not be, if so."""
        with gateway.serving() as channel:
            try:
                socket.send_fds(self.connection, [",".join(map(str, gateway.ports)).encode()], [channel])
                answer = self.connection.recv(1000).decode() or "The container that keeps its network has ended."
            except OSError as error:
                answer = f"The container that keeps its network has ended: {error}."
            yield "" if answer == "ok" else answer


@dataclass(frozen=True, kw_only=True)
class _ContainerWorkspace(ConfinedWorkspace):
    sandbox: Container
    keeper: _Keeper

    @contextmanager
    def with_one_loopback(self) -> Iterator[Workspace]:
        yield self

    @contextmanager
    def _launch(self, command: Sequence[str], env: Mapping[str, str | None]) -> Iterator[Launch]:
        sandbox, users = self.sandbox, child_environment()
        self._require_our_python()
        programs = list(self.grant.programs)
        if Path(command[0]) in self.grant.paths:  # by its name alone, the image's own comes first
            programs, command = [*programs, Path(command[0])], [Path(command[0]).name, *command[1:]]
        with ExitStack() as stack:
            logins, to_logins = self._logins(stack)
            mounts = [*self._mounts_with(programs), *logins]
            if self.grant.hosts and (trouble := stack.enter_context(self.keeper.serving(self._gateway(users)))):
                raise sandbox.failure(trouble)
            name = stack.enter_context(sandbox.engine.container())
            variables = {**machine.passed_to_an_image(users, self.grant), "HOME": str(user_home()), **env, **to_logins}
            if sandbox.uid == 0:
                variables["IS_SANDBOX"] = "1"  # or Claude Code will not run commands unasked
            flags = ["--interactive", "--init", "--env=HOMEOSTAT_ENV", f"--workdir={self.folder}", "--shm-size=1g"]
            flags += [f"--memory={self.memory_bytes}", f"--memory-swap={self.memory_bytes}"]
            arguments = sandbox.run_command(
                name, mounts, flags, ["/bin/sh", "-c", _ENTRY, "sh", *command], self.keeper.name
            )
            yield Launch(
                [str(sandbox.engine.program), *arguments],
                self.quarters.controls,
                {**users, "HOMEOSTAT_ENV": _as_script(variables)},
                contained=True,
                verify=partial(self._require_that_it_ran, name),
            )

    def _mounts_with(self, programs: Sequence[Path]) -> list[Mount]:
        """The private folders, and what is granted of this machine wherever the image has nothing of its own."""
        private, sandbox = self.quarters.private, self.sandbox
        folders = {Path("/tmp"), Path("/var/tmp"), user_home(), *(home.path().resolve() for home in self.grant.homes)}
        view = self._granted_view().showing([*programs, *map(installation_of, programs)], named=False)
        if any(place.is_relative_to(_ROOTS_HOME) for place in view.readable):
            folders.add(_ROOTS_HOME)
        folders = {folder for folder in folders if not folders.intersection(folder.parents)}
        for folder in folders:
            private.make_folder(folder)
        own = sandbox.own_among(place for place in view.readable if not folders.intersection(place.parents))
        view = View({place: access for place, access in view.places.items() if place not in own}, view.links)
        on_path = make_folder(self.quarters.controls, uuid.uuid4().hex)
        for name, program in {program.name: program for program in programs}.items():
            (on_path / name).symlink_to(program.resolve())
        mounts = [Mount(private.outside(folder), folder, writable=True) for folder in sorted(folders)]
        mounts += [*self._mounts(view), Mount(on_path, _OURS)]
        mounts.append(self._user_database(sandbox.users, sandbox.uid, sandbox.gid))
        return list({mount.target: mount for mount in mounts}.values())

    def _require_that_it_ran(self, name: str, done: Finished) -> None:
        """An engine's own failure has an exit code too, which must not pass for the agent's or the tests'."""
        if done.ending == "exited" and done.code:
            state = self.sandbox.engine.ask("container", "inspect", "--format={{.State.Status}}", name)
            if state.stdout.strip() not in ("exited", "stopped"):
                failure = self.sandbox.failure(done.stderr or "Something else has removed the container.")
                raise SandboxLost(str(failure)) if done.stdout else failure

    def _require_our_python(self) -> None:
        """The hooks that serve rules run on it. If they failed, an arm would quietly go without its rules."""
        if Path(sys.executable) not in self.grant.paths or self.sandbox.runs_our_python:
            return
        with scratch_folder() as folder, self.sandbox.workspace(folder) as empty:
            trial = empty.granted(Grant(paths=(Path(sys.prefix),)))
            done = run_for_free([sys.executable, "-c", "import homeostat_rules.hook"], trial, _START_S)
        if done.code:
            raise BenchError(
                f"An arm needs Homeostat's own Python, which does not run in the image {self.sandbox.image}. "
                f"{done.describe()}\nUse an image with glibc, and install Homeostat with `uv tool install "
                "--managed-python`. Or give the arm `rules: file`."
            )
        self.sandbox.runs_our_python = True


def _mount_option(mount: Mount) -> str:
    """Both engines read it as a line of CSV, so a path may hold a comma."""
    fields = ["type=bind", f"source={mount.source}", f"target={mount.target}"]
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(fields if mount.writable else [*fields, "readonly"])
    return line.getvalue()


def _as_script(variables: Mapping[str, str | None]) -> str:
    return "\n".join(
        f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
        for name, value in variables.items()
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
    )


@contextmanager
def _listening(folder: Path, name: str) -> Iterator[socket.socket]:
    """By way of a descriptor, since a socket's path may have only 107 bytes and TMPDIR can be long."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"/proc/self/fd/{descriptor}/{name}")
            listener.listen()
            yield listener
    finally:
        os.close(descriptor)


def _first_caller(listener: socket.socket, client: subprocess.Popen[bytes]) -> socket.socket | None:
    listener.settimeout(0.05)
    deadline = time.monotonic() + _START_S
    while client.poll() is None and time.monotonic() < deadline:
        raise_if_stopped()
        with suppress(TimeoutError):
            return listener.accept()[0]
    return None


def _let_end(client: subprocess.Popen[bytes]) -> None:
    """The keeper ends by itself once its socket is closed."""
    with suppress(subprocess.TimeoutExpired):
        client.wait(5)
    client.kill()
    client.wait()
