"""One run from the command line: its tables, its plot and its summary."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from homeostat_cli.files import PLOT_SIGNATURE, ForeignFile, check_output, save_output
from homeostat_cli.text import counted, table
from homeostat_cli.workflows.wording import headline, outline, problem_data, problem_lines
from homeostat_sim import Options, Plant, Problem, RunError, ScenarioError, Summary, export, load, summarize
from homeostat_sim.parts import Event
from homeostat_sim.reading import format_duration

_PICTURES = (".png", ".svg", ".pdf")
_SHOWN_LANES, _SHOWN_SIGNALS, _SHOWN_EVENTS = 2, 60, 20
_MODES = {0: "MAN", 1: "AUTO", 2: "CAS"}


@dataclass(frozen=True)
class Outcome:
    text: str
    problems: str
    data: dict[str, Any]


def run(file: Path, out: Path | None, table_format: Any, plot: Path | None, **options: Any) -> Outcome:
    """Bad input and a failed run are outcomes too. `options` are the simulator's."""
    name = str(file)
    warnings: Sequence[Problem] = ()
    try:
        _check_flags(file, out, table_format, plot)
        plant, settings = load(file), Options(**options)
        warnings = plant.warnings
        # The picture is written last, so that an interrupted run leaves nothing.
        picture = _draw(plant, settings, plot.suffix.lower()[1:]) if plot else b""
        if out is None:
            summary = summarize(plant, options=settings)
        else:
            with _writing("--out", out):
                summary = export(plant, out, format=table_format or "csv", options=settings)
        if plot:
            with _writing("--plot", plot):
                save_output(plot, picture, PLOT_SIGNATURE)
    except ScenarioError as error:
        return _failed(name, error.errors, error.warnings)
    except RunError as error:
        return _failed(name, [error.problem], warnings)
    files = [str(path) for path in (*summary.files, plot) if path]
    data = problem_data(name, (), summary.warnings) | {
        "summary": outline(plant) | {"rows": summary.rows},
        "statistics": [{signal: asdict(each) for signal, each in lane.items()} for lane in summary.statistics],
        "events": [*map(asdict, summary.events)],
        "files": files,
    }
    written = [f"Wrote {counted(len(summary.files), 'file')} to {out}"] if out else []
    written += [f"Wrote {plot}"] if plot else []
    sections = [*_sections(name, summary), written or ["Add --out DIR to keep the data, or --plot FILE to see it."]]
    text = "\n\n".join("\n".join(lines) for lines in sections if lines)
    return Outcome(text, "\n".join(problem_lines(name, (), summary.warnings)), data)


def _failed(name: str, errors: Sequence[Problem], warnings: Sequence[Problem]) -> Outcome:
    return Outcome("", "\n".join(problem_lines(name, errors, warnings)), problem_data(name, errors, warnings))


def _check_flags(file: Path, out: Path | None, table_format: str | None, plot: Path | None) -> None:
    """Refuses before the run what would otherwise fail after it."""

    def refuse(code: str, flag: str, reason: str, fix: str) -> RunError:
        return RunError(Problem(code, flag, None, reason, fix))

    if table_format and out is None:
        raise refuse("usage", "--format", "no tables are written without --out", "Add --out DIR.")
    if plot is None:
        return
    if plot.suffix.lower() not in _PICTURES:
        raise refuse("usage", "--plot", f"{plot} names no picture format", f"End it in {' or '.join(_PICTURES)}.")
    with _writing("--plot", plot):
        folder = next(parent for parent in plot.absolute().parents if parent.exists())
        if plot.resolve() in {file.resolve(), out and out.resolve()}:
            raise refuse("usage", "--plot", f"the run already reads or writes {plot}", "Name another file.")
        if plot.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise refuse("unwritable", "--plot", f"cannot write {plot}", "Name a file in a folder you can write to.")
        check_output(plot, PLOT_SIGNATURE)


@contextmanager
def _writing(flag: str, path: Path) -> Iterator[None]:
    try:
        yield
    except ForeignFile as error:
        reason = f"cannot write {path}: {error.strerror}"
        raise RunError(Problem("would_overwrite", flag, None, reason, "Name another file, or remove it.")) from None
    except OSError as error:
        reason = f"cannot write {path}: {error.strerror or error}"
        raise RunError(Problem("unwritable", flag, None, reason, "Name a place that you can write to.")) from None


def _draw(plant: Plant, options: Options, kind: str) -> bytes:
    from homeostat_sim.plotting import save_plot

    buffer = io.BytesIO()
    save_plot(plant, buffer, format=kind, options=options)
    return buffer.getvalue()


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
