"""Each test's outcome, from JUnit XML or, failing that, a count from what a test runner printed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from junitparser import JUnitXml, JUnitXmlError, Skipped, TestCase, TestSuite

from homeostat_bench._system.files import is_plain_file

TestOutcome = Literal["passed", "skipped", "failed"]

_LARGEST_REPORT = 200_000_000
_BEST_FIRST: tuple[TestOutcome, ...] = ("passed", "skipped", "failed")
# How each runner sums up, and the count of passes in such a line.
_SUMMARIES = (
    (r"^\s*Tests:? +(?:\d+ \w+|no tests).*", r"(\d+) passed"),  # vitest and jest
    (r"^[#ℹ] pass \d+$", r"(\d+)"),  # node --test  # noqa: RUF001
    (r"^ +\d+ passing\b.*", r"(\d+) passing"),  # mocha
    (r"^test result: .*", r"(\d+) passed"),  # cargo
)
_UNITTEST = re.compile(r"^Ran (\d+) tests? in .*\n+(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)


class NoReport(Exception):
    """The message says what is wrong with it."""


@dataclass(frozen=True)
class TestReport:
    outcomes: Mapping[str, TestOutcome]
    """By `CLASSNAME::NAME`. Tests that share both have the worst of their outcomes."""

    @property
    def passed(self) -> list[str]:
        return [name for name, outcome in self.outcomes.items() if outcome == "passed"]

    def outcome_of(self, listed: str) -> TestOutcome | None:
        """A test may also be given as its runner spells it, such as `tests/test_a.py::test_b`, or by its name alone."""
        return self.outcomes.get(_one_line(listed)) or self._by_other_names.get(dotted(listed))

    @cached_property
    def _by_other_names(self) -> dict[str, TestOutcome]:
        named = ((name, outcome) for test, outcome in self.outcomes.items() for name in (test, test.partition("::")[2]))
        return _worst((dotted(name), outcome) for name, outcome in named)


def dotted(test: str) -> str:
    return re.sub(r"\.py(?=::|$)", "", _one_line(test)).replace("::", ".").replace("/", ".").replace(" > ", ".")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _worst(outcomes: Iterable[tuple[str, TestOutcome]]) -> dict[str, TestOutcome]:
    seen: dict[str, list[TestOutcome]] = defaultdict(list)
    for name, outcome in outcomes:
        seen[name].append(outcome)
    return {name: max(all_of_them, key=_BEST_FIRST.index) for name, all_of_them in seen.items()}


def report_files(folder: Path, pattern: str) -> list[Path]:
    return [file for file in sorted(folder.glob(pattern)) if is_plain_file(file, folder)]


def read_report(folder: Path, pattern: str) -> TestReport:
    """`pattern` may match several files, as Maven writes them."""
    files = report_files(folder, pattern)
    if not files:
        raise NoReport(f"The test command wrote no report at {pattern}.")
    cases: list[TestCase] = []
    for file in files:
        try:
            if file.stat().st_size > _LARGEST_REPORT:
                raise ValueError(f"over {_LARGEST_REPORT // 10**6} MB")
            root = JUnitXml.fromstring(file.read_bytes())
        except (JUnitXmlError, SyntaxError, ValueError, LookupError) as error:
            raise NoReport(f"The test report {file.relative_to(folder)} is not JUnit XML ({error}).") from None
        cases += root.iterchildren(TestCase)  # Node puts some outside any suite
        cases += (case for suite in root.iterchildren(TestSuite) for case in suite)
    return TestReport(_worst((_one_line(f"{case.classname or ''}::{case.name}"), _outcome(case)) for case in cases))


def _outcome(case: TestCase) -> TestOutcome:
    skipped = [isinstance(result, Skipped) for result in case.result]
    return "passed" if not skipped else "skipped" if all(skipped) else "failed"


def count_passed(output: str) -> int | None:
    """How many tests passed by the runner's own summary, or None if it printed none that we know."""
    counts = [
        sum(map(int, re.findall(count, line)))
        for summary, count in _SUMMARIES
        for line in re.findall(summary, output, re.MULTILINE)
    ]
    for ran, rest in _UNITTEST.findall(output):
        counts.append(max(0, int(ran) - sum(map(int, re.findall(r"(?:skipped|failures|errors)=(\d+)", rest)))))
    return sum(counts) if counts else None
