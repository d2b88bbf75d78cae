"""The patterns of checks. They have Python's syntax, and run in `regex`, which can stop a slow search."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from homeostat_rules._rule import Invalid

if TYPE_CHECKING:
    from regex import Pattern

_LONGEST = 2_000
_MOST_REPEATS = 20_000
_BATCH = 100


class Line(NamedTuple):
    """A line that a change adds, with its number in the new file."""

    path: str
    number: int
    text: str


@lru_cache(maxsize=50_000)  # `regex` keeps 500, and each is needed twice: to read a rule, and to check it
def compile_pattern(text: str) -> "Pattern[str]":
    """Raises Invalid."""
    import regex

    if "\b" in text:
        raise Invalid("in double quotes, YAML reads \\b as a backspace", "Put the pattern in single quotes.")
    # `regex` unrolls counted repeats as it compiles, so nested ones could fill the memory.
    of_groups = math.prod(int(count) or 1 for count in re.findall(r"\)\{(\d+)", text[:_LONGEST]))
    of_others = max(map(int, re.findall(r"(?<!\))\{(\d+)", text[:_LONGEST])), default=0) or 1
    if len(text) > _LONGEST or of_groups * of_others > _MOST_REPEATS:
        fix = f"Keep it under {_LONGEST:,} characters and {_MOST_REPEATS:,} counted repeats."
        raise Invalid("this pattern is too large", fix)
    # To `regex`, {e} asks for fuzzy matching. To `re`, and to anyone who looks for an f-string, it is text.
    plain = re.sub(r"(\\[pPN]\{|\\.)|\{(?!\d+,?\d*\}|,\d*\})", lambda found: found[1] or r"\{", text)
    try:
        return regex.compile(plain, regex.MULTILINE | regex.VERSION0)
    except (regex.error, RecursionError, ValueError, LookupError) as error:
        fix = "Put a backslash before each of ( ) [ * + ? that stands for itself."
        raise Invalid(f"this is not a regular expression: {error}", fix) from None


def needed_words(pattern: str) -> tuple[str, ...]:
    """Words of which every match holds at least one; the empty word if that is not certain.

    Looking for them first spares most edits the import of `regex`, and the loading of every pattern.
    """
    # Flags, escapes with arguments and unusual sets all change what the letters after them mean.
    if re.search(r"\(\?(?![:=!<>])|\(\*|\\[^\WbBdDsSwWnt]|\[\^?[]:]", pattern):
        return ("",)
    outline = re.sub(r"\\.|\[(\\.|[^]\\])*\]", ".", pattern, flags=re.S)
    while outline != (outline := re.sub(r"\([^()]*\)", ".", outline)):
        pass
    certain = re.sub(r"\w?([*?]|\{[\d,]*\})", ".", outline)
    branches = certain.split("|")
    return tuple(max(re.findall(r"\w+", branch), key=len, default="") for branch in branches)


class AddedLines:
    """Lines to search. Each is searched alone, as by grep, unless the pattern speaks of line breaks."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        batches = (lines[start : start + _BATCH] for start in range(0, len(lines), _BATCH))
        self._batches = [(batch, "\n".join(line.text for line in batch)) for batch in batches]

    def find(self, pattern: "Pattern[str]", seconds: float) -> list[Line]:
        """The lines on which a match starts. Raises TimeoutError after about `seconds` of this thread's time."""
        deadline = time.thread_time() + seconds
        if re.search(r"\\n|\n|\(\?[a-z]*s", pattern.pattern):
            return list(dict.fromkeys(self._across_lines(pattern, seconds, deadline)))
        # One search can rule out a batch of lines, unless the pattern looks past the ends of its match.
        can_batch = not re.search(r"\(\?[<!>]|\\[AZz]|[*+?}]\+", pattern.pattern)
        found = []
        for batch, text in self._batches:
            _watch(deadline)
            try:
                if can_batch and not pattern.search(text, timeout=seconds / 20):
                    continue
            except TimeoutError:
                can_batch = False  # it may still be quick on single lines
            for line in batch:
                if pattern.search(line.text, timeout=seconds):
                    found.append(line)
                _watch(deadline)
        return found

    def _across_lines(self, pattern: "Pattern[str]", seconds: float, deadline: float) -> Iterator[Line]:
        runs: dict[tuple[str, int], list[Line]] = {}
        for position, line in enumerate(self.lines):  # in a run of neighbours, this difference is constant
            runs.setdefault((line.path, line.number - position), []).append(line)
        for run in runs.values():
            text, row, last = "\n".join(line.text for line in run), 0, 0
            for found in pattern.finditer(text + "\n", timeout=seconds):
                row, last = row + text.count("\n", last, found.start()), found.start()
                yield run[row]
                _watch(deadline)
            _watch(deadline)


def _watch(deadline: float) -> None:
    if time.thread_time() > deadline:
        raise TimeoutError
