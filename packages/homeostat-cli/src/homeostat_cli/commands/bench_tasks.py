"""`homeostat bench init` and `homeostat bench check`: getting good tasks, for nothing."""

import os
import shlex
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from homeostat_cli.commands.bench_options import PluginOption, RepoOption, TasksOption, bench_errors
from homeostat_cli.console import Exit, JsonFlag, OnlyOption, fail, ids, print_json
from homeostat_cli.text import counted

if TYPE_CHECKING:
    from homeostat_bench import Finding

_OUTPUT_LINES = 8


def init(
    repo: Annotated[Path, typer.Option(metavar="DIR", help="The repository whose history is read.")] = Path(),
    tasks: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The file to write. Default: NAME-bench/tasks.yaml beside the repository."),
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", min=1, help="Stop once so many tasks have passed.")] = 10,
    commits: Annotated[int, typer.Option(metavar="N", min=1, max=10**6, help="How far back to look.")] = 200,
    cmd: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Runs the tests; {files} stands for them. Default: pytest.")
    ] = None,
    setup: Annotated[str | None, typer.Option(metavar="COMMAND", help="Prepares a fresh checkout.")] = None,
    example: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a small repository with tasks there instead.")
    ] = None,
) -> None:
    """Draft a task file from a repository's history, keeping the tasks that pass the check. Free."""
    import homeostat_bench

    with bench_errors():
        if example is not None:
            if tasks or cmd or setup or repo != Path():
                fail("--example writes its own repository and tasks. Give it alone.", Exit.USAGE)
            file = homeostat_bench.write_example(example)
            print(f"Wrote a repository, {example / 'shop'}, and its tasks, {file}. These cost nothing:")
            print(f"  homeostat bench check --tasks {shlex.quote(str(file))}")
            print(f"  homeostat bench run --tasks {shlex.quote(str(file))} --dry-run")
            return
        file = tasks or _beside(repo)
        print("Trying commits that change code and tests together. Each runs its tests up to six times.", flush=True)
        kept = 0
        for finding in homeostat_bench.draft_tasks(repo, file, count=count, commits=commits, cmd=cmd, setup=setup):
            kept += finding.status == "ok"
            _print(finding, "kept" if finding.status == "ok" else "dropped")
    if not kept:
        fail("No commit passed the check, so nothing was written. Do the tests need another --cmd or --setup?")
    print(f"Wrote {counted(kept, 'task')} to {file}. The prompts are drafts: rewrite them, then run")
    print(f"  homeostat bench check --tasks {shlex.quote(str(file))}")


def check(
    tasks: TasksOption,
    only: OnlyOption = None,
    repo: RepoOption = None,
    plugin: PluginOption = None,
    tasks_only: Annotated[
        bool, typer.Option("--tasks-only", help="Skip the login and the plugin, so that no `claude` is needed.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Prove that the tasks, the login and the plugin are in order. Free; exits with 3 if one is not."""
    import homeostat_bench

    findings = []
    with bench_errors():
        file = homeostat_bench.load_tasks(tasks, repo=repo)
        for finding in homeostat_bench.check(file, only=ids(only), plugin=plugin, claude=not tasks_only):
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
            print("Claude Code is not ready for a run. --tasks-only checks the tasks alone.")
    if failed:
        raise typer.Exit(Exit.CHECK_FAILED)


def _beside(repo: Path) -> Path:
    """Outside the repository, where no agent comes across the answers."""
    folder = repo.resolve()
    top = next((one for one in (folder, *folder.parents) if (one / ".git").exists()), folder)
    return Path(os.path.relpath(top.parent / f"{top.name}-bench" / "tasks.yaml"))


def _print(finding: "Finding", label: str) -> None:
    print(f"{label:<8} {f'{finding.task}: ' if finding.task else ''}{finding.message}", flush=True)
    if finding.output:
        print(textwrap.indent("\n".join(finding.output.splitlines()[-_OUTPUT_LINES:]), " " * 9 + "| "), flush=True)
