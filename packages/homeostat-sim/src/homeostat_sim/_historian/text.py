"""From a path to text."""

import json
import stat
from pathlib import Path

from homeostat_sim._historian.model import HistoryError

MAX_BYTES = 50 * 2**20
MAX_LINES = 1_000_000
_SAVE_AS_CSV = "save it as CSV, in UTF-8"


def read_text(path: Path, notes: list[str]) -> str:
    data = _read_bytes(path)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise HistoryError("this is a workbook or an archive, not a CSV file", _SAVE_AS_CSV)
    try:
        # The standard library's one detector of UTF-8, -16 and -32, with or without a byte order mark.
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
        notes.append("the file is not Unicode, and is read as Windows-1252")
    text = text.rstrip("\0\x1a")
    if "\0" in text:
        raise HistoryError("this is not a text file", _SAVE_AS_CSV)
    if not text.strip():
        raise HistoryError("the file is empty", "export it again, with a header row and the values")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        raise HistoryError(f"the file has over {MAX_LINES:,} lines", "export a shorter period or fewer samples")
    return text


def _read_bytes(path: Path) -> bytes:
    try:
        # Opening a pipe or a device could wait for ever.
        if not stat.S_ISREG(path.stat().st_mode):
            raise HistoryError("this is not a regular file", "set `path` to a CSV file")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise HistoryError(
            f"the file cannot be read ({why})", "check `path`, which is relative to the scenario"
        ) from None
    if len(data) > MAX_BYTES:
        raise HistoryError(f"the file is over {MAX_BYTES >> 20} MB", "export fewer tags or a shorter period")
    return data
