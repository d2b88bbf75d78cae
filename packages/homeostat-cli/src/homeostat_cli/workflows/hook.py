"""The plugin's hook: it validates a scenario just written, and keeps the installed plugin up to date."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from homeostat_cli.workflows.drafts import Drafts
from homeostat_cli.workflows.plugin_files import refresh_plugin
from homeostat_cli.workflows.recognise import SUFFIXES, is_scenario, read_file

_WRITTEN_BY_SHELL = re.compile(r"""(?:>|\btee(?: +-a)? )[ \t]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s;&|<>()]+))""")
_CHECKED_BY_SHELL = re.compile(r"\bhomeostat +(validate|explain|diagnose|run)\b")
# Claude Code moves a message of over 10,000 characters to a file.
_LONGEST = 8_000


def respond(event: Mapping[str, Any]) -> dict[str, Any] | None:
    """What to tell Claude Code about one of its events, if anything."""
    name = event.get("hook_event_name")
    if name == "SessionStart" and (root := os.environ.get("CLAUDE_PLUGIN_ROOT")):
        with suppress(OSError):  # an older copy still works
            refresh_plugin(Path(root))
    if name != "PostToolUse":
        return None
    message = "\n\n".join(filter(None, map(_report, _written(event))))
    if len(message) > _LONGEST:
        message = message[:_LONGEST].rpartition("\n")[0] + "\n... `homeostat validate` lists the rest."
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": message}} if message else None


def _written(event: Mapping[str, Any]) -> list[Path]:
    match event.get("tool_input"):
        case {"file_path": str(name)}:
            names = [name]
        case {"command": str(command)} if not _CHECKED_BY_SHELL.search(command):
            names = ["".join(spellings) for spellings in _WRITTEN_BY_SHELL.findall(command)]
        case _:
            names = []
    folder = Path(str(event.get("cwd") or "."))
    return [folder / name for name in dict.fromkeys(names) if name.lower().endswith(SUFFIXES)]


def _report(file: Path) -> str:
    content = read_file(file)
    if not is_scenario(content):
        return ""
    if drafts := Drafts.of_this_attempt():
        drafts.offer(content)
    from homeostat_cli.workflows import tools

    result = tools.validate(file)
    advice = "Check with explain and diagnose that it does what was asked." if result.ok else "Apply each fix."
    return f"Homeostat validated the scenario that you wrote.\n{result.text}\n{advice}"
