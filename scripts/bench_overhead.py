"""Measures what the bench's runner adds to each run, with an assistant that answers at once.

    uv run python scripts/bench_overhead.py [--runs N] [--repo DIR]

The agent edits one file and the test command is `true`, so what is timed is ours: checkouts, taking
and applying the change, the judge's prompt, the row and the transcript. Claude Code's start-up is not.
It then times a long study early and late, and one job against eight on an agent that only waits.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from homeostat_bench import Reply, Request, load_tasks, plan_runs, run, write_example

TASKS = {
    "question": ("questions", {"reference": "Because."}),
    "coding, hidden tests": ("coding", {"base": "HEAD", "grade": {"tests": {"cmd": "true"}}}),
    "coding, judge": ("coding", {"base": "HEAD", "grade": {"judge": {"mistake": "None.", "fix": "Any."}}}),
}


class Instant:
    def ask(self, request: Request) -> Reply:
        if request.access == "write":
            (request.cwd / "new.txt").write_text("A change.\n")
        return Reply(text="Done.", structured={"score": 2, "verdict": "ok", "reason": "Right."})


def seconds_per_run(repo: Path, section: str, task: dict[str, object], runs: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "tasks.yaml")
        tasks = [{"id": f"task-{n}", "prompt": "Do it.", **task} for n in range(1 + runs // 1000)]
        file.write_text(json.dumps({"model": "none", section: tasks}))
        plan = plan_runs(load_tasks(file, repo=repo), conditions=["before"], repeats=1 + runs // len(tasks))
        ends: list[float] = []
        end = run(
            plan,
            budget_usd=100,
            assistants={"before": Instant(), "judge": Instant()},
            on_row=lambda progress: ends.append(time.perf_counter()),
        )
    if end.stopped:
        raise end.stopped
    return [later - earlier for earlier, later in pairwise(ends)]


def seconds_with_jobs(repo: Path, jobs: int, wait_s: float, runs: int = 16) -> float:
    section, task = TASKS["coding, hidden tests"]
    with tempfile.TemporaryDirectory() as folder:
        file, arms = Path(folder, "tasks.yaml"), {"waits": {"command": f"sleep {wait_s}"}}
        file.write_text(json.dumps({"arms": arms, section: [{"id": "task", "prompt": "Do it.", **task}]}))
        started = time.perf_counter()
        end = run(plan_runs(load_tasks(file, repo=repo), repeats=runs), jobs=jobs)
        if end.stopped:
            raise end.stopped
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--repo", type=Path, help="default: the example repository")
    parser.add_argument("--wait", type=float, default=10, help="the seconds that the waiting agent takes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        repo = options.repo or write_example(Path(folder)).parent / "shop"
        files = subprocess.run(["git", "ls-files"], cwd=repo, capture_output=True, check=True).stdout.count(b"\n")
        print(
            f"{files} files; {options.runs} runs each; {os.cpu_count()} cores, {platform.system()} {platform.machine()}"
        )
        for name, (section, task) in TASKS.items():
            times = [1000 * seconds for seconds in seconds_per_run(repo, section, task, options.runs)]
            print(f"{name:<22}median {statistics.median(times):6.1f} ms   ({min(times):.1f} to {max(times):.1f})")
        long = seconds_per_run(repo, *TASKS["question"], 4030)
        for number in (40, 4000):
            print(f"question, around run {number}: {1000 * statistics.median(long[number - 30 : number + 30]):.2f} ms")
        one, eight = (seconds_with_jobs(repo, jobs, options.wait) for jobs in (1, 8))
        print(f"16 runs that wait: {one:.1f} s with one job, {eight:.1f} s with eight, {one / eight:.1f} times as fast")


if __name__ == "__main__":
    main()
