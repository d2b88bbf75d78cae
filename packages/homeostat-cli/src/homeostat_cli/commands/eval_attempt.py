"""`homeostat eval attempt`."""

import math
import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands import eval_attempt_output as output
from homeostat_cli.commands.bench_options import Conditions, JobsOption, PluginOption, bench_errors, exit_code, positive
from homeostat_cli.commands.eval_options import SetOption, TasksOption, chosen_tasks
from homeostat_cli.console import Exit, JsonFlag, OnlyOption, fail, print_json, warn

if TYPE_CHECKING:
    from homeostat_bench import Prices


class Agent(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"


def attempt(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the solutions.")],
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="The model's name. Required, but for --command.")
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
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Use this OpenAI-compatible chat endpoint, not Claude Code.")
    ] = None,
    key_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The environment variable that holds the endpoint's key.")
    ] = None,
    prices: Annotated[
        str | None,
        typer.Option(metavar="IN,OUT[,CACHED]", help="For an endpoint or Codex: US dollars per million tokens."),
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
    jobs: JobsOption = 1,
    sandbox: Annotated[
        bool | None,
        typer.Option(
            "--sandbox/--no-sandbox", help="Whether to run under bubblewrap. Generated tasks need one of the two."
        ),
    ] = None,
    agent: Annotated[Agent | None, typer.Option(help="The coding agent.", show_default="claude")] = None,
    command: Annotated[
        str | None, typer.Option(metavar="CMD", help="Any other agent: a shell command that reads its prompt.")
    ] = None,
    plugin_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="`after` loads the plugin from this folder."),
    ] = None,
) -> None:
    """Have an assistant attempt the tasks, and score it.

    It keeps each first draft and final scenario, and stays within a budget. Run it again to carry on.
    """
    from homeostat_bench.runner import AgentOptions
    from homeostat_cli.workflows.attempt_assistants import ClaudeWriter, CodexWriter, ShellWriter
    from homeostat_cli.workflows.attempt_chat import ChatWriter, Endpoint
    from homeostat_eval.attempt.plan import Selection, plan
    from homeostat_eval.attempt.run import run

    is_claude = endpoint is None and command is None and agent is not Agent.CODEX
    misuses = {
        "--endpoint, --command and --agent each name the assistant. Give one.": (
            sum(one is not None for one in (endpoint, command, agent)) > 1
        ),
        "--command is empty. Give a shell command.": command is not None and not command.strip(),
        "--model is empty or missing. Give the model's name.": not (model or "").strip() and command is None,
        "--key-env, --prices, --token-limit and --max-output-tokens go with --endpoint URL.": endpoint is None
        and any(
            one is not None for one in (key_env, token_limit, max_output_tokens, None if agent == "codex" else prices)
        ),
        "--plugin is for Claude Code, as is --plugin-dir. With another assistant, `after` adds the skill.": (
            not is_claude and (plugin, plugin_dir) != (None, None)
        ),
        "--plugin and --plugin-dir each name the plugin. Give one.": plugin is not None and plugin_dir is not None,
        "Codex reports tokens and no cost. Give --prices IN,OUT,CACHED.": agent is Agent.CODEX and prices is None,
        "Nothing limits what this endpoint may cost. Give --prices IN,OUT or --token-limit N.": (
            endpoint is not None and prices is None and token_limit is None and not dry_run
        ),
    }
    for message in (message for message, applies in misuses.items() if applies):
        fail(message, Exit.USAGE)
    options = AgentOptions(
        model=model or "",
        prices=_prices(prices),
        command=command,
        plugin_dir=plugin_dir and plugin_dir.resolve(),
        max_turns=max_turns,
    )
    writer: ShellWriter
    if endpoint is not None:
        server = Endpoint(endpoint, key_env, token_limit, max_output_tokens)
        writer = ChatWriter(options=options, timeout_s=timeout * 60, endpoint=server)
    elif is_claude:
        writer = ClaudeWriter(options=options, timeout_s=timeout * 60, plugin=plugin)
    else:
        writer = (ShellWriter if command else CodexWriter)(options=options, timeout_s=timeout * 60)
    priced = writer.first_guess_usd is not None
    if not priced and (budget or call_cap):
        unknown = "A command's cost is unknown" if command else "Without --prices the cost is unknown"
        warn(f"warning: {unknown}, so no limit in dollars holds{'; only --token-limit does' * (not command)}.")
    if priced and budget is None and not dry_run:
        fail("Say what this may spend with --budget USD. --dry-run gives an estimate.", Exit.USAGE)

    selection = Selection(writer, chosen_tasks(task_set, only, folder), condition.names, repeats, out, bool(sandbox))
    if selection.has_a_shell and sandbox is None and not dry_run:
        fail(
            "These tasks give the assistant a shell, with which it could read their answers and your files. "
            "Give --sandbox, or --no-sandbox, which the report will mention.",
            Exit.USAGE,
        )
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
            jobs=jobs,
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
