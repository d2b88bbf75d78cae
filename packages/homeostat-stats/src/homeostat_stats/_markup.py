"""The only way by which text enters a page."""

import html

from homeostat_stats._layout import one_line


def escaped(text: str) -> str:
    return html.escape(one_line(text))


def tag(name: str, text: str, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ""
    return f"<{name}{attribute}>{escaped(text)}</{name}>"
