"""Makes rules from the instruction files of Claude Code, Codex, Cursor and Copilot."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from homeostat_rules._export import without_exported
from homeostat_rules._folder import Project
from homeostat_rules._read import FRONT_MATTER, load_rules, parse_rule, read_globs, read_text
from homeostat_rules._rule import Invalid, Problem, Rule, RulesError
from homeostat_rules._split import Piece, split_markdown
from homeostat_rules._write import make_id, write_rule
from homeostat_rules._yaml import Node, parse_yaml

_FOR_THEIR_FOLDER = ("claude.md", "claude.local.md", "agents.md", "agents.override.md")
_GLOBS, _ALWAYS = ("paths", "globs", "applyTo"), ("always", "alwaysApply")


class Imported(NamedTuple):
    """`known` counts the rules that the folder already had."""

    written: tuple[Rule, ...]
    known: int


def import_rules(files: Iterable[str | os.PathLike[str]], project: Project) -> Imported:
    """Splits each file into rules, and saves those that are new. No sentence is lost, and no file is changed.

    Raises RulesError, before anything is written, if a file cannot be read; and OSError.
    """
    found, problems = list[Rule](), list[Problem]()
    for file in files:
        try:
            found += _rules_in(Path(file), project)
        except Invalid as invalid:
            problems.append(invalid.at(file))
    if problems:
        raise RulesError(*problems)
    existing = load_rules(project.folder)
    # A rule's paths are often narrowed after its import, so each rule there stands for one with the same text.
    have = {_identity(rule) for rule in (*existing.rules, *existing.drafts)}
    edited = Counter(text for text, *_ in have - set(map(_identity, found)))
    taken = {rule.id.lower() for rule in (*existing.rules, *existing.drafts)}
    written = []
    for rule in found:
        is_new = _identity(rule) not in have
        have.add(_identity(rule))
        if is_new and edited[rule.text.strip()]:
            edited[rule.text.strip()] -= 1
        elif is_new:
            id, number = rule.id, 1
            while id in taken:  # also in a folder further down
                id = f"{rule.id}-{(number := number + 1)}"
            written.append(write_rule(project.folder, rule._replace(id=id)))
            taken.add(written[-1].id)
    return Imported(tuple(written), len(found) - len(written))


def _identity(rule: Rule) -> tuple[object, ...]:
    return rule.text.strip(), rule.paths, rule.description


def _rules_in(file: Path, project: Project) -> list[Rule]:
    source = without_exported(read_text(file))
    front = FRONT_MATTER.match(source)
    keys, others = _front_matter(front[1]) if front else ({}, "")
    if front and keys.keys() & {"check", "seen", "draft"}:  # it is a rule already, and its check is for all of it
        return [parse_rule(make_id(file.stem), source)]
    paths = tuple(glob for key in _GLOBS if key in keys for glob in read_globs(keys[key], key))
    always = any(keys[key].flag(key) for key in _ALWAYS if key in keys)
    description = keys["description"].text("description").strip() if "description" in keys else ""
    folder = project.relative(file.absolute().parent / "_") or ""
    folder = folder.removesuffix("_").removesuffix(".claude/")
    if not paths and folder and file.name.lower() in _FOR_THEIR_FOLDER:
        paths = (f"{folder}**",)
    pieces = split_markdown(source[front.end() :] if front else source)
    if not pieces and description:
        pieces = [Piece(description, description)]
    if others:
        name, text = pieces[0] if pieces else (file.stem, "")
        pieces[:1] = [Piece(name, f"{text}\n\n{others}".strip("\n"))]
    return [Rule(make_id(name), text, paths, always, description=description) for name, text in pieces]


def _front_matter(text: str) -> tuple[dict[str, Node], str]:
    """The keys that a rule has too, and the text of all else.

    Cursor writes globs and descriptions without quotes, so its front matter is not always YAML. Each entry is
    therefore read alone, and is plain text if it is not YAML.
    """
    keys, others, line = {}, [], 2
    for entry in re.split(r"^(?=[A-Za-z][\w-]*:)", text, flags=re.M):
        key, _, rest = entry.partition(":")
        if key in (*_GLOBS, *_ALWAYS, "description", "check", "seen", "draft") and key not in keys:
            keys[key] = Node(rest.strip().strip("[]") if key in _GLOBS else rest.strip(), line, 0, 0)
            if key in _GLOBS and rest.lstrip(" ").startswith("\n"):
                keys[key] = Node(re.sub(r"^\s*- ", "", rest, flags=re.M), line, 0, 0)
            with suppress(Invalid):
                node = parse_yaml(entry, line).mapping(key).get(key)
                # In a description without quotes, YAML would drop all after a #.
                if node and (key != "description" or rest.strip().startswith(("'", '"', "|", ">"))):
                    keys[key] = node
        elif entry.strip():
            others.append(entry.rstrip())
        line += entry.count("\n")
    return keys, "\n".join(others)
