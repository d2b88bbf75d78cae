"""What the contestants of study_speed.py share: the inputs of each job, and the loop that times them on request."""

import json
import sys
import time
from pathlib import Path

import numpy as np

COOLANT = np.random.default_rng(0).uniform(295, 302, 300)  # K, for steps of 6 s from CA = 0.8 and T = 330
GAINS, INTEGRAL_TIMES = np.linspace(0.5, 4, 25), np.linspace(2, 10, 20)
WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"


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

    A maker sets up, and returns a function that gives the units that it did and that result. Its first call is untimed.
    """
    jobs, answers = {}, sys.stdout
    sys.stdout = sys.stderr  # a peer may print
    for name in map(str.strip, sys.stdin):
        if name not in jobs:
            jobs[name] = makers[name]()
            jobs[name]()
        start, done = time.process_time(), 0
        while (seconds := time.process_time() - start) < 0.2:
            units, result = jobs[name]()
            done += units
        print(json.dumps([seconds / done, float(result)]), file=answers, flush=True)
