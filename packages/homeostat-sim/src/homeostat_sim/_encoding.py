"""Turns a file's bytes into text."""

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")


def decode(data: bytes) -> str:
    """Unicode in any of its encodings, or else Windows-1252."""
    if data.isascii() and b"\0" not in data:  # importing chardet takes longer than loading most plants
        return data.decode()
    import chardet

    found = chardet.detect(data, max_bytes=len(data), include_encodings=(*_UNICODE, "cp1252"))
    return data.decode(found["encoding"] or "utf-8", errors="replace")
