"""How often the bench's report makes a false claim, covers the truth and finds a real gain.

    uv run python scripts/simulate_verdicts.py [claims] [coverage] [power] [sizes] [rules] [speed] [--studies N]

Simulated runs go through the bench's own designs and comparison. It is seeded, and prints the tables of
docs/measurements.md.
"""

import argparse
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from homeostat_bench import Row, report
from homeostat_bench._core.measures import measure_named
from homeostat_bench._core.rows import Design
from homeostat_bench._report.report import compare_arm
from homeostat_bench._runner.designs import UntilClear, fixed_repeats, stop_plan
from homeostat_stats import Comparison, Measure, RuleResult, RuleRun, compare, judge_rules

PRIMARY = "coding_solved"
# The spread of the tasks' difficulty on the logit scale. At 0, a gain of 20 points is from 40 % to 60 % on each task.
MIXES = {"Alike": 0.0, "Varied": 1.25, "Far apart": 2.5}
SPREAD = MIXES["Far apart"]


def lift_for(gain: float, spread: float = SPREAD) -> float:
    """The step on the logit scale, half down and half up, that raises the mean chance of success by `gain`."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)

    def missing(lift: float) -> float:
        return np.average(expit(spread * nodes + lift / 2) - expit(spread * nodes - lift / 2), weights=weights) - gain

    return brentq(missing, -20, 20)


@dataclass
class Study:
    """Coding tasks that differ in difficulty and size. The measures of one run move together, and costs are skewed."""

    rng: np.random.Generator
    tasks: int
    arms: int = 2
    lift: float = 0.0
    spread: float = SPREAD

    def __post_init__(self) -> None:
        self.names = ("before", "after", *(f"arm-{n}" for n in range(2, self.arms)))
        self.ease = {str(n): self.rng.normal(0, self.spread) for n in range(self.tasks)}
        self.size = {task: self.rng.lognormal(0, 0.7) for task in self.ease}

    def true_gain(self) -> float:
        ease = np.array(list(self.ease.values()))
        return np.mean(expit(ease + self.lift / 2) - expit(ease - self.lift / 2))

    def run(self, task: str, repeat: int, arm: str) -> Row:
        merit = self.ease[task] + self.lift * ((arm != "before") - 0.5) + self.rng.logistic()
        corrections = int(np.digitize(-merit, [-1, -0.5, -0.2]))
        effort = self.size[task] * self.rng.lognormal(0, 0.3) * (2 + corrections)
        return Row(
            id=task,
            kind="coding",
            grade="tests",
            repeat=repeat,
            condition=arm,
            solved=merit > 0,
            repeated_mistake=corrections > 0,
            corrections=corrections,
            agent_cost_usd=0.2 * effort,
            duration_ms=round(40_000 * effort * self.rng.lognormal(0, 0.25)),
            turns=1 + int(6 * effort * self.rng.lognormal(0, 0.15)),
        )

    def fixed(self, repeats: int, primary: str | None = PRIMARY, margin: float | None = None) -> list[Comparison]:
        rows = [self.run(*slot) for slot in fixed_repeats(list(self.ease), self.names, repeats)]
        return self._report(rows, Design(primary=primary, arms=self.names, margin=margin))

    def until_clear(self, after_repeats: int = 0, max_pairs: int = 100) -> list[Comparison]:
        """The design looks at the score after every pair, and stops at the first that is clear."""
        rows = [self.run(*slot) for slot in fixed_repeats(list(self.ease), self.names, after_repeats)]
        stop = stop_plan(Design(), rows, max_pairs)
        design = Design(primary=PRIMARY, arms=self.names, until_clear=True, first_round=self.tasks, stop=stop)
        pairing = UntilClear(list(self.ease), self.names, measure_named(PRIMARY), max_pairs, design.alpha, stop)
        pairing.record(rows)
        for slot in pairing.slots():
            rows.append(self.run(*slot))
            pairing.record(rows[-1:])
        return self._report(rows, design)

    def _report(self, rows: list[Row], design: Design) -> list[Comparison]:
        runs = {arm: [row for row in rows if row.condition == arm] for arm in self.names}
        return [compare_arm(runs, "before", arm, design, None) for arm in self.names[1:]]


def claims_something(comparisons: list[Comparison]) -> bool:
    results = [result for comparison in comparisons for result in comparison.measures]
    verdicts = {one.verdict for result in results for one in (result, result.on_these_tasks) if one}
    return bool(verdicts & {"better", "worse"})


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def share(outcomes: Iterable[object]) -> str:
    return f"{100 * np.mean([bool(one) for one in outcomes]):.1f} %"


def claims(studies: int) -> None:
    """With arms that do not differ. For `noWorse`, the arm is worse by exactly the margin."""
    designs = {
        "2 repeats, no primary": lambda new: claims_something(new().fixed(2, None)),
        "2 repeats": lambda new: claims_something(new().fixed(2)),
        "8 repeats": lambda new: claims_something(new().fixed(8)),
        "2 repeats, four arms": lambda new: claims_something(new(arms=4).fixed(2)),
        "Until clear": lambda new: claims_something(new().until_clear()),
        "Until clear, four arms": lambda new: claims_something(new(arms=4).until_clear()),
        "2 repeats, then until clear": lambda new: claims_something(new().until_clear(2)),
        "6 repeats, then until clear": lambda new: claims_something(new().until_clear(6, 12 * new().tasks)),
        "`noWorse`, 4 repeats": lambda new: loses_the_margin(new()).fixed(4, margin=0.1)[0][PRIMARY].no_worse,
    }
    cases = [(10, "Alike"), (10, "Far apart"), (30, "Alike")]
    print_head("Design", *(f"{tasks} tasks, {mix.lower()}" for tasks, mix in cases))
    for seed, (name, design) in enumerate(designs.items()):
        makers = (partial(Study, np.random.default_rng([seed, n]), n, spread=MIXES[mix]) for n, mix in cases)
        print_row(name, *(share(design(new) for _ in range(studies)) for new in makers))


def loses_the_margin(study: Study) -> Study:
    study.lift = lift_for(-0.1, study.spread)
    return study


def coverage(studies: int) -> None:
    """How often `plausible`, and in brackets the bootstrap's `ci95`, holds the true mean change."""

    def shares(gain: float, repeats: int):
        lift = lift_for(gain)

        def draw(rng: np.random.Generator, tasks: int) -> tuple[Measure, float]:
            ease = rng.normal(0, SPREAD, (tasks, 1))
            sides = (rng.random((tasks, repeats)) < expit(ease + shift) for shift in (-lift / 2, lift / 2))
            return Measure("solved", *sides, unit="share"), gain

        return draw

    def costs(factor: float, skew: float):
        def draw(rng: np.random.Generator, tasks: int) -> tuple[Measure, float]:
            size = rng.lognormal(-(skew**2) / 2, skew, (tasks, 1))
            before, after = size * rng.lognormal(-(0.4**2) / 2, 0.4, (2, tasks, 2))
            effect = factor * rng.lognormal(-(0.2**2) / 2, 0.2, (tasks, 1))
            return Measure("cost", before, after * effect, unit="usd"), factor - 1

        return draw

    cases = {
        "A share, unchanged, 1 repeat": shares(0, 1),
        "A share, 20 points up, 1 repeat": shares(0.2, 1),
        "A share, 20 points up, 4 repeats": shares(0.2, 4),
        "A share, 50 points up, 2 repeats": shares(0.5, 2),
        "A cost, unchanged": costs(1, 0.7),
        "A cost, a fifth more": costs(1.2, 0.7),
        "A very skewed cost, a third less": costs(2 / 3, 1.2),
    }
    counts = (5, 10, 30)
    print_head("Measure", *(f"{n} tasks" for n in counts))
    for seed, (name, draw) in enumerate(cases.items()):
        cells = []
        for tasks in counts:
            rng = np.random.default_rng([100 + seed, tasks])
            drawn = (draw(rng, tasks) for _ in range(2 * studies))
            found = [(compare([measure]).measures[0], truth) for measure, truth in drawn]
            new = share(one.plausible[0] <= truth <= one.plausible[1] for one, truth in found)
            cells.append(f"{new} ({share(one.ci95[0] <= truth <= one.ci95[1] for one, truth in found)})")
        print_row(name, *cells)


