"""`homeostat sweep`, `fit` and `margins`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from homeostat_cli.commands.run import MaxMemory, MaxSteps, ScenarioFile, SetOption, carry_out, limits
from homeostat_cli.console import JsonFlag

if TYPE_CHECKING:
    from homeostat_cli.render.outcome import Outcome
    from homeostat_sim import Options

_VALUES = "A,B,C or LOW:HIGH:COUNT, with :log for equal ratios. Repeat it for a grid."
_MEASURES = (
    "LOOP.iae, .ise, .itae, .overshoot, .settling_time, .valve_travel or .time_at_limit; "
    "or SIGNAL.mean, .std, .min, .max or .final. Repeat it for more."
)


def sweep(
    file: ScenarioFile,
    vary: Annotated[list[str], typer.Option(metavar="ADDRESS=VALUES", help=_VALUES)],
    measure: Annotated[list[str], typer.Option(metavar="[NAME=]MEASURE", help=_MEASURES)],
    set_: SetOption = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every point to a .csv file.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a line or a map: .png, .svg or .pdf.")] = None,
    max_steps: MaxSteps = None,
    max_memory: MaxMemory = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a scenario at many settings, on the same noise.

    For example: homeostat sweep plant.yaml --vary TIC-1.pid.Kc=0.5:4:8 --measure TIC-1.iae
    """
    from homeostat_cli.addresses import overrides, pairs
    from homeostat_cli.render.sweep import run_sweep

    def work(options: "Options") -> "Outcome":
        return run_sweep(file, pairs("--vary", vary, "ADDRESS=VALUES"), measure, overrides(set_), options, out, plot)

    carry_out("Sweeping", file, work, as_json, **limits(max_steps, max_memory))


def fit(
    file: ScenarioFile,
    records: Annotated[
        list[Path],
        typer.Argument(metavar="RECORD...", readable=False, help="A plant's exports, as CSV, Parquet or .xlsx."),
    ],
    match: Annotated[
        list[str], typer.Option(metavar="SIGNAL=COLUMN", help="A signal, and the column that it should follow.")
    ],
    vary: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS=LOW:HIGH", help="A parameter to fit. With none, it compares.")
    ] = None,
    prior: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS=MEAN:SD", help="A parameter to fit, with what is believed.")
    ] = None,
    method: Annotated[
        Literal["simulation", "filter"], typer.Option(help="`filter` allows for the scenario's random disturbances.")
    ] = "simulation",
    loss: Annotated[Literal["squares", "soft_l1"], typer.Option(help="`soft_l1` resists outliers.")] = "squares",
    max_time: Annotated[str | None, typer.Option(metavar="TIME", help="Stop the search after this long.")] = None,
    set_: SetOption = None,
    offset: Annotated[
        str | None, typer.Option(metavar="TIME", help="The time in the run of the record's first row.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the fitted scenario as .yaml.")] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the record and the model: .png, .svg or .pdf.")
    ] = None,
    max_steps: MaxSteps = None,
    max_memory: MaxMemory = None,
    as_json: JsonFlag = False,
) -> None:
    """Match a scenario's parameters to a plant's record.

    For example: homeostat fit model.yaml export.csv --match G=TT-101 --vary G.K=0.1:10 --vary G.theta=0s:3min
    """
    from homeostat_cli.addresses import overrides, pairs
    from homeostat_cli.render.fit import FitRequest, run_fit

    def work(options: "Options") -> "Outcome":
        columns, ranges = overrides(match, "--match", "SIGNAL=COLUMN"), pairs("--vary", vary, "ADDRESS=LOW:HIGH")
        priors = pairs("--prior", prior, "ADDRESS=MEAN:SD")
        request = FitRequest(records, columns, ranges, priors, overrides(set_), method, loss, offset, max_time)
        return run_fit(file, request, options, out, plot)

    carry_out("Fitting", file, work, as_json, **limits(max_steps, max_memory))


def margins(
    file: ScenarioFile,
    loops: Annotated[list[str] | None, typer.Argument(metavar="[LOOP]...", help="By default, all of them.")] = None,
    set_: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Give each loop's gain margin, phase margin and Ms."""
    from homeostat_cli.addresses import overrides
    from homeostat_cli.render.margins import run_margins

    carry_out("Linearising", file, lambda options: run_margins(file, loops or (), overrides(set_), options), as_json)
