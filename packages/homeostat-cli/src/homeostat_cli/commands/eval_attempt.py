"""`homeostat eval attempt`."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands import eval_attempt_output as output
from homeostat_cli.commands.assistant_options import (
    AgentOption,
    Assistant,
    CommandOption,
    EndpointOption,
    KeyEnvOption,
    NetworkOption,
    PricesOption,
)
from homeostat_cli.commands.bench_options import (
    Conditions,
    JobsOption,
    PluginOption,
    SandboxFlag,
    bench_errors,
    exit_code,
    positive,
)
from homeostat_cli.commands.bench_plan import announce, print_plan, start_line
from homeostat_cli.commands.eval_options import SetOption, TasksOption, chosen_tasks
from homeostat_cli.console import Exit, JsonFlag, OnlyOption, fail, ids, print_json, warn

if TYPE_CHECKING:
    from homeostat_bench.runner import ArmSpec

_SAID_BY_ARMS = ("condition", "agent", "command", "endpoint", "key_env", "prices", "plugin", "plugin_dir", "network")


def attempt(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the solutions.")],
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="The model's name. Required, but for --command and --arms."),
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="USD", callback=positive, help="What this invocation may spend. Required where costs are known."
        ),
    ] = None,
    condition: Annotated[
        Conditions, typer.Option(help="The plugin off, on, or both in turn. For other agents: the skill.")
    ] = Conditions.BEFORE,
    repeats: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Attempts at each task.")] = 1,
    task_set: SetOption = None,
    only: OnlyOption = None,
    folder: TasksOption = None,
    plugin: PluginOption = None,
    timeout: Annotated[float, typer.Option(metavar="MINUTES", callback=positive, help="The longest attempt.")] = 15,
    max_turns: Annotated[int, typer.Option(metavar="N", min=1, help="The most turns in an attempt.")] = 40,
    call_cap: Annotated[
        float | None, typer.Option(metavar="USD", callback=positive, help="One cap for every attempt.")
    ] = None,
    endpoint: EndpointOption = None,
    key_env: KeyEnvOption = None,
    prices: PricesOption = None,
    token_limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The tokens that this invocation may use at the endpoint.")
    ] = None,
    max_output_tokens: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The longest response from the endpoint.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what is left and what it may cost. Calls nothing.")
    ] = False,
    as_json: JsonFlag = False,
    jobs: JobsOption = 1,
    sandbox: SandboxFlag = True,
    agent: AgentOption = None,
    command: CommandOption = None,
    network: NetworkOption = None,
    plugin_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="`after` loads the plugin from this folder."),
    ] = None,
    arms_file: Annotated[
        Path | None, typer.Option("--arms", metavar="FILE", help="Named arms, as in a task file of the bench.")
    ] = None,
    until_clear: Annotated[
        bool, typer.Option("--until-clear", help="Add pairs of attempts until the verdict on these tasks is clear.")
    ] = False,
    max_pairs: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="Where --until-clear gives up.")] = 100,
) -> None:
    """Have an assistant attempt the tasks, and score it.

    It keeps every version of each answer, and stays within a budget. Run it again to carry on.
    """
    import homeostat_bench
    from homeostat_cli.attempts import arms
    from homeostat_cli.attempts.desk import Desk
    from homeostat_eval.attempt.study import plan_attempts
    from homeostat_eval.attempt.task import Setting

    hosts = ids(network) or ()
    assistant = Assistant(model, agent, command, endpoint, key_env, prices, hosts, plugin, plugin_dir, max_turns)
    limits = {"token_limit": token_limit, "max_output_tokens": max_output_tokens}
    limits = {name: limit for name, limit in limits.items() if limit}
    typed = {name for name in context.params if (how := context.get_parameter_source(name)) and how.name != "DEFAULT"}
    _refuse_conflicts(typed, has_pairs=bool(arms_file) or condition is Conditions.BOTH)
    if limits and endpoint is None and not arms_file:
        fail("--token-limit and --max-output-tokens go with --endpoint URL.", Exit.USAGE)
    if endpoint is not None and prices is None and token_limit is None and not dry_run:
        fail("Nothing limits what this endpoint may cost. Give --prices IN,OUT or --token-limit N.", Exit.USAGE)
    tasks, say = chosen_tasks(task_set, only, folder), warn if as_json else output.say
    with bench_errors():
        if arms_file:
            specs, skills = arms.giving_the_skill(*_named_arms(arms_file, model, max_turns))
        else:
            specs, skills = arms.before_and_after(assistant.as_arm())
        chosen = [spec.name for spec in specs] if arms_file else condition.names
        shell = any(task.needs_shell for task in tasks)
        fitted = arms.arms_for(specs, skills, shell=shell, response_timeout_s=timeout * 60, **limits)
        plan = plan_attempts(
            tasks,
            [arm for arm in fitted if arm.name in chosen],
            Setting(Desk.create, timeout, skills, call_cap),
            out,
            repeats=repeats,
            max_pairs=max_pairs if until_clear else None,
            sandbox=sandbox,
            named=bool(arms_file) and chosen != ["before", "after"],
            advice=arms.advice_on([spec for spec in specs if spec.name in chosen]),
        )
        announce(plan, budget, dry_run=dry_run)
        if dry_run:
            return print_json(output.plan_json(plan)) if as_json else print_plan(plan, budget, "attempt")
        if plan.remaining:
            say(start_line(plan, budget, "attempt"))
        end = homeostat_bench.run(
            plan,
            budget_usd=budget,
            call_cap_usd=call_cap,
            timeout_s=timeout * 60,
            jobs=jobs,
            on_row=lambda progress: say(output.attempt_line(plan, progress, budget)),
        )
        output.print_end(plan, end, budget, say, as_json=as_json)
    if end.stopped:
        advice = "Run the command again to carry on; finished attempts are kept."
        if end.stopped.cause == "auth" and endpoint and not key_env:
            advice = f"No key was sent: add --key-env NAME. {advice}"
        fail(f"Stopped: {end.stopped}\n{advice}", exit_code(end.stopped))
    if len(chosen) > 1:
        picks = {"--set": task_set, "--only": only and ",".join(only), "--tasks": folder}
        flags = [str(word) for flag, value in picks.items() if value for word in (flag, value)]
        folders = [out] if arms_file else [out / name for name in chosen]
        say(f"\nNext: homeostat eval compare {shlex.join([*map(str, folders), *flags])}")
    return None


def _refuse_conflicts(typed: Collection[str], *, has_pairs: bool) -> None:
    """`typed` names the options that were given."""
    for name in (name for name in _SAID_BY_ARMS if name in typed and "arms_file" in typed):
        fail(f"--{name.replace('_', '-')} does not go with --arms. Each arm of the file says that itself.", Exit.USAGE)
    if "until_clear" in typed and "repeats" in typed:
        fail("--until-clear chooses the repeats itself. Limit it with --max-pairs instead of --repeats.", Exit.USAGE)
    if "until_clear" in typed and not has_pairs:
        fail("--until-clear compares arms. Add --condition both, or --arms FILE.", Exit.USAGE)
    if "max_pairs" in typed and "until_clear" not in typed:
        fail("--max-pairs limits --until-clear. Give both.", Exit.USAGE)


def _named_arms(file: Path, model: str | None, max_turns: int) -> "tuple[list[ArmSpec], Sequence[str]]":
    """With the names of those that have the skill."""
    from homeostat_bench.runner import load_arms

    found = load_arms(file, model)
    return [replace(arm, options=replace(arm.options, max_turns=max_turns)) for arm in found.arms], found.with_skill
