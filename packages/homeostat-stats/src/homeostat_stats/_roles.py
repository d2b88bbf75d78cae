"""Which of a comparison's measures play which part in a report."""

from collections.abc import Sequence

from homeostat_stats._model import Comparison, Result, Summary


def names_in(comparison: Comparison) -> tuple[str, str]:
    return comparison.names or ("before", "after")


def arms_in(comparisons: Sequence[Comparison]) -> list[str]:
    """The baseline first."""
    return [*dict.fromkeys(name for one in comparisons for name in names_in(one))]


def primary_in(comparison: Comparison) -> Result | None:
    return None if comparison.primary is None else comparison[comparison.primary]


def cost_in(comparison: Comparison) -> Result | None:
    return next((result for result in comparison.measures if result.unit == "usd" and result.verdict), None)


def quality_in(comparison: Comparison) -> Result | None:
    """The primary measure, or if that is not one of quality, the share that most tasks have."""
    fitting = [result for result in comparison.measures if result.unit in ("share", "score") and result.before.tasks]
    return max(
        fitting,
        key=lambda one: (one.name == comparison.primary, one.success, one.higher_is_better, one.before.tasks),
        default=None,
    )


def success_in(comparison: Comparison) -> list[Result]:
    """The measures which say that the work got done, the leading one first. If none is marked, it is the quality."""
    marked = [result for result in worth_showing(comparison) if result.success]
    found = marked or filter(None, [quality_in(comparison)])
    return sorted(
        (result for result in found if result.paired_tasks),
        key=lambda result: (result.name != comparison.primary, result.claim != "better", -result.paired_tasks),
    )


def worth_showing(comparison: Comparison) -> tuple[Result, ...]:
    """A measure that nobody took stays in the JSON, as does one that its mirror image shows the right way up."""
    primary = comparison.primary
    hidden = {
        result.name if result.mirrors == primary else result.mirrors for result in comparison.measures if result.mirrors
    }
    shown = [
        result
        for result in comparison.measures
        if result.name == primary or (result.name not in hidden and (result.before.tasks or result.after.tasks))
    ]
    return tuple(sorted(shown, key=lambda result: result.name != primary))


def summaries(comparisons: Sequence[Comparison], measure: str) -> dict[str, Summary]:
    """A measure in each arm that has it, the baseline first."""
    found: dict[str, Summary] = {}
    for one in comparisons:
        for result in (result for result in one.measures if result.name == measure):
            for name, summary in zip(names_in(one), (result.before, result.after), strict=True):
                found.setdefault(name, summary)
    return found
