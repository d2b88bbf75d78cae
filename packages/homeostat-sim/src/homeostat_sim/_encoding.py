"""Turns a file's bytes into text."""

import math

from charset_normalizer import from_bytes

_WITH_BYTE_ORDER_MARK = ["utf_16", "utf_32"]
_WIDE = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
# Latin-1 is Windows-1252 for a file with one of the five bytes that Windows leaves unassigned.
_NARROW = ["utf_8", "cp1252", "latin_1"]


def decode(data: bytes) -> tuple[str, bool]:
    """The text, and whether it was Unicode and not Windows-1252. Bytes that are no text come back with NULs in them.

    The library's own ranking takes some short files with one ° or é for UTF-16 or Windows-1252. So wide encodings are
    offered only where the first character has a zero byte, and of the narrow ones the first that fits wins.
    """
    encodings = _WITH_BYTE_ORDER_MARK + (_WIDE if 0 in data[:2] else _NARROW)
    matches = from_bytes(data, steps=1, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda each: _NARROW.index(each.encoding) if each.encoding in _NARROW else 0, default=None)
    return ("\0", False) if match is None else (str(match), match.encoding.startswith("utf"))
