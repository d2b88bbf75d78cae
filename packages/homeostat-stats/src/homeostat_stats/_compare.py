"""From paired measurements to verdicts."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from homeostat_stats._inference import bootstrap_interval, holm, sign_flip_p, smallest_p
from homeostat_stats._model import Comparison, Measure, Observations, Result, Summary, Verdict

ALPHA = 0.05
PRIMARY_ALPHA = 0.04
SECONDARY_ALPHA = 0.01
_ROUNDING = 1e-12
_LARGEST = 1e100  # far from overflow in any sum


def compare(measures: Iterable[Measure], *, primary: str | None = None) -> Comparison:
    """Judge the measures together, so that the chance of any false verdict is at most 5 %.

    `primary` names a measure chosen before the data were seen: it is tested alone at 0.04, and the
    others share 0.01. Raises ValueError, naming the measure and task, for input that cannot be compared.
    """
    results = [_describe(measure) for measure in measures]
    names = [result.name for result in results]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"Two measures are named {twice[0]!r}. Give each its own name.")
    if primary is None:
        judged = _judge(results, ALPHA)
    elif primary in names:
        judged = _judge([result for result in results if result.name == primary], PRIMARY_ALPHA)
        judged |= _judge([result for result in results if result.name != primary], SECONDARY_ALPHA)
    else:
        raise ValueError(f"The primary measure {primary!r} is not one of: {', '.join(names)}.")
    return Comparison(tuple(judged[name] for name in names), primary)


def change(before: float, after: float) -> float:
    """After minus before, where values that differ only by rounding are a tie."""
    return 0.0 if math.isclose(before, after, rel_tol=_ROUNDING) else after - before


def _describe(measure: Measure) -> Result:
    """Everything that does not depend on the other measures; `_judge` fills in the rest."""
    before, after = (_summarise(repeats) for repeats in _read(measure))
    differences = np.array(
        [change(value, after.by_task[task]) for task, value in before.by_task.items() if task in after.by_task]
    )
    rose, fell = int((differences > 0).sum()), int((differences < 0).sum())
    paired = len(differences)
    net = change(-math.fsum(differences[differences < 0]), math.fsum(differences[differences > 0]))
    return Result(
        name=measure.name,
        unit=measure.unit,
        higher_is_better=measure.higher_is_better,
        description=measure.description,
        before=before,
        after=after,
        paired_tasks=paired,
        delta=net / paired if paired else None,
        ci95=bootstrap_interval(differences),
        better=rose if measure.higher_is_better else fell,
        worse=fell if measure.higher_is_better else rose,
        tied=paired - rose - fell,
        p=sign_flip_p(differences) if paired else None,
        p_adjusted=None,
        alpha=ALPHA,
        verdict="too few tasks",
    )


def _judge(family: Sequence[Result], alpha: float) -> dict[str, Result]:
    """Give verdicts to measures that share `alpha`. One with no pairs is not a test and takes no share."""
    judged = {result.name: replace(result, alpha=alpha) for result in family}
    tested = [result for result in family if result.p is not None]
    adjusted = holm([result.p for result in family if result.p is not None])
    at_best = holm([smallest_p(result.paired_tasks) for result in tested])
    for result, p_adjusted, best in zip(tested, adjusted, at_best, strict=True):
        verdict: Verdict = "too few tasks" if best > alpha else "no evidence"
        if p_adjusted <= alpha and result.delta:
            verdict = "better" if (result.delta > 0) == result.higher_is_better else "worse"
        judged[result.name] = replace(result, p_adjusted=p_adjusted, alpha=alpha, verdict=verdict)
    return judged


def _summarise(repeats: Mapping[str, Sequence[float]]) -> Summary:
    by_task = {task: statistics.fmean(repeats[task]) for task in sorted(repeats)}
    spreads = [max(values) - min(values) for values in repeats.values() if len(values) > 1]
    return Summary(
        tasks=len(by_task),
        runs=sum(map(len, repeats.values())),
        mean=statistics.fmean(by_task.values()) if by_task else None,
        median=statistics.median(by_task.values()) if by_task else None,
        spread=statistics.fmean(spreads) if spreads else None,
        by_task=by_task,
    )


def _read(measure: Measure) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    by_name = hasattr(measure.before, "items"), hasattr(measure.after, "items")
    if by_name[0] != by_name[1]:
        raise ValueError(f"{measure.name}: give both conditions by task name, or both as lists.")
    if not by_name[0] and len(measure.before) != len(measure.after):
        raise ValueError(
            f"{measure.name}: lists are paired by position, but before has {len(measure.before)} values and "
            f"after has {len(measure.after)}. Give them by task name if some have no partner."
        )
    return _repeats(measure, "before", measure.before), _repeats(measure, "after", measure.after)


def _repeats(measure: Measure, condition: str, observations: Observations) -> dict[str, list[float]]:
    repeats: dict[str, list[float]] = {}
    # Asking for `items` instead of a Mapping also pairs two pandas Series by their index.
    for task, observed in observations.items() if hasattr(observations, "items") else enumerate(observations, 1):
        place = f"{measure.name}, {condition}, task {task}"
        values = np.atleast_1d(observed)
        if values.ndim > 1 or values.dtype.kind not in "biuf" or not (np.abs(values.astype(float)) < _LARGEST).all():
            raise ValueError(f"{place}: {observed!r} is not a finite number or a list of them. Leave out missing runs.")
        if measure.unit == "share" and ((values < 0) | (values > 1)).any():
            raise ValueError(f"{place}: a share lies between 0 and 1, not {observed!r}. Divide percentages by 100.")
        if len(values):
            repeats.setdefault(str(task), []).extend(values.astype(float).tolist())
    return repeats
