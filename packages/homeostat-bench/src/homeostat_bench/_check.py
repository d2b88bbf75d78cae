"""Tries a task file without calling a model, so that nobody pays for a run that cannot tell them anything."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Literal

from homeostat_bench._advice import warnings_about
from homeostat_bench._errors import BenchError
from homeostat_bench._git import changed_paths, git
from homeostat_bench._grading import SetupFailed, Trial, left_out, run_tests, set_up
from homeostat_bench._imports import import_log
from homeostat_bench._plugin import find_plugin, require_login
from homeostat_bench._preflight import agent_for
from homeostat_bench._rows import CONDITIONS
from homeostat_bench._taskfile import TaskFile, select
from homeostat_bench._tasks import CodingTask, HiddenTests, Question, Task
from homeostat_bench._worktree import Change, history

ROUNDS = 3
_COPIED_SHARE = 0.8
_FEWEST_WORDS = 4
_NOT_FOUND = (126, 127)


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warning", "failed"]
    code: str
    message: str
    output: str = ""
    """The end of what the command in question printed."""
    task: str | None = None
    """None for what concerns the whole file, the login or the plugin."""


def check(
    tasks: TaskFile, *, only: Sequence[str] | None = None, plugin: str | None = None, claude: bool = True
) -> Iterator[Finding]:
    """Yield findings as they are made, at least one for each task. Without `claude`, skip the login and the plugin."""
    selected = select(tasks, only)
    for warning in warnings_about(tasks, selected, plugin):
        yield Finding("warning", "advice", warning)
    if claude:
        yield from _check_claude(tasks, selected, plugin)
    for task in selected:
        yield from check_task(task, tasks.repo)


def check_task(task: Task, repo: Path, *, give_up_early: bool = False) -> list[Finding]:
    findings = list(_leaks(task, repo))
    if isinstance(task, CodingTask):
        try:
            findings += _tried(task, repo, give_up_early)
        except BenchError as error:
            message, _, output = str(error).partition("\n")
            findings.append(
                Finding("failed", "setup" if isinstance(error, SetupFailed) else "checkout", message, output)
            )
    findings = findings or [Finding("ok", "prompt", "The prompt does not give the answer away.")]
    failed = any(one.status == "failed" for one in findings)
    kept = [one for one in findings if not (failed and one.status == "ok")]
    return [replace(one, task=task.id) for one in kept]


def _check_claude(tasks: TaskFile, selected: Sequence[Task], wanted: str | None) -> Iterator[Finding]:
    step = "login"
    try:
        if require_login(tasks.repo):
            yield Finding("ok", step, "Claude Code has a login.")
        else:
            yield Finding("warning", step, "`claude auth status` gave no answer, so the login was not checked.")
        step = "plugin"
        plugin = find_plugin(wanted, tasks.repo)
        for condition in CONDITIONS:
            agent = agent_for(tasks, tasks.path.parent / "results", plugin, condition, selected)
            trial = agent.try_switch(tasks.repo, tasks.model)
            if trial.error:
                yield Finding(
                    "warning", step, "The switch could not be tried. A run checks it on each call.", trial.text
                )
                return
            if trial.cost_usd:
                yield Finding("warning", step, f"This `claude` charged ${trial.cost_usd:.3f} to try `{condition}`.")
            yield from (Finding("warning", step, f"`{condition}`: {warning}") for warning in trial.warnings)
        yield Finding("ok", step, f"{plugin.id} is absent in `before` and loaded in `after`.")
    except BenchError as error:
        yield Finding("failed", step, str(error))


def _leaks(task: Task, repo: Path) -> Iterator[Finding]:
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
        hidden = [f":(exclude,literal){path}" for path in (task.grade.tests.files if task.grade.tests else ())]
        diff = git(repo, "diff-tree", "-p", "-U0", "-M", task.base, task.fix, "--", *hidden)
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


def _tried(task: CodingTask, repo: Path, give_up_early: bool) -> list[Finding]:
    tests = task.grade.tests
    with history(repo, task.base) as past:
        if not tests:
            with past.checkout() as folder:
                set_up(task, folder)
            return [Finding("ok", "setup", "The base checks out and sets up. Only a judge can grade this task.")]
        on_base: list[Trial] = []
        on_fix: list[Trial] = []
        with import_log() as log, history(repo, task.fix or task.base) as later, later.checkout() as fixed:
            fix = Change(fixed, tuple(changed_paths(repo, task.base, later.commit)))
            for _ in range(ROUNDS):
                on_base.append(run_tests(past, task, tests, None, log.env))
                if strays := log.tracked_by(repo):
                    message = (
                        f"The tests import {strays[0]} from your own checkout, so no agent's change can reach them. "
                        "An editable install or PYTHONPATH points there. Let `setup` build an environment for `cmd`."
                    )
                    return [Finding("failed", "editable-install", message)]
                if task.fix and not (give_up_early and on_base[-1].passed):
                    on_fix.append(run_tests(past, task, tests, fix, log.env))
                if give_up_early and (on_base[-1].passed or not all(trial.passed for trial in on_fix)):
                    break
    return list(_verdicts(tests, fix, on_base, on_fix))


def _verdicts(tests: HiddenTests, fix: Change, on_base: list[Trial], on_fix: list[Trial]) -> Iterator[Finding]:
    def failed(code: str, message: str, trials: list[Trial]) -> Finding:
        shown = next((trial for trial in trials if not trial.passed), trials[0])
        return Finding("failed", code, message, shown.output[-1500:].strip())

    for place, trials in (("base", on_base), ("fix", on_fix)):
        if 0 < (passes := sum(trial.passed for trial in trials)) < len(trials):
            yield failed(
                "flaky", f"The tests are flaky: on the {place} they passed {passes} of {len(trials)} times.", trials
            )
    if all(trial.passed for trial in on_base):
        message = "The tests pass on the base, so doing nothing solves the task. Is `base` the commit before the fix?"
        yield failed("passes-on-base", message, on_base)
    if on_fix and not any(trial.passed for trial in on_fix):
        dropped = [path for path in fix.paths if left_out(path, tests) and path not in tests.files]
        hint = f" Grading leaves out its change to {', '.join(dropped)}; list that under `files`." if dropped else ""
        yield failed("fails-on-fix", f"The tests fail on the fix, so the task may be unsolvable.{hint}", on_fix)
    if on_fix:
        yield Finding("ok", "tests", f"The tests fail on the base and pass on the fix, {ROUNDS} times out of {ROUNDS}.")
    elif all(trial.code in _NOT_FOUND for trial in on_base):
        yield failed("no-command", "The shell cannot run the test command.", on_base)
    elif not any(trial.passed for trial in on_base):
        message = "The tests fail on the base, but without a `fix` commit nothing shows that they can pass."
        yield Finding("warning", "no-fix", message, on_base[0].output[-1500:].strip())