def power(studies: int) -> None:
    """How often a gain of 20 points is found on ten tasks."""
    heads = ("Tasks like these, 40 pairs", "These very tasks, 40 pairs", "Until clear, 100 pairs", "200 pairs")
    print_head("Mix", *heads, "40 pairs, then until clear to 100")
    for seed, (mix, spread) in enumerate(MIXES.items()):
        new = partial(Study, np.random.default_rng([200, seed]), 10, spread=spread, lift=lift_for(0.2, spread))
        fixed = [new().fixed(4)[0][PRIMARY] for _ in range(studies)]
        designs = ({}, {"max_pairs": 200}, {"after_repeats": 4})
        print_row(
            mix,
            share(one.verdict == "better" for one in fixed),
            share(one.on_these_tasks.verdict == "better" for one in fixed),
            *(share(new().until_clear(**how)[0][PRIMARY].claim == "better" for _ in range(studies)) for how in designs),
        )


def sizes(studies: int) -> None:
    """The gain in points that a study of ten tasks reports, when it has run until clear and found one."""
    print_head("Mix", "True gain", "Plain mean", "Cautious size", "Its range holds the truth")
    for seed, (mix, gain) in enumerate(product(("Alike", "Far apart"), (0.1, 0.2, 0.4))):
        rng, spread = np.random.default_rng([300, seed]), MIXES[mix]
        made = [Study(rng, 10, spread=spread, lift=lift_for(gain, spread)) for _ in range(studies)]
        results = [(study.true_gain(), study.until_clear()[0][PRIMARY]) for study in made]
        found = [(truth, one) for truth, one in results if one.corrected and one.claim == "better"]
        means = 100 * np.mean([(truth, one.delta, one.corrected.delta) for truth, one in found], axis=0)
        holds = share(one.corrected.plausible[0] <= truth <= one.corrected.plausible[1] for truth, one in found)
        print_row(mix, *(f"{mean:.0f}" for mean in means), holds)


