"""`homeostat bench init` and `homeostat bench check`: getting good tasks."""

import os
import re
import shlex
import shutil
import sys
import textwrap
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands.bench_options import (
    JobsOption,
    PluginOption,
    RepoOption,
    SandboxFlag,
    TasksOption,
    bench_errors,
    dollars,
    exit_code,
    positive,
)
from homeostat_cli.console import Exit, JsonFlag, OnlyOption, fail, ids, print_json
from homeostat_cli.text import counted

if TYPE_CHECKING:
    from homeostat_bench import Finding

_OUTPUT_LINES = 8


def init(
    repo: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The repository whose history is read. Default: the task file's, or this one."
        ),
    ] = None,
    tasks: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The file to write. Default: NAME-bench/tasks.yaml beside the repository."),
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", min=1, help="Stop once so many tasks have passed.")] = 10,
    commits: Annotated[int, typer.Option(metavar="N", min=1, max=10**6, help="How far back to look.")] = 200,
    lines: Annotated[
        str, typer.Option(metavar="MIN:MAX", help="How many lines of source a commit should change.")
    ] = "10:400",
    paths: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Only commits that change such a path. Repeatable.")
    ] = None,
    since: Annotated[
        datetime | None, typer.Option(metavar="DATE", formats=["%Y-%m-%d"], help="Only commits from this day on.")
    ] = None,
    cmd: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND",
            help="Runs the tests; {junit} is the report to write, {files} the commit's tests. Default: worked out.",
        ),
    ] = None,
    setup: Annotated[str | None, typer.Option(metavar="COMMAND", help="Prepares a fresh checkout.")] = None,
    example: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a small repository with tasks there instead.")
    ] = None,
    junit: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="Where --cmd writes JUnit XML, if it cannot be told.")
    ] = None,
    timeout: Annotated[
        str | None, typer.Option(metavar="TIME", help="For one run of the tests, as 900 or 15min. Default: 5min.")
    ] = None,
    network: Annotated[
        list[str] | None, typer.Option(metavar="HOST,...", help="Hosts to allow in the sandbox, here and in the file.")
    ] = None,
    show: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="For the sandbox to read, here and in the file. Repeatable."),
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Work in this container image, here and in the file. Or a Dockerfile's path."
        ),
    ] = None,
    jobs: JobsOption = 1,
    write_prompts: Annotated[
        bool, typer.Option("--write-prompts", help="Have the judge's model write each request. Needs --budget.")
    ] = False,
    budget: Annotated[
        float | None, typer.Option(metavar="USD", callback=positive, help="What --write-prompts may spend.")
    ] = None,
    sandbox: SandboxFlag = True,
) -> None:
    """Draft a task file from a repository's history, or carry one on. Free without --write-prompts."""
    import homeostat_bench

    if write_prompts != (budget is not None):
        fail("--write-prompts calls a model, and --budget USD says what it may spend. Give both.", Exit.USAGE)
    with bench_errors():
        if example is not None:
            if tasks or cmd or setup or junit or image or write_prompts or repo:
                fail("--example writes its own repository and tasks. Give it alone.", Exit.USAGE)
            file = homeostat_bench.write_example(example)
            print(f"Wrote a repository, {example / 'shop'}, and its tasks, {file}. These cost nothing:")
            print(f"  homeostat bench check --tasks {shlex.quote(str(file))}")
            print(f"  homeostat bench run --tasks {shlex.quote(str(file))} --dry-run")
            study = shlex.quote(str(example / "rules-study.yaml"))
            print(f"  homeostat bench run --tasks {study} --repeats 16 --out proof")
            return
        if repo is None:
            repo = homeostat_bench.load_tasks(tasks, may_be_empty=True).repo if tasks and tasks.exists() else Path()
        file, kept = tasks or _beside(repo), 0
        for finding in homeostat_bench.draft_tasks(
            repo,
            file,
            count=count,
            commits=commits,
            lines=_range(lines),
            paths=paths or (),
            since=since.date() if since else None,
            timeout=timeout,
            network=[host for hosts in network or () for host in hosts.split(",")],
            show=[path.expanduser() for path in show or ()],
            image=image,
            cmd=cmd,
            setup=setup,
            junit=junit,
            jobs=jobs,
            sandbox=sandbox,
            on_status=_say,
            on_progress=_show_step,
        ):
            kept += finding.status == "ok"
            _print(finding, "kept" if finding.status == "ok" else "dropped")
        if not file.exists():
            fail("No commit passed the check, so nothing was written. Look further with --commits or --lines.")
        print(f"Wrote {counted(kept, 'task')} to {file}.", flush=True)
        if len(homeostat_bench.load_tasks(file).tasks) < count:
            _say("No other commit qualifies. For more tasks, raise --commits or widen --lines.")
        if budget is not None:
            _write_prompts(file, budget)
    print(f"The prompts are drafts: {'read and mend' if write_prompts else 'rewrite'} them, then run")
    print(f"  homeostat bench check --tasks {shlex.quote(str(file))}")


