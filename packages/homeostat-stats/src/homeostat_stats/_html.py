"""A report as one self-contained page."""

import os
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from homeostat_stats import _words as words
from homeostat_stats._answer import explain, names_in
from homeostat_stats._chart import quality_against_cost
from homeostat_stats._layout import CODE, Layout, Section, Table
from homeostat_stats._markup import escaped, tag
from homeostat_stats._model import Result

Transcripts = Mapping[str, Mapping[str, Sequence[tuple[str, Path]]]]

_MIDDLE, _REACH = 160, 125  # of the drawing, in its own pixels


def page(layout: Layout, transcripts: Transcripts, folder: Path) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    comparisons = [section.comparison for section in layout.sections]
    arms = [*dict.fromkeys(name for one in comparisons for name in names_in(one))]
    facts = (tag("dt", name) + tag("dd", fact) for name, fact in layout.facts.items())
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            tag("title", layout.title),
            f"<style>\n{style}</style>\n</head>\n<body>\n<main>",
            tag("h1", layout.title),
            *(_prose("p", section.answer.headline, "headline") for section in layout.sections),
            _prose("p", f"Next: {layout.next_step}"),
            quality_against_cost(comparisons),
            *(_prose("p", f"Warning: {warning}", "warning") for warning in layout.warnings),
            *(part for section in layout.sections for part in _section(section)),
            _grid(transcripts, arms, folder) if transcripts else "",
            f"{tag('h2', 'The study')}<dl>{''.join(facts)}</dl>" if layout.facts else "",
            tag("h2", "How to read this"),
            _list(layout.notes),
            *(f"{tag('h2', table.title)}\n{_table(table)}" for table in layout.details),
            "</main>\n</body>\n</html>\n",
        ]
    )


def _prose(name: str, text: str, kind: str = "") -> str:
    return CODE.sub(r"<code>\1</code>", tag(name, text, kind))


def _list(sentences: Sequence[str]) -> str:
    return f"<ul>{''.join(_prose('li', sentence) for sentence in sentences)}</ul>"


def _section(section: Section) -> Iterator[str]:
    if section.answer.reasons or section.judged or section.unjudged.rows:
        yield tag("h2", section.title) + _list(section.answer.reasons)
    if section.judged:
        yield tag("p", "The dot is the change and the bar what is plausible. Each measure has its own scale.", "quiet")
    yield from (_card(result, result.name == section.comparison.primary) for result in section.judged)
    if section.unjudged.rows:
        yield tag("h3", "Without a verdict", "unjudged") + _table(section.unjudged)


def _card(result: Result, is_primary: bool) -> str:
    before, after = (words.amount(summary.mean, result.unit) for summary in (result.before, result.after))
    verdict = label = str(result.verdict)
    if (pairs := result.on_these_tasks) and pairs.verdict not in (verdict, "no evidence"):
        verdict, label = pairs.verdict, f"{pairs.verdict} on these very tasks; {verdict} for tasks like these"
    return "".join(
        [
            f'<section class="measure {verdict.replace(" ", "-")}"><div>',
            tag("h3", result.name + (" (primary)" if is_primary else "")),
            tag("p", result.description, "quiet") if result.description else "",
            tag("p", f"{before} → {after}", "means"),
            "</div><div>",
            _drawing(result),
            "</div><div>",
            tag("p", label.capitalize(), "verdict"),
            tag("p", explain(result), "quiet"),
            "</div></section>",
        ]
    )


def _drawing(result: Result) -> str:
    """The change and its interval on an axis centred on no change."""
    if result.delta is None:
        return ""
    low, high = result.plausible or (result.delta, result.delta)
    extent = max(abs(low), abs(high), abs(result.delta)) or 1.0
    start, dot, end = (f"{_MIDDLE + _REACH * value / extent:.1f}" for value in (low, result.delta, high))
    left, right = ("worse", "better") if result.higher_is_better else ("better", "worse")
    caption = words.signed(result.delta, result.unit) + (f" ({words.interval(result)})" if result.plausible else "")
    plausibly = f" ({words.percent_interval(result)})" if result.plausible_percent else ""
    relative = words.percent(result.percent) + plausibly if result.percent else ""
    return "".join(
        [
            f'<svg viewBox="0 0 {2 * _MIDDLE} 46" role="img">{tag("title", f"Change: {caption}")}',
            f'<path class="axis" d="M10 16H{2 * _MIDDLE - 10}"/><path class="zero" d="M{_MIDDLE} 2V30"/>',
            f'<path class="interval" d="M{start} 16H{end}"/>' if result.plausible else "",
            f'<circle cx="{dot}" cy="16" r="6"/>',
            f'<text x="10" y="43">← {left}</text><text x="{_MIDDLE}" y="43" text-anchor="middle">no change</text>',
            f'<text x="{2 * _MIDDLE - 10}" y="43" text-anchor="end">{right} →</text></svg>',
            tag("p", caption, "change"),
            tag("p", relative, "change quiet") if relative else "",
        ]
    )


def _table(table: Table) -> str:
    kinds = ["number" if side == ">" else "" for side in table.align]
    header, *rows = (
        f"<tr>{''.join(tag(name, cell, kind) for cell, kind in zip(row, kinds, strict=True))}</tr>\n"
        for name, row in (("th", table.header), *(("td", row) for row in table.rows))
    )
    return f'<div class="wide"><table><thead>{header}</thead><tbody>{"".join(rows)}</tbody></table></div>'


def _grid(transcripts: Transcripts, arms: Sequence[str], folder: Path) -> str:
    def cell(runs: Sequence[tuple[str, Path]]) -> str:
        addresses = ((text, quote(os.fsencode(os.path.relpath(file, folder)))) for text, file in runs)
        return "<td>" + " · ".join(f'<a href="{address}">{escaped(text)}</a>' for text, address in addresses) + "</td>"

    header = "".join(tag("th", name) for name in ("task", *arms))
    rows = "".join(
        f"<tr>{tag('th', task)}{''.join(cell(transcripts[task].get(arm, ())) for arm in arms)}</tr>\n"
        for task in sorted(transcripts)
    )
    return (
        tag("h2", "Each run")
        + tag("p", "Each result opens its transcript, as long as this page stays where it was saved.", "quiet")
        + f'<div class="wide"><table class="grid"><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table></div>'
    )
