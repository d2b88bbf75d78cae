"""One run from the command line: its tables, its plot and its summary."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from homeostat_cli.files import PLOT_SIGNATURE, save_output
from homeostat_cli.render.outcome import Outcome, check_plot, draw, failed, misuse, succeeded, writing
from homeostat_cli.render.problems import headline, outline
from homeostat_cli.text import counted, table
from homeostat_sim import Options, Plant, RunError, Summary, export, load, summarize
from homeostat_sim.parts import Event
from homeostat_sim.reading import format_duration

_SHOWN_LANES, _SHOWN_SIGNALS, _SHOWN_EVENTS = 2, 60, 20
_MODES = {0: "MAN", 1: "AUTO", 2: "CAS"}


def run_scenario(
    file: Path,
    overrides: Mapping[str, Any],
    options: Options,
    out: Path | None,
    table_format: Any,
    plot: Path | None,
    with_loops: bool,
) -> Outcome:
    """Raises ScenarioError or RunError. The loops' measures take another run, so they are left out unless wanted."""
    if table_format and out is None:
        raise misuse("--format", "no tables are written without --out", "Add --out DIR.")
    check_plot(plot, [file, out])
    name, plant = str(file), load(file, overrides=overrides or None)
    try:
        # The picture is written last, so that an interrupted run leaves nothing.
        picture = draw(plant, plot, options) if plot else b""
        if out is None:
            summary = summarize(plant, options=options)
        else:
            with writing("--out", out):
                summary = export(plant, out, format=table_format or "csv", options=options)
        if plot:
            with writing("--plot", plot):
                save_output(plot, picture, PLOT_SIGNATURE)
        loops = summary.loop_measures(options=options) if with_loops else []
    except RunError as error:
        return failed(name, error, plant.warnings)
    written = [f"Wrote {counted(len(summary.files), 'file')} to {out}"] if out else []
    written += [f"Wrote {plot}"] if plot else []
    return succeeded(
        name,
        [*_sections(name, summary), written or ["Add --out DIR to keep the data, or --plot FILE to see it."]],
        summary.warnings,
        summary=outline(plant) | {"rows": summary.rows},
        statistics=[{signal: asdict(each) for signal, each in lane.items()} for lane in summary.statistics],
        loop_measures=[{loop: asdict(each) for loop, each in lane.items()} for lane in loops],
        events=[*map(asdict, summary.events)],
        files=[str(path) for path in (*summary.files, plot) if path],
    )


def _sections(name: str, summary: Summary) -> Iterator[list[str]]:
    plant = summary.plant
    yield [f"{name}: {headline(plant)}; {counted(summary.rows, 'row')}, one every {format_duration(plant.every)}"]
    for lane, statistics in enumerate(summary.statistics[:_SHOWN_LANES]):
        rows = [[f"lane {lane}" if plant.lanes > 1 else "signal", "unit", "mean", "std", "min", "max", ""]]
        for signal, each in list(statistics.items())[:_SHOWN_SIGNALS]:
            numbers = ["-" if x is None else f"{x:.5g}" for x in (each.mean, each.std, each.min, each.max)]
            role = plant.signals[signal].role
            gaps = f"{summary.rows - each.count:,} missing" if role == "reading" and each.count < summary.rows else ""
            rows.append([signal, plant.signals[signal].unit, *numbers, gaps])
        yield table(rows, "<<>>>><") + _more(len(statistics) - _SHOWN_SIGNALS, "signal")
    yield _more(plant.lanes - _SHOWN_LANES, "lane")
    events = [event for event in summary.events if event.lane < _SHOWN_LANES]
    shown = [(format_duration(event.time), _event(plant, event)) for event in events[:_SHOWN_EVENTS]]
    width = max((len(time) for time, _ in shown), default=0)
    yield [f"at {time:<{width}}  {words}" for time, words in shown] + _more(len(events) - _SHOWN_EVENTS, "event")


def _more(number: int, noun: str) -> list[str]:
    return [f"... and {counted(number, f'more {noun}')}; --json has them all"] if number > 0 else []


def _event(plant: Plant, event: Event) -> str:
    def value(number: float | None) -> str:
        is_mode = event.target in plant.signals and plant.signals[event.target].role == "mode"
        return "unset" if number is None else _MODES.get(int(number), "?") if is_mode else f"{number:.5g}"

    size = "" if event.after is None else f" of {event.after:.5g}"
    words = {
        "change": f"{event.target} {value(event.before)} -> {value(event.after)}",
        "fault": f"{event.detail}{size} on {event.target}",
        "fault_end": f"{event.detail} on {event.target} ends",
        "transition": f"transition to {event.target}",
        "maintenance": f"{event.detail} on {event.target}",
        "alarm": f"alarm {event.target} is raised",
        "alarm_end": f"alarm {event.target} clears",
        "shutdown": f"{event.target} shuts the plant down, with {event.detail} at {value(event.after)}",
    }[event.kind]
    if event.over:
        words += f" {'for' if event.kind == 'maintenance' else 'over'} {format_duration(event.over)}"
    return words + (f" (lane {event.lane})" if plant.lanes > 1 else "")
