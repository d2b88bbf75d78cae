"""Reads rule files."""

import os
import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple, get_args

from homeostat_rules._folder import is_within, rule_files
from homeostat_rules._globs import expand_braces, split_globs
from homeostat_rules._patterns import compile_pattern
from homeostat_rules._rule import Check, Invalid, Kind, Problem, Rule, RulesError, Seen
from homeostat_rules._yaml import Node, parse_yaml

MOST_BYTES = 4_000_000
OPENING = re.compile(r"\s*---[ \t]*\r?\n")
FRONT_MATTER = re.compile(OPENING.pattern + r"(.*?)^---[ \t]*\r?(?:\n|\Z)", re.S | re.M)

_KINDS: tuple[Kind, ...] = get_args(Kind)
_KEYS = ("paths", "always", "draft", "check", "seen", "description")
# Other tools' keys are let be, unless ignoring them would change where or how the rule applies.
_MISPLACED = {"globs": "paths", "applyto": "paths", "files": "paths", "alwaysapply": "always"}
_LONGEST_GLOB = 1_000


class RuleSet(NamedTuple):
    """A file with a problem is in neither `rules` nor `drafts`."""

    rules: tuple[Rule, ...]
    drafts: tuple[Rule, ...] = ()
    problems: tuple[Problem, ...] = ()


def load_rules(folder: str | os.PathLike[str]) -> RuleSet:
    """Every rule in a folder, by id. A bad file, or a folder that cannot be read, is one of the `problems`."""
    try:
        files = [Path(entry.path) for entry in rule_files(os.fspath(folder))]
    except OSError as error:
        fix = "Put a Markdown file there for each rule, or make them with `homeostat rules import CLAUDE.md`."
        return RuleSet((), (), (Problem(os.fspath(folder), None, f"cannot read this folder: {error.strerror}", fix),))
    found, problems, real = dict[str, Rule](), list[Problem](), os.path.realpath(folder)
    for file in files:
        try:
            if file.is_symlink() and not is_within(os.path.realpath(file), real):
                raise Invalid("this is a link that leads out of the folder", "Copy the file here.")
            if other := found.get(file.stem.lower()):  # some file systems ignore letter case
                raise Invalid(f"{other.file} has the same id", "Rename one of them.")
            found[file.stem.lower()] = parse_rule(file.stem, read_text(file))._replace(file=str(file))
        except Invalid as invalid:
            problems.append(invalid.at(file))
    rules = sorted(found.values(), key=lambda rule: rule.id)
    drafts = tuple(rule for rule in rules if rule.draft)
    return RuleSet(tuple(rule for rule in rules if not rule.draft), drafts, tuple(problems))


def read_rule(file: str | os.PathLike[str]) -> Rule:
    """Raises RulesError."""
    try:
        return parse_rule(Path(file).stem, read_text(Path(file)))._replace(file=os.fspath(file))
    except Invalid as invalid:
        raise RulesError(invalid.at(file)) from None


