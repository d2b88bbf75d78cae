"""YAML to plain dicts, lists and strings, with the line of each value.

Scalars stay text, so that `on`, `050` and `1:30` reach the code that knows what they should be.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from homeostat_sim import _limits
from homeostat_sim._problems import Place, Problem, quote

_NULLS = {"", "~", "null", "Null", "NULL"}
_JSON_TOKEN = re.compile(r""""(?:[^"\\\n]|\\.)*"?|#.*|(?P<comment>/[/*])""")
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq"))}


@dataclass
class Tree:
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    errors: list[Problem] = field(default_factory=list)


class Unreadable(Exception):
    """The text cannot be read any further."""

    def __init__(self, code: str, line: int | None, reason: str, fix: str) -> None:
        self.problem = Problem(code, "", line, reason, fix)


def location(place: Place) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{quote(part)[1:-1]}" for part in place).lstrip(".")


def parse_tree(text: str) -> Tree:
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs
    try:
        return _Composer(yaml.parse(text, yaml.CSafeLoader)).document()
    except (yaml.YAMLError, UnicodeError):
        pass  # only the slower parser reads `{a:[1]}` and JSON's surrogate pairs, and it explains itself better
    try:
        return _Composer(yaml.parse(text, yaml.SafeLoader)).document()
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise _syntax_error(error, text) from None


def _syntax_error(error: Exception, text: str) -> Unreadable:
    if isinstance(error, yaml.reader.ReaderError):
        line = text.count("\n", 0, error.position) + 1
        return Unreadable("syntax", line, "there is a control character here", "Remove it; save the file as text.")
    if comment := _json_comment_line(text):
        return Unreadable("syntax", comment, "JSON has no comments", "Remove it, or write it as `# text`.")
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return Unreadable("syntax", None, f"this is not valid YAML: {error}", "Check the escapes in quoted text.")
    mark = error.problem_mark
    if text[mark.index : mark.index + 1] == "\t":
        return Unreadable("tab", mark.line + 1, "there is a tab here, which YAML forbids", "Replace it with spaces.")
    reason = f"this is not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line != mark.line:
        reason += f" ({error.context} from line {error.context_mark.line + 1})"
    fix = "Line up the indentation, close each bracket and quote, put a space after `key:`, and quote text with `: `."
    return Unreadable("syntax", mark.line + 1, reason, fix)


def _json_comment_line(text: str) -> int | None:
    """YAML reads `//` and `/*` as the start of a value, and so fails only on a later line."""
    if not text.lstrip().startswith(("//", "/*")) and not re.match(r'\s*\{\s*["/]', text):
        return None
    comments = (token for token in _JSON_TOKEN.finditer(text) if token["comment"])
    return next((text.count("\n", 0, comment.start()) + 1 for comment in comments), None)


class _Composer:
    """Builds the tree from parser events, so that limits apply before anything is expanded."""

    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.tree = Tree()
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, size, height
        self.size = self.deepest = 0

    def document(self) -> Tree:
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                value = self.value(event, ())
                if value is not None and self.tree.data is not None:
                    raise Unreadable("syntax", _line(event), "a second document starts here", "Remove the `---`.")
                if value is not None:
                    self.tree.data = value
        return self.tree

    def value(self, event: Any, place: Place) -> Any:
        self.tree.lines.setdefault(place, _line(event))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                reason = f"the alias *{event.anchor} has no finished anchor above it"
                raise Unreadable("syntax", _line(event), reason, f"Define &{event.anchor} first, or quote the text.")
            value, size, height = self.anchors[event.anchor]
            self.grow(size, len(place) + height, event)
            return value
        if event.tag not in _TAGS:
            raise Unreadable("syntax", _line(event), f"the tag {quote(event.tag)} is not supported", "Remove it.")
        size, deepest, self.deepest = self.size, self.deepest, 0
        self.grow(1, len(place), event)
        if isinstance(event, yaml.ScalarEvent):
            self.grow(len(event.value) // 100, 0, event)
            value = None if not event.style and event.value in _NULLS else _whole(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, (*place, i)) for i, item in enumerate(self.until(yaml.SequenceEndEvent))]
        else:
            value = self.mapping(place)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.size - size, self.deepest - len(place))
        self.deepest = max(self.deepest, deepest)
        return value

    def mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        previous = None
        for key_event in self.until(yaml.MappingEndEvent):
            if not isinstance(key_event, yaml.ScalarEvent):
                reason = "a key must be a name, not a list, a mapping or an alias"
                raise Unreadable("syntax", _line(key_event), reason, "Write `key: value`; remove doubled braces.")
            key, event = _whole(key_event.value), next(self.events)
            first = self.tree.lines.setdefault((*place, key), _line(key_event))
            value = self.value(event, (*place, key))
            if key == "<<" and not key_event.style:
                for other in value if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise Unreadable("syntax", _line(event), "`<<` merges mappings only", "Write `<<: *name`.")
                    merged = other | merged
            elif value is None and previous and _split_at_comma(previous[1], key_event):
                own[previous[0]] += f",{key}"  # in {value: 60,5} YAML sees a key "5"
            elif key in own:
                reason = f"{quote(key)} appears twice, on lines {first} and {_line(key_event)}"
                where, fix = location((*place, key)), "Keep one, and move into it what you need of the other."
                self.tree.errors.append(Problem("duplicate_key", where, _line(key_event), reason, fix))
            else:
                own[key], previous = value, (key, event)
        return merged | own

    def until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event

    def grow(self, size: int, depth: int, event: Any) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if depth > _limits.NESTING:
            reason = f"values are nested more than the limit of {_limits.NESTING} deep"
            raise Unreadable("limit", _line(event), reason, "Remove the extra brackets or indentation.")
        if self.size > _limits.VALUES:
            reason = f"with aliases expanded, the file holds more than the limit of {_limits.VALUES:,} values"
            raise Unreadable("limit", _line(event), reason, "Use fewer aliases, or split the file.")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _whole(text: str) -> str:
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _split_at_comma(value: Any, key: Any) -> bool:
    return (
        isinstance(value, yaml.ScalarEvent)
        and value.end_mark is not None
        and value.end_mark.index + 1 == key.start_mark.index
        and bool(re.fullmatch(r"\d,\d", f"{value.value[-1:]},{key.value[:1]}"))
    )
