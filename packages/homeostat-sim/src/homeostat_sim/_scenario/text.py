"""From a file's bytes to the YAML text in it. Line numbers are preserved."""

import re
import sys
from pathlib import Path

from homeostat_sim import _encoding, _limits
from homeostat_sim._problems import Invalid

_FENCE = re.compile(r"(```+|~~~+)[ \t]*[\w-]*[ \t]*")
_INVISIBLE = {0xA0: " ", 0x2007: " ", 0x2009: " ", 0x202F: " ", 0x200B: None, 0xFEFF: None}


def read_bytes(path: str) -> bytes:
    try:
        if path == "-":
            return sys.stdin.buffer.read(_limits.FILE_BYTES + 1)
        with Path(path).open("rb") as file:
            return file.read(_limits.FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise Invalid("unreadable", f"cannot read {path}: {why}", "Give the path of a YAML or JSON file.") from None


def decode(raw: bytes) -> str:
    if len(raw) > _limits.FILE_BYTES:
        reason = f"the file is larger than the limit of {_limits.FILE_BYTES // 10**6} MB"
        raise Invalid("limit", reason, "Split it, or keep long series in a CSV file read by a `file` source.")
    return re.sub(r"\r\n?", "\n", _encoding.decode(raw)).translate(_INVISIBLE)


def unfence(text: str) -> tuple[str, int | None]:
    """Blank all that is outside a Markdown fence. Also returns the fence's line, if there is one."""
    lines = text.split("\n")
    fences = [i for i, line in enumerate(lines) if _FENCE.fullmatch(line)]
    if not fences:
        return text, None
    if len(fences) > 2:
        raise Invalid("fence", "the file holds several Markdown code blocks", "Keep one, and remove its ``` lines.")
    first, last = fences[0], fences[1] if len(fences) == 2 else len(lines)
    for i, line in enumerate(lines):
        if not first <= i <= last and re.match(r"[a-z_]+:( |$)", line):
            reason = f"line {i + 1} looks like part of the file but is outside its Markdown code block"
            raise Invalid("fence", reason, "Remove the ``` lines and any prose.")
    return "\n" * (first + 1) + "\n".join(lines[first + 1 : last]) + "\n", first + 1
