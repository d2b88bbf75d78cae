"""Writes rules in the forms that agents load by themselves.

All that is written carries a checksum. What has none, or no longer matches it, is a person's text, and is left alone.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from homeostat_rules._folder import Project, is_within
from homeostat_rules._globs import expand_braces
from homeostat_rules._render import render_rules, scope, with_scope
from homeostat_rules._rule import Problem, Rule, RulesError
from homeostat_rules._write import replace_file

TARGETS = ("claude", "agents", "cursor", "copilot")

_CODEX_BYTES = 32 * 1024  # it cuts AGENTS.md here, in silence
_MARK = "<!-- homeostat-rules"
_BEGIN = f"{_MARK} begin: written by `homeostat rules export`. Edit the rules, not this block. -->"
_FILE_END = f"{_MARK} end: written by `homeostat rules export`. Edit the rule, not this file."
_FILE = re.compile(rf"(.*){re.escape(_FILE_END)} (\w+) -->\s*", re.S)
_BLOCK = re.compile(rf"{re.escape(_BEGIN)}(.*?){_MARK} end (\w+) -->", re.S)


class FileChange(NamedTuple):
    """`content` is None for a file whose rule has gone."""

    path: Path
    content: bytes | None


def plan_export(rules: Iterable[Rule], project: Project, targets: Iterable[str] = TARGETS) -> list[FileChange]:
    """The files that are stale. Nothing is written. Raises RulesError if a person's text is in the way, and OSError."""
    live, root = [rule for rule in rules if not rule.draft], Path(project.root)
    changes, problems = list[FileChange](), list[Problem]()
    for target in dict.fromkeys(targets):
        try:
            changes += _agents_file(live, project) if target == "agents" else _native_files(live, root, target)
        except RulesError as error:
            problems += error.problems
    for path, _ in changes:
        if not is_within(os.path.realpath(path), project.root):
            problems.append(Problem(str(path), None, "a link leads out of the repository", "Replace the link."))
    if problems:
        raise RulesError(*problems)
    return changes


def apply_export(changes: Iterable[FileChange]) -> None:
    """Raises OSError."""
    for path, content in changes:
        if content is None:
            path.unlink()
        else:
            replace_file(path, content)


def without_exported(text: str) -> str:
    """An instruction file's text, without what an export wrote and nobody has edited."""
    if _is_intact(_FILE.fullmatch(text)):
        return ""
    return _BLOCK.sub(lambda block: "" if _is_intact(block) else block[1], text)


def exported_lines(file: Path) -> range:
    """The numbers of the file's lines that an export wrote."""
    if not file.name.endswith((".md", ".mdc")):
        return range(0)
    text = _read(file)
    found = _FILE.fullmatch(text) or _BLOCK.search(text)
    return range(text.count("\n", 0, found.start()) + 1, text.count("\n", 0, found.end()) + 2) if found else range(0)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _with_commas(rule: Rule) -> str:
    """Cursor and Copilot split at every comma, also within braces, and start a bare name at the root."""
    globs = [each for glob in rule.paths if not glob.startswith("!") for each in expand_braces(glob)]
    rooted = [glob.removeprefix("./").lstrip("/") if "/" in glob.rstrip("/") else f"**/{glob}" for glob in globs]
    return ",".join(f"{glob}**" if glob.endswith("/") else glob for glob in rooted)


def _body(rule: Rule) -> str:
    """The scope is also put in words where front matter cannot say it."""
    needs_words = rule.always or any(glob.startswith("!") for glob in rule.paths)
    return with_scope(rule) if needs_words else rule.text


def _claude(rule: Rule) -> list[str]:
    return ["paths:", *(f"  - {_quoted(glob)}" for glob in rule.paths)] if rule.paths and not rule.always else []


def _cursor(rule: Rule) -> list[str]:
    return [
        f"description: {_quoted(rule.summary)}",
        f"globs: {_with_commas(rule)}".rstrip(),
        f"alwaysApply: {json.dumps(rule.always)}",
    ]


def _copilot(rule: Rule) -> list[str]:
    return [f"applyTo: {_quoted('**' if rule.always else _with_commas(rule) or '**')}"]


class _Form(NamedTuple):
    folder: str
    suffix: str
    front_matter: Callable[[Rule], list[str]]


