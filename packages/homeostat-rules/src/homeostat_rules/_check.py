"""Holds a change to the rules' checks."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from homeostat_rules._diff import Change, read_diff
from homeostat_rules._globs import matches, split_globs
from homeostat_rules._patterns import AddedLines, Line, compile_pattern
from homeostat_rules._rule import Check, Rule

if TYPE_CHECKING:
    from regex import Pattern

Status = Literal["kept", "broken", "not applicable", "not checked"]
# Whether the rule is kept, or None if that could not be decided, and the evidence.
Decide = Callable[[Rule], tuple[bool | None, str]]

_SECONDS, _SECONDS_PER_LINE = 1.0, 1e-4


class Outcome(NamedTuple):
    """`lines` are those that break the rule, or that made it apply. `not checked` is no verdict: `detail` says why."""

    status: Status
    lines: tuple[Line, ...] = ()
    detail: str = ""


def check_change(
    rules: Iterable[Rule], diff: str, *, run: Decide | None = None, judge: Decide | None = None
) -> dict[str, Outcome]:
    """The outcome of each rule that has a check, for a unified diff. An empty change keeps no rule.

    Nothing is executed here. Where a `run` or `judge` check applies, the callable of that name decides it, and
    without one it is `not checked`. So is a pattern that was stopped for taking too long.
    """
    checker = Checker(read_diff(diff), run=run, judge=judge)
    return {rule.id: checker.outcome(rule, rule.check) for rule in rules if rule.check}


class Checker:
    def __init__(
        self,
        change: Change,
        *,
        run: Decide | None = None,
        judge: Decide | None = None,
        compile: "Callable[[str], Pattern[str]]" = compile_pattern,
        seconds: float = _SECONDS,
    ) -> None:
        self._change, self._compile = change, compile
        self._deciders = {"run": run, "judge": judge}
        self._seconds = seconds + _SECONDS_PER_LINE * len(change.added)
        self._scopes: dict[tuple[str, ...], AddedLines | None] = {}

    def outcome(self, rule: Rule, check: Check) -> Outcome:
        added = self._added_in(rule.paths)
        if added is None:
            return Outcome("not applicable")
        is_pattern = check.kind in ("forbid", "require")
        try:
            triggers = self._find(check.when, added) if check.when else ()
            if (check.when and not triggers) or (is_pattern and not added.lines):
                return Outcome("not applicable")
            found = self._find(check.value, added) if is_pattern else ()
        except TimeoutError:
            why = f"its pattern was stopped after {self._seconds:.1f} s"
            return Outcome("not checked", detail=why)

        kept: bool | None
        if check.kind == "forbid":
            return Outcome("broken" if found else "kept", found)
        if check.kind == "require":
            kept, detail = bool(found), "" if found else f"no added line matches {check.value}"
        elif check.kind == "touches":
            kept = any(matches(split_globs(check.value), path) for path in self._change.paths)
            detail = "" if kept else f"the change has no file that matches {check.value}"
        else:
            decide = self._deciders[check.kind]
            kept, detail = decide(rule) if decide else (None, f"nothing here decides a `{check.kind}` check")
        if kept is None:
            return Outcome("not checked", detail=detail)
        return Outcome("kept", detail=detail) if kept else Outcome("broken", triggers, detail)

    def _added_in(self, globs: tuple[str, ...]) -> AddedLines | None:
        """None if the change has no such file."""
        if globs not in self._scopes:
            paths = {path for path in self._change.paths if matches(globs, path)}
            lines = [line for line in self._change.added if line.path in paths] if paths else []
            self._scopes[globs] = AddedLines(lines) if paths else None
        return self._scopes[globs]

    def _find(self, pattern: str, added: AddedLines) -> tuple[Line, ...]:
        return tuple(added.find(self._compile(pattern), self._seconds))
