"""Works through a plan: tries the arms and the tasks for free, and then hands their trials to the runner."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

from homeostat_bench._assistants.claude.plugin import find_plugin
from homeostat_bench._core.arm import Arm
from homeostat_bench._core.assistant import Assistant, Stopped
from homeostat_bench._core.budget import Budget
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Row
from homeostat_bench._core.trial import Trial
from homeostat_bench._core.workspace import NoSandbox, Sandbox
from homeostat_bench._runner.designs import Slot
from homeostat_bench._runner.run import prepare_arms, require_jobs, run_trials
from homeostat_bench._runner.store import ResultsFolder
from homeostat_bench._study.arms import arms_of, judge_for, place_to_try, require_test_programs, sandbox_for
from homeostat_bench._study.folder import require_the_same_study
from homeostat_bench._study.plan import Plan, survey
from homeostat_bench._study.tasks import Tasks
from homeostat_bench._system.files import lock_folder
from homeostat_bench._tasks.proof import PROOFS_FILE, Proofs

Role = Literal["before", "after", "judge"] | str
"""An arm's name, or the judge."""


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


def run(
    plan: Plan,
    *,
    budget_usd: float | None = None,
    call_cap_usd: float | None = None,
    timeout_s: float = 1800.0,
    assistants: Mapping[Role, Assistant] | None = None,
    on_row: Callable[[Progress], None] = lambda progress: None,
    jobs: int = 1,
    on_status: Callable[[str], None] = lambda status: None,
) -> Progress:
    """Make the plan's remaining runs, `jobs` at a time. `assistants` stand in for the arms' agents or the judge.

    What is wrong before anything is spent raises `BenchError`. Whatever ends the work after that, Ctrl-C and a task
    that fails its proof included, comes back as `stopped`, together with the money spent.
    """
    require_jobs(jobs)
    if budget_usd is None and plan.needs_budget:
        raise BenchError("These runs cost money. Say how much they may spend with `budget_usd`.")
    given = dict(assistants or {})
    if plan.sandbox and given.keys() & set(plan.arms):
        raise BenchError("An assistant of your own runs in this process, which no sandbox can hold. Use a `command`.")
    with lock_folder(plan.out):
        plan = survey(plan)  # another runner may have been here since
        budget = Budget(math.inf if budget_usd is None else budget_usd, call_cap_usd=call_cap_usd, earlier=plan.earlier)
        tally, store = _Tally(plan, budget), ResultsFolder(plan.out)
        if not (names := tally.arms_with_work()):
            store.prepare(plan._design, [PROOFS_FILE])
            return tally.progress()
        if not plan.tasks.arms and not given.keys() >= set(names):
            plan = replace(plan, plugin=find_plugin(plan.plugin, plan.tasks.repo, enabled="after" in names).id)
        selected = plan._tasks if plan.until_clear else list({run.task.id: run.task for run in plan.remaining}.values())
        known = arms_of(plan.tasks, plan.out, selected, plugin=plan.plugin, sandbox=plan.sandbox, assistants=given)
        arms = {name: known[name] for name in names}
        judge = judge_for(plan.tasks, selected, plan.plugin, None if "judge" in arms else given.get("judge"))
        needed = [path for arm in arms.values() for path in arm.agent.locate(plan.tasks.repo)]
        sandbox: Sandbox = sandbox_for(plan.tasks, plan.out, needed) if plan.sandbox else NoSandbox()
        with place_to_try(plan.tasks.repo, sandbox) as workspace:
            require_test_programs(selected, workspace)
            tally.warn(prepare_arms(arms.values(), workspace, budget))
        tally.warn(_hold_against_the_rows(plan, arms))
        tasks = Tasks(plan.tasks, plan.out, judge, Proofs(plan.out, plan.tasks.repo, sandbox))
        try:
            store.prepare(plan._design, [PROOFS_FILE])
            tasks.prove(selected, jobs, on_status)
        except KeyboardInterrupt:
            return tally.progress(Stopped("interrupted", "Interrupted."))
        except (BenchError, OSError) as error:
            return tally.progress(Stopped("setup", str(error)))

        def record(trial: Trial, row: Row) -> None:
            tally.add(row)
            on_row(tally.progress())

        trials = (slot and Trial(tasks.fresh(slot[0]), arms[slot[2]], slot[1]) for slot in tally.slots())
        return tally.progress(
            run_trials(
                trials,
                store,
                budget,
                jobs=jobs,
                sandbox=sandbox,
                timeout_s=timeout_s,
                on_row=record,
                warnings=plan._published,
            )
        )


def _hold_against_the_rows(plan: Plan, arms: Mapping[str, Arm]) -> list[str]:
    """Raises for an arm that is no longer what it was. A new version of its agent is only warned of."""
    identities = {name: arm.identity() for name, arm in arms.items()}
    require_the_same_study(plan.out, plan.tasks, plan._rows, identities, plan.plugin)
    last = {row.condition: row.cli_version for row in plan._rows if row.cli_version}
    return [
        f"The agent of `{name}` was version {last[name]}, and is now {identity['version']}."
        for name, identity in identities.items()
        if name in last and identity.get("version") not in (None, "", last[name])
    ]


class _Tally:
    """What is still to do, and what this invocation has done."""

    def __init__(self, plan: Plan, budget: Budget) -> None:
        self._plan, self._budget, self._pairing = plan, budget, plan._pairing()
        self._left = dict.fromkeys((run.task.id, run.repeat, run.condition) for run in plan.remaining)
        self._rows: list[Row] = []
        self._denied: Counter[str] = Counter()
        self._warnings: dict[str, None] = {}

    def arms_with_work(self) -> list[str]:
        if pairing := self._plan._pairing():
            return list(self._plan.arms) if next(pairing.slots(), None) else []
        return [name for name in self._plan.arms if any(arm == name for _, _, arm in self._left)]

    def slots(self) -> Iterator[Slot | None]:
        return self._pairing.slots() if self._pairing else iter(list(self._left))

    def add(self, row: Row) -> None:
        self._rows.append(row)
        self._left.pop((row.id, row.repeat, row.condition), None)
        self._denied.update(row.refused or {})
        self.warn([warning for warning in row.warnings if warning not in self._plan._published])
        if self._pairing:
            self._pairing.record([row])

    def warn(self, warnings: Sequence[str]) -> None:
        self._warnings |= dict.fromkeys(warnings)

    def progress(self, stopped: Stopped | None = None) -> Progress:
        standing = self._pairing.standing() if self._pairing else {}
        rows, spent, warnings = tuple(self._rows), self._budget.spent_usd, tuple(self._warnings)
        return Progress(rows, len(self._left), spent, dict(self._denied), stopped, warnings, standing=standing)
