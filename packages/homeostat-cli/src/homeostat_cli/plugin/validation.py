"""Validates a scenario that an agent has just written."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from homeostat_cli.attempts.drafts import Drafts
from homeostat_cli.plugin.recognise import SUFFIXES, is_scenario, read_file

_WORD = r"""(?:"([^"\n]+)"|'([^'\n]+)'|([^\s;&|<>()]+))"""
_WRITTEN_BY_SHELL = re.compile(rf"(?:>|\btee(?: +-a)? )[ \t]*{_WORD}")
_OPENING_CD = re.compile(rf"\s*cd +{_WORD} *&&")
_CHANGES_FOLDER = re.compile(r"\b(cd|pushd|popd|chdir|execdir|ssh)\b(?!:)| -C\b")
_CHECKED_BY_SHELL = re.compile(r"\bhomeostat +(validate|explain|diagnose|run)\b")


def validate_written(event: Mapping[str, Any], characters: int) -> str:
    """What to tell the agent after a tool has run, which is nothing if it wrote no scenario."""
    message = "\n\n".join(filter(None, map(_report, _written(event))))
    if len(message) > characters:
        return message[:characters].rpartition("\n")[0] + "\n... `homeostat validate` lists the rest."
    return message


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
