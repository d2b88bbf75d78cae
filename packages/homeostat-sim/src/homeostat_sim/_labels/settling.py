"""How long each loop takes to settle after each transition."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._labels.feasibility import default_band
from homeostat_sim._parts import Transition
from homeostat_sim._run.run import Run, require_run


@dataclass(frozen=True)
class Settling:
    """`after` is in seconds from the start of the transition, or None if the loop did not settle."""

    transition: Transition
    loop: str
    setpoint: float
    band: float
    after: float | None


def settling(run: Run, *, loop: str | None = None, band: float | None = None, hold: float = 600.0) -> list[Settling]:
    """When the true value enters the band around the new regime's setpoint and stays for `hold` seconds.

    It must do so before the next transition. Without `loop`, a transition is judged on the loops whose setpoints
    it sets, or on all loops if it sets none. `band` is in the loop's unit; by default it is 1 % of the setpoint.
    """
    require_run(run)
    plant, labels = run.plant, []
    ends = [*(transition.at for transition in plant.transitions[1:]), plant.duration]
    for transition, end in zip(plant.transitions, ends, strict=False):
        named = [each for each in plant.loops.values() if each.setpoint in transition.values]
        rows = slice(*np.searchsorted(run.seconds, [transition.at, end]))
        for each in [plant.loops[loop]] if loop else named or plant.loops.values():
            setpoint = transition.values.get(each.setpoint)
            if setpoint is None:
                ramp_end = min(transition.at + transition.over, end - plant.every)
                setpoint = float(run[each.setpoint][np.searchsorted(run.seconds[:-1], ramp_end)])
            width = default_band(setpoint, each.span) if band is None else band
            inside = np.abs(run[each.true_value][rows] - setpoint) <= width
            entered = first_lasting(inside, run.seconds[rows], hold)
            after = None if entered is None else entered - transition.at
            labels.append(Settling(transition, each.id, setpoint, width, after))
    return labels


def first_lasting(holds: NDArray[np.bool_], seconds: Floats, length: float) -> float | None:
    """The start of the first unbroken stretch of rows that spans at least `length` seconds."""
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False))
    starts, lasts = seconds[edges[::2]], seconds[edges[1::2] - 1]
    lasting = starts[lasts - starts >= length * (1 - 1e-12)]
    return float(lasting[0]) if len(lasting) else None
