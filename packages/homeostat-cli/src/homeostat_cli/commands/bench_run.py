"""`homeostat bench run`."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands.bench_options import (
    Conditions,
    PluginOption,
    RepoOption,
    TasksOption,
    bench_errors,
    dollars,
    exit_code,
    positive,
)
from homeostat_cli.console import Exit, OnlyOption, fail, ids, warn
from homeostat_cli.text import counted

if TYPE_CHECKING:
    from homeostat_bench import Plan, Progress


def run(
    tasks: TasksOption,
    condition: Annotated[Conditions, typer.Option(help="The plugin off, on, or both in turn.")] = Conditions.BOTH,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="USD", callback=positive, help="What this invocation may spend. Required, but for --dry-run."
        ),
    ] = None,
    repeats: Annotated[
        int, typer.Option(metavar="N", min=1, max=1000, help="Runs of each task in each condition.")
    ] = 2,
    only: OnlyOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The results folder. Default: results/ beside the task file.")
    ] = None,
    judge_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Use this judge, not the task file's.")
    ] = None,
    repo: RepoOption = None,
    plugin: PluginOption = None,
    timeout: Annotated[float, typer.Option(metavar="MINUTES", callback=positive, help="The longest agent call.")] = 30,
    call_cap: Annotated[
        float | None, typer.Option(metavar="USD", callback=positive, help="One cap for every agent call.")
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Say what is left, what it may cost and what it could show. Calls nothing."),
    ] = False,
) -> None:
    """Run the tasks through Claude Code, within a budget. Run it again to carry on."""
    import homeostat_bench

    if budget is None and not dry_run:
        fail("Say what this may spend with --budget USD. --dry-run gives an estimate.", Exit.USAGE)
    with bench_errors():
        file = homeostat_bench.load_tasks(tasks, repo=repo, judge_model=judge_model)
        plan = homeostat_bench.plan_runs(
            file, out=out, conditions=condition.names, repeats=repeats, only=ids(only), plugin=plugin
        )
        for warning in plan.warnings:
            warn(f"warning: {warning}")
        if dry_run or budget is None:
            _print_plan(plan, budget)
            return
        if plan.remaining:
            print(f"{_left(plan)}, estimated at {dollars(plan.estimate_usd)}. Budget: {dollars(budget)}.", flush=True)
        warned: set[str] = set()
        end = homeostat_bench.run(
            plan,
            budget_usd=budget,
            call_cap_usd=call_cap,
            timeout_s=timeout * 60,
            on_row=lambda progress: _print_row(progress, budget, warned),
        )
    _warn_once(end, warned)
    _print_end(end, plan, budget)


def _left(plan: "Plan") -> str:
    return f"{len(plan.remaining)} of {counted(len(plan.selected), 'run')} left"


def _print_plan(plan: "Plan", budget: float | None) -> None:
    print(f"{_left(plan)} in {plan.out}{':' if plan.remaining else '.'}")
    left = Counter((one.task.id, one.condition) for one in plan.remaining)
    width = max((len(name) for name, _ in left), default=0)
    for name in dict.fromkeys(name for name, _ in left):
        print(f"  {name:<{width}}  {left[name, 'before']} before, {left[name, 'after']} after")
    if plan.remaining:
        basis = "1.5 times the dearest calls so far" if plan.earlier else "first guesses, until a run has been made"
        print(f"\nEstimate: {dollars(plan.estimate_usd)} ({basis}).")
        print(f"Worst case, with every correction: {dollars(plan.worst_case_usd)}.")
        if budget is not None and budget < plan.estimate_usd:
            print(f"A budget of {dollars(budget)} may stop early. The next invocation carries on from there.")
    print("\nThe change that a report on these tasks would detect four times in five:")
    for name, effect in plan.detectable_effects().items():
        label = f"{name} (primary)" if name == plan.primary else name
        size = "too few tasks, however large the change" if effect is None else f"{effect * 100:.0f} percentage points"
        print(f"  {label:<34}{size}")
    print("\nNothing was called.")


def _warn_once(progress: "Progress", warned: set[str]) -> None:
    for warning in progress.warnings:
        if warning not in warned:
            warned.add(warning)
            warn(f"warning: {warning}")


def _print_row(progress: "Progress", budget: float, warned: set[str]) -> None:
    _warn_once(progress, warned)
    row, done = progress.rows[-1], len(progress.rows)
    print(
        f"[{done}/{done + progress.remaining}] {row.id}, {row.condition}, repeat {row.repeat}: {row.summary}"
        f" ({dollars(row.cost_usd or 0)}; {dollars(progress.spent_usd)} of {dollars(budget)} spent)",
        flush=True,
    )


def _print_end(end: "Progress", plan: "Plan", budget: float) -> None:
    if end.denied:
        tools = ", ".join(f"{tool} {counted(times, 'time')}" for tool, times in end.denied.items())
        warn(f"warning: The agent was refused {tools}. If the tasks need that, allow it in your Claude Code settings.")
    print(
        f"Spent {dollars(end.spent_usd)} of {dollars(budget)}. "
        f"{counted(len(end.rows), 'run')} made, {end.remaining} remaining.",
        flush=True,
    )
    if end.stopped:
        advice = "Run the command again to carry on; finished runs are kept."
        fail(f"Stopped: {end.stopped}\n{advice}", exit_code(end.stopped))
    print(f"Next: homeostat bench report --out {shlex.quote(str(plan.out))}")
