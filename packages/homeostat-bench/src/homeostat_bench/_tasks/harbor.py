"""The `harbor` key of a task file: folders with tasks that were written for Harbor."""

import json
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationInfo

from homeostat_bench._core.workspace import Grant
from homeostat_bench._sandboxes.machine import passed_on
from homeostat_bench._tasks.values import Invalid, beside

_CONFIGURATION = "task.toml"
# Harbor keeps these comments, which mark a benchmark's text for those who train models, from the agent.
_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)+\s*", re.IGNORECASE)


@dataclass(frozen=True)
class HarborFolder:
    id: str
    folder: Path
    prompt: str
    timeout_s: float | None


def as_harbor_tasks(value: object, info: ValidationInfo) -> tuple[HarborFolder, ...]:
    """A task's folder, or a folder of such folders."""
    fix = f"Name a folder with a {_CONFIGURATION}, or one of such folders, by its path from the task file's folder."
    folder = beside(value, info) if isinstance(value, str) else None
    if folder is None or not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        raise Invalid("missing-task", f"{str(folder or value)[:200]} is not a folder.", fix)
    files = [*folder.glob(_CONFIGURATION)] or sorted(folder.glob(f"*/{_CONFIGURATION}"))
    if not files:
        raise Invalid("missing-task", f"{folder} holds no task of Harbor's.", fix)
    return tuple(_read(file.parent.resolve()) for file in files)


def _read(folder: Path) -> HarborFolder:
    try:
        settings = tomllib.loads((folder / _CONFIGURATION).read_text("utf-8"))
        environment, timeout_s = (
            dict(settings.get("environment", {})),
            dict(settings.get("agent", {})).get("timeout_sec"),
        )
        beyond_us = [key for key in ("steps", "mcp_servers", "skills_dir") if settings.get(key) or environment.get(key)]
        if beyond_us:
            fix = "Name the other tasks' folders one by one, or run it with Harbor and report on its job."
            raise Invalid("unsupported-task", f"{folder} has `{beyond_us[0]}`, which an arm would not be given.", fix)
        _require_no_key(folder, json.dumps([environment, settings.get("verifier")], default=str))
        prompt = _CANARY.sub("", (folder / "instruction.md").read_text("utf-8"))
        name = re.sub(r"[^a-z0-9._-]+", "-", folder.name.lower())[:100]
        return HarborFolder(name, folder, prompt, timeout_s and float(timeout_s))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, TypeError) as error:
        raise Invalid("bad-task", f"{folder} cannot be read: {error}", "Mend it, or leave it out.") from None


def _require_no_key(folder: Path, settings: str) -> None:
    """Harbor would hand it over, and no budget would cover what the task spends with it."""
    asked = {name: os.environ.get(name, "") for name in re.findall(r"\$\{(\w+)", settings)}
    if keys := sorted(asked.keys() - passed_on(asked, Grant()).keys()):
        fix = "Name the other tasks' folders one by one, or run it with Harbor and report on its job."
        raise Invalid("unsupported-task", f"{folder} asks for your {keys[0]}.", fix)
