"""Tells an agent which pattern checks the lines that it has just written break."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from homeostat_rules._cache import Prepared
from homeostat_rules._check import Checker
from homeostat_rules._conversation import Conversation
from homeostat_rules._diff import Change
from homeostat_rules._patterns import Line
from homeostat_rules._rule import Rule

_SECONDS_EACH, _SECONDS_IN_ALL = 0.1, 1.0
_SHOWN_LINES, _SHOWN_CHARACTERS = 5, 160
_MOST_BYTES = 4_000_000


def new_lines(event: Mapping[str, Any], file: str, path: str) -> list[Line]:
    """The lines that an edit added. One that was only moved is not new."""
    before, after = (text.replace("\r\n", "\n").split("\n") for text in _before_and_after(event, file))
    start = _shared_start(before, after)
    end = _shared_start(before[start:][::-1], after[start:][::-1])
    old, added = Counter(before[start : len(before) - end]), []
    for number, text in enumerate(after[start : len(after) - end], start + 1):
        old[text] -= 1
        if old[text] < 0:
            added.append(Line(path, number, text))
    return added


def _shared_start(a: list[str], b: list[str]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _before_and_after(event: Mapping[str, Any], file: str) -> tuple[str, str]:
    given, response = event["tool_input"], event.get("tool_response")
    original = response.get("originalFile") if isinstance(response, dict) else None
    if "content" in given:
        return original or "", given["content"]
    if "new_source" in given:  # a notebook's cell
        return "", given["new_source"]
    edits = [(edit.get("old_string", ""), edit.get("new_string", "")) for edit in given.get("edits", [given])]
    now = ""
    with suppress(OSError):
        if os.path.isfile(file) and os.path.getsize(file) < _MOST_BYTES:
            with open(file, encoding="utf-8-sig", errors="replace") as stream:
                now = stream.read()
    if original and now:
        return original.removeprefix("\ufeff"), now
    if len(edits) == 1 and now.count(edits[0][1]) == 1:
        return now.replace(edits[0][1], edits[0][0]), now
    return "\n".join(old for old, _ in edits), "\n".join(new for _, new in edits)


def broken_rules(
    library: Prepared, path: str, lines: list[Line], conversation: Conversation
) -> Iterator[tuple[Rule, str]]:
    """Each with a paragraph. A `run` check is never executed, since a cloned repository may hold anything."""
    checker = Checker(Change([path], lines), compile=library.pattern, seconds=_SECONDS_EACH)
    deadline = time.monotonic() + _SECONDS_IN_ALL
    text = "\n".join(line.text for line in lines)
    for rule in library.rules.rules:
        if not rule.check or rule.check.kind not in ("forbid", "require") or time.monotonic() > deadline:
            continue
        if rule.check.kind == "forbid" and not library.may_match(rule.check.value, text):
            continue
        outcome = checker.outcome(rule, rule.check)
        if rule.check.kind == "require" and outcome.status in ("kept", "broken"):
            # One line anywhere in the change keeps it, so it is raised once at most, and not after it was met.
            if f"required {rule.id}" in conversation.told:
                continue
            conversation.told[f"required {rule.id}"] = 0
        if outcome.status == "broken":
            shown = [f"  line {line.number}: {line.text.strip()[:_SHOWN_CHARACTERS]}" for line in outcome.lines]
            why = (outcome.detail or f"it forbids {rule.check.value}")[:_SHOWN_CHARACTERS]
            head = f"The lines just written in {path} break the rule {rule.id} ({rule.summary}): {why}"
            yield rule, "\n".join([" ".join(head.split()), *shown[:_SHOWN_LINES]])
