"""Turns a lesson into a draft of a rule, or into drafts of tasks. All of it comes from untrusted text."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from homeostat_bench._learning.lesson import Lesson
from homeostat_bench._learning.threads import Thread
from homeostat_bench._system.git import git, resolve_commit
from homeostat_bench._tasks.values import slug
from homeostat_rules import Check, Rule, RulesError, check_change, make_id, write_rule


def draft_rule(folder: Path, thread: Thread, lesson: Lesson) -> tuple[Rule, str]:
    """The rule as it was saved, and what of the model's was left out of it. Its only kind of check is a pattern."""
    text = f"# {' '.join(lesson.title.split())}\n\n{lesson.why.strip()}".strip() + "\n"
    rule = Rule(make_id(lesson.title), text, tuple(lesson.paths[:10]), draft=True, seen=(thread.as_seen(),))
    notes = []
    if rule.paths and _outcome(rule._replace(check=Check("forbid", "x")), thread, ["x"]) != "broken":
        notes.append("Its `paths` missed the commented file, and were replaced.")
        rule = rule._replace(paths=(f"**/*{suffix}",) if (suffix := PurePosixPath(thread.first.path).suffix) else ())
    if lesson.forbid:
        checked = rule._replace(check=Check("forbid", lesson.forbid))
        if _outcome(checked, thread, thread.added_lines) != "broken":
            notes.append("Its check was dropped, since it does not catch the commented code.")
        elif _outcome(checked, thread, lesson.corrected_code.splitlines()) == "broken":
            notes.append("Its check was dropped, since it also catches the corrected code.")
        else:
            try:
                return write_rule(folder, checked), " ".join(notes)
            except RulesError as error:
                notes.append(f"Its check was dropped: {error.problems[0].reason}.")
    return write_rule(folder, rule), " ".join(notes)


def _outcome(rule: Rule, thread: Thread, lines: list[str]) -> str:
    path = thread.first.path.replace("\n", " ")
    head = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n"
    try:
        found = check_change([rule._replace(draft=False)], head + "".join(f"+{line}\n" for line in lines))
    except (RulesError, ValueError):
        return "not checked"
    return found[rule.id].status


def draft_tasks(repo: Path, thread: Thread, lesson: Lesson) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with the section of the task file that it belongs in."""
    name = slug(f"{thread.first.id}-{os.path.basename(thread.first.path)}")  # noqa: PTH119
    shared = {"draft": True, "source": thread.name}
    if lesson.question.strip() and lesson.answer.strip():
        yield (
            "questions",
            {"id": f"ask-{name}", **shared, "prompt": _plain(lesson.question), "reference": lesson.answer},
        )
    if all(text.strip() for text in (lesson.request, lesson.mistake, lesson.fix)) and (base := _base(repo, thread)):
        grade = {"judge": {"mistake": lesson.mistake, "fix": lesson.fix}}
        yield (
            "coding",
            {"id": f"do-{name}", **shared, "base": base[:12], "prompt": _plain(lesson.request), "grade": grade},
        )


def _plain(prompt: str) -> str:
    """In a prompt, `@path` attaches a file. In backquotes it is text."""
    return " ".join(f"`{word}`" if word.startswith("@") else word for word in prompt.strip().split(" "))


def _base(repo: Path, thread: Thread) -> str:
    """Where the reviewed change began, if the clone has it, and otherwise the main line on the eve of the comment."""
    before = f"--before={thread.first.created_at.isoformat()}"
    then = git(repo, "rev-list", "-1", "--first-parent", before, "HEAD", check=False)
    reviewed = thread.first.original_commit_id and resolve_commit(repo, thread.first.original_commit_id)
    fork = git(repo, "merge-base", then, reviewed, check=False) if then and reviewed else ""
    if fork and fork == reviewed:  # the comment came after the merge
        return resolve_commit(repo, f"{reviewed}^") or ""
    return fork or then
