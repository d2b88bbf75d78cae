"""An arm of an exported job: Harbor's own Claude Code agent, with the arm's files, plugin and flags."""

import shlex
from pathlib import Path
from typing import Any

from harbor.agents.installed.claude_code import ClaudeCode, ClaudeCodeOptions

_ARMS = Path(__file__).with_name("arms")
_PLUGIN = "/homeostat/plugin"


class ArmOptions(ClaudeCodeOptions):  # type: ignore[misc]
    arm: str
    flags: tuple[str, ...] = ()


class Arm(ClaudeCode):  # type: ignore[misc]
    options_model = ArmOptions

    async def setup(self, environment: Any) -> None:
        await super().setup(environment)
        folder = _ARMS / self.options.arm
        await environment.upload_file(folder / f"{environment.environment_name}.tar.gz", "/homeostat/arm.tar.gz")
        laid = await environment.exec(
            "tar -xzf /homeostat/arm.tar.gz -C /homeostat && bash /homeostat/arm.sh", user="root"
        )
        if laid.return_code:
            raise RuntimeError(f"The arm's files could not be laid. {laid.stdout}")
        if (folder / "plugin").is_dir():
            await environment.upload_dir(folder / "plugin", _PLUGIN)

    def build_cli_flags(self) -> str:
        plugin = ["--plugin-dir", _PLUGIN] if (_ARMS / self.options.arm / "plugin").is_dir() else []
        return f"{super().build_cli_flags()} {shlex.join([*plugin, *self.options.flags])}"
