"""Counts how often the 95 % intervals of `fit` hold the truth, on simulated records of a step test.

    uv run python scripts/fit_coverage.py [--records 200]

Each record has 301 rows, 2 s apart, of a lag with dead time. Its response is a closed form, not a run of the simulator.
Beside `fit` stand the textbook intervals of SciPy's `curve_fit`, which take the noise to be white.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import optimize, signal

from homeostat_sim import fit

TRUTH = {"G.K": 2.5, "G.tau": 80.0, "G.theta": 47.3}
RANGES = {"G.K": (0.1, 10), "G.tau": (1, 1200), "G.theta": (0, 200)}
STEP_TEST = {
    "duration": 601,
    "init": "none",
    "custom": [{"id": "u", "op": "schedule"}, {"id": "G", "op": "fopdt", "inputs": {"u": "u"}}],
    "interventions": [{"at": 60, "target": "u", "value": 1}],
}
TIMES, SIZE = np.arange(0, 601, 2.0), 0.05


def response(seconds, gain, tau, theta):
    return gain * -np.expm1(-np.maximum(seconds - 60 - theta, 0) / tau)


def coloured(rng, *taus):
    """White noise through lags with these time constants, with a standard deviation of 1."""
    poles = np.poly(np.exp(-2 / np.array(taus))) if taus else [1.0]
    gain = np.linalg.norm(signal.lfilter([1], poles, signal.unit_impulse(5000)))
    return signal.lfilter([1 / gain], poles, rng.normal(size=5000))[-len(TIMES) :]


NOISES = {
    "White": coloured,
    "Correlated over 10 s": lambda rng: coloured(rng, 10),
    "Correlated over 60 s, a tenth of the record": lambda rng: coloured(rng, 60),
    "White, and as much again correlated over 60 s": lambda rng: (coloured(rng) + coloured(rng, 60)) / 2**0.5,
    "Smooth: through two lags of 10 s": lambda rng: coloured(rng, 10, 10),
    "Correlated over 10 s, with 30 % of rows missing": lambda rng: np.where(
        rng.random(len(TIMES)) < 0.3, np.nan, coloured(rng, 10)
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=200)
    records, truth = parser.parse_args().records, np.array([*TRUTH.values()])
    print("| Noise | Gain | Lag | Dead time | `curve_fit`, on average |\n|---|---|---|---|---|")
    for kind, (name, noise) in enumerate(NOISES.items()):
        rng, ours, textbook = np.random.default_rng(kind), [], []
        for _ in range(records):
            values = response(TIMES, *truth) + SIZE * noise(rng)
            found = fit(STEP_TEST, pd.DataFrame({"time_s": TIMES, "y": values}), parameters=RANGES, match={"G": "y"})
            ours.append([low < TRUTH[address] < high for address, (low, high) in found.intervals.items()])
            best, covariance = optimize.curve_fit(response, TIMES, values, truth, nan_policy="omit")
            textbook.append(np.abs(best - truth) < 1.96 * np.sqrt(np.diag(covariance)))
        shares = [*np.mean(ours, axis=0), np.mean(textbook)]
        print(f"| {name} | {' | '.join(f'{100 * share:.1f} %' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
