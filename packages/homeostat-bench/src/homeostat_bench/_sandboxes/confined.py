"""What the workspaces of bubblewrap and of containers share: private files, the login, and the way out."""

import os
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from homeostat_bench._sandboxes.home import PrivateFiles, login_file, login_place, user_home
from homeostat_bench._sandboxes.hosts import AllowedHosts
from homeostat_bench._sandboxes.login import LOGIN_FOLDER, shared_login
from homeostat_bench._sandboxes.none import HostWorkspace
from homeostat_bench._sandboxes.proxy import Gateway
from homeostat_bench._sandboxes.view import Mount, View
from homeostat_bench._system.files import make_folder
from homeostat_bench._system.process import scratch_folder

ORDINARY_USER = 1000
"""Whom root appears as inside, since Claude Code will not run commands unasked as root, nor PostgreSQL start."""
LISTEN = Path(__file__).with_name("listen.py")


@dataclass(frozen=True)
class Quarters:
    """A workspace's folders besides its own. Commands never see `controls`, only what is mounted from it."""

    private: PrivateFiles
    controls: Path
    arranging: threading.Lock = field(default_factory=threading.Lock)


@contextmanager
def quarters() -> Iterator[Quarters]:
    with scratch_folder() as folder:
        yield Quarters(PrivateFiles(make_folder(folder, "root")), make_folder(folder, "controls"))


@dataclass(frozen=True, kw_only=True)
class ConfinedWorkspace(HostWorkspace):
    view: View
    copies: Collection[Path]
    """Installed copies of the project, which may hold the fix."""
    quarters: Quarters
    memory_bytes: int

    @property
    def isolated(self) -> bool:
        return True

    def outside(self, path: Path) -> Path:
        is_shared = self.view.access_to(path) == "write" or self.view.places.get(path) == "write"
        return path if is_shared else self.quarters.private.outside(path)

    def _bounds(self, file: Path) -> Path:
        root = self.quarters.private.root
        return root if file.is_relative_to(root) else self.folder

    def _granted_view(self) -> View:
        with self.quarters.arranging:
            settings = [path for home in self.grant.homes for path in self.quarters.private.furnish(home)]
        view = self.view.showing([*self.grant.paths, *settings])
        return view.with_access("hidden", [copy for copy in self.copies if copy not in self.grant.paths])

    def _mounts(self, view: View) -> list[Mount]:
        with self.quarters.arranging:
            mounts = list(view.mounts(self.quarters.private, make_folder(self.quarters.controls, "blanks")))
        # As a mount of its own, the folder cannot be removed or swapped for a link.
        own = Mount(self.folder, self.folder, writable=True)
        return mounts if own in mounts else [*mounts, own]

    def _logins(self, stack: ExitStack) -> tuple[list[Mount], dict[str, str]]:
        """The shared logins, for as long as the stack lasts, and the variables that lead to them."""
        mounts, variables = [], {}
        for home in self.grant.homes:
            if login := login_file(home):
                self.quarters.private.make_folder(login_place(home))
                mounts.append(Mount(stack.enter_context(shared_login(login)), login_place(home), writable=True))
                if home.login_variable:
                    variables[home.login_variable] = str(login_place(home) / LOGIN_FOLDER)
        return mounts, variables

    def _gateway(self, users_env: Mapping[str, str]) -> Gateway:
        return Gateway(AllowedHosts.of(self.grant.hosts), {**users_env, **dict(self.grant.proxies)}, self.refused_hosts)

    def _user_database(self, others: str, uid: int, gid: int) -> Mount:
        """Some programs, such as PostgreSQL's, refuse a user who has no name."""
        file = self.quarters.controls / "passwd"
        with self.quarters.arranging:
            if not file.exists():
                file.write_bytes(os.fsencode(f"developer:x:{uid}:{gid}::{user_home()}:/bin/sh\n{others}"))
                file.chmod(0o644)
        return Mount(file, Path("/etc/passwd"))
