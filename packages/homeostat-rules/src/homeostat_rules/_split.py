"""Splits an instruction file's Markdown into the texts of rules.

A rule is one item of a bulleted list, or else the prose under a heading, or a paragraph that has no heading. Code,
tables and quotes stay with what they follow. Each rule is given its headings and the line that leads in to its list,
so that it can be read alone.
The text is only ever cut between lines, and every line goes into some rule.
"""

import re
from statistics import median
from typing import NamedTuple

from markdown_it import MarkdownIt

_FEWEST_WORDS = 4  # a list of shorter items names things, such as a stack's libraries, and stays whole
_LONGEST_LEAD_IN = 300
_EXAMPLE = re.compile(r"\W*(examples?|good|bad|do|don'?t|correct|incorrect|wrong|before|after|why|rationale)\W*", re.I)


class Piece(NamedTuple):
    """`name` is the part of the text that tells it from its neighbours."""

    name: str
    text: str


class _Block(NamedTuple):
    kind: str
    text: str
    level: int  # of a heading
    items: list[str]  # of a bulleted list


def split_markdown(source: str) -> list[Piece]:
    pieces, headings, body = list[Piece](), list[_Block](), list[_Block]()
    for block in _blocks(source):
        if not block.level or (body and _EXAMPLE.fullmatch(block.text.strip())):
            body.append(block)
            continue
        # A heading with nothing under it may be a rule in itself.
        if body or (headings and block.level <= headings[-1].level):
            pieces += _section(headings, body)
        headings, body = [*(each for each in headings if each.level < block.level), block], []
    return pieces + _section(headings, body)


def _blocks(source: str) -> list[_Block]:
    lines = source.split("\n")
    tokens = MarkdownIt("commonmark").disable(["inline", "lheading"]).parse(source)
    starts: list[tuple[int, str, int, list[int]]] = []
    for token in tokens:
        if token.map and token.level == 0:
            level = int(token.tag[1]) if token.type == "heading_open" else 0
            starts.append((token.map[0], token.type, level, []))
            if level:  # link definitions make no token, and must not become part of a heading
                starts.append((token.map[1], "rest", 0, []))
        elif token.map and token.level == 1 and starts[-1][1] == "bullet_list_open":
            starts[-1][3].append(token.map[0])
    starts.insert(0, (0, "rest", 0, []))
    blocks = []
    for (start, kind, level, items), end in zip(starts, [*(each[0] for each in starts[1:]), len(lines)], strict=True):
        texts = ["\n".join(lines[a:b]).rstrip() for a, b in zip(items, [*items[1:], end], strict=False)]
        if (text := "\n".join(lines[start:end]).strip("\n").rstrip()) and kind != "hr":
            blocks.append(_Block(kind, text, level, texts))
        elif rest := text.partition("\n")[2].strip():
            blocks.append(_Block("rest", rest, 0, []))
    return blocks


def _section(headings: list[_Block], body: list[_Block]) -> list[Piece]:
    titles = [title for each in headings if (title := re.sub(r"^\s*#+|\s#+$", "", each.text).strip())]
    groups: list[tuple[str, list[str]]] = []  # each with its name, which prose takes from its heading
    for position, block in enumerate(body):
        previous = body[position - 1] if position else None
        if _is_list_of_rules(block):
            lead_in = [groups[-1][1].pop()] if previous and _leads_in(previous) else []
            groups += [(item, [*lead_in, item]) for item in block.items]
        elif not groups or (_opens_prose(body, position) and (groups[-1][0] or not titles)):
            groups.append(("", [block.text]))
        else:
            groups[-1][1].append(block.text)
    head = [f"# {' > '.join(titles)}"] if titles else []
    if not groups:
        return [Piece(titles[-1], head[0])] if head else []
    return [
        Piece(name or (titles[-1] if titles else parts[0]), "\n\n".join([*head, *parts]))
        for name, parts in groups
        if parts
    ]


def _is_list_of_rules(block: _Block) -> bool:
    return bool(block.items) and median(len(item.split()) - 1 for item in block.items) >= _FEWEST_WORDS


def _leads_in(block: _Block) -> bool:
    is_label = block.text.rstrip("*_ ").endswith((":", "\uff1a")) or (
        len(block.text.split()) < 2 * _FEWEST_WORDS and not block.text.endswith((".", "!"))
    )
    return block.kind == "paragraph_open" and len(block.text) < _LONGEST_LEAD_IN and is_label


def _opens_prose(body: list[_Block], position: int) -> bool:
    """Whether a block is a paragraph that does not carry on from the one above, as "For example:" does."""
    block, previous = body[position], body[position - 1]
    carries_on = _leads_in(previous) or re.match(r"\W*(for )?(example|instance|e\.g)", block.text, re.I)
    return block.kind == "paragraph_open" and not carries_on
