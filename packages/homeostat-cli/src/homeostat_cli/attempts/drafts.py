"""Captures an attempt's first draft: the first scenario that the assistant writes or hands to a tool.

Whatever could give feedback offers what it is about to see, and the first offer is kept. Run as a
module, this is the Claude Code hook that does so before every tool call.
"""

import hashlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from homeostat_cli.plugin.recognise import MOST_BYTES, SUFFIXES, is_scenario, read_file

VARIABLE = "HOMEOSTAT_DRAFTS"
ANSWER = "scenario.yaml"

_READ_NO_SCENARIO = {"describe", "examples", "guide", "schema", "skill", "plugin", "mcp", "eval", "bench"}
_FEEDBACK_TOOL = re.compile(r"(.*homeostat__)?(validate|explain|diagnose)")
_MOST_FILES = 2_000


@dataclass(frozen=True)
class Drafts:
    """One attempt's scratch folder. The assistant works in `work`, and what is captured lies outside that."""

    root: Path

    @classmethod
    def create(
        cls, root: Path, examples: Iterable[str] = (), *, given: Iterable[bytes] = (), answer: str = ANSWER
    ) -> "Drafts":
        """An unchanged copy of one of the `examples`, or of a file that was `given`, is not the assistant's draft."""
        drafts = cls(root)
        drafts.work.mkdir()
        (root / "examples").write_text("\n".join(_digest(text.encode()) for text in examples))
        (root / "given").write_text("\n".join(map(_digest, given)))
        (root / "answer").write_text(answer)
        return drafts

    @classmethod
    def of_this_attempt(cls) -> "Drafts | None":
        root = os.environ.get(VARIABLE)
        return cls(Path(root)) if root and Path(root, "examples").is_file() else None

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def first(self) -> bytes:
        return self._own("first")

    @property
    def hook_ran(self) -> bool:
        return (self.root / "hooked").exists()

    def offer(self, content: bytes) -> None:
        if content.strip() and _digest(content).encode() not in self._own("examples") + self._own("given"):
            with suppress(FileExistsError), (self.root / "first").open("xb") as file:
                file.write(content)

    def look(self) -> None:
        """Offer what has been written so far, by whatever means."""
        if not self.first:
            for content in (self.answer(), *self.others()):
                self.offer(content)

    def answer(self) -> bytes:
        return self._read(self.work / self._own("answer").decode(errors="replace"))

    def others(self) -> list[bytes]:
        """The scenarios in the folder under any name, oldest first."""
        files = [file for file in islice(self.work.rglob("*"), _MOST_FILES) if file.suffix.lower() in SUFFIXES]
        found = filter(is_scenario, map(self._read, sorted(files, key=lambda file: file.lstat().st_mtime_ns)))
        return [content for content in found if _digest(content).encode() not in self._own("given")]

    def _own(self, name: str) -> bytes:
        """An assistant with a shell could have put a link there, to what its sandbox hides."""
        return b"" if (self.root / name).is_symlink() else read_file(self.root / name)

    def _read(self, file: Path) -> bytes:
        inside = Path(os.path.realpath(file)).is_relative_to(self.work.resolve())
        return read_file(file) if inside else b""

    def before_tool(self, tool: str, arguments: Mapping[str, Any]) -> None:
        """Offer what a call that is about to be made holds."""
        self.look()
        if text := _handed_in(tool, arguments):
            (self.root / "last").unlink(missing_ok=True)
            with suppress(FileExistsError), (self.root / "last").open("xb") as file:
                file.write(text)
            self.offer(text)
        for name, value in arguments.items():
            if isinstance(value, str) and name == "path" and _FEEDBACK_TOOL.fullmatch(tool):
                self.offer(read_file(self.work / value))
            elif isinstance(value, str) and tool.startswith("mcp__") and is_scenario(_bytes(value)):
                self.offer(_bytes(value))

    def last_handed_in(self) -> bytes:
        return self._own("last")


def before_command(arguments: Sequence[str]) -> None:
    """During an attempt, offer what the `homeostat` command is about to read.

    No hook sees inside a shell command that writes a draft, validates it and changes it.
    """
    drafts = Drafts.of_this_attempt()
    words = [word for word in arguments if word == "-" or not word.startswith("-")]
    if not drafts or not words or words[0] in _READ_NO_SCENARIO or {"-h", "--help"} & {*arguments}:
        return
    drafts.look()
    for word in words[1:]:
        if not drafts.first:
            stream = re.fullmatch(r"-|/dev/stdin|/(?:dev|proc/self)/fd/(\d{1,4})", word)
            drafts.offer(_peek(int(stream[1] or 0)) if stream else read_file(Path(word)))


def _peek(descriptor: int) -> bytes:
    """Read a stream, and leave a file with the same content in its place."""
    try:
        with open(descriptor, "rb", closefd=False) as stream:
            content = stream.read(MOST_BYTES)
    except OSError:
        return b""
    with tempfile.TemporaryFile() as copy:
        copy.write(content)
        copy.seek(0)
        os.dup2(copy.fileno(), descriptor)
    return content


def _handed_in(tool: str, arguments: Mapping[str, Any]) -> bytes:
    text = arguments.get("text")
    return _bytes(text) if isinstance(text, str) and _FEEDBACK_TOOL.fullmatch(tool) else b""


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _digest(content: bytes) -> str:
    return hashlib.sha256(b" ".join(content.split())).hexdigest()


def _hook(drafts: Drafts, event: Mapping[str, Any]) -> None:
    (drafts.root / "hooked").touch()
    if isinstance(event.get("tool_input"), dict):
        drafts.before_tool(event["tool_name"], event["tool_input"])


if __name__ == "__main__":
    _hook(Drafts(Path(sys.argv[1])), json.loads(sys.stdin.buffer.read()))
