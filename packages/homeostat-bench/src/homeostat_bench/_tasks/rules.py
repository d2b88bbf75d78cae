"""A team's rules in a study: what each arm is given of them, and holding a change to their checks."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationInfo

from homeostat_bench._core.arm import Fixture, digest
from homeostat_bench._tasks.values import Invalid, beside
from homeostat_rules import Outcome, Rule, check_change, load_rules, render_rules

USUAL_FOLDER = ".homeostat/rules"
Decide = Callable[[Rule], tuple[bool | None, str]]

_INSTRUCTION_FILE = re.compile(
    r"(.*/)?((CLAUDE|AGENTS|GEMINI)(\.\w+)?\.md|\.cursorrules|copilot-instructions\.md"
    r"|\.(claude|cursor)/rules/.*|\.github/instructions/.*)"
)
_SHORTEST_TELLING_LINE = 3  # words


@dataclass(frozen=True)
class TeamRules:
    folder: Path
    rules: tuple[Rule, ...]
    files: Mapping[str, Fixture]
    """As they were when the study began, by their paths in the folder."""

    @cached_property
    def text(self) -> str:
        return render_rules(self.rules)

    @cached_property
    def checks_digest(self) -> str:
        """Of all that decides whether a change keeps them."""
        return digest(repr((rule.id, tuple(rule.paths), tuple(rule.check))) for rule in self.rules if rule.check)

    @cached_property
    def sources(self) -> set[str]:
        """The review threads behind them."""
        return {seen.url for rule in self.rules for seen in rule.seen if seen.url}

    def digest_as_given(self, way: str) -> str:
        return digest([way, self.text] if way == "file" else [way, *(file.content for file in self.files.values())])

    def of_kind(self, kind: str) -> list[Rule]:
        return [rule for rule in self.rules if rule.check and rule.check.kind == kind]

    def outcomes(self, diff: str, *, run: Decide, judge: Decide) -> dict[str, Outcome]:
        """Of the rules that applied to the change and could be decided."""
        found = check_change(self.rules, diff, run=run, judge=judge)
        return {name: outcome for name, outcome in found.items() if outcome.status in ("kept", "broken")}

    def taken_out_of(self, checkout: Path, paths: Iterable[str], repo: Path) -> dict[str, Fixture | None]:
        """The files to lay over a checkout, so that the agent has the rules only as its arm gives them.

        Rules are often imported from a CLAUDE.md, or exported to one. Left there, they would reach the baseline too,
        and every rule would seem to be needless.
        """
        folders = [USUAL_FOLDER, *([self.folder.relative_to(repo).as_posix()] if repo in self.folder.parents else [])]
        files: dict[str, Fixture | None] = {folder: None for folder in folders if os.path.lexists(checkout / folder)}
        for path in filter(_INSTRUCTION_FILE.fullmatch, paths):
            file = checkout / path
            if file.is_file() and not file.is_symlink() and not any(map(Path(path).is_relative_to, folders)):
                lines = file.read_bytes().splitlines(keepends=True)
                kept = [line for line in lines if not self._says(line.decode(errors="replace"))]
                if kept != lines:
                    files[path] = Fixture(file, b"".join(kept))
        return files

    def _says(self, line: str) -> bool:
        words = _words(re.sub(r"^\s*\d+[.)]\s", "", line))
        if len(words) < _SHORTEST_TELLING_LINE:
            return " ".join(words) in self._short_lines
        return f" {' '.join(words)} " in self._all_words

    @cached_property
    def _all_words(self) -> str:
        return "\n".join(f" {' '.join(_words(rule.text))} " for rule in self.rules)

    @cached_property
    def _short_lines(self) -> set[str]:
        return {" ".join(_words(line)) for rule in self.rules for line in rule.text.splitlines()} - {""}


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def as_rules(value: object, info: ValidationInfo) -> TeamRules:
    fix = "Name the folder of rule files, from the task file's folder. `homeostat rules import CLAUDE.md` makes one."
    folder = beside(value, info) if isinstance(value, str) else None
    if folder is None or not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        raise Invalid("missing-rules", f"{str(folder or value)[:200]} is not a folder.", fix)
    folder = folder.resolve()
    if (folder / ".git").exists() and (folder / USUAL_FOLDER).is_dir():
        raise Invalid("missing-rules", f"{folder} is a whole repository.", f"Name its {USUAL_FOLDER}.")
    found = load_rules(folder)
    if found.problems:
        listed = "".join(f"\n    {problem}" for problem in found.problems)
        raise Invalid("bad-rule", f"Some rules cannot be read:{listed}", "Mend them, or move them out of the folder.")
    if not found.rules:
        drafts = "Read the drafts, and remove `draft: true` from those that you accept."
        raise Invalid("missing-rules", f"{folder} holds no rule that is in force.", drafts if found.drafts else fix)
    sources = (Path(rule.file) for rule in found.rules)
    files = {file.relative_to(folder).as_posix(): Fixture(file, file.read_bytes()) for file in sources}
    return TeamRules(folder, tuple(found.rules), files)
