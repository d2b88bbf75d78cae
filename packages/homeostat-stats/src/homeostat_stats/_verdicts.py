"""Which runs each verdict rests on, and at which level it is tested."""

import math
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from homeostat_stats._after_stop import corrected_change
from homeostat_stats._describe import mean_change
from homeostat_stats._inference import holm, sign_flip_p, smallest_p, split_alpha
from homeostat_stats._intervals import plausible
from homeostat_stats._model import Result, Stopping, Verdict
from homeostat_stats._pairs import of_a_fixed_design, of_running_until_clear, score
from homeostat_stats._runs import Runs
from homeostat_stats._unfinished import Excess
from homeostat_stats._until_clear import stop_level

ByMeasure = Mapping[str, Runs]
Judged = dict[str, Result]


@dataclass(frozen=True)
class Design:
    results: Sequence[Result]
    """The measures to test, so far only described."""
    primary: str | None
    alpha: float
    margin: float | None
    doubtful: Mapping[str, Set[tuple[str, int]]]
    """For each measure, the pairs with a run that crashed or has only an estimate."""


def fixed_design(design: Design, runs: ByMeasure, unfinished: Runs) -> Judged:
    """The primary measure has four fifths of alpha for its two verdicts, and the others share the rest."""
    main, rest = split_alpha(design.alpha)

    def judge(runs: ByMeasure) -> Judged:
        if design.primary is None:
            return _on_tasks_like_these(design, runs, design.alpha)
        judged = _on_tasks_like_these(design, runs, rest, primary_level=main)
        result, own = judged[design.primary], runs[design.primary]
        pairs = of_a_fixed_design(own, result.higher_is_better, result.verdict, main)
        return judged | {result.name: replace(result, on_these_tasks=pairs, no_worse=_no_worse(design, result, own))}

    return _without_tainted_claims(judge, design, runs, unfinished)


def until_clear_design(
    design: Design, runs: ByMeasure, unfinished: Runs, stopping: Stopping, round_done: bool
) -> tuple[Judged, bool]:
    """The primary's share of alpha goes to the test that decides when to stop.

    Every other verdict needs runs whose number did not depend on any result. Those are the runs of a fixed design
    that came first, or else the first round. Also returns whether they were the former.
    """
    fixed = Runs.of(stopping.fixed) if stopping.fixed else Runs({}, {})
    fixed_runs = {name: own.also_in(fixed) for name, own in runs.items()}
    level = stop_level(design.alpha, sum(score(fixed_runs[design.primary], True)) if design.primary else 0)

    def judge(runs: ByMeasure) -> Judged:
        first = {name: own.first_round() if round_done else Runs({}, {}) for name, own in runs.items()}
        if design.primary is None:
            return _on_tasks_like_these(design, first, design.alpha)
        judged = _on_tasks_like_these(design, first, split_alpha(design.alpha)[1])
        result = judged[design.primary]
        pairs = of_running_until_clear(runs[result.name], result.higher_is_better, level, stopping.rule)
        no_worse = _no_worse(design, result, first[result.name])
        return judged | {result.name: replace(result, on_these_tasks=pairs, no_worse=no_worse)}

    judged = _without_tainted_claims(judge, design, runs, unfinished)
    earlier = fixed_design(design, fixed_runs, unfinished.also_in(fixed))
    # A trial of a task or two could claim nothing about other tasks, so the first round is still the first look.
    after_fixed = any(result.verdict != "too few tasks" or result.no_worse for result in earlier.values())
    merged = dict(earlier if after_fixed else judged)
    if design.primary is not None:
        name = design.primary
        merged[name] = _with_the_pairs_that_decide(merged[name], earlier[name], judged[name])
        if _pair_claim(judged[name]) and not earlier[name].claim and merged[name].unit == "share":
            corrected = corrected_change(runs[name].pair_changes(), level, stopping)
            merged[name] = replace(merged[name], corrected=corrected)
    return merged, after_fixed


def _with_the_pairs_that_decide(result: Result, earlier: Result, later: Result) -> Result:
    """The fixed design's verdict on these very tasks stands, unless all the pairs give one of their own."""
    stands = _pair_claim(earlier) and not _pair_claim(later)
    source = earlier if stands else later
    return replace(
        result,
        on_these_tasks=source.on_these_tasks,
        withheld=result.withheld or source.withheld,
        in_doubt=result.in_doubt or source.in_doubt,
    )


