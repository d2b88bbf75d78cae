"""The picture that opens a page, with a point for each arm. Better is always to the right, or up."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from homeostat_stats import _words as words
from homeostat_stats._markup import escaped, tag
from homeostat_stats._model import Comparison, Result
from homeostat_stats._roles import cost_in, names_in, quality_in, summaries

_WIDTH, _HEIGHT = 640, 340
_LEFT, _TOP, _BOTTOM = 56, 34, 290
_RIGHT = 610
_UNKNOWN, _LEFT_WITH_UNKNOWN = 90, 190  # arms of unknown cost stand apart
_NAMES, _ROW = 200, 26  # without costs: the room for the arms' names, and the height of each
_CAPTION = "A bar is what is plausible against the baseline. Green is clearly better than it, and red clearly worse."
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


def overview(comparisons: Sequence[Comparison]) -> str:
    """Nothing if no measure is one of quality."""
    quality = quality_in(comparisons[0])
    if quality is None:
        return ""
    points = list(_points(comparisons, quality.name))
    values = [point.quality for point in points]
    ticks = [0, 0.25, 0.5, 0.75, 1] if quality.unit == "share" else _ticks(min(0, *values), max(1, *values))
    axis = _Axis(quality, ticks)
    return _against_cost(points, axis) if any(point.cost for point in points) else _side_by_side(points, axis)


@dataclass(frozen=True)
class _Axis:
    quality: Result
    ticks: Sequence[float]

    def merit(self, value: float) -> float:
        """From 0 at the worst end to 1 at the best."""
        place = min(1, max(0, (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])))
        return place if self.quality.higher_is_better else 1 - place

    def label(self, value: float) -> str:
        return words.amount(value, self.quality.unit)

    @property
    def title(self) -> str:
        return self.quality.description or self.quality.name


def _side_by_side(points: Sequence[_Point], axis: _Axis) -> str:
    def x(value: float) -> float:
        return _NAMES + (_RIGHT - _NAMES) * axis.merit(value)

    bottom = _ROW * len(points) + 8
    parts = [_text((_NAMES + _RIGHT) / 2, bottom + 40, f"{axis.title} (better →)", "middle")]
    for tick in axis.ticks:
        parts.append(f'<path class="axis" d="M{x(tick):.1f} 0V{bottom}"/>')
        parts.append(_text(x(tick), bottom + 18, axis.label(tick), "middle"))
    for row, point in enumerate(points):
        up = _ROW * row + 16
        bar = point.reach and f'<path class="interval" d="M{x(point.reach[0]):.1f} {up}H{x(point.reach[1]):.1f}"/>'
        title = tag("title", f"{point.arm}: {axis.label(point.quality)}")
        dot = f'<circle cx="{x(point.quality):.1f}" cy="{up}" r="6"/>'
        name = _text(_NAMES - 16, up + 4, _shortened(point.arm), "end")
        parts.append(f'<g class="arm {point.kind}">{title}{bar or ""}{dot}{name}</g>')
    return _figure(axis.title, parts, bottom + 48)


def _figure(title: str, parts: Sequence[str], height: int) -> str:
    drawing = f'<svg viewBox="0 0 {_WIDTH} {height}" role="img">{tag("title", title)}{"".join(parts)}</svg>'
    return f"<figure>{drawing}{tag('figcaption', _CAPTION, 'quiet')}</figure>"


def _against_cost(points: Sequence[_Point], axis: _Axis) -> str:
    costs = [point.cost for point in points if point.cost is not None]
    left = _LEFT if len(costs) == len(points) else _LEFT_WITH_UNKNOWN
    x_ticks = _ticks(0, 1.1 * max(costs))

    def x(cost: float | None) -> float:
        return _UNKNOWN if cost is None else _RIGHT - (_RIGHT - left) * cost / x_ticks[-1]

    def y(value: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * axis.merit(value)

    parts = [_text(0, 14, f"{axis.title} (better ↑)", "start")]
    for tick in axis.ticks:
        parts.append(f'<path class="axis" d="M{_LEFT} {y(tick):.1f}H{_RIGHT}"/>')
        parts.append(_text(_LEFT - 8, y(tick) + 4, axis.label(tick), "end"))
    parts += [_text(x(tick), _BOTTOM + 20, words.amount(tick, "usd"), "middle") for tick in x_ticks]
    parts.append(_text((left + _RIGHT) / 2, _HEIGHT - 6, "Cost of a run (cheaper →)", "middle"))
    if left != _LEFT:
        parts.append(_text(_UNKNOWN, _BOTTOM + 20, "cost unknown", "middle"))
    labels: list[tuple[float, float, float]] = []
    for point in points:
        across, up = x(point.cost), y(point.quality)
        bar = (
            point.reach
            and f'<path class="interval" d="M{across:.1f} {y(point.reach[0]):.1f}V{y(point.reach[1]):.1f}"/>'
        )
        cost = "an unknown cost" if point.cost is None else words.amount(point.cost, "usd")
        title = tag("title", f"{point.arm}: {axis.label(point.quality)} at {cost}")
        dot = f'<circle cx="{across:.1f}" cy="{up:.1f}" r="6"/>'
        parts.append(f'<g class="arm {point.kind}">{title}{bar or ""}{dot}{_label(point.arm, across, up, labels)}</g>')
    return _figure("Quality against cost", parts, _HEIGHT)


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
        yield _Point(arm, summary.mean, costs.get(arm), result.claim or "open", reach)


def _ticks(low: float, high: float) -> list[float]:
    """About five round numbers that span the range."""
    rough = (high - low or 1) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= rough)
    first = math.floor(low / step)
    return [step * index for index in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def _label(name: str, across: float, up: float, taken: list[tuple[float, float, float]]) -> str:
    """Beside its point, and moved towards the middle until it is clear of the labels so far."""
    name = _shortened(name)
    width, line = _LETTER * len(name), up + 4
    fits = across + 10 + width < _WIDTH
    start = across + 10 if fits else across - 10 - width
    while any(start < end and begin < start + width and abs(line - other) < _LINE for begin, end, other in taken):
        line += _LINE if up < _HEIGHT / 2 else -_LINE
    taken.append((start, start + width, line))
    return _text(start, line, name, "start") if fits else _text(start + width, line, name, "end")


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escaped(text)}</text>'
