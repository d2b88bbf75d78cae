"""Which sample a lab or an analyser shows at each step."""

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._parts import Instrument
from homeostat_sim._plant.plant import Plant
from homeostat_sim._scenario.clock import steps_up, whole

Steps = NDArray[np.int64]
_SLACK = 1e-6  # as in `Scope.ticks`


def sampled_instruments(plant: Plant) -> list[Instrument]:
    devices = (plant.instruments[name] for name in plant.recorded if name in plant.instruments)
    return [device for device in devices if device.period]


def sample_steps(plant: Plant, device: Instrument, steps: Steps) -> Steps:
    """The step at which the result shown at each of `steps` was sampled."""
    unit = plant.units.get(device.owner)
    stride = max(steps_up(unit.period or 0, plant.dt), 1) if unit else 1
    ratio = device.period / plant.dt
    period = max(whole(ratio) or ratio, 1)
    newest = (steps // stride - steps_up(device.delay, plant.dt * stride)) * stride
    due = np.ceil(np.floor((newest + _SLACK) / period) * period - _SLACK).astype(np.int64)
    return -(-due // stride) * stride
