"""Writes files in one step, and never over one that is the user's."""

import errno
import os
from pathlib import Path

PLOT_SIGNATURE = b"Drawn by Homeostat"  # the Creator in a picture's metadata


class ForeignFile(FileExistsError):
    """A file is in the way that the command did not write."""


def check_output(path: Path, signature: bytes) -> None:
    """Raises ForeignFile unless the file is new, empty, or an earlier output of the same kind.

    `signature` is what every such output holds, such as the name of its format.
    """
    if path.is_file() and path.stat().st_size and signature not in path.read_bytes():
        raise ForeignFile(errno.EEXIST, "it exists, and is not an earlier output of this command", str(path))


def save_output(path: Path, content: bytes, signature: bytes) -> None:
    """Write a file that the user named. Call `check_output` first too, if the content takes long to make."""
    check_output(path, signature)
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(content)
    else:
        write_atomically(Path(os.path.realpath(path)), content)


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    """Replace whatever is there. A reader, or a later run after a crash, sees the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.urandom(8).hex()}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            partial.chmod(mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
