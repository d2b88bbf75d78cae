"""Tries a task file without calling a model, so that nobody pays for a run that cannot tell them anything."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

from homeostat_bench._agents.claude.cli import ClaudeCode
from homeostat_bench._agents.claude.plugin import require_login
from homeostat_bench._authoring.import_log import ImportLog, import_log
from homeostat_bench._authoring.interface import unfair
from homeostat_bench._core.arm import Arm
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.stop import in_parallel
from homeostat_bench._core.workspace import Sandbox
from homeostat_bench._runner.run import require_jobs
from homeostat_bench._sandboxes.choose import sandbox_for
from homeostat_bench._study.from_file import study_of
from homeostat_bench._study.run import try_arm
from homeostat_bench._study.study import Study, empty_workspace
from homeostat_bench._system.history import History, history
from homeostat_bench._system.patches import patch_to
from homeostat_bench._system.reuse import keeping_for_reuse
from homeostat_bench._tasks.file import TaskFile, select
from homeostat_bench._tasks.finding import Finding
from homeostat_bench._tasks.image_leaks import ImageLeak
from homeostat_bench._tasks.installed import InstalledCopy
from homeostat_bench._tasks.leaks import leaks
from homeostat_bench._tasks.models import CodingTask, Task
from homeostat_bench._tasks.proof import first_round, proving_tester, verdicts
from homeostat_bench._tasks.tests import SetupFailed, TestRun

ROUNDS = 3

Runs = tuple[list[TestRun], list[TestRun]]
"""On the base, and on the fix."""


class _ImportsOwnCheckout(BenchError):
    pass


def check(
    tasks: TaskFile,
    *,
    only: Sequence[str] | None = None,
    plugin: str | None = None,
    claude: bool = True,
    sandbox: bool = True,
    jobs: int = 1,
) -> Iterator[Finding]:
    """Yield findings as they are made, at least one for each task. Without `claude`, no agent is tried."""
    require_jobs(jobs)
    selected, study = select(tasks, only), study_of(tasks.switching(plugin), None, only, sandbox=sandbox)
    walls = sandbox_for(study.confinement)
    for advice in study.advice:
        yield Finding("warning", "advice", advice.text)
    with keeping_for_reuse():
        if claude:
            judged = any(task.is_judged for task in study.tasks if task.id in {entry.id for entry in selected})
            yield from _check_agents(study, walls, judged)
        for findings in in_parallel(partial(_check_task, file=tasks, sandbox=walls), selected, jobs):
            yield from findings


def _run_on_both_sides(task: CodingTask, file: TaskFile, sandbox: Sandbox) -> tuple[Runs, list[Finding]]:
    """Run the tests without the fix and with it, several times, to see the flaky ones. The findings are the checks'."""
    with history(file.repo, task.base) as past, watching_imports(sandbox) as log:
        tester, env = proving_tester(past, task, file, sandbox), log.env if log else {}
        fix = patch_to(past, task.fix) if task.fix else None
        on_base, on_fix, findings = first_round(tester, fix, env)
        require_own_code(log, next(iter(on_fix or on_base), None), past)
        while on_base and len(on_base) < ROUNDS:
            on_base.append(tester.run(b"", env))
            on_fix += [] if fix is None else [tester.run(fix, env)]
    return (on_base, on_fix), findings


def watching_imports(sandbox: Sandbox) -> AbstractContextManager[ImportLog | None]:
    """In a sandbox the user's checkout is not there to be imported."""
    return import_log() if sandbox.isolation == "none" else nullcontext()


def require_own_code(log: ImportLog | None, run: TestRun | None, past: History) -> None:
    """Raise `BenchError` unless the tests took the project from the checkout that they ran in."""
    if log and (strays := log.tracked_by(past.source)):
        raise _ImportsOwnCheckout(
            f"The tests import {strays[0]} from your own checkout, so no agent's change can reach them. "
            "An editable install or PYTHONPATH points there. Let `setup` build an environment for `cmd`."
        )
    if run and (missing := _own_module_missing(run, past.blobs)):
        raise _ImportsOwnCheckout(
            f"The tests cannot import {missing} from the checkout, so no agent's change can reach them. An "
            "editable install may point to your own checkout. Let `setup` build an environment for `cmd`."
        )


