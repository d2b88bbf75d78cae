"""How often the bench's report claims a difference: with a plugin that does nothing, and with one that helps.

    uv run python scripts/simulate_verdicts.py [--reports N]
    uv run python scripts/simulate_verdicts.py --scale

The first is seeded and prints the tables of docs/statistics.md. The second times one large report.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

from homeostat_bench import report
from homeostat_stats import Measure, compare

PRIMARY = "coding_solved"


def study(rng: np.random.Generator, tasks: int, lift: float, repeats: int = 2) -> list[Measure]:
    """Half questions and half coding tasks graded by tests. The plugin adds `lift` to the log-odds of success."""
    ease, size = rng.normal(0, 1, (tasks, 1)), rng.lognormal(0, 0.7, (tasks, 1))
    before, after = (_runs(rng, ease + shift, size, repeats) for shift in (0, lift))
    higher = {"question_accuracy", "question_score", "coding_solved"}
    return [Measure(name, before[name], after[name], higher_is_better=name in higher) for name in before]


def _runs(rng: np.random.Generator, ease: np.ndarray, size: np.ndarray, repeats: int) -> dict[str, np.ndarray]:
    """One condition. As in real runs, the measures of one run move together, and costs are skewed."""
    half = len(ease) // 2
    merit = ease + rng.logistic(size=(len(ease), repeats))
    questions, coding = merit[:half], merit[half:]
    corrections = np.digitize(-coding, [-1, -0.5, -0.2])
    effort = size * rng.lognormal(0, 0.3, merit.shape) * np.vstack([np.ones_like(questions), 2 + corrections])
    return {
        "question_accuracy": questions > 0,
        "question_score": np.digitize(questions, [-1, 0]),
        "coding_repeated_mistake": corrections > 0,
        "coding_corrections": corrections,
        "coding_solved": coding > 0,
        "cost_usd": 0.2 * effort,
        "time_s": 40 * effort * rng.lognormal(0, 0.25, merit.shape),
        "turns": np.ceil(6 * effort * rng.lognormal(0, 0.15, merit.shape)),
    }


def false_claims(tasks: int, reports: int) -> tuple[float, ...]:
    """Shares of reports with an interval that leaves out zero, with a verdict, and with one given a primary."""
    rng = np.random.default_rng([0, tasks])
    claims = []
    for _ in range(reports):
        measures = study(rng, tasks, lift=0)
        plain, planned = (compare(measures, primary=primary).measures for primary in (None, PRIMARY))
        by_interval = any(not result.ci95[0] <= 0 <= result.ci95[1] for result in plain)
        by_verdict = (any(result.verdict in ("better", "worse") for result in rows) for rows in (plain, planned))
        claims.append((by_interval, *by_verdict))
    return tuple(np.mean(claims, axis=0))


def power(tasks: int, lift: float, reports: int) -> tuple[float, ...]:
    """The mean gain in tasks solved, and how often a report finds any gain, that one, and that one as primary."""
    rng = np.random.default_rng([1, tasks, round(lift * 100)])
    found = []
    for _ in range(reports):
        measures = study(rng, tasks, lift)
        plain, planned = (compare(measures, primary=primary) for primary in (None, PRIMARY))
        anything = any(result.verdict == "better" for result in plain.measures)
        solved = (comparison[PRIMARY].verdict == "better" for comparison in (plain, planned))
        found.append((plain[PRIMARY].delta, anything, *solved))
    return tuple(np.mean(found, axis=0))


def time_a_large_report(tasks: int = 1000, repeats: int = 10) -> None:
    values = {measure.name: measure for measure in study(np.random.default_rng(0), tasks, 0.1, repeats)}
    with tempfile.TemporaryDirectory() as folder:
        for condition in ("before", "after"):
            runs = {name: getattr(measure, condition).tolist() for name, measure in values.items()}
            rows = (_row(runs, condition, task, repeat) for task in range(tasks) for repeat in range(repeats))
            Path(folder, f"{condition}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        started = time.perf_counter()
        report(Path(folder)).to_html(tasks_detail=True)
    print(f"{tasks:,} tasks, {repeats} repeats, from rows on disk to a page: {time.perf_counter() - started:.1f} s")


def _row(runs: dict[str, list], condition: str, task: int, repeat: int) -> dict[str, object]:
    row = {"id": f"task-{task}", "repeat": repeat + 1, "condition": condition, "at": "2026-12-01T09:00:00Z"}
    row["agentCostUsd"] = runs["cost_usd"][task][repeat]
    row["durationMs"] = round(1000 * runs["time_s"][task][repeat])
    row["turns"] = int(runs["turns"][task][repeat])
    coding = task - len(runs["question_score"])
    if coding < 0:
        return row | {"kind": "question", "score": runs["question_score"][task][repeat]}
    fields = {
        "solved": "coding_solved",
        "repeatedMistake": "coding_repeated_mistake",
        "corrections": "coding_corrections",
    }
    return (
        row | {"kind": "coding", "grade": "tests"} | {key: runs[name][coding][repeat] for key, name in fields.items()}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--reports", type=int, default=2000, help="per row of false claims; power uses a quarter")
    parser.add_argument("--scale", action="store_true", help="time a report of 1,000 tasks with 10 repeats instead")
    arguments = parser.parse_args()
    if arguments.scale:
        time_a_large_report()
        return
    print("| Tasks | Some interval leaves out zero | Some verdict | Some verdict, with a primary |\n|---|---|---|---|")
    for tasks in (10, 20, 50):
        print(f"| {tasks} |", *(f"{share:.1%} |" for share in false_claims(tasks, arguments.reports)), flush=True)
    print(f"\n| Tasks | Gain in `{PRIMARY}` | Some measure | That measure | That measure as primary |")
    print("|---|---|---|---|---|")
    for tasks in (20, 50):
        for lift in (0.5, 1.0, 1.75, 2.75):
            gain, *shares = power(tasks, lift, max(1, arguments.reports // 4))
            print(f"| {tasks} | {100 * gain:.0f} points |", *(f"{share:.0%} |" for share in shares), flush=True)


if __name__ == "__main__":
    main()
