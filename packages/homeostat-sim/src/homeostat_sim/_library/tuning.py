"""A loop's nominal linear model, and what follows from it: SIMC gains and the phase margin."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np


@dataclass(frozen=True)
class Response:
    """From valve to true value: gain·exp(−theta·s)/(tau·s + 1), over s as well if it `integrates`."""

    gain: float
    tau: float
    theta: float
    integrates: bool = False

    @property
    def has_gain(self) -> bool:
        return 1e-100 < abs(self.gain) < 1e100

    def simc(self, detune: float) -> tuple[float, float]:
        """Kc and Ti by Skogestad's rules."""
        if self.integrates:
            lead = 300 * detune + self.tau + self.theta
            return 1 / (abs(self.gain) * lead), 4 * lead
        lead = max(detune * max(self.theta, self.tau / 4) + self.theta, 1e-100)
        return self.tau / (abs(self.gain) * lead), min(self.tau, 4 * lead)


@lru_cache(maxsize=256)
def crossover(process: Response, gain: float, integral_time: float) -> tuple[float, float]:
    """Under PI control: the highest frequency at which the loop's gain is still 1, and the phase margin there.

    They are in rad/s and rad.
    """
    s = 1j * np.geomspace(1e-8, 1e5, 1000)
    with np.errstate(all="ignore"):
        controller = gain * (1 + 1 / (integral_time * s) if integral_time else 1)
        loop = controller * process.gain / (process.tau * s + 1) / (s if process.integrates else 1)
        speed = float(s.imag[np.abs(loop) >= 1].max(initial=0))
    lag = math.atan(speed * process.tau) + speed * process.theta + process.integrates * math.pi / 2
    return speed, math.pi - lag - (math.atan2(1, speed * integral_time) if integral_time else 0)
