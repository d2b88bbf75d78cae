"""Run a plant live for a day, with no model and no second try. The answer is the log of moves."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from homeostat_eval._families.control.cost import PARTS
from homeostat_eval._families.control.drawing import ControlProblem, as_built, first_that_fits, room, run_with
from homeostat_eval._families.control.levels import LEVELS
from homeostat_eval._families.control.process import position
from homeostat_eval._families.operate.grading import grade_log, replay
from homeostat_eval._families.operate.live import MINUTES, Move, operable
from homeostat_eval._families.operate.request import request
from homeostat_eval._families.sections import merged
from homeostat_eval._generated.family import Grade, Instance, LiveFamily
from homeostat_eval._generated.text import GUIDE, yaml_text
from homeostat_sim.reading import Document


class Operate(LiveFamily):
    name = "operate"

    def draw(self, level: int, rng: np.random.Generator) -> Instance:
        return first_that_fits(LEVELS[level], rng, self._pose)

    def grade(self, truth: Mapping[str, Any], answer: Document) -> Grade:
        return grade_log(truth, answer)

    def serve(self, truth: Mapping[str, Any], folder: Path, log: Path) -> AbstractContextManager[None]:
        from homeostat_eval._families.operate.server import serving  # grading needs no Unix

        return serving(truth, folder, log)

    def spoil(self, truth: Mapping[str, Any], solution: Mapping[str, Any], degree: float) -> Mapping[str, Any]:
        """The last valve, which sets the product's temperature, is too far open."""
        last = truth["valves"][-1]
        moves = [{"valves": m["valves"] | {last: m["valves"][last] + 15 * degree}} for m in solution["moves"]]
        return {**solution, "moves": moves}

    def _pose(self, problem: ControlProblem, rng: np.random.Generator) -> Instance:
        valves = problem.process.valves
        hidden = merged(problem.plant, as_built(problem.process, rng, 1))
        truth: dict[str, Any] = {
            "serial": f"no-{rng.bytes(8).hex()}",
            "plant": operable(hidden, problem.present, valves, list(PARTS)),
            "readable": problem.readable,
            "valves": valves,
            "parts": list(PARTS),
            "shown": problem.shown,
        }
        # Noise and disturbances do not depend on the moves, so the reference's log does what its controllers did.
        run = run_with(hidden, problem.reference, [position(valve) for valve in valves])
        positions = np.column_stack([run[position(valve)][:MINUTES] for valve in valves]).round(3).tolist()
        moves: list[Move] = [{"valves": dict(zip(valves, row, strict=True))} for row in positions]
        truth["present"], truth["best"] = replay(truth, []).finish(), replay(truth, moves).finish()
        still = [{"valves": dict.fromkeys(valves, 50)}] * MINUTES
        return Instance(
            title=f"Run a train of {len(problem.process.level.layout.vessels)} vessels for a day",
            request=request(problem, room(truth["present"], truth["best"]), self.threshold) + GUIDE,
            files={
                "plant.py": files(__package__).joinpath("client.py").read_text("utf-8"),
                "present.yaml": yaml_text(problem.present),
            },
            truth=truth,
            solution={"plant": truth["serial"], "moves": moves},
            lazy={"doing nothing": {"moves": []}, "valves that never move": {"moves": still}},
        )


FAMILY = Operate()
