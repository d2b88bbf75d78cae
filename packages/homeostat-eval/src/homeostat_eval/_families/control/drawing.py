"""Draws a plant with its present controllers, its cost and our best design for it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from homeostat_eval._families.control.cost import Prices, cost_signals, costed
from homeostat_eval._families.control.design import Design
from homeostat_eval._families.control.levels import ControlLevel
from homeostat_eval._families.control.model import Model
from homeostat_eval._families.control.present import present_controllers
from homeostat_eval._families.control.process import Process, Product, position
from homeostat_eval._families.sections import merged
from homeostat_eval._generated.family import Instance, Rejected
from homeostat_eval._generated.text import Floats, rounded
from homeostat_sim import Options, Run, RunError, simulate

PLANTS = 12  # as built
_LAYOUTS = 30  # tried for one draw, since most that fail do so at once
_LEAST_ROOM = 2  # the present controllers cost at least this many times as much as the reference
_MOST_SATURATED = 0.06  # the share of time that the present controllers may hold their valves at an end


@dataclass(frozen=True)
class ControlProblem:
    """`plant` is the scenario as designed, with its cost and without controllers."""

    process: Process
    products: Sequence[Product]
    prices: Prices
    plant: Mapping[str, Any]
    present: Mapping[str, Any]
    reference: Mapping[str, Any]

    @classmethod
    def draw(cls, level: ControlLevel, rng: np.random.Generator) -> "ControlProblem":
        process = Process.draw(level, rng)
        model = Model(process)
        steady = model.steady()
        values = dict(zip(model.states, steady.tolist(), strict=False))
        products = process.products(values)
        present, plant = present_controllers(process, model, steady, products), process.scenario(values, products)
        watched = [*map(position, process.valves), *(point.signal for point in process.limited)]
        practice = merged(plant, as_built(process, rng, PLANTS))
        before = run_with(practice, present, watched)
        if _saturated(process, before).mean() > _MOST_SATURATED:
            raise Rejected("the valves are too small for the grades")
        reference = Design(process, model, steady, products).controllers()
        prices = Prices.suiting(process, run_with(practice, reference, watched), before)
        plant = merged(plant, cost_signals(process, products, prices))
        return cls(process, products, prices, plant, present, reference)

    @property
    def readable(self) -> list[str]:
        orders = (name for product in self.products for name in (product.order, product.target))
        return [*self.process.noise, *orders]

    @property
    def shown(self) -> dict[str, dict[str, str]]:
        """The signals of each panel of the plot."""
        shown = {
            f"{p.point.meaning}, {p.point.unit}": {"target": p.target, "answer": p.point.signal} for p in self.products
        }
        shown |= {f"{point.meaning}, {point.unit}": {"answer": point.signal} for point in self.process.limited}
        return shown | {f"{valve}, %": {"answer": position(valve)} for valve in self.process.valves}


def first_that_fits(
    level: ControlLevel, rng: np.random.Generator, pose: Callable[[ControlProblem, np.random.Generator], Instance]
) -> Instance:
    """Draw problems until `pose` makes a task of one."""
    for _ in range(_LAYOUTS):
        with suppress(Rejected, RunError):
            return pose(ControlProblem.draw(level, rng), rng)
    raise Rejected("no plant left room for better control")


def room(present: Mapping[str, float], best: Mapping[str, float]) -> float:
    """How many times as much the present controllers cost as the reference. Raises Rejected if that is little."""
    if (ratio := sum(present.values()) / sum(best.values())) < _LEAST_ROOM:
        raise Rejected("the present controllers are nearly as good as the reference")
    return ratio


def as_built(process: Process, rng: np.random.Generator, plants: int) -> dict[str, Any]:
    """A lane for each plant, and a seed for their disturbances."""
    changes = [
        {
            "at": 0,
            "target": process.sheet.address(name),
            "value": rounded(value * np.exp(rng.normal(0, process.level.tolerance)), 4),
            "lanes": [lane],
        }
        for lane in range(plants)
        for name, value in process.sheet.actual.items()
        if value
    ]
    return {"seed": int(rng.integers(2**62)), "lanes": plants, "interventions": changes}


def run_with(plant: Mapping[str, Any], controllers: Mapping[str, Any], signals: Sequence[str]) -> Run:
    return simulate(merged(controllers, plant), signals=signals, options=Options(threads=1))


def _saturated(process: Process, run: Run) -> Floats:
    positions = np.array([costed(run, position(valve)) for valve in process.valves])
    return np.asarray(((positions <= 2) | (positions >= 100)).mean(axis=(1, 2)))
