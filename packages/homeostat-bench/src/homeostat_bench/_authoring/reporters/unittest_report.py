"""Runs a script, or `-m MODULE`, that runs unittest's tests, and writes their outcomes as JUnit XML.

Usage: python unittest_report.py REPORT manage.py test

It listens in on unittest's results, so the project keeps its own runner and settings.
"""

import atexit
import os
import runpy
import sys
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

_MARKS = {
    "addSuccess": "",
    "addError": "error",
    "addFailure": "failure",
    "addSubTest": "failure",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failure",
}


def listen(suite: ElementTree.Element, method: str) -> None:
    original = getattr(unittest.TestResult, method)

    def record(result: unittest.TestResult, test: Any, *details: Any) -> Any:
        if method != "addSubTest" or details[1] is not None:
            group, _, name = test.id().partition(" ")[0].rpartition(".")
            case = ElementTree.SubElement(suite, "testcase", classname=group, name=name)
            if _MARKS[method]:
                ElementTree.SubElement(case, _MARKS[method])
        return original(result, test, *details)

    setattr(unittest.TestResult, method, record)


def main() -> None:
    report, suite, process = Path(sys.argv[1]).absolute(), ElementTree.Element("testsuite"), os.getpid()
    for method in _MARKS:
        listen(suite, method)

    @atexit.register
    def write() -> None:
        if len(suite) and os.getpid() == process:
            report.write_bytes(ElementTree.tostring(suite))

    if sys.argv[2] == "-m":
        sys.argv, sys.path[0] = sys.argv[3:], str(Path.cwd())
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv, sys.path[0] = sys.argv[2:], str(Path(sys.argv[2]).absolute().parent)
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
