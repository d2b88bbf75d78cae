"""Time Homeostat against the baseline, the `homeostat` package on PyPI, on the scenarios in workloads/.

    uv run scripts/benchmark.py              both, alternating; installs the baseline in an environment of its own
    uv run scripts/benchmark.py --ours-only  skips the baseline, which takes most of the time

Prints Markdown. Needs Linux or macOS, and a machine that is otherwise idle.
"""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import yaml

from homeostat_eval import load_tasks

BASELINE = "homeostat[fast]==0.1.0a3"
WORKLOADS = Path(__file__).resolve().parent / "workloads"
SOLUTIONS = WORKLOADS.parents[1] / "tests" / "evals" / "solutions"
PATIENCE = 240  # seconds, after which a run counts as failed

CALLS = """
import sys, time, {module} as simulator
for _ in range({calls}):
    start = time.perf_counter()
    simulator.simulate(sys.argv[1])
print(time.perf_counter() - start)
"""
# Two normal draws per loop and step: the sensor's noise and the disturbance.
FLOOR = """
import sys, time, numpy as np
from homeostat_sim._kernel.normal import draw
rng, buffer = np.random.Generator(np.random.SFC64(0)), np.empty(16384)
states, streams = np.array([rng.bit_generator.state["state"]["state"]]), np.array([[0, 1]])
draw(states, streams, buffer, 1)
start = time.perf_counter()
for _ in range(round(int(sys.argv[1]) / len(buffer))):
    {draw}
print(time.perf_counter() - start)
"""
DRAWS = ("draw(states, streams, buffer, len(buffer))", "rng.standard_normal(out=buffer)")


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Side:
    """One installation. Only the baseline keeps compiled code, in `cache`."""

    bin: Path
    module: str
    cache: Path

    def command(self, *arguments: object, cached: bool = False) -> Cost | None:
        with tempfile.TemporaryDirectory() as empty:
            return measure([self.bin / "homeostat", *arguments], self.cache if cached else Path(empty))

    def call(self, scenario: Path, calls: int = 2) -> Cost | None:
        """The time of the last of `calls` calls in one process."""
        code = CALLS.format(module=self.module, calls=calls)
        return measure([self.bin / "python", "-c", code, scenario], self.cache, reports_time=True)


