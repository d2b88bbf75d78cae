"""Scores claimed faults against the true ones, each as a curve of size against time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from homeostat_eval._checks.judge import Status, Verdict
from homeostat_eval._families.diagnose.sites import HOURS, Fault, Site
from homeostat_eval._families.flowsheet.sheet import PLANT
from homeostat_eval._families.sections import entries, refusal
from homeostat_eval._generated.family import Grade, Panel
from homeostat_eval._generated.text import Floats
from homeostat_eval._scoring.untrusted import run_answer
from homeostat_sim import load
from homeostat_sim.reading import Document

NO_CREDIT, FULL_CREDIT = 0.3, 0.8  # overlaps
_MINUTES = 10
_TIMES = np.arange(0, 60 * HOURS, _MINUTES) / 60
_OFFSETS_AND_GAINS = ("sensor_bias", "sensor_drift", "sensor_gain")
_MOST_ENTRIES = 1000
_NOTHING = 1e-9


def as_json(fault: Fault) -> list[Any]:
    return [fault.site.kind, fault.site.place, fault.size, fault.at, fault.over, fault.until]


def from_json(values: Sequence[Any]) -> Fault:
    return Fault(Site(*values[:2]), *values[2:])


def overlap(a: Floats, b: Floats) -> float:
    """The area under both curves, over the area under either."""
    both = np.where(np.sign(a) == np.sign(b), np.minimum(abs(a), abs(b)), 0).sum()
    with np.errstate(over="ignore"):  # an absurd claim has no overlap
        return float(both / (abs(a).sum() + abs(b).sum() - both))


def grade_diagnosis(truth: Mapping[str, Any], answer: Document) -> Grade:
    """Each entry of `faults` is a true fault, followed by those that the data cannot tell from it."""
    claims, unheard_of = _claims(truth, answer)
    faults, sites = [[from_json(each) for each in alike] for alike in truth["faults"]], list(claims)
    overlaps = np.zeros((len(faults), len(sites)))
    for i, alike in enumerate(faults):
        for fault in (fault for fault in alike if fault.site in claims):
            overlaps[i, sites.index(fault.site)] = overlap(fault.course(_TIMES), claims[fault.site])
    credits = np.clip((overlaps - NO_CREDIT) / (FULL_CREDIT - NO_CREDIT), 0, 1)
    # The overlaps only break ties, so that a poor claim is still shown beside its fault.
    pairs = zip(*linear_sum_assignment(credits + 1e-9 * overlaps, maximize=True), strict=True)
    matched = {int(i): int(j) for i, j in pairs if overlaps[i, j] > 0}

    evidence, panels = [], []
    for i, alike in enumerate(faults):
        shown, words, claimed = alike[0], "missed", np.zeros(len(_TIMES))
        if (j := matched.get(i)) is not None:
            shown, claimed = next(fault for fault in alike if fault.site == sites[j]), claims[sites[j]]
            other = "" if shown is alike[0] else f", claimed as {shown.site}, which the data cannot tell from it"
            words = f"{credits[i, j]:.2f}: an overlap of {overlaps[i, j]:.2f}{other}"
        status: Status = "PASS" if j is not None and credits[i, j] == 1 else "FAIL"
        evidence.append(Verdict(str(alike[0].site), "fault", status, f"{words}; it was {_described(alike[0])}"))
        panels.append(_panel(str(shown.site), shown.course(_TIMES), claimed))
    false = [site for j, site in enumerate(sites) if j not in matched.values()]
    evidence += [Verdict(str(name), "false_alarm", "FAIL", "no such fault") for name in (*false, *unheard_of)]
    panels += [_panel(f"{site}: a false alarm", 0 * _TIMES, claims[site]) for site in false]
    credit, claimed_faults = float(sum(credits[pair] for pair in matched.items())), len(claims) + len(unheard_of)
    reason = f"it finds {len(matched)} of {len(faults)} faults; it claims {claimed_faults}, which earn {credit:.1f}"
    return Grade(2 * credit / (len(faults) + claimed_faults), reason, tuple(evidence), tuple(panels))


def _described(fault: Fault) -> str:
    growth = f" over {fault.over:g} h" if fault.over else ""
    end = f" until {fault.until:.1f} h" if fault.until else ""
    return f"{fault.size:+.3g} from {fault.at:.1f} h{growth}{end}"


def _panel(title: str, true: Floats, claimed: Floats) -> Panel:
    return Panel(title, _TIMES.tolist(), {"truth": true.tolist(), "answer": claimed.tolist()})


def _claims(truth: Mapping[str, Any], answer: Document) -> tuple[dict[Site, Floats], list[str]]:
    """The curve at each site that the answer changes, and what else it claims.

    The simulator reads them, so every spelling of a curve is the same. It runs a stand-in for the plant, which shows
    each parameter, and whose instruments measure 0 in one run and 1 in another.
    """
    interventions, names = entries(answer, "interventions"), truth["parameters"]
    if len(interventions) > _MOST_ENTRIES:
        raise refusal(answer, "interventions", f"there are over {_MOST_ENTRIES:,} entries", "Use fewer.")
    model = {"parameters": names, "signals": {f"{name}_shown": name for name in truth["conditions"]}}
    runs = []
    for measured in (0, 1):
        data = {
            "duration": f"{HOURS}h",
            "dt": "1min",
            "init": "none",
            "output": {"every": f"{_MINUTES}min"},
            "models": {"stand_in": model},
            "units": [{"id": PLANT, "template": "stand_in"}],
            "custom": [{"id": "_measured", "op": "constant", "value": measured}],
            "instruments": [
                {"tag": tag, "measures": "_measured", "sensor": "ideal", "span": [-1e6, 1e6]} for tag in truth["tags"]
            ],
            "interventions": interventions,
        }
        plant = load(replace(answer, data=data), confine=True)
        runs.append(run_answer(plant, plant.signals))
    curves = {Site("parameter", name): runs[0][f"{PLANT}.{name}_shown"] for name in truth["conditions"]}
    others = {f"{f.part} {f.kind}": f.part for f in plant.faults if f.kind not in _OFFSETS_AND_GAINS}
    for tag in (tag for tag in truth["tags"] if tag not in others.values()):
        curves |= {Site("offset", tag): runs[0][tag], Site("gain", tag): runs[1][tag] - runs[0][tag]}
    # What holds from the start is the plant as built.
    changes = {site: curve - curve[0] for site, curve in curves.items()}
    sites = {str(site) for site in curves}
    elsewhere = dict.fromkeys(change.target for change in plant.changes if change.at and change.target not in sites)
    return {site: curve for site, curve in changes.items() if abs(curve).max() > _NOTHING}, [*others, *elsewhere]
