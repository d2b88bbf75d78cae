"""A report as one self-contained page."""

import html
from importlib.resources import files

from homeostat_stats import _words as words
from homeostat_stats._layout import Layout, Table, one_line
from homeostat_stats._model import Result

_MIDDLE, _REACH = 160, 125  # of the drawing, in its own pixels


def page(layout: Layout) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    primary = layout.comparison.primary
    results = sorted(layout.comparison.measures, key=lambda result: result.name != primary)
    facts = (_tag("dt", name) + _tag("dd", fact) for name, fact in layout.facts.items())
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            _tag("title", layout.title),
            f"<style>\n{style}</style>\n</head>\n<body>\n<main>",
            _tag("h1", layout.title),
            _tag("p", layout.headline, "headline"),
            f"<dl>{''.join(facts)}</dl>",
            *(_tag("p", f"Warning: {warning}", "warning") for warning in layout.warnings),
            _tag("h2", layout.verdicts.title),
            _tag("p", "The dot is the change and the bar its 95% interval. Each measure has its own scale.", "quiet"),
            *(_card(result, result.name == primary) for result in results),
            _tag("h2", "How to read this"),
            f"<ul>{''.join(_tag('li', note) for note in layout.notes)}</ul>",
            *map(_table, layout.details),
            "</main>\n</body>\n</html>\n",
        ]
    )


def _tag(name: str, text: str, kind: str = "") -> str:
    """The only way by which text enters the page."""
    attribute = f' class="{kind}"' if kind else ""
    return f"<{name}{attribute}>{html.escape(one_line(text))}</{name}>"


def _card(result: Result, is_primary: bool) -> str:
    before, after = (words.amount(summary.mean, result.unit) for summary in (result.before, result.after))
    return "".join(
        [
            f'<section class="measure {result.verdict.replace(" ", "-")}"><div>',
            _tag("h3", result.name + (" (primary)" if is_primary else "")),
            _tag("p", result.description, "quiet") if result.description else "",
            _tag("p", f"{before} → {after}", "means"),
            "</div><div>",
            _drawing(result),
            "</div><div>",
            _tag("p", result.verdict.capitalize(), "verdict"),
            _tag("p", words.explain(result), "quiet"),
            "</div></section>",
        ]
    )


def _drawing(result: Result) -> str:
    """The change and its interval on an axis centred on no change."""
    if result.delta is None:
        return ""
    low, high = result.ci95 or (result.delta, result.delta)
    extent = max(abs(low), abs(high), abs(result.delta)) or 1.0
    start, dot, end = (f"{_MIDDLE + _REACH * value / extent:.1f}" for value in (low, result.delta, high))
    left, right = ("worse", "better") if result.higher_is_better else ("better", "worse")
    caption = words.signed(result.delta, result.unit) + (f" ({words.interval(result)})" if result.ci95 else "")
    return "".join(
        [
            f'<svg viewBox="0 0 {2 * _MIDDLE} 46" role="img">{_tag("title", f"Change: {caption}")}',
            f'<path class="axis" d="M10 16H{2 * _MIDDLE - 10}"/><path class="zero" d="M{_MIDDLE} 2V30"/>',
            f'<path class="interval" d="M{start} 16H{end}"/>' if result.ci95 else "",
            f'<circle cx="{dot}" cy="16" r="6"/>',
            f'<text x="10" y="43">← {left}</text><text x="{_MIDDLE}" y="43" text-anchor="middle">no change</text>',
            f'<text x="{2 * _MIDDLE - 10}" y="43" text-anchor="end">{right} →</text></svg>',
            _tag("p", caption, "change"),
        ]
    )


def _table(table: Table) -> str:
    kinds = ["number" if side == ">" else "" for side in table.align]
    header, *rows = (
        f"<tr>{''.join(_tag(name, cell, kind) for cell, kind in zip(row, kinds, strict=True))}</tr>\n"
        for name, row in (("th", table.header), *(("td", row) for row in table.rows))
    )
    body = f"<thead>{header}</thead><tbody>{''.join(rows)}</tbody>"
    return f'{_tag("h2", table.title)}\n<div class="wide"><table>{body}</table></div>'
