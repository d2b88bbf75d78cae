"""Control tasks on the Tennessee Eastman plant."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from homeostat_eval._families.control.eastman import plant
from homeostat_eval._families.control.eastman.controllers import best_controllers, present_controllers
from homeostat_eval._families.control.eastman.request import request
from homeostat_eval._families.control.grading import costs
from homeostat_eval._families.control.process import AFTER_HOURS, HOURS, position
from homeostat_eval._families.control.request import trial_script
from homeostat_eval._families.sections import merged
from homeostat_eval._generated.family import Instance, Rejected
from homeostat_eval._generated.text import GUIDE, yaml_text
from homeostat_sim import Options, simulate

_PARTS = ("cost_off_spec", "cost_running", "cost_travel")
_LEAST_ROOM = 1.5  # the present controllers cost at least this many times as much as the reference
_MEAN_FURTHER, _MOST_FURTHER = 4, 20  # hours
_SHOWN = {
    "running cost for an hour": "cost_running",
    "reactor pressure, kPa": "TE.reactor_pressure",
    "reactor temperature, degC": "TE.reactor_temp",
    **{f"{vessel} level, %": f"TE.{vessel}_level" for vessel in ("reactor", "separator", "stripper")},
    **{f"{tag}, {meaning}, %": position(tag) for tag, meaning in plant.VALVES.items()},
}


def draw_eastman(rng: np.random.Generator) -> Instance:
    eastman, present, reference = plant.Eastman.draw(rng), present_controllers(), best_controllers()
    design = eastman.scenario()
    # The present controllers cannot take over at a cheap operating point: the pressure trips. So the answer's own run
    # on, for a time that they cannot know. It is exponential, so that no hour is more surely the last than another.
    further = min(AFTER_HOURS + rng.exponential(_MEAN_FURTHER), _MOST_FURTHER)
    hidden = merged(design, plant.as_built(rng), {"duration": f"{round(60 * (HOURS + further))}min"})
    runs = (simulate(merged(x, hidden), signals=_PARTS, options=Options(threads=1)) for x in (present, reference))
    now, best = (costs(run, _PARTS, plant.SHUTDOWN) for run in runs)
    if now["cost_shutdowns"] or best["cost_shutdowns"]:
        raise Rejected("the disturbances shut a plant down")
    if (ratio := sum(now.values()) / sum(best.values())) < _LEAST_ROOM:
        raise Rejected("the present controllers are nearly as good as the reference")
    orders = [f"{kind}_{p.name}" for p in eastman.products for kind in ("order", "target")]
    shown = {f"{p.meaning}, {p.unit}": {"target": f"target_{p.name}", "answer": p.signal} for p in eastman.products}
    still = {"custom": [{"id": tag, "op": "constant", "value": x} for tag, x in plant.base_positions().items()]}
    script = trial_script(_PARTS, plant.PLANTS, shutdowns=True)
    return Instance(
        title="Control the Tennessee Eastman plant",
        request=request(eastman, ratio) + GUIDE,
        files={"plant.yaml": yaml_text(design), "present.yaml": yaml_text(present), "try.py": script},
        truth={
            "plant": hidden,
            "readable": [*(each["tag"] for each in design["instruments"]), *orders],
            "valves": list(plant.VALVES),
            "shutdown": plant.SHUTDOWN,
            "present": now,
            "best": best,
            "shown": shown | {title: {"answer": signal} for title, signal in _SHOWN.items()},
        },
        solution=reference,
        lazy={"the given file": present, "valves that never move": still},
    )


def spoil_eastman(solution: Mapping[str, Any], degree: float) -> Mapping[str, Any]:
    """The flow of product is misread."""
    spoilt = deepcopy(dict(solution))
    spoilt["models"]["plant_wide"]["rates"]["product_I"] += f" + product_reset * {0.6 * degree}"
    return spoilt
