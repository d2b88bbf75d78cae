"""A report as one self-contained page."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from homeostat_stats import _words as words
from homeostat_stats._answer import explain
from homeostat_stats._chart import overview
from homeostat_stats._grid import Transcripts, tasks_and_runs
from homeostat_stats._layout import ReportLayout, ReportTable, Section
from homeostat_stats._markup import folded, prose, tag
from homeostat_stats._model import Result
from homeostat_stats._roles import arms_in

_MIDDLE, _REACH = 160, 125  # of the drawing, in its own pixels
_MOST_OPEN_ARMS = 2


def page(layout: ReportLayout, transcripts: Transcripts, folder: Path, pictures: Mapping[str, bytes]) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    comparisons = [section.comparison for section in layout.sections]
    facts = (tag("dt", name) + tag("dd", fact) for name, fact in layout.facts.items())
    reasons = (prose("li", one.reason, one.standing.replace(" ", "-")) for one in layout.decision.arms)
    grid, runs = tasks_and_runs(layout.grid, transcripts, arms_in(comparisons), folder)
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            tag("title", layout.title),
            f"<style>\n{style}</style>\n</head>\n<body>\n<main>",
            tag("h1", layout.title),
            prose("p", layout.decision.summary, "decision"),
            *(prose("p", caution, "warning") for caution in layout.cautions),
            f'<ul class="standings">{"".join(reasons)}</ul>',
            prose("p", f"Next: {layout.next_step}"),
            overview(comparisons),
            *(prose("p", f"Warning: {warning}", "warning") for warning in layout.warnings),
            *(_picture(heading, svg.decode()) for heading, svg in pictures.items()),
            tag("h2", "Each task") if grid or layout.about_tasks else "",
            grid,
            *(prose("p", line) for line in layout.about_tasks),
            _titled(layout.failures),
            _titled(layout.rules),
            _list(layout.about_rules) if layout.about_rules else "",
            runs,
            tag("h2", "Each measure"),
            *(
                folded(
                    prose("b", one.answer.headline),
                    "".join(_section(one)),
                    "arm",
                    is_open=len(comparisons) <= _MOST_OPEN_ARMS,
                )
                for one in layout.sections
            ),
            f"{tag('h2', 'The study')}<dl>{''.join(facts)}</dl>" if layout.facts else "",
            tag("h2", "How to read this"),
            _list(layout.notes),
            *(folded(tag("b", f"{table.title}, in figures"), _table(table)) for table in layout.details),
            "</main>\n</body>\n</html>\n",
        ]
    )


def _picture(heading: str, svg: str) -> str:
    return f'{tag("h2", heading)}<div class="picture">{svg[svg.index("<svg") :]}</div>'


def _list(sentences: Sequence[str]) -> str:
    return f"<ul>{''.join(prose('li', sentence) for sentence in sentences)}</ul>"


def _titled(table: ReportTable) -> str:
    return tag("h2", table.title) + f'<div class="why">{_table(table)}</div>' if table.rows else ""


def _section(section: Section) -> Iterator[str]:
    yield _list(section.answer.reasons)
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
    """The change and its interval on an axis centred on no change. Better is to the right for every measure."""
    if result.delta is None:
        return ""
    low, high = result.plausible or (result.delta, result.delta)
    extent = max(abs(low), abs(high), abs(result.delta)) or 1.0
    scale = (_REACH if result.higher_is_better else -_REACH) / extent
    start, dot, end = (f"{_MIDDLE + scale * value:.1f}" for value in (low, result.delta, high))
    caption = words.signed(result.delta, result.unit) + (f" ({words.interval(result)})" if result.plausible else "")
    plausibly = f" ({words.percent_interval(result)})" if result.plausible_percent else ""
    relative = words.percent(result.percent) + plausibly if result.percent else ""
    return "".join(
        [
            f'<svg viewBox="0 0 {2 * _MIDDLE} 46" role="img">{tag("title", f"Change: {caption}")}',
            f'<path class="axis" d="M10 16H{2 * _MIDDLE - 10}"/><path class="zero" d="M{_MIDDLE} 2V30"/>',
            f'<path class="interval" d="M{start} 16H{end}"/>' if result.plausible else "",
            f'<circle cx="{dot}" cy="16" r="6"/>',
            f'<text x="10" y="43">← worse</text><text x="{_MIDDLE}" y="43" text-anchor="middle">no change</text>',
            f'<text x="{2 * _MIDDLE - 10}" y="43" text-anchor="end">better →</text></svg>',
            tag("p", caption, "change"),
            tag("p", relative, "change quiet") if relative else "",
        ]
    )


def _table(table: ReportTable) -> str:
    kinds = ["number" if side == ">" else "" for side in table.align]
    header, *rows = (
        f"<tr>{''.join(tag(name, cell, kind) for cell, kind in zip(row, kinds, strict=True))}</tr>\n"
        for name, row in (("th", table.header), *(("td", row) for row in table.rows))
    )
    return f'<div class="wide"><table><thead>{header}</thead><tbody>{"".join(rows)}</tbody></table></div>'
