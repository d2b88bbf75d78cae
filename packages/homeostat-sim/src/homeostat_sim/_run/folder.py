"""A run's folder. Files appear only when they are whole, and only an earlier run's own files are replaced."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from homeostat_sim._problems import Problem, RunError
from homeostat_sim._run.tables import TABLES
from homeostat_sim._run.writers import WRITERS
from homeostat_sim._scenario.document import Document

META = "meta.json"
_TABLE_FILE = re.compile(rf"({'|'.join(TABLES)})(\.lane\d+)?\.({'|'.join(WRITERS)})")
_LOCK = ".lock"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def named_paths(value: Any, inside: bool = False) -> Iterator[str]:
    """The files that a scenario may replay: any text under a `path` key, so every option of a drawn one too."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from named_paths(name, inside)
            yield from named_paths(item, inside or name.lower() == "path")
    elif isinstance(value, list):
        for item in value:
            yield from named_paths(item, inside)
    elif inside and isinstance(value, str):
        yield value


@contextmanager
def staged(folder: Path, tables: Sequence[str], scenario: Document) -> Iterator[Path]:
    """Yields a hidden folder for the tables and meta.json, which then take the place of an earlier run's.

    Raises RunError if that would destroy any other file.
    """
    names = [*tables, META]
    _replaceable(folder, names, scenario)
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with _stage(folder) as stage:
            yield stage
            for name in _replaceable(folder, names, scenario):  # again, since the run may have taken hours
                (folder / name).unlink(missing_ok=True)
            for name in names:
                (stage / name).replace(folder / name)
    except BaseException:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise


def _replaceable(folder: Path, names: Sequence[str], scenario: Document) -> list[str]:
    """The earlier run's files. Those that are not among `names` go too, as they would pass for part of this run."""
    earlier = _earlier_run(folder)
    replayed = [scenario.folder / path for path in set(named_paths(scenario.data))]
    replaceable = []
    for name in dict.fromkeys([*earlier, *names]):
        path = folder / name
        if not os.path.lexists(path):
            continue
        if any(_same_file(path, other) for other in replayed):
            why = "which the scenario replays"
        elif name not in earlier or not path.is_file():
            why = "which is not from an earlier run"
        elif earlier[name] and earlier[name] != sha256(path):
            why = "which has been changed since an earlier run wrote it"
        else:
            replaceable.append(name)
            continue
        if name in names:
            reason, fix = f"the run would replace {path}, {why}", "Write to another folder, or move that file."
            raise RunError(Problem("would_overwrite", "", None, reason, fix))
    return replaceable


def _earlier_run(folder: Path) -> dict[str, str | None]:
    """Each file's digest, by name. Release 0.1 recorded none."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        meta = json.loads((folder / META).read_bytes())
        if meta["format"].startswith("homeostat-run/"):
            tables = filter(_TABLE_FILE.fullmatch, meta["files"])
            return {name: meta.get("sha256", {}).get(name) for name in tables} | {META: None}
    return {}


def _same_file(a: Path, b: Path) -> bool:
    try:
        return a.samefile(b)
    except (OSError, ValueError):
        return False


@contextmanager
def _stage(folder: Path) -> Iterator[Path]:
    """A run holds a lock in its stage for as long as it lives, so a stage without one was left by a killed run."""
    from filelock import FileLock

    for other in folder.glob(f".partial-{'?' * 8}"):
        with suppress(OSError):  # a lock that is held raises TimeoutError
            if not other.is_symlink() and all(map(_belongs_in_stage, other.iterdir())):
                with FileLock(other / _LOCK, timeout=0):
                    pass
                shutil.rmtree(other)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as stage, FileLock(Path(stage, _LOCK)):
        yield Path(stage)


def _belongs_in_stage(path: Path) -> bool:
    return path.name in {META, _LOCK} or bool(_TABLE_FILE.fullmatch(path.name))
