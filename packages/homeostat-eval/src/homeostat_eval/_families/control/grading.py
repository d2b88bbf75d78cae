"""Runs an answer's controllers on the hidden plants, and scores their cost on a logarithmic scale."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from homeostat_eval._checks.judge import Verdict
from homeostat_eval._families.control.cost import NAMES, costed
from homeostat_eval._families.sections import entries, lowered, refusal
from homeostat_eval._generated.family import Grade, Panel
from homeostat_eval._generated.text import Floats
from homeostat_eval._scoring.untrusted import run_answer
from homeostat_sim import Run, load
from homeostat_sim.reading import Document

_LISTS = ("units", "custom", "exogenous")
_PLOTTED_EVERY = 3  # minutes


def costs(run: Run, parts: Iterable[str], shutdown: float | None = None) -> dict[str, float]:
    """Each part's mean. A plant that can shut down costs `shutdown` an hour from then on, and nothing else."""
    rows = {part: costed(run, part) for part in parts}
    if shutdown is not None:
        down = np.isnan(sum(rows.values()))
        rows = {part: np.where(down, 0, x) for part, x in rows.items()} | {"cost_shutdowns": shutdown * down}
    return {part: float(x.mean()) for part, x in rows.items()}


def grade_control(truth: Mapping[str, Any], answer: Document) -> Grade:
    _check_alone(truth, answer)
    shown = signals_in(truth["shown"])
    plant = load(_installed(truth["plant"], answer), confine=True)
    parts = [part for part in truth["present"] if part != "cost_shutdowns"]
    run = run_answer(plant, [*parts, *shown])
    own = costs(run, parts, truth.get("shutdown"))
    return grade_costs(truth, own, run.seconds / 3600, {signal: run[signal] for signal in shown}, least=0.0)


def signals_in(panels: Mapping[str, Mapping[str, str]]) -> list[str]:
    return [signal for lines in panels.values() for signal in lines.values()]


def grade_costs(
    truth: Mapping[str, Any], own: Mapping[str, float], hours: Floats, signals: Mapping[str, Floats], least: float
) -> Grade:
    """The present controllers' cost scores 0, and the reference's 1."""
    present, best = truth["present"], truth["best"]
    totals = [sum(each.values()) for each in (own, present, best)]
    score = max(round(math.log(totals[1] / totals[0]) / math.log(totals[1] / totals[2]), 6), least)
    words = "{:.4g} an hour, against {:.4g} with the present controllers and {:.4g} with our best design"
    evidence = [
        Verdict(name, "cost", "PASS" if own[p] <= 1.05 * best[p] else "FAIL", words.format(own[p], present[p], best[p]))
        for p, name in NAMES.items()
        if p in own
    ]
    rows = slice(None, None, _PLOTTED_EVERY)
    panels = [
        Panel(title, hours[rows].tolist(), {label: signals[signal][rows].tolist() for label, signal in lines.items()})
        for title, lines in truth["shown"].items()
    ]
    return Grade(score, f"it costs {words.format(*totals)}", tuple(evidence), tuple(panels))


def _check_alone(truth: Mapping[str, Any], answer: Document) -> None:
    """The answer must load where nothing exists but what it may read. So it can neither see nor move anything else."""
    stand_ins = {"custom": [{"id": name, "op": "constant"} for name in truth["readable"]]}
    alone = load(_installed({"duration": "1h", "dt": "1min", "init": "none"} | stand_ins, answer), confine=True)
    if missing := [valve for valve in truth["valves"] if valve not in alone.signals]:
        fix = "Define a signal under each valve's tag, as present.yaml does."
        raise refusal(answer, "", f"nothing moves {', '.join(missing)}", fix)
    # Beside the plant, a name such as `plant.x` would stand for one of its ports.
    ours = {entry["id"] for section in _LISTS for entry in truth["plant"][section] if "id" in entry}
    if taken := [name for name in alone.signals if "." in name and name.partition(".")[0] in ours]:
        raise refusal(answer, "", f"{taken[0]} belongs to the plant", "Move only the valves.")


def _installed(plant: Mapping[str, Any], answer: Document) -> Document:
    """The answer's entries come first, so that errors keep their lines."""
    models = lowered(answer.data).get("models") or {}
    if not isinstance(models, dict):
        raise refusal(answer, "models", "`models` is not a mapping", "Write each model as `NAME: {...}`.")
    if taken := set(lowered(models)) & set(plant.get("models", ())):
        raise refusal(answer, "models", f"the model {taken.pop()} is the plant's", "Give yours another name.")
    lists = {section: [*entries(answer, section), *plant.get(section, [])] for section in _LISTS}
    return replace(answer, data={**plant, **lists, "models": models | plant.get("models", {})})
