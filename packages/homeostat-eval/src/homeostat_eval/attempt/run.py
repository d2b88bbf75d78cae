"""Hands the attempts that are left to the runner, after trying the assistant for free."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from homeostat_bench import Budget, Row, Stopped, lock_folder, scratch_folder
from homeostat_bench.runner import Arm, Bubblewrap, NoSandbox, Sandbox, Trial, prepare_arms, run_trials
from homeostat_eval._generated.sets import GeneratedTask
from homeostat_eval.attempt import store
from homeostat_eval.attempt.plan import Plan, Selection, plan
from homeostat_eval.attempt.store import Record
from homeostat_eval.attempt.task import Attempt
from homeostat_eval.attempt.writer import CONDITIONS, Condition

_PACKAGE = Path(__file__).parents[1]


@dataclass
class Progress:
    """Where an invocation stands."""

    plan: Plan
    budget: Budget
    made: list[tuple[Attempt, Record]] = field(default_factory=list)
    denied: Counter[str] = field(default_factory=Counter)
    """How often the assistant was refused each tool."""
    warnings: list[str] = field(default_factory=list)
    stopped: Stopped | None = None

    @property
    def remaining(self) -> int:
        return len(self.plan.remaining) - len(self.made)


def run(
    selection: Selection,
    *,
    budget_usd: float,
    call_cap_usd: float | None,
    timeout_s: float,
    jobs: int,
    on_attempt: Callable[[Progress], None],
) -> Progress:
    """What is wrong before anything is spent raises `BenchError`. Whatever ends the work later is `stopped`."""
    with lock_folder(selection.out):
        left = plan(selection)
        progress = Progress(left, left.budget(budget_usd, call_cap_usd))
        if not left.remaining:
            return progress
        conditions = [name for name in CONDITIONS if any(one.condition == name for one in left.remaining)]
        arms = selection.writer.arms(conditions, shell=selection.has_a_shell, sandboxed=selection.sandbox)
        sandbox = _prepare(selection, arms, progress)
        progress.plan = left = plan(selection, {name: arm.identity() for name, arm in arms.items()})

        def record(trial: Trial, row: Row) -> None:
            assert isinstance(trial.task, Attempt)
            progress.made.append((trial.task, store.record_of(trial.task, row)))
            progress.denied.update(row.refused or {})
            progress.warnings += [warning for warning in row.warnings if warning not in progress.warnings]
            on_attempt(progress)

        trials = (Trial(one, arms[one.condition], one.repeat) for one in left.remaining)
        progress.stopped = run_trials(
            trials, store.Folders(), progress.budget, jobs=jobs, sandbox=sandbox, timeout_s=timeout_s, on_row=record
        )
        return progress


def _prepare(selection: Selection, arms: Mapping[Condition, Arm], progress: Progress) -> Sandbox:
    with scratch_folder() as root:
        desk = selection.writer.desk(root, None, ())
        needed = [path for arm in arms.values() for path in arm.agent.locate(desk.work)]
        sandbox = _sandbox(selection, needed) if selection.sandbox else NoSandbox()
        with sandbox.enclose(desk.work, [root]) as bare:
            for arm in arms.values():
                workspace = replace(bare, env={**bare.env, **desk.env})
                progress.warnings += prepare_arms([arm], workspace, progress.budget)
                selection.writer.check(arm, desk)
    return sandbox


def _sandbox(selection: Selection, needed: Iterable[Path]) -> Bubblewrap:
    """Hides the attempts, the tasks with their solutions, and the code that makes and solves the generated ones."""
    homes = {task.private.parent if isinstance(task, GeneratedTask) else task.path.parent for task in selection.tasks}
    hidden = [selection.out, *store.attempts_beside(selection.out), *homes, _PACKAGE / "tasks", _PACKAGE / "_families"]
    importable = (Path(entry) for entry in sys.path if entry and Path(entry).resolve() != Path.cwd())
    return Bubblewrap(hidden, needed=[*needed, *importable])
