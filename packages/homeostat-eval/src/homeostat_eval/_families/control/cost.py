"""What running the plant costs, as signals of its scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from homeostat_eval._families.control.design import MOVE_WEIGHT
from homeostat_eval._families.control.process import FREE_HOURS, Process, Product, delayed, position
from homeostat_eval._generated.text import Floats, rounded
from homeostat_sim import Run

PARTS = {"cost_off_spec": "off-spec product", "cost_energy": "energy", "cost_travel": "travel", "cost_trips": "trips"}
NAMES = PARTS | {"cost_running": "running", "cost_shutdowns": "shutdowns"}  # with those of Tennessee Eastman
OFF_SPEC, ENERGY, TRIP = 100, 1, 2000  # for an hour: at the tolerance, of a valve at 50 %, and outside a limit
_MARGIN = 0.3  # of a limit, as a share of the range that sound controllers use


@dataclass(frozen=True)
class Prices:
    """`travel` is for each % that a valve moves. `limits` are low and high, by tag."""

    travel: Mapping[str, float]
    limits: Mapping[str, tuple[float, float]]

    @classmethod
    def suiting(cls, process: Process, reference: Run, present: Run) -> "Prices":
        """Prices at which the reference moves its valves about as much as pays, and limits that both runs keep."""
        moves = {tag: abs(np.diff(costed(reference, position(tag)))).mean() for tag in process.valves}
        least = np.median(list(moves.values()))
        # For normal moves of mean size m, the reference's penalty is its weight times m^2 pi / 2. This is its slope.
        travel = {tag: rounded(OFF_SPEC / 60 * MOVE_WEIGHT * np.pi * max(m, least), 2) for tag, m in moves.items()}
        limits = {}
        for point in process.limited:
            values = np.array([costed(run, point.signal) for run in (reference, present)])
            margin = _MARGIN * np.ptp(values)
            limits[point.tag] = (rounded(max(values.min() - margin, 0.1)), rounded(values.max() + margin))
        return cls(travel, limits)


def costed(run: Run, signal: str) -> Floats:
    """The part of a run that counts, as [lane, minute]."""
    return np.array([run.lane(i)[signal][60 * FREE_HOURS :] for i in range(run.plant.lanes)])


def cost_signals(process: Process, products: Sequence[Product], prices: Prices) -> dict[str, Any]:
    """Each is a rate, for an hour."""
    now = {tag: position(tag) for tag in process.valves}
    signals = {point.state: point.signal for point in process.points}
    terms = {
        "cost_off_spec": [f"{OFF_SPEC} * (({p.point.state} - {p.target}) / {p.tolerance}) ** 2" for p in products],
        "cost_energy": [f"{ENERGY} * ({now[tag]} / 50) ** 2" for tag in now if not tag.startswith("L")],
        "cost_travel": [f"60 * {prices.travel[tag]} * abs({x} - last_{x})" for tag, x in now.items()],
        "cost_trips": [
            f"{TRIP} * ({p.state} < {prices.limits[p.tag][0]} or {p.state} > {prices.limits[p.tag][1]})"
            for p in process.limited
        ],
        "cost": list(PARTS),
    }
    custom = [delayed(f"last_{x}", x, 1) for x in now.values()]
    for name, each in terms.items():
        formula = " + ".join(each)
        used = [word for word in compile(formula, name, "eval").co_names if word != "abs"]
        inputs = {word: signals.get(word, word) for word in used}
        custom.append({"id": name, "op": "formula", "formula": formula, "inputs": inputs})
    return {"custom": custom}
