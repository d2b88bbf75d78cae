"""The figure: panels down the page, lanes across it."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from homeostat_sim._engine.engine import Engine, Options, check_limits
from homeostat_sim._engine.group import Lane
from homeostat_sim._fitting.fit import Fit
from homeostat_sim._parts import Event
from homeostat_sim._plant.load import Scenario, load
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._plot.marks import draw_labels, draw_lines, events_of
from homeostat_sim._plot.panels import Panel, choose_panels
from homeostat_sim._plot.studies import fit_figure, sweep_figure
from homeostat_sim._plot.style import STYLES, plain, time_unit
from homeostat_sim._plot.thinning import Envelope
from homeostat_sim._run.run import Run
from homeostat_sim._run.tables import require
from homeostat_sim._studies.sweep import Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LANES = 2
# Names are the user's text, so `$` in one is no formula.
_SETTINGS = {"text.parse_math": False, "text.usetex": False, "font.size": 8.5, "axes.formatter.useoffset": False}
# The command knows its own pictures by this, and replaces no others.
_SIGNED = {kind: {"Creator": "Drawn by Homeostat"} for kind in ("png", "svg", "pdf")}


@dataclass(frozen=True)
class _Trends:
    plant: Plant
    signals: list[str]
    envelope: Envelope
    events: dict[int, Sequence[Event]]  # by lane


def plot(source: "Scenario | Plant | Run | Sweep | Fit", *, options: Options | None = None) -> "Figure":
    """Each loop's reading, true value, setpoint and output, then what drives the plant, with events marked.

    A `Run` shows its own lane. A scenario is simulated, in bounded memory, and shows its first two lanes. A `Sweep`
    gives a line or a map of each measure, and a `Fit` the record against the model.
    """
    matplotlib = require("matplotlib", "plot")
    if isinstance(source, Sweep | Fit):
        with matplotlib.rc_context(_SETTINGS):
            return sweep_figure(source) if isinstance(source, Sweep) else fit_figure(source)
    plant = source.plant if isinstance(source, Run) else source if isinstance(source, Plant) else load(source)
    panels, left_out = choose_panels(plant, source.signals if isinstance(source, Run) else plant.recorded)
    signals = list(dict.fromkeys(name for panel in panels for name in panel.traces))
    trends = _of_run(source, signals) if isinstance(source, Run) else _simulated(plant, signals, options or Options())
    with matplotlib.rc_context(_SETTINGS):
        return _figure(trends, panels, left_out)


def save_plot(
    source: "Scenario | Plant | Run | Sweep | Fit",
    file: str | os.PathLike[str] | IO[bytes],
    *,
    format: str | None = None,
    options: Options | None = None,
) -> None:
    """Write `plot(source)` to a file, which is replaced if it exists. Without `format`, the file's name decides."""
    figure = plot(source, options=options)
    kind = format or (Path(file).suffix[1:] if isinstance(file, str | os.PathLike) else "")
    with warnings.catch_warnings(), require("matplotlib", "plot").rc_context(_SETTINGS):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # such a letter shows as a box
        figure.savefig(file, format=format, dpi=120, metadata=_SIGNED.get(kind.lower()))


def _of_run(run: Run, signals: list[str]) -> _Trends:
    envelope = Envelope(1, len(signals), len(run.seconds))
    envelope.add(0, run._data[run._shown : run._shown + 1, [run.signals.index(name) for name in signals]])
    return _Trends(run.plant, signals, envelope, {run.lane_index: run.events})


def _simulated(plant: Plant, signals: list[str], options: Options) -> _Trends:
    lanes = [Lane(index) for index in range(min(plant.lanes, _MOST_LANES))]
    check_limits(machine_of(plant), options, plant.lanes, len(lanes), 0)
    engine, envelope = (
        Engine(machine_of(plant), lanes, signals, options),
        Envelope(len(lanes), len(signals), machine_of(plant).clock.rows),
    )
    for first, piece in engine.stream():
        envelope.add(first, piece)
    return _Trends(plant, signals, envelope, dict(enumerate(engine.events())))


def _figure(trends: _Trends, panels: list[Panel], left_out: int) -> "Figure":
    from matplotlib.figure import Figure

    plant, lanes = trends.plant, list(trends.events)
    heights = [panel.height for panel in panels] or [1.0]
    width = 8 + 3 * len(lanes)
    figure = Figure(figsize=(width, sum(heights) + 0.35 * len(heights) + 0.6), layout="constrained")
    grid = figure.subplots(len(heights), len(lanes), sharex=True, sharey="row", squeeze=False, height_ratios=heights)
    unit, size = time_unit(plant.duration)
    labelled: set[Event] = set()
    for row, panel in zip(grid, panels, strict=False):
        headroom = 0.0
        for column, (axes, lane) in enumerate(zip(row, lanes, strict=True)):
            _draw(axes, trends, column, panel, plant.every / size)
            events = events_of(plant, trends.events[lane], panel.owner)
            draw_lines(axes, events, size)
            new = [event for event in events if event not in labelled]
            labelled.update(new)
            headroom = max(headroom, draw_labels(axes, plant, new, (width / len(lanes) - 2, panel.height)))
            if panel.title:
                axes.set_title(
                    panel.title + (f", lane {lane}" if plant.lanes > 1 else ""), loc="left", weight="bold", size=9.5
                )
        low, high = row[0].get_ylim()
        row[0].set_ylim(low, low + (high - low) / (1 - headroom))
        row[0].set_ylabel(plant.signals[next(iter(panel.traces))].unit[:20])
        if len(panel.traces) > 1 or not panel.title:
            labels = [f"{name[:30]} {STYLES[style][0]}" for name, style in panel.traces.items()]
            row[-1].legend(row[-1].lines[: len(labels)], labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    since = f" from {plant.start_time:%Y-%m-%d %H:%M}" if plant.start_time else ""
    for axes in grid[-1]:
        axes.set(xlabel=f"time, {unit}{since}", xlim=(0, plant.duration / size))
    notes = [f"{left_out} more panels are not shown; output.signals picks what is drawn."] if left_out else []
    if len(lanes) < plant.lanes:
        notes.append(f"Showing {len(lanes)} of {plant.lanes} lanes.")
    if notes:
        figure.suptitle(" ".join(notes), size=9)
    return figure


def _draw(axes: "Axes", trends: _Trends, column: int, panel: Panel, row_length: float) -> None:
    for name, style in panel.traces.items():
        rows, values = trends.envelope.line(column, trends.signals.index(name))
        held = trends.plant.signals[name].role in {"reading", "setpoint", "alarm", "mode"}
        shape = "steps-post" if held and trends.envelope.size == 1 else "default"
        dot = "." if len(rows) == 1 else ""
        axes.plot(rows * row_length, values, drawstyle=shape, marker=dot, **STYLES[style][1])
    plain(axes)
