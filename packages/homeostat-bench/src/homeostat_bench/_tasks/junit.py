"""Each test's outcome, from a test runner's report or, failing that, a count from what it printed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from junitparser import JUnitXmlError

from homeostat_bench._system.files import is_plain_file
from homeostat_bench._tasks.report_formats import TestOutcome, reader_for

_LARGEST_REPORT = 200_000_000
_BEST_FIRST: tuple[TestOutcome, ...] = ("passed", "skipped", "failed")
# How each runner sums up, and the count of passes in such a line.
_SUMMARIES = (
    (r"^\s*Tests:? +(?:\d+ \w+|no tests).*", r"(\d+) passed"),  # vitest and jest
    (r"^[#ℹ] pass \d+$", r"(\d+)"),  # node --test  # noqa: RUF001
    (r"^ +\d+ passing\b.*", r"(\d+) passing"),  # mocha
    (r"^test result: .*", r"(\d+) passed"),  # cargo
    (r"^=* ?\d+ (?:passed|skipped|deselected|xfailed)\b.* in [\d.]+s.*", r"(\d+) passed"),  # pytest
)
_UNITTEST = re.compile(r"^Ran (\d+) tests? in .*\n+(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)


class NoReport(Exception):
    """The message says what is wrong with it."""


@dataclass(frozen=True)
class TestReport:
    results: Sequence[tuple[str, TestOutcome]]
    """Each test's `CLASSNAME::NAME` and its outcome."""
    failures: str = ""
    """What the runner wrote of them, where that went to the report instead of its output."""

    @cached_property
    def outcomes(self) -> Mapping[str, TestOutcome]:
        """A name that several tests share has the worst of their outcomes.

        `NAME #2` then has the second best, so it passes if at least two of them do. That keeps a skipped or broken
        test from hiding its namesake, in whatever order they run.
        """
        outcomes = {}
        for name, shared in _best_first(self.results).items():
            outcomes[name] = shared[-1]
            if len(shared) > 1:
                outcomes |= {f"{name} #{rank}": one for rank, one in enumerate(shared, 1)}
        return outcomes

    @property
    def count(self) -> int:
        return sum(outcome == "passed" for _, outcome in self.results)

    @property
    def has_failures(self) -> bool:
        return any(outcome == "failed" for _, outcome in self.results)

    @property
    def passed(self) -> list[str]:
        return [name for name, outcome in self.outcomes.items() if outcome == "passed"]

    def outcome_of(self, listed: str) -> TestOutcome | None:
        """A test may also be given as its runner spells it, such as `tests/test_a.py::test_b`, or by its name alone."""
        return self.outcomes.get(_one_line(listed)) or self._by_other_names.get(dotted(listed))

    @cached_property
    def _by_other_names(self) -> dict[str, TestOutcome]:
        named = ((name, outcome) for test, outcome in self.outcomes.items() for name in (test, test.partition("::")[2]))
        shared = _best_first((dotted(name), outcome) for name, outcome in named)
        return {name: outcomes[-1] for name, outcomes in shared.items()}


def dotted(test: str) -> str:
    return re.sub(r"\.py(?=::|$)", "", _one_line(test)).replace("::", ".").replace("/", ".").replace(" > ", ".")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _best_first(outcomes: Iterable[tuple[str, TestOutcome]]) -> dict[str, list[TestOutcome]]:
    seen: dict[str, list[TestOutcome]] = defaultdict(list)
    for name, outcome in outcomes:
        seen[name].append(outcome)
    return {name: sorted(all_of_them, key=_BEST_FIRST.index) for name, all_of_them in seen.items()}


def report_files(folder: Path, pattern: str) -> list[Path]:
    return [file for file in sorted(folder.glob(pattern)) if is_plain_file(file, folder)]


def read_report(folder: Path, pattern: str, *, exited_well: bool = False) -> TestReport:
    """`pattern` may match several files, as Maven writes them."""
    files = report_files(folder, pattern)
    if not files:
        raise NoReport(f"The test command wrote no report at {pattern}.")
    results, failures = [], ""
    for file in files:
        try:
            if file.stat().st_size > _LARGEST_REPORT:
                raise ValueError(f"over {_LARGEST_REPORT // 10**6} MB")
            tests, printed = reader_for(file.name)(file.read_bytes())
        except (JUnitXmlError, SyntaxError, ValueError, LookupError) as error:
            raise NoReport(f"The test report {file.relative_to(folder)} is not JUnit XML ({error}).") from None
        # A name that holds the checkout's path would be another in each run.
        results += [(_one_line(name.replace(f"{folder}/", "")), outcome) for name, outcome in tests]
        failures += printed
    return TestReport(_without_reruns(results) if exited_well else results, failures)


def _without_reruns(results: list[tuple[str, TestOutcome]]) -> list[tuple[str, TestOutcome]]:
    """If every test that failed passed later, a runner that exits with 0 has run them again."""
    last = dict(results)
    if all(last[name] == "passed" for name, outcome in results if outcome == "failed"):
        return [(name, outcome) for name, outcome in results if outcome != "failed"]
    return results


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
