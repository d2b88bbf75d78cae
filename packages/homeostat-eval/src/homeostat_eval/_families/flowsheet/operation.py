"""How a flowsheet is instrumented and run: steps of its inputs, simple loops, and the replay of a history."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from homeostat_eval._families.flowsheet.sheet import Point, Sheet
from homeostat_eval._families.sections import merged
from homeostat_eval._generated.family import Rejected
from homeostat_eval._generated.text import Floats, rounded
from homeostat_sim import Run

HISTORY = "history.csv"
NOISE = {"h": 0.006, "T": 0.06, "A": 0.004, "B": 0.004}  # a reading's standard deviation, by quantity
_GAINS = {"h": 15.0, "T": 1.5}  # of a controller, in % for each unit of error
_LEVELS = (0.15, 7.0)  # m; a tank outside these would be dry or spill

# For each input, the minutes at which it steps and the values that it takes.
Moves: TypeAlias = Mapping[str, Sequence[Sequence[float]]]


def place_instruments(sheet: Sheet, share: float) -> list[Point]:
    """A share of the points. Every level and the last vessel are measured; concentrations go unmeasured first."""
    last = sheet.points[-1].tag[3:5]
    sure = [point for point in sheet.points if point.quantity == "h" or point.tag[3:5] == last]
    others = [point for point in sheet.points if point not in sure]
    others.sort(key=lambda point: sheet.rng.random() - 0.3 * (point.quantity == "T"))
    chosen = sure + others[: max(round(share * len(sheet.points)) - len(sure), 0)]
    return [point for point in sheet.points if point in chosen]


def pick_loops(sheet: Sheet, points: Sequence[Point], count: int) -> list[Point]:
    possible = [point for point in points if point.valve]
    return [possible[i] for i in sorted(sheet.rng.permutation(len(possible))[:count])]


def closed_loops(sheet: Sheet, moves: Moves, readings: Mapping[Point, str], open_loop: Run) -> dict[str, Any]:
    """`moves`, but with PI loops on `readings`, whose setpoints visit values that the open loop went through."""
    hours, free, loops = round(open_loop.plant.duration / 3600), dict(moves), []
    for point, reading in readings.items():
        valve, values, setpoint = sheet.inputs[str(point.valve)], open_loop[point.signal], f"setpoint_{point.tag}"
        targets = np.quantile(values, sheet.rng.uniform(0.15, 0.85, hours // 3))
        free[setpoint] = [(0.0, float(values[0])), *((180.0 * i + 60, float(x)) for i, x in enumerate(targets))]
        pid = {
            "id": valve.tag,
            "op": "pid",
            "Kc": _GAINS[point.quantity],
            "Ti": "25min",
            "direct": point.sign < 0,
            "bias": free.pop(valve.tag)[0][1],
            "lo": valve.nominal - 1.2 * valve.swing,
            "hi": valve.nominal + 1.2 * valve.swing,
            "inputs": {"pv": reading, "sp": setpoint},
        }
        loops.append(pid)
    return merged(driven(free, hours), {"custom": loops})


def random_moves(sheet: Sheet, hours: int, reach: float) -> Moves:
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


def check_levels(run: Run, sheet: Sheet) -> Run:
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
