"""Measures what the bench adds to each run, with agents that answer at once.

    uv run python scripts/bench_overhead.py [--runs N] [--only call,run,large,jobs] [--image NAME]

The agent edits one file and the test command is `true`, so what is timed is ours: the sandbox, checkouts, taking
and applying the change, the row and the transcript. An agent's own start-up is not.
"""

import argparse
import ctypes
import json
import os
import platform
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from homeostat_bench import load_tasks, plan_runs, run, write_example

SET_CHILD_SUBREAPER = 36
EDIT = "echo A change. > new.txt"


def cpu_seconds() -> float:
    """Of this process and of its children that have ended, among them each sandbox's orphaned first process."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return sum(os.times()[:4])


def study(repo: Path, runs: int, *, command: str = EDIT, image: str = "", jobs: int = 1) -> dict[str, list[float]]:
    """The wall and CPU time of each run but the first, and both for the whole study."""
    with tempfile.TemporaryDirectory() as folder:
        task = {"id": "task", "prompt": "Do it.", "base": "HEAD", "grade": {"tests": {"cmd": "true"}}}
        task |= {"image": image} if image else {}
        file = Path(folder, "tasks.yaml")
        file.write_text(json.dumps({"arms": {"arm": {"command": command}}, "coding": [task]}))
        ends = [(time.perf_counter(), cpu_seconds())]
        plan = plan_runs(load_tasks(file, repo=repo), repeats=runs)
        cpu_so_far = cpu_seconds if jobs == 1 else float  # another job may be waiting for its own child
        end = run(plan, jobs=jobs, on_row=lambda progress: ends.append((time.perf_counter(), cpu_so_far())))
        ends.append((time.perf_counter(), cpu_seconds()))
    if end.stopped:
        raise end.stopped
    wall, cpu = ([later - earlier for earlier, later in pairwise(times)] for times in zip(*ends, strict=True))
    return {"wall": wall[1:-1], "cpu": cpu[1:-1], "whole": [sum(wall), sum(cpu)]}


def seconds_per_call(repo: Path, runs: int) -> Iterator[tuple[str, float]]:
    """Making a workspace, running `true` in it with all that an agent is granted, and removing it."""
    from homeostat_bench._sandboxes.choose import sandbox_for
    from homeostat_bench._study.from_file import confinement_of
    from homeostat_bench.runner import AGENTS, AgentOptions

    grant = AGENTS["command"](AgentOptions(command="true")).locate(repo)
    for name, confinement in (("without a sandbox", None), ("in the sandbox", confinement_of(repo, []))):
        sandbox, times = sandbox_for(confinement), []
        for _ in range(runs):
            with tempfile.TemporaryDirectory() as folder:
                started = time.perf_counter()
                with sandbox.workspace(Path(folder)) as workspace:
                    workspace.granted(grant).exec(["true"], 60)
                times.append(time.perf_counter() - started)
        yield name, statistics.median(times)


def large_repository(folder: Path, files: int = 30_000, commits: int = 20_000) -> Path:
    """Nearly every file has a folder of its own, which is the slow case."""
    chance, stream = random.Random(1), []

    def edit(number: int) -> str:
        text = "".join(f"v{chance.randrange(10**9)} = {chance.randrange(10**9)}\n" for _ in range(60))
        return f"M 100644 inline src/p{number % 30}/q{number % 997}/m{number}.py\ndata {len(text)}\n{text}\n"

    for number in range(commits):
        stream.append(f"commit refs/heads/main\ncommitter t <t@t> {1_600_000_000 + 60 * number} +0000\ndata 1\nc\n")
        stream += [edit(chance.randrange(files))] if number else map(edit, range(files))
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input="".join(stream).encode(), check=True)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--only", default="call,run,large,jobs")
    parser.add_argument("--image", default="", help="for `run` and `large`, in place of bubblewrap")
    options = parser.parse_args()
    os.environ.setdefault("XDG_DATA_HOME", str(Path.home() / ".local/share"))  # where Podman keeps a user's images
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    print(f"{options.runs} runs each; {os.cpu_count()} cores, {platform.system()} {platform.machine()}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOME"] = folder  # so that no agent's own settings or login take part
        shop = write_example(Path(folder, "example")).parent / "shop"
        if "call" in options.only:
            for name, seconds in seconds_per_call(shop, options.runs):
                print(f"a call in a new workspace, {name}: {1000 * seconds:.0f} ms")
        for name in (name for name in ("run", "large") if name in options.only):
            repo = large_repository(Path(folder, "large")) if name == "large" else shop
            times = study(repo, options.runs, image=options.image)
            wall, cpu = statistics.median(times["wall"]), statistics.median(times["cpu"])
            whole = times["whole"][1] / options.runs
            where = "30,000 files and 20,000 commits" if name == "large" else "the example"
            print(f"a run on {where}: {wall:.2f} s, {cpu:.2f} s of CPU; {whole:.2f} s with its share of start and end")
        if "jobs" in options.only:
            one, eight = (study(shop, 16, command="sleep 10", jobs=jobs)["whole"][0] for jobs in (1, 8))
            print(f"16 runs that wait 10 s: {one:.0f} s with one job, {eight:.0f} s with eight")


if __name__ == "__main__":
    main()
