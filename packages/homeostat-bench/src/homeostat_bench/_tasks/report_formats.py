"""Reads what test runners write: JUnit XML, and the own output of those that have no JUnit reporter."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from junitparser import JUnitXml, Skipped, TestCase, TestSuite

TestOutcome = Literal["passed", "skipped", "failed"]
Parsed = tuple[list[tuple[str, TestOutcome]], str]
"""Each test's name and outcome in the order of running, and what the runner would have printed of failures."""

# XML cannot hold these, even as references, but runners copy them from coloured messages.
_CONTROL_CHARACTERS = re.compile(
    rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]"
    rb"|&#x0*([0-8bcef]|1[0-9a-f]|fff[ef]);|&#0*([0-8]|1[124-9]|2[0-9]|3[01]);",
    re.IGNORECASE,
)
_OUTCOMES: dict[str, TestOutcome] = {
    **dict.fromkeys(("pass", "ok"), "passed"),
    **dict.fromkeys(("fail", "FAILED", "not ok"), "failed"),
    **dict.fromkeys(("skip", "ignored"), "skipped"),
}


def reader_for(name: str) -> Callable[[bytes], Parsed]:
    readers = {".go.json": _go, ".cargo.txt": _cargo, ".tap": _tap}
    return next((read for ending, read in readers.items() if name.endswith(ending)), _junit)


def _junit(content: bytes) -> Parsed:
    is_utf16 = b"\0" in content[:4]
    root = JUnitXml.fromstring(content if is_utf16 else _CONTROL_CHARACTERS.sub(b"", content))
    cases = list(root.iterchildren(TestCase))  # Node puts some outside any suite
    cases += (case for suite in root.iterchildren(TestSuite) for case in suite)
    return [(f"{case.classname or ''}::{case.name}", _outcome(case)) for case in cases], ""


def _outcome(case: TestCase) -> TestOutcome:
    skipped = [isinstance(result, Skipped) for result in case.result]
    return "passed" if not skipped else "skipped" if all(skipped) else "failed"


def _go(content: bytes) -> Parsed:
    """The events of `go test -json`, as `go doc test2json` describes them."""
    outcomes: dict[str, TestOutcome] = {}
    printed: list[tuple[str | None, str]] = []
    for line in content.decode(errors="replace").split("\n"):
        event = {"Output": f"{line}\n"}  # a failed build is reported in plain text
        with suppress(ValueError, TypeError):
            event = dict(json.loads(line))
        test = f"{event.get('Package')}::{event['Test']}" if "Test" in event else None
        if test and event.get("Action") in ("run", "pass", "fail", "skip"):
            # One that starts and never ends has hung, or has ended the program.
            outcomes[test] = _OUTCOMES.get(event["Action"], "failed")
        printed.append((test, str(event.get("Output", ""))))
    failures = (text for test, text in printed if not test or outcomes.get(test) == "failed")
    return list(outcomes.items()), "".join(text for text in failures if not text.startswith("=== "))


def _cargo(content: bytes) -> Parsed:
    """Both streams of `cargo test`. A test's name starts with the file of its target."""
    results, printed, target = [], [], ""
    for line in content.decode(errors="replace").splitlines():
        if started := re.match(r" +(?:Running (?:unittests )?(\S+)|Doc-tests \S+)", line):
            target = started[1] or "doc"
        test = re.match(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b", line)
        if test:
            results.append((f"{target}::{test[1]}", _OUTCOMES[test[2]]))
        if not test or test[2] == "FAILED":
            printed.append(line)
    return results, "\n".join(printed)


def _tap(content: bytes) -> Parsed:
    """The Test Anything Protocol. tape numbers assertions, and names their test in a comment above them."""
    results, printed, group = [], [], ""
    for line in content.decode(errors="replace").splitlines():
        if line.startswith("# "):
            group = line[2:]
        test = re.match(r"\s*(ok|not ok) \d+ (?:- )?(.*?)( # (?i:skip|todo).*| # time=.*)?$", line)
        if test:
            is_skipped = test[3] and "time=" not in test[3]
            results.append((f"{group}::{test[2]}", _OUTCOMES["skip" if is_skipped else test[1]]))
        if not line.lstrip().startswith(("ok ", "# ")):
            printed.append(line)
    return results, "\n".join(printed)
