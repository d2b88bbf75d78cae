"""Says why no commit of a repository can be tried, and what would help."""

import re
from collections import Counter
from collections.abc import Sequence

from homeostat_bench._tasks.finding import Finding

OF_THE_ENVIRONMENT = (
    *("setup", "no-report", "no-command", "no-tests", "fails-on-fix", "timeout"),
    *("checkout", "unsupported-repo", "editable-install", "installed-copy"),
)
"""Codes of findings that may be no fault of the commit."""
_SAY_IT_ALL = ("checkout", "unsupported-repo", "editable-install", "installed-copy")
_ERROR = re.compile(r"error|not found|no module|no such|cannot|could not|refused", re.IGNORECASE)


def cause_and_advice(findings: Sequence[Finding]) -> str:
    """For the most common kind of failure among these."""
    code = Counter(one.code for one in findings).most_common(1)[0][0]
    finding = next(one for one in findings if one.code == code)
    if code in _SAY_IT_ALL:
        return finding.message
    if code == "timeout":
        return f"{finding.message}\nAllow more with --timeout, or run only the commit's tests with --cmd and {{files}}."
    return f"{cause_of(finding)}\n{_advice(code, finding.output)}"


def cause_of(finding: Finding) -> str:
    """The line of its output that says the most."""
    lines = [line.strip() for line in finding.output.splitlines() if not line.startswith("[The sandbox")]
    errors = [line for line in lines if _ERROR.search(line) and not re.search(r"\d+ errors?\b|complete log", line)]
    return (errors or lines or [finding.message])[-1][:300]


def _advice(code: str, output: str) -> str:
    if re.search(r"(?i)resolve host|no such host|ENOTFOUND|EAI_AGAIN|dns error|Bad Gateway|tunnel", output):
        return "A server cannot be reached. Mend the connection, or install from elsewhere with --setup."
    if refused := re.search(r"\[The sandbox refused (.*?)\. `network`", output):
        return f"The sandbox refused a host. Allow it with --network {refused[1].replace(' ', '')}."
    if re.search(r"(?i)connection refused|ECONNREFUSED", output):
        return "The tests need a server. Start the task file with `repo`, `model` and `services`, and run this again."
    if code == "setup" or re.search(r"No module named|Cannot find (module|package)", output):
        return "Say how to prepare a fresh checkout with --setup. --show PATH lets the sandbox read what it needs."
    return "Say how to run the tests with --cmd, and how to prepare a fresh checkout with --setup."
