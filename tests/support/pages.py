"""The code blocks of the manual, for tests that follow it."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


def session(page, start="", end=None):
    """The shell commands between two headings as one script, and the lines of output that the page shows for them."""
    text = (ROOT / page).read_text(encoding="utf-8")
    text = text[text.index(start) : end and text.index(end)]
    commands, shown = [], set()
    for language, block in re.findall(r"^```(sh|console)\n(.*?)^```", text, re.M | re.S):
        for line in block.splitlines():
            if language == "sh" or line.startswith("$ "):
                commands.append(line.removeprefix("$ "))
            elif line != "...":
                shown.add(line)
    return "\n".join(commands), shown
