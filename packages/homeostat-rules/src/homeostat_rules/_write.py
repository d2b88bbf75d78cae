"""Writes rule files, and never over what a person wrote."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from homeostat_rules._read import FRONT_MATTER, parse_rule, read_rule
from homeostat_rules._rule import Invalid, Problem, Rule, RulesError, Seen
from homeostat_rules._yaml import dump_yaml, parse_yaml

_LONGEST_ID = 60


def make_id(text: str) -> str:
    """An id from the first words of a text."""
    words = re.findall(r"[^\W_]+", text.lower().replace("'", ""))[:8]
    return "-".join(words)[:_LONGEST_ID].rstrip("-") or "rule"


def write_rule(folder: str | os.PathLike[str], rule: Rule) -> Rule:
    """Saves a new rule, and returns it as saved: if its id is taken, a number is added.

    Raises RulesError if the rule would not be valid, and OSError.
    """
    try:
        if not re.fullmatch(r"\w[\w.-]{0,199}", rule.id):
            raise Invalid("this id cannot name a file", "Use letters, digits and `-`, as `make_id` does.")
        source = _source(rule)
        saved = parse_rule(rule.id, source)
    except Invalid as invalid:
        raise RulesError(invalid.at(f"{rule.id}.md")) from None
    Path(folder).mkdir(parents=True, exist_ok=True)
    number = 2 if rule.id.lower() == "readme" else 1  # a README is not read as a rule
    while True:
        file = Path(folder, f"{rule.id}.md" if number == 1 else f"{rule.id}-{number}.md")
        try:
            with file.open("xb") as stream:
                stream.write(source.encode(errors="replace"))
        except FileExistsError:
            number += 1
        else:
            return saved._replace(id=file.stem, file=str(file))


def _source(rule: Rule) -> str:
    check = rule.check and {rule.check.kind: rule.check.value, "when": rule.check.when}
    keys: dict[str, Any] = {
        "draft": rule.draft,
        "description": rule.description,
        "paths": list(rule.paths),
        "always": rule.always,
        "check": check and _filled(check),
        "seen": [_filled(seen._asdict()) for seen in rule.seen],
    }
    keys = _filled(keys)
    front = dump_yaml(keys) if keys else ""
    # Text that holds `---` could be taken for front matter, unless there is some already.
    return f"---\n{front}---\n{rule.text}\n" if front or "---" in rule.text else f"{rule.text}\n"


def _filled(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def add_seen(file: str | os.PathLike[str], seen: Seen) -> Rule:
    """Adds an entry to a rule's `seen`, unless it is there. Every byte that the file had stays.

    Raises RulesError, and OSError.
    """
    rule, path = read_rule(file), Path(file)
    if seen in rule.seen:
        return rule
    content = path.read_bytes().decode()
    source = content.removeprefix("\ufeff")
    offset, addition = _insertion(source, seen)
    changed = source[:offset] + (addition.replace("\n", "\r\n") if "\r\n" in source else addition) + source[offset:]
    wanted = rule._replace(seen=(*rule.seen, seen))
    try:
        saved = parse_rule(rule.id, changed.replace("\r\n", "\n"))._replace(file=rule.file)
        is_right = saved._replace(check_line=rule.check_line) == wanted
    except Invalid:
        is_right = False
    if not is_right:
        fix = "Write each key on a line of its own, and `seen` as a list."
        raise RulesError(Problem(rule.file, 1, "an entry cannot be added to this front matter", fix))
    replace_file(path, (content[: len(content) - len(source)] + changed).encode())
    return saved


def _insertion(source: str, seen: Seen) -> tuple[int, str]:
    """Where to insert what. Dumping the front matter again would lose its comments and layout."""
    # On one line, which then fits at any indentation.
    entry = ", ".join(f"{key}: {_quoted(value)}" for key, value in _filled(seen._asdict()).items()).join("{}")
    front = FRONT_MATTER.match(source)
    if not front:
        return 0, f"---\nseen:\n  - {entry}\n---\n"
    text, base = front[1], front.start(1)
    node = parse_yaml(text).mapping("the front matter").get("seen")
    if node is None:
        return front.end(1), f"seen:\n  - {entry}\n"
    if text[node.start] == "[":
        return (base + node.items()[-1].end, f", {entry}") if node.value else (base + node.start + 1, entry)
    dash = re.search(r"^( *)-", text[text.rfind("\n", 0, node.start) + 1 :], re.M) if node.value else None
    return base + text.index("\n", node.end - 1) + 1, f"{dash[1] if dash else '  '}- {entry}\n"


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**30).strip()


def replace_file(file: Path, content: bytes) -> None:
    """In one step, and through a link, so that a crash leaves the old content or the new."""
    file = Path(os.path.realpath(file))
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".partial-{os.urandom(8).hex()}")
    try:
        partial.write_bytes(content)
        if file.exists():
            shutil.copymode(file, partial)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