def measure(command: list[object], cache: Path, reports_time: bool = False) -> Cost | None:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        # Both sides keep Python's own bytecode, as an installed program does.
        environment = os.environ | {"HOMEOSTAT_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=subprocess.DEVNULL, env=environment)
        deadline = threading.Timer(PATIENCE, process.kill)
        deadline.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        deadline.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            return None
        output.seek(0)
        megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        return Cost(float(output.read().split()[-1]) if reports_time else seconds, megabytes)


def medians(work: Callable[[Side], Cost | None], sides: list[Side], repeats: int) -> list[Cost | None]:
    """Alternates the sides, so that a slow spell of the machine hits both. A side that fails is not tried again."""
    costs: list[list[Cost | None]] = [[] for _ in sides]
    for _ in range(repeats):
        for side, found in zip(sides, costs, strict=True):
            if None not in found:
                found.append(work(side))
    return [
        None
        if None in found
        else Cost(*(statistics.median(getattr(c, f) for c in found) for f in ("seconds", "megabytes")))
        for found in costs
    ]


def variant(name: str, folder: Path, longer: int = 1, loops: int | None = None, **changes: object) -> Path:
    """A workload made longer, given more loops of the same kinds, or with some keys changed."""
    scenario = yaml.safe_load((WORKLOADS / f"{name}.yaml").read_text())
    scenario["duration"] = f"{int(scenario['duration'][:-1]) * longer}{scenario['duration'][-1]}"
    if loops:
        pairs = list(zip(scenario["units"], scenario["exogenous"], strict=True))
        scenario["units"], scenario["exogenous"] = [], []
        for i in range(loops):
            unit, source = pairs[i % len(pairs)]
            tag = f"{unit['id'][:3]}-{101 + i}"
            scenario["units"].append(unit | {"id": tag})
            scenario["exogenous"].append(source | {"target": source["target"].replace(unit["id"], tag)})
    path = folder / f"{len(list(folder.iterdir()))}.yaml"
    path.write_text(yaml.safe_dump(scenario | changes))
    return path


def show(cost: Cost | None) -> str:
    return f"{cost.seconds:.3g} s, {cost.megabytes:.0f} MB" if cost else "fails"


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def table(*headers: str) -> None:
    print()
    row(*headers)
    row(*["---"] * len(headers))


def compare(sides: list[Side], folder: Path, repeats: int) -> None:
    short, dense = WORKLOADS / "one_loop_4h.yaml", variant("one_loop_30d", folder, output={"every": "1s"})
    core, solutions = [task.id for task in load_tasks("core")], folder / "solutions"
    solutions.mkdir()
    for task in core:  # the baseline wants its library named
        (solutions / f"{task}.yaml").write_text("library: process@1\n" + (SOLUTIONS / f"{task}.yaml").read_text())
    for side in sides:
        side.command("run", short, cached=True)  # fills the baseline's cache
    cases: dict[str, Callable[[Side], Cost | None]] = {
        "`run one_loop_4h`, whole process, nothing cached": lambda side: side.command("run", short),
        "The same, with the baseline's cache filled": lambda side: side.command("run", short, cached=True),
        "`eval run` on nine solutions, nothing cached": lambda side: side.command(
            "eval", "run", solutions, "--only", ",".join(core)
        ),
        **{
            f"`{name}`, second call": lambda side, name=name: side.call(WORKLOADS / f"{name}.yaml")
            for name in ("one_loop_30d", "three_loops_10d", "lanes_64_1d")
        },
        "`run loops_48_1d`, whole process": lambda side: side.command("run", WORKLOADS / "loops_48_1d.yaml"),
        "One loop for 30 days, every step kept in memory": lambda side: side.call(dense, calls=1),
    }
    table("Work", "Homeostat", "Baseline", "Times faster")
    for name, work in cases.items():
        ours, *others = medians(work, sides, repeats)
        theirs = others[0] if others else None
        row(
            name,
            show(ours),
            show(theirs) if others else "",
            f"{theirs.seconds / ours.seconds:.1f}" if ours and theirs else "",
        )


def eastman(ours: Side, folder: Path, repeats: int) -> None:
    example, day = files("homeostat_sim") / "examples" / "tennessee_eastman.yaml", folder / "eastman.yaml"
    day.write_text(example.read_text().replace("duration: 48h", "duration: 1d"))
    (cost,) = medians(lambda side: side.command("run", day), [ours], repeats)
    table("Work", "Homeostat", "Target")
    row("A day of Tennessee Eastman, whole process", show(cost), "under 10 s and 500 MB")


def floors(ours: Side, repeats: int) -> None:
    table("Workload", "Normal draws", "Drawing them alone, on one thread", "With NumPy's own normal draws")
    for name, days in {"one_loop_30d": 30, "three_loops_10d": 30, "lanes_64_1d": 64, "loops_48_1d": 48}.items():
        draws, cells = 2 * 86400 * days, []
        for draw in DRAWS:
            command = [sys.executable, "-c", FLOOR.format(draw=draw), draws]
            (cost,) = medians(lambda side, command=command: measure(command, side.cache, True), [ours], repeats)
            cells.append(f"{cost.seconds:.3g} s" if cost else "fails")
        row(f"`{name}`", f"{draws / 1e6:.1f} million", *cells)


def scaling(ours: Side, folder: Path, repeats: int) -> None:
    def command(path: Path) -> Cost | None:
        return ours.command("run", path)

    def streamed(path: Path) -> Cost | None:
        return ours.command("run", path, "--out", folder / "out", "--format", "parquet")

    cases = [
        *(
            (f"`{path.stem}`, longer, second call", ours.call, path.stem, {}, {"longer": 10})
            for path in sorted(WORKLOADS.iterdir())
        ),
        ("`lanes_64_1d`, more lanes, second call", ours.call, "lanes_64_1d", {}, {"lanes": 640}),
        ("`loops_48_1d`, more loops, whole process", command, "loops_48_1d", {}, {"loops": 480}),
        (
            "50 loops for one minute, whole process",
            command,
            "loops_48_1d",
            {"loops": 50, "duration": "1min"},
            {"loops": 500},
        ),
        ("One loop for 30 days, every step to Parquet", streamed, "one_loop_30d", {"output": {}}, {"longer": 10}),
    ]
    table("Work", "As it is", "Ten times the work")
    for title, work, name, common, more in cases:
        paths = [variant(name, folder, **keys) for keys in (common, common | more)]
        row(title, *(show(medians(lambda _, p=path, w=work: w(p), [ours], repeats)[0]) for path in paths))


def install_baseline(folder: Path) -> Path:
    subprocess.run(["uv", "venv", "--quiet", "--no-project", "--python", sys.executable, folder], check=True)
    subprocess.run(
        ["uv", "pip", "install", "--quiet", "--no-config", "--compile", "--python", folder, BASELINE], check=True
    )
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ours-only", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sides = [Side(Path(sys.executable).parent, "homeostat_sim", folder / "unused")]
        if not options.ours_only:
            sides.append(Side(install_baseline(folder / "baseline") / "bin", "homeostat", folder / "cache"))
        print(f"Medians of {options.repeats} on {os.cpu_count()} cores, with Python {platform.python_version()}")
        compare(sides, folder, options.repeats)
        eastman(sides[0], folder, options.repeats)
        floors(sides[0], options.repeats)
        scaling(sides[0], folder, options.repeats)


if __name__ == "__main__":
    main()
