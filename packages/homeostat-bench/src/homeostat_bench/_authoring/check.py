"""Tries a task file without calling a model, so that nobody pays for a run that cannot tell them anything."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from homeostat_bench._assistants.claude.plugin import find_plugin, require_login
from homeostat_bench._authoring.import_log import import_log
from homeostat_bench._authoring.leaks import leaks
from homeostat_bench._core.arm import Arm
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.stop import in_parallel
from homeostat_bench._core.workspace import NoSandbox, Sandbox, Workspace
from homeostat_bench._runner.run import require_jobs
from homeostat_bench._study.advice import advice_on
from homeostat_bench._study.arms import arms_of, place_to_try, sandbox_for
from homeostat_bench._study.plan import results_folder
from homeostat_bench._system.history import history
from homeostat_bench._system.patches import patch_to
from homeostat_bench._tasks.file import TaskFile, select
from homeostat_bench._tasks.models import CodingTask, HiddenTests, Task, is_judged
from homeostat_bench._tasks.proof import Finding, prove, verdicts
from homeostat_bench._tasks.tests import SetupFailed, Tester, TestRun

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
    sandbox: bool = False,
    jobs: int = 1,
) -> Iterator[Finding]:
    """Yield findings as they are made, at least one for each task. Without `claude`, no agent is tried."""
    require_jobs(jobs)
    selected = select(tasks, only)
    for advice in advice_on(tasks, selected, plugin, sandbox):
        yield Finding("warning", "advice", advice.text)
    walls = sandbox_for(tasks, results_folder(tasks, None)) if sandbox else NoSandbox()
    if claude:
        yield from _check_agents(tasks, selected, plugin, sandbox)
    for findings in in_parallel(partial(_check_task, repo=tasks.repo, sandbox=walls), selected, jobs):
        yield from findings


def run_on_both_sides(
    task: CodingTask, tests: HiddenTests, repo: Path, sandbox: Sandbox, go_on: Callable[[Runs], bool]
) -> Runs:
    """Run the tests without the fix and with it, several times, to see the flaky ones."""
    on_base, on_fix = runs = list[TestRun](), list[TestRun]()
    with history(repo, task.base) as past, import_log() as log:
        tester, env = Tester(past, task, tests, sandbox), log.env if isinstance(sandbox, NoSandbox) else {}
        fix = patch_to(past, repo, task.fix) if task.fix else None
        for _ in range(ROUNDS):
            on_base.append(tester.run(b"", env))
            if strays := log.tracked_by(repo):
                raise _ImportsOwnCheckout(
                    f"The tests import {strays[0]} from your own checkout, so no agent's change can reach them. "
                    "An editable install or PYTHONPATH points there. Let `setup` build an environment for `cmd`."
                )
            if fix is not None:
                on_fix.append(tester.run(fix, env))
            if not go_on(runs):
                break
    return runs


def failure(error: BenchError) -> Finding:
    code = {SetupFailed: "setup", _ImportsOwnCheckout: "editable-install"}.get(type(error), "checkout")
    message, _, output = str(error).partition("\n")
    return Finding("failed", code, message, output)


def of_task(task: Task, findings: Iterable[Finding]) -> list[Finding]:
    """A task that has failed is not also called good."""
    found = [replace(one, task=task.id) for one in findings]
    failed = any(one.status == "failed" for one in found)
    return [one for one in found if not (failed and one.status == "ok")]


def _check_task(task: Task, repo: Path, sandbox: Sandbox) -> list[Finding]:
    findings = list(leaks(task, repo))
    try:
        if isinstance(task, CodingTask) and (tests := task.grade.tests):
            findings += verdicts(tests, *run_on_both_sides(task, tests, repo, sandbox, lambda runs: True))
        elif isinstance(task, CodingTask):
            prove(task, repo, sandbox)
            findings.append(
                Finding("ok", "setup", "The base checks out and sets up. Only a judge can grade this task.")
            )
    except BenchError as error:
        findings.append(failure(error))
    return of_task(task, findings or [Finding("ok", "prompt", "The prompt does not give the answer away.")])


def _check_agents(tasks: TaskFile, selected: Sequence[Task], plugin: str | None, sandbox: bool) -> Iterator[Finding]:
    step = "login"
    try:
        if not tasks.arms or any(spec.agent == "claude" for spec in tasks.arms) or any(map(is_judged, selected)):
            if require_login(Workspace(tasks.repo)):
                yield Finding("ok", step, "Claude Code has a login.")
            else:
                yield Finding("warning", step, "`claude auth status` gave no answer, so the login was not checked.")
        step = "plugin"
        plugin = None if tasks.arms else find_plugin(plugin, tasks.repo).id
    except BenchError as error:
        yield Finding("failed", step, str(error))
        return
    for arm in arms_of(tasks, results_folder(tasks, None), selected, plugin=plugin, sandbox=sandbox).values():
        sound, findings = _try_arm(tasks, arm, "arm" if tasks.arms else "plugin")
        yield from findings
        if sound and tasks.arms:
            yield Finding("ok", "arm", f"The arm `{arm.name}` is ready.")
        elif not sound and not tasks.arms:
            return
    if plugin:
        yield Finding("ok", step, f"{plugin} is absent in `before` and loaded in `after`.")


def _try_arm(tasks: TaskFile, arm: Arm, code: str) -> tuple[bool, list[Finding]]:
    which = f"`{arm.name}`: " * bool(tasks.arms)
    try:
        needed = arm.agent.locate(tasks.repo)
        sandbox = sandbox_for(tasks, results_folder(tasks, None), needed) if arm.sandboxed else NoSandbox()
        with place_to_try(tasks.repo, sandbox) as workspace:
            reply = arm.agent.prepare(workspace)
    except BenchError as error:
        return False, [Finding("failed", code, f"{which}{error}")]
    if reply.error:
        message = f"{which}The switch could not be tried. A run checks it on each call."
        return False, [Finding("warning", code, message, reply.text)]
    charged = [f"This `claude` charged ${reply.cost_usd:.3f} to try `{arm.name}`."] * bool(reply.cost_usd)
    return True, [Finding("warning", code, one) for one in (*charged, *(f"`{arm.name}`: {w}" for w in reply.warnings))]
