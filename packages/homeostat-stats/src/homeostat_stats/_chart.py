"""The picture that opens a page: quality against cost, with a point for each arm."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from homeostat_stats import _words as words
from homeostat_stats._answer import claim, cost_in, names_in, quality_in
from homeostat_stats._layout import summaries
from homeostat_stats._markup import escaped, tag
from homeostat_stats._model import Comparison

_WIDTH, _HEIGHT = 640, 340
_LEFT, _TOP, _BOTTOM = 56, 34, 290
_RIGHT, _RIGHT_WITH_UNKNOWN, _UNKNOWN = 610, 500, 580  # arms of unknown cost stand apart
_LINE, _LETTER = 16, 8  # about the room that a label's text takes
_LONGEST_LABEL = 24


@dataclass(frozen=True)
class _Point:
    arm: str
    quality: float
    cost: float | None
    kind: str
    reach: tuple[float, float] | None = None
    """Where the arm plausibly lies, if the baseline is where it is drawn."""


def quality_against_cost(comparisons: Sequence[Comparison]) -> str:
    """Nothing if no measure is one of quality."""
    quality = quality_in(comparisons[0])
    if quality is None:
        return ""
    points = list(_points(comparisons, quality.name))
    costs = [point.cost for point in points if point.cost is not None]
    right = _RIGHT if len(costs) == len(points) else _RIGHT_WITH_UNKNOWN
    x_ticks = _ticks(0, 1.1 * max(costs, default=0))
    heights = [point.quality for point in points]
    y_ticks = [0, 0.25, 0.5, 0.75, 1] if quality.unit == "share" else _ticks(min(0, *heights), max(1, *heights))

    def x(cost: float | None) -> float:
        return _UNKNOWN if cost is None else _LEFT + (right - _LEFT) * cost / x_ticks[-1]

    def y(value: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * min(1, max(0, (value - y_ticks[0]) / (y_ticks[-1] - y_ticks[0])))

    direction = "" if quality.higher_is_better else " (lower is better)"
    parts = [_text(0, 14, f"↑ {quality.description or quality.name}{direction}", "start")]
    for tick in y_ticks:
        parts.append(f'<path class="axis" d="M{_LEFT} {y(tick):.1f}H{_RIGHT}"/>')
        parts.append(_text(_LEFT - 8, y(tick) + 4, words.amount(tick, quality.unit), "end"))
    if costs:
        parts += [_text(x(tick), _BOTTOM + 20, words.amount(tick, "usd"), "middle") for tick in x_ticks]
        parts.append(_text((_LEFT + right) / 2, _HEIGHT - 6, "Cost of a run →", "middle"))
    if right != _RIGHT:
        parts.append(_text(_UNKNOWN, _BOTTOM + 20, "cost unknown", "middle"))
    labels: list[tuple[float, float, float]] = []
    for point in points:
        across, up = x(point.cost), y(point.quality)
        bar = (
            point.reach
            and f'<path class="interval" d="M{across:.1f} {y(point.reach[0]):.1f}V{y(point.reach[1]):.1f}"/>'
        )
        cost = "an unknown cost" if point.cost is None else words.amount(point.cost, "usd")
        title = tag("title", f"{point.arm}: {words.amount(point.quality, quality.unit)} at {cost}")
        dot = f'<circle cx="{across:.1f}" cy="{up:.1f}" r="6"/>'
        parts.append(f'<g class="arm {point.kind}">{title}{bar or ""}{dot}{_label(point.arm, across, up, labels)}</g>')
    caption = "A bar is what is plausible against the baseline. Green is clearly better than it, and red clearly worse."
    title = tag("title", "Quality against cost")
    drawing = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">{title}{"".join(parts)}</svg>'
    return f"<figure>{drawing}{tag('figcaption', caption, 'quiet')}</figure>"


def _points(comparisons: Sequence[Comparison], quality: str) -> Iterator[_Point]:
    cost = next(filter(None, map(cost_in, comparisons)), None)
    costs = {arm: summary.mean for arm, summary in summaries(comparisons, cost.name).items()} if cost else {}
    results = {names_in(one)[1]: result for one in comparisons for result in one.measures if result.name == quality}
    for index, (arm, summary) in enumerate(summaries(comparisons, quality).items()):
        if summary.mean is None:
            continue
        if index == 0:
            yield _Point(arm, summary.mean, costs.get(arm), "baseline")
            continue
        result = results[arm]
        start = summary.mean - (result.delta or 0)
        reach = result.plausible and (start + result.plausible[0], start + result.plausible[1])
        yield _Point(arm, summary.mean, costs.get(arm), claim(result) or "open", reach)


def _ticks(low: float, high: float) -> list[float]:
    """About five round numbers that span the range."""
    rough = (high - low or 1) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= rough)
    first = math.floor(low / step)
    return [step * index for index in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def _label(name: str, across: float, up: float, taken: list[tuple[float, float, float]]) -> str:
    """Beside its point, and moved towards the middle until it is clear of the labels so far."""
    name = name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
    width, line = _LETTER * len(name), up + 4
    fits = across + 10 + width < _WIDTH
    start = across + 10 if fits else across - 10 - width
    while any(start < end and begin < start + width and abs(line - other) < _LINE for begin, end, other in taken):
        line += _LINE if up < _HEIGHT / 2 else -_LINE
    taken.append((start, start + width, line))
    return _text(start, line, name, "start") if fits else _text(start + width, line, name, "end")


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escaped(text)}</text>'
