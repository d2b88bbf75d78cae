"""A rule, and what can be wrong with one. They are named tuples, since dataclasses is slow for a hook to import."""

from typing import Literal, NamedTuple

Kind = Literal["forbid", "require", "touches", "run", "judge"]


class Problem(NamedTuple):
    file: str
    line: int | None
    reason: str
    fix: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.reason}\n  fix: {self.fix}"


class RulesError(ValueError):
    """The message gives each problem with its place and a fix."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Invalid(ValueError):
    """A problem whose file the caller knows."""

    def __init__(self, reason: str, fix: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.fix, self.line = reason, fix, line

    def at(self, file: object, line: int | None = None) -> Problem:
        return Problem(str(file), self.line or line, self.reason, self.fix)


class Check(NamedTuple):
    """`value` is a pattern, a glob, a command or a question. It applies only if the added lines hold `when`."""

    kind: Kind
    value: str
    when: str | None = None


class Seen(NamedTuple):
    """A correction behind a rule: where and when it was made, the code, and what the reviewer said."""

    path: str = ""
    at: str = ""
    url: str = ""
    code: str = ""
    said: str = ""


class Rule(NamedTuple):
    """`text` is the Markdown that an agent is given. `file` and `check_line` say where it was read from."""

    id: str
    text: str
    paths: tuple[str, ...] = ()
    always: bool = False
    draft: bool = False
    check: Check | None = None
    seen: tuple[Seen, ...] = ()
    description: str = ""
    file: str = ""
    check_line: int | None = None

    @property
    def title(self) -> str:
        return self.text.strip().partition("\n")[0].lstrip("#-*+ ").strip()

    @property
    def summary(self) -> str:
        """One line: the title, and the start of what is below, since a title may only name a section."""
        first = [line.lstrip("#-*+ ") for line in self.text.split("\n") if line.strip()][:2]
        return " ".join(": ".join(first).split())[:200]
