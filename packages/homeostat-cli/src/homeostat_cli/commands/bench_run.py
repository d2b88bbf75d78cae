"""`homeostat bench run`."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands.bench_options import (
    Conditions,
    HarborOption,
    JudgeOption,
    OutOption,
    PluginOption,
    RepoOption,
    SandboxFlag,
    TasksOption,
    bench_errors,
    dollars,
    exit_code,
    positive,
    refused_hosts_warning,
)
from homeostat_cli.commands.bench_plan import announce, print_plan, start_line
from homeostat_cli.console import Exit, OnlyOption, fail, ids, warn
from homeostat_cli.text import counted

if TYPE_CHECKING:
    from homeostat_bench import Plan, Progress


def run(
    context: typer.Context,
    tasks: TasksOption,
    condition: Annotated[
        Conditions, typer.Option(help="For a file without arms: the plugin off, on, or both in turn.")
    ] = Conditions.BOTH,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="USD", callback=positive, help="What this invocation may spend. Required wherever cost is known."
        ),
    ] = None,
    repeats: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Runs of each task in each arm.")] = 2,
    only: OnlyOption = None,
    out: OutOption = None,
    judge_model: JudgeOption = None,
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
    arms: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Run only these arms.")] = None,
    jobs: Annotated[
        int, typer.Option(metavar="N", min=1, max=1000, help="How many to work on at once. Up to 64 without --harbor.")
    ] = 1,
    sandbox: SandboxFlag = True,
    until_clear: Annotated[
        bool, typer.Option("--until-clear", help="Add pairs of runs until the `primary` is clear on these very tasks.")
    ] = False,
    max_pairs: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="Where --until-clear gives up.")] = 100,
    harbor: HarborOption = None,
) -> None:
    """Run the tasks in each arm, within a budget. Run it again to carry on."""
    import homeostat_bench

    given = {
        name for name in context.params if (source := context.get_parameter_source(name)) and source.name != "DEFAULT"
    }
    if until_clear and "repeats" in given:
        fail("--until-clear chooses the repeats itself. Limit it with --max-pairs instead of --repeats.", Exit.USAGE)
    if "max_pairs" in given and not (until_clear or dry_run):
        fail("--max-pairs limits --until-clear. Give both.", Exit.USAGE)
    if jobs > 64 and not harbor:
        fail("--jobs goes up to 64 on this machine, and further only with --harbor.", Exit.USAGE)
    with bench_errors():
        file = homeostat_bench.load_tasks(tasks, repo=repo, judge_model=judge_model)
        plan = homeostat_bench.plan_runs(
            file,
            out=out,
            conditions=condition.names,
            repeats=repeats,
            only=ids(only),
            plugin=plugin,
            arms=ids(arms),
            sandbox=sandbox,
            until_clear=until_clear,
            max_pairs=max_pairs,
            harbor=harbor,
        )
        announce(plan, budget, dry_run=dry_run)
        if dry_run:
            print_plan(plan, budget)
            return
        if plan.remaining:
            print(start_line(plan, budget), flush=True)
        warned: set[str] = set()
        end = homeostat_bench.run(
            plan,
            budget_usd=budget,
            call_cap_usd=call_cap,
            timeout_s=timeout * 60,
            on_row=lambda progress: _print_row(progress, plan, budget, warned),
            jobs=jobs,
            on_status=lambda status: print(status, flush=True),
        )
    _warn_once(end, warned)
    _print_end(end, plan, budget)


def _warn_once(progress: "Progress", warned: set[str]) -> None:
    for warning in progress.warnings:
        if warning not in warned:
            warned.add(warning)
            warn(f"warning: {warning}")


def _print_row(progress: "Progress", plan: "Plan", budget: float | None, warned: set[str]) -> None:
    _warn_once(progress, warned)
    row, done = progress.rows[-1], len(progress.rows)
    place = f"{done}" if plan.selection.until_clear else f"{done}/{done + progress.remaining}"
    cost = "cost unknown" if row.cost_usd is None else dollars(row.cost_usd)
    spent = f"; {dollars(progress.spent_usd)} of {dollars(budget)} spent" if budget else ""
    print(f"[{place}] {row.id}, {row.condition}, repeat {row.repeat}: {row.summary} ({cost}{spent})", flush=True)


def _print_end(end: "Progress", plan: "Plan", budget: float | None) -> None:
    if end.denied:
        tools = ", ".join(f"{tool} {counted(times, 'time')}" for tool, times in end.denied.items())
        allow = "allow it in your Claude Code settings, or use the sandbox with no `permission_mode`"
        warn(f"warning: The agent was refused {tools}. If the tasks need that, {allow}.")
    if end.refused_hosts:
        warn(refused_hosts_warning(end.refused_hosts))
    spent = f"Spent {dollars(end.spent_usd)} of {dollars(budget)}. " if budget else ""
    left = "" if plan.selection.until_clear else f", {end.remaining} remaining"
    print(f"{spent}{counted(len(end.rows), 'run')} made{left}.", flush=True)
    for arm, standing in end.standing.items():
        print(f"Against {plan.arms[0].name}, {arm} has {standing}.", flush=True)
    if end.stopped:
        advice = "Run the command again to carry on; finished runs are kept."
        if end.stopped.cause == "budget" and not end.rows:
            advice = "No run fitted in this budget. Give a larger --budget; finished runs are kept."
        fail(f"Stopped: {end.stopped}\n{advice}", exit_code(end.stopped))
    print(f"Next: homeostat bench report --out {shlex.quote(str(plan.out))}")
