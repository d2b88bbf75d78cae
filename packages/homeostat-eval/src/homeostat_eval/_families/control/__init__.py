"""Design controllers for a known plant, which are then run on hidden plants as built."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from homeostat_eval._families.control.cost import PARTS
from homeostat_eval._families.control.drawing import PLANTS, ControlProblem, as_built, first_that_fits, room, run_with
from homeostat_eval._families.control.eastman import draw_eastman, spoil_eastman
from homeostat_eval._families.control.grading import costs, grade_control
from homeostat_eval._families.control.levels import LEVELS
from homeostat_eval._families.control.request import request, trial_script
from homeostat_eval._families.control.standby import handed_back
from homeostat_eval._families.sections import merged
from homeostat_eval._generated.family import Family, Grade, Instance
from homeostat_eval._generated.text import GUIDE, yaml_text
from homeostat_sim.reading import Document


class Control(Family):
    name = "control"
    version = 3

    def draw(self, level: int, rng: np.random.Generator) -> Instance:
        if rng.random() < LEVELS[level].eastman:
            return draw_eastman(rng)
        return first_that_fits(LEVELS[level], rng, _pose)

    def grade(self, truth: Mapping[str, Any], answer: Document) -> Grade:
        return grade_control(truth, answer)

    def spoil(self, truth: Mapping[str, Any], solution: Mapping[str, Any], degree: float) -> Mapping[str, Any]:
        """The product's temperature is misread."""
        if "shutdown" in truth:
            return spoil_eastman(solution, degree)
        last = [entry for entry in solution["custom"] if entry["id"].startswith("gap_T")][-1]
        custom = [entry | {"bias": 1.5 * degree} if entry is last else entry for entry in solution["custom"]]
        return {**solution, "custom": custom}


def _pose(problem: ControlProblem, rng: np.random.Generator) -> Instance:
    process, present = problem.process, problem.present
    plant = handed_back(problem.plant, present, process.valves)
    hidden = merged(plant, as_built(process, rng, PLANTS))
    now, best = (costs(run_with(hidden, own, list(PARTS)), PARTS) for own in (present, problem.reference))
    truth = {
        "plant": hidden,
        "readable": problem.readable,
        "valves": process.valves,
        "present": now,
        "best": best,
        "shown": problem.shown,
    }
    script = trial_script(PARTS, PLANTS)
    still = {"custom": [{"id": valve, "op": "constant", "value": 50} for valve in process.valves]}
    return Instance(
        title=f"Control a train of {len(process.level.layout.vessels)} vessels",
        request=request(problem, room(now, best)) + GUIDE,
        files={"plant.yaml": yaml_text(plant), "present.yaml": yaml_text(present), "try.py": script},
        truth=truth,
        solution=problem.reference,
        lazy={"the given file": present, "valves that never move": still},
    )


FAMILY = Control()
