"""Evaluates checks on a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from homeostat_eval._checks.arguments import require
from homeostat_eval._checks.case import CannotEvaluate, Case
from homeostat_eval._checks.check import Check
from homeostat_eval._checks.expect import read_checks
from homeostat_sim import Run, RunError
from homeostat_sim.reading import Findings, Invalid

Status = Literal["PASS", "FAIL", "ERROR"]


@dataclass(frozen=True)
class Verdict:
    """ERROR means that the check could not be evaluated. `id` is the check's own, or its kind and position."""

    id: str
    kind: str
    status: Status
    evidence: str
    note: str | None = None

    @property
    def holds(self) -> bool:
        return self.status == "PASS"


def judge(run: Run, checks: Iterable[Check] | None = None) -> tuple[Verdict, ...]:
    """One verdict for each check, by default those of the scenario's own `expect`.

    Record every signal for it: `simulate(plant, signals=plant.signals)`. Raises ScenarioError if the scenario's own
    `expect` cannot be read. A check that names something that the plant lacks fails.
    """
    require(run, Run, "simulate")
    if checks is None:
        findings = Findings(run.plant.document)
        checks = read_checks(findings)
        findings.raise_errors()
    case, verdicts = Case(run), {}
    for i, check in sorted(enumerate(checks), key=lambda item: item[1].goes_last):
        verdicts[i] = Verdict(check.id or f"{check.kind}_{i + 1}", check.kind, *_evaluate(check, case), check.note)
    return tuple(verdicts[i] for i in sorted(verdicts))


def _evaluate(check: Check, case: Case) -> tuple[Status, str]:
    if unknown := [bad.reason for bad in check._unknown_names(case.plant)]:
        return "FAIL", "; ".join(dict.fromkeys(unknown))
    try:
        with np.errstate(all="ignore"):  # a runaway plant's numbers may overflow; they then fail their bounds
            holds, evidence = check.evaluate(case.in_lane(check.lane))
    except Invalid as lacking:
        return "FAIL", lacking.reason
    except CannotEvaluate as why:
        return "ERROR", str(why)
    except RunError as failure:
        return "ERROR", f"a twin could not be simulated: {failure.problem.reason}"
    return "PASS" if holds else "FAIL", evidence
