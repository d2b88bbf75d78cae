"""Works out which tests a fix makes pass, and which pass before and after it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date

from homeostat_bench._tasks.tests import TestRun


@dataclass(frozen=True)
class TestLists:
    must_pass: tuple[str, ...]
    must_keep_passing: tuple[str, ...]
    broken: tuple[str, ...]
    """Those that pass only without the fix."""
    flaky: tuple[str, ...] = ()
    """Those whose outcome or name varied on either side."""

    @classmethod
    def of(cls, on_base: TestRun, on_fix: TestRun, source_added: str) -> "TestLists":
        """A test that the fix adds to its source, as a doctest or Rust's unit tests are, cannot be asked for."""
        before, after = passing(on_base), passing(on_fix)
        # A name that is made from the date would be gone tomorrow.
        marks = [date.today().strftime(form) for form in ("%Y-%m", "%b %d", "%Y/%m", "%Y, %m")]
        dated = {name for name in before | after if any(mark in name for mark in marks)}
        defined = set(re.findall(r"\b(?:fn|def|class) (\w+)", source_added))
        own = {name for name in after - before if re.split(r"::|\.", name)[-1] in defined and _is_in_source(name)}
        must_pass, keep, broken = (
            tuple(sorted(one - dated)) for one in (after - before - own, after & before, before - after)
        )
        return cls(must_pass, keep, broken)

    def varying(self, on_base: TestRun | None, on_fix: TestRun) -> set[str]:
        """Those of `must_pass` that a further run contradicts."""
        wanted = set(self.must_pass)
        return (wanted - passing(on_fix)) | (wanted & passing(on_base) if on_base else set())

    def without(self, flaky: Collection[str]) -> "TestLists":
        must_pass, keep = (
            tuple(name for name in one if name not in flaky) for one in (self.must_pass, self.must_keep_passing)
        )
        return replace(self, must_pass=must_pass, must_keep_passing=keep, flaky=tuple(sorted({*self.flaky, *flaky})))


def passing(run: TestRun) -> set[str]:
    return set(run.report.passed if run.report else ())


def _is_in_source(test: str) -> bool:
    return not re.search("test|spec", test.partition("::")[0], re.IGNORECASE)
