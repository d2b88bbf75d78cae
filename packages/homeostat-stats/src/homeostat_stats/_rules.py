"""Which of many rules help an agent, which it keeps anyway, and which it ignores.

Every run is held to every rule, so one study tests them all. A rule `helps` by a one-sided Fisher's exact test on the
pairs of runs in which it applied on both sides. Taking whole pairs gives both sides the same tasks, and tasks that
differ from each other then only make the test more cautious. The level is shared among all rules and arms by Tarone's
method (A modified Bonferroni method for discrete data, 1990), which gives no share to a test that could not succeed.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import count
from typing import Literal

from homeostat_stats._inference import ALPHA

Finding = Literal["helps", "not needed", "ignored", "not served", "too few runs"]

ADVICE: Mapping[Finding, str] = {
    "helps": "Keep it",
    "not needed": "Delete it, and save its tokens",
    "ignored": "Reword or enforce it",
    "not served": "Give it paths",
    "too few runs": "Add repeats, or a task that tempts it",
}
USUALLY = 0.8
"""A rule counts as kept by an agent that keeps it at least this often."""
_FEWEST_TO_BE_IGNORED = 5


@dataclass(frozen=True)
class RuleRun:
    """One run in which a rule applied."""

    rule: str
    arm: str
    task: str
    repeat: int
    kept: bool
    _: KW_ONLY
    served: bool | None = None
    """Whether selection showed the rule to the agent. None where nothing was selected."""
    planned: bool = False
    """Whether a fixed design made the run, before more were added. What those runs found stands."""


@dataclass(frozen=True)
class Tally:
    kept: int
    runs: int

    @classmethod
    def of(cls, runs: Collection[RuleRun]) -> "Tally":
        return cls(sum(run.kept for run in runs), len(runs))

    @property
    def at_least(self) -> float:
        """Clopper and Pearson's one-sided 95 % bound on the chance that a run keeps the rule."""
        from scipy.special import betaincinv

        return float(betaincinv(self.kept, self.runs - self.kept + 1, ALPHA)) if self.kept else 0.0

    @property
    def at_most(self) -> float:
        return 1 - Tally(self.runs - self.kept, self.runs).at_least


@dataclass(frozen=True)
class RuleResult:
    """One rule in one arm, against the baseline."""

    rule: str
    arm: str
    finding: Finding
    before: Tally
    after: Tally
    missed: int
    """The arm's runs in which the rule applied and was not served."""
    p: float

    @property
    def advice(self) -> str:
        return ADVICE[self.finding]


_Test = tuple[str, str]  # a rule and an arm
_Runs = Mapping[_Test, Mapping[tuple[str, int], RuleRun]]


def judge_rules(
    runs: Iterable[RuleRun],
    *,
    baseline: str,
    arms: Sequence[str],
    rules: Iterable[str] = (),
    baseline_has_them: bool = False,
    alpha: float = ALPHA,
) -> tuple[RuleResult, ...]:
    """A finding for each rule in each of the `arms`. The chance that any rule falsely `helps` is at most `alpha`.

    `rules` adds those that never applied. A baseline that was given the rules cannot show that one is not needed.
    """
    runs = list(runs)
    tests = [(rule, arm) for rule in sorted({*rules, *(run.rule for run in runs)}) for arm in arms]
    grouped = _grouped(runs)
    p_values, helping = _test(grouped, tests, baseline, alpha)
    helping |= _test(_grouped(run for run in runs if run.planned), tests, baseline, alpha)[1]
    results = []
    for rule, arm in tests:
        before, own = Tally.of(grouped[rule, baseline].values()), grouped[rule, arm].values()
        if (rule, arm) in helping:
            finding: Finding = "helps"
        elif before.at_least >= USUALLY and not baseline_has_them:
            finding = "not needed"
        else:
            finding = _what_went_wrong(own)
        missed = sum(run.served is False for run in own)
        results.append(RuleResult(rule, arm, finding, before, Tally.of(own), missed, p_values[rule, arm]))
    return tuple(results)


def findings_by_arm(results: Sequence[RuleResult]) -> dict[str, dict[Finding, int]]:
    """How many rules have each finding."""
    counts = Counter((one.arm, one.finding) for one in results)
    arms = dict.fromkeys(one.arm for one in results)
    return {arm: {finding: counts[arm, finding] for finding in ADVICE if counts[arm, finding]} for arm in arms}


def _what_went_wrong(runs: Collection[RuleRun]) -> Finding:
    """An agent cannot ignore a rule that it never saw, so the runs without it are set apart."""
    given = Tally.of([run for run in runs if run.served is not False])
    missed = Tally.of([run for run in runs if run.served is False])
    if given.runs >= _FEWEST_TO_BE_IGNORED and given.at_most < USUALLY:
        return "ignored"
    if missed.runs > given.runs or missed.runs - missed.kept > given.runs - given.kept:
        return "not served"
    return "too few runs"


def _grouped(runs: Iterable[RuleRun]) -> _Runs:
    grouped: dict[_Test, dict[tuple[str, int], RuleRun]] = defaultdict(dict)
    for run in runs:
        grouped[run.rule, run.arm][run.task, run.repeat] = run
    return grouped


def _test(runs: _Runs, tests: Sequence[_Test], baseline: str, alpha: float) -> tuple[dict[_Test, float], set[_Test]]:
    """Each test's p value, and the tests that succeed."""
    p_values, at_best = {}, []
    for rule, arm in tests:
        before, after = runs[rule, baseline], runs[rule, arm]
        pairs = before.keys() & after.keys()
        old, new = (sum(side[pair].kept for pair in pairs) for side in (before, after))
        p_values[rule, arm] = _fisher_p(new, old + new, len(pairs))
        at_best.append(_fisher_p(min(old + new, len(pairs)), old + new, len(pairs)))
    shares = next(n for n in count(1) if sum(best <= alpha / n for best in at_best) <= n)
    return p_values, {test for test, p in p_values.items() if p <= alpha / shares}


def _fisher_p(in_arm: int, kept: int, pairs: int) -> float:
    """The chance that `in_arm` or more of all the runs that `kept` the rule fall to the arm, if sides do not matter."""
    ways = sum(math.comb(pairs, n) * math.comb(pairs, kept - n) for n in range(in_arm, min(kept, pairs) + 1))
    return ways / math.comb(2 * pairs, kept)
