"""From paired measurements to verdicts."""

import math
from collections.abc import Iterable, Sequence

from homeostat_stats._describe import describe
from homeostat_stats._inference import ALPHA
from homeostat_stats._model import Comparison, Measure, Stopping
from homeostat_stats._runs import Runs
from homeostat_stats._unfinished import Excess
from homeostat_stats._verdicts import Design, fixed_design, until_clear_design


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
    stopping: Stopping | None = None,
) -> Comparison:
    """Judge the measures together, so that the chance of any false claim is at most `alpha`.

    `primary` names a measure chosen before the data were seen. It takes four fifths of `alpha`, and is also judged
    on these very tasks and against the `margin`, the loss that is acceptable. To compare k arms with one baseline,
    give each `alpha / k` and its `names`. `unfinished` is 1 for each run that did not finish or was not scored.

    `until_clear` says that pairs were added until the primary measure was clear. Claims about tasks like these then
    rest on repeat 1 alone, and wait until `first_round` tasks have it. `stopping` tells of a fixed design before that.

    Raises ValueError, naming the measure and task, for input that cannot be compared.
    """
    measures = [measures] if isinstance(measures, Measure) else list(measures)
    checked = [Runs.of(measure) for measure in measures]
    _check(measures, primary, alpha, margin)
    runs = {measure.name: one for measure, one in zip(measures, checked, strict=True)}
    described = [describe(measure, runs[measure.name]) for measure in measures]
    flags = Runs.of(unfinished) if unfinished else Runs({}, {})
    design = Design(
        [result for result, measure in zip(described, measures, strict=True) if not measure.per],
        primary,
        alpha,
        margin,
        doubtful={measure.name: Runs.of(measure.doubtful).flagged() for measure in measures if measure.doubtful},
    )
    after_fixed = False
    if until_clear:
        stopping = stopping or Stopping()
        round_done = max(len(one.first_round().paired_tasks) for one in (flags, *checked)) >= first_round
        judged, after_fixed = until_clear_design(design, runs, flags, stopping, round_done)
    else:
        judged = fixed_design(design, runs, flags)
    excess = Excess.find(flags)
    return Comparison(
        tuple(judged.get(result.name, result) for result in described),
        primary,
        names=names,
        margin=margin,
        until_clear=until_clear,
        after_fixed=after_fixed,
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
