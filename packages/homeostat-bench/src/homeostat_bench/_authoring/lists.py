"""Works out which tests a fix makes pass, and which pass before and after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from homeostat_bench._tasks.tests import TestRun


@dataclass(frozen=True)
class TestLists:
    must_pass: tuple[str, ...]
    must_keep_passing: tuple[str, ...]
    flaky: tuple[str, ...]
    """Those whose outcome or name varied on either side."""
    broken: tuple[str, ...]
    """Those that pass only without the fix."""

    @classmethod
    def of(cls, on_base: Sequence[TestRun], on_fix: Sequence[TestRun]) -> "TestLists":
        (before, at_times_before), (after, at_times_after) = _passing(on_base), _passing(on_fix)
        flaky = (at_times_before - before) | (at_times_after - after)
        # A name that is made from the date would be gone tomorrow.
        marks = [date.today().strftime(form) for form in ("%Y-%m", "%b %d", "%Y/%m", "%Y, %m")]
        flaky |= {name for name in before | after if any(mark in name for mark in marks)}
        lists = (after - before - flaky, (after & before) - flaky, flaky, before - after - flaky)
        return cls(*(tuple(sorted(one)) for one in lists))


def _passing(runs: Sequence[TestRun]) -> tuple[set[str], set[str]]:
    """The tests that passed in every run, and those that passed in any."""
    passed = [set(run.report.passed if run.report else ()) for run in runs]
    return set.intersection(*passed), set.union(*passed)
