"""Keeps a folder's index between the hook's calls, in the user's cache folder."""

import os
import pickle
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

from homeostat_rules._folder import Project, rule_files
from homeostat_rules._render import tagged
from homeostat_rules._select import Index

if TYPE_CHECKING:
    from regex import Pattern

_KEPT_SECONDS = 30 * 86_400
_CLOCK_TICK_NS = 20_000_000


class Prepared(NamedTuple):
    """A folder's index, and its patterns. Each is pickled alone, so that only an edit pays for importing `regex`."""

    rules: Index
    patterns: dict[str, bytes]
    needed: dict[str, tuple[str, ...]]

    def may_match(self, pattern: str, text: str) -> bool:
        return any(word in text for word in self.needed[pattern])

    def pattern(self, text: str) -> "Pattern[str]":
        compiled: Pattern[str] = pickle.loads(self.patterns[text])
        return compiled


def prepared(folder: str) -> Prepared:
    """The folder's good rules. They are read again when any of its files has changed. Raises OSError."""
    stamp, newest = _stamp(folder)
    file = os.path.join(cache_folder(), f"index-{crc32(os.fsencode(folder)):08x}")
    with suppress(Exception), open(file, "rb") as stream:  # a damaged pickle may raise anything
        if os.fstat(stream.fileno()).st_uid == os.getuid() and pickle.load(stream) == stamp:
            saved: Prepared = pickle.load(stream)
            return saved
    # A file's times move in ticks, so one that was only just written could change again unnoticed.
    is_settled = abs(time.time_ns() - newest) > _CLOCK_TICK_NS
    fresh = _prepare(folder)
    if is_settled:
        with suppress(OSError):
            os.makedirs(cache_folder(), mode=0o700, exist_ok=True)
            with open(f"{file}.{os.getpid()}", "wb") as partial:
                pickle.dump(stamp, partial)
                pickle.dump(fresh, partial)
            os.replace(partial.name, file)
    return fresh


def search_rules(project: Project, text: str, paths: Sequence[str] = ()) -> str:
    """The selected rules as an agent reads them, by way of the saved index. Raises OSError."""
    return "\n".join(tagged(match.rule) for match in prepared(project.folder).rules.select(text, paths))


def _stamp(folder: str) -> tuple[list[object], int]:
    """All that a saved index depends on, which includes the code that made it; and the time of the last change."""
    regex = PathFinder.find_spec("regex")
    stamp: list[object] = [folder, sys.version, regex and regex.origin and os.stat(regex.origin).st_ctime_ns]
    with os.scandir(os.path.dirname(__file__)) as modules:
        stamp.append(max(module.stat().st_ctime_ns for module in modules if module.name.endswith(".py")))
    newest = 0
    for entry in rule_files(folder):
        with suppress(OSError):  # a broken link
            status = entry.stat()
            stamp += (entry.path, status.st_size, status.st_ctime_ns, status.st_ino)
            newest = max(newest, status.st_ctime_ns)
    return stamp, newest


def _prepare(folder: str) -> Prepared:
    from homeostat_rules._patterns import compile_pattern, needed_words
    from homeostat_rules._read import load_rules

    rules = load_rules(folder).rules
    checks = [rule.check for rule in rules if rule.check and rule.check.kind in ("forbid", "require")]
    texts = {text for check in checks for text in (check.value, check.when) if text}
    patterns = {text: pickle.dumps(compile_pattern(text)) for text in texts}
    return Prepared(Index(rules), patterns, {text: needed_words(text) for text in texts})


def cache_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "homeostat", "rules")


def remove_old_files() -> None:
    with suppress(OSError), os.scandir(cache_folder()) as entries:
        for entry in entries:
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                os.unlink(entry.path)
