"""Design controllers for a known plant, which are then run on hidden plants as built."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from homeostat_eval._families.control.cost import PARTS, Prices, cost_signals, costed
from homeostat_eval._families.control.design import Design
from homeostat_eval._families.control.eastman import draw_eastman, spoil_eastman
from homeostat_eval._families.control.grading import costs, grade_control
from homeostat_eval._families.control.levels import LEVELS, Level
from homeostat_eval._families.control.model import Model
from homeostat_eval._families.control.present import present_controllers
from homeostat_eval._families.control.process import Process, Product, position
from homeostat_eval._families.control.request import request, trial_script
from homeostat_eval._families.sections import merged
from homeostat_eval._generated.family import Family, Grade, Instance, Rejected
from homeostat_eval._generated.text import Floats, rounded, yaml_text
from homeostat_sim import Options, Run, RunError, simulate
from homeostat_sim.reading import Document

_PLANTS = 12  # as built
_LAYOUTS = 30  # tried for one draw, since most that fail do so at once
_LEAST_ROOM = 2  # the present controllers cost at least this many times as much as the reference
_MOST_SATURATED = 0.06  # the share of time that the present controllers may hold their valves at an end


class Control(Family):
    name = "control"
    version = 2

    def draw(self, level: int, rng: np.random.Generator) -> Instance:
        if rng.random() < LEVELS[level].eastman:
            return draw_eastman(rng)
        for _ in range(_LAYOUTS):
            with suppress(Rejected, RunError):
                return _draw(LEVELS[level], rng)
        raise Rejected("no plant left room for better control")

    def grade(self, truth: Mapping[str, Any], answer: Document) -> Grade:
        return grade_control(truth, answer)

    def spoil(self, truth: Mapping[str, Any], solution: Mapping[str, Any], degree: float) -> Mapping[str, Any]:
        """The product's temperature is misread."""
        if "shutdown" in truth:
            return spoil_eastman(solution, degree)
        last = [entry for entry in solution["custom"] if entry["id"].startswith("gap_T")][-1]
        custom = [entry | {"bias": 1.5 * degree} if entry is last else entry for entry in solution["custom"]]
        return {**solution, "custom": custom}


def _draw(level: Level, rng: np.random.Generator) -> Instance:
    process = Process.draw(level, rng)
    model = Model(process)
    steady = model.steady()
    values = dict(zip(model.states, steady.tolist(), strict=False))
    products = process.products(values)
    present, plant = present_controllers(process, model, steady, products), process.scenario(values, products)
    watched = [*map(position, process.valves), *(point.signal for point in process.limited)]
    practice = merged(plant, _as_built(process, rng))
    before = _run(practice, present, watched)
    if _saturated(process, before).mean() > _MOST_SATURATED:
        raise Rejected("the valves are too small for the grades")
    reference = Design(process, model, steady, products).controllers()
    prices = Prices.suiting(process, _run(practice, reference, watched), before)

    plant = merged(plant, cost_signals(process, products, prices))
    hidden = merged(plant, _as_built(process, rng))
    now, best = (costs(_run(hidden, controllers, list(PARTS)), PARTS) for controllers in (present, reference))
    if (ratio := sum(now.values()) / sum(best.values())) < _LEAST_ROOM:
        raise Rejected("the present controllers are nearly as good as the reference")
    truth = {
        "plant": hidden,
        "readable": [*process.noise, *(name for product in products for name in (product.order, product.target))],
        "valves": process.valves,
        "present": now,
        "best": best,
        "shown": _shown(process, products),
    }
    script = trial_script(PARTS, _PLANTS)
    still = {"custom": [{"id": valve, "op": "constant", "value": 50} for valve in process.valves]}
    return Instance(
        title=f"Control a train of {len(level.layout.vessels)} vessels",
        request=request(process, products, prices, _PLANTS, ratio),
        files={"plant.yaml": yaml_text(plant), "present.yaml": yaml_text(present), "try.py": script},
        truth=truth,
        solution=reference,
        lazy={"the given file": present, "valves that never move": still},
    )


def _as_built(process: Process, rng: np.random.Generator) -> dict[str, Any]:
    """A lane for each plant, and a seed for their disturbances."""
    changes = [
        {
            "at": 0,
            "target": process.sheet.address(name),
            "value": rounded(value * np.exp(rng.normal(0, process.level.tolerance)), 4),
            "lanes": [lane],
        }
        for lane in range(_PLANTS)
        for name, value in process.sheet.actual.items()
        if value
    ]
    return {"seed": int(rng.integers(2**62)), "lanes": _PLANTS, "interventions": changes}


def _run(plant: Mapping[str, Any], controllers: Mapping[str, Any], signals: Sequence[str]) -> Run:
    return simulate(merged(controllers, plant), signals=signals, options=Options(threads=1))


def _saturated(process: Process, run: Run) -> Floats:
    positions = np.array([costed(run, position(valve)) for valve in process.valves])
    return np.asarray(((positions <= 2) | (positions >= 100)).mean(axis=(1, 2)))


def _shown(process: Process, products: Sequence[Product]) -> dict[str, dict[str, str]]:
    """The signals of each panel of the plot."""
    shown = {f"{p.point.meaning}, {p.point.unit}": {"target": p.target, "answer": p.point.signal} for p in products}
    shown |= {f"{point.meaning}, {point.unit}": {"answer": point.signal} for point in process.limited}
    return shown | {f"{valve}, %": {"answer": position(valve)} for valve in process.valves}


FAMILY = Control()
