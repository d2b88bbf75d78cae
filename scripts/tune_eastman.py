"""Tunes the reference controllers of the Tennessee Eastman tasks, by CMA-ES.

    uv run --with cma python scripts/tune_eastman.py GENERATIONS

Each generation meets a new task, and all its candidates meet the same plants and noise. The search starts from the
stored tuning and replaces it. That changes the tasks that a seed gives, so raise the family's version afterwards.
"""

import json
import sys
from pathlib import Path

import cma
import numpy as np

from homeostat_eval._families.control import eastman
from homeostat_eval._families.control.eastman.controllers import SCHEME, best_controllers
from homeostat_eval._families.control.eastman.plant import SHUTDOWN, Eastman, as_built
from homeostat_eval._families.control.process import FREE_HOURS
from homeostat_eval._families.sections import merged
from homeostat_sim import Options, simulate

TUNING = Path(eastman.__file__).with_name("tuning.json")
CANDIDATES, PLANTS, SPREAD = 20, 2, 0.5
# kPa. A search by ranks ignores rare shutdowns, and would go on towards the trip at 3,000.
HIGHEST_PRESSURE = 2900.0
# The size of a step for each number that may have either sign. The others are searched by their logarithms.
STEPS = {
    "pressure": 40,
    "level": 3,
    "temperature": 1,
    "warmer": 2,
    "A_share": 2,
    "AC_sum": 2,
    "less_purge": 5,
    "spill": 3,
    "steam": 6,
    "heat_by_rate": 0.3,
    "heat_by_pressure": 0.003,
    "heat_by_G": 0.08,
    "condenser_by_separator": 0.05,
    "load_by_stripper": 5e-4,
    "load_by_reactor": 1e-3,
    "load_by_pressure": 5e-5,
    "gas_by_pressure": 1e-4,
    "gas_by_G": 0.002,
    "product_by_G": 5e-4,
    "product_by_stripper": 0.005,
    "product_by_separator": 0.005,
}


def changed(start: dict[str, float], x: np.ndarray) -> dict[str, float]:
    def one(name: str, value: float, by: float) -> float:
        step = 0.3 if name.endswith(("_early", "_soon")) else STEPS.get(name)
        return float(f"{value + step * by if step else value * np.exp(0.5 * by):.4g}")

    tuning = {name: one(name, value, by) for (name, value), by in zip(start.items(), x, strict=True)}
    return tuning | {"pressure": min(tuning["pressure"], HIGHEST_PRESSURE)}


def costs(tunings: list[dict[str, float]], rng: np.random.Generator) -> np.ndarray:
    """Each tuning's mean cost. All run together, as lanes."""
    plant, built = Eastman.draw(rng).scenario(), as_built(rng)
    lanes = np.arange(len(tunings) * PLANTS).reshape(-1, PLANTS)
    changes = [e | {"lanes": lanes[:, e["lanes"][0]]} for e in built["interventions"] if e["lanes"][0] < PLANTS]
    for tuning, own in zip(tunings, lanes, strict=True):
        changes += [{"at": 0, "target": f"{SCHEME}.{name}", "value": x, "lanes": own} for name, x in tuning.items()]
    keys = {"seed": built["seed"], "lanes": lanes.size, "noise_keys": lanes.ravel() % PLANTS, "interventions": changes}
    options = Options(threads=1, keep_going=True)
    run = simulate(merged(best_controllers(), plant) | keys, signals=["cost"], options=options)
    rows = np.array([run.lane(i)["cost"][60 * FREE_HOURS :] for i in range(lanes.size)])
    return np.nan_to_num(rows, nan=SHUTDOWN).reshape(len(tunings), -1).mean(axis=1)


def main(generations: int) -> None:
    start, rng = json.loads(TUNING.read_bytes()), np.random.default_rng(generations)
    search = cma.CMAEvolutionStrategy(np.zeros(len(start)), SPREAD, {"popsize": CANDIDATES, "seed": 1, "verbose": -9})
    for generation in range(generations):
        points = search.ask()
        found = costs([changed(start, x) for x in points], rng)
        search.tell(points, found.tolist())
        TUNING.write_text(json.dumps(changed(start, search.mean), indent=2) + "\n")
        print(
            f"{generation}: least {found.min():.0f}, median {np.median(found):.0f}, most {found.max():.0f}", flush=True
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))
