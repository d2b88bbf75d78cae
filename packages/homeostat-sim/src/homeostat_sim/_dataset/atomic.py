"""Replaces a file in one step."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, scratch: Path) -> Iterator[Path]:
    """Yields a path in `scratch` to write, which then takes the place of `path`. The caller clears `scratch`."""
    partial = scratch / uuid.uuid4().hex
    yield partial
    partial.replace(path)
