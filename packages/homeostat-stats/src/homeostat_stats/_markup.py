"""The only way by which text enters a page."""

import html

from homeostat_stats._layout import CODE, one_line


def escaped(text: str) -> str:
    return html.escape(one_line(text))


def tag(name: str, text: str, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ""
    return f"<{name}{attribute}>{escaped(text)}</{name}>"


def prose(name: str, text: str, kind: str = "") -> str:
    """A sentence of the report's own, in which backticks mark the name of an arm or a command."""
    return CODE.sub(r"<code>\1</code>", tag(name, text, kind))


def folded(summary: str, content: str, kind: str = "", *, is_open: bool = False) -> str:
    """`summary` and `content` are markup already."""
    return f'<details class="{kind}"{" open" if is_open else ""}><summary>{summary}</summary>{content}</details>'