def _pair_claim(result: Result) -> bool:
    return result.on_these_tasks is not None and result.on_these_tasks.verdict != "no evidence"


def _on_tasks_like_these(design: Design, runs: ByMeasure, level: float, primary_level: float | None = None) -> Judged:
    """With a `primary_level`, the primary measure is tested apart from the others."""
    shared = [result for result in design.results if not result.mirrors]
    judged: Judged = {}
    if primary_level is not None:
        first = next(result.mirrors or result.name for result in design.results if result.name == design.primary)
        judged = _judge_family([result for result in shared if result.name == first], runs, primary_level)
    judged |= _judge_family([result for result in shared if result.name not in judged], runs, level)
    for result in design.results:
        if same := result.mirrors and judged[result.mirrors]:
            judged[result.name] = replace(
                result, p=same.p, p_adjusted=same.p_adjusted, alpha=same.alpha, verdict=same.verdict
            )
    return judged


def _judge_family(family: Sequence[Result], runs: Mapping[str, Runs], alpha: float) -> dict[str, Result]:
    """Give verdicts to measures that share `alpha`. One with no pairs is not a test and takes no share."""
    judged = {result.name: replace(result, alpha=alpha, verdict="too few tasks") for result in family}
    tested = [result for result in family if runs[result.name].paired_tasks]
    p_values = [sign_flip_p(runs[result.name].task_changes()) for result in tested]
    at_best = holm([smallest_p(len(runs[result.name].paired_tasks)) for result in tested])
    for result, p, p_adjusted, best in zip(tested, p_values, holm(p_values), at_best, strict=True):
        verdict: Verdict = "too few tasks" if best > alpha else "no evidence"
        if p_adjusted <= alpha and (delta := mean_change(runs[result.name])):
            verdict = "better" if (delta > 0) == result.higher_is_better else "worse"
        judged[result.name] = replace(result, p=p, p_adjusted=p_adjusted, alpha=alpha, verdict=verdict)
    return judged


def _no_worse(design: Design, result: Result, runs: Runs) -> bool | None:
    if design.margin is None:
        return None
    low, high = plausible(runs, result.unit, design.alpha).change or (-math.inf, math.inf)
    return (-low if result.higher_is_better else high) < design.margin


def _without_tainted_claims(
    judge: Callable[[ByMeasure], Judged], design: Design, runs: ByMeasure, unfinished: Runs
) -> Judged:
    """A claim must survive two more looks, which can only take claims away.

    One leaves out the pairs that hold a crash or an estimate. In the other, the side with clearly more unfinished
    runs gains nothing by them.
    """
    judged = judge(runs)
    if any(design.doubtful.values()):
        sound = {name: own.without(design.doubtful.get(name, ())) for name, own in runs.items()}
        for name, strict in judge(sound).items():
            if design.doubtful.get(name):
                kept = _upheld(judged[name], strict, ("better", "worse"))
                nothing_left = bool(runs[name].paired_tasks) and not sound[name].paired_tasks
                judged[name] = replace(kept, in_doubt=kept.withheld or nothing_left)
    if excess := Excess.find(unfinished):
        discounted = {one.name: excess.discounted(runs[one.name], one.higher_is_better) for one in design.results}
        judged = {name: _upheld(judged[name], strict, [excess.flatters]) for name, strict in judge(discounted).items()}
    return judged


def _upheld(result: Result, strict: Result, suspect: Sequence[str]) -> Result:
    """Drop each `suspect` claim that the stricter look does not repeat. "No worse" is a claim like `better`."""
    if result.verdict in suspect and result.verdict != strict.verdict:
        result = replace(result, verdict="no evidence", withheld=True)
    pairs, strict_pairs = result.on_these_tasks, strict.on_these_tasks
    if pairs and strict_pairs and pairs.verdict in suspect and pairs.verdict != strict_pairs.verdict:
        result = replace(result, on_these_tasks=replace(pairs, verdict="no evidence"), withheld=True)
    if "better" in suspect and result.no_worse and not strict.no_worse:
        result = replace(result, no_worse=False, withheld=True)
    return result
