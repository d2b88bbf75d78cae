"""Works through a plan: tries the arms and the tasks for free, and then hands their trials to the runner."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import chain

from homeostat_bench._core.agent import Agent, as_agent
from homeostat_bench._core.arm import Arm
from homeostat_bench._core.budget import Budget
from homeostat_bench._core.call import Assistant, Reply, Stopped
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Row
from homeostat_bench._core.stop import in_parallel
from homeostat_bench._core.task import Task, Trial
from homeostat_bench._core.workspace import Sandbox
from homeostat_bench._harbor.study import kept_runs, opened, require_able_to_go, trial_on
from homeostat_bench._runner.designs import Slot
from homeostat_bench._runner.run import TROUBLE, require_jobs, run_trials
from homeostat_bench._sandboxes.choose import sandbox_for
from homeostat_bench._study.folder import require_the_same_study
from homeostat_bench._study.plan import Plan
from homeostat_bench._study.plan import plan as plan_anew
from homeostat_bench._study.study import Study
from homeostat_bench._system.files import lock_folder
from homeostat_bench._system.janitor import remove
from homeostat_bench._system.reuse import keeping_for_reuse


@dataclass(frozen=True)
class Progress:
    """Where an invocation stands, after a run or at its end."""

    rows: tuple[Row, ...]
    """Written by this invocation."""
    remaining: int
    """Until clear, those of the first round."""
    spent_usd: float
    """Includes a run that was cut and has no row."""
    denied: Mapping[str, int]
    """How often the agents were refused each tool."""
    stopped: Stopped | None = None
    warnings: tuple[str, ...] = ()
    """What the calls so far have shown that may skew the results, each once and in order."""
    _: KW_ONLY
    standing: Mapping[str, str] = field(default_factory=dict)
    """Until clear: for each arm, its pairs against the baseline so far, in words."""
    refused_hosts: Mapping[str, int] = field(default_factory=dict)
    """How often the sandbox refused the agents each host."""


def run(
    plan: Plan,
    *,
    budget_usd: float | None = None,
    call_cap_usd: float | None = None,
    timeout_s: float = 1800.0,
    assistants: Mapping[str, Assistant | Agent] | None = None,
    on_row: Callable[[Progress], None] = lambda progress: None,
    jobs: int = 1,
    on_status: Callable[[str], None] = lambda status: None,
) -> Progress:
    """Make the plan's remaining runs, `jobs` at a time. `assistants` stand in for arms' agents, or for the `judge`.

    What is wrong before anything is spent raises `BenchError`. Whatever ends the work after that, Ctrl-C and a task
    that fails its proof included, comes back as `stopped`, together with the money spent.
    """
    require_jobs(jobs, in_waves=bool(plan.study.harbor))
    if budget_usd is None and plan.needs_budget:
        raise BenchError("These runs cost money. Say how much they may spend with `budget_usd`.")
    study = with_assistants(plan.study, assistants or {})
    if not study.harbor and any(trial.task.image and trial.task.image.dockerfile for trial in plan.remaining):
        on_status("Building the image, unless the engine has it cached.")
    sandbox = sandbox_for(study.confinement)
    with lock_folder(plan.out), keeping_for_reuse(), ExitStack() as stack:
        plan = plan_anew(study, plan.selection)  # another runner may have been here since
        budget = plan.budget(math.inf if budget_usd is None else budget_usd, call_cap_usd)
        tally = _Tally(plan, budget)
        tasks, arms = tally.work_left()
        arms = {name: arm.located(study.cwd) for name, arm in arms.items()}
        judge = (
            study.judge.located(study.cwd) if study.judge and any(task.is_judged for task in tasks.values()) else None
        )
        harbor = None
        if study.harbor:
            require_able_to_go(arms.values())
            unlimited = plan.budget(call_cap_usd=call_cap_usd)
            sandbox = harbor = stack.enter_context(
                opened(plan.out, study.harbor, jobs, unlimited, call_cap_usd, on_status)
            )
        else:
            for arm in arms.values():
                tally.count_trial(try_arm(study, arm, sandbox))
        tally.warn(_hold_against_the_rows(plan, arms))
        try:
            study.store.prepare(plan.design)
            prove(tasks.values(), sandbox, jobs, on_status)
        except TROUBLE as cause:
            return tally.progress(Stopped.by(cause))
        kept = kept_runs(harbor, tasks, arms, plan.rows, on_status) if harbor else set()

        def trial_for(slot: Slot) -> Trial:
            trial = Trial(tasks[slot[0]], arms[slot[2]], slot[1])
            return trial_on(harbor, trial, kept=slot in kept) if harbor else trial

        def record(trial: Trial, row: Row) -> None:
            if harbor:
                remove(harbor.folder_of(row.id, row.repeat, row.condition))
            tally.add(row)
            on_row(tally.progress())

        stopped = run_trials(
            (slot and trial_for(slot) for slot in tally.slots(first=sorted(kept))),
            study.store,
            budget,
            sandbox,
            judge=judge,
            jobs=jobs,
            timeout_s=timeout_s,
            on_row=record,
            warnings=tally.published,
            earlier=plan.rows,
            in_waves=bool(harbor),
        )
        return tally.progress(stopped)


def with_assistants(study: Study, assistants: Mapping[str, Assistant | Agent]) -> Study:
    def stand_in(arm: Arm, given: Assistant | Agent | None) -> Arm:
        return replace(arm, agent=as_agent(given, arm.agent.options)) if given else arm

    judge = study.judge and stand_in(study.judge, None if "judge" in study.arm_names else assistants.get("judge"))
    return replace(study, arms=[stand_in(arm, assistants.get(arm.name)) for arm in study.arms], judge=judge)


def try_arm(study: Study, located: Arm, sandbox: Sandbox) -> Reply:
    """Without calling a model. What is wrong raises `BenchError`."""
    with study.place_to_try(sandbox, located) as workspace:
        return located.agent.prepare(located.place_in(workspace))


def prove(tasks: Iterable[Task], sandbox: Sandbox, jobs: int, on_status: Callable[[str], None]) -> None:
    """Raise `BenchError` if a task could not tell right work from wrong here."""
    unproven = [task for task in tasks if not task.is_proven(sandbox)]
    if unproven:
        on_status(f"Proving {len(unproven)} coding task{'s' if len(unproven) > 1 else ''} first, which is free.")
    try:
        list(in_parallel(lambda task: task.prove(sandbox), unproven, jobs))
    except BenchError as error:
        advice = "No agent was blamed for it. Mend the task or its environment, or leave it out with --only."
        raise BenchError(f"{error}\n{advice}") from None


def _hold_against_the_rows(plan: Plan, arms: Mapping[str, Arm]) -> list[str]:
    """Raises for an arm that is no longer what it was. A new version of its agent is only warned of."""
    identities = {name: arm.identity() for name, arm in arms.items()}
    require_the_same_study(plan.study, plan.rows, identities)
    last = {row.condition: row.cli_version for row in plan.rows if row.cli_version}
    return [
        f"The agent of `{name}` was version {last[name]}, and is now {identity['version']}."
        for name, identity in identities.items()
        if name in last and identity.get("version") not in (None, "", last[name])
    ]


class _Tally:
    """What is still to do, and what this invocation has done."""

    def __init__(self, plan: Plan, budget: Budget) -> None:
        self.published = [advice.published for advice in plan.study.advice if advice.published]
        self._plan, self._budget, self._pairing = plan, budget, plan.pairing()
        self._left = dict.fromkeys((one.task.id, one.repeat, one.arm.name) for one in plan.remaining)
        self._rows: list[Row] = []
        self._denied: Counter[str] = Counter()
        self._refused_hosts: Counter[str] = Counter()
        self._warnings: dict[str, None] = {}

    def work_left(self) -> tuple[dict[str, Task], dict[str, Arm]]:
        """The tasks and the arms that may yet run."""
        trials = self._plan.remaining
        if pairing := self._plan.pairing():
            trials = self._plan.selected if next(pairing.slots(), None) else ()
        names = {one.arm.name for one in trials}
        return {one.task.id: one.task for one in trials}, {
            arm.name: arm for arm in self._plan.arms if arm.name in names
        }

    def slots(self, first: Sequence[Slot]) -> Iterator[Slot | None]:
        if not self._pairing:
            return iter(sorted(self._left, key=lambda slot: slot not in first))
        self._pairing.begin(first)
        return chain(first, self._pairing.slots())

    def count_trial(self, reply: Reply) -> None:
        self._budget.other_usd += reply.cost_usd
        self.warn(reply.warnings)
        if reply.cost_usd:
            self.warn(["This `claude` charged for the trial of the switch. That counts as spent, but in no row."])

    def add(self, row: Row) -> None:
        self._rows.append(row)
        self._left.pop((row.id, row.repeat, row.condition), None)
        self._denied.update(row.refused or {})
        self._refused_hosts.update(row.refused_hosts or {})
        self.warn([warning for warning in row.warnings if warning not in self.published])
        if self._pairing:
            self._pairing.record([row])

    def warn(self, warnings: Sequence[str]) -> None:
        self._warnings |= dict.fromkeys(warnings)

    def progress(self, stopped: Stopped | None = None) -> Progress:
        return Progress(
            rows=tuple(self._rows),
            remaining=len(self._left),
            spent_usd=self._budget.spent_usd,
            denied=dict(self._denied),
            stopped=stopped,
            warnings=tuple(self._warnings),
            standing=self._pairing.standing() if self._pairing else {},
            refused_hosts=dict(self._refused_hosts + Counter(stopped.refused_hosts if stopped else ())),
        )
