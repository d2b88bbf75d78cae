"""YAML with its lines. Scalars stay text, so that a date or a `no` in someone's words is never converted."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

import yaml

from homeostat_rules._rule import Invalid

_QUOTE = "Check the indentation, and put globs, patterns and text with `: ` in single quotes."
_SLIPS = {
    r"\A\s*```": "Remove the ``` fence.",
    r"^ *\t": "Indent with spaces, not tabs.",
    "(^ *|[:-])\xa0": "Replace the no-break spaces with plain ones.",
}
_DEEPEST = 20
_NULL = ("", "~", "null")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False, "": False}


class Node(NamedTuple):
    """`start` and `end` are offsets in the text. Each method raises Invalid if the value is of another sort."""

    value: "str | list[Node] | dict[str, Node]"
    line: int
    start: int
    end: int

    def text(self, name: str) -> str:
        if not isinstance(self.value, str):
            raise Invalid(f"`{name}` must be text", "Put it in single quotes.", self.line)
        return self.value

    def flag(self, name: str) -> bool:
        if (word := self.text(name).lower()) not in _FLAGS:
            raise Invalid(f"`{name}` cannot be {word!r}", "Write true or false.", self.line)
        return _FLAGS[word]

    def items(self) -> "list[Node]":
        """One value counts as a list of one."""
        if isinstance(self.value, list):
            return self.value
        return [self] if self.value else []

    def mapping(self, name: str, known: Collection[str] | None = None) -> "dict[str, Node]":
        if not isinstance(self.value, dict):
            if not self.value:
                return {}
            raise Invalid(f"{name} must be keys with values", "Write `key: value`, with a space.", self.line)
        for key, node in self.value.items():
            if known is not None and key not in known:
                raise Invalid(f"{name} has no key `{key}`", suggestion(key, known), node.line)
        return self.value


def suggestion(word: str, known: Collection[str]) -> str:
    close = get_close_matches(word.lower(), known, 1)
    return f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(list(known)[:12])}."


def parse_yaml(text: str, first_line: int = 1) -> Node:
    """Raises Invalid."""
    events = yaml.parse(text, yaml.CBaseLoader)
    try:
        roots = [
            _Builder(events, first_line).node(next(events), 0)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = first_line + min(mark.line, text.rstrip().count("\n")) if mark else None
        fix = next((fix for slip, fix in _SLIPS.items() if re.search(slip, text, re.M)), _QUOTE)
        raise Invalid(f"this is not YAML: {getattr(error, 'problem', error)}", fix, line) from None
    filled = [root for root in roots if root.value]
    if len(filled) > 1:
        raise Invalid("a second YAML document starts here", "Remove the `---` above.", filled[1].line)
    return filled[0] if filled else Node("", first_line, 0, 0)


def dump_yaml(value: Any) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=2**30)


class _Builder:
    """PyYAML's own composer lets a repeated key win in silence, and does not say where a list's last item ends."""

    def __init__(self, events: Iterator[Any], first_line: int) -> None:
        self._events, self._first_line = events, first_line
        self._anchors: dict[str, Node] = {}

    def node(self, event: Any, depth: int) -> Node:
        line, start = self._first_line + event.start_mark.line, event.start_mark.index
        if isinstance(event, yaml.AliasEvent) and event.anchor in self._anchors:
            return self._anchors[event.anchor]._replace(start=start, end=start + len(event.anchor) + 1)
        if isinstance(event, yaml.AliasEvent) or event.tag:
            raise Invalid("YAML gives a meaning to a `*` or `!` at the start", "Put it in single quotes.", line)
        if depth > _DEEPEST:
            raise Invalid("this is nested too deeply", "Flatten it.", line)
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in _NULL
            node = Node("" if is_null else event.value, line, start, event.end_mark.index)  # type: ignore[union-attr]
        else:
            children = []
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                children.append(self.node(inner, depth + 1))
            end = inner.end_mark.index if event.flow_style else children[-1].end  # type: ignore[union-attr]
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node(children if is_list else _paired(children), line, start, end)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node


def _paired(children: list[Node]) -> dict[str, Node]:
    pairs = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if (name := key.text("a key")) in pairs:
            raise Invalid(f"`{name}` is given twice", "Keep one.", key.line)
        pairs[name] = value._replace(line=key.line)
    return pairs
