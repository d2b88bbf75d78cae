"""Times `fit` beside SciPy's `least_squares` on a model compiled by Numba, in an environment of its own.

    uv run python scripts/fit_speed.py [--tanks dataBenchmark.csv] [--rounds 3] [--peer FOLDER] [--only WORD]

Times are CPU time on one thread. The first call includes importing and compiling; a later one is the least of the
rounds, taken in turn. `--tanks` is Schoukens and Noël's record of the cascaded tanks, with the columns uEst and yEst.
Without it, that record is simulated like the others. `fit` also reads the file, and gives intervals.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
from contestants.fits import PROBLEMS, Problem, scenario_of

import homeostat_sim as sim

CONTESTANT = Path(__file__).resolve().parent / "contestants" / "fits.py"
PEER = ["numba==0.68.1", "scipy==1.17.1"]
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def write_record(problem: Problem, path: Path, real: Path | None) -> None:
    rng, seconds = np.random.default_rng(0), np.arange(problem.rows) * problem.dt
    if real:
        given = pd.read_csv(real)
        pd.DataFrame({"time_s": seconds, "u": given["uEst"], "y": given["yEst"]}).to_csv(path, index=False)
        return
    table = pd.DataFrame(
        {"time_s": seconds, "u": np.repeat(rng.uniform(*problem.levels, problem.rows), 40)[: problem.rows]}
    )
    table.to_csv(path, index=False)
    run = sim.simulate(sim.load(scenario_of(problem, path), overrides={f"U.{k}": v for k, v in problem.truth.items()}))
    for name in problem.outputs:
        table[name] = run[f"U.{name}"] + problem.noise * rng.normal(size=problem.rows)
    table.to_csv(path, index=False, float_format="%.6g")


def race(name: str, record: Path, pythons: dict[str, Path], rounds: int) -> dict[str, list[list[float]]]:
    """Each side's (seconds, RMS error, path) in each round."""
    results: dict[str, list[list[float]]] = {side: [] for side in pythons}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": ONE_THREAD}
    with ExitStack() as stack:
        sides = {
            side: stack.enter_context(subprocess.Popen([python, CONTESTANT, side, name, record], **pipes))
            for side, python in pythons.items()
        }
        for _ in range(rounds + 1):
            for side, process in sides.items():
                print(file=process.stdin, flush=True)
                results[side].append(json.loads(process.stdout.readline()))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tanks", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", type=Path, help="keeps the peer's environment for the next time")
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        peer, record = arguments.peer or Path(folder, "peer"), Path(folder, "record.csv")
        if not peer.exists():
            subprocess.run(["uv", "venv", "--quiet", "--no-project", "--python", sys.executable, peer], check=True)
            subprocess.run(["uv", "pip", "install", "--quiet", "--no-config", "--python", peer, *PEER], check=True)
        times = "| First call | SciPy's | Times faster | Later call | SciPy's | Times faster "
        print(f"| Problem {times}| RMS error | SciPy's | Reached SciPy's after |")
        print("|---" * 10 + "|")
        for name, problem in PROBLEMS.items():
            if arguments.only in name:
                write_record(problem, record, arguments.tanks if name.startswith("tanks") else None)
                pythons = {"ours": Path(sys.executable), "scipy": peer / "bin" / "python"}
                ours, theirs = race(name, record, pythons, arguments.rounds).values()
                cells = [name]
                level = min(
                    (at for _, _, path in ours[1:] for at, error in path if error < 1.001 * theirs[0][1]),
                    default=np.nan,
                )
                for mine, other in ((ours[0][0], theirs[0][0]), (min(ours[1:])[0], min(theirs[1:])[0])):
                    cells += [f"{mine:.2g} s", f"{other:.2g} s", f"{other / mine:.2g}"]
                print(f"| {' | '.join(cells)} | {ours[0][1]:.4g} | {theirs[0][1]:.4g} | {level:.2g} s |", flush=True)


if __name__ == "__main__":
    main()
