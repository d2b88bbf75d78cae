"""Measures how long a plant takes to read its replayed tags, beside pandas, and how much memory it needs.

    uv run python scripts/replay_speed.py [--repeats 7]

Each figure is the least CPU time of several rounds, taken in turn in one process. Homeostat's is that of `load` on a
scenario that replays every tag, with a file that it has not seen. pandas' is that of `read_csv` with the dates parsed.
Memory is the peak of a new process that loads the scenario. It exits with 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from homeostat_sim import load

MOST_RATIO, MOST_BYTES = 3, 10**9
GERMAN = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}
# Linux's own count, since `getrusage` would include the memory of this script, from which the process is forked.
PEAK = """
import re, sys, homeostat_sim
homeostat_sim.load(sys.argv[1])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@dataclass(frozen=True)
class Export:
    name: str
    rows: int
    tags: int
    spelling: dict[str, Any] = field(default_factory=dict)
    digits: str | None = "%.3f"
    gaps: bool = False
    long: bool = False

    def write(self, path: Path) -> None:
        rng = np.random.default_rng(0)
        values = 50 + 20 * rng.standard_normal((self.rows, self.tags))
        values[rng.random(values.shape) < 0.01 * self.gaps] = np.nan
        index = pd.date_range("2024-01-01", periods=self.rows, freq="min", name="Timestamp")
        table = pd.DataFrame(values, index, pd.Index([f"FT-{tag}" for tag in range(self.tags)], name="Tag"))
        table = table.stack().to_frame("Value") if self.long else table
        table.to_csv(path, float_format=self.digits, na_rep="Bad", **self.spelling)


EXPORTS = [
    Export("Ten tags", 43_200, 10),
    Export("Ten tags, with `;`, `51,2`, `31.01.2024` and 1 % `Bad`", 43_200, 10, GERMAN, gaps=True),
    Export("Ten tags, with 17 digits", 43_200, 10, digits=None),
    Export("Ten tags, with a row for each tag and time", 43_200, 10, long=True),
    Export("One tag", 1_000_000, 1),
    Export("Ten tags", 1_000_000, 10),
]


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(export: Export, folder: Path, repeats: int) -> bool:
    path, scenario = folder / "export.csv", folder / "plant.json"
    export.write(path)
    sources = [{"kind": "file", "path": path.name, "column": f"FT-{tag}"} for tag in range(export.tags)]
    exogenous = [{"target": f"x{tag}", "source": source} for tag, source in enumerate(sources)]
    scenario.write_text(json.dumps({"duration": export.rows * 60, "dt": 60, "exogenous": exogenous}))
    ours, theirs, size = [], [], path.stat().st_size
    for _ in range(repeats):
        with path.open("r+b") as file:  # another last digit makes it a new file
            file.seek(-2, 2)
            file.write(str(len(ours) % 10).encode())
        ours.append(cpu_seconds(lambda: load(scenario)))
        theirs.append(
            cpu_seconds(lambda: pd.read_csv(path, parse_dates=["Timestamp"], na_values="Bad", **export.spelling))
        )
    peak = 1024 * int(subprocess.run([sys.executable, "-c", PEAK, scenario], capture_output=True, check=True).stdout)
    ratio = min(ours) / min(theirs)
    times = f"{min(ours):.3f} s | {min(theirs):.3f} s | {ratio:.1f}×"
    print(f"| {export.name} | {export.rows:,} | {size / 1e6:.0f} MB | {times} | {peak / 1e6:.0f} MB |", flush=True)
    return ratio <= MOST_RATIO and peak < MOST_BYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=7)
    repeats = parser.parse_args().repeats
    print("| Export | Times | File | Homeostat | pandas | Ratio | Peak memory |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        met = [measure(export, Path(folder), repeats) for export in EXPORTS]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
