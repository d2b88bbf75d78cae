"""Measures how the time and memory of `homeostat dataset` grow with the number of plants.

    uv run python scripts/dataset_scale.py [--plants 100 1000] [--workers 2]

Each plant is the shipped `family` example, run for 30 days at dt 20 s. It needs about 5 MB of temporary disk per plant.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import psutil
import yaml


def resident(root: psutil.Process) -> int:
    """The memory of the command and its workers together. Shared libraries count once for each."""
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            total += process.memory_info().rss
    return total


def measure(plants: int, workers: int) -> str:
    scenario = yaml.safe_load((files("homeostat_sim") / "examples" / "family.yaml").read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as name:
        source, out = Path(name, "family.json"), Path(name, "data")
        source.write_text(json.dumps(scenario | {"duration": "30d", "dt": "20s", "family": {"plants": plants}}))
        command = [sys.executable, "-m", "homeostat_cli", "dataset", source, "--out", out, "--workers", str(workers)]
        before, started, peak = os.times(), time.perf_counter(), 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            watched = psutil.Process(child.pid)
            while child.poll() is None:
                peak = max(peak, resident(watched))
                time.sleep(0.05)
        wall, after = time.perf_counter() - started, os.times()
        if child.returncode:
            sys.exit(f"the command ended with status {child.returncode}")
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        rows = json.loads((out / "manifest.json").read_bytes())["rows"]
        disk = sum(path.stat().st_size for path in out.rglob("*.parquet"))
    return f"| {plants:,} | {rows:,} | {wall:.0f} s | {cpu:.0f} s | {peak / 1e6:.0f} MB | {disk / 1e9:.2f} GB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--plants", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    print("| Plants | Rows | Wall time | CPU time | Peak memory | On disk |\n|---|---|---|---|---|---|")
    for plants in arguments.plants:
        print(measure(plants, arguments.workers), flush=True)


if __name__ == "__main__":
    main()
