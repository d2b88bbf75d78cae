"""What the true plant is put through: the history that is given, and the trial that is hidden."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from homeostat_eval._families.flowsheet.operation import (
    NOISE,
    Moves,
    check_levels,
    closed_loops,
    driven,
    pick_loops,
    random_moves,
)
from homeostat_eval._families.flowsheet.sheet import Point, Sheet
from homeostat_eval._families.sections import merged
from homeostat_eval._families.twin.levels import TwinLevel
from homeostat_eval._generated.text import Floats
from homeostat_sim import simulate

TRIAL_HOURS = 24
TRIAL_EVERY = 3  # minutes between scored rows


@dataclass(frozen=True)
class History:
    """A row for each minute. `noise` is each instrument's standard deviation."""

    seconds: Floats
    inputs: dict[str, Floats]
    readings: dict[str, Floats]
    noise: dict[str, float]
    controlled: list[Point]


def record_history(sheet: Sheet, points: Sequence[Point], level: TwinLevel) -> History:
    rng, moves = sheet.rng, random_moves(sheet, level.hours, 1)
    controlled, model = pick_loops(sheet, points, level.closed_loops), sheet.scenario(sheet.actual)
    run = check_levels(simulate(merged(model, driven(moves, level.hours))), sheet)
    if controlled:
        operation = closed_loops(sheet, moves, {point: point.signal for point in controlled}, run)
        run = check_levels(simulate(merged(model, operation)), sheet)

    readings, rows = {}, len(run.seconds)
    for point in points:
        values = run[point.signal] + rng.normal(0, NOISE[point.quantity], rows)
        if point.quantity in "AB":
            values[np.arange(rows) % level.analyser_minutes > 0] = np.nan
        for start in rng.integers(60, rows, level.gaps):
            values[start : start + rng.integers(45, 180)] = np.nan
        readings[point.tag] = values.round(3 if point.quantity == "T" else 4)
    inputs = {tag: run[tag].round(4) for tag in sheet.inputs}
    return History(run.seconds, inputs, readings, {p.tag: NOISE[p.quantity] for p in points}, controlled)


def plan_trial(sheet: Sheet, reach: float) -> Moves:
    return random_moves(sheet, TRIAL_HOURS, reach)


def run_trial(sheet: Sheet, values: Mapping[str, float], points: Sequence[Point], trial: Moves) -> dict[str, Floats]:
    run = check_levels(simulate(merged(sheet.scenario(values), driven(trial, TRIAL_HOURS))), sheet)
    return {point.tag: run[point.signal][::TRIAL_EVERY] for point in points}
