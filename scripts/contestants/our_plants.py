"""Homeostat's side of the races on the scenarios in plants/."""

import itertools

import llvmlite.binding  # noqa: F401  (imports are not timed)
import numpy as np
from common import FEEDS, grid, plant

import homeostat_sim as sim
from homeostat_sim.gym import PlantEnv

ONE_THREAD = sim.Options(threads=1)
STEP = [{"at": "10min", "target": "U.FB", "value": 5.5}]


def steady_states(name, signal, side):
    loaded, measure = sim.load(plant(name) | {"duration": 1}), f"U.{signal}.final"
    points = {f"U.{port}": values for port, values in zip(FEEDS[name], grid(name, side), strict=True)}
    return lambda: (1, sim.sweep(loaded, points, measures=[measure], options=ONE_THREAD)[measure].mean())


def last_row(scenario, signal):
    return 1, sim.simulate(scenario, options=ONE_THREAD)[signal][-1]


def loaded(name, signal, **changes):
    scenario = sim.load(plant(name) | changes)
    return lambda: last_row(scenario, signal)


def cold(name, signal, **parameters):
    scenario = plant(name)
    scenario["units"][0] |= parameters
    return lambda: last_row(scenario, signal)


def reset():
    scenario = plant("williams_otto") | {"dt": 60}
    scenario["models"]["m"]["parameters"]["W"] = {"uniform": [1900, 2300]}
    env, seeds = (
        PlantEnv(scenario, actions={"U.FB": (4, 7)}, observations=["U.P"], reward="U.profit"),
        itertools.count(),
    )
    return lambda: (1, 0 * env.reset(seed=next(seeds))[0][0])


def one_point():
    scenario = sim.load(plant("williams_otto") | {"interventions": STEP})
    return lambda: (1, sim.sweep(scenario, {"U.W": [2105.2]}, measures=["U.P.max"], options=ONE_THREAD)["U.P.max"][0])


def one_run():
    scenario = sim.load(plant("williams_otto") | {"interventions": STEP})
    return lambda: (1, sim.simulate(scenario, signals=["U.P"], options=ONE_THREAD)["U.P"].max())


def linearize():
    simulation = sim.Simulation(scenario := sim.load(plant("williams_otto")), inputs=["U.FB"])
    simulation.step(60, {"U.FB": 5.5})
    at = simulation.snapshot()
    return lambda: (1, 0 * np.trace(sim.linearize(scenario, inputs=["U.FB", "U.Tc"], outputs=["U.P"], at=at).a))


JOBS = {
    "williams_otto": lambda: steady_states("williams_otto", "profit", 30),
    "bsm1": lambda: loaded("bsm1", "P.SNH[5]", duration=1),
    "pollution": lambda: loaded("pollution", "U.y1"),
    "cold_tubular_reactor": lambda: cold("tubular_reactor", "R.out"),
    "fermenter": lambda: steady_states("fermenter", "P", 30),
    "fermenter_10": lambda: steady_states("fermenter", "P", 95),
    "hires": lambda: loaded("hires", "U.y1"),
    "hires_10": lambda: loaded("hires", "U.y1", dt=0.032, duration=320.032),
    "cold_brusselator": lambda: cold("brusselator", "U.out"),
    "cold_brusselator_10": lambda: cold("brusselator", "U.out", N=1000),
    **{job.__name__: job for job in (reset, one_point, one_run, linearize)},
}