def read_text(file: Path, most_bytes: int = MOST_BYTES) -> str:
    """Raises Invalid."""
    try:
        size = file.stat().st_size
        if not file.is_file():  # a pipe would block
            raise Invalid("this is not an ordinary file", "Name a file.")
        if size > most_bytes:
            raise Invalid(f"this file has over {most_bytes:,} bytes", "Split it.")
        text = file.read_text("utf-8-sig")
    except OSError as error:
        raise Invalid(f"cannot read this file: {error.strerror}", "Check its name and permissions.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid("this is not UTF-8", "Save the file as UTF-8.", line) from None
    if "\0" in text:
        raise Invalid("this is not UTF-8 text", "Save the file as UTF-8.")
    return text


def parse_rule(id: str, source: str) -> Rule:
    """Raises Invalid."""
    keys, text = dict[str, Node](), source
    if front := FRONT_MATTER.match(source):
        first_line = source.count("\n", 0, front.start(1)) + 1
        keys, text = parse_yaml(front[1], first_line).mapping("the front matter"), source[front.end() :]
    elif OPENING.match(source):
        raise Invalid("the front matter has no end", "Close it with a line of `---`.", 1)
    elif late := re.search(rf"^\s?---\s*\n({'|'.join(_KEYS)}):", source.partition("```")[0][:2000], re.M):
        line = source.count("\n", 0, late.start(1))
        raise Invalid("front matter must come first in the file", "Move what is above it to below it.", line)
    elif re.match(rf"\s*({'|'.join(_KEYS)}):.*\n([\w-]+:.*\n|[ \t-].*\n)*?---\s*\n", source[:2000]):
        raise Invalid("the front matter has no start", "Open it with a line of `---`.", 1)
    for key, node in keys.items():
        _refuse_near_miss(key, node)
    if not text.strip():
        raise Invalid("this rule has no text", "Say what the rule is, below the front matter.", source.count("\n") or 1)
    absent = Node("", 1, 0, 0)
    return Rule(
        id,
        text.strip("\r\n").rstrip(),
        paths=read_globs(keys.get("paths", absent), "paths"),
        always=keys.get("always", absent).flag("always"),
        draft=keys.get("draft", absent).flag("draft"),
        check=_check(keys["check"]) if "check" in keys else None,
        seen=tuple(map(_seen, keys.get("seen", absent).items())),
        check_line=keys["check"].line if "check" in keys else None,
        description=keys.get("description", absent).text("description").strip(),
    )


def read_globs(node: Node, name: str) -> tuple[str, ...]:
    """A list, or text with commas."""
    globs = []
    for item in node.items():
        for glob in split_globs(item.text(name)):
            if len(glob) > _LONGEST_GLOB:
                raise Invalid(f"this glob has over {_LONGEST_GLOB:,} characters", "Split it.", item.line)
            _try(expand_braces, glob, item.line)
            globs.append(glob)
    return tuple(globs)


def _refuse_near_miss(key: str, node: Node) -> None:
    if key in _KEYS:
        return
    if key in (*_KINDS, "when"):
        raise Invalid(f"`{key}` belongs under `check`", f"Write `check: {{{key}: ...}}`.", node.line)
    close = get_close_matches(key.lower(), _KEYS, 1, 0.75)
    if meant := _MISPLACED.get(key.lower()) or next(iter(close), None):
        raise Invalid(f"a rule has no key `{key}`", f"Did you mean `{meant}`?", node.line)


def _check(node: Node) -> Check:
    keys = node.mapping("`check`", (*_KINDS, "when"))
    kinds = [kind for kind in _KINDS if kind in keys]
    if len(kinds) != 1:
        fix = "Make a rule for each." if kinds else "Add one, or remove `check`."
        raise Invalid(f"`check` takes exactly one of {', '.join(_KINDS)}", fix, node.line)
    values = {}
    for key, value in keys.items():
        values[key] = ", ".join(read_globs(value, key)) if key == "touches" else value.text(key).rstrip("\n")
        if not values[key]:
            raise Invalid(f"`{key}` is empty", "Put its text in single quotes: a bare # starts a comment.", value.line)
        if key in ("forbid", "require", "when"):
            _try(compile_pattern, values[key], value.line)
            if slashed := re.fullmatch(r"/(.+)/[gimsu]*", values[key]):
                fix = f"For a pattern, write '{slashed[1]}'. For text with slashes, begin with '\\/'."
                raise Invalid("this pattern stands between slashes, as in JavaScript", fix, value.line)
    return Check(kinds[0], values[kinds[0]], values.get("when"))


def _seen(node: Node) -> Seen:
    keys = node.mapping("an entry of `seen`")
    return Seen(**{key: value.text(key) for key, value in keys.items() if key in Seen._fields})


def _try(read: Callable[[str], object], text: str, line: int) -> None:
    try:
        read(text)
    except Invalid as invalid:
        raise Invalid(invalid.reason, invalid.fix, line) from None
