"""`homeostat rules learn`."""

import math
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from homeostat_cli.commands.assistant_options import (
    AgentOption,
    Assistant,
    CommandOption,
    EndpointOption,
    KeyEnvOption,
    NetworkOption,
    PricesOption,
)
from homeostat_cli.commands.bench_options import SandboxFlag, bench_errors, dollars, exit_code, positive
from homeostat_cli.commands.rules import RulesOption, reporting_errors
from homeostat_cli.console import Exit, fail, ids
from homeostat_cli.text import counted, printable

_DEFAULT_MODEL = "claude-sonnet-5-5"
_LABELS = {"none": "no lesson", "known": "known", "new": "lesson", "orders": "orders", "unusable": "no answer"}


def learn(
    comments: Annotated[
        Path | None,
        typer.Argument(
            metavar="COMMENTS.json", help="What `gh api --paginate repos/OWNER/REPO/pulls/comments` prints."
        ),
    ] = None,
    github: Annotated[str | None, typer.Option(metavar="OWNER/REPO", help="Fetch the comments with `gh`.")] = None,
    budget: Annotated[
        float | None,
        typer.Option(metavar="USD", callback=positive, help="What this may spend. Required where costs are known."),
    ] = None,
    folder: RulesOption = None,
    tasks: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draft bench tasks into this file.")] = None,
    until: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", formats=["%Y-%m-%d"], help="Rules from threads up to this day; tasks from later."),
    ] = None,
    repo: Annotated[Path, typer.Option(metavar="DIR", help="The repository that was reviewed.")] = Path(),
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="The model that reads them.", show_default=_DEFAULT_MODEL),
    ] = None,
    agent: AgentOption = None,
    command: CommandOption = None,
    endpoint: EndpointOption = None,
    key_env: KeyEnvOption = None,
    prices: PricesOption = None,
    network: NetworkOption = None,
    sandbox: SandboxFlag = True,
) -> None:
    """Draft rules from review comments, with a model. Run it again to carry on."""
    from homeostat_bench import Budget, Stopped
    from homeostat_bench.learning import Learning, fetch_reviews, read_reviews
    from homeostat_bench.runner import AGENTS
    from homeostat_cli.render.rules import shown
    from homeostat_rules import find_project

    if (comments is None) == (github is None):
        fail("Name a file of comments, or give --github OWNER/REPO.", Exit.USAGE)
    model = model or (None if command or endpoint or agent == "codex" else _DEFAULT_MODEL)
    spec = Assistant(model, agent, command, endpoint, key_env, prices, ids(network) or ()).as_arm()
    with reporting_errors(), bench_errors():
        arm = spec.arm(AGENTS[spec.agent](spec.options))
        if budget is None and (arm.agent.reports_cost or key_env):
            fail("Say what this may spend with --budget USD, and for an endpoint give its --prices.", Exit.USAGE)
        reviews = read_reviews(comments) if comments else fetch_reviews(github or "")
        rules, money = Path(find_project(repo, folder).folder), Budget(budget or math.inf)
        learning = Learning(reviews, rules, arm, money, repo, tasks, until and until.date(), sandbox)
        left, codes = len(learning.remaining), Counter[str]()
        others = f" {reviews.left_out:,} that bots or outsiders began are left out." if reviews.left_out else ""
        print(f"{left:,} of {counted(len(reviews.threads), 'thread')} left to read.{others}", flush=True)
        try:
            for number, finding in enumerate(learning.run(), 1):
                codes[finding.code] += 1
                print(
                    printable(f"[{number}/{left}] {_LABELS[finding.code]:<9}  {finding.task}: {finding.message}"),
                    flush=True,
                )
        except Stopped as stop:
            fail(f"Stopped: {stop}\nRun the command again to carry on; the drafts so far are kept.", exit_code(stop))
        finally:
            spent = f" Spent {dollars(money.spent_usd)}." if arm.agent.reports_cost else ""
            lessons = codes["new"] + codes["known"]
            print(f"Read {counted(codes.total(), 'thread')}, of which {lessons} held a lesson.{spent}")
    if codes["new"]:
        print(f"The drafts are in {shown(rules)}. Read each, and remove `draft: true` from those that you accept.")
    if codes["unusable"]:
        fail(f"{counted(codes['unusable'], 'thread')} got no answer of use. Run the command again.", Exit.STOPPED_EARLY)
