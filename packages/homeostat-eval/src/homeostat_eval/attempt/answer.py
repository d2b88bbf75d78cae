"""The rule for which of the things that an assistant has left counts as its answer."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

_CODE_BLOCK = re.compile(r"^( *)(`{3,}|~{3,})[^\n`]*\n(.*?)^ *\2", re.M | re.S)


class Desk(Protocol):
    """One attempt's scratch folder, which has watched what the assistant wrote. Empty bytes stand for nothing."""

    @property
    def work(self) -> Path:
        """The folder in it where the assistant works."""

    @property
    def env(self) -> Mapping[str, str]: ...

    def require_watched(self, *, after_a_call: bool) -> None:
        """Raise if the first draft may go unseen: `BenchError` after a free trial, and `Stopped` after a call."""

    def first_draft(self) -> bytes: ...

    def answer(self) -> bytes:
        """The file that the prompt names, as it is now."""

    def saved(self) -> list[bytes]:
        """The file that the prompt names, and then the other scenarios in the folder, the newest first."""

    def last_handed_in(self) -> bytes:
        """To a tool, as text."""

    def sections(self, content: bytes) -> set[str]:
        """A scenario's top-level keys. None for what is no scenario."""


def final_answer(desk: Desk, reply: str) -> bytes:
    """The answer that the assistant left, also where it put it in another place than it was told."""
    blocks = [_dedent(body, indent).encode(errors="replace") for indent, _, body in _CODE_BLOCK.findall(reply)]
    blocks = blocks[::-1] or [*filter(desk.sections, [reply.encode(errors="replace")])]
    # A reply may also quote just the lines that it changed.
    checked = desk.last_handed_in()
    whole = [block for block in blocks if not desk.sections(block) <= desk.sections(checked) - {"duration"}]
    return next((content for content in (*desk.saved(), *whole, checked, *blocks) if content.strip()), b"")


def _dedent(body: str, indent: str) -> str:
    return "".join(line.removeprefix(indent) for line in body.splitlines(keepends=True))
