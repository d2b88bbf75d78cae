"""Counts how often the 95 % intervals of a fit by the filter hold the truth on a disturbed plant, and times it.

    uv run python scripts/filter_coverage.py [--records 200] [--smoother]

Two tanks drain through orifices. The feed is stepped and has a wander that is not recorded, and only the lower level is
read, each minute for five hours. The records come from a loop in NumPy, not from the simulator. Beside the filter
stands `fit` by simulation. The times are CPU time, for a train of reactors with 30 states and a day of minute data.
"""

import argparse
import time

import numpy as np
import pandas as pd
from contestants.controllers import scenario_of, train

import homeostat_sim as sim
from homeostat_sim._fitting import fit as fitting

TRUTH = {"U.k": 0.5, "U.area": 3.0, "U.d.std": 0.08, "U.d.tau": 1200.0}
RANGES = {"U.k": (0.1, 2), "U.area": (0.5, 20), "U.d.std": (0.005, 1), "U.d.tau": (60, 20_000)}
ROWS, NOISE = 300, 0.02
FEED = np.repeat([1.0, 1.3, 0.8, 1.2, 0.9, 1.1], ROWS // 6)
TANKS = {
    "time": "min",
    "parameters": {"k": 0.6, "area": 2},
    "ports": {"feed": 1, "d": 0},
    "states": {"upper": 4, "lower": 4},
    "rates": {"upper": "(feed + d - 0.5 * sqrt(upper)) / area", "lower": "(0.5 * sqrt(upper) - k * sqrt(lower)) / 2"},
}


def disturbed_record(rng: np.random.Generator) -> pd.DataFrame:
    k, area, std, tau = TRUTH.values()
    kept, levels, wander, readings = np.exp(-60 / tau), np.array([4.0, 4.0]), std * rng.normal(), []

    def rates(x: np.ndarray, inflow: float) -> np.ndarray:
        return np.array([(inflow - 0.5 * x[0] ** 0.5) / area, (0.5 * x[0] ** 0.5 - k * x[1] ** 0.5) / 2])

    for feed in FEED:
        readings.append(levels[1] + NOISE * rng.normal())
        for _ in range(4):  # the midpoint rule
            levels = levels + rates(levels + rates(levels, feed + wander) / 8, feed + wander) / 4
        wander = kept * wander + std * (1 - kept**2) ** 0.5 * rng.normal()
    return pd.DataFrame({"time_s": 60 * np.arange(ROWS), "feed": FEED, "level": readings})


def coverage(records: int) -> None:
    rng, held, widths = np.random.default_rng(0), {"filter": [], "simulation": []}, {"filter": [], "simulation": []}
    for _ in range(records):
        record = disturbed_record(rng)
        scenario = {"duration": 60 * ROWS, "dt": 60, "init": "none", "models": {"m": TANKS}}
        scenario["units"] = [{"id": "U", "template": "m"}]
        scenario["exogenous"] = [
            {"target": "U.feed", "source": {"kind": "file", "path": record, "column": "feed", "interpolation": "hold"}},
            {"target": "U.d", "source": {"kind": "ou", "std": 0.2, "tau": 600}},
        ]
        for method, ranges in (("filter", RANGES), ("simulation", dict(list(RANGES.items())[:2]))):
            found = sim.fit(scenario, record, match={"U.lower": "level"}, parameters=ranges, method=method)
            held[method].append([low < TRUTH[name] < high for name, (low, high) in found.intervals.items()])
            widths[method].append([error / TRUTH[name] for name, error in found.standard_errors.items()])
    print(f"| Method | {' | '.join(TRUTH)} |\n" + "|---" * 5 + "|")
    for method in held:
        pairs = zip(np.mean(held[method], axis=0), np.median(widths[method], axis=0), strict=True)
        print(f"| {method} | {' | '.join(f'{share:.1%} (± {1.96 * width:.1%})' for share, width in pairs)} |")


def speed(reactors: int, rows: int) -> None:
    problem, read = train(reactors), [f"T{reactors * i // 5}" for i in range(1, 6)] + [f"c{reactors}"]
    problem["model"]["parameters"] = {"k": 0.02, "H": 60, "UA": 0.2}
    for group in ("signals", "rates"):
        for name, text in problem["model"][group].items():
            problem["model"][group][name] = (
                text.replace("0.02 *", "k *").replace("60 *", "H *").replace("0.2 *", "UA *")
            )
    scenario = scenario_of(problem | {"steps": rows})
    wanders = {"F": (0.2, 0.01), "u0": (323, 2), "u1": (323, 2), "u2": (323, 2)}
    scenario["exogenous"] = [
        {"target": f"U.{port}", "source": {"kind": "ou", "mean": mean, "std": std, "tau": "1h"}}
        for port, (mean, std) in wanders.items()
    ]
    scenario["instruments"] = [
        {
            "tag": name,
            "measures": f"U.{name}",
            "sensor": "ideal",
            "span": [0, 500],
            "noise": 0.1 if "T" in name else 0.002,
        }
        for name in read
    ]
    record, match = sim.simulate(scenario).observed.reset_index(), {name: name for name in read}
    wrong = sim.load(scenario, overrides={"U.k": 0.025, "U.H": 45, "U.UA": 0.3, "U.F.std": 0.02})
    ranges = {"U.k": (0.005, 0.05), "U.H": (10, 100), "U.UA": (0.05, 1), "U.F.std": (0.001, 0.05)}
    sim.estimate(scenario, record, match=match)
    began = time.process_time()
    sim.estimate(scenario, record, match=match)
    middle = time.process_time()
    found = sim.fit(wrong, record, match=match, parameters=ranges, method="filter")
    times = f"`estimate` {middle - began:.2g} s, a fit of four parameters {time.process_time() - middle:.2g} s"
    print(f"{3 * reactors} states, {rows:,} rows: {times}", {name: f"{x:.3g}" for name, x in found.values.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=200)
    parser.add_argument("--smoother", action="store_true", help="take slopes as a fit of many parameters does")
    arguments = parser.parse_args()
    if arguments.smoother:
        fitting._FEW = 0
    if arguments.records:
        coverage(arguments.records)
    speed(10, 1440)
