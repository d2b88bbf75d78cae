"""Reads a unified diff, as git or `diff -u` prints it."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from homeostat_rules._patterns import Line

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Change(NamedTuple):
    """`paths` has every file that is added, changed, renamed or deleted."""

    paths: list[str]
    added: list[Line]


def read_diff(diff: str) -> Change:
    paths, added, path = [], list[Line](), ""
    rows = (row.removesuffix("\r") for row in diff.split("\n"))  # splitlines would split at a form feed
    for row in rows:
        if row.startswith("diff --git "):
            # A binary or empty file is named only here. A renamed one has lines of its own below.
            both = row.removeprefix("diff --git ")
            old, new = _path(both[: len(both) // 2]), _path(both[len(both) // 2 + 1 :])
            paths += [new] if old == new else []
        elif row.startswith(("rename from ", "rename to ", "copy to ")):
            paths.append(_unquoted(row.split(" ", 2)[2]))
        elif row.startswith("--- "):
            path = _path(row[4:])
        elif row.startswith("+++ "):
            path = path if _path(row[4:]) == "/dev/null" else _path(row[4:])
            paths.append(path)
        elif hunk := _HUNK.match(row):
            added += _read_hunk(rows, path, int(hunk[1] or 1), int(hunk[2]), int(hunk[3] or 1))
    return Change(list(dict.fromkeys(paths)), added)


def _read_hunk(rows: Iterator[str], path: str, old: int, number: int, new: int) -> Iterator[Line]:
    """Goes by the hunk's counts, since an added line may itself look like a header."""
    while (old > 0 or new > 0) and (row := next(rows, None)) is not None:
        if row.startswith("+"):
            yield Line(path, number, row[1:].removeprefix("\ufeff"))
        if not row.startswith(("+", "\\")):
            old -= 1
        if not row.startswith(("-", "\\")):
            new, number = new - 1, number + 1


def _path(header: str) -> str:
    return re.sub(r"^[ab]/", "", _unquoted(header.partition("\t")[0]))


def _unquoted(name: str) -> str:
    """git puts an unusual name in quotes, with its bytes in octal."""
    if len(name) < 2 or name[0] != '"' or name[-1] != '"':
        return name
    escaped = name[1:-1].encode(errors="replace")
    return codecs.decode(escaped, "unicode_escape", "replace").encode("latin-1", "replace").decode(errors="replace")
