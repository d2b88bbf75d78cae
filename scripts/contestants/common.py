"""What the contestants of study_speed.py share: the inputs of each job, and the loop that times them on request."""

import json
import sys
import time
from pathlib import Path

import numpy as np

COOLANT = np.random.default_rng(0).uniform(295, 302, 300)  # K, for steps of 6 s from CA = 0.8 and T = 330
GAINS, INTEGRAL_TIMES = np.linspace(0.5, 4, 25), np.linspace(2, 10, 20)
WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"
TOLERANCES = {"reltol": 1e-7, "abstol": 1e-10}  # as near to Homeostat's as CVODES can be told
# The ranges over which steady states are found.
FEEDS = {"williams_otto": {"FB": (4, 7), "Tc": (70, 100)}, "fermenter": {"D": (0.1, 0.22), "Sf": (15, 21)}}


def plant(name):
    import yaml

    return yaml.safe_load((WORKLOADS.with_name("plants") / f"{name}.yaml").read_text())


def grid(name, side):
    return [np.linspace(*ends, side) for ends in FEEDS[name].values()]


def workloads(simulate):
    """Two simulators draw different noise, so these have no result to compare."""

    def maker(name):
        def run():
            simulate(str(WORKLOADS / f"{name}.yaml"))
            return 1, 0

        return lambda: run

    return {name: maker(name) for name in ("one_loop_30d", "lanes_64_1d")}


def serve(**makers):
    """For each name on standard input, answer with the CPU seconds for one unit of work, and a result to compare.

    A maker sets up, and returns a function that gives the units that it did and that result. Its first call is untimed,
    unless the name begins with `cold`: then that call alone is timed.
    """
    jobs, answers = {}, sys.stdout
    sys.stdout = sys.stderr  # a peer may print
    for name in map(str.strip, sys.stdin):
        if name not in jobs:
            jobs[name] = makers[name]()
            if not name.startswith("cold"):
                jobs[name]()
        start, done, least = time.process_time(), 0, 0 if name.startswith("cold") else 0.2
        while (seconds := time.process_time() - start) < least or not done:
            units, result = jobs[name]()
            done += units
        print(json.dumps([seconds / done, float(result)]), file=answers, flush=True)
