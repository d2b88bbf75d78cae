"""Compares `MPC` with do-mpc, which gets its model from `to_casadi`, in closed loop on the same simulated plants.

    uv run python scripts/mpc_speed.py [--rounds 3] [--peer FOLDER] [--only WORD]

Both read all states. A time is the mean CPU time of a move on one thread, the first included, and the least of the
rounds, which are taken in turn. do-mpc runs in an environment of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from contestants.controllers import PROBLEMS

ROOT = Path(__file__).resolve().parent.parent
PEER = ["do-mpc==5.1.2", "casadi==3.8.2", "--editable", str(ROOT / "packages" / "homeostat-sim")]
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def run(python: Path | str, side: str, name: str) -> list[float]:
    command = [python, ROOT / "scripts" / "contestants" / "controllers.py", side]
    done = subprocess.run(command, input=name, env=ONE_THREAD, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.rpartition("= ")[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", type=Path, help="keeps the peer's environment for the next time")
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        peer = arguments.peer or Path(folder, "peer")
        if not peer.exists():
            subprocess.run(["uv", "venv", "--quiet", "--no-project", "--python", sys.executable, peer], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--no-config", "--python", peer, *PEER], check=True)
        print(
            "| Plant | Cost | do-mpc's | A move | do-mpc's | Times faster | Beyond a limit | do-mpc |\n"
            + "|---" * 8
            + "|"
        )
        for name in (name for name in PROBLEMS if arguments.only in name):
            sides = (sys.executable, "ours"), (peer / "bin" / "python", "do-mpc")
            rounds = [[run(python, side, name) for python, side in sides] for _ in range(arguments.rounds)]
            ours, theirs = (min(side, key=lambda result: result[1]) for side in zip(*rounds, strict=True))
            cells = [f"{ours[0]:.4g}", f"{theirs[0]:.4g}", f"{1e3 * ours[1]:.3g} ms", f"{1e3 * theirs[1]:.3g} ms"]
            cells += [f"{theirs[1] / ours[1]:.2g}", f"{ours[2]:.2g}", f"{theirs[2]:.2g}"]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
