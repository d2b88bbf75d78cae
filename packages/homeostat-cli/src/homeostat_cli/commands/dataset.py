"""`homeostat dataset`."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from homeostat_cli.commands.run import ScenarioFile
from homeostat_cli.console import Exit, JsonFlag, fail, print_json, progress_bar, warn
from homeostat_cli.text import counted, printable

if TYPE_CHECKING:
    from homeostat_sim import Dataset, Problem

_FAILURES_SHOWN = 5
_LOG_EVERY = 10.0


def dataset(
    file: ScenarioFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or one to carry on with.")],
    plants: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=10_000_000, help="Plants to draw; family.plants by default.")
    ] = None,
    histories: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=1_000_000, help="Runs of each plant; family.histories by default."),
    ] = None,
    twins: Annotated[bool, typer.Option("--twins", help="Also write each run without its faults.")] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1024, help="Processes; by default one per core, up to 8.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, such as tcp://host:8786.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Turn a family of plants into labelled Parquet tables."""
    from homeostat_sim import DatasetError, Problem, ScenarioError, write_dataset

    name = str(file)
    if workers and scheduler is not None:
        usage = Problem("usage", "--workers", None, "a cluster has its own workers", "Drop --workers or --scheduler.")
        _refuse(name, [usage], as_json, code=Exit.USAGE)
    if scheduler is not None:  # Dask logs a traceback for a lost scheduler, which is reported below
        logging.getLogger("distributed.client").addFilter(lambda record: not record.exc_info)
    try:
        with progress_bar("Simulating", _LOG_EVERY) as progress:
            result = write_dataset(
                file,
                out,
                plants=plants,
                histories=histories,
                twins=twins,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
    except ScenarioError as error:
        _refuse(name, error.errors, as_json, error.warnings)
    except DatasetError as error:
        _refuse(name, [error.problem], as_json)
    except ImportError as error:
        _refuse(name, [Problem("not_installed", "", None, str(error), "Install it, and run this again.")], as_json)
    except OSError as error:
        reason = f"cannot write to {out}: {error.strerror or error}"
        fix = "Check its permissions and the free space, then run this again to carry on."
        _refuse(name, [Problem("unwritable", "--out", None, reason, fix)], as_json)
    except KeyboardInterrupt:
        fail("Interrupted. Finished members are kept; run this again to carry on.", Exit.INTERRUPTED)
    (_print_json if as_json else _print_text)(name, result)
    raise typer.Exit(Exit.INVALID if result.failures else 0)


def _refuse(
    file: str, errors: "Sequence[Problem]", as_json: bool, warnings: "Sequence[Problem]" = (), code: Exit = Exit.INVALID
) -> NoReturn:
    from homeostat_cli.render.problems import problem_data, problem_lines

    if as_json:
        print_json(problem_data(file, errors, warnings))
        raise typer.Exit(code)
    fail("\n".join(problem_lines(file, errors, warnings)), code)


def _print_json(file: str, result: "Dataset") -> None:
    from homeostat_cli.render.problems import problem_data

    paths = {"folder": str(result.folder), "tables": {name: str(path) for name, path in result.tables.items()}}
    print_json(problem_data(file, ()) | {"ok": not result.failures} | asdict(result) | paths)


def _print_text(file: str, result: "Dataset") -> None:
    from homeostat_cli.render.problems import problem_lines

    earlier = f", {result.resumed:,} of them from an earlier run" if result.resumed else ""
    histories = "1 history" if result.histories == 1 else f"{result.histories:,} histories"
    lines = [
        f"{result.folder} has {result.written:,} of {counted(result.plants * result.histories, 'member')}{earlier}.",
        f"  {counted(result.plants, 'plant')} with {histories} each, {counted(result.rows, 'row')} in all",
    ]
    for label, folders in (("a row per time", True), ("other tables", False)):
        if names := [name for name, path in result.tables.items() if path.is_dir() == folders]:
            lines.append(f"  {label}: {', '.join(names)}")
    if "observed" in result.tables:
        lines.append(f"Open one with pandas.read_parquet({str(result.tables['observed'])!r}).")
    for line in problem_lines(file, (), result.warnings):
        warn(line)
    print(printable("\n".join(lines)), flush=True)
    for failure in result.failures[:_FAILURES_SHOWN]:
        warn("\n".join([f"Plant {failure.plant}, history {failure.history}:", *problem_lines(file, [failure.problem])]))
    if result.failures:
        warn(f"{counted(len(result.failures), 'member')} failed. {result.tables['members']} has the reason for each.")
