"""The plugin's hook: it serves rules, validates a scenario just written, and keeps the installed plugin up to date."""

import os
from collections.abc import Mapping

from homeostat_rules.hook import answer, context_for, read_event

_LONGEST = 8_000  # Claude Code moves a message of over 10,000 characters to a file
_SUFFIXES = (".yaml", ".yml", ".json")


def main() -> None:
    if os.environ.get("HOMEOSTAT_AGENT") == "1":
        return
    event, report = read_event(), ""
    if event.get("hook_event_name") == "SessionStart" and (root := os.environ.get("CLAUDE_PLUGIN_ROOT")):
        from homeostat_cli.plugin.install import refresh_plugin

        refresh_plugin(root)
    if _may_have_written_a_scenario(event):
        from homeostat_cli.plugin.validation import validate_written

        report = validate_written(event, _LONGEST)
    answer(event, "\n\n".join(filter(None, (report, context_for(event, _LONGEST - len(report))))))


def _may_have_written_a_scenario(event: Mapping[str, object]) -> bool:
    """A test that spares most events the imports of a proper look."""
    match event:
        case {"hook_event_name": "PostToolUse", "tool_input": {"file_path": str(text)} | {"command": str(text)}}:
            return event.get("tool_name") != "Read" and any(suffix in text.lower() for suffix in _SUFFIXES)
    return False
