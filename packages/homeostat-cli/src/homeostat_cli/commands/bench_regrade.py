"""`homeostat bench regrade`."""

from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands.bench_options import (
    HarborOption,
    JudgeOption,
    OutOption,
    RepoOption,
    SandboxFlag,
    TasksOption,
    bench_errors,
    dollars,
    exit_code,
    positive,
)
from homeostat_cli.console import OnlyOption, fail, ids, warn
from homeostat_cli.text import counted

if TYPE_CHECKING:
    from homeostat_bench import Row


def regrade(
    tasks: TasksOption,
    out: OutOption = None,
    only: OnlyOption = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also the runs whose tests, reference and judge have not changed.")
    ] = False,
    budget: Annotated[
        float | None, typer.Option(metavar="USD", callback=positive, help="What the judge may spend, if it is needed.")
    ] = None,
    judge_model: JudgeOption = None,
    repo: RepoOption = None,
    sandbox: SandboxFlag = True,
    harbor: HarborOption = None,
) -> None:
    """Grade the saved answers and patches again, after a test, a reference or the judge has changed."""
    import homeostat_bench

    with bench_errors():
        file = homeostat_bench.load_tasks(tasks, repo=repo, judge_model=judge_model)
        end = homeostat_bench.regrade(
            file,
            out=out,
            only=ids(only),
            everything=everything,
            budget_usd=budget,
            sandbox=sandbox,
            on_row=_print_row,
            harbor=harbor,
        )
    for warning in end.warnings:
        warn(f"warning: {warning}")
    changed = sum(_grade(old) != _grade(new) for old, new in end.rows)
    spent = f" Spent {dollars(end.spent_usd)} of {dollars(budget)}." if budget else ""
    if end.rows or end.stopped or end.warnings:
        print(f"Graded {counted(len(end.rows), 'run')} again, and {changed} changed.{spent}")
    else:
        print("No test, reference or judge has changed since these runs. --all grades them again all the same.")
    if end.old_files:
        print(f"The old rows are in {', '.join(map(str, end.old_files))}.")
    if end.stopped:
        fail(f"Stopped: {end.stopped}\nRun the command again to carry on.", exit_code(end.stopped))


def _grade(row: "Row") -> str:
    first_try = "" if row.tests_passed in (None, 1) else f", {row.tests_passed or 0:.0%} of must_pass at first try"
    return row.summary + first_try


def _print_row(old: "Row", new: "Row") -> None:
    change = f"{_grade(old)}, as before" if _grade(old) == _grade(new) else f"was {_grade(old)}; is now {_grade(new)}"
    print(f"{new.id}, {new.condition}, repeat {new.repeat}: {change}", flush=True)
