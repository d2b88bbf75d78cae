"""What is left to run, in which order, and what it may cost. Calls nothing."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path

from homeostat_bench._core.agent import AGENTS
from homeostat_bench._core.budget import Budget, total_usd
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.measures import measure_named
from homeostat_bench._core.rows import CONDITIONS, Call, CallKind, Condition, Design, MeasureName, Row, read_design
from homeostat_bench._report.warnings import LATE_MARGIN
from homeostat_bench._runner.designs import UntilClear, fixed_repeats, stop_plan
from homeostat_bench._study.advice import advice_on
from homeostat_bench._study.arms import arm_names, arms_of
from homeostat_bench._study.folder import require_the_same_study, rows_in
from homeostat_bench._study.outlook import Outlook, detectable_effects, outlooks, tasks_with
from homeostat_bench._tasks.file import TaskFile, select
from homeostat_bench._tasks.models import Question, Task, certain_calls, is_judged
from homeostat_bench._tasks.values import did_you_mean

MAX_REPEATS = 1000
MAX_PAIRS = 10_000


@dataclass(frozen=True)
class Run:
    task: Task
    repeat: int
    condition: Condition
    """The arm's name."""

    @property
    def certain_calls(self) -> tuple[CallKind, ...]:
        return certain_calls(self.task)

    @property
    def possible_calls(self) -> tuple[CallKind, ...]:
        if isinstance(self.task, Question) or is_judged(self.task):
            return self.certain_calls
        correction: tuple[CallKind, ...] = ("correction",)
        return self.certain_calls + correction * self.task.max_feedback


@dataclass(frozen=True)
class Plan:
    """A selection of runs, and how far the results folder has got with it."""

    tasks: TaskFile
    out: Path
    plugin: str | None
    selected: tuple[Run, ...]
    """With `until_clear`, the first round."""
    remaining: tuple[Run, ...]
    estimate_usd: float
    worst_case_usd: float
    """With every correction."""
    primary: MeasureName | None
    """The task file's, unless the folder's rows were made under another."""
    earlier: tuple[Call, ...]
    """The calls behind the rows that are there, from which the estimates come."""
    warnings: tuple[str, ...]
    _: KW_ONLY
    sandbox: bool = False
    until_clear: bool = False
    max_pairs: int = 100
    _design: Design = field(default_factory=Design, repr=False)
    _rows: tuple[Row, ...] = field(default=(), repr=False)
    _published: tuple[str, ...] = field(default=(), repr=False)

    @property
    def arms(self) -> tuple[str, ...]:
        """The names of the selected arms, in the task file's order."""
        chosen = {run.condition for run in self.selected}
        return tuple(name for name in arm_names(self.tasks) if name in chosen)

    @property
    def unpriced_arms(self) -> tuple[str, ...]:
        """The selected arms whose agents tell no cost. No estimate and no budget covers those."""
        unpriced = {spec.name for spec in self.tasks.arms if not AGENTS[spec.agent].reports_cost}
        return tuple(name for name in self.arms if name in unpriced)

    @property
    def needs_budget(self) -> bool:
        return self.unpriced_arms != self.arms or any(map(is_judged, self._tasks))

    def detectable_effects(self) -> dict[MeasureName, float | None]:
        """The change in each share that a report on these runs would find four times in five. None: not even 0 to 1."""
        alpha, until_clear = self._design.alpha, self._design.until_clear
        return detectable_effects(self._tasks, self.primary, self._repeats, alpha, until_clear=until_clear)

    def outlooks(self) -> list[Outlook]:
        """What each design could show of a gain of 20 points in the primary measure, and for what money."""
        round_usd = {
            task.id: self._estimate((Run(task, 1, arm), certain_calls(task)) for arm in self.arms)
            for task in self._tasks
        }
        return outlooks(
            self._tasks,
            self.primary,
            arms=len(self.arms),
            round_usd=round_usd,
            repeats=self._repeats,
            max_pairs=self.max_pairs,
            alpha=self._design.alpha,
        )

    @property
    def _tasks(self) -> list[Task]:
        return list({run.task.id: run.task for run in self.selected}.values())

    @property
    def _repeats(self) -> int:
        return max(run.repeat for run in self.selected)

    def _estimate(self, calls: Iterable[tuple[Run, Sequence[CallKind]]]) -> float:
        prices, unpriced = Budget(math.inf, earlier=self.earlier), self.unpriced_arms
        paid = ([kind for kind in kinds if kind == "judge" or run.condition not in unpriced] for run, kinds in calls)
        return total_usd(prices.estimate(*kinds) for kinds in paid)

    def _pairing(self) -> UntilClear | None:
        if not self.until_clear or self.primary is None:
            return None
        ids = [task.id for task in self._tasks]
        measure, design = measure_named(self.primary), self._design
        pairing = UntilClear(ids, self.arms, measure, self.max_pairs, design.alpha, design.stop)
        pairing.record(self._rows)
        return pairing


