"""The plugin's hook: it validates a scenario just written, and keeps the installed plugin up to date."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from homeostat_cli.plugin.install import refresh_plugin
from homeostat_cli.plugin.recognise import SUFFIXES, is_scenario, read_file
from homeostat_cli.workflows.drafts import Drafts

_WORD = r"""(?:"([^"\n]+)"|'([^'\n]+)'|([^\s;&|<>()]+))"""
_WRITTEN_BY_SHELL = re.compile(rf"(?:>|\btee(?: +-a)? )[ \t]*{_WORD}")
_OPENING_CD = re.compile(rf"\s*cd +{_WORD} *&&")
_CHANGES_FOLDER = re.compile(r"\b(cd|pushd|popd|chdir|execdir|ssh)\b(?!:)| -C\b")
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
    folder: Path | None = Path(str(event.get("cwd") or "."))
    match event.get("tool_input"):
        case {"file_path": str(name)}:
            names = [name]
        case {"command": str(command)} if folder and not _CHECKED_BY_SHELL.search(command):
            names = ["".join(spellings) for spellings in _WRITTEN_BY_SHELL.findall(command)]
            folder = _folder_of(command, folder)
        case _:
            names = []
    files = [Path(name) for name in dict.fromkeys(names) if name.lower().endswith(SUFFIXES)]
    return [folder / file for file in files] if folder else [file for file in files if file.is_absolute()]


def _folder_of(command: str, cwd: Path) -> Path | None:
    """Where a shell command wrote, or None if that is not certain. `cwd` is the shell's folder afterwards."""
    opening = _OPENING_CD.match(command)
    if _CHANGES_FOLDER.search(command, opening.end() if opening else 0):
        return None
    if not opening:
        return cwd
    target = Path("".join(opening.groups("")))
    if target.is_absolute():
        return target
    return cwd if cwd.parts[len(cwd.parts) - len(target.parts) :] == target.parts else None


def _report(file: Path) -> str:
    content = read_file(file)
    if not is_scenario(content):
        return ""
    if drafts := Drafts.of_this_attempt():
        drafts.offer(content)
    from homeostat_cli.render import scenario

    result = scenario.validate(file)
    advice = "Check with explain and diagnose that it does what was asked." if result.ok else "Apply each fix."
    return f"Homeostat validated the scenario that you wrote.\n{result.text}\n{advice}"
