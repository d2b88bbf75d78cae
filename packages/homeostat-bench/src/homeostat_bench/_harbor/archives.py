"""The tar files that go to a container, and those that come back, which an agent may have tampered with."""

import io
import os
import stat
import tarfile
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from homeostat_bench._core.arm import Fixture
from homeostat_bench._system.checkout import Checkout
from homeostat_bench._system.files import is_plain_file, make_room
from homeostat_bench._system.history import History
from homeostat_bench._system.patches import LARGEST_FILE
from homeostat_bench._system.snapshot import Snapshot, differences, is_storable, snapshot

GIT_INDEX = ".git/index"
_CLOCK_TICK_S = 0.02


def pack_checkout(folder: Path, archive: Path, later: History | None = None) -> None:
    """As `work/NAME`, with the history that it borrows inside. Only a grader's copy also gets a `later` one."""
    place, stores = PurePosixPath("work", folder.name), {}

    def own(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        if not entry.name.endswith("/.git/objects/info/alternates"):
            return entry
        path = PurePosixPath(entry.name)
        stores[Path(os.fsdecode((folder / path.relative_to(place)).read_bytes()))] = path.parents[1]
        return None

    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(folder, str(place), filter=own)
        for path, inner in (("", later), *later.nested()) if later else ():
            stores[inner.store / "objects"] = place / path / ".git/objects"
        for store, objects in stores.items():
            for pack in sorted(store.glob("pack/*")):
                tar.add(pack, str(objects / "pack" / pack.name), filter=own)


def tar_of(files: Mapping[str, Fixture | bytes], *, compressed: bool = False) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz" if compressed else "w") as tar:
        for path, given in files.items():
            file = given if isinstance(given, Fixture) else Fixture(Path(path), given)
            entry = tarfile.TarInfo(path)
            entry.mode, entry.mtime = 0o755 if file.executable else 0o644, int(time.time())
            if file.link:
                entry.type, entry.linkname = tarfile.SYMTYPE, os.fsdecode(file.content)
            else:
                entry.size = len(file.content)
            tar.addfile(entry, io.BytesIO(file.content))
    return buffer.getvalue()


def overlay(name: str, files: Mapping[str, Fixture | None]) -> dict[str, bytes]:
    """What `lay NAME` needs in a container, to do there what `lay_over` does here."""
    removed = b"".join(os.fsencode(path) + b"\0" for path in files)
    return {f"{name}.removed": removed, f"{name}.tar": tar_of({path: file for path, file in files.items() if file})}


def read_files(folder: Path, paths: Iterable[str]) -> dict[str, Fixture | None]:
    """None for a path at which there is no file or link."""

    def read(file: Path) -> Fixture | None:
        if file.is_symlink():
            return Fixture(file, os.fsencode(file.readlink()), link=True)
        return Fixture(file, file.read_bytes(), bool(file.stat().st_mode & stat.S_IXUSR)) if file.is_file() else None

    return {path: read(folder / path) for path in paths}


def changes(folder: Path, before: Snapshot) -> dict[str, Fixture | None]:
    now = snapshot(folder)
    touched = (path for path in differences(before, now) if is_storable(now.get(path)) or path not in now)
    return read_files(folder, sorted(touched))


def mirror(archive: IO[bytes], made: Checkout, earlier: Sequence[str] = ()) -> list[str]:
    """Make the checkout what a container's `pack` found there, and return those paths.

    `earlier` are the paths of the archive before this one. A file that is the same is left untouched.
    """
    folder, found = made.folder, []
    time.sleep(_CLOCK_TICK_S)  # or a file that was only just written could be replaced without its status changing
    with tarfile.open(fileobj=archive, mode="r|gz") as tar:
        for entry in tar:
            path = PurePosixPath(entry.name)
            is_gits = any(part.casefold() == ".git" for part in path.parts)
            if not _stays_inside(path) or (is_gits and not (str(path) == GIT_INDEX and entry.isfile())):
                continue
            if entry.issym():
                if not _is_link_to(folder / path, entry.linkname):
                    make_room(folder, path).symlink_to(entry.linkname)
            elif entry.isfile() and (content := tar.extractfile(entry)):
                _write(folder, path, content, entry)
            else:
                continue
            found.append(str(path))
    present = snapshot(folder)
    for gone in {*made.past.blobs, *earlier}.difference(found):
        if is_storable(present.get(gone)):
            (folder / gone).unlink()
    return found


def _stays_inside(path: PurePosixPath) -> bool:
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def _is_link_to(file: Path, target: str) -> bool:
    return file.is_symlink() and os.readlink(file) == target  # noqa: PTH115 (a Path would drop a final slash)


def _write(folder: Path, path: PurePosixPath, content: IO[bytes], entry: tarfile.TarInfo) -> None:
    file, executable = folder / path, bool(entry.mode & stat.S_IXUSR)
    if is_plain_file(file, folder) and not file.is_symlink() and file.stat().st_size == entry.size:
        data = content.read()
        if data == file.read_bytes() and executable == bool(file.stat().st_mode & stat.S_IXUSR):
            return
        content = io.BytesIO(data)
    with make_room(folder, path).open("wb") as stream:
        if entry.size <= LARGEST_FILE or str(path) == GIT_INDEX:
            stream.write(content.read())
        else:
            stream.truncate(entry.size)  # it will be left out of the change, so only its size matters
    file.chmod(0o755 if executable else 0o644)


def unpack_reports(archive: bytes, root: Path, there: str) -> None:
    """Lay test reports under `root`, as if the tests had run here and not under the path `there`."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for entry in tar:
            if entry.isfile() and _stays_inside(PurePosixPath(entry.name)) and (content := tar.extractfile(entry)):
                make_room(root, entry.name).write_bytes(content.read().replace(os.fsencode(there), os.fsencode(root)))
