"""Reads YAML as people type and save it. Scalars stay text, and every value keeps its line."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import chardet
import yaml

from homeostat_bench._core.errors import Problem, TaskFileError

MAX_BYTES = 5_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000
MAX_CHARACTERS = 20_000_000

Where = tuple[str | int, ...]

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_FENCE = re.compile(r"^(?:```|~~~).*$", re.MULTILINE)
# Spaces that web pages put in, where they are layout rather than part of a value.
_LAYOUT = re.compile(r"^[ \xa0\u202f-]*(?:[\w./-]+:[ \xa0\u202f]+)?|[\xa0\u202f]+$", re.MULTILINE)
_TOO_DEEP = (f"Nesting is deeper than {MAX_DEPTH} levels.", "Check the brackets.")
_QUOTE = "Put the value in quotes, or write `key: |` and indent the text below it."


@dataclass
class Document:
    file: Path
    data: object = None
    lines: dict[Where, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def problem(self, code: str, where: Where, reason: str, fix: str) -> Problem:
        """A problem on the line of `where`, or of the nearest thing around it that was written."""
        line = next((self.lines[where[:end]] for end in range(len(where), -1, -1) if where[:end] in self.lines), None)
        location = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in where).removeprefix(".")
        return Problem(code, location, line, reason, fix)

    def refuse(self, code: str, line: int | None, reason: str, fix: str) -> NoReturn:
        raise TaskFileError(self.file, [*self.problems, Problem(code, "", line, reason, fix)])


def read_yaml(file: Path, has_own_keys: Callable[[Where], bool]) -> Document:
    """Keys come back in lower case and empty values are dropped, except in a mapping that `has_own_keys`."""
    document = Document(file)
    text = _unfenced(_read_text(document), document)
    try:
        root = _Composer(text, document).get_single_node()
    except yaml.MarkedYAMLError as error:
        _refuse_syntax(error, text, document)
    if root is not None:
        document.lines[()] = root.start_mark.line + 1
        document.data = _Converter(document, text.split("\n"), has_own_keys).convert(root, ())
    return document


def decoded(data: bytes) -> tuple[str, bool]:
    """The text, and whether its encoding is a guess."""
    encoding = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    return data.decode(encoding, errors="replace"), not data.isascii() and not encoding.lower().startswith("utf")


def _read_text(document: Document) -> str:
    try:
        with document.file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        document.refuse(
            "unreadable", None, f"{error.strerror}.", "Name a task file; `homeostat bench init` drafts one."
        )
    if len(data) > MAX_BYTES:
        document.refuse("too-large", None, f"The file is over {MAX_BYTES // 10**6} MB.", "Split it into several files.")
    text, guessed = decoded(data)
    if guessed:
        reason = "The file is not UTF-8, and was read as Windows-1252."
        document.warnings.append(Problem("encoding", "", None, reason, "Save it as UTF-8 if any letter looks wrong."))
    text = re.sub(r"\r+\n?", "\n", text)
    if bad := yaml.reader.Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, bad.start()) + 1
        reason = f"The control character U+{ord(bad[0]):04X} is not allowed."
        document.refuse("not-text", line, reason, "Remove it, and save the file as UTF-8 text.")
    return _LAYOUT.sub(lambda layout: re.sub("[\xa0\u202f]", " ", layout[0]), text)


def _unfenced(text: str, document: Document) -> str:
    """A fence inside a prompt is indented, so one at the margin must be around the file."""
    fences = list(_FENCE.finditer(text))
    if not fences:
        return text
    skipped = text.count("\n", 0, fences[0].start())
    if len(fences) > 2 or re.search(r"^(model|questions|coding):", text[: fences[0].start()], re.MULTILINE | re.I):
        reason = "A Markdown fence stands at the margin, inside the tasks."
        document.refuse("fence", skipped + 1, reason, "Indent it like the text that it belongs to, or remove it.")
    after = text[fences[1].end() :] if len(fences) > 1 else ""
    if more := re.search(r"^[ \t-]*(id|prompt|questions|coding|arms|model|repo|primary|margin):", after, re.M | re.I):
        line = text.count("\n", 0, fences[1].end() + more.start()) + 1
        document.refuse(
            "fence", line, "This follows the closing Markdown fence, and would be lost.", "Remove both fences."
        )
    reason = "Only what is inside the Markdown fence was read."
    document.warnings.append(Problem("fenced", "", skipped + 1, reason, "Remove the fence and the text around it."))
    return "\n" * skipped + text[fences[0].end() : fences[1].start() if len(fences) > 1 else None]


class _Composer(yaml.composer.Composer, yaml.resolver.Resolver):
    """Refuses depth before it recurses into it, and tags before they eat the `!` of `cmd: ! grep x`."""

    def __init__(self, text: str, document: Document) -> None:
        yaml.composer.Composer.__init__(self)
        yaml.resolver.Resolver.__init__(self)
        parser: Any = yaml.CSafeLoader(text)
        self.check_event, self.peek_event, self.get_event = parser.check_event, parser.peek_event, parser.get_event
        self._document, self._depth, self._values = document, 0, 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()
        line, self._values = event.start_mark.line + 1, self._values + 1
        if self._depth + isinstance(event, yaml.CollectionStartEvent) > MAX_DEPTH:
            self._document.refuse("too-deep", line, *_TOO_DEEP)
        if self._values > 2 * MAX_VALUES:
            self._document.refuse("too-large", line, f"The file holds over {MAX_VALUES:,} values.", "Split it.")
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            self._document.problems.append(Problem("tag", "", line, "YAML reads a leading `!` as a tag.", _QUOTE))
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def _refuse_syntax(error: yaml.MarkedYAMLError, text: str, document: Document) -> NoReturn:
    mark = error.problem_mark or error.context_mark
    lines = text.split("\n")
    line = min(mark.line + 1, len(lines)) if mark else 1
    if re.match(r" *\t", lines[line - 1]):
        document.refuse("tab", line, "A tab is used to indent.", "Indent with spaces.")
    if "nesting depth" in (error.problem or ""):  # the scanner looks ahead, and may get there before we do
        document.refuse("too-deep", line, *_TOO_DEEP)
    if "single document" in (error.context or ""):
        document.refuse("syntax", line, "A second YAML document starts here.", "Remove the `---` and join the two.")
    started = error.context_mark and error.context_mark.line + 1
    context = f" ({error.context} from line {started})" if error.context and started and started != line else ""
    fix = f"Check the indentation. Does the text hold `: `, or start with a symbol? {_QUOTE}"
    document.refuse("syntax", line, f"Not valid YAML: {error.problem}{context}.", fix)


@dataclass
class _Converter:
    document: Document
    source: list[str]
    has_own_keys: Callable[[Where], bool]
    values: int = 0
    characters: int = 0

    def convert(self, node: yaml.Node, where: Where) -> object:
        self._count(node, len(where))
        if isinstance(node, yaml.ScalarNode):
            self._warn_if_cut(node, where)
            return node.value
        if isinstance(node, yaml.SequenceNode):
            self.document.lines |= {(*where, i): item.start_mark.line + 1 for i, item in enumerate(node.value)}
            return [self.convert(item, (*where, i)) for i, item in enumerate(node.value)]
        mapping = {}
        own_keys = self.has_own_keys(where)
        for name, (line, value) in self._entries(node, where, own_keys, len(where)).items():
            self.document.lines[(*where, name)] = line
            if value.tag != "tag:yaml.org,2002:null":
                mapping[name] = self.convert(value, (*where, name))
            elif own_keys or (value.value == "" and node.flow_style):  # type: ignore[attr-defined]
                mapping[name] = ""  # such as the rest of a sentence that a comma cut off in {a: b, c}
        return mapping

    def _entries(self, node: yaml.Node, where: Where, own_keys: bool, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        self._count(node, depth)
        merged: dict[str, tuple[int, yaml.Node]] = {}
        written: dict[str, tuple[int, yaml.Node]] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                self.document.refuse("syntax", line, "A key must be plain text.", _QUOTE)
            self._count(key, depth)
            if key.tag == "tag:yaml.org,2002:merge":
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(other, yaml.MappingNode):
                        self.document.refuse("syntax", line, "`<<` can merge only mappings.", "Write `<<: *name`.")
                    merged = self._entries(other, where, own_keys, depth + 1) | merged
                continue
            name = key.value if own_keys else key.value.lower()
            if name in written:
                self.document.lines[(*where, name)] = line
                reason = f"`{name}` is given twice, on lines {written[name][0]} and {line}."
                self.document.problems.append(
                    self.document.problem("duplicate-key", (*where, name), reason, "Keep one.")
                )
            written.setdefault(name, (line, value))
        return merged | written

    def _count(self, node: yaml.Node, depth: int) -> None:
        self.values += 1
        self.characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if depth > MAX_DEPTH or self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            reason = (
                f"With its aliases written out, the file is over {MAX_VALUES:,} values, "
                f"{MAX_CHARACTERS:,} characters or {MAX_DEPTH} levels."
            )
            self.document.refuse("too-large", node.start_mark.line + 1, reason, "Use fewer aliases, or split the file.")

    def _warn_if_cut(self, node: yaml.ScalarNode, where: Where) -> None:
        """`prompt: Fix bug #12` loses its end to a comment."""
        rest = self.source[node.end_mark.line][node.end_mark.column :] if node.end_mark.line < len(self.source) else ""
        if not node.style and re.match(r" #\w", rest):
            reason = f"YAML reads `{rest.strip()[:40]}` as a comment, so it is not part of the value."
            self.document.warnings.append(self.document.problem("comment", where, reason, _QUOTE))
