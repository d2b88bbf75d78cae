"""The figure: panels down the page, lanes across it."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

from homeostat_sim._plant.load import Scenario, load
from homeostat_sim._plant.parts import Event
from homeostat_sim._plant.plant import Plant
from homeostat_sim._plot.panels import Panel, choose_panels, marks
from homeostat_sim._plot.thinning import Envelope
from homeostat_sim._run.engine import Engine, Options, check_limits
from homeostat_sim._run.group import Lane
from homeostat_sim._run.run import Run
from homeostat_sim._run.tables import require
from homeostat_sim._scenario.scalars import MODES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LANES, _MOST_MARKS, _MOST_LABELS = 2, 200, 14
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_STYLES: dict[str, tuple[str, dict[str, Any]]] = {
    "reading": ("reading", {"color": "#56B4E9", "linewidth": 0.9}),
    "truth": ("true value", {"color": "#1A1A1A", "linewidth": 1.0}),
    "setpoint": ("setpoint", {"color": "#D55E00", "linewidth": 1.1, "linestyle": "--"}),
    "output": ("output", {"color": "#009E73", "linewidth": 1.0, "zorder": 3}),
    "valve": ("valve", {"color": "#999999", "linewidth": 1.0}),
}
_MARK_COLOURS = {"fault": "#C1121F", "fault_end": "#C1121F", "alarm": "#B36B00", "maintenance": "#0072B2"}
# Names are the user's text, so `$` in one is no formula.
_SETTINGS = {"text.parse_math": False, "text.usetex": False, "font.size": 8.5, "axes.formatter.useoffset": False}


@dataclass(frozen=True)
class _Trends:
    plant: Plant
    signals: list[str]
    envelope: Envelope
    events: dict[int, Sequence[Event]]  # by lane


def plot(source: "Scenario | Plant | Run", *, options: Options | None = None) -> "Figure":
    """Each loop's reading, true value, setpoint and output, then what drives the plant, with events marked.

    A `Run` shows its own lane. Anything else is simulated, in bounded memory, and shows its first two lanes.
    """
    matplotlib = require("matplotlib", "plot")
    plant = source.plant if isinstance(source, Run) else source if isinstance(source, Plant) else load(source)
    panels, left_out = choose_panels(plant, source.signals if isinstance(source, Run) else plant.recorded)
    signals = list(dict.fromkeys(name for panel in panels for name in panel.traces))
    trends = _of_run(source, signals) if isinstance(source, Run) else _simulated(plant, signals, options or Options())
    with matplotlib.rc_context(_SETTINGS):
        return _figure(trends, panels, left_out)


def save_plot(
    source: "Scenario | Plant | Run",
    file: str | os.PathLike[str] | IO[bytes],
    *,
    format: str | None = None,
    options: Options | None = None,
) -> None:
    """Write `plot(source)` to a file. Without `format`, the file's name decides."""
    figure = plot(source, options=options)
    with warnings.catch_warnings(), require("matplotlib", "plot").rc_context(_SETTINGS):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # such a letter shows as a box
        figure.savefig(file, format=format, dpi=120)


def _of_run(run: Run, signals: list[str]) -> _Trends:
    envelope = Envelope(1, len(signals), len(run.seconds))
    envelope.add(0, run._data[run._shown : run._shown + 1, [run.signals.index(name) for name in signals]])
    return _Trends(run.plant, signals, envelope, {run.lane_index: run.events})


def _simulated(plant: Plant, signals: list[str], options: Options) -> _Trends:
    lanes = [Lane(index) for index in range(min(plant.lanes, _MOST_LANES))]
    check_limits(plant, options, plant.lanes, len(lanes), 0)
    engine, envelope = (
        Engine(plant, lanes, signals, options),
        Envelope(len(lanes), len(signals), plant._machine.clock.rows),
    )
    for first, piece in engine.stream():
        envelope.add(first, piece)
    return _Trends(plant, signals, envelope, dict(enumerate(engine.events())))