def _own_module_missing(run: TestRun, paths: Collection[str]) -> str | None:
    """A top-level module of the project that the tests could not find."""
    missing = re.findall(r"ModuleNotFoundError: No module named '(\w+)'", "" if run.passed or run.count else run.output)
    places = ("{}.py", "{}/__init__.py", "src/{}.py", "src/{}/__init__.py")
    return next((name for name in missing if any(place.format(name) in paths for place in places)), None)


def failure(error: BenchError) -> Finding:
    codes = {SetupFailed: "setup", _ImportsOwnCheckout: "editable-install"}
    codes |= {InstalledCopy: "installed-copy", ImageLeak: "installed-copy"}
    code = codes.get(type(error), "checkout")
    message, _, output = str(error).partition("\n")
    return Finding("failed", code, message, output)


def of_task(task: Task, findings: Iterable[Finding]) -> list[Finding]:
    """A task that has failed is not also called good."""
    found = [replace(one, task=task.id) for one in findings]
    failed = any(one.status == "failed" for one in found)
    return [one for one in found if not (failed and one.status == "ok")]


def _check_task(task: Task, file: TaskFile, sandbox: Sandbox) -> list[Finding]:
    findings = list(leaks(task, file.repo))
    try:
        if isinstance(task, CodingTask):
            findings += unfair(task, file.repo)
            runs, of_the_checks = _run_on_both_sides(task, file, sandbox)
            findings += of_the_checks
            if task.grade.tests:
                findings += verdicts(task.grade.tests, *runs)
            else:
                graders = "No test grades this task." if task.grade.checks else "Only a judge can grade this task."
                findings.append(Finding("ok", "setup", f"The base checks out and sets up. {graders}"))
    except BenchError as error:
        findings.append(failure(error))
    return of_task(task, findings or [Finding("ok", "prompt", "The prompt does not give the answer away.")])


def _check_agents(study: Study, sandbox: Sandbox, judged: bool) -> Iterator[Finding]:
    if study.judge and (judged or any(isinstance(arm.agent, ClaudeCode) for arm in study.arms)):
        login = _check_login(study, study.judge, sandbox)
        yield login
        if login.status == "failed":
            return
    results = [(arm, *_try_arm(study, arm, sandbox)) for arm in study.arms]
    for arm, sound, findings in results:
        yield from findings
        if sound and study.named_arms:
            yield Finding("ok", "arm", f"The arm `{arm.name}` is ready.")
        elif not sound and not study.named_arms:
            return
    if not study.named_arms:
        plugin = study.arms[1].agent.identity()["plugin"] or "The plugin that serves the rules"
        yield Finding("ok", "plugin", f"{plugin} is absent in `before` and loaded in `after`.")


def _check_login(study: Study, claude: Arm, sandbox: Sandbox) -> Finding:
    try:
        claude = claude.located(study.cwd)
        with empty_workspace(sandbox, claude) as workspace:
            if require_login(claude.place_in(workspace)):
                return Finding("ok", "login", "Claude Code has a login.")
    except BenchError as error:
        return Finding("failed", "login", str(error))
    return Finding("warning", "login", "`claude auth status` gave no answer, so the login was not checked.")


def _try_arm(study: Study, arm: Arm, sandbox: Sandbox) -> tuple[bool, list[Finding]]:
    code, which = ("arm", f"`{arm.name}`: ") if study.named_arms else ("plugin", "")
    try:
        reply = try_arm(study, arm.located(study.cwd), sandbox)
    except BenchError as error:
        return False, [Finding("failed", code, f"{which}{error}")]
    if reply.error:
        message = f"{which}The switch could not be tried. A run checks it on each call."
        return False, [Finding("warning", code, message, reply.text)]
    warnings = [f"This `claude` charged ${reply.cost_usd:.3f} to try `{arm.name}`."] if reply.cost_usd else []
    warnings += [f"`{arm.name}`: {warning}" for warning in reply.warnings]
    return True, [Finding("warning", code, warning) for warning in warnings]
