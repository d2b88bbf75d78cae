"""One login for all sandboxes.

Renewing a subscription's token voids the old one. If each run had a copy, the second to renew would spend a dead token
and log the user out. So all runs see one folder with the login, in which the agent takes its own lock, and that folder
is kept equal to the user's file. The user's own folder stays out of reach, since it holds much else.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from homeostat_bench._system.files import is_plain_file, make_room, write_atomically
from homeostat_bench._system.process import scratch_folder

LOGIN_FOLDER = "login"
"""It lies one level down, since Claude Code also makes a lock beside it."""
_SYNC_EVERY_S = 0.05
_SHARING = threading.Lock()


@dataclass
class _SharedLogin:
    users_file: Path
    cleanup: ExitStack = field(default_factory=ExitStack)
    users: int = 0
    agreed: bytes = b""

    def start(self) -> None:
        self.root = self.cleanup.enter_context(scratch_folder())
        self.copy = self.root / LOGIN_FOLDER / self.users_file.name
        self._sync()
        ended = threading.Event()
        thread = threading.Thread(target=self._keep_in_step, args=(ended,), daemon=True)
        thread.start()
        for step in (self._sync, thread.join, ended.set):  # taken from last to first
            self.cleanup.callback(step)

    def _keep_in_step(self, ended: threading.Event) -> None:
        while not ended.wait(_SYNC_EVERY_S):
            self._sync()

    def _sync(self) -> None:
        with suppress(OSError):
            users = self.users_file.read_bytes()
            shared = self.copy.read_bytes() if is_plain_file(self.copy, self.root) else b""
            if users != self.agreed:
                staged = make_room(self.root, Path(LOGIN_FOLDER, f"{self.copy.name}.new"))
                staged.write_bytes(users)
                staged.replace(self.copy)
                self.agreed = users
            elif shared != self.agreed and _is_renewal(self.agreed, shared):
                write_atomically(self.users_file.resolve(), shared)
                self.agreed = shared

    def sweep(self) -> None:
        """Whatever else a run left here would reach the other runs."""
        with suppress(OSError):
            for entry in (*self.root.glob("*"), *self.root.glob(f"{LOGIN_FOLDER}/*")):
                if entry != self.copy.parent and self.copy.name not in entry.name and entry.suffix != ".lock":
                    make_room(self.root, entry.relative_to(self.root))


_LOGINS: dict[Path, _SharedLogin] = {}


@contextmanager
def shared_login(users_file: Path) -> Iterator[Path]:
    """The folder, for a sandbox to write, that has the login in its `LOGIN_FOLDER`."""
    with _SHARING:
        if users_file not in _LOGINS:
            _LOGINS[users_file] = _SharedLogin(users_file)
            _LOGINS[users_file].start()
        login = _LOGINS[users_file]
        login.users += 1
    try:
        yield login.root
    finally:
        with _SHARING:
            login.users -= 1
            login.sweep()
            if not login.users:
                _LOGINS.pop(users_file).cleanup.close()


def _is_renewal(old: bytes, new: bytes) -> bool:
    """Not a file that is half written, nor one that the agent has blanked after a failure."""
    try:
        return _tokens_in(json.loads(old)) <= _tokens_in(json.loads(new)) != set()
    except (ValueError, RecursionError):
        return False


def _tokens_in(value: object, place: str = "") -> set[str]:
    """The places of the texts that are not empty."""
    if isinstance(value, dict):
        return {found for key, inner in value.items() for found in _tokens_in(inner, f"{place}/{key}")}
    is_token = any(word in place.rpartition("/")[2].lower() for word in ("token", "key", "access", "refresh"))
    return {place} if is_token and isinstance(value, str) and value else set()