_FORMS = {
    "claude": _Form(".claude/rules", ".md", _claude),
    "cursor": _Form(".cursor/rules", ".mdc", _cursor),
    "copilot": _Form(".github/instructions", ".instructions.md", _copilot),
}


def _native_files(rules: Sequence[Rule], root: Path, target: str) -> list[FileChange]:
    form, wanted = _FORMS[target], {}
    for rule in rules:
        keys = form.front_matter(rule)
        front = "\n".join(["---", *keys, "---\n"]) if keys or rule.text.startswith("---") else ""
        text = f"{front}{_body(rule)}\n\n"
        wanted[root / form.folder / f"{rule.id}{form.suffix}"] = f"{text}{_FILE_END} {_checksum(text)} -->\n"
    changes, problems = [], []
    for path in sorted({*wanted, *(root / form.folder).glob(f"*{form.suffix}")}):
        now = _read(path).replace("\r\n", "\n")
        if now == wanted.get(path):
            continue
        if not os.path.lexists(path) or _is_intact(_FILE.fullmatch(now)):
            changes.append(FileChange(path, wanted[path].encode() if path in wanted else None))
        elif path in wanted:
            why = "was edited after it was exported" if _FILE_END in now else "was not written by an export"
            fix = "Move what you want to keep into the rule, and delete this file; or rename the rule."
            problems.append(Problem(str(path), None, f"this file {why}", fix))
    if problems:
        raise RulesError(*problems)
    return changes


def _agents_file(rules: Sequence[Rule], project: Project) -> list[FileChange]:
    path = Path(project.root, "AGENTS.md")
    now = _read(path)

    def refuse(reason: str, fix: str) -> RulesError:
        line = now.count("\n", 0, now.index(_MARK)) + 1 if _MARK in now else None
        return RulesError(Problem(str(path), line, reason, fix))

    block, newline = _BLOCK.search(now), "\r\n" if "\r\n" in now else "\n"
    if "\0" in now:
        raise refuse("this is not UTF-8 text", "Save the file as UTF-8.")
    if _MARK in now and not (now.count(_MARK) == 2 and _is_intact(block)):
        raise refuse("the block of rules was edited", "Move what you want to keep out of it, and delete the block.")
    if not rules and not block:
        return []
    gap = newline * (2 - now.endswith("\n")) if now else ""
    before, after = (now[: block.start()], now[block.end() :]) if block else (now + gap, newline)
    for text in (render_rules(rules), _contents(rules, project)):
        inside = "\n\n" + text.replace(_MARK, _MARK.replace(" ", "  ")) + "\n"
        ours = f"{_BEGIN}{inside}{_MARK} end {_checksum(inside)} -->".replace("\n", newline)
        content = (before + ours + after).encode(errors="surrogateescape")
        if len(content) <= _CODEX_BYTES:
            return [] if block and _checksum(block[1]) == _checksum(inside) else [FileChange(path, content)]
    reason = f"even as a list of the rules it would have {len(content):,} bytes, and Codex reads {_CODEX_BYTES:,}"
    raise refuse(reason, "Shorten it, have fewer rules, or leave `agents` out of --to.")


def _contents(rules: Sequence[Rule], project: Project) -> str:
    """For when the rules are too long: those that are always needed, and a line that points to each other."""
    lines = [
        f"- `{os.path.relpath(rule.file, project.root)}`: {rule.summary[:100]} {scope(rule)}".rstrip()
        for rule in rules
        if rule.file and not rule.always
    ]
    in_full = render_rules(rule for rule in rules if rule.always or not rule.file)
    opening = "These rules are in files of their own. Read those that bear on your work before you edit."
    return "\n".join([in_full, opening, "", *lines, ""]).lstrip("\n")


def _read(path: Path) -> str:
    """Bytes that are not UTF-8 survive, to be written back as they were."""
    return path.read_bytes().decode(errors="surrogateescape") if path.is_file() else ""


def _checksum(text: str) -> str:
    """White space aside, which git and formatters change."""
    return hashlib.sha256("".join(text.split()).encode(errors="replace")).hexdigest()[:12]


def _is_intact(found: re.Match[str] | None) -> bool:
    return found is not None and _checksum(found[1]) == found[2]
