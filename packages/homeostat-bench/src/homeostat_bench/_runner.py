"""Works through a plan, one run at a time, saving each as it completes."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from homeostat_bench import _store
from homeostat_bench._assistant import Assistant, Stopped
from homeostat_bench._attempt import Attempt
from homeostat_bench._budget import Budget
from homeostat_bench._claude import ClaudeCode
from homeostat_bench._errors import BenchError
from homeostat_bench._judge import Judge
from homeostat_bench._plan import Plan, survey
from homeostat_bench._plugin import find_plugin
from homeostat_bench._preflight import agent_for, require_test_programs
from homeostat_bench._rows import CONDITIONS, Row

Role = Literal["before", "after", "judge"]


@dataclass(frozen=True)
class Progress:
    """Where an invocation stands, after a run or at its end."""

    rows: tuple[Row, ...]
    """Written by this invocation."""
    remaining: int
    spent_usd: float
    """Includes a run that was cut and has no row."""
    denied: Mapping[str, int]
    """How often the agents were refused each tool."""
    stopped: Stopped | None = None
    warnings: tuple[str, ...] = ()
    """What the calls so far have shown that may skew the results, each once and in order."""


def run(
    plan: Plan,
    *,
    budget_usd: float,
    call_cap_usd: float | None = None,
    timeout_s: float = 1800.0,
    assistants: Mapping[Role, Assistant] | None = None,
    on_row: Callable[[Progress], None] = lambda progress: None,
) -> Progress:
    """Make the plan's remaining runs, with Claude Code unless other `assistants` are given.

    What is wrong before anything is spent raises `BenchError`. Whatever ends the work after
    that, Ctrl-C included, comes back as `stopped`, together with the money spent.
    """
    with _store.lock_folder(plan.out):
        plan = survey(plan.tasks, plan.out, plan.plugin, plan.selected)  # another runner may have been here since
        budget = Budget(budget_usd, call_cap_usd=call_cap_usd, earlier=plan.earlier)
        rows: list[Row] = []
        denied: Counter[str] = Counter()
        warnings: list[str] = []

        def progress(stopped: Stopped | None = None) -> Progress:
            left, noted = len(plan.remaining) - len(rows), tuple(dict.fromkeys(warnings))
            return Progress(tuple(rows), left, budget.spent_usd, dict(denied), stopped, noted)

        if not plan.remaining:
            return progress()
        require_test_programs((one.task for one in plan.remaining), plan.tasks.repo)
        if assistants is None:
            plan, assistants = _with_claude_code(plan, budget, warnings)
        judge = Judge(assistants["judge"], plan.tasks.judge_model, budget)
        try:
            _store.prepare(plan.out, plan.primary)
            for one in plan.remaining:
                budget.require(*one.certain_calls)
                attempt = Attempt(one, plan.tasks, assistants[one.condition], judge, budget, timeout_s)
                rows.append(_make_and_save(attempt, plan))
                denied.update(tool for reply in attempt.replies for tool in reply.denied)
                warnings += [warning for reply in attempt.replies for warning in reply.warnings]
                on_row(progress())
        except Stopped as stop:
            return progress(stop)
        except KeyboardInterrupt:
            return progress(Stopped("interrupted", "Interrupted."))
        except (BenchError, OSError) as error:
            return progress(Stopped("setup", str(error)))
        return progress()


def _with_claude_code(plan: Plan, budget: Budget, warnings: list[str]) -> tuple[Plan, Mapping[Role, Assistant]]:
    needed = [condition for condition in CONDITIONS if any(one.condition == condition for one in plan.remaining)]
    plugin = find_plugin(plan.plugin, plan.tasks.repo, enabled="after" in needed)
    plan = survey(plan.tasks, plan.out, plugin.id, plan.selected)
    tasks = [one.task for one in plan.remaining]
    assistants: dict[Role, Assistant] = {"judge": ClaudeCode(plugin=plugin)}
    for condition in needed:
        assistants[condition] = agent = agent_for(plan.tasks, plan.out, plugin, condition, tasks)
        # Every call proves the switch again, so a `claude` that cannot be tried for free is no obstacle.
        trial = agent.try_switch(plan.tasks.repo, plan.tasks.model)
        budget.other_usd += trial.cost_usd
        warnings += trial.warnings
        if trial.cost_usd:
            warnings.append("This `claude` charged for the trial of the switch. That counts as spent, but in no row.")
    return plan, assistants


def _make_and_save(attempt: Attempt, plan: Plan) -> Row:
    one, ending = attempt.run, "This run was cut short and has no row. The next invocation starts it over."
    try:
        row = attempt.make(plan.plugin)
        _store.append(plan.out, row)
        ending = f"Result: {row.summary}."
        return row
    finally:
        _store.save_transcript(plan.out, one.condition, f"{one.task.id}.{one.repeat}", attempt.transcript(ending))
