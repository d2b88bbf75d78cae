"""One run: an agent's attempt at a task, its grade, its row and its transcript."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TypedDict

from homeostat_bench._assistant import Assistant, Reply, Request
from homeostat_bench._budget import Budget, total_usd
from homeostat_bench._grading import left_out, run_tests, set_up
from homeostat_bench._judge import Judge
from homeostat_bench._plan import Run
from homeostat_bench._rows import CallKind, Outcome, Row, Tokens
from homeostat_bench._taskfile import TaskFile
from homeostat_bench._tasks import CodingTask, HiddenTests, Question, Rubric, task_hash
from homeostat_bench._worktree import History, Watch, history

FEEDBACK_CHARACTERS = 2500
_FEEDBACK = "The tests fail with your change. Put it right. This is the end of their output:\n\n"


class _Grade(TypedDict, total=False):
    score: int | None
    outcome: Outcome | None
    solved: bool
    repeated_mistake: bool
    corrections: int


@dataclass
class Attempt:
    run: Run
    tasks: TaskFile
    agent: Assistant
    judge: Judge
    budget: Budget
    timeout_s: float
    replies: list[Reply] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)

    def make(self, plugin: str | None) -> Row:
        task, first_call = self.run.task, len(self.budget.calls)
        grade = self._question(task) if isinstance(task, Question) else self._coding(task)
        calls, last = tuple(self.budget.calls[first_call:]), self.replies[-1]
        unscored = grade.get("score") is None and grade.get("outcome") is None
        return Row(
            id=task.id,
            kind="question" if isinstance(task, Question) else "coding",
            repeat=self.run.repeat,
            condition=self.run.condition,
            at=datetime.now(UTC).replace(microsecond=0),
            model=self.tasks.model,
            judge_model=self.tasks.judge_model,
            grade=None if isinstance(task, Question) else "tests" if task.grade.tests else "judge",
            **grade,
            agent_cost_usd=total_usd(call.cost_usd for call in calls if call.kind != "judge"),
            judge_cost_usd=total_usd(call.cost_usd for call in calls if call.kind == "judge"),
            cost_usd=total_usd(call.cost_usd for call in calls),
            duration_ms=sum(reply.duration_ms for reply in self.replies),
            turns=sum(reply.turns for reply in self.replies),
            tokens=sum((reply.tokens for reply in self.replies), Tokens()),
            session_id=last.session_id,
            error="judge-unusable" if unscored else last.error,
            task_hash=task_hash(task, self.tasks.permission_mode),
            calls=calls,
            cli_version=last.version,
            plugin=plugin,
            plugin_version=last.plugin_version,
        )

    def transcript(self, ending: str) -> str:
        title = f"# {self.run.task.id}: {self.run.condition}, repeat {self.run.repeat}"
        return "\n\n".join([title, ending, *self._notes]) + "\n"

    def _question(self, task: Question) -> _Grade:
        reply = self._ask(Request(prompt=task.prompt, model=self.tasks.model, cwd=self.tasks.repo, access="read"))
        self._note("Reference", task.reference)
        if reply.error or not reply.text.strip():
            self.replies[-1] = replace(reply, error=reply.error or "no-answer")
            return {"score": 0}
        score, reason = self.judge.score(task, reply.text)
        self._note("Judge", reason)
        return {"score": score}

    def _coding(self, task: CodingTask) -> _Grade:
        with history(self.tasks.repo, task.base) as past, past.checkout() as folder:
            set_up(task, folder)
            watch = Watch(past, folder)
            request = Request(prompt=task.prompt, model=self.tasks.model, cwd=folder)
            self._ask(request)
            if task.grade.tests:
                return self._by_tests(task, task.grade.tests, past, watch, request)
            assert task.grade.judge
            return self._by_judge(task.grade.judge, watch.change().diff)

    def _by_tests(self, task: CodingTask, tests: HiddenTests, past: History, watch: Watch, request: Request) -> _Grade:
        while True:
            change = watch.change()
            self._note("Change so far", change.diff, "diff")
            if dropped := [path for path in change.paths if left_out(path, tests)]:
                self._note("Left out of the grading", "\n".join(dropped))
            trial = run_tests(past, task, tests, change)
            self._note("Tests passed" if trial.passed else "Tests failed", trial.output)
            corrections, reply = len(self.replies) - 1, self.replies[-1]
            if trial.passed or reply.error or corrections == task.max_feedback:
                return {
                    "outcome": "solved" if trial.passed else "unsolved",
                    "solved": trial.passed,
                    "repeated_mistake": corrections > 0 or not trial.passed,
                    "corrections": corrections,
                }
            feedback = _FEEDBACK + (trial.output[-FEEDBACK_CHARACTERS:] or "(no output)")
            self._ask(replace(request, prompt=feedback, resume=reply.session_id))

    def _by_judge(self, rubric: Rubric, diff: str) -> _Grade:
        self._note("Change", diff, "diff")
        outcome: Outcome | None = "incomplete"
        if diff:
            outcome, reason = self.judge.verdict(rubric, diff)
            self._note("Judge", reason)
        if outcome is None:
            return {"corrections": 0}
        mistaken = outcome == "repeated-mistake"
        return {"outcome": outcome, "solved": outcome == "ok", "repeated_mistake": mistaken, "corrections": 0}

    def _ask(self, request: Request) -> Reply:
        kind: CallKind = "correction" if self.replies else self.run.certain_calls[0]
        self._note(f"Correction {len(self.replies)}" if self.replies else "Prompt", request.prompt)
        reply = self.budget.ask(self.agent, replace(request, timeout_s=self.timeout_s), kind)
        self.replies.append(reply)
        self._note(f"Answer ({reply.error or 'finished'}, ${reply.cost_usd:.3f})", reply.text)
        if reply.denied:
            self._note("Refused tools", "\n".join(f"{tool}: {n}" for tool, n in Counter(reply.denied).items()))
        return reply

    def _note(self, heading: str, text: str, language: str = "text") -> None:
        # A fence longer than any in the text keeps it text in a Markdown viewer.
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        self._notes.append(f"## {heading}\n\n{fence}{language}\n{text.rstrip() or '(nothing)'}\n{fence}")
