"""The trajectory of each setting in a run: its starting value, and the steps and ramps that events gave it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from homeostat_eval._checks.values import format_ramp, format_time, format_value, same
from homeostat_sim import Run
from homeostat_sim.parts import Event


@dataclass(frozen=True)
class Move:
    """A step or a straight ramp. `by` holds its causes: intervention, transition, maintenance, interlock or clock."""

    address: str
    at: float
    over: float
    before: float
    after: float
    by: frozenset[str]

    @property
    def sets_the_start(self) -> bool:
        return self.at == self.over == 0

    def describe(self, name: str) -> str:
        values = f"from {format_value(name, self.before)} to {format_value(name, self.after)}"
        return f"{name} goes {values} at {format_time(self.at)}, {format_ramp(self.over)}"


@dataclass(frozen=True)
class Trajectory:
    """`start` is the value at t = 0, once the events of that step have applied. NaN stands for unset."""

    start: float
    moves: tuple[Move, ...] = ()

    def scaled(self, factor: float, offset: float) -> "Trajectory":
        moves = (replace(m, before=factor * m.before + offset, after=factor * m.after + offset) for m in self.moves)
        return Trajectory(factor * self.start + offset, tuple(moves))


def trajectories(run: Run) -> dict[str, Trajectory]:
    """The trajectory of every address that events may target."""
    events = defaultdict(list)
    for event in run.events:
        if event.kind == "change":
            events[event.target].append(event)
    found = {}
    for address, value in run.plant.initial.items():
        moves = _merge_ramps(_moves(address, events[address]))
        found[address] = Trajectory(moves[0].after if moves and moves[0].sets_the_start else value, moves)
    return found


def trajectory_from_rows(name: str, seconds: list[float], values: list[float]) -> Trajectory:
    """The trajectory that rows describe, for a signal that is a function of time. A jump between two rows is a step."""
    rows = pairwise(zip(seconds, values, strict=True))
    lines = _merge_ramps(Move(name, t, end - t, a, b, frozenset({"clock"})) for (t, a), (end, b) in rows)
    next_row = dict(pairwise(seconds))
    moves = (replace(m, at=m.at + m.over, over=0) if m.over == next_row[m.at] - m.at else m for m in lines)
    return Trajectory(values[0], tuple(moves))


def _moves(address: str, events: list[Event]) -> Iterator[Move]:
    """Events on one step come to at most a step and then a ramp, which the next event may cut short."""
    steps = [list(group) for _, group in groupby(events, key=lambda event: event.time)]
    for group, following in zip(steps, [*(group[0].time for group in steps[1:]), math.inf], strict=False):
        last, by = group[-1], frozenset(event.detail for event in group)
        first, start, end = (math.nan if x is None else x for x in (group[0].before, last.before, last.after))
        yield Move(address, last.time, 0, first, start if last.over else end, by)
        if last.over:
            over = min(last.over, following - last.time)
            yield Move(address, last.time, over, start, start + (end - start) * over / last.over, by)


def _merge_ramps(moves: Iterator[Move]) -> tuple[Move, ...]:
    """Drops moves that change nothing, and merges the pieces of one straight line into one ramp."""
    kept: list[Move] = []
    for move in moves:
        if math.isclose(move.before, move.after, rel_tol=1e-12) or (math.isnan(move.before) and math.isnan(move.after)):
            continue
        if kept and _continues(kept[-1], move):
            last = kept[-1]
            kept[-1] = replace(last, over=last.over + move.over, after=move.after, by=last.by | move.by)
        else:
            kept.append(move)
    return tuple(kept)


def _continues(first: Move, second: Move) -> bool:
    if not (first.over and second.over and math.isclose(first.at + first.over, second.at, rel_tol=1e-12)):
        return False
    return same((first.after - first.before) / first.over * second.over, second.after - second.before)
