"""Rules as an agent reads them."""

import json
import re
from collections.abc import Iterable

from homeostat_rules._rule import Rule

# About 2,000 tokens. Of a hook's message of over 10,000 characters, Claude Code passes on only the first 2,000.
MESSAGE_CHARACTERS = 8_000
LONGEST_RULE = 6_000


def scope(rule: Rule) -> str:
    return f"Applies to {', '.join(f'`{glob}`' for glob in rule.paths)}." if rule.paths else ""


def with_scope(rule: Rule) -> str:
    return f"{rule.text}\n\n{scope(rule)}".rstrip()


def render_rules(rules: Iterable[Rule]) -> str:
    """All but the drafts, as one Markdown text for an instruction file. It is empty if there are none."""
    parts = [with_scope(rule) for rule in rules if not rule.draft]
    return "\n\n---\n\n".join(["# The rules of this repository", *parts]) + "\n" if parts else ""


def tagged(rule: Rule) -> str:
    """One rule in a hook's message. Its own text cannot pass for a tag."""
    text = with_scope(rule)
    if len(text) > LONGEST_RULE:
        text = f"{text[:LONGEST_RULE]}\n... The rest is in {rule.file}."
    text = text.replace("<rule id=", "<rule  id=").replace("</rule>", "</rule >")
    return f"<rule id={json.dumps(rule.id, ensure_ascii=False)}>\n{text}\n</rule>"


def served_ids(output: str) -> list[str]:
    """The ids of the rules in what a hook printed, such as the `stdout` of Claude Code's `hook_response` event.

    It is empty for any other hook's output.
    """
    try:
        context = json.loads(output)["hookSpecificOutput"]["additionalContext"]
        return [json.loads(quoted) for quoted in re.findall(r'^<rule id=(".*")>$', context, re.M)]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
