"""A transcript as part of a page.

Whichever agent made it, a transcript is Markdown in which each step is a heading and a fenced block. All of its text
is untrusted, so this takes the steps apart and escapes each line, and no Markdown in it is ever rendered.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from homeostat_stats._markup import escaped, folded, tag

_STEP = re.compile(r"^## ([^\n]+)\n\n(`{3,})(\w*)\n(.*?)\n\2$", re.MULTILINE | re.DOTALL)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_RESULT = "\n--- result ---\n"
_MOST_CHARACTERS = 6_000  # of one step
_MOST_STEPS = 150
_DIFF_LINES = (
    ("diff ", "file"),
    ("+++ ", "quiet"),
    ("--- ", "quiet"),
    ("index ", "quiet"),
    ("@@", "quiet"),
    ("+", "added"),
    ("-", "removed"),
)


@dataclass(frozen=True)
class _Step:
    heading: str
    language: str
    text: str


def rendered(file: Path) -> str:
    """Two blocks, so that the arms line up: the change at the first try, and then all that happened."""
    try:
        steps = list(_steps(file.read_text(encoding="utf-8", errors="replace")))
    except OSError as error:
        return tag("p", f"The transcript cannot be read: {error.strerror}.", "quiet")
    change = next((step for step in steps if step.language == "diff"), None)
    first = tag("h4", "Change at the first try") + _block(change.text, is_diff=True) if change else ""
    rest = [step for step in steps if step is not change]
    if (extra := len(rest) - _MOST_STEPS) > 0:
        rest[_MOST_STEPS // 2 : -_MOST_STEPS // 2] = [_Step("", "", f"[{extra:,} steps left out]")]
    return f'<div>{first}</div><div class="steps">{"".join(map(_step, rest))}</div>'


def _steps(text: str) -> Iterator[_Step]:
    """What stands between the steps, such as the title and the result, becomes a step without a heading."""
    end = 0
    for found in _STEP.finditer(text):
        if between := text[end : found.start()].strip():
            yield _Step("", "", between)
        yield _Step(found[1], found[3], found[4])
        end = found.end()
    if rest := text[end:].strip():
        yield _Step("", "", rest)


def _step(step: _Step) -> str:
    if not step.heading:
        lines = _shortened(step.text).splitlines()
        return "".join(tag("p", line.lstrip("# "), "quiet") for line in lines if line)
    if step.heading.startswith("Tool: "):
        arguments, _, result = f"\n{step.text}".partition(_RESULT)
        summary = f"{tag('b', step.heading.removeprefix('Tool: '))} {escaped(arguments.strip()[:100])}"
        return folded(summary, _block(arguments.strip()) + _block(result), "tool")
    return tag("h4", step.heading) + _block(step.text, is_diff=step.language == "diff")


def _block(text: str, *, is_diff: bool = False) -> str:
    def line(text: str) -> str:
        kind = next((kind for start, kind in _DIFF_LINES if text.startswith(start)), "") if is_diff else ""
        return tag("span", text, kind) if kind else escaped(text)

    lines = _COLOUR_CODE.sub("", _shortened(text)).expandtabs(4).split("\n")
    return "<pre>" + "\n".join(map(line, lines)) + "</pre>"


def _shortened(text: str) -> str:
    extra, half = len(text) - _MOST_CHARACTERS, _MOST_CHARACTERS // 2
    return text if extra <= 0 else f"{text[:half]}\n[{extra:,} characters left out]\n{text[-half:]}"
