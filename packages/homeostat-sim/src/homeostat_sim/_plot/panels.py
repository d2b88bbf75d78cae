"""Which signals share a panel, and which events are marked on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from homeostat_sim._plant.plant import Plant

_MOST_LOOPS, _MOST_OTHERS = 6, 6


@dataclass(frozen=True)
class Panel:
    """`traces` maps each signal to its style. Events on `owner` are marked here."""

    title: str
    owner: str
    traces: dict[str, str]
    height: float


def choose_panels(plant: Plant, available: Sequence[str]) -> tuple[list[Panel], int]:
    """Two panels per loop, then one per other signal of interest. Also returns how many were left out."""
    known = set(available)

    def panel(title: str, owner: str, height: float, **styles: str | None) -> list[Panel]:
        traces = {name: style for style, name in styles.items() if name in known and name}
        return [Panel(title, owner, traces, height)] if traces else []

    loops = [
        panel(loop.id, loop.id, 1.9, reading=loop.reading, truth=loop.true_value, setpoint=loop.setpoint)
        + panel("", loop.id, 1.0, output=loop.output, valve=loop.valve)
        for loop in plant.loops.values()
    ]
    loops = [pair for pair in loops if pair]
    origins = {wire.target: wire.origin for wire in plant.wires}
    drawn = {name for pair in loops for each in pair for name in each.traces}
    drawn |= {origins[name] for name in drawn if name in origins}
    others: list[Panel] = []
    for tag, device in plant.instruments.items():
        if tag not in drawn and (new := panel(tag, device.owner, 1.3, reading=tag, truth=device.measures)):
            if not drawn.issuperset(new[0].traces):
                others += new
            drawn |= new[0].traces.keys()
    for name in _of_interest(plant, available, bool(loops)):
        if name not in drawn and origins.get(name) not in drawn:
            others += panel(name, name.partition(".")[0], 0.9 if loops else 1.3, truth=name)
            drawn.add(name)
    room = _MOST_OTHERS + 2 * max(3 - len(loops), 0)
    shown = [each for pair in loops[:_MOST_LOOPS] for each in pair] + others[:room]
    return shown, sum(map(len, loops)) + len(others) - len(shown)


def _of_interest(plant: Plant, available: Sequence[str], has_loops: bool) -> Iterator[str]:
    """What drives the plant. Without loops to look at, or where the scenario picks its signals, all the rest too."""
    yield from (ageing.signal for ageing in plant.degradation)
    yield from (alarm.id for alarm in plant.alarms)
    yield from (source.id for source in plant.sources)
    moved = [change.target for change in plant.changes] + [name for move in plant.transitions for name in move.values]
    own = {f"{loop}.{port}" for loop in plant.loops for port in ("mode", "man_out", "rsp")}
    yield from (name for name in moved if name not in own)
    if len(plant.recorded) < len(plant.signals):
        yield from available
    elif not has_loops:
        yield from (name for name in available if plant.signals[name].role == "process")