def rule_findings(rng: np.random.Generator, arms: int, spread: float, one_helps: bool) -> list[RuleResult]:
    """30 rules that apply in 16 pairs. If one helps it is rule 0, which goes from 20 % kept to 95 %."""
    names = ["before", *(f"arm-{n}" for n in range(1, arms))]
    chances = np.repeat(expit(rng.normal(0, 1, (30, 1, 1)) + rng.normal(0, spread, (30, 1, 16))), arms, axis=1)
    if one_helps:
        chances[0, 0], chances[0, 1:] = 0.2, 0.95
    kept = np.ndenumerate(rng.random(chances.shape) < chances)
    runs = (RuleRun(str(rule), names[arm], str(task), 1, bool(held)) for (rule, arm, task), held in kept)
    return [one for one in judge_rules(runs, baseline="before", arms=names[1:]) if one.finding == "helps"]


def rules(studies: int) -> None:
    print_head("Arms", "Mix", "Some rule falsely helps", "The rule that helps is found")
    for seed, (arms, mix) in enumerate(product((2, 3), ("Alike", "Far apart"))):
        new = partial(rule_findings, np.random.default_rng([400, seed]), arms, MIXES[mix])
        found = (any((one.rule, one.arm) == ("0", "arm-1") for one in new(True)) for _ in range(studies))
        print_row(arms, mix, share(new(False) for _ in range(studies)), share(found))


def speed(studies: int, tasks: int = 1000, repeats: int = 10) -> None:
    study = Study(np.random.default_rng(0), tasks, lift=0.1)
    with tempfile.TemporaryDirectory() as folder:
        for arm in study.names:
            rows = (study.run(*slot) for slot in fixed_repeats(list(study.ease), [arm], repeats))
            Path(folder, f"{arm}.jsonl").write_text("\n".join(row.model_dump_json(by_alias=True) for row in rows))
        started = time.process_time()
        report(Path(folder)).to_html(tasks_detail=True)
    print(f"\n{tasks:,} tasks, {repeats} repeats, from rows on disk to a page: {time.process_time() - started:.1f} s")


def main() -> None:
    parts = {part.__name__: part for part in (claims, coverage, power, sizes, rules, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    parser.add_argument("--studies", type=int, default=1000, help="for each figure, and twice as many for coverage")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in options.parts or parts:
        parts[name](options.studies)


if __name__ == "__main__":
    main()
