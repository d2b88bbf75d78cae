"""Runs a scenario's own checks, and looks for symptoms that no check asks about."""

from dataclasses import dataclass, replace

from homeostat_eval._checks.expect import Scenario, validate
from homeostat_eval._checks.judge import Verdict, judge
from homeostat_eval._symptoms.find import Symptom, symptoms
from homeostat_sim import Options, Plant, Problem, Run, RunError, simulate

# These keep the search for symptoms cheap next to the run itself. A twin is the run again without one fault.
_MAX_LANES, _MAX_TWINS, _MAX_TWIN_STEPS = 4, 20, 50_000_000


@dataclass(frozen=True)
class Diagnosis:
    """With `errors`, the scenario is invalid or did not run. `skipped` says where no symptom was looked for."""

    plant: Plant | None
    errors: tuple[Problem, ...]
    warnings: tuple[Problem, ...]
    checks: tuple[Verdict, ...] = ()
    symptoms: tuple[Symptom, ...] = ()
    skipped: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether it ran and every check holds. Symptoms do not count."""
        return not self.errors and all(check.holds for check in self.checks)


def diagnose(scenario: "Scenario | Plant", *, confine: bool = False, options: Options | None = None) -> Diagnosis:
    """Validate a scenario, run it, judge its `expect`, and point out what looks wrong. Never raises for it."""
    found = validate(scenario, confine=confine)
    result = Diagnosis(found.plant, found.errors, found.warnings)
    if found.errors or found.plant is None:
        return result
    try:
        run = simulate(found.plant, signals=found.plant.signals, options=options)
    except RunError as failure:
        return replace(result, errors=(failure.problem,))
    warnings = tuple(dict.fromkeys([*found.warnings, *run.warnings]))
    return Diagnosis(found.plant, (), warnings, judge(run, found.checks), *_find_symptoms(run))


def _find_symptoms(run: Run) -> tuple[tuple[Symptom, ...], tuple[str, ...]]:
    plant = run.plant
    twins = max(min(_MAX_TWINS, int(_MAX_TWIN_STEPS * plant.dt / (plant.duration + plant.burn_in))), 1)
    found: list[Symptom] = []
    skipped, untested = [], 0
    for lane in range(min(plant.lanes, _MAX_LANES)):
        faults = [fault for fault in plant.faults if lane in fault.lanes]
        try:
            for symptom in symptoms(run.lane(lane), faults[:twins]):
                found.append(symptom)
        except RunError as failure:
            skipped.append(f"Without one of its faults, lane {lane} does not run: {failure.problem.reason}.")
        untested, twins = untested + len(faults[twins:]), max(twins - len(faults), 0)
    if untested:
        skipped.append(f"{untested:,} of the faults were not tested for visibility; a `visible` check tests any.")
    if plant.lanes > _MAX_LANES:
        skipped.append(f"Only the first {_MAX_LANES} lanes were examined.")
    return tuple(found), tuple(skipped)
