"""`homeostat bench export`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from homeostat_cli.commands.bench_options import RepoOption, TasksOption, bench_errors, positive
from homeostat_cli.console import OnlyOption, ids, warn
from homeostat_cli.text import counted


def export(
    tasks: TasksOption,
    harbor: Annotated[Path, typer.Option(metavar="DIR", help="The new folder for Harbor's tasks and its job.yaml.")],
    only: OnlyOption = None,
    arms: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Put only these arms in the job.")] = None,
    repeats: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Runs of each task in each arm.")] = 2,
    repo: RepoOption = None,
    timeout: Annotated[float, typer.Option(metavar="MINUTES", callback=positive, help="The longest agent call.")] = 30,
    call_cap: Annotated[
        float | None, typer.Option(metavar="USD", callback=positive, help="One cap for every agent call.")
    ] = None,
) -> None:
    """Write the coding tasks and the arms as a Harbor job, to run yourself. Calls nothing."""
    import homeostat_bench

    with bench_errors():
        done = homeostat_bench.export_to_harbor(
            homeostat_bench.load_tasks(tasks, repo=repo),
            harbor,
            only=ids(only),
            arms=ids(arms),
            repeats=repeats,
            timeout_s=timeout * 60,
            call_cap_usd=call_cap,
        )
    for warning in done.warnings:
        warn(f"warning: {warning}")
    print(f"Wrote {counted(len(done.tasks), 'task')} and {counted(len(done.arms), 'arm')} to {harbor}.")
    print("It holds the hidden tests and the fixes. Harbor has no budget for a job, so try the tasks for free first:")
    print(f"  cd {shlex.quote(str(harbor))}")
    print("  harbor run -p tasks -a oracle -e ENV")
    print(f"  PYTHONPATH=. harbor run -c {done.job.name} -e ENV")
    print("Then: homeostat bench report --out jobs/JOB")