def _figure(trends: _Trends, panels: list[Panel], left_out: int) -> "Figure":
    from matplotlib.figure import Figure

    plant, lanes = trends.plant, list(trends.events)
    heights = [panel.height for panel in panels] or [1.0]
    figure = Figure(figsize=(8 + 3 * len(lanes), sum(heights) + 0.35 * len(heights) + 0.6), layout="constrained")
    grid = figure.subplots(len(heights), len(lanes), sharex=True, sharey="row", squeeze=False, height_ratios=heights)
    units = (("days", 86400.0), ("hours", 3600.0), ("minutes", 60.0))
    unit, size = next(((unit, size) for unit, size in units if plant.duration >= 3 * size), ("seconds", 1.0))
    for column, lane in enumerate(lanes):
        for axes, panel in zip(grid[:, column], panels, strict=False):
            _draw(axes, trends, column, panel, plant.every / size)
            _mark(axes, plant, marks(plant, trends.events[lane], panel.owner), size, labelled=bool(panel.title))
            if panel.title:
                axes.set_title(panel.title + f", lane {lane}" * (plant.lanes > 1), loc="left", weight="bold", size=9.5)
            if column == 0:
                axes.set_ylabel(plant.signals[next(iter(panel.traces))].unit[:20])
            if column == len(lanes) - 1 and (len(panel.traces) > 1 or not panel.title):
                labels = [f"{name} {_STYLES[style][0]}" for name, style in panel.traces.items()]
                axes.legend(axes.lines[: len(labels)], labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        since = f" from {plant.start_time:%Y-%m-%d %H:%M}" if plant.start_time else ""
        grid[-1, column].set(xlabel=f"time, {unit}{since}", xlim=(0, plant.duration / size))
    if left_out:
        figure.suptitle(f"{left_out} more panels are not shown; `output.signals` picks what is drawn.", size=9)
    return figure


def _draw(axes: "Axes", trends: _Trends, column: int, panel: Panel, row_length: float) -> None:
    for name, style in panel.traces.items():
        rows, values = trends.envelope.line(column, trends.signals.index(name))
        held = trends.plant.signals[name].role in {"reading", "setpoint", "alarm", "mode"}
        shape = "steps-post" if held and trends.envelope.size == 1 else "default"
        dot = "." if len(rows) == 1 else ""
        axes.plot(rows * row_length, values, drawstyle=shape, marker=dot, **_STYLES[style][1])
    axes.grid(color="#E8E8E8", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)


def _mark(axes: "Axes", plant: Plant, events: list[Event], size: float, labelled: bool) -> None:
    """Events too close to tell apart share one label."""
    groups: list[list[Event]] = []
    for event in events[:: -(-len(events) // _MOST_MARKS) or 1]:
        axes.axvline(event.time / size, color=_colour(event), linewidth=0.8, linestyle=":", zorder=1)
        if groups and event.time - groups[-1][0].time < plant.duration / 70:
            groups[-1].append(event)
        else:
            groups.append([event])
    for first, *rest in groups if labelled and len(groups) <= _MOST_LABELS else []:
        axes.annotate(
            _label(plant, first)[:24] + (f" +{len(rest)}" if rest else ""),
            (first.time / size, 0.98),
            xycoords=("data", "axes fraction"),
            xytext=(2, 0),
            textcoords="offset points",
            rotation=90,
            va="top",
            size=7.5,
            color=_colour(first),
            bbox={"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1},
            in_layout=False,
        )


def _colour(event: Event) -> str:
    return _MARK_COLOURS.get(event.kind, "#555555")


def _label(plant: Plant, event: Event) -> str:
    if event.kind != "change":
        named = {"transition": f"to {event.target}", "alarm": event.target, "fault_end": f"{event.detail} ends"}
        return named.get(event.kind, event.detail)
    if any(loop.mode == event.target for loop in plant.loops.values()):
        return next((name for name, number in MODES.items() if number == event.after), "mode")
    return f"{event.target.rpartition('.')[2]} = {'unset' if event.after is None else format(event.after, '.4g')}"
