"""What the true plant is put through: the history that is given, and the trial that is hidden."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from homeostat_eval._families.flowsheet.sheet import Point, Sheet
from homeostat_eval._families.sections import merged
from homeostat_eval._families.twin.levels import Level
from homeostat_eval._generated.family import Rejected
from homeostat_eval._generated.text import Floats, rounded
from homeostat_sim import Run, simulate

HISTORY = "history.csv"
TRIAL_HOURS = 24
TRIAL_EVERY = 3  # minutes between scored rows
_NOISE = {"h": 0.006, "T": 0.06, "A": 0.004, "B": 0.004}
_GAINS = {"h": 15.0, "T": 1.5}  # of a controller, in % for each unit of error
_LEVELS = (0.15, 7.0)  # m; a tank outside these would be dry or spill

# For each input, the minute at which it steps and the value that it takes.
Moves: TypeAlias = Mapping[str, Sequence[Sequence[float]]]


@dataclass(frozen=True)
class History:
    """A row for each minute. `noise` is each instrument's standard deviation."""

    seconds: Floats
    inputs: dict[str, Floats]
    readings: dict[str, Floats]
    noise: dict[str, float]
    controlled: list[Point]


def place_instruments(sheet: Sheet, level: Level) -> list[Point]:
    """Every level and the last vessel are measured. Concentrations go unmeasured first."""
    last = sheet.points[-1].tag[3:5]
    sure = [point for point in sheet.points if point.quantity == "h" or point.tag[3:5] == last]
    others = [point for point in sheet.points if point not in sure]
    others.sort(key=lambda point: sheet.rng.random() - 0.3 * (point.quantity == "T"))
    chosen = sure + others[: max(round(level.measured * len(sheet.points)) - len(sure), 0)]
    return [point for point in sheet.points if point in chosen]


def record_history(sheet: Sheet, points: Sequence[Point], level: Level) -> History:
    rng, moves = sheet.rng, _random_moves(sheet, level.hours, 1)
    loops = [point for point in points if point.valve]
    controlled = [loops[i] for i in sorted(rng.permutation(len(loops))[: level.closed_loops])]
    scenario = merged(sheet.scenario(sheet.actual), driven(moves, level.hours))
    run = _checked(simulate(scenario), sheet)
    if controlled:
        free = {tag: steps for tag, steps in moves.items() if all(tag != point.valve for point in controlled)}
        loops_closed = [_controller(sheet, point, run, level.hours) for point in controlled]
        scenario = merged(sheet.scenario(sheet.actual), driven(free, level.hours), *loops_closed)
        run = _checked(simulate(scenario), sheet)

    readings, rows = {}, len(run.seconds)
    for point in points:
        values = run[point.signal] + rng.normal(0, _NOISE[point.quantity], rows)
        if point.quantity in "AB":
            values[np.arange(rows) % level.analyser_minutes > 0] = np.nan
        for start in rng.integers(60, rows, level.gaps):
            values[start : start + rng.integers(45, 180)] = np.nan
        readings[point.tag] = values.round(3 if point.quantity == "T" else 4)
    inputs = {tag: run[tag].round(4) for tag in sheet.inputs}
    return History(run.seconds, inputs, readings, {p.tag: _NOISE[p.quantity] for p in points}, controlled)


def _controller(sheet: Sheet, point: Point, open_loop: Run, hours: int) -> dict[str, Any]:
    """A PI loop whose setpoint visits the values that the open loop went through."""
    assert point.valve
    valve, values, setpoint = sheet.inputs[point.valve], open_loop[point.signal], f"setpoint_{point.tag}"
    targets = np.quantile(values, sheet.rng.uniform(0.15, 0.85, hours // 3))
    steps = [(0.0, float(values[0])), *((180.0 * i + 60, float(x)) for i, x in enumerate(targets))]
    pid = {
        "id": point.valve,
        "op": "pid",
        "Kc": _GAINS[point.quantity],
        "Ti": "25min",
        "direct": point.sign < 0,
        "bias": float(open_loop[point.valve][0]),
        "lo": valve.nominal - 1.2 * valve.swing,
        "hi": valve.nominal + 1.2 * valve.swing,
        "inputs": {"pv": point.signal, "sp": setpoint},
    }
    return merged(driven({setpoint: steps}, hours), {"custom": [pid]})


def plan_trial(sheet: Sheet, reach: float) -> Moves:
    return _random_moves(sheet, TRIAL_HOURS, reach)


def run_trial(sheet: Sheet, values: Mapping[str, float], points: Sequence[Point], trial: Moves) -> dict[str, Floats]:
    run = _checked(simulate(merged(sheet.scenario(values), driven(trial, TRIAL_HOURS))), sheet)
    return {point.tag: run[point.signal][::TRIAL_EVERY] for point in points}


def _random_moves(sheet: Sheet, hours: int, reach: float) -> Moves:
    moves = {}
    for tag, each in sheet.inputs.items():
        minutes = np.cumsum([0, *sheet.rng.integers(30, 180, 2 * hours)])
        minutes = minutes[minutes < 60 * hours]
        # Mostly near the ends of the range, where a wrong law shows. The first is mild, so that a start is easy.
        sizes = reach * np.sin(sheet.rng.uniform(-np.pi / 2, np.pi / 2, len(minutes)))
        sizes[0] /= 4
        moves[tag] = [
            (int(at), rounded(each.nominal + each.swing * x, 4)) for at, x in zip(minutes, sizes, strict=True)
        ]
    return moves


def _checked(run: Run, sheet: Sheet) -> Run:
    for levels in (run[point.signal] for point in sheet.points if point.quantity == "h"):
        if levels.min() < _LEVELS[0] or levels.max() > _LEVELS[1]:
            raise Rejected("a tank runs dry or spills")
    return run


def driven(moves: Moves, hours: int) -> dict[str, Any]:
    """The part of a scenario that steps each input."""
    return {
        "duration": f"{hours}h",
        "dt": "1min",
        "exogenous": [{"target": tag, "source": {"kind": "constant", "value": x[0][1]}} for tag, x in moves.items()],
        "interventions": [
            {"at": 60 * at, "target": tag, "value": value} for tag, steps in moves.items() for at, value in steps[1:]
        ],
    }


def replayed(sheet: Sheet, hours: int) -> dict[str, Any]:
    """The part of a scenario that feeds each input from the history."""
    source = {"kind": "file", "path": HISTORY, "interpolation": "hold"}
    inputs = [{"target": tag, "source": source | {"column": tag}} for tag in sheet.inputs]
    return {"duration": f"{hours}h", "dt": "1min", "exogenous": inputs}


def sampled(moves: Moves, hours: int) -> dict[str, Floats]:
    """Each input, minute by minute."""
    tables = {tag: np.array(steps) for tag, steps in moves.items()}
    return {tag: x[np.searchsorted(x[:, 0], np.arange(60 * hours), "right") - 1, 1] for tag, x in tables.items()}
