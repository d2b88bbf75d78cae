"""Package caches that pass from one workspace to the next, for workspaces that no agent's work ever enters."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from homeostat_bench._core.workspace import Workspace
from homeostat_bench._sandboxes.home import user_home
from homeostat_bench._system.files import make_folder, make_room
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._system.reuse import reused

_CACHES = (".cache", ".npm", ".local/share/pnpm", ".yarn/berry", "go/pkg", ".cargo/registry", ".cargo/git")


@dataclass
class _Shelf:
    folder: Path
    homes: list[Path] = field(default_factory=list)


@contextmanager
def _new_shelf() -> Iterator[_Shelf]:
    with scratch_folder() as folder:
        yield _Shelf(folder)


@contextmanager
def warm_caches(workspace: Workspace, repo: Path) -> Iterator[None]:
    """They are moved in and out again, so that no two workspaces have the same ones at once."""
    if not workspace.isolated:  # it has the user's own
        yield
        return
    home = workspace.outside(user_home())
    with reused(("caches", repo), _new_shelf) as shelf:
        with suppress(IndexError):
            _move(shelf.homes.pop(), home)
        try:
            yield
        finally:
            kept = make_folder(shelf.folder, uuid.uuid4().hex)
            _move(home, kept)
            shelf.homes.append(kept)


def _move(source: Path, target: Path) -> None:
    for name in _CACHES:
        # No link is followed, since the repository's own code has had the home.
        with suppress(OSError, RuntimeError):
            if (source / name).resolve() == source / name and (source / name).is_dir():
                (source / name).rename(make_room(target, name))
