"""Whether a task's prompt gives its answer away."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

from homeostat_bench._system.git import git
from homeostat_bench._tasks.finding import Finding
from homeostat_bench._tasks.models import CodingTask, Question, Task

_COPIED_SHARE = 0.8
_FEWEST_WORDS = 4
_CALL = re.compile(r"\b[\w.]+\((?:[^()\n]|\([^()\n]*\))+\)")
_NOT_A_STATEMENT = re.compile(r"\s*(#|//|/?\*|>>>|.*(`|\b(def|class|func|fn|function)\b))")
_PROSE = (".md", ".rst", ".txt", ".adoc")
INTERFACE_HEADING = "The tests rely on these names and texts, so provide them exactly:"


def leaks(task: Task, repo: Path) -> Iterator[Finding]:
    if isinstance(task, Question):
        if _holds(task.prompt, task.reference):
            # A word or two may be there as one of several choices.
            certain = len(_words(task.reference)) >= _FEWEST_WORDS
            yield Finding("failed" if certain else "warning", "leak", "The prompt contains the reference answer.")
        elif task.must_mention and all(_holds(task.prompt, point) for point in task.must_mention):
            yield Finding("warning", "leak", "The prompt contains every `must_mention` point.")
        return
    if task.grade.judge and _holds(task.prompt, task.grade.judge.fix):
        yield Finding("failed", "leak", "The prompt contains the `fix` that the judge looks for.")
    if task.fix:
        yield from _copied_code(task, repo)


def request_of(prompt: str) -> str:
    """Without the interface that `init` has added."""
    return prompt.partition(INTERFACE_HEADING)[0].strip()


def _copied_code(task: CodingTask, repo: Path) -> Iterator[Finding]:
    request, diff = request_of(task.prompt), diff_of_the_fix(task, repo, context=0, prose=False)
    added = re.findall(r"^\+(?!\+\+ )(.*)", diff, re.MULTILINE)
    words = f" {' '.join(_words(request))} "
    copied = [f" {' '.join(line)} " in words for line in map(_words, added) if len(line) >= _FEWEST_WORDS]
    if copied and sum(copied) >= _COPIED_SHARE * len(copied):
        yield Finding("failed", "leak", "The prompt contains the lines that the fix adds.")
        return
    # A call that the tests make is an example of what is wanted, and one that was there before says where.
    hidden = task.grade.tests.files.values() if task.grade.tests else ()
    known = re.findall(r"^-.*", diff, re.MULTILINE) + [one.content.decode(errors="replace") for one in hidden]
    asked, innocent = "".join(request.split()), "".join("".join(known).split())
    for call in (call for line in added if not _NOT_A_STATEMENT.match(line) for call in _CALL.findall(line)):
        bare = "".join(call.split())
        if len(_words(call)) > 2 and bare in asked and bare not in innocent:
            advice = " Rewrite it, or remove `draft: true` if that is meant." if task.draft else ""
            message = f"The prompt contains code that the fix adds: `{call}`.{advice}"
            yield Finding("failed" if task.draft else "warning", "leak", message)
            return


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _holds(prompt: str, answer: str) -> bool:
    """Whether most of the answer's words stand in the prompt, in their order and in runs of two or more."""
    words = _words(answer)
    blocks = SequenceMatcher(None, words, _words(prompt), autojunk=len(words) > 1000).get_matching_blocks()
    copied = sum(block.size for block in blocks if block.size >= min(2, len(words)))
    return bool(words) and copied >= _COPIED_SHARE * len(words)


def diff_of_the_fix(task: CodingTask, repo: Path, *, context: int, prose: bool = True) -> str:
    """Without the hidden tests."""
    hidden = [f":(exclude,literal){path}" for path in (task.grade.tests.files if task.grade.tests else ())]
    if not prose:
        hidden += [f":(exclude)*{suffix}" for suffix in _PROSE]
    return git(repo, "diff-tree", "-p", f"-U{context}", "-M", task.base, task.fix or task.base, "--", *hidden)