def plan_runs(
    tasks: TaskFile,
    *,
    out: str | os.PathLike[str] | None = None,
    conditions: Sequence[Condition] = CONDITIONS,
    repeats: int = 2,
    only: Sequence[str] | None = None,
    plugin: str | None = None,
    arms: Sequence[str] | None = None,
    sandbox: bool = False,
    until_clear: bool = False,
    max_pairs: int = 100,
) -> Plan:
    """`out` is `results/` beside the task file by default. Raises `BenchError` if its rows are of another study.

    `arms` selects some of the file's arms. `conditions` and `plugin` are for a file that has none. With
    `until_clear`, pairs are added in place of `repeats`, until each arm's verdict is clear or it has `max_pairs`.
    """
    if not 1 <= repeats <= MAX_REPEATS or not conditions or not set(conditions) <= set(CONDITIONS):
        raise BenchError(f"Repeats go from 1 to {MAX_REPEATS}, and the conditions are `before` and `after`.")
    if not 1 <= max_pairs <= MAX_PAIRS:
        raise BenchError(f"The most pairs go from 1 to {MAX_PAIRS:,}.")
    by_id = {task.id: task for task in select(tasks, only)}
    slots = fixed_repeats(list(by_id), _select_arms(tasks, arms, conditions, plugin), 1 if until_clear else repeats)
    runs = tuple(Run(by_id[name], repeat, arm) for name, repeat, arm in slots)
    folder = results_folder(tasks, out)
    blank = Plan(tasks, folder, plugin, runs, runs, 0, 0, tasks.primary, (), ())
    return survey(replace(blank, sandbox=sandbox, until_clear=until_clear, max_pairs=max_pairs))


def results_folder(tasks: TaskFile, out: str | os.PathLike[str] | None) -> Path:
    return tasks.path.parent / "results" if out is None else Path(out)


def survey(plan: Plan) -> Plan:
    """The same selection, held against what the folder has now."""
    tasks, out = plan.tasks, plan.out
    rows = rows_in(out, tasks)
    arms = arms_of(tasks, out, plan._tasks, plugin=plan.plugin, sandbox=plan.sandbox)
    require_the_same_study(out, tasks, rows, {name: arm.declared_identity for name, arm in arms.items()}, plan.plugin)
    recorded = read_design(out) if rows else Design(primary=tasks.primary)
    design = _design(plan, recorded, rows)
    advice = list(advice_on(tasks, plan._tasks, plan.plugin, plan.sandbox))
    done = {(row.id, row.repeat, row.condition) for row in rows}
    remaining = tuple(run for run in plan.selected if (run.task.id, run.repeat, run.condition) not in done)
    plan = replace(
        plan,
        remaining=remaining,
        primary=design.primary,
        earlier=tuple(call for row in rows for call in _calls(row)),
        warnings=(*(one.text for one in advice), *_about_the_folder(plan, recorded, design, rows)),
        _design=design,
        _rows=tuple(rows),
        _published=tuple(one.published for one in advice if one.published),
    )
    return replace(
        plan,
        estimate_usd=plan._estimate((run, run.certain_calls) for run in remaining),
        worst_case_usd=plan._estimate((run, run.possible_calls) for run in remaining),
    )


