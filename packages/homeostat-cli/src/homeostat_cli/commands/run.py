"""`homeostat run`."""

import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from homeostat_cli.console import Exit, JsonFlag, print_json, progress_bar, warn
from homeostat_cli.text import printable

if TYPE_CHECKING:
    from homeostat_cli.render.outcome import Outcome
    from homeostat_sim import Options

ScenarioFile = Annotated[
    Path, typer.Argument(metavar="FILE", readable=False, help="A scenario in YAML or JSON; - is standard input.")
]

_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_LOG_EVERY = 5.0


class Format(StrEnum):
    csv = "csv"
    parquet = "parquet"


def _size(text: str) -> int:
    """`2e9`, `2_000_000_000`, `2G` and `2 GB` are the same; `GiB` counts in 1024s."""
    found = re.fullmatch(r"([0-9][0-9_]{0,30}(?:\.[0-9]+)?(?:e[0-9]{1,2})?) ?([kmgt]?)(i?)b?", text.strip().lower())
    size = 0
    with suppress(ValueError):
        if found:
            scale = 1024 ** list(_PREFIXES).index(found[2]) if found[3] else _PREFIXES[found[2]]
            size = round(float(found[1]) * scale)
    if size < 1:
        raise typer.BadParameter(f"{text!r} is not a size. Write a positive number, such as 5e9 or 8G.")
    return size


MaxSteps = Annotated[int | None, typer.Option(metavar="N", parser=_size, help="Allow this many steps, such as 5e9.")]
MaxMemory = Annotated[
    int | None, typer.Option(metavar="SIZE", parser=_size, help="Allow this much memory, such as 8GB.")
]


SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="ADDRESS=VALUE", help="Take a value as if the file said so, such as TIC-1.pid.Kc=3."),
]


def limits(max_steps: int | None, max_memory: int | None) -> dict[str, Any]:
    """The simulator's options for the flags that were given."""
    return {name: size for name, size in (("max_steps", max_steps), ("max_memory", max_memory)) if size}


def run(
    file: ScenarioFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the observed, measured and truth tables and meta.json.")
    ] = None,
    table_format: Annotated[
        Format | None, typer.Option("--format", case_sensitive=False, help="The tables' format; csv by default.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the trends as .png, .svg or .pdf.")] = None,
    max_steps: MaxSteps = None,
    max_memory: MaxMemory = None,
    as_json: JsonFlag = False,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="If a lane fails, warn and keep its earlier rows and the other lanes.")
    ] = False,
    set_: SetOption = None,
) -> None:
    """Simulate a scenario and summarise its signals."""
    from homeostat_cli.addresses import overrides
    from homeostat_cli.render.run import run_scenario

    def work(options: "Options") -> "Outcome":
        return run_scenario(file, overrides(set_), options, out, table_format and table_format.value, plot, as_json)

    carry_out("Simulating", file, work, as_json, keep_going=keep_going, **limits(max_steps, max_memory))


def carry_out(label: str, file: Path, work: "Callable[[Options], Outcome]", as_json: bool, **options: Any) -> None:
    """Show the work's progress, print its outcome, and exit with its code."""
    from homeostat_cli.render.outcome import failed
    from homeostat_sim import Options, RunError, ScenarioError

    try:
        with _clean_up_on_sigterm(), progress_bar(label, _LOG_EVERY) as progress:
            outcome = work(Options(progress=progress, **options))
    except (ScenarioError, RunError) as error:
        outcome = failed(str(file), error)
    if as_json:
        print_json(outcome.data)
    else:
        if outcome.problems:
            warn(outcome.problems)
        if outcome.text:
            print(printable(outcome.text))
    if not outcome.data["ok"]:
        raise typer.Exit(Exit.USAGE if outcome.data["errors"][0]["code"] == "usage" else Exit.INVALID)


@contextmanager
def _clean_up_on_sigterm() -> Iterator[None]:
    """Makes `kill` unwind as Ctrl-C does, which removes unfinished files."""
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
