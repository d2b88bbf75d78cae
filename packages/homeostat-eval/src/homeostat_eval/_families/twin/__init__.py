"""Model a plant from its history, well enough to predict it on inputs that were never seen."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from homeostat_eval._families.flowsheet import operation
from homeostat_eval._families.flowsheet.layout import build_sheet
from homeostat_eval._families.flowsheet.sheet import Point
from homeostat_eval._families.sections import merged
from homeostat_eval._families.twin import experiments
from homeostat_eval._families.twin.fitting import fit_linear, fit_parameters
from homeostat_eval._families.twin.grading import grade_prediction, prediction_error
from homeostat_eval._families.twin.levels import LEVELS
from homeostat_eval._families.twin.request import request
from homeostat_eval._generated.family import Family, Grade, Instance, Rejected
from homeostat_eval._generated.text import GUIDE, csv_text, rounded, yaml_text
from homeostat_sim import RunError
from homeostat_sim.reading import Document

_LUCK = 2  # another sound fit may err this many times as much as the reference
_FLOOR = 0.25  # of an instrument's noise: no answer needs to be closer
_LEAST_ROOM = 4  # a tag is scored only if a linear model errs this many times as much as full marks allow


class Twin(Family):
    name = "twin"

    def draw(self, level: int, rng: np.random.Generator) -> Instance:
        try:
            return _draw(level, rng)
        except RunError as failure:
            raise Rejected(failure.problem.reason) from None

    def grade(self, truth: Mapping[str, Any], answer: Document) -> Grade:
        return grade_prediction(truth, answer)

    def spoil(self, truth: Mapping[str, Any], solution: Mapping[str, Any], degree: float) -> Mapping[str, Any]:
        spoilt = deepcopy(dict(solution))
        values = spoilt["models"]["process"]["parameters"]
        for i, name in enumerate(values):
            values[name] *= 1 + (-1) ** i * 0.1 * degree**2
        return spoilt


def _draw(level: int, rng: np.random.Generator) -> Instance:
    settings = LEVELS[level]
    sheet = build_sheet(settings.layout, rng)
    points = operation.place_instruments(sheet, settings.measured)
    trial = experiments.plan_trial(sheet, settings.reach)
    true = experiments.run_trial(sheet, sheet.actual, points, trial)
    history = experiments.record_history(sheet, points, settings)
    fitted = fit_parameters(sheet, points, history)
    reference = experiments.run_trial(sheet, fitted, points, trial)
    linear, outputs = fit_linear(history, operation.sampled(trial, experiments.TRIAL_HOURS)), {}
    for point in points:
        tag = point.tag
        best = max(_LUCK * prediction_error(reference[tag], true[tag]), _FLOOR * history.noise[tag])
        guesses = (linear[tag][:: experiments.TRIAL_EVERY], float(np.nanmean(history.readings[tag])))
        plain = min(prediction_error(guess, true[tag]) for guess in guesses)
        if plain >= _LEAST_ROOM * best:
            values = [rounded(x, 7) for x in true[tag]]
            outputs[tag] = {"unit": point.unit, "linear": rounded(plain), "best": rounded(best), "values": values}
    if len(outputs) < max(2, 0.6 * len(points)):
        raise Rejected("a linear model is nearly as good as the reference")

    inputs = operation.replayed(sheet, settings.hours)
    means = {tag: rounded(float(np.nanmean(history.readings[tag]))) for tag in outputs}
    starter = merged(inputs, {"custom": [{"id": tag, "op": "constant", "value": x} for tag, x in means.items()]})
    export = csv_text(history.seconds, history.inputs | history.readings)
    return Instance(
        title=f"Model a train of {len(settings.layout.vessels)} vessels from its history",
        request=request(sheet, points, list(outputs), history, settings) + GUIDE,
        files={operation.HISTORY: export, "start.yaml": yaml_text(starter)},
        truth={"trial": trial, "outputs": outputs},
        solution=merged(inputs, sheet.scenario(fitted), _named(points)),
        lazy={"the given file": starter, "a replay of the history": merged(inputs, _replay(history, list(outputs)))},
    )


def _named(points: list[Point]) -> dict[str, Any]:
    return {"exogenous": [{"target": point.tag, "from": point.signal} for point in points]}


def _replay(history: experiments.History, tags: list[str]) -> dict[str, Any]:
    """The readings as tables of time, since an answer can read no file."""
    custom: list[dict[str, Any]] = [{"id": "now", "op": "clock"}]
    for tag in tags:
        rows = np.flatnonzero(np.isfinite(history.readings[tag]))
        rows = rows[:: len(rows) // 40]
        table = {"x": history.seconds[rows].tolist(), "y": history.readings[tag][rows].round(3).tolist()}
        custom.append({"id": tag, "op": "table", "inputs": {"u": "now"}} | table)
    return {"custom": custom}


FAMILY = Twin()
