"""Numbers as people read them."""

import math
import re
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from statistics import fmean

from homeostat_stats._model import Result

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
    if result.plausible is None:
        return MISSING
    # The baseline's own level is uncertain too, but a saving of more than all of it reads as nonsense.
    if result.plausible_percent and -result.plausible[0] > (result.before.mean or 0):
        return percent_interval(result)
    low, high = (signed(end, result.unit) for end in result.plausible)
    return f"{low.removesuffix(' pts').removesuffix(' s')} to {high}"


def percent(value: float) -> str:
    return f"{value:+,.0f}%" if abs(value) >= 1 else f"{value:+.1f}%" if value else "0%"


def percent_interval(result: Result) -> str:
    return " to ".join(map(percent, result.plausible_percent)) if result.plausible_percent else MISSING


def spelled_out(text: str) -> str:
    """An amount as it reads in a sentence."""
    return text.replace(" pts", " points")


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


def some(names: Sequence[str], most: int) -> str:
    extra = len(names) - most
    return listed([*names[:most], f"{extra:,} more"] if extra > 0 else names)


def natural_order(name: str) -> list[tuple[int, str]]:
    """A key that puts task-2 before task-10."""
    return [(len(part) if index % 2 else 0, part) for index, part in enumerate(re.split(r"(\d+)", name))]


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


def both_means(result: Result) -> tuple[str, str]:
    """Before and after, on the tasks that both sides ran, so that they agree with the change beside them."""
    means = [result.before.mean, result.after.mean]
    shared = result.before.by_task.keys() & result.after.by_task.keys()
    if shared and result.verdict and result.before.by_task.keys() != result.after.by_task.keys():
        means = [fmean(side.by_task[task] for task in shared) for side in (result.before, result.after)]
    return amount(means[0], result.unit), amount(means[1], result.unit)
