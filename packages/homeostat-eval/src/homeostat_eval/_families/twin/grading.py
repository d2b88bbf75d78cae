"""Runs an answer through the hidden trial, and scores its error on a logarithmic scale."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from homeostat_eval._checks.judge import Verdict
from homeostat_eval._families.flowsheet.operation import driven
from homeostat_eval._families.sections import entries, lowered, name_of, refusal
from homeostat_eval._families.twin.experiments import TRIAL_EVERY, TRIAL_HOURS
from homeostat_eval._generated.family import Grade, Panel
from homeostat_eval._generated.text import Floats
from homeostat_eval._scoring.untrusted import run_answer
from homeostat_sim import load
from homeostat_sim.reading import Document

_SET_BY_THE_TRIAL = ("duration", "lanes", "noise_keys", "output", "expect")


def prediction_error(predicted: Floats | float, true: Floats) -> float:
    """The root of the mean square; infinite if a value is missing."""
    with np.errstate(over="ignore"):
        error = float(np.sqrt(np.mean((predicted - true) ** 2)))
    return error if math.isfinite(error) else math.inf


def grade_prediction(truth: Mapping[str, Any], answer: Document) -> Grade:
    plant = load(_on_trial(answer, truth["trial"]), confine=True)
    # Where the answer has an instrument of that name, what it measures is the prediction.
    signals = {tag: plant.instruments[tag].measures if tag in plant.instruments else tag for tag in truth["outputs"]}
    if not (defined := [signal for signal in signals.values() if signal in plant.signals]):
        fix = f"Define each of {', '.join(signals)}."
        raise refusal(answer, "", "the answer defines none of the tags that are scored", fix)
    run, marks, evidence, panels = run_answer(plant, defined), [], [], []
    for tag, output in truth["outputs"].items():
        true, best, linear = np.array(output["values"]), output["best"], output["linear"]
        predicted = run[signals[tag]] if signals[tag] in run else np.full(len(true), np.nan)
        error = prediction_error(predicted, true)
        marks.append(math.log(linear / min(max(error, best), linear)) / math.log(linear / best))
        found = f"off by {error:.3g} {output['unit']}" if math.isfinite(error) else "missing or not finite"
        words = f"{marks[-1]:.2f}: {found}; a linear model is off by {linear:g}, and {best:g} earns full marks"
        evidence.append(Verdict(tag, "prediction", "PASS" if marks[-1] == 1 else "FAIL", words))
        lines = {"truth": true.tolist(), "answer": predicted.tolist()}
        panels.append(Panel(f"{tag} in {output['unit']}: {marks[-1]:.2f}", (run.seconds / 3600).tolist(), lines))
    reason = (
        f"{sum(m > 0 for m in marks)} of {len(marks)} tags beat a linear model, and {marks.count(1)} earn full marks"
    )
    return Grade(float(np.mean(marks)), reason, tuple(evidence), tuple(panels))


def _on_trial(answer: Document, trial: Mapping[str, Any]) -> Document:
    """The answer with the trial's inputs in place of its own. Entries keep their places, so errors keep their lines."""
    ours = driven(trial, TRIAL_HOURS)
    sources = {entry["target"]: entry for entry in ours["exogenous"]}
    exogenous = [sources.pop(name_of(entry), entry) for entry in entries(answer, "exogenous")]
    changes = [entry for entry in entries(answer, "interventions") if str(lowered(entry).get("target")) not in trial]
    data = {name: value for name, value in lowered(answer.data).items() if name not in _SET_BY_THE_TRIAL}
    data |= {
        "duration": ours["duration"],
        "output": {"every": f"{TRIAL_EVERY}min"},
        "exogenous": [*exogenous, *sources.values()],
        "interventions": [*changes, *ours["interventions"]],
    }
    return replace(answer, data=data)
