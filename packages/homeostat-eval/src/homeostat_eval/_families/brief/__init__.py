"""Turn a project's papers, with their amendments, into a scenario."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from homeostat_eval._families.brief.amendments import amend
from homeostat_eval._families.brief.first_issue import draw_project
from homeostat_eval._families.brief.grading import TOLERANCES, grade_brief, window_means
from homeostat_eval._families.brief.levels import LEVELS
from homeostat_eval._families.brief.papers import papers, request
from homeostat_eval._families.brief.scenario import RUN, as_scenario
from homeostat_eval._generated.family import Family, Grade, Instance, Rejected
from homeostat_eval._generated.text import GUIDE, rounded
from homeostat_sim import Run, RunError, load, simulate
from homeostat_sim.reading import Document

_NOT_SETTINGS = ("id", "template", "sp", "mode")  # the last two show in the behaviour, however they were set
_TRAVEL = (5, 95)  # a valve beyond these would make small slips matter


class Brief(Family):
    name = "brief"

    def draw(self, level: int, rng: np.random.Generator) -> Instance:
        settings = LEVELS[level]
        first = draw_project(settings, rng)
        if not first.is_sound():
            raise Rejected("the first design does not work")
        final, amendments = amend(first, settings, rng)
        solution = as_scenario(final)
        plant = load(solution)
        try:
            run = simulate(
                plant, signals=[x for loop in plant.loops.values() for x in (loop.true_value, str(loop.valve))]
            )
        except RunError as failure:
            raise Rejected(failure.problem.reason) from None
        bare = [{"id": unit["id"], "template": unit["template"]} for unit in solution["units"]]
        return Instance(
            title=f"Build a plant of {len(bare)} units from its papers",
            request=request(final) + GUIDE,
            files=papers(first, amendments, settings, rng),
            truth={"run": RUN, "units": {unit["id"]: _expected(unit, run) for unit in solution["units"]}},
            solution=solution,
            lazy={"every unit, with its defaults": {"units": bare}},
        )

    def grade(self, truth: Mapping[str, Any], answer: Document) -> Grade:
        return grade_brief(truth, answer)

    def spoil(self, truth: Mapping[str, Any], solution: Mapping[str, Any], degree: float) -> Mapping[str, Any]:
        """A share of the units, from the last on, get a wrong setpoint and integral time."""
        units = solution["units"]
        kept = len(units) - math.ceil(degree * len(units))
        spoilt = [unit | {"sp": 1.05 * unit["sp"], "Ti": 1.5 * unit["Ti"]} for unit in units[kept:]]
        return {**solution, "units": [*units[:kept], *spoilt]}


def _expected(unit: Mapping[str, Any], run: Run) -> dict[str, Any]:
    loop = run.plant.loops[unit["id"]]
    valve, letter = str(loop.valve), loop.id[0]
    if run[valve].min() < _TRAVEL[0] or run[valve].max() > _TRAVEL[1]:
        raise Rejected("a valve comes near its end")
    tolerances = {
        loop.true_value: TOLERANCES[letter] * (unit["sp"] if letter == "F" else 1),
        valve: TOLERANCES["valve"],
    }
    return {
        "template": unit["template"],
        "keys": {name: value for name, value in unit.items() if name not in _NOT_SETTINGS},
        "alarm": next((alarm.above for alarm in run.plant.alarms if alarm.signal == loop.reading), None),
        "signals": {
            name: {"tolerance": rounded(x), "means": [rounded(mean, 5) for mean in window_means(run, name)]}
            for name, x in tolerances.items()
        },
    }


FAMILY = Brief()
