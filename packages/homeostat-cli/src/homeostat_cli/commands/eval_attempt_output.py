"""What `homeostat eval attempt` prints."""

import math
from collections import Counter
from typing import TYPE_CHECKING, Any

from homeostat_cli.commands import eval_output
from homeostat_cli.commands.bench_options import dollars
from homeostat_cli.console import print_json, progress_bar
from homeostat_cli.text import counted, printable, table

if TYPE_CHECKING:
    from homeostat_eval.attempt.plan import Plan
    from homeostat_eval.attempt.run import Progress

# The report's levels. Holm's strictest applies to one of the six other measures when no other has moved.
_PRIMARY_LEVEL = 0.04
_OTHER_LEVEL = 0.01 / 6


def say(text: str) -> None:
    print(printable(text), flush=True)


def opening(plan: "Plan") -> str:
    estimate = "" if plan.estimate_usd is None or not plan.remaining else f", estimated at {dollars(plan.estimate_usd)}"
    return f"{len(plan.remaining)} of {counted(len(plan.selected), 'attempt')} left in {plan.selection.out}{estimate}."


def _detectable(plan: "Plan", level: float = _PRIMARY_LEVEL) -> float | None:
    from homeostat_stats import detectable_effect

    return detectable_effect(len(plan.selection.tasks), repeats=plan.selection.repeats, alpha=level)


def plan_text(plan: "Plan", budget: float | None) -> str:
    selection, left = plan.selection, Counter((one.task.id, one.condition) for one in plan.remaining)
    rows = [
        [f"  {task}", ", ".join(f"{left[task, name]} {name}" for name in selection.conditions)]
        for task in dict.fromkeys(task for task, _ in left)
    ]
    lines = [opening(plan), *([*table(rows), ""] if rows else [])]
    if plan.remaining and plan.estimate_usd is None:
        lines.append(
            "The cost is unknown." if selection.writer.name == "command" else "Without --prices there is no estimate."
        )
    elif plan.remaining and plan.estimate_usd is not None:
        learnt = any(record.cost_usd for record in plan.earlier)
        lines.append(f"The estimate is {'1.5 times the dearest attempt so far' if learnt else 'a first guess'}.")
        if budget is not None and budget < plan.estimate_usd:
            lines.append(f"A budget of {dollars(budget)} may stop early. The next invocation carries on from there.")
    if selection.has_a_shell:  # their scores are graded, and the figures below are for shares
        return "\n".join([*lines, "\nNothing was called."])
    lines.append("\nThe change that `eval compare` would detect on these tasks four times in five:")
    for name, level in (("final_success (primary)", _PRIMARY_LEVEL), ("first_success", _OTHER_LEVEL)):
        effect = _detectable(plan, level)
        size = "too few tasks, however large the change" if effect is None else f"{effect * 100:.0f} percentage points"
        lines.append(f"  {name:<25}{size}")
    return "\n".join([*lines, "\nNothing was called."])


def plan_json(plan: "Plan") -> dict[str, Any]:
    return {
        "version": 1,
        "selected": len(plan.selected),
        "remaining": len(plan.remaining),
        "estimate_usd": plan.estimate_usd,
        "detectable_effect": _detectable(plan),
    }


def _spent(progress: "Progress") -> float | None:
    return progress.budget.spent_usd if math.isfinite(progress.budget.limit_usd) else None


def attempt_line(progress: "Progress") -> str:
    from homeostat_eval.attempt.store import RECORDS

    (one, record), done = progress.made[-1], len(progress.made)
    cost = f"{sum(count for _, count in record.tokens):,} tokens" if record.tokens else "cost unknown"
    took = f"{record.duration_ms / 1000:.0f} s" if record.turns is None else counted(record.turns, "turn")
    if record.cost_usd is not None:
        budget = progress.budget
        cost = f"{dollars(record.cost_usd)}; {dollars(budget.spent_usd)} of {dollars(budget.limit_usd)} spent"
    asked = progress.plan.selection
    which = one.id + f", {one.condition}" * (len(asked.conditions) > 1) + f", repeat {one.repeat}" * (asked.repeats > 1)
    why = f"; see {one.folder / RECORDS / one.id}.md" if record.error else ""
    return f"[{done}/{done + progress.remaining}] {which}: {record.error or 'finished'} after {took} ({cost}){why}"


def warnings(end: "Progress") -> list[str]:
    refused = ", ".join(f"{tool} {counted(times, 'time')}" for tool, times in end.denied.items())
    told = [f"The assistant was refused {refused}. The transcripts in attempts/ show its calls."] if refused else []
    calls = [record.tool_calls for _, record in end.made]
    if calls and all(count == 0 for count in calls) and end.plan.selection.writer.name == "chat":
        told.append("No attempt called a tool. Does the server pass tools on to this model?")
    return [*end.plan.selection.writer.warnings(), *end.warnings, *told]


def spending(end: "Progress") -> str:
    spent = _spent(end)
    cost = "The cost is unknown" if spent is None else f"Spent {dollars(spent)} of {dollars(end.budget.limit_usd)}"
    return f"{cost}. {counted(len(end.made), 'attempt')} made, {end.remaining} remaining."


def print_scores(end: "Progress", *, as_json: bool) -> None:
    """Each folder as `eval run` shows it, without the attempts that are still to be made."""
    from homeostat_eval import score_folder

    unmade = {(one.folder, one.id) for one in end.plan.remaining} - {(one.folder, one.id) for one, _ in end.made}
    interrupted = end.stopped is not None and end.stopped.cause == "interrupted"
    folders = []
    for folder, one in {one.folder: one for one in end.plan.selected}.items():
        tasks = [task for task in end.plan.selection.tasks if (folder, task.id) not in unmade]
        if interrupted or not tasks:
            continue
        with progress_bar("Scoring") as progress:
            results = score_folder(folder, tasks, progress=progress)
        place = {"folder": str(folder), "condition": one.condition, "repeat": one.repeat}
        folders.append(place | eval_output.results_json(results))
        if not as_json:
            say(f"\n{folder}\n{eval_output.results_text(results)}")
    if as_json:
        counts = {"made": len(end.made), "remaining": end.remaining, "spent_usd": _spent(end)}
        print_json({"version": 1, **counts, "stopped": end.stopped and end.stopped.cause, "folders": folders})
