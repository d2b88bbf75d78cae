"""Times stepping, Gymnasium, sweeps and stiff equations beside other packages, each in an environment of its own.

    uv run python scripts/study_speed.py [--rounds 5] [--peers FOLDER] [--only PATTERN]

Each figure is the least CPU time of several rounds, taken in turn after a first call, on one thread. The two sides must
agree on the answer. `--peers` keeps the environments for the next time. It exits with 1 if a target is missed.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmark import BASELINE

CONTESTANTS = Path(__file__).resolve().parent / "contestants"
# Arguments of `uv pip install`. pc-gym asks for PyTorch with CUDA, which its environments do not use.
INSTALLS = {
    "baseline": [[BASELINE]],
    "casadi": [["casadi==3.8.2", "pyyaml"]],
    "pcgym": [["--no-deps", "pcgym==0.1.8"], ["casadi==3.8.2", "diffrax", "do-mpc", "gymnasium", "matplotlib"]],
    "tep-studio": [["tep-studio==0.2.0"]],
}
MOST_MEGABYTES = 500
ALLOWANCE = "1 ms"  # stands in for a peer, where there is none
# Linux's own count, since `getrusage` would include the memory of this script, from which the process is forked.
LARGE_SWEEP = """
import re, numpy as np, homeostat_sim as sim
from ours import PI_LOOP
grid = {"C.Kc": np.linspace(0.5, 4, 100), "C.Ti": np.linspace(2, 10, 100)}
assert not sim.sweep(PI_LOOP, grid, measures=["C.iae", "C.valve_travel", "G.max"]).failed.any()
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@dataclass(frozen=True)
class Race:
    work: str
    ours: str
    peer: str  # the name of its environment; anything else runs in ours
    theirs: str
    target: float


def against_casadi(work: str, job: str, target: float) -> Race:
    return Race(work, job, "casadi", job, target)


RACES = [
    Race(
        "The exothermic CSTR, a step of 6 s with a new input: `Simulation`", "stepping", "casadi", "casadi_stepping", 5
    ),
    Race("The same step in `PlantEnv`", "environment", "pcgym", "pcgym_environment", 15),
    Race("The same step in one of 256 environments", "environments", "pcgym", "pcgym_environment", 200),
    Race("The IAE of 500 PI tunings, 6,000 steps each", "tunings", "NumPy", "numpy_tunings", 1),
    Race("Robertson's reactions to 4,000 s, a row a second", "robertson", "casadi", "casadi_robertson", 2),
    Race("Tennessee Eastman, 48 h under control", "eastman", "tep-studio", "tep_studio_eastman", 5),
    Race("`one_loop_30d`", "one_loop_30d", "baseline", "one_loop_30d", 8),
    Race("`lanes_64_1d`", "lanes_64_1d", "baseline", "lanes_64_1d", 16),
    against_casadi("900 steady states of Williams-Otto", "williams_otto", 1),
    against_casadi("BSM1's steady state, once loaded", "bsm1", 1),
    against_casadi("Pollution, 1,000 rows", "pollution", 2),
    against_casadi("A tubular reactor of 2,000 states, built and run in a new process", "cold_tubular_reactor", 0.25),
    Race("`sweep` of one point on a loaded plant", "one_point", "`simulate`", "one_run", 1 / 1.5),
    Race("`PlantEnv.reset` with a drawn parameter", "reset", ALLOWANCE, "", 1),
    Race("`linearize` at a snapshot", "linearize", ALLOWANCE, "", 1),
    # Plants that the simulator was not tuned on, at their usual size and at ten times that.
    against_casadi("Untuned: 900 steady states of a fermenter", "fermenter", 1),
    against_casadi("Untuned: 9,025 of them", "fermenter_10", 1),
    against_casadi("Untuned: HIRES, 1,000 rows", "hires", 2),
    against_casadi("Untuned: HIRES, 10,000 rows", "hires_10", 2),
    against_casadi("Untuned: a Brusselator of 200 states, in a new process", "cold_brusselator", 0.25),
    against_casadi("Untuned: one of 2,000 states", "cold_brusselator_10", 0.25),
]


@cache
def install(name: str, folder: Path) -> Path:
    place = folder / name
    if not place.exists():
        subprocess.run(["uv", "venv", "--quiet", "--no-project", "--python", sys.executable, place], check=True)
    for arguments in INSTALLS[name]:
        subprocess.run(["uv", "pip", "install", "--quiet", "--no-config", "--python", place, *arguments], check=True)
    return place / "bin" / "python"


def show(seconds: float) -> str:
    unit, size = next((unit, size) for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= size / 2)
    return f"{seconds / size:.3g} {unit}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--only", default="", help="only the rows whose work matches this pattern")
    options, met = parser.parse_args(), []
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ExitStack() as stack:
        folder = (options.peers or Path(stack.enter_context(tempfile.TemporaryDirectory()))).absolute()
        os.environ["HOMEOSTAT_CACHE"] = str(folder / "cache")  # the baseline's compiled code

        def contestant(name: str) -> subprocess.Popen[str]:
            python, script = (install(name, folder), "peers.py") if name in INSTALLS else (sys.executable, "ours.py")
            command, pipe = [python, "-W", "ignore", CONTESTANTS / script], subprocess.PIPE
            return stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))

        kept = cache(contestant)

        def ask(name: str, job: str) -> list[float]:
            if name == ALLOWANCE:
                return [1e-3, 0.0]
            process = contestant(name) if job.startswith("cold") else kept(name)
            print(job, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        print("| Work | Homeostat | Peer | Its time | Times faster | Target |\n|---|---|---|---|---|---|")
        for race in (race for race in RACES if re.search(options.only, race.work)):
            rounds = [(ask("ours", race.ours), ask(race.peer, race.theirs)) for _ in range(options.rounds)]
            (ours, our_answer), (theirs, their_answer) = map(min, zip(*rounds, strict=True))
            if not math.isclose(our_answer, their_answer, rel_tol=1e-4):
                sys.exit(f"{race.work}: the answers differ, {our_answer} against {their_answer}")
            met.append(theirs / ours >= race.target)
            cells = (race.work, show(ours), race.peer, show(theirs), f"{theirs / ours:.3g}", f"{race.target:.3g}")
            print(f"| {' | '.join(cells)} |", flush=True)
    if options.only:
        sys.exit(not all(met))
    done = subprocess.run([sys.executable, "-c", LARGE_SWEEP], cwd=CONTESTANTS, capture_output=True, check=True)
    megabytes = 1024 * int(done.stdout) / 1e6
    print(f"\nA sweep of 10,000 points peaks at {megabytes:.0f} MB; the target is under {MOST_MEGABYTES}.")
    sys.exit(not all(met) or megabytes >= MOST_MEGABYTES)


if __name__ == "__main__":
    main()
