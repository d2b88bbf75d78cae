"""Measures how long `bench init` takes for each task that it keeps, against another installation of Homeostat.

    uv run python scripts/init_speed.py REPO [--against OTHER/bin/homeostat] [--count N] [--rounds N]

Both are given the same commits: each task that this version draws is then drawn alone by the other. They share a new
home, so the other's package caches are warm from its second task on. It needs Linux.
"""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def timed(command: list[str | Path], home: Path) -> tuple[float, float]:
    """CPU and wall seconds. A sandbox's first process is orphaned as it ends, so its time must be waited for."""
    cpu, wall = sum(os.times()[2:4]), time.perf_counter()
    subprocess.run(command, env={**os.environ, "HOME": str(home)}, check=True, capture_output=True)
    wall = time.perf_counter() - wall
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return sum(os.times()[2:4]) - cpu, wall


def one_round(repo: Path, against: Path | None, count: int) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clone, home, file = folder / "clone", folder / "home", folder / "ours" / "tasks.yaml"
        home.mkdir()
        subprocess.run(["git", "clone", "-q", repo, clone], check=True)
        ours = Path(sys.executable).with_name("homeostat")
        init = ["bench", "init", "--repo", str(clone), "--tasks"]
        times = {"this version": timed([ours, *init, file, "--count", str(count)], home)}
        if against:
            each = []
            for fix in re.findall(r"(?m)^  fix: '?(\w+)", file.read_text()):
                subprocess.run(["git", "-C", clone, "checkout", "-q", fix], check=True)
                each.append(timed([against, *init, folder / fix / "tasks.yaml", "--commits", "1"], home))
            times["the other"] = sum(cpu for cpu, _ in each), sum(wall for _, wall in each)
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repo", type=Path)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--count", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    rounds = [one_round(options.repo, options.against, options.count) for _ in range(options.rounds)]
    for side in rounds[0]:
        cpu, wall = (min(one[side][kind] for one in rounds) / options.count for kind in (0, 1))
        print(f"{side:<13} {cpu:6.1f} s of CPU and {wall:6.1f} s on the clock for each task")


if __name__ == "__main__":
    main()
