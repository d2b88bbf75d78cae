"""An attempt's scratch folder, with the `homeostat` command in it, and the answers that are found there."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from homeostat_bench import Stopped
from homeostat_cli.plugin.install import write_launcher
from homeostat_cli.plugin.recognise import is_scenario, sections
from homeostat_cli.render import scenario as tools
from homeostat_cli.workflows.drafts import VARIABLE, Drafts
from homeostat_eval.attempt.writer import Answers

_CODE_BLOCK = re.compile(r"^( *)(`{3,}|~{3,})[^\n`]*\n(.*?)^ *\2", re.M | re.S)


@dataclass(frozen=True)
class Desk:
    drafts: Drafts
    needs_hook: bool
    python: bool

    @classmethod
    def create(cls, root: Path, answer: str, given: Sequence[bytes], *, needs_hook: bool, python: bool) -> "Desk":
        """With `python`, the one that runs Homeostat comes first on PATH, with NumPy, SciPy and pandas."""
        examples = [page.text for page in tools.reference().examples()]
        write_launcher(root / "bin")
        return cls(Drafts.create(root, examples, given=given, answer=answer), needs_hook, python)

    @property
    def work(self) -> Path:
        return self.drafts.work

    @property
    def env(self) -> dict[str, str]:
        first = [self.drafts.root / "bin", *[Path(sys.executable).parent] * self.python]
        path = os.pathsep.join([*map(str, first), *os.get_exec_path()])
        return {"HOMEOSTAT_ATTEMPT": "1", VARIABLE: str(self.drafts.root), "PATH": path}

    def collect(self, reply: str) -> Answers:
        if self.needs_hook and not self.drafts.hook_ran:
            raise Stopped("setup", "The hook that captures first drafts did not run, so this attempt is not kept.")
        self.drafts.look()
        final = self._final(reply)
        return Answers(self.drafts.first or final, final)

    def _final(self, reply: str) -> bytes:
        """The answer that the assistant left, also where it put it in another place than it was told."""
        blocks = [_dedent(body, indent).encode(errors="replace") for indent, _, body in _CODE_BLOCK.findall(reply)]
        blocks = blocks[::-1] or [*filter(is_scenario, [reply.encode(errors="replace")])]
        # A reply may also quote just the lines that it changed.
        checked = self.drafts.last_handed_in()
        parts = sections(checked) - {"duration"}
        whole = [block for block in blocks if is_scenario(block) and not sections(block) <= parts]
        places = (self.drafts.answer(), *reversed(self.drafts.others()), *whole, checked, *blocks)
        return next((content for content in places if content.strip()), b"")


def _dedent(body: str, indent: str) -> str:
    return "".join(line.removeprefix(indent) for line in body.splitlines(keepends=True))
