"""The reference method: generalised least squares on what the design plant leaves unexplained.

The plant is linear in a small fault. So each site has a signature for each hour, the residuals that a fault of size 1
in that hour leaves, and any course of a fault is a sum of those. Everything here is made from the design plant.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from homeostat_eval._families.diagnose.sites import HOURS, Fault, Site
from homeostat_eval._families.flowsheet.operation import NOISE
from homeostat_eval._families.flowsheet.sheet import Point
from homeostat_eval._families.sections import merged
from homeostat_eval._generated.text import Floats
from homeostat_sim import Options, Run, simulate
from homeostat_sim.reading import Document

_BLOCK = 10  # minutes that are averaged into one residual
_MEMORY = 4  # hours after which the plant has forgotten a pulse, so that one lane can carry many
_PULSE = 0.01
_NOISE_LANES = 4
_ORDER = 2  # of the autoregression that whitens the residuals
MIDDLES = np.arange(0.5, HOURS, dtype=np.float64)


@dataclass(frozen=True)
class Replay:
    """The design plant on a history's inputs: `quiet` without its upsets, and `upset` with them."""

    quiet: Document
    upset: Document
    points: Sequence[Point]

    def run(self, noisy: bool = False, **keys: Any) -> Floats:
        """The true values, as [lane, minute, point]."""
        base, signals = self.upset if noisy else self.quiet, [point.signal for point in self.points]
        run: Run = simulate(replace(base, data=merged(base.data, keys)), signals=signals, options=Options(threads=1))
        return np.array([[run.lane(i)[name] for name in signals] for i in range(run.plant.lanes)]).swapaxes(1, 2)


class Analysis:
    """`tolerances` are the standard deviations by which each site, as built, differs from its design."""

    def __init__(self, replay: Replay, tolerances: Mapping[Site, float], rng: np.random.Generator) -> None:
        expected, raw = _signatures(replay, list(tolerances))
        noise = replay.run(noisy=True, lanes=_NOISE_LANES, seed=int(rng.integers(2**62))) - expected
        noise += rng.normal(0, [NOISE[point.quantity] for point in replay.points], noise.shape)
        past = _past(blocks := _blocks(noise)).reshape(-1, _ORDER * len(replay.points))
        now = blocks[:, _ORDER:].reshape(len(past), -1)
        self._predictor = np.linalg.lstsq(past, now)[0]
        self._scale = np.linalg.inv(np.linalg.cholesky(np.atleast_2d(np.cov((now - past @ self._predictor).T)))).T
        white = {site: self._whitened(signature) for site, signature in raw.items()}
        # What is constant from the start is no fault, so it counts as one more kind of noise.
        constants = np.array([tolerance * white[site].sum(axis=0) for site, tolerance in tolerances.items()])
        _, sizes, self._constants = np.linalg.svd(constants, full_matrices=False)
        self._shrink = 1 - 1 / np.sqrt(1 + sizes**2)
        self.signatures = {site: self._discounted(signature) for site, signature in white.items()}

    def residuals(self, unexplained: Floats) -> Floats:
        """From [minute, point] to independent numbers of variance 1."""
        return self._discounted(self._whitened(_blocks(unexplained[None]))).ravel()

    def effect(self, fault: Fault) -> Floats:
        return fault.course(MIDDLES) @ self.signatures[fault.site]

    def clarity(self, faults: Sequence[Fault]) -> Floats:
        """Each fault's size over its standard error, when all sizes are fitted together."""
        effects = np.array([self.effect(fault) for fault in faults])
        return np.asarray(1 / np.sqrt(np.diag(np.linalg.inv(effects @ effects.T))))

    def _whitened(self, blocks: Floats) -> Floats:
        return ((blocks[:, _ORDER:] - _past(blocks) @ self._predictor) @ self._scale).reshape(len(blocks), -1)

    def _discounted(self, x: Floats) -> Floats:
        return np.asarray(x - (x @ self._constants.T * self._shrink) @ self._constants)


def _signatures(replay: Replay, sites: Sequence[Site]) -> tuple[Floats, dict[Site, Floats]]:
    """The quiet run as [minute, point], and each site's signature as [hour, block, point]."""
    parameters = [site for site in sites if site.kind == "parameter"]
    pulses = [
        entry | {"lanes": [1 + _MEMORY * i + hour % _MEMORY]}
        for i, site in enumerate(parameters)
        for hour in range(HOURS)
        for entry in Fault(site, _PULSE, hour, until=hour + 1 if hour + 1 < HOURS else None).interventions()
    ]
    lanes = replay.run(lanes=1 + _MEMORY * len(parameters), interventions=pulses)
    expected, responses = _blocks(lanes[:1])[0], _blocks(lanes[1:] - lanes[0]) / _PULSE
    age = (np.arange(len(expected)) * _BLOCK // 60 - np.arange(HOURS)[:, None])[..., None]
    signatures = {
        site: responses[_MEMORY * i + np.arange(HOURS) % _MEMORY] * ((age >= 0) & (age < _MEMORY))
        for i, site in enumerate(parameters)
    }
    for site in (site for site in sites if site.kind != "parameter"):
        column = np.array([point.tag == site.place for point in replay.points], float)
        signatures[site] = (age == 0) * column * (expected if site.kind == "gain" else 1)
    return lanes[0], signatures


def _blocks(x: Floats) -> Floats:
    return np.asarray(x.reshape(len(x), -1, _BLOCK, x.shape[2]).mean(axis=2))


def _past(blocks: Floats) -> Floats:
    return np.concatenate([blocks[:, _ORDER - lag : -lag] for lag in range(1, _ORDER + 1)], axis=2)