def _select_arms(
    tasks: TaskFile, arms: Sequence[str] | None, conditions: Sequence[Condition], plugin: str | None
) -> list[str]:
    names, whole = arm_names(tasks), set(conditions) == set(CONDITIONS)
    if tasks.arms and (plugin or not whole):
        fix = "Give the plugin in an arm, as `plugin:`." if plugin else "Choose among them with --arms."
        raise BenchError(f"{tasks.path} has arms of its own: {', '.join(names)}. {fix}")
    if arms is None:
        return [name for name in names if whole or name in conditions]
    unknown = [
        f"{tasks.path} has no arm `{name}`. {did_you_mean(name, [*names])}" for name in arms if name not in names
    ]
    if unknown or not arms or not whole:
        raise BenchError("\n".join(unknown) or "Name some arms with --arms, and leave out --condition.")
    return [name for name in names if name in arms]


def _design(plan: Plan, recorded: Design, rows: Sequence[Row]) -> Design:
    """What `plan.json` will hold. The primary measure never changes, and a study that ran until clear stays one."""
    tasks, baseline = plan.tasks, arm_names(plan.tasks)[0]
    measured = tasks_with(recorded.primary, plan._tasks) if recorded.primary else 0
    if plan.until_clear and not measured:
        fix = "start a new folder with --out, and " * bool(rows) + "name one, such as `primary: coding_solved`"
        raise BenchError(f"--until-clear needs a primary measure that these tasks have. In {tasks.path}, {fix}.")
    if plan.until_clear and (baseline not in plan.arms or len(plan.arms) < 2):
        raise BenchError(f"--until-clear pairs each arm with the baseline. Select `{baseline}` and at least one more.")
    in_use = {baseline, *plan.arms, *(row.condition for row in rows)}
    known = dict.fromkeys((*arm_names(tasks), *(recorded.arms or ())))
    return Design(
        primary=recorded.primary,
        arms=tuple(name for name in known if name in in_use) if tasks.arms else None,
        margin=tasks.margin if recorded.primary == tasks.primary else recorded.margin,
        until_clear=recorded.until_clear or plan.until_clear,
        first_round=max(recorded.first_round, len(plan._tasks) * plan.until_clear),
        stop=stop_plan(recorded, rows, plan.max_pairs) if plan.until_clear else recorded.stop,
    )


def _about_the_folder(plan: Plan, recorded: Design, design: Design, rows: Sequence[Row]) -> Iterator[str]:
    tasks, out = plan.tasks, plan.out
    gone = {
        "tasks": {row.id for row in rows} - {task.id for task in tasks.tasks},
        "arms": {row.condition for row in rows} - set(arm_names(tasks)),
    }
    for kind, names in gone.items():
        if listed := ", ".join(sorted(names)):
            yield f"{out} has rows of {kind} that are no longer in the file, and reports count them: {listed}."
    if design.primary != tasks.primary:
        yield (
            f"The primary measure of {out} stays {design.primary or 'unset'}: it has to be chosen before the first "
            "run. To change it, start a new folder with --out."
        )
    if rows and design.margin not in (None, recorded.margin):
        yield LATE_MARGIN
    if rows and recorded.arm_names[0] != design.arm_names[0]:
        yield f"The baseline of {out} was {recorded.arm_names[0]}, and is now {design.arm_names[0]}."
    if design.until_clear and not plan.until_clear:
        yield f"{out} was run until clear, so further repeats count only toward the verdict on these very tasks."


def _calls(row: Row) -> Sequence[Call]:
    """A row without its calls still bounds them by its totals."""
    totals: dict[CallKind, float | None] = {row.kind: row.agent_cost_usd, "judge": row.judge_cost_usd}
    return row.calls or [Call(kind=kind, cost_usd=cost) for kind, cost in totals.items() if cost]
