"""Remembers what a conversation has been told. Where nothing can be saved, the hook repeats itself."""

import fcntl
import json
import os
from collections.abc import Iterable
from contextlib import suppress

from homeostat_rules._cache import cache_folder
from homeostat_rules._render import tagged
from homeostat_rules._select import Match, within_budget

_OPENING = "The team that keeps this repository has recorded these rules for work in it:"
# What a conversation may be served, at about four characters a token. Guesses stop first, to leave room for the rest.
_BUDGET = {"near": 40_000, "path": 80_000, "always": 80_000}


class Conversation:
    """What one conversation has been told. It is locked while open, since tools that run at once have a hook each."""

    def __init__(self, name: str) -> None:
        self._file = os.path.join(cache_folder(), f"told-{name.encode(errors='replace').hex()[:240]}") if name else ""
        self._descriptor: int | None = None
        self.told: dict[str, int] = {}  # each with the characters that it took

    def __enter__(self) -> "Conversation":
        if self._file:
            with suppress(OSError, ValueError):
                os.makedirs(cache_folder(), mode=0o700, exist_ok=True)
                self._descriptor = os.open(self._file, os.O_RDWR | os.O_CREAT, 0o600)
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
                self.told = json.loads(os.read(self._descriptor, os.fstat(self._descriptor).st_size))
        return self

    def __exit__(self, *error: object) -> None:

        if self._descriptor is not None:
            with suppress(OSError):
                os.ftruncate(self._descriptor, os.pwrite(self._descriptor, json.dumps(self.told).encode(), 0))
            os.close(self._descriptor)

    def serve(self, candidates: Iterable[Match], characters: int) -> str:
        """A message with the first rules that are new to this conversation, and fit."""
        spent, new = sum(self.told.values()), dict[str, Match]()
        for match in candidates:
            if f"rule {match.rule.id}" not in self.told and spent < _BUDGET[match.why]:
                new.setdefault(match.rule.id, match)
        blocks = {f"rule {match.rule.id}": tagged(match.rule) for match in within_budget(new.values(), characters)}
        self.told |= {key: len(block) for key, block in blocks.items()}
        return "\n".join([_OPENING, *blocks.values()]) if blocks else ""
