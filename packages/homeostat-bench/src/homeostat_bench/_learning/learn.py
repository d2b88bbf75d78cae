"""Goes through review threads with a model, within a budget, and carries on where it stopped."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from homeostat_bench._authoring.draft import DEFAULT_MODEL
from homeostat_bench._authoring.editing import add_task
from homeostat_bench._core.arm import Arm
from homeostat_bench._core.budget import Budget
from homeostat_bench._core.call import Request, Stopped
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.session import Session
from homeostat_bench._core.workspace import Sandbox
from homeostat_bench._learning import lesson as asking
from homeostat_bench._learning.drafts import draft_rule, draft_tasks
from homeostat_bench._learning.lesson import Lesson
from homeostat_bench._learning.threads import Reviews, Thread
from homeostat_bench._runner.outage import FAILURES_IN_A_ROW
from homeostat_bench._sandboxes.choose import sandbox_for
from homeostat_bench._sandboxes.confinement import Confinement
from homeostat_bench._study.study import empty_workspace
from homeostat_bench._system.files import LOCK_FILE, lock_folder, write_atomically
from homeostat_bench._system.git import top_folder
from homeostat_bench._tasks.finding import Finding
from homeostat_rules import Index, Rule, RulesError, add_seen, load_rules

PROGRESS_FILE = ".learnt.json"
_MOST_KNOWN_RULES = 30
_TIMEOUT_S = 600
_TASKS_HEADER = """\
# Drafted from review comments by `homeostat rules learn`. Keep this file private.
#
# A model wrote these from other people's text. Read each against its `source`, then remove its `draft: true`.
"""


@dataclass
class Learning:
    """Rules come from the threads up to `until`, and tasks from the later ones. Without it, both come from all."""

    reviews: Reviews
    folder: Path
    model: Arm
    budget: Budget
    repo: Path = field(default_factory=Path)
    tasks: Path | None = None
    until: date | None = None
    sandbox: bool = True
    _done: dict[str, list[int]] = field(default_factory=dict)
    """The threads that have been read for rules, and for each task file."""

    def __post_init__(self) -> None:
        if self.tasks and not top_folder(self.repo):
            raise BenchError(f"{self.repo} is not a git checkout, which tasks need. Run this inside the repository.")
        self._read_progress()

    @property
    def remaining(self) -> list[Thread]:
        return [thread for thread in self.reviews.threads if any(self._wanted(thread))]

    def run(self) -> Iterator[Finding]:
        """Yield a finding for each thread, once it is saved. The budget's end or a failing server raises `Stopped`."""
        walls = sandbox_for(Confinement() if self.sandbox else None)
        with ExitStack() as stack:
            stack.enter_context(lock_folder(self.folder))
            stack.callback((self.folder / LOCK_FILE).unlink, missing_ok=True)  # the folder is in git
            self._read_progress()
            arm = self.model.located(Path("/"))
            with empty_workspace(walls, arm) as workspace:
                arm.agent.prepare(arm.place_in(workspace))
            unusable = 0
            for thread in self.remaining:
                for_rules, for_tasks = self._wanted(thread)
                known = self._nearest_rules(thread) if for_rules else []
                question = asking.prompt(thread, known, rules=for_rules, tasks=for_tasks)
                lesson, said = self._ask(walls, arm, question, asking.schema(rules=for_rules, tasks=for_tasks))
                unusable = 0 if lesson else unusable + 1
                if unusable >= FAILURES_IN_A_ROW:
                    raise Stopped(
                        "server", f"{unusable} answers in a row were of no use. The last one was:\n{said[-500:]}"
                    )
                if lesson is None:
                    message = f"A rerun asks again. The answer was of no use: {' '.join(said.split())[-300:]}"
                    yield Finding("failed", "unusable", message, task=thread.name)
                else:
                    yield self._keep(thread, lesson, known, for_rules, for_tasks)

    def _wanted(self, thread: Thread) -> tuple[bool, bool]:
        """Whether it is still to be read for rules, and for tasks."""
        is_early, is_late = (True, True) if self.until is None else (thread.day <= self.until, thread.day > self.until)
        for_rules = is_early and thread.first.id not in self._done.get("rules", ())
        return for_rules, bool(self.tasks and is_late and thread.first.id not in self._done.get(self._tasks_key, ()))

    def _nearest_rules(self, thread: Thread) -> list[Rule]:
        """Drafts too, or each repeat of a lesson would become a rule of its own."""
        found = load_rules(self.folder)
        rules = [rule._replace(draft=False) for rule in (*found.rules, *found.drafts)]
        near = Index([rule._replace(paths=()) for rule in rules]).rank(f"{thread.first.body}\n{thread.first.diff_hunk}")
        by_id = {rule.id: rule for rule in rules}
        ranked = dict.fromkeys((*(match.rule.id for match in near), *by_id))
        return [by_id[name] for name in ranked][:_MOST_KNOWN_RULES]

    def _ask(self, walls: Sandbox, arm: Arm, prompt: str, schema: dict[str, object]) -> tuple[Lesson | None, str]:
        reservation = self.budget.reserve((), jobs=1)
        try:
            with empty_workspace(walls, arm) as workspace:
                request = Request(
                    prompt=f"{asking.SYSTEM}\n\n{prompt}",
                    model=arm.model,
                    cwd=workspace.folder,
                    access="none",
                    system=asking.SYSTEM,
                    schema=schema,
                )
                reply = Session(arm, None, walls, self.budget, reservation, _TIMEOUT_S).ask(request, workspace, "judge")
        finally:
            self.budget.release(reservation)
        return None if reply.error else asking.lesson_in(reply), reply.text or reply.error or ""

    def _keep(self, thread: Thread, lesson: Lesson, known: list[Rule], for_rules: bool, for_tasks: bool) -> Finding:
        code, said = lesson.verdict, [" ".join(lesson.reason.split())[:300]]
        if lesson.verdict == "orders":
            said = ["It gives orders, and nothing was taken from it.", *said]
        elif lesson.verdict != "none":
            try:
                said = [self._keep_rule(thread, lesson, known)] if for_rules else []
            except RulesError as error:
                return Finding("failed", "unusable", f"Nothing was saved: {error.problems[0]}", task=thread.name)
            said += self._keep_tasks(thread, lesson) if for_tasks else []
        for key in [*(["rules"] if for_rules else []), *([self._tasks_key] if for_tasks else [])]:
            self._done.setdefault(key, []).append(thread.first.id)
        write_atomically(self.folder / PROGRESS_FILE, json.dumps({"format": 1, "read": self._done}).encode() + b"\n")
        return Finding("warning" if code == "orders" else "ok", code, " ".join(said), task=thread.name)

    def _keep_rule(self, thread: Thread, lesson: Lesson, known: list[Rule]) -> str:
        # A kill may have come between saving the rule and noting the thread.
        same = (rule for rule in known if rule.id == lesson.known_rule or thread.name in {one.url for one in rule.seen})
        if rule := next(same, None):
            add_seen(rule.file, thread.as_seen())
            return f"Seen again: {rule.id}."
        if not lesson.title.strip():
            return "The model named no rule, so nothing was saved."
        rule, notes = draft_rule(self.folder, thread, lesson)
        return f"Drafted {rule.id}{', with a check' if rule.check else ''}. {notes}".strip()

    def _keep_tasks(self, thread: Thread, lesson: Lesson) -> list[str]:
        assert self.tasks
        repo, said = top_folder(self.repo) or self.repo, []
        for section, task in draft_tasks(repo, thread, lesson):
            if not (self.tasks.exists() and f"id: {task['id']}\n" in self.tasks.read_text("utf-8", "replace")):
                add_task(
                    self.tasks, repo, DEFAULT_MODEL, task, section=section, header=_TASKS_HEADER, rules=self.folder
                )
                said.append(f"Drafted the task {task['id']}.")
        return said or [
            "It gave no task, which needs a question with its answer, or a request and a commit that is here."
        ]

    @property
    def _tasks_key(self) -> str:
        return f"tasks in {self.tasks.name if self.tasks else ''}"

    def _read_progress(self) -> None:
        file = self.folder / PROGRESS_FILE
        try:
            self._done = {key: list(ids) for key, ids in json.loads(file.read_bytes())["read"].items()}
        except FileNotFoundError:
            self._done = {}
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise BenchError(f"{file} cannot be read. Restore it, or delete it to read every thread again.") from None
