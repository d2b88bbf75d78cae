"""From paired measurements to verdicts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from homeostat_stats._describe import describe, mean_change
from homeostat_stats._inference import ALPHA, holm, sign_flip_p, smallest_p, split_alpha
from homeostat_stats._intervals import plausible
from homeostat_stats._model import Comparison, Measure, Result, Verdict
from homeostat_stats._pairs import on_these_tasks
from homeostat_stats._runs import Runs
from homeostat_stats._unfinished import Excess


def compare(
    measures: Iterable[Measure],
    *,
    primary: str | None = None,
    alpha: float = ALPHA,
    margin: float | None = None,
    unfinished: Measure | None = None,
    until_clear: bool = False,
    first_round: int = 0,
    names: tuple[str, str] | None = None,
) -> Comparison:
    """Judge the measures together, so that the chance of any false claim is at most `alpha`.

    `primary` names a measure chosen before the data were seen. It takes four fifths of `alpha`, and is also judged
    on these very tasks and against the `margin`, the loss that is acceptable. To compare k arms with one baseline,
    give each `alpha / k` and its `names`. `unfinished` is 1 for each run that did not finish or was not scored.

    `until_clear` says that pairs were added until the primary measure was clear. Claims about tasks like these then
    rest on repeat 1 alone, and wait until `first_round` tasks have it.

    Raises ValueError, naming the measure and task, for input that cannot be compared.
    """
    measures = [measures] if isinstance(measures, Measure) else list(measures)
    runs = [Runs.of(measure) for measure in measures]
    _check(measures, primary, alpha, margin)
    by_name = {measure.name: one for measure, one in zip(measures, runs, strict=True)}
    flags = Runs.of(unfinished) if unfinished else Runs({}, {})
    round_done = max(len(one.first_round().paired_tasks) for one in (flags, *runs)) >= first_round
    rules = _Rules(primary, alpha, margin, until_clear, round_done)
    described = [describe(measure, by_name[measure.name]) for measure in measures]
    tested = [result for result, measure in zip(described, measures, strict=True) if not measure.per]
    judged = rules.judge(tested, by_name)
    if excess := Excess.find(flags):
        discounted = {one.name: excess.discounted(by_name[one.name], one.higher_is_better) for one in tested}
        judged = {
            name: _upheld(judged[name], strict, excess) for name, strict in rules.judge(tested, discounted).items()
        }
    return Comparison(
        tuple(judged.get(result.name, result) for result in described),
        primary,
        names=names,
        margin=margin,
        until_clear=until_clear,
        warnings=(excess.warning(names or ("before", "after")),) if excess else (),
    )


def _check(measures: Sequence[Measure], primary: str | None, alpha: float, margin: float | None) -> None:
    names = [measure.name for measure in measures]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"Two measures are named {twice[0]!r}. Give each its own name.")
    tested = [measure.name for measure in measures if not measure.per]
    if primary is not None and primary not in tested:
        raise ValueError(f"The primary measure {primary!r} is not one of: {', '.join(tested)}.")
    originals = [measure.name for measure in measures if not measure.per and not measure.mirrors]
    for measure in measures:
        if measure.mirrors and measure.mirrors not in originals:
            raise ValueError(
                f"{measure.name} mirrors {measure.mirrors!r}, which is not one of: {', '.join(originals)}."
            )
    if not 0 < alpha < 1:
        raise ValueError("alpha lies between 0 and 1.")
    if margin is not None and (primary is None or not 0 < margin < math.inf):
        raise ValueError("A margin is a loss on the primary measure. Name that measure, and give a number above zero.")
    if margin is not None and margin >= 1 and measures[names.index(str(primary))].unit == "share":
        raise ValueError(f"The margin of a share is below 1. For {margin:g} points, write {margin / 100:g}.")


@dataclass(frozen=True)
class _Rules:
    primary: str | None
    alpha: float
    margin: float | None
    until_clear: bool
    round_done: bool

    def judge(self, results: Sequence[Result], runs: Mapping[str, Runs]) -> dict[str, Result]:
        fixed = {result.name: self._fixed_part(runs[result.name]) for result in results}
        originals = [result for result in results if not result.mirrors]
        first = next((result.mirrors or result.name for result in results if result.name == self.primary), None)
        main, rest = split_alpha(self.alpha)
        if first is None:
            judged = _judge(originals, fixed, self.alpha)
        elif self.until_clear:  # the primary's share goes to the test that decides when to stop
            judged = _judge(originals, fixed, rest)
        else:
            judged = _judge([result for result in originals if result.name == first], fixed, main)
            judged |= _judge([result for result in originals if result.name != first], fixed, rest)
        for result in results:
            if same := result.mirrors and judged[result.mirrors]:
                judged[result.name] = replace(
                    result, p=same.p, p_adjusted=same.p_adjusted, alpha=same.alpha, verdict=same.verdict
                )
        if self.primary is not None:
            result = judged[self.primary]
            pairs = on_these_tasks(
                runs[self.primary], result.higher_is_better, result.verdict, main, until_clear=self.until_clear
            )
            no_worse = self._no_worse(result, fixed[self.primary])
            judged[self.primary] = replace(result, on_these_tasks=pairs, no_worse=no_worse)
        return judged

    def _fixed_part(self, runs: Runs) -> Runs:
        """The runs whose number did not depend on any result."""
        return runs if not self.until_clear else runs.first_round() if self.round_done else Runs({}, {})

    def _no_worse(self, result: Result, runs: Runs) -> bool | None:
        if self.margin is None:
            return None
        low, high = plausible(runs, result.unit, self.alpha).change or (-math.inf, math.inf)
        return (-low if result.higher_is_better else high) < self.margin


def _judge(family: Sequence[Result], runs: Mapping[str, Runs], alpha: float) -> dict[str, Result]:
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


def _upheld(result: Result, strict: Result, excess: Excess) -> Result:
    """Keep a claim for the side with more unfinished runs only if it also holds when those gain it nothing."""
    if result.verdict == excess.flatters != strict.verdict:
        result = replace(result, verdict="no evidence", withheld=True)
    pairs, strict_pairs = result.on_these_tasks, strict.on_these_tasks
    if pairs and strict_pairs and pairs.verdict == excess.flatters != strict_pairs.verdict:
        result = replace(result, on_these_tasks=replace(pairs, verdict="no evidence"), withheld=True)
    if excess.side == "after" and result.no_worse and not strict.no_worse:
        result = replace(result, no_worse=False, withheld=True)
    return result
