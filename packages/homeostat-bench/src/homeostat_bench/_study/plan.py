"""What is left of a study, in which order, and what it may cost. Calls nothing and writes nothing."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from homeostat_bench._core.arm import Arm
from homeostat_bench._core.budget import Budget, total_usd
from homeostat_bench._core.rows import Call, CallKind, Design, Row
from homeostat_bench._core.task import Task, Trial
from homeostat_bench._runner.designs import UntilClear, fixed_repeats
from homeostat_bench._runner.run import paid_calls
from homeostat_bench._study.folder import about_the_folder, design_for, require_the_same_study
from homeostat_bench._study.outlook import Outlook, detectable_effects, outlooks
from homeostat_bench._study.study import Selection, Study


@dataclass(frozen=True)
class Plan:
    """A selection of a study's runs, and how far its folder has got with them."""

    study: Study
    selection: Selection
    tasks: Sequence[Task]
    arms: Sequence[Arm]
    """The selected ones, as are the tasks."""
    design: Design
    rows: Sequence[Row]
    warnings: tuple[str, ...]

    @property
    def out(self) -> Path:
        return self.study.store.out

    @property
    def primary(self) -> str | None:
        """The study's, unless the folder's rows were made under another."""
        return self.design.primary

    @cached_property
    def selected(self) -> tuple[Trial, ...]:
        """Until clear, the first round."""
        tasks, arms = {task.id: task for task in self.tasks}, {arm.name: arm for arm in self.arms}
        slots = fixed_repeats(list(tasks), list(arms), self._repeats)
        return tuple(Trial(tasks[task], arms[arm], repeat) for task, repeat, arm in slots)

    @cached_property
    def remaining(self) -> tuple[Trial, ...]:
        done = {(row.id, row.repeat, row.condition) for row in self.rows}
        return tuple(one for one in self.selected if (one.task.id, one.repeat, one.arm.name) not in done)

    @cached_property
    def earlier(self) -> tuple[Call, ...]:
        """The calls behind the rows that are there, from which the estimates come."""
        return tuple(call for row in self.rows for call in _calls(row))

    @property
    def estimate_usd(self) -> float:
        return self._estimate((one.arm, one.task.certain_calls) for one in self.remaining)

    @property
    def worst_case_usd(self) -> float:
        """With every correction."""
        return self._estimate((one.arm, (*one.task.certain_calls, *one.task.further_calls)) for one in self.remaining)

    @property
    def unpriced_arms(self) -> tuple[str, ...]:
        """The selected arms whose agents have told no cost. No estimate and no budget covers those."""
        return tuple(arm.name for arm in self.arms if not arm.agent.reports_cost)

    @property
    def needs_budget(self) -> bool:
        """A command that has told its cost is held to a budget if there is one, but needs none."""
        priced = any(arm.agent.reports_cost and arm.agent.needs_budget for arm in self.arms)
        return priced or any(task.is_judged for task in self.tasks)

    def budget(self, limit_usd: float = math.inf, call_cap_usd: float | None = None) -> Budget:
        guesses = self.study.first_guess_usd
        return Budget(limit_usd, call_cap_usd=call_cap_usd, earlier=self.earlier, first_guess_usd=guesses)

    def pairing(self) -> UntilClear | None:
        """What chooses the further pairs of a study that runs until clear."""
        if not self.selection.until_clear or self.primary is None:
            return None
        tasks, arms = [task.id for task in self.tasks], [arm.name for arm in self.arms]
        measure, design = self.study.measure(self.primary), self.design
        pairing = UntilClear(tasks, arms, measure, self.selection.max_pairs, design.alpha, design.stop)
        pairing.record(self.rows)
        return pairing

    def detectable_effects(self) -> dict[str, float | None]:
        """The change in each share that a report on these runs would find four times in five. None: not even 0 to 1."""
        return detectable_effects(self.tasks, self.study.measure, self.design, self._repeats)

    def outlooks(self) -> list[Outlook]:
        """What each design could show of a gain of 20 points in the primary measure, and for what money."""
        round_usd = {task.id: self._estimate((arm, task.certain_calls) for arm in self.arms) for task in self.tasks}
        return outlooks(
            self.tasks,
            self.study.measure(self.primary) if self.primary else None,
            arms=len(self.arms),
            round_usd=round_usd,
            repeats=self._repeats,
            max_pairs=self.selection.max_pairs,
            alpha=self.design.alpha,
        )

    @property
    def _repeats(self) -> int:
        return 1 if self.selection.until_clear else self.selection.repeats

    def _estimate(self, calls: Iterable[tuple[Arm, Sequence[CallKind]]]) -> float:
        prices = self.budget()
        return total_usd(prices.estimate(*paid_calls(arm, kinds)) for arm, kinds in calls)


def plan(study: Study, selection: Selection) -> Plan:
    """Hold the selection against what the folder has now. Raises `BenchError` if its rows are of another study."""
    rows = study.store.rows()
    _, all_arms = study.selected(replace(selection, arms=study.arm_names))
    require_the_same_study(study, rows, {arm.name: arm.declared_identity for arm in all_arms})
    recorded = (study.store.design() if rows else None) or Design(primary=study.primary)
    design = design_for(study, selection, recorded, rows)
    tasks, arms = study.selected(selection)
    for arm in (arm for arm in arms if not arm.agent.needs_budget):
        arm.agent.reports_cost |= any(row.condition == arm.name and row.agent_cost_usd is not None for row in rows)
    warnings = (*(one.text for one in study.advice), *about_the_folder(study, selection, recorded, design, rows))
    return Plan(study, selection, tasks, arms, design, rows, warnings)


def _calls(row: Row) -> Sequence[Call]:
    """A row without its calls still bounds them by its totals."""
    first: CallKind = "question" if row.kind == "question" else "coding"
    totals: dict[CallKind, float | None] = {first: row.agent_cost_usd, "judge": row.judge_cost_usd}
    return row.calls or [Call(kind=kind, cost_usd=cost) for kind, cost in totals.items() if cost]
