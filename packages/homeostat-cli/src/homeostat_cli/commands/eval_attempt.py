"""`homeostat eval attempt`."""

import math
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands import eval_attempt_output as output
from homeostat_cli.commands.bench_options import Conditions, PluginOption, bench_errors, exit_code, positive
from homeostat_cli.commands.eval_options import SetOption, TasksOption, chosen_tasks
from homeostat_cli.console import Exit, JsonFlag, OnlyOption, fail, print_json, warn

if TYPE_CHECKING:
    from homeostat_bench import Prices


def attempt(
    model: Annotated[str, typer.Option("--model", metavar="MODEL", help="The model's name.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the solutions.")],
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="USD", callback=positive, help="What this invocation may spend. Required where costs are known."
        ),
    ] = None,
    condition: Annotated[
        Conditions, typer.Option(help="The plugin off, on, or both in turn. For an endpoint: the skill.")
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
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Use this OpenAI-compatible chat endpoint, not Claude Code.")
    ] = None,
    key_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The environment variable that holds the endpoint's key.")
    ] = None,
    prices: Annotated[
        str | None, typer.Option(metavar="IN,OUT[,CACHED]", help="The endpoint's US dollars per million tokens.")
    ] = None,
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
) -> None:
    """Have an assistant attempt the tasks, and score it.

    It keeps each first draft and final scenario, and stays within a budget. Run it again to carry on.
    """
    from homeostat_cli.workflows.attempt import run
    from homeostat_cli.workflows.attempt_assistants import ChatWriter, ClaudeWriter, Endpoint, Writer
    from homeostat_cli.workflows.attempt_plan import Selection, plan

    if not model.strip():
        fail("--model is empty. Give the model's name.", Exit.USAGE)
    writer: Writer
    if endpoint is None:
        if any(value is not None for value in (key_env, prices, token_limit, max_output_tokens)):
            fail("--key-env, --prices, --token-limit and --max-output-tokens go with --endpoint URL.", Exit.USAGE)
        writer = ClaudeWriter(model, plugin=plugin, max_turns=max_turns)
    else:
        if plugin is not None:
            fail("--plugin is for Claude Code. At an endpoint, `after` adds the skill.", Exit.USAGE)
        if prices is None and token_limit is None and not dry_run:
            fail("Nothing limits what this endpoint may cost. Give --prices IN,OUT or --token-limit N.", Exit.USAGE)
        if prices is None and (budget or call_cap):
            warn(
                "warning: Without --prices the cost is unknown, so no limit in dollars holds; only --token-limit does."
            )
        server = Endpoint(endpoint, key_env, _prices(prices), token_limit, max_output_tokens)
        writer = ChatWriter(model, server, max_turns=max_turns)
    priced = writer.first_guess_usd is not None
    if priced and budget is None and not dry_run:
        fail("Say what this may spend with --budget USD. --dry-run gives an estimate.", Exit.USAGE)

    selection = Selection(writer, chosen_tasks(task_set, only, folder), condition.names, repeats, out)
    say = warn if as_json else output.say
    with bench_errors():
        left = plan(selection)
        if dry_run:
            return print_json(output.plan_json(left)) if as_json else say(output.plan_text(left, budget))
        if left.remaining:
            say(output.opening(left))
        end = run(
            selection,
            budget_usd=budget if priced and budget else math.inf,
            call_cap_usd=call_cap,
            timeout_s=timeout * 60,
            on_attempt=lambda progress: say(output.attempt_line(progress)),
        )
        for warning in output.warnings(end):
            warn(f"warning: {warning}")
        say(output.spending(end))
        output.print_scores(end, as_json=as_json)
    if end.stopped:
        advice = "Run the command again to carry on; finished attempts are kept."
        if end.stopped.cause == "auth" and endpoint and not key_env:
            advice = f"No key was sent: add --key-env NAME. {advice}"
        fail(f"Stopped: {end.stopped}\n{advice}", exit_code(end.stopped))
    if condition is Conditions.BOTH:
        picks = {"--set": task_set, "--only": only and ",".join(only), "--tasks": folder}
        flags = [str(word) for flag, value in picks.items() if value for word in (flag, value)]
        say(f"\nNext: homeostat eval compare {shlex.join([str(out / 'before'), str(out / 'after'), *flags])}")
    return None


def _prices(text: str | None) -> "Prices | None":
    from homeostat_bench import BenchError, Prices

    if text is None:
        return None
    try:
        return Prices(*(float(part.strip().removeprefix("$")) for part in text.split(",")))
    except (ValueError, TypeError, BenchError):
        fail("--prices takes US dollars per million input and output tokens, such as 2.5,10.", Exit.USAGE)
