"""The folder of a data set, which one process at a time may write.

A member exists once its receipt does. Its files are moved into place first, under names that depend on the member
alone, so a kill at any moment leaves at worst files that the next run replaces.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from homeostat_sim._dataset.atomic import replacing
from homeostat_sim._dataset.model import SERIES, TWIN_SERIES, DatasetError, Member, Receipt

MANIFEST = "manifest.json"
_MEMBER = f"p{'[0-9]' * 7}-h{'[0-9]' * 6}"


class Store:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self.scratch, self._receipts = folder, scratch, folder / ".state" / "receipts"

    def file(self, series: str, member: Member) -> Path:
        return self.folder / series / f"{member.name}.parquet"

    def members_with_files(self) -> Iterator[Member]:
        for series in SERIES + TWIN_SERIES:
            yield from (Member.named(path.name) for path in (self.folder / series).glob(f"{_MEMBER}.parquet"))

    def receipts(self) -> Iterator[Receipt]:
        """In the order of their members. One that is damaged, or whose files are, does not count."""
        for name in sorted(path.name for path in self._receipts.glob(f"{_MEMBER}.json")):
            try:
                receipt = Receipt(**json.loads((self._receipts / name).read_bytes()))
                sizes = {series: self.file(series, receipt.member).stat().st_size for series in receipt.sizes}
            except (FileNotFoundError, ValueError, TypeError):
                continue
            if sizes == receipt.sizes:
                yield receipt

    def forget_all_but(self, members: set[Member]) -> None:
        for path in list(self._receipts.glob(f"{_MEMBER}.json")):
            if Member.named(path.name) not in members:
                path.unlink()

    def commit(self, receipt: Receipt) -> None:
        """Take over the files that a worker left in `scratch/<member>`."""
        member, stage = receipt.member, self.scratch / receipt.member.name
        for series in SERIES + TWIN_SERIES:
            path = self.file(series, member)
            if series in receipt.sizes:
                path.parent.mkdir(exist_ok=True)
                (stage / f"{series}.parquet").replace(path)
            else:
                path.unlink(missing_ok=True)
        self._receipts.mkdir(exist_ok=True)
        self.write_json(self._receipts / f"{member.name}.json", vars(receipt))
        shutil.rmtree(stage, ignore_errors=True)

    def write_json(self, path: Path, value: Any, indent: int | None = None) -> None:
        with replacing(path, self.scratch) as partial:
            partial.write_text(json.dumps(value, indent=indent, allow_nan=False) + "\n", encoding="utf-8")


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """The lock ends with the process, however that ends."""
    if folder.exists() and not folder.is_dir():
        raise DatasetError("not_a_dataset", f"{folder} is a file", "Name a new or empty folder.")
    names = [path.name for path in folder.iterdir() if not path.name.startswith(".")] if folder.exists() else []
    if names and MANIFEST not in names:
        raise DatasetError("not_a_dataset", f"{folder} holds other files", "Name a new or empty folder.")
    read_manifest(folder)  # refuses a manifest that is someone else's, before anything is written
    work = folder / ".state" / "work"
    work.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(work.parent / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        fix = "Wait for it to end, or name another folder."
        raise DatasetError("busy", f"another process is writing to {folder}", fix) from None
    try:
        _clear(work)
        work.mkdir(exist_ok=True)
        # A new name each time, in case a worker of a killed run has not yet ended.
        yield Store(folder, Path(tempfile.mkdtemp(dir=work)).absolute())
    finally:
        _clear(work)
        lock.release()


def _clear(work: Path) -> None:
    """Removes only the scratch folders that runs made."""
    for scratch in work.glob(f"tmp{'?' * 8}"):
        shutil.rmtree(scratch, ignore_errors=True)
    with suppress(OSError):
        work.rmdir()


def read_manifest(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        manifest = None
    if not isinstance(manifest, dict) or not str(manifest.get("format")).startswith("homeostat-dataset/"):
        reason = f"{folder / MANIFEST} is not the manifest of a data set"
        raise DatasetError("not_a_dataset", reason, "Name a new or empty folder.")
    return manifest
