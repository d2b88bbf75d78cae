"""Measures `bench report` on a large Harbor job: reading its trials, and writing the table, the JSON and the page.

    uv run python scripts/harbor_report_speed.py [--trials N] [--arms N] [--attempts N] [--rounds N]

Each trial is a copy of one that Harbor wrote, with a random reward and cost. The goal for 5,000 of them is under 30 s
and 500 MB. It exits with 1 if the report has lost a trial.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RECORDED = Path(__file__).parent.parent / "tests" / "fixtures" / "harbor" / "solved.json"


def write_job(job: Path, trials: int, arms: int, attempts: int) -> None:
    result, chance = json.loads(RECORDED.read_bytes()), random.Random(1)
    for number in range(trials):
        task, arm = number // (arms * attempts), number % arms
        result |= {"id": str(number), "task_name": f"org/task-{task}", "task_checksum": str(task)}
        result["config"]["agent"]["kwargs"]["arm"] = f"arm-{arm}"
        ease = random.Random(task).random()
        result["verifier_result"]["rewards"]["reward"] = float(chance.random() < ease + 0.03 * arm)
        result["agent_result"]["cost_usd"] = chance.lognormvariate(0, 0.5)
        (folder := job / f"task-{task}__{number}").mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps(result["config"], indent=4))
        (folder / "result.json").write_text(json.dumps(result, indent=4))


def report(folder: Path) -> tuple[float, float, float]:
    """The clock's seconds, the CPU's, and the most memory in MB."""
    flags = ["--out", folder / "job", "--json", folder / "report.json", "--html", folder / "report.html"]
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "homeostat_cli", "bench", "report", *flags], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The report failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("trials", 5000), ("arms", 2), ("attempts", 5), ("rounds", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_job(folder / "job", options.trials, options.arms, options.attempts)
        clock, cpu, megabytes = zip(*(report(folder) for _ in range(options.rounds)), strict=True)
        counted = sum(json.loads((folder / "report.json").read_bytes())["runs"].values())
    print(f"{counted:,} trials: {min(clock):.1f} s on the clock, {min(cpu):.1f} s of CPU, {max(megabytes):.0f} MB")
    sys.exit(counted != options.trials)


if __name__ == "__main__":
    main()
