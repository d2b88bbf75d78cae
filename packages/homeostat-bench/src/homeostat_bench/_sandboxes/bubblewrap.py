"""A sandbox made with bubblewrap.

Its root is an empty private folder, over which the machine's programs are mounted read-only. So whatever is not
listed is not there: the user's files, keys and sockets, other clones, and other runs. It has its own processes and
its own loopback, whose one way out is the proxy.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Isolation
from homeostat_bench._core.workspace import Image, Sandbox, Workspace
from homeostat_bench._sandboxes import machine
from homeostat_bench._sandboxes.confined import LISTEN, ORDINARY_USER, ConfinedWorkspace, quarters
from homeostat_bench._sandboxes.confinement import WITHOUT, Confinement
from homeostat_bench._sandboxes.container import Containers
from homeostat_bench._sandboxes.home import user_home
from homeostat_bench._sandboxes.none import BARE_PYTHON, DiskWatch
from homeostat_bench._sandboxes.proxy import proxy_variables
from homeostat_bench._sandboxes.view import Mount, View, links_on_the_way
from homeostat_bench._system.files import holds_results
from homeostat_bench._system.process import Launch, child_environment, scratch_folder
from homeostat_bench._system.programs import find_program, run_for_free

_LISTEN_INSIDE = Path("/run/listen.py")
_OR_AN_IMAGE = "With Podman or Docker, `image:` in a task file needs no bubblewrap."


class Bubblewrap:
    """Raises `BenchError` where it cannot work."""

    isolation: Isolation = "bubblewrap"

    def __init__(self, confinement: Confinement) -> None:
        if not (program := shutil.which("bwrap")):
            install = f"Install it, for example with `sudo apt install bubblewrap`. {_OR_AN_IMAGE}"
            raise BenchError(f"The sandbox needs bubblewrap, and `bwrap` is not on PATH. {install} {WITHOUT}")
        self._program, self._memory_bytes = str(Path(program).absolute()), confinement.memory_bytes
        self._containers = Containers(confinement)
        beside = (entry for folder in {path.parent for path in confinement.hidden} for entry in folder.glob("*"))
        secrets = View().with_access("hidden", [*confinement.hidden, *machine.MACHINE_SECRETS])
        view = secrets.showing(machine.programs_and_toolchains(), named=False).showing(confinement.shown)
        view = View(view.places, {**view.links, **links_on_the_way(Path.home())})
        # These are out of sight already, unless they lie in a place such as /opt.
        others = [Path(tempfile.gettempdir()).resolve(), user_home()]
        others += [entry for entry in beside if view.access_to(entry) == "read" and holds_results(entry)]
        self._view = view.with_access("hidden", [path for path in others if view.access_to(path) == "read"])
        self._package_folders = machine.package_folders(view.readable)
        self._try()

    def with_image(self, image: Image | None) -> Sandbox:
        return self._containers.of(image) if image else self

    @contextmanager
    def workspace(self, folder: Path, *, root: Path | None = None) -> Iterator[Workspace]:
        with quarters() as own:
            disk = DiskWatch(own.controls)
            yield _BubblewrapWorkspace(
                folder,
                disk,
                env={"TMPDIR": "/tmp", **proxy_variables(os.environ)},
                program=self._program,
                view=self._view.with_access("write", [root or folder]),
                copies=machine.installed_copies(folder, self._package_folders),
                quarters=own,
                memory_bytes=self._memory_bytes,
            )
            disk.require_space()

    def _try(self) -> None:
        with scratch_folder() as folder, self.workspace(folder) as workspace:
            done = run_for_free(["/bin/sh", "-c", ":"], workspace, 60)
        if done.code:
            raise BenchError(
                f"bubblewrap cannot make a sandbox here. {done.describe()}\nIt needs user namespaces. On Ubuntu, give "
                f"bwrap an AppArmor profile that allows `userns`; in Docker, start the container with --privileged.\n"
                f"{_OR_AN_IMAGE} {WITHOUT}"
            )


@dataclass(frozen=True, kw_only=True)
class _BubblewrapWorkspace(ConfinedWorkspace):
    program: str
    joining: Sequence[str] = ()
    """What goes before `bwrap` to put it on the shared loopback. Without it, each command gets a new one."""

    @contextmanager
    def with_one_loopback(self) -> Iterator[Workspace]:
        """An idle process holds the network, since bubblewrap can make one but cannot join one."""
        nsenter = find_program("nsenter", "Services need it. Install util-linux.")
        holder = [self.program, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]
        holder += ["/bin/sh", "-c", "echo $$; read end"]
        with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as idle:
            assert idle.stdout
            pid = idle.stdout.readline().decode().strip()
            joining = (str(nsenter), "--target", pid, "--user", "--net", "--preserve-credentials")
            yield replace(self, joining=joining)

    @contextmanager
    def _launch(self, command: Sequence[str], env: Mapping[str, str | None]) -> Iterator[Launch]:
        users, private = child_environment(), self.quarters.private
        mounts, user = self._mounts(self._granted_view()), []
        with self.quarters.arranging:
            for folder in ("/dev", "/proc", "/tmp"):
                private.make_folder(Path(folder))
        if os.geteuid() == 0:
            user = ["--uid", str(ORDINARY_USER), "--gid", str(ORDINARY_USER)]
            mounts.append(self._user_database(Path("/etc/passwd").read_text(), ORDINARY_USER, ORDINARY_USER))
        with ExitStack() as stack:
            logins, to_logins = self._logins(stack)
            channels = []
            if self.grant.hosts or not self.joining:
                gateway = self._gateway(users)
                channels.append(stack.enter_context(gateway.serving()))
                private.clear(_LISTEN_INSIDE).write_bytes(LISTEN.read_bytes())
                ports = ",".join(map(str, gateway.ports))
                command = [*BARE_PYTHON, str(_LISTEN_INSIDE), str(channels[0]), ports, *command]
            arguments = [
                *(*self.joining, self.program, "--unshare-user", *user, "--unshare-pid", "--unshare-ipc"),
                *(() if self.joining else ("--unshare-net",)),
                *("--die-with-parent", "--cap-drop", "ALL", "--bind", str(private.root), "/"),
                *("--dev", "/dev", "--proc", "/proc"),
                *(word for mount in (*mounts, *logins) for word in _bind(mount)),
                *("--chdir", str(self.folder), "--", *command),
            ]
            variables = {**machine.passed_on(users, self.grant), **env, **to_logins}.items()
            given = {name: value for name, value in variables if value is not None}
            yield Launch(arguments, self.folder, given, channels, contained=True, memory_bytes=self.memory_bytes)


def _bind(mount: Mount) -> tuple[str, str, str]:
    return "--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.target)
