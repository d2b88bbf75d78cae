"""Checks each unit of an answer: its settings, and how it behaves."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from homeostat_eval._checks.judge import Verdict
from homeostat_eval._families.sections import lowered
from homeostat_eval._generated.family import Grade, Panel
from homeostat_eval._generated.text import Floats
from homeostat_eval._scoring.untrusted import run_answer
from homeostat_sim import Plant, Run, RunError, load
from homeostat_sim.reading import Document

SETTING_TOLERANCE = 0.005
TOLERANCES = {"F": 0.01, "L": 1, "T": 0.2, "valve": 1}  # a share of the design flow, % of level, K and % of travel
WINDOW_MINUTES = 10
_SET_BY_US = ("lanes", "noise_keys", "expect", "init")


def window_means(run: Run, signal: str) -> Floats:
    return np.asarray(run[signal].reshape(-1, WINDOW_MINUTES).mean(axis=1))


def grade_brief(truth: Mapping[str, Any], answer: Document) -> Grade:
    data = {name: value for name, value in lowered(answer.data).items() if name not in _SET_BY_US}
    plant = load(replace(answer, data=data | truth["run"]), confine=True)
    signals = [name for unit in truth["units"].values() for name in unit["signals"] if name in plant.signals]
    try:
        run, failure = run_answer(plant, signals) if signals else None, "it is missing"
    except RunError as error:
        if error.problem.code == "limit":
            raise
        # Its settings may still be right.
        run, failure = None, f"the plant does not run: {error.problem.reason}"
    evidence, panels = [], []
    for loop, unit in truth["units"].items():
        evidence.append(_verdict(loop, "settings", list(_wrong_settings(plant, loop, unit))))
        wrong = []
        for name, expected in unit["signals"].items():
            if run is None or name not in run:
                wrong = [failure]
                break
            means, hours = window_means(run, name), (run.seconds[::WINDOW_MINUTES] / 3600).tolist()
            gaps = np.nan_to_num(abs(means - expected["means"]), nan=np.inf)
            if gaps.max() > expected["tolerance"]:
                worst = f"{gaps.max():.3g} at {hours[gaps.argmax()]:.1f} h"
                wrong.append(f"{name} is off by {worst}, where {expected['tolerance']:g} is allowed")
            title = f"{name}: {'off' if gaps.max() > expected['tolerance'] else 'within tolerance'}"
            panels.append(Panel(title, hours, {"truth": expected["means"], "answer": means.tolist()}))
        evidence.append(_verdict(loop, "behaviour", wrong))
    settings, behaviour = (sum(verdict.holds for verdict in evidence[i::2]) for i in (0, 1))
    reason = f"of {len(truth['units'])} units, {settings} have the right settings and {behaviour} behave as they should"
    panels.sort(key=lambda panel: panel.title.endswith("tolerance"))
    return Grade((settings + behaviour) / len(evidence), reason, tuple(evidence), tuple(panels))


def _verdict(loop: str, kind: str, wrong: list[str]) -> Verdict:
    return Verdict(f"{loop} {kind}", kind, "FAIL" if wrong else "PASS", "; ".join(wrong) or "as in the papers")


def _wrong_settings(plant: Plant, loop: str, expected: Mapping[str, Any]) -> Iterator[str]:
    if loop not in plant.units or loop not in plant.loops or plant.units[loop].template != expected["template"]:
        yield f"there is no such {expected['template']}"
        return
    # The tuning in force, in case a rule or a regime set it.
    found = dict(plant.units[loop].parameters) | {x: plant.initial.get(f"{loop}.pid.{x}", 0) for x in ("Kc", "Ti")}
    for name, value in expected["keys"].items():
        if name not in found or not _close(found[name], value):
            yield f"{name} is {_shown(found.get(name, np.nan))}, not {_shown(value)}"
    limits = [alarm.above for alarm in plant.alarms if alarm.signal == plant.loops[loop].reading and alarm.above]
    if expected["alarm"] is not None and not any(_close(limit, expected["alarm"]) for limit in limits):
        yield f"no alarm on its reading is above {expected['alarm']:.4g}"


def _close(found: Any, expected: Any) -> bool:
    return bool(np.allclose(found, expected, rtol=SETTING_TOLERANCE, atol=1e-9))


def _shown(value: Any) -> str:
    return " to ".join(f"{x:.4g}" for x in np.atleast_1d(value))
