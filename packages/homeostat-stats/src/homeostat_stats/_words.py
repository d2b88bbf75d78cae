"""Numbers and verdicts as people read them."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context

from homeostat_stats._model import Comparison, Result

MISSING = "-"
_PATTERNS = {"share": "{}%", "usd": "${}", "seconds": "{} s", "count": "{}", "score": "{}"}


def amount(value: float | None, unit: str) -> str:
    if value is None:
        return MISSING
    digits = _digits(abs(value) * (100 if unit == "share" else 1), unit)
    pattern = _PATTERNS.get(unit)
    return ("-" if value < 0 else "") + (pattern.format(digits) if pattern else f"{digits} {unit}".rstrip())


def distance(value: float | None, unit: str) -> str:
    """A difference: that of two shares is in percentage points, not per cent."""
    text = amount(value, unit)
    return text.replace("%", " pts") if unit == "share" else text


def signed(value: float | None, unit: str) -> str:
    return ("+" if value is not None and value > 0 else "") + distance(value, unit)


def interval(result: Result) -> str:
    if result.ci95 is None:
        return MISSING
    low, high = (signed(end, result.unit) for end in result.ci95)
    return f"{low.removesuffix(' pts').removesuffix(' s')} to {high}"


def p_value(p: float | None) -> str:
    """Rounded up, so that a p just over the level never reads as the level itself."""
    if p is None:
        return MISSING
    if p < 0.001:
        return "<0.001"
    return f"{float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(f'{p:.12g}')):g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def headline(comparison: Comparison) -> str:
    """The whole report in a sentence or two, the primary measure first."""
    sentences = []
    if comparison.primary is not None:
        sentences.append(f"Primary measure, {comparison.primary}: {comparison[comparison.primary].verdict}.")
    others = [result for result in comparison.measures if result.name != comparison.primary]
    other, also = ("other ", "Of the others, ") if sentences else ("", "")
    found = [
        f"{verdict} on {listed(names)}"
        for verdict in ("better", "worse")
        if (names := [result.name for result in others if result.verdict == verdict])
    ]
    if found:
        sentences.append(f"{also}{'after' if also else 'After'} is {', and '.join(found)}.")
    elif any(result.verdict == "no evidence" for result in others):
        sentences.append(f"No {other}measure shows a difference beyond chance.")
    elif others or not sentences:
        sentences.append(f"There are too few paired tasks to judge any {other}measure.")
    return " ".join(sentences)


def explain(result: Result) -> str:
    """Why the measure got its verdict."""
    if not result.paired_tasks:
        return "No task has this measure in both conditions."
    tasks = counted(result.paired_tasks, "paired task")
    tally = f"Of {tasks}, {result.better} did better, {result.worse} worse and {result.tied} the same."
    if result.verdict == "too few tasks":
        return f"{tally} With so few, no outcome could be told from chance."
    p = f"adjusted p {p_value(result.p_adjusted)}, against a level of {result.alpha:g}"
    if result.verdict != "no evidence":
        return f"{tally} Chance alone rarely gives a change this large ({p})."
    caution = ", although the interval leaves out zero" if _excludes_zero(result) else ""
    return f"{tally} Chance could explain this ({p}){caution}."


def method(comparison: Comparison) -> list[str]:
    """What a reader must know before quoting a number."""
    notes = ["A task counts once, as the mean of its repeats. A change is after minus before, on paired tasks."]
    test = "Verdicts come from a paired sign-flip test"
    if comparison.primary is None:
        notes.append(f"{test}, and need a p of at most 0.05 after Holm's correction for the number of measures.")
    else:
        notes.append(
            f"{test}. The primary measure needs a p of at most 0.04; the others 0.01, after Holm's correction."
        )
    verdicts = {result.verdict for result in comparison.measures}
    if "no evidence" in verdicts:
        notes.append('"No evidence" does not mean no effect: the interval shows what is still plausible.')
    if "too few tasks" in verdicts:
        notes.append('"Too few tasks" means that no outcome could have been significant. Add tasks, not repeats.')
    if any(result.verdict not in ("better", "worse") and _excludes_zero(result) for result in comparison.measures):
        notes.append("An interval is uncorrected, and too narrow with few tasks: go by the verdict.")
    return notes


def _excludes_zero(result: Result) -> bool:
    return result.ci95 is not None and not result.ci95[0] <= 0 <= result.ci95[1]


def _digits(size: float, unit: str) -> str:
    """About three significant digits, and never zero for a value that is not."""
    if size and not 1e-4 <= size < 1e12:
        return f"{size:.2e}"
    places = max(0, 2 - math.floor(math.log10(size))) if size else 0
    if unit == "share" and size >= 1:
        places = 1
    text = f"{size:,.{places}f}"
    whole, _, fraction = text.partition(".")
    fraction = fraction.rstrip("0")
    if unit == "usd" and size < 100:
        fraction = fraction.ljust(2, "0")
    return f"{whole}.{fraction}" if fraction else whole
