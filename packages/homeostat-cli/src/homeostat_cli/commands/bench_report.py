"""`homeostat bench report`, and the output options that every before/after report shares.

Register a command that takes `JsonOption` with `cls=ReportCommand`.
"""

import json
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from homeostat_cli.console import Exit, fail, ids, print_json, warn
from homeostat_cli.files import save_output

if TYPE_CHECKING:
    from homeostat_stats import Report

_STDOUT = "-"
# By these an earlier report is told from a file of the user's own.
_JSON_MARK = b'"generatedAt"'
_HTML_MARK = b"default-src 'none'"

JsonOption = Annotated[
    str | None, typer.Option("--json", metavar="[FILE]", help="Print the aggregates as JSON, or write them to FILE.")
]
MarkdownFlag = Annotated[bool, typer.Option("--markdown", help="Print Markdown instead of a table.")]
HtmlOption = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write a self-contained page.")]
DetailFlag = Annotated[
    bool, typer.Option("--tasks-detail", help="Name tasks, tests and rules, and put transcripts in the page.")
]


class FailIf(StrEnum):
    WORSE = "worse"
    NOT_BETTER = "not-better"
    NOT_NO_WORSE = "not-no-worse"


FailIfOption = Annotated[FailIf | None, typer.Option(help="Exit with 3 if this holds for any arm's primary measure.")]


class ReportCommand(TyperCommand):
    """Lets `--json` stand without its file, which Typer's options cannot."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = [
            f"--json={_STDOUT}" if word == "--json" and following.startswith("--") else word
            for word, following in zip(args, [*args[1:], "--"], strict=False)
        ]
        return super().parse_args(ctx, filled)


def report(
    tasks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The task file; its results are in results/ beside it.")
    ] = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="The results folder, or a Harbor job's. Repeat it to join parts of a study."),
    ] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only the tasks with any of these tags.")] = None,
    json_file: JsonOption = None,
    markdown: MarkdownFlag = False,
    html: HtmlOption = None,
    tasks_detail: DetailFlag = False,
    fail_if: FailIfOption = None,
) -> None:
    """Compare each arm with the baseline, and say which differences are more than chance."""
    import homeostat_bench

    if tasks is not None and not tasks.is_file():
        fail(f"{tasks}: no such task file. Name a results folder with --out instead.")
    if not out:
        if tasks is None:
            fail("Say which results to report: --tasks FILE or --out DIR.", Exit.USAGE)
        out = [tasks.parent / "results"]
    try:
        result = homeostat_bench.report(out, tasks=tasks, tags=ids(tag) or ())
    except homeostat_bench.BenchError as error:
        fail(str(error))
    inputs = [file for folder in out for file in (*folder.glob("*.jsonl"), folder / "plan.json")]
    inputs += [tasks] if tasks else []
    show(result, json_file=json_file, markdown=markdown, html=html, tasks_detail=tasks_detail, inputs=inputs)
    judge(result, fail_if)


def judge(result: "Report", fail_if: FailIf | None) -> None:
    """End with an exit code for CI."""
    try:
        failed = [one for one in result.comparisons if fail_if and one.fails(fail_if.value)]
    except ValueError as error:
        fail(f"--fail-if: {error}")
    if failed:
        arms = ", ".join(f"`{one.names[1] if one.names else 'after'}`" for one in failed)
        fail(f"--fail-if {fail_if} holds for {arms}, on {result.comparison.primary}.", Exit.CHECK_FAILED)


def show(
    result: "Report",
    *,
    json_file: str | None,
    markdown: bool,
    html: Path | None,
    tasks_detail: bool,
    inputs: Sequence[Path] = (),
) -> None:
    """Write the files asked for, never over one of `inputs`, and print one form of the report."""
    if markdown and json_file == _STDOUT:
        fail("--markdown and --json would both print. Drop one, or give --json a file.", Exit.USAGE)
    files, data = [], result.to_dict(tasks_detail=tasks_detail)
    if json_file not in (None, _STDOUT):
        files.append((Path(json_file), json.dumps(data, indent=2, allow_nan=False) + "\n", _JSON_MARK))
    if html is not None:
        files.append((html, result.to_html(tasks_detail=tasks_detail, folder=html.parent), _HTML_MARK))
    taken = {path.resolve() for path in inputs}
    for path, _, _ in files:
        if path.resolve() in taken:
            fail(f"{path}: the report already reads or writes this file. Name another.", Exit.USAGE)
        taken.add(path.resolve())
    for path, text, mark in files:
        _write(path, text, mark)
    private = html if tasks_detail and result.transcripts else None
    if private and private.is_file():
        private.chmod(0o600)  # as the transcripts in it are

    if json_file == _STDOUT:
        print_json(data)
    elif markdown:
        sys.stdout.write(result.to_markdown(tasks_detail=tasks_detail))
    else:
        print(result.to_table(tasks_detail=tasks_detail, warnings=False), end="", flush=True)
    for warning in data["warnings"]:
        warn(f"warning: {warning}")
    for path, _, _ in files:
        warn(f"Wrote {path}" + (". It holds transcripts and code, so only you may read it." if path == private else ""))


def _write(path: Path, text: str, mark: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_output(path, text.encode(), mark)
    except OSError as error:
        fail(f"{path}: cannot write the report here ({error.strerror}). Name another file.")