def _write_prompts(file: Path, limit: float) -> None:
    import homeostat_bench

    budget = homeostat_bench.Budget(limit)
    try:
        for finding in homeostat_bench.write_prompts(file, budget):
            _print(finding, finding.status)
    except homeostat_bench.Stopped as stop:
        fail(f"Stopped: {stop}\nRun the command again to write the other prompts.", exit_code(stop))
    finally:
        _say(f"Spent {dollars(budget.spent_usd)} of {dollars(limit)}.")


def _range(lines: str) -> tuple[int, int]:
    """Either end may be left open."""
    found = re.fullmatch(r"\s*(\d{0,9})\s*:\s*(\d{0,9})\s*", lines)
    low, high = (int(found[1] or 0), int(found[2] or 10**9)) if found else (1, 0)
    if low > high:
        fail("--lines takes the least and the most lines, such as 10:400.", Exit.USAGE)
    return low, high


def _show_step(step: str) -> None:
    """On a terminal, each step replaces the last."""
    line = f"{'':<8} {step}"[: shutil.get_terminal_size((120, 0)).columns - 1]
    if sys.stderr.isatty():
        print(f"\x1b[K{line}", end="\r", file=sys.stderr, flush=True)
    elif step:
        print(line, file=sys.stderr, flush=True)


def _say(status: str) -> None:
    _show_step("")
    print(status, flush=True)


def check(
    tasks: TasksOption,
    only: OnlyOption = None,
    repo: RepoOption = None,
    plugin: PluginOption = None,
    tasks_only: Annotated[
        bool, typer.Option("--tasks-only", help="Skip the login and the arms, so that no agent is needed.")
    ] = False,
    as_json: JsonFlag = False,
    sandbox: SandboxFlag = True,
    jobs: JobsOption = 1,
) -> None:
    """Prove that the tasks, the login and the arms are in order. Free; exits with 3 if one is not."""
    import homeostat_bench

    findings = []
    with bench_errors():
        file = homeostat_bench.load_tasks(tasks, repo=repo)
        for finding in homeostat_bench.check(
            file, only=ids(only), plugin=plugin, claude=not tasks_only, sandbox=sandbox, jobs=jobs
        ):
            findings.append(finding)
            if not as_json:
                _print(finding, finding.status)
    failed = [finding for finding in findings if finding.status == "failed"]
    if as_json:
        print_json({"ok": not failed, "findings": [asdict(finding) for finding in findings]})
    else:
        checked = {finding.task for finding in findings if finding.task}
        passed = len(checked - {finding.task for finding in failed})
        print(f"\n{passed} of {counted(len(checked), 'task')} passed.")
        if any(finding.task is None for finding in failed):
            who = "An arm" if file.named_arms else "Claude Code"
            print(f"{who} is not ready for a run. --tasks-only checks the tasks alone.")
    if failed:
        raise typer.Exit(Exit.CHECK_FAILED)


def _beside(repo: Path) -> Path:
    """Outside the repository, where no agent comes across the answers."""
    folder = repo.resolve()
    top = next((one for one in (folder, *folder.parents) if (one / ".git").exists()), folder)
    return Path(os.path.relpath(top.parent / f"{top.name}-bench" / "tasks.yaml"))


def _print(finding: "Finding", label: str) -> None:
    _say(f"{label:<8} {f'{finding.task}: ' if finding.task else ''}{finding.message}")
    if lines := finding.output.splitlines():
        print(
            textwrap.indent("\n".join(lines if finding.code == "unfair" else lines[-_OUTPUT_LINES:]), " " * 9 + "| "),
            flush=True,
        )
