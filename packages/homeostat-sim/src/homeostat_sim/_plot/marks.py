"""Events on a panel: a line for each, and labels above the data."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

from homeostat_sim._library import TEMPLATES
from homeostat_sim._parts import Event
from homeostat_sim._plant.plant import Plant
from homeostat_sim._scenario.scalars import MODES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = {
    "fault": "#C1121F",
    "fault_end": "#C1121F",
    "alarm": "#B36B00",
    "shutdown": "#B36B00",
    "maintenance": "#0072B2",
}
_MOST_LINES, _ROWS = 200, 2
_LETTER, _ROW = 0.065, 0.14  # inches


def events_of(plant: Plant, events: Iterable[Event], owner: str) -> list[Event]:
    """The events of one unit, the faults of the models that it measures, and the events of the whole plant."""
    owners = {tag: device.owner for tag, device in plant.instruments.items()}
    owners |= {loop.valve: loop.id for loop in plant.loops.values() if loop.valve}
    origins = {wire.target: wire.origin for wire in plant.wires}
    measured = {device.measures for device in plant.instruments.values() if device.owner == owner}
    units = {origins.get(name, name).partition(".")[0] for name in measured}
    models = {name for name in units if name in plant.units and plant.units[name].template not in TEMPLATES}

    def belongs(event: Event) -> bool:
        if event.kind in {"transition", "alarm", "shutdown"}:
            return True
        if event.kind in {"fault", "fault_end", "maintenance"} and event.target in models:
            return True
        if event.kind == "change" and event.detail in {"transition", "maintenance"}:
            return False  # its cause has a mark
        names = [event.target, event.target.rpartition(".")[0], event.target.partition(".")[0]]
        return event.kind != "alarm_end" and any(owners.get(name, name) == owner for name in names)

    return [event for event in events if belongs(event)]


def draw_lines(axes: "Axes", events: list[Event], size: float) -> None:
    """`size` is the seconds in one unit of the time axis."""
    for event in events[:: -(-len(events) // _MOST_LINES) or 1]:
        axes.axvline(event.time / size, color=_colour(event), linewidth=0.9, linestyle=":", zorder=1.9)


def draw_labels(axes: "Axes", plant: Plant, events: list[Event], inches: tuple[float, float]) -> float:
    """A label that finds no free row is left out. Returns the share of the panel's height that they take."""
    (width, height), free, used = inches, [-1.0] * _ROWS, 0
    for time, together in groupby(events, lambda event: event.time):
        first, *rest = together
        text = ", ".join(dict.fromkeys(_label(plant, event) for event in (first, *rest)))
        text = text if len(text) <= 40 else text[:37] + "..."
        length = (len(text) + 1) * _LETTER / width
        left = min(time / plant.duration + 0.004, 1 - length)
        if (row := next((row for row in range(_ROWS) if free[row] <= left), None)) is not None:
            free[row], used = left + length, max(used, row + 1)
            top = 1 - row * _ROW / height
            axes.text(left, top, text, transform=axes.transAxes, va="top", size=7.5, c=_colour(first), in_layout=False)
    return used * _ROW / height


def _colour(event: Event) -> str:
    return _COLOURS.get(event.kind, "#555555")


def _label(plant: Plant, event: Event) -> str:
    if event.kind != "change":
        named = {
            "transition": f"to {event.target}",
            "alarm": event.target,
            "shutdown": "shutdown",
            "fault_end": f"{event.detail} ends",
        }
        return named.get(event.kind, event.detail)
    if any(loop.mode == event.target for loop in plant.loops.values()):
        return next((name for name, number in MODES.items() if number == event.after), "mode")
    return f"{event.target.rpartition('.')[2]} = {'unset' if event.after is None else format(event.after, '.4g')}"
