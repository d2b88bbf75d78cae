"""An attempt's scratch folder, with the `homeostat` command in it."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from homeostat_bench import BenchError, ClaudeCode, Stopped
from homeostat_bench.runner import Arm
from homeostat_cli.attempts.drafts import VARIABLE, Drafts
from homeostat_cli.plugin.install import write_launcher
from homeostat_cli.plugin.recognise import is_scenario, sections
from homeostat_cli.render.scenario import reference
from homeostat_eval import Task


@dataclass(frozen=True)
class Desk:
    drafts: Drafts
    needs_hook: bool
    python: bool
    """Whether the one that runs Homeostat comes first on PATH, with NumPy, SciPy and pandas."""

    @classmethod
    def create(cls, root: Path, task: Task, arm: Arm) -> "Desk":
        examples = [page.text for page in reference().examples()]
        write_launcher(root / "bin")
        drafts = Drafts.create(root, examples, given=task.files().values(), answer=task.answer_file)
        return cls(drafts, isinstance(arm.agent, ClaudeCode), task.needs_shell)

    @property
    def work(self) -> Path:
        return self.drafts.work

    @property
    def env(self) -> dict[str, str]:
        first = [self.drafts.root / "bin", *([Path(sys.executable).parent] if self.python else [])]
        path = os.pathsep.join([*map(str, first), *os.get_exec_path()])
        return {"HOMEOSTAT_ATTEMPT": "1", VARIABLE: str(self.drafts.root), "PATH": path}

    def require_watched(self, *, after_a_call: bool) -> None:
        if not self.needs_hook or self.drafts.hook_ran:
            return
        if after_a_call:
            raise Stopped("setup", "The hook that captures first drafts did not run, so this attempt is not kept.")
        raise BenchError(
            "Claude Code did not run the hook that captures first drafts. "
            "Look for a managed setting or a variable that turns hooks off."
        )

    def first_draft(self) -> bytes:
        self.drafts.look()
        return self.drafts.first

    def answer(self) -> bytes:
        return self.drafts.answer()

    def saved(self) -> list[bytes]:
        return [self.drafts.answer(), *reversed(self.drafts.others())]

    def last_handed_in(self) -> bytes:
        return self.drafts.last_handed_in()

    def sections(self, content: bytes) -> set[str]:
        return sections(content) if is_scenario(content) else set()
