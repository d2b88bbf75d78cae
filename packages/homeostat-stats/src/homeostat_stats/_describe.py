"""What happened to one measure, apart from its verdict."""

import math
import statistics
from dataclasses import replace

from homeostat_stats._inference import ALPHA, bootstrap_interval
from homeostat_stats._intervals import Plausible, plausible, plausible_per
from homeostat_stats._model import Measure, Result, Summary
from homeostat_stats._runs import Runs, Side, change, task_means


def mean_change(runs: Runs) -> float | None:
    changes = runs.task_changes()
    net = change(-math.fsum(changes[changes < 0]), math.fsum(changes[changes > 0]))
    return net / len(changes) if len(changes) else None


def describe(measure: Measure, runs: Runs) -> Result:
    changes = runs.task_changes()
    rose, fell = int((changes > 0).sum()), int((changes < 0).sum())
    result = Result(
        name=measure.name,
        unit=measure.unit,
        higher_is_better=measure.higher_is_better,
        description=measure.description,
        before=_summarise(runs.before),
        after=_summarise(runs.after),
        paired_tasks=len(changes),
        delta=mean_change(runs),
        ci95=bootstrap_interval(changes),
        better=rose if measure.higher_is_better else fell,
        worse=fell if measure.higher_is_better else rose,
        tied=len(changes) - rose - fell,
        p=None,
        p_adjusted=None,
        alpha=ALPHA,
        verdict=None,
        mirrors=measure.mirrors,
        success=measure.success,
    )
    if measure.per:
        return _as_ratio(result, runs, Runs.of(measure.per))
    level = math.fsum(runs.paired_means[0]) / max(1, len(changes))
    return _with_intervals(result, plausible(runs, measure.unit, ALPHA), level)


def _as_ratio(result: Result, amounts: Runs, shares: Runs) -> Result:
    """A ratio of two means has no value for each task, so nothing is tallied."""
    amounts, shares = amounts.also_in(shares), shares.also_in(amounts)
    before, after = (
        Summary(len(top), sum(map(len, top.values())), _ratio(top, bottom, list(top)), None, None, {})
        for top, bottom in ((amounts.before, shares.before), (amounts.after, shares.after))
    )
    tasks = amounts.paired_tasks
    old, new = _ratio(amounts.before, shares.before, tasks), _ratio(amounts.after, shares.after, tasks)
    delta = None if old is None or new is None else change(old, new)
    result = replace(
        result, before=before, after=after, paired_tasks=len(tasks), delta=delta, ci95=None, better=0, worse=0, tied=0
    )
    return _with_intervals(result, plausible_per(amounts, shares, ALPHA), old or 0)


def _with_intervals(result: Result, found: Plausible, level: float) -> Result:
    delta = result.delta
    if delta is None:
        return result
    percent = 100 * delta / level if found.relative else None
    result = replace(result, percent=percent)
    if found.change is None:
        return result
    # The made-up tasks pull an interval towards zero, which must not leave the estimate outside it.
    result = replace(result, plausible=(min(found.change[0], delta), max(found.change[1], delta)))
    if found.ratio is None or percent is None:
        return result
    low, high = (100 * (end - 1) for end in found.ratio)
    return replace(result, plausible_percent=(min(low, percent), max(high, percent)))


def _ratio(amounts: Side, shares: Side, tasks: list[str]) -> float | None:
    top, bottom = (math.fsum(means[task] for task in tasks) for means in map(task_means, (amounts, shares)))
    return top / bottom if bottom else None


def _summarise(side: Side) -> Summary:
    by_task = task_means(side)
    spreads = [max(repeats.values()) - min(repeats.values()) for repeats in side.values() if len(repeats) > 1]
    return Summary(
        tasks=len(by_task),
        runs=sum(map(len, side.values())),
        mean=statistics.fmean(by_task.values()) if by_task else None,
        median=statistics.median(by_task.values()) if by_task else None,
        spread=statistics.fmean(spreads) if spreads else None,
        by_task=by_task,
    )
