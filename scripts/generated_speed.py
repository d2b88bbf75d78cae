"""Generates tasks, and measures the times and scores that docs/measurements.md gives.

    OPENBLAS_NUM_THREADS=1 uv run python scripts/generated_speed.py --count 13

Times are CPU seconds in a process that has already made and scored one task. Exits with 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

from homeostat_eval import score
from homeostat_eval.generated import generate

FAMILIES = ("brief", "diagnose", "twin", "control", "operate")
GENERATING, SCORING, EASTMAN = 10, 2, 3  # the most seconds, and how many times as long Tennessee Eastman may take
LEAST_REFERENCE, MOST_LAZY = 0.9, 0.15


@dataclass(frozen=True)
class Measured:
    eastman: bool
    generating: float
    scoring: float
    reference: float
    lazy: dict[str, float]


def measure(family: str, level: int, seed: int, folder: Path) -> Measured:
    started = time.process_time()
    (task,) = generate(folder / f"{family}-{level}-{seed}", families=[family], levels=[level], seed=seed)
    generated = time.process_time()
    reference = score(task, task.private / "solutions" / f"{task.id}.yaml").score
    scored = time.process_time()
    answers = {"empty": {}} | json.loads((task.private / "lazy" / f"{task.id}.json").read_bytes())
    lazy = {name: score(task, answer).score for name, answer in answers.items()}
    if reference is None or None in lazy.values():
        sys.exit(f"{task.id} with seed {seed} was left unscored")
    return Measured("Eastman" in task.title, generated - started, scored - generated, reference, lazy)


def row(name: str, tasks: list[Measured]) -> bool:
    """Prints it, and says whether it meets the targets."""
    generating, scoring = [task.generating for task in tasks], [task.scoring for task in tasks]
    reference, lazy = min(task.reference for task in tasks), [x for task in tasks for x in task.lazy.values()]
    times = " | ".join(f"{median(x):.1f} ({max(x):.1f})" for x in (generating, scoring))
    print(f"| {name} | {len(tasks)} | {times} | {reference:.2f} | {mean(lazy):.3f} ({max(lazy):.2f}) |", flush=True)
    slack = EASTMAN if tasks[0].eastman else 1
    quick = max(generating) <= slack * GENERATING and max(scoring) <= slack * SCORING
    return quick and reference >= LEAST_REFERENCE and mean(lazy) < MOST_LAZY


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--level", nargs="+", type=int, default=(1, 2, 3, 4))
    parser.add_argument("--count", type=int, default=3, help="tasks of each family and level, from the seeds 1, 2, ...")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the tasks")
    arguments, missed = parser.parse_args(), []
    print("| Family and level | Tasks | Generate, s | Score, s | Least reference | Lazy answers |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for family in arguments.family:
            measure(family, 1, 0, Path(scratch))
            for level in arguments.level:
                groups = defaultdict(list)
                for seed in range(1, arguments.count + 1):
                    task = measure(family, level, seed, arguments.keep or Path(scratch))
                    groups[f"{family} {level}{', Tennessee Eastman' * task.eastman}"].append(task)
                missed += [name for name, tasks in sorted(groups.items()) if not row(name, tasks)]
    if missed:
        sys.exit(f"A target is missed by: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
