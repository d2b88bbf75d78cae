"""Turns a file's bytes into text."""

import json
import math

from charset_normalizer import from_bytes


def decode(data: bytes) -> tuple[str, bool]:
    """The text, and whether it was Unicode and not Windows-1252.

    charset-normalizer's ranking takes some UTF-8 files with an Ä or a € for Windows-1252 or UTF-16. A one-byte sample
    turns the ranking off, so the first encoding that fits wins. Latin-1 fits the bytes that Windows leaves unused.
    """
    encodings = [json.detect_encoding(data).removesuffix("-sig"), "cp1252", "latin_1"]
    match = from_bytes(
        data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=encodings, preemptive_behaviour=False
    ).best()
    assert match is not None
    return str(match), match.encoding.startswith("utf")
