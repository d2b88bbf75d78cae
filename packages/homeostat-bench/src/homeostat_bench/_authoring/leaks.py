"""Whether a task's prompt gives its answer away."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

from homeostat_bench._system.git import git
from homeostat_bench._tasks.models import CodingTask, Question, Task
from homeostat_bench._tasks.proof import Finding

_COPIED_SHARE = 0.8
_FEWEST_WORDS = 4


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
        diff = diff_of_the_fix(task, repo, context=0)
        added = [_words(line) for line in re.findall(r"^\+(?!\+\+ ).*", diff, re.MULTILINE)]
        prompt = f" {' '.join(_words(task.prompt))} "
        copied = [f" {' '.join(line)} " in prompt for line in added if len(line) >= _FEWEST_WORDS]
        if copied and sum(copied) >= _COPIED_SHARE * len(copied):
            yield Finding("failed", "leak", "The prompt contains the lines that the fix adds.")


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _holds(prompt: str, answer: str) -> bool:
    """Whether most of the answer's words stand in the prompt, in their order and in runs of two or more."""
    words = _words(answer)
    blocks = SequenceMatcher(None, words, _words(prompt), autojunk=len(words) > 1000).get_matching_blocks()
    copied = sum(block.size for block in blocks if block.size >= min(2, len(words)))
    return bool(words) and copied >= _COPIED_SHARE * len(words)


def diff_of_the_fix(task: CodingTask, repo: Path, *, context: int) -> str:
    """Without the hidden tests."""
    hidden = [f":(exclude,literal){path}" for path in (task.grade.tests.files if task.grade.tests else ())]
    return git(repo, "diff-tree", "-p", f"-U{context}", "-M", task.base, task.fix or task.base, "--", *hidden)
