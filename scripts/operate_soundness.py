"""Generates `operate` tasks, runs each live, and prints the figures that docs/measurements.md gives.

    OPENBLAS_NUM_THREADS=1 uv run python scripts/operate_soundness.py --count 10

The live run sends the reference's moves through the task's own client, but makes random moves in its second hour.
Its cost is added up as the plant runs, and scored here by the request's formula. Exits with 1 if a check fails.
"""

import argparse
import importlib.util
import math
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import yaml

from homeostat_eval import score
from homeostat_eval._families.operate.live import LivePlant
from homeostat_eval._generated.sets import read_truth
from homeostat_eval.generated import GeneratedTask, generate


def run_live(task: GeneratedTask, folder: Path, rng: np.random.Generator) -> tuple[float, float]:
    """The live score, and the median milliseconds of a step."""
    (folder / "plant.py").write_bytes((task.path / "plant.py").read_bytes())
    spec = importlib.util.spec_from_file_location("plant", folder / "plant.py")
    spec.loader.exec_module(plant := importlib.util.module_from_spec(spec))
    truth, times = read_truth(task), []
    moves = yaml.safe_load((task.private / "solutions" / f"{task.id}.yaml").read_bytes())["moves"]
    moves[60:120] = [{"add": {valve: rng.normal(0, 3) for valve in truth["valves"]}} for _ in range(60)]
    # The server shows no cost, so a twin keeps the books. It must show the very same rows.
    twin = LivePlant(truth)
    with task.serve(folder, folder / "log.yaml"):
        for move in moves:
            started = time.perf_counter()
            row = plant.step(**move)
            times.append(time.perf_counter() - started)
            if row != twin.step(move):
                sys.exit(f"{task.id}: the served plant differs at minute {row['minute']}")
    own, present, best = (sum(costs.values()) for costs in (twin.finish(), truth["present"], truth["best"]))
    return max(math.log(present / own) / math.log(present / best), -1), 1000 * median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=10, help="tasks of each level")
    count, rng, is_sound = parser.parse_args().count, np.random.default_rng(0), True
    print("| Level | Tasks | Least reference | Doing nothing | Replay less live | A step, ms |\n" + "|---" * 6 + "|")
    for level in (1, 2, 3, 4):
        references, idle, gaps, steps = [], [], [], []
        with tempfile.TemporaryDirectory() as scratch:
            for task in generate(Path(scratch, "set"), families=["operate"], levels=[level], count=count, seed=1):
                (folder := Path(scratch, task.id)).mkdir()
                live, step = run_live(task, folder, rng)
                steps.append(step)
                gaps.append(abs(score(task, folder / "log.yaml").score - live))
                references.append(score(task, task.private / "solutions" / f"{task.id}.yaml").score)
                idle.append(abs(score(task, {"moves": [{}] * 1440}).score))
        figures = f"{min(references):.2f} | {max(idle):g} | {max(gaps):.0e} | {median(steps):.2f}"
        print(f"| {level} | {count} | {figures} |", flush=True)
        is_sound = is_sound and min(references) >= 0.9 and max(idle) == 0 and max(gaps) < 1e-6
    sys.exit(0 if is_sound else "A check failed.")


if __name__ == "__main__":
    main()
