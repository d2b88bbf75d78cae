"""What `homeostat eval attempt` prints."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homeostat_cli.commands import eval_output
from homeostat_cli.commands.bench_options import dollars, refused_hosts_warning
from homeostat_cli.console import print_json, progress_bar, warn
from homeostat_cli.text import counted, printable

if TYPE_CHECKING:
    from homeostat_bench import Plan, Progress


def say(text: str) -> None:
    print(printable(text), flush=True)


def plan_json(plan: "Plan") -> dict[str, Any]:
    return {
        "version": 1,
        "selected": len(plan.selected),
        "remaining": len(plan.remaining),
        "estimate_usd": None if plan.unpriced_arms else plan.estimate_usd,
        "detectable_effect": plan.detectable_effects().get("final_success"),
    }


def _folder_of(plan: "Plan", arm: str, repeat: int) -> Path:
    from homeostat_eval.attempt.folders import AttemptFolders

    assert isinstance(plan.study.store, AttemptFolders)
    return plan.study.store.folder_of(arm, repeat)


def attempt_line(plan: "Plan", progress: "Progress", budget: float | None) -> str:
    from homeostat_eval.attempt.folders import RECORDS

    row, done = progress.rows[-1], len(progress.rows)
    cost = f"{sum(count for _, count in row.tokens):,} tokens" if row.tokens else "cost unknown"
    if row.cost_usd is not None:
        cost = dollars(row.cost_usd) + (f"; {dollars(progress.spent_usd)} of {dollars(budget)} spent" if budget else "")
    took = f"{(row.duration_ms or 0) / 1000:.0f} s" if row.turns is None else counted(row.turns, "turn")
    which = [row.id, *([row.condition] if len(plan.arms) > 1 else [])]
    which += [f"repeat {row.repeat}"] if plan.selection.repeats > 1 or plan.selection.until_clear else []
    why = f"; see {_folder_of(plan, row.condition, row.repeat) / RECORDS / row.id}.md" if row.error else ""
    place = f"[{done}]" if plan.selection.until_clear else f"[{done}/{done + progress.remaining}]"
    return f"{place} {', '.join(which)}: {row.error or 'finished'} after {took} ({cost}){why}"


def print_end(
    plan: "Plan", end: "Progress", budget: float | None, say: Callable[[str], None], *, as_json: bool
) -> None:
    from homeostat_eval.attempt.facts import called_no_tool

    for warning in end.warnings:
        warn(f"warning: {warning}")
    if refused := ", ".join(f"{tool} {counted(times, 'time')}" for tool, times in end.denied.items()):
        warn(f"warning: The assistant was refused {refused}. The transcripts in attempts/ show its calls.")
    if end.refused_hosts:
        warn(refused_hosts_warning(end.refused_hosts, as_flag=True))
    if end.rows and all(map(called_no_tool, end.rows)):
        warn("warning: No attempt called a tool. Does the server pass tools on to this model?")
    spent = None if plan.unpriced_arms else end.spent_usd
    cost = "The cost is unknown" if spent is None else f"Spent {dollars(spent)}"
    cost += f" of {dollars(budget)}" if budget and spent is not None else ""
    left = "" if plan.selection.until_clear else f", {end.remaining} remaining"
    say(f"{cost}. {counted(len(end.rows), 'attempt')} made{left}.")
    interrupted = end.stopped is not None and end.stopped.cause == "interrupted"
    folders = [] if interrupted else _scores(plan, end, as_json=as_json)
    if as_json:
        counts = {"made": len(end.rows), "remaining": end.remaining, "spent_usd": spent}
        print_json({"version": 1, **counts, "stopped": end.stopped and end.stopped.cause, "folders": folders})


def _scores(plan: "Plan", end: "Progress", *, as_json: bool) -> list[dict[str, Any]]:
    """Each folder as `eval run` shows it, without the attempts that are still to be made."""
    from homeostat_eval import score_folder
    from homeostat_eval.attempt.task import Attempt

    made = {(row.condition, row.repeat, row.id) for row in (*plan.rows, *end.rows)}
    folders = []
    for arm, repeat in dict.fromkeys((one.condition, one.repeat) for one in plan.selected):
        if tasks := [one.task for one in plan.tasks if isinstance(one, Attempt) and (arm, repeat, one.id) in made]:
            folder = _folder_of(plan, arm, repeat)
            with progress_bar("Scoring") as progress:
                results = score_folder(folder, tasks, progress=progress)
            folders.append(
                {"folder": str(folder), "condition": arm, "repeat": repeat} | eval_output.results_json(results)
            )
            if not as_json:
                say(f"\n{folder}\n{eval_output.results_text(results)}")
    return folders
