"""A design review: which units stray far from their setpoints when the shift is run."""

import numpy as np

from homeostat_eval._families.brief.grading import TOLERANCES, window_means
from homeostat_eval._families.brief.project import Item, Project
from homeostat_eval._families.brief.scenario import as_scenario
from homeostat_eval._generated.text import rounded
from homeostat_sim import RunError, simulate

_FEWEST = 2  # units on each side of the limit


def straying(project: Project, letter: str) -> tuple[float, list[Item]] | None:
    """A limit, and the level or temperature loops that pass it. None if noise could move a loop across every limit."""
    scenario = as_scenario(project)
    setpoints = {unit["id"]: unit["sp"] for unit in scenario["units"]}
    units = [unit for unit in project.units.values() if unit.letter == letter]
    try:
        run = simulate(scenario, signals=[f"{unit.loop}.cv" for unit in units])
    except RunError:
        return None
    peaks = np.array([abs(window_means(run, f"{unit.loop}.cv") - setpoints[unit.loop]).max() for unit in units])
    ranked = np.sort(peaks)[_FEWEST - 1 : len(peaks) - _FEWEST + 1]
    if len(ranked) < 2:
        return None
    widest = int(np.diff(ranked).argmax())
    limit = rounded(float(ranked[widest : widest + 2].mean()))
    if abs(peaks - limit).min() < TOLERANCES[letter] / 2:
        return None
    return limit, [unit for unit, peak in zip(units, peaks, strict=True) if peak > limit]
